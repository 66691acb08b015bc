"""The layout that h5zarr convert gives its result, as zarr-python and xarray see it."""

import h5py
import numpy as np
import pytest
from harness import BUILD, native_file, run
from stores import read_array

H5ZARR = BUILD / "bin" / "h5zarr"


def convert(*words, **options):
    return run(H5ZARR, "convert", *words, connector=None, **options)


@pytest.mark.parametrize("make", [native_file, h5py.File])
def test_invented_dimension_names_choose_chunks_and_joins(tmp_path, make):
    sources = [tmp_path / "a.h5", tmp_path / "b.h5"]
    parts = [np.arange(rows * 3600, dtype="f4").reshape(rows, 60, 60) for rows in (7, 4)]
    for name, part in zip(sources, parts, strict=True):
        with make(name, "w") as file:
            file["x"] = part
            file.create_dataset("g/log", data=part[:, 0], maxshape=(None, 60))
    convert(sources[0], tmp_path / "a.zarr")
    rows, _, columns = read_array(tmp_path / "a.zarr", "x").metadata.dimension_names
    growing = read_array(tmp_path / "a.zarr", "g/log").metadata.dimension_names[0]

    convert(sources[0], tmp_path / "b.zarr", "--chunks", f"{rows}=2,{columns}=30,{growing}=500")
    assert read_array(tmp_path / "b.zarr", "x").chunks == (2, 60, 30)
    assert read_array(tmp_path / "b.zarr", "g/log").chunks[0] == 500

    for name in sources:
        with make(name, "r+") as file:
            del file["g"]
    convert(*sources, tmp_path / "c.zarr", "--append-dim", rows, "--verify")
    np.testing.assert_array_equal(read_array(tmp_path / "c.zarr", "x"), np.concatenate(parts))
