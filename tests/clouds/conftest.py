"""Azurite and the mock of Google, each started once."""

import uuid

import pytest
from cloud_server import cloud_server, foreign_variables
from s3_server import BUCKET


@pytest.fixture(scope="session")
def azurite():
    with cloud_server("az") as server:
        yield server


@pytest.fixture(scope="session")
def google_mock():
    with cloud_server("gs") as server:
        yield server


def use(server, monkeypatch):
    for name in foreign_variables():
        monkeypatch.delenv(name)
    for name, value in server.environment().items():
        monkeypatch.setenv(name, value)
    server.reset()
    return server


@pytest.fixture
def azure(azurite, monkeypatch):
    """The server, with no requests or faults yet, and with its variables leading to it."""
    return use(azurite, monkeypatch)


@pytest.fixture
def google(google_mock, monkeypatch):
    return use(google_mock, monkeypatch)


@pytest.fixture(params=["azure", "google"])
def cloud(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def url(cloud):
    """The name of a new store."""
    return f"{cloud.scheme}://{BUCKET}/{uuid.uuid4().hex}/a.zarr"
