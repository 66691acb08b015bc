"""Stores that a release wrote open, whole, in every later one."""

import shutil

import h5py
import pytest
import version_1
import zarr
from harness import hid_t, libhdf5, native_file, run
from snapshot import assert_same
from version_1 import DEFAULT, STD_REF, Reference


@pytest.fixture
def stores(tmp_path):
    return shutil.copytree(version_1.DIRECTORY, tmp_path / "stores")


def test_the_hdf5_store_reads_and_changes_as_a_native_file_does(stores, tmp_path):
    with native_file(tmp_path / "native.h5", "w") as native:
        version_1.write_model(native)
        version_1.write_sharded(native)
        with h5py.File(stores / "hdf5.zarr", "r+") as ours:
            assert_same(ours["model"], native["model"])
            for file in (ours, native):
                file["model/sharded"][1, 5] = 9
                del file["model/links/target"]
        with h5py.File(stores / "hdf5.zarr") as ours:
            assert_same(ours["model"], native["model"])
    assert zarr.open_group(stores / "hdf5.zarr", mode="r")["model/sharded"][1, 5] == 9


def test_new_style_references_lead_to_their_targets(stores):
    def follow(function, reference):
        function.restype = hid_t
        return h5py.h5i.wrap_identifier(function(reference, DEFAULT, DEFAULT))

    references = (Reference * 3)()
    with h5py.File(stores / "hdf5.zarr") as file:
        dataset = h5py.h5d.open(file.id, b"new_references")
        assert libhdf5.H5Dread(hid_t(dataset.id), STD_REF, *[DEFAULT] * 3, references) == 0
        assert follow(libhdf5.H5Ropen_object, references[0]) == file["model/links/target"].id
        libhdf5.H5Ropen_region.restype = hid_t
        region = h5py.h5s.SpaceID(libhdf5.H5Ropen_region(references[1], DEFAULT, DEFAULT))
        assert region.get_select_bounds() == ((1,), (2,))
        assert follow(libhdf5.H5Ropen_attr, references[2]).name == b"float32"
        for reference in references:
            libhdf5.H5Rdestroy(reference)


def test_the_netcdf_store_dumps_as_a_native_file_does(stores, tmp_path):
    run("ncgen", "-k", "nc4", "-o", tmp_path / "netcdf.nc", version_1.CDL, connector=None)
    expected = run("ncdump", tmp_path / "netcdf.nc", connector=None).stdout
    assert run("ncdump", stores / "netcdf.zarr").stdout == expected


def test_what_is_written_today_is_still_version_1(tmp_path):
    """A change of format needs a new version, and stores of its own here."""
    version_1.write_stores(tmp_path)
    for name in ("hdf5.zarr", "netcdf.zarr"):
        keys = [
            {path.relative_to(top) for path in top.rglob("*") if path.is_file()}
            for top in (tmp_path / name, version_1.DIRECTORY / name)
        ]
        assert keys[0] == keys[1]
        assert zarr.open_group(tmp_path / name, mode="r").attrs["_nc_hdf5"]["version"] == 1
