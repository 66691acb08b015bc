"""Stores on NFS, Lustre, DVS and mounts of object storage, whose ways file_system.c imitates."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import BUILD, assert_is_store, environment, run, run_python
from stores import read_group

NOT_SUPPORTED = 524

PROGRAM = """
import h5py, numpy as np, sys
values = np.arange(400_000.0).reshape(400, 1000)
with h5py.File(sys.argv[1], "w") as file:
    file["gone/x"] = [1]
    file.create_dataset("a/x", data=values, chunks=(50, 1000), maxshape=(None, 1000))
    file.flush()
    file["a/x"].resize(450, 0)
    file["a/x"][440] = 7
for row in range(0, 400, 40):
    with h5py.File(sys.argv[1], "r+") as file:
        file["a/x"][row, ::2] = values[row, ::2] = -row
        file.attrs["row"] = row
with h5py.File(sys.argv[1], "r+") as file:
    del file["gone"]
    file.move("a", "b")
for step in range(1, 20):
    with h5py.File(sys.argv[1]) as file:
        assert list(file) == ["b"] and file.attrs["row"] == 360
        assert (file["b/x"][:400:step, 4] == values[::step, 4]).all()
        assert (file["b/x"][:400] == values).all()
"""


@pytest.fixture(scope="module")
def mounted(tmp_path_factory):
    library = tmp_path_factory.mktemp("file_system") / "file_system.so"
    source = Path(__file__).with_name("file_system.c")
    run("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, "-o", library)
    return lambda **ways: {
        "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}",
        **{f"FS_{name.upper()}": str(value) for name, value in ways.items()},
    }


def start(code, *arguments, env):
    return subprocess.Popen(
        [sys.executable, "-uc", code, *map(str, arguments)],
        env=environment(**env),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def assert_program_has_run(store):
    expected = np.zeros((450, 1000))
    expected[:400] = np.arange(400_000.0).reshape(400, 1000)
    expected[:400:40, ::2] = -np.arange(0, 400, 40)[:, None]
    expected[440] = 7
    assert_is_store(store)
    np.testing.assert_array_equal(read_group(store)["b/x"][...], expected)
    assert not list(store.parent.rglob(".vol-zarr-*"))


@pytest.mark.parametrize(
    "ways",
    [
        {"network": 1},
        {"network": 1, "stale": 23},
        {"network": 1, "lock_error": errno.ENOSYS},
        {"network": 1, "no_links": errno.ENOSYS},
        {"no_links": errno.EPERM},
    ],
    ids=["nfs", "stale_handles", "lustre_without_flock", "gcsfuse", "fat"],
)
def test_a_program_gives_the_same_store(local_store, mounted, ways):
    result = run_python(PROGRAM, local_store, env=mounted(**ways))
    assert "moved aside" not in result.stdout
    assert_program_has_run(local_store)


LOCKING = """
import h5py, os, sys
for number, locking in enumerate([None, False, True, "best-effort"]):
    name = f"{number}{sys.argv[1]}"
    try:
        with h5py.File(name, "w", locking=locking) as file:
            file["x"] = [1]
            file.flush()
            file.attrs["a"] = 1
        print("written")
    except (OSError, RuntimeError) as error:
        assert sys.argv[1] == ".native" or "HDF5_USE_FILE_LOCKING=FALSE" in str(error), error
        print("refused")
"""


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, NOT_SUPPORTED])
@pytest.mark.parametrize(
    "setting", [{}, {"HDF5_USE_FILE_LOCKING": "FALSE"}], ids=["default", "off"]
)
def test_missing_locks_stop_a_writer_where_they_stop_native_hdf5(tmp_path, mounted, code, setting):
    env = mounted(network=int(code != errno.ENOLCK), lock_error=code) | setting
    native = run_python(LOCKING, ".native", connector=None, env=env, cwd=tmp_path).stdout
    for suffix in ".zarr", ".zip":
        assert run_python(LOCKING, suffix, env=env, cwd=tmp_path).stdout == native
        assert_is_store(tmp_path / f"1{suffix}")


@pytest.mark.parametrize("network", [0, 1])
def test_the_suite_of_every_store_passes_without_locks(mounted, network):
    run(BUILD / "tests" / "unit_kv", env=mounted(network=network, lock_error=errno.ENOSYS))


def test_a_reader_needs_no_locks(local_store, mounted):
    with h5py.File(local_store, "w") as file:
        file.create_dataset("x", (4,), "i", chunks=(2,))[0] = 5
    code = "import h5py, sys; print(h5py.File(sys.argv[1])['x'][:])"
    env = mounted(network=1, lock_error=NOT_SUPPORTED)
    assert run_python(code, local_store, env=env).stdout == "[5 0 0 0]\n"


@pytest.fixture
def two_chunks(tmp_path):
    with h5py.File(tmp_path / "a.zarr", "w") as file:
        file.create_dataset("x", data=np.ones(200_000), chunks=(100_000,))
    return tmp_path / "a.zarr"


@pytest.mark.parametrize(
    ("expression", "result"),
    [("x[:].sum()", "200004.0"), ("x[100_000]", "5.0"), ("x.id.get_num_chunks()", "2")],
)
def test_a_chunk_that_is_being_replaced_is_not_missing(two_chunks, mounted, expression, result):
    write = "import h5py, sys\nwith h5py.File(sys.argv[1], 'r+') as f: f['x'][100_000] = 5"
    read = f"import h5py, sys; x = h5py.File(sys.argv[1])['x']; print({expression})"
    with start(write, two_chunks, env=mounted(network=1, busy="1")) as writer:
        assert writer.stdout.readline() == "moved aside\n"
        assert not (two_chunks / "x/c/1").exists()
        with start(read, two_chunks, env=mounted(network=1)) as reader:
            first = reader.stdout.readline()
            writer.communicate("\n")
            assert (first + reader.stdout.read()).split() == ["waiting", result]


def test_a_remembered_look_up_hides_no_chunk(two_chunks, mounted):
    code = "import h5py, sys; print(h5py.File(sys.argv[1])['x'][150_000])"
    assert run_python(code, two_chunks, env=mounted(network=1, remembered="c/1")).stdout == "1.0\n"


def test_a_name_that_never_opens_is_an_error(two_chunks, mounted):
    code = "import h5py, sys; h5py.File(sys.argv[1])['x'][:]"
    result = run_python(code, two_chunks, env=mounted(network=1, phantom="c/1"), check=False)
    assert "x/c/1" in result.stderr and "finds no file to open" in result.stderr


def test_a_handle_that_stays_stale_is_an_error(two_chunks, mounted):
    code = "import h5py, sys; h5py.File(sys.argv[1])['x'][:]"
    result = run_python(code, two_chunks, env=mounted(network=1, stale=1), check=False)
    assert "Stale file handle" in result.stderr and str(two_chunks) in result.stderr


def test_files_that_nfs_keeps_are_no_part_of_the_store(two_chunks):
    (two_chunks / "gone").mkdir()
    for folder in "gone", "x/c":
        (two_chunks / folder / ".nfs000000000012d68700000003").write_bytes(b"old")
    with h5py.File(two_chunks) as file:
        assert list(file) == ["x"]
    assert ".nfs" not in run("h5zarr", "check", two_chunks).stdout


@pytest.mark.parametrize("ways", [{"network": 1}, {"network": 1, "no_links": errno.ENOSYS}])
def test_writers_of_one_chunk_undo_nothing(tmp_path, mounted, ways):
    store = tmp_path / "a.zarr"
    with h5py.File(store, "w") as file:
        file.create_dataset("x", (3, 60), "i", chunks=(3, 60))
    code = """
import h5py, sys
row = int(sys.argv[2])
with h5py.File(sys.argv[1], "r+") as file:
    print("ready")
    input()
    for column in range(60):
        file["x"][row, column] = 1 + row * 60 + column
        file.flush()
"""
    writers = [start(code, store, row, env=mounted(**ways)) for row in range(3)]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 3
    for writer in writers:
        print(file=writer.stdin, flush=True)
    for writer in writers:
        writer.communicate()
        assert writer.returncode == 0
    np.testing.assert_array_equal(read_group(store)["x"][...].ravel(), np.arange(1, 181))
