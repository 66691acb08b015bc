"""A store that cannot be flushed costs the program's other stores nothing, and is named in full."""

import numpy as np
import pytest
import zarr
from harness import run_python

# `fill` leaves a chunk in the cache, and one of more than 10 kB cannot be stored. That takes
# directories, where the limit on a file's size is a limit on each key.
PRELUDE = """
import ctypes, os, resource, sys, h5py
os.chdir(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

def fill(file, name, length):
    data = file.create_dataset(name, (length,), "i4", chunks=(length,))
    data[:3] = [1, 2, 3]
    return file, data
"""


def test_exit_goes_on_past_stores_that_fail(tmp_path):
    code = """
lengths = {"a.zarr": 10, "b.zarr": 100_000, "c.zarr": 10, "d.zarr": 100_000, "e.zarr": 10}
kept = [fill(h5py.File(name, "w"), "x", length) for name, length in lengths.items()]
ctypes.CDLL(None).exit(0)
"""
    lines = sorted(run_python(PRELUDE + code, tmp_path).stderr.splitlines())
    assert [line.split()[1] for line in lines] == ["b.zarr", "d.zarr"]
    for name in ["a.zarr", "c.zarr", "e.zarr"]:
        np.testing.assert_array_equal(zarr.open_array(tmp_path / name / "x")[:4], [1, 2, 3, 0])


def test_a_long_name_does_not_cut_off_the_cause_at_exit(tmp_path):
    name = "/".join(letter * 200 for letter in "abc")
    (tmp_path / name).parent.mkdir(parents=True)
    code = """
kept = fill(h5py.File(sys.argv[2], "w"), "x", 100_000)
ctypes.CDLL(None).exit(0)
"""
    (line,) = run_python(PRELUDE + code, tmp_path, name).stderr.splitlines()
    assert f"{name} was still open at exit" in line
    assert "File too large" in line


def test_following_an_external_link_leaves_a_failure_to_the_flush(tmp_path):
    code = """
first, second = h5py.File("a.zarr", "w"), h5py.File("b.zarr", "w")
first["small"] = h5py.ExternalLink("b.zarr", "/small")
first["dangling"] = h5py.ExternalLink("b.zarr", "/missing")
kept = fill(second, "small", 10), fill(second, "large", 100_000)
small = first["small"]
print(small[:3], "dangling" in first, first.get("dangling"))
print(h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_FILE))
first.flush()
try:
    second.flush()
except (OSError, RuntimeError) as error:
    print(error)
sys.stdout.flush()
os._exit(0)
"""
    values, files, message = run_python(PRELUDE + code, tmp_path).stdout.splitlines()
    assert values == "[1 2 3] True None"
    assert files == "2"
    assert "large" in message
    assert "File too large" in message
    assert (tmp_path / "a.zarr/zarr.json").is_file()


@pytest.mark.parametrize(
    "call",
    ["H5Fflush(file, 1)", "H5Dflush(data)", "H5Oflush(data)", "H5Gflush(root)", "H5Fclose(file)"],
)
def test_each_kind_of_flush_stores_the_rest_and_names_every_loss(tmp_path, call):
    code = f"""
opened = h5py.File("a.zarr", "w")
lengths = {{"first": 100_000, "small": 10, "last": 100_000}}
kept = [fill(opened, name, length)[1] for name, length in lengths.items()] + [opened["/"]]
file, data, root = (ctypes.c_int64(each.id.id) for each in (opened, kept[1], kept[3]))
hdf5 = ctypes.CDLL(sys.prefix + "/lib/libhdf5.so")
assert hdf5.{call} < 0
hdf5.H5Eprint2(ctypes.c_int64(0), None)
os._exit(0)
"""
    stack = run_python(PRELUDE + code, tmp_path).stderr
    (message,) = {line.split("): ", 1)[1] for line in stack.splitlines() if "too large" in line}
    assert "/first" in message
    assert "/last" in message
    assert "/small" not in message
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "a.zarr/small")[:4], [1, 2, 3, 0])
