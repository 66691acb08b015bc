import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from places import Bucket, Disk, Web, web_server
from s3_server import BUCKET, S3Server

HERE = Path(__file__).resolve().parent
NO_CORPUS = "there is no test corpus"
SKIPPED_STATUS = 77  # CTest's SKIP_RETURN_CODE
URL = os.environ.get("VOL_ZARR_TEST_URL")
CONTAINERS = ["s3"] if URL else os.environ.get("VOL_ZARR_TEST_CONTAINER", "directory zip").split()

# HDF5 reads these once, when a test module first imports it.
os.environ["HDF5_VOL_CONNECTOR"] = "zarr"
# NumPy's idle threads would double the cost of each short program.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# No test may ask a cloud who this machine is, or find the developer's own login.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AZURE_TOKEN_CREDENTIALS"] = "EnvironmentCredential"
os.environ["NO_GCE_CHECK"] = "true"
os.environ["CLOUDSDK_CONFIG"] = "/nonexistent"
if not URL:
    os.environ.pop("GOOGLE_APPLICATION_CREDENTIALS", None)
os.environ.setdefault("AWS_ENDPOINT_URL", "http://127.0.0.1:9")


def applies(item):
    """Against object storage, only the tests that take `store` have anything new to show."""
    if URL and "store" not in item.fixturenames:
        return False
    return all(mark.args[0] for mark in item.iter_markers("only_if"))


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


def pytest_sessionfinish(session):
    """A run that skipped a test does not pass. In CI it fails, unless only the corpus is absent."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    reasons = [report.longrepr[2] for report in reporter.stats.get("skipped", [])]
    if not reasons or session.exitstatus != pytest.ExitCode.OK:
        return
    session.exitstatus = SKIPPED_STATUS
    if os.environ.get("CI") == "true" and not all(NO_CORPUS in reason for reason in reasons):
        reporter.write_line("\nWith CI=true, a skipped test fails.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="module", params=CONTAINERS)
def container(request):
    return request.param


@pytest.fixture(scope="module")
def suffix(container):
    """What ends the name of a store in that container."""
    return ".zarr.zip" if container == "zip" else ".zarr"


@pytest.fixture
def local_store(suffix, tmp_path):
    """The path of a new store: once a directory, and once one file."""
    return tmp_path / f"a{suffix}"


@pytest.fixture
def store(suffix, tmp_path):
    """The same as text, or a URL when the suite runs against object storage."""
    return f"{URL}/{uuid.uuid4().hex}/a.zarr" if URL else f"{tmp_path}/a{suffix}"


@pytest.fixture
def no_file_locking(monkeypatch):
    """Lets processes share a store that is one file, as they always may share a directory."""
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")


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
    """Somewhere to put a file."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["bucket", "web"])
def remote(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def corpus():
    """Public test files and their expected.tsv. Copy a store before opening it with netCDF."""
    path = Path(os.environ.get("VOL_ZARR_CORPUS", HERE.parents[1] / "shared" / "corpus"))
    if not (path / "expected.tsv").exists():
        pytest.skip(f"{NO_CORPUS} at {path}")
    return path


@pytest.fixture(scope="session")
def run_tensorstore():
    """Runs Python code, with arguments, in TensorStore's environment, and gives its output."""
    python = Path(sys.prefix).parent / "tensorstore" / "bin" / "python"
    if not python.exists():
        pytest.skip(f"there is no TensorStore environment at {python.parents[1]}")

    def run(code, *arguments):
        command = [python, "-c", code, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
