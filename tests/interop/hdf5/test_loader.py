"""The plugin serves the HDF5 that calls it, or says why not."""

import re
import shutil

import h5py
import pytest
from harness import BUILD, PLUGIN, PREFIX, assert_is_store, in_private_mounts, run, run_python

LIBRARY = (PREFIX / "lib" / "libhdf5.so").resolve()
OTHER_SERIES = "hdf5-2" if h5py.version.hdf5_version.startswith("1.") else "default"

# Loads each HDF5 that is named, and creates a store with it while the earlier ones are open.
CREATE_WITH_EACH = """
import ctypes, sys
hid_t, files = ctypes.c_int64, []
for number, path in enumerate(sys.argv[1:]):
    hdf5 = ctypes.CDLL(path)
    hdf5.H5Fcreate.restype = hid_t
    assert hdf5.H5open() == 0
    files.append((hdf5, hid_t(hdf5.H5Fcreate(b"%d.zarr" % number, 2, hid_t(0), hid_t(0)))))
assert all(hdf5.H5Fclose(file) == 0 for hdf5, file in files)
assert "rwx" not in next(line for line in open("/proc/self/maps") if "[stack]" in line)
"""


@pytest.fixture
def second_hdf5(tmp_path):
    """Another copy of our HDF5, which finds its own libraries only once the first is loaded."""
    (tmp_path / "my café").mkdir()
    return shutil.copy(LIBRARY, tmp_path / "my café")


def test_each_hdf5_of_a_process_gets_a_connector(tmp_path, second_hdf5):
    third = shutil.copy(second_hdf5, tmp_path)
    run_python(CREATE_WITH_EACH, LIBRARY, second_hdf5, third, cwd=tmp_path)
    for number in range(3):
        assert_is_store(tmp_path / f"{number}.zarr")


def test_a_system_without_proc_gets_a_temporary_file_that_does_not_stay(tmp_path, second_hdf5):
    (tmp_path / "temporary").mkdir()
    code = CREATE_WITH_EACH.rpartition('assert "rwx"')[0]
    script = 'mount -t tmpfs none /proc; cd "$1"; shift; TMPDIR=$PWD/temporary exec "$@"'
    command = (PREFIX / "bin" / "python", "-c", code, LIBRARY, second_hdf5)
    in_private_mounts(script, tmp_path, "env", f"LD_LIBRARY_PATH={PREFIX}/lib", *command)
    assert_is_store(tmp_path / "1.zarr")
    assert not any((tmp_path / "temporary").iterdir())


def test_the_plugin_is_found_through_a_link_and_a_relative_path(tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / PLUGIN.name).symlink_to(PLUGIN)
    run("h5mkgrp", "a.zarr", "/g", cwd=tmp_path, env={"HDF5_PLUGIN_PATH": "plugins"})
    assert_is_store(tmp_path / "a.zarr")


def test_ctypes_gets_the_totals_before_and_after_hdf5_is_loaded(tmp_path):
    code = """
import ctypes, sys
get_stats, requests = ctypes.CDLL(sys.argv[1]).H5zarr_get_stats, ctypes.c_uint64(9)
print(get_stats(ctypes.byref(requests), ctypes.c_size_t(8)), requests.value)
import h5py
h5py.File("a.zarr", "w").close()
print(get_stats(ctypes.byref(requests), ctypes.c_size_t(8)), requests.value > 0)
"""
    assert run_python(code, PLUGIN, cwd=tmp_path).stdout == "0 0\n0 True\n"
    assert_is_store(tmp_path / "a.zarr")


def test_a_plugin_that_was_copied_alone_says_what_it_lacks(tmp_path):
    shutil.copy(PLUGIN, tmp_path)
    variables = {"HDF5_PLUGIN_PATH": str(tmp_path)}
    result = run("h5mkgrp", tmp_path / "a.zarr", "/g", env=variables, check=False)
    assert result.returncode == 1
    assert re.match(r"vol-zarr: cannot serve HDF5 .* has none", result.stderr)


@pytest.mark.parametrize("name", [OTHER_SERIES, "mpi"])
def test_an_hdf5_with_no_build_gets_one_line_if_it_chose_the_connector(tmp_path, name):
    other = PREFIX.parent / name / "bin"
    if not other.exists():
        pytest.skip(f"there is no other HDF5 at {other.parent}")
    version = run(other / "h5dump", "--version", connector=None).stdout.split()[-1]
    (ours,) = BUILD.glob("lib/vol-zarr/hdf5-*")
    line = rf"cannot serve (parallel )?HDF5 {version} .* has only {ours.name}; build"
    h5py.File(tmp_path / "old.zarr", "w").close()
    for command in ("h5ls", "old.zarr"), ("h5mkgrp", "a.zarr", "/g"):
        result = run(other / command[0], *command[1:], cwd=tmp_path, check=False)
        assert result.returncode == 1
        assert len(re.findall(f"(?m)^vol-zarr: {line}", result.stderr)) == 1
    assert not (tmp_path / "a.zarr").exists()

    # After a failed open, HDF5 asks every plugin.
    result = run(other / "h5ls", tmp_path / "old.zarr", connector=None, check=False)
    assert result.returncode == 1 and "vol-zarr:" not in result.stderr

    (tmp_path / "h5dump").symlink_to(other / "h5dump")
    doctor = run(BUILD / "bin" / "h5zarr", "doctor", env={"PATH": str(tmp_path)}, check=False)
    assert doctor.returncode == 1
    assert re.search(f"(?m)^problem +h5dump: {line}", doctor.stdout)


def test_the_package_says_which_hdf5_it_cannot_serve(tmp_path):
    python = PREFIX.parent / OTHER_SERIES / "bin" / "python"
    if not python.exists():
        pytest.skip(f"there is no other HDF5 at {python.parents[1]}")
    code = """
import os, h5py, h5zarr
for call in h5zarr.enable, lambda: h5zarr.File("a.zarr", "w"):
    try:
        call()
    except RuntimeError as error:
        print(error)
with h5py.File("a.h5", "w") as file:
    file["x"] = [5, 6]
    assert h5zarr.oindex(file["x"])[[1]] == [6] and "HDF5_VOL_CONNECTOR" not in os.environ
"""
    result = run(python, "-c", code, cwd=tmp_path, connector=None)
    assert len(re.findall(r"(?m)^vol-zarr cannot serve HDF5 \d", result.stdout)) == 2
    assert result.stderr == ""


def test_nczarr_works_with_the_plugin_on_its_path(tmp_path):
    (tmp_path / "a.cdl").write_text(
        "netcdf a { dimensions: x = 2; variables: int v(x); data: v = 7, 8; }"
    )
    url = f"file://{tmp_path}/a.zarr#mode=nczarr,file"
    for connector in None, "zarr":
        run("ncgen", "-4", "-o", url, tmp_path / "a.cdl", connector=connector)
        assert "v = 7, 8 ;" in run("ncdump", url, connector=connector).stdout
