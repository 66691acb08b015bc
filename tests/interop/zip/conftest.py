import pytest
from foreign_zips import Bucket, Disk, Web, web_server


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A directory for a web server."""
    monkeypatch.setenv("no_proxy", "*")
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


@pytest.fixture
def disk(site):
    return Disk(site)


@pytest.fixture
def web(site):
    with web_server(site) as server:
        yield Web(site, server)


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture(params=["disk", "bucket", "web"])
def place(request):
    """Somewhere to put an archive."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["bucket", "web"])
def remote(request):
    return request.getfixturevalue(request.param)
