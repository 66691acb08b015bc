import os
import uuid

import pytest
from s3_server import BUCKET, S3Server

__all__ = ["minio", "s3", "s3_store"]


@pytest.fixture(scope="session")
def minio():
    with S3Server() as server:
        yield server


@pytest.fixture
def s3(minio, monkeypatch):
    """The S3Server, with no requests or faults yet, and with the AWS variables leading to it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in minio.environment().items():
        monkeypatch.setenv(name, value)
    minio.reset()
    yield minio
    minio.reset()


@pytest.fixture
def s3_store(s3):
    """The URL of a new store on `s3`."""
    return f"s3://{BUCKET}/{uuid.uuid4().hex}/a.zarr"
