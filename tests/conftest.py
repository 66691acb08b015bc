import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE / "support"), str(HERE / "interop")]

# HDF5 reads these once, when a test module first imports it.
os.environ["HDF5_VOL_CONNECTOR"] = "zarr"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("AWS_ENDPOINT_URL", "http://127.0.0.1:9")


def pytest_collection_modifyitems(config, items):
    """Against object storage, only the tests that take `store` have anything new to show."""
    if "VOL_ZARR_TEST_URL" in os.environ:
        config.hook.pytest_deselected(items=[i for i in items if "store" not in i.fixturenames])
        items[:] = [item for item in items if "store" in item.fixturenames]


@pytest.fixture
def store(tmp_path):
    """A name for a new store: a path, or a URL when the suite runs against object storage."""
    url = os.environ.get("VOL_ZARR_TEST_URL")
    return f"{url}/{uuid.uuid4().hex}/a.zarr" if url else str(tmp_path / "a.zarr")


@pytest.fixture(scope="session")
def corpus():
    """Public test files and their expected.tsv. Copy a store before opening it with netCDF."""
    path = Path(os.environ.get("VOL_ZARR_CORPUS", HERE.parents[1] / "shared" / "corpus"))
    if not (path / "expected.tsv").exists():
        pytest.skip(f"there is no test corpus at {path}")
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
