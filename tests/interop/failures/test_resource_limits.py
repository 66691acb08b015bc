"""A machine that runs short gives an error by the close, and the store keeps what it had."""

import sys

import h5py
import numpy as np
import pytest
from harness import in_private_mounts, run_python
from stores import read_group

WRITE_AND_REPORT = """
import h5py, numpy as np, os, resource, sys
h5py.File(sys.argv[1]).close()
{setup}
try:
    with h5py.File(sys.argv[1], "r+") as file:
        file["kept"][0] = 0
        file.create_dataset("big", data=np.arange(2**20), chunks=(2**15,))[::7] = 1
    print("written")
except (OSError, RuntimeError, KeyError, ValueError) as error:
    print(error)
"""


@pytest.fixture
def small_store(local_store):
    with h5py.File(local_store, "w") as file:
        file["kept"] = [0, 1, 2]
    return local_store


def assert_kept(store):
    assert read_group(store)["kept"][...].tolist() == [0, 1, 2]


def test_full_disk_is_named(small_store, tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=1m none "$1"; cp -r "$2" "$1/a"; "$3" -c "$4" "$1/a";'
    script += 'cp -r "$1/a" "$2.after"'
    code = WRITE_AND_REPORT.format(setup="")
    output = in_private_mounts(script, tmp_path / "disk", small_store, sys.executable, code)
    assert "No space left on device" in output
    assert_kept(f"{small_store}.after")


def test_read_only_file_system_is_named(small_store):
    script = 'mount --bind -o ro "$1" "$1"; "$2" -c "$3" "$1"'
    output = in_private_mounts(
        script, small_store, sys.executable, WRITE_AND_REPORT.format(setup="")
    )
    assert "Read-only file system" in output
    assert_kept(small_store)


@pytest.mark.parametrize("spare", [0, 1, 2, 3, 16])
def test_low_open_file_limit_is_named_or_enough(small_store, spare):
    setup = f"limit = os.dup(0); os.close(limit); limit += {spare}\n"
    setup += "resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))"
    code = WRITE_AND_REPORT.format(setup=setup)
    output = run_python(code, small_store, connector="zarr threads=2").stdout
    assert_kept(small_store)
    if output == "written\n":
        expected = np.arange(2**20)
        expected[::7] = 1
        np.testing.assert_array_equal(read_group(small_store)["big"][...], expected)
        assert spare > 0
    else:
        assert "Too many open files" in output
        assert spare < 16
