import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from s3_server import BUCKET, S3Server

HERE = Path(__file__).resolve().parent
NO_CORPUS = "there is no test corpus"
SKIPPED_STATUS = 77  # CTest's SKIP_RETURN_CODE

# HDF5 reads these once, when a test module first imports it.
os.environ["HDF5_VOL_CONNECTOR"] = "zarr"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("AWS_ENDPOINT_URL", "http://127.0.0.1:9")


def applies(item):
    """Against object storage, only the tests that take `store` have anything new to show."""
    if "VOL_ZARR_TEST_URL" in os.environ and "store" not in item.fixturenames:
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


@pytest.fixture
def store(tmp_path):
    """A name for a new store: a path, or a URL when the suite runs against object storage."""
    url = os.environ.get("VOL_ZARR_TEST_URL")
    return f"{url}/{uuid.uuid4().hex}/a.zarr" if url else str(tmp_path / "a.zarr")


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
