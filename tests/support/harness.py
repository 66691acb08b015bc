"""Ways to reach stores and native files. This process itself runs with the connector set."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from stores import is_remote, read_group

SOURCE = Path(__file__).resolve().parents[2]
PLUGIN = Path(os.environ["HDF5_PLUGIN_PATH"].split(":")[0]) / "libh5vol_zarr.so"
BUILD = PLUGIN.parents[3]
PREFIX = Path(sys.prefix)

hid_t = ctypes.c_int64
libhdf5 = ctypes.CDLL(str(PREFIX / "lib" / "libhdf5.so"))


def environment(connector="zarr", **extra):
    """The environment for a child process. With connector=None it runs native HDF5."""
    variables = {**os.environ, **extra}
    variables.pop("HDF5_VOL_CONNECTOR")
    if connector:
        variables["HDF5_VOL_CONNECTOR"] = connector
    return variables


def run(*command, connector="zarr", check=True, env=None, timeout=300, **arguments):
    """Runs a command and captures its text."""
    result = subprocess.run(
        [str(word) for word in command],
        env=environment(connector, **(env or {})),
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=timeout,
        **arguments,
    )
    assert not check or result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result


def run_python(code, *arguments, **options):
    return run(sys.executable, "-c", code, *arguments, **options)


def run_python_unprivileged(code, *arguments, **options):
    """Like run_python, but the modes of files and directories bind the child even as root."""
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    return run(*drop, sys.executable, "-c", code, *arguments, **options)


def in_private_mounts(script, *arguments):
    """Runs a shell script that may mount file systems which no other process sees."""
    unshare = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    if run(*unshare, "true", check=False).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    return run(*unshare, "sh", "-ec", script, "sh", *arguments).stdout


def _open(name, mode, access, creation):
    name = os.fsencode(name)
    if mode == "w":
        return h5py.File(h5py.h5f.create(name, h5py.h5f.ACC_TRUNC, fcpl=creation, fapl=access))
    flags = {"r": h5py.h5f.ACC_RDONLY, "r+": h5py.h5f.ACC_RDWR}[mode]
    return h5py.File(h5py.h5f.open(name, flags, fapl=access))


def store_file(name, mode="r", options="", creation=None):
    """Like h5py.File, with connector options."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    if ctypes.CDLL(str(PLUGIN)).H5Pset_fapl_zarr(hid_t(access.id), options.encode()) < 0:
        raise OSError("H5Pset_fapl_zarr failed")
    return _open(name, mode, access, creation)


def native_file(name, mode="r", creation=None):
    """Like h5py.File, on a file that the connector never sees."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    libhdf5.H5VLget_connector_id_by_name.restype = hid_t
    native = hid_t(libhdf5.H5VLget_connector_id_by_name(b"native"))
    assert libhdf5.H5Pset_vol(hid_t(access.id), native, None) == 0
    assert libhdf5.H5VLclose(native) == 0
    return _open(name, mode, access, creation)


def assert_is_store(name, container=None, format=3):
    """It is Zarr, and a local one is in the given container, or the one that its name asks for."""
    assert read_group(name).metadata.zarr_format == format
    if not is_remote(name):
        expected = container or ("directory" if Path(name).suffix == ".zarr" else "zip")
        assert ("zip" if Path(name).is_file() else "directory") == expected
