"""Zip archives as other programs make them."""

import io
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from stores import keys_of

# Large enough that opening an archive does not fetch all of it.
GRID = np.random.default_rng(0).integers(1 << 60, size=(16, 4096))
ODD_NAME = "Größe à 2 m/a b+c%20"

quiet = pytest.mark.filterwarnings(
    "ignore:Consolidated metadata is currently not part", "ignore:Duplicate name"
)


def write_tree(store, zarr_format=3):
    root = zarr.create_group(store, zarr_format=zarr_format, attributes={"title": "é"})
    root.create_array("g/grid", data=GRID, chunks=(4, 4096), attributes={"units": "m"})
    root.create_array(ODD_NAME, data=np.arange(5))
    root.create_array("unwritten", shape=(3,), dtype="i4", fill_value=7)
    return root


def assert_holds_tree(name):
    with h5py.File(name) as file:
        assert list(file) == ["Größe à 2 m", "g", "unwritten"]
        assert dict(file.attrs) == {"title": "é"}
        assert dict(file["g/grid"].attrs) == {"units": "m"}
        assert np.array_equal(file["g/grid"][5, 7:9], GRID[5, 7:9])
        assert np.array_equal(file["g/grid"], GRID)
        assert list(file[ODD_NAME]) == [0, 1, 2, 3, 4]
        assert list(file["unwritten"]) == [7, 7, 7]


def files_in(directory):
    return dict(keys_of(directory))


class Pipe(io.BytesIO):
    """zipfile cannot go back here, so it puts each entry's sizes after its data."""

    def seek(self, *where):
        raise OSError


def zipped(keys, method=zipfile.ZIP_STORED, comment=b"", stream=None, zip64=False):
    output = (stream or io.BytesIO)()
    with zipfile.ZipFile(output, "w", method) as archive:
        archive.comment = comment
        for key, content in keys.items():
            with archive.open(key, "w", force_zip64=zip64) as entry:
                entry.write(content)
    return output.getvalue()


def with_top_folder(directory):
    archive = shutil.make_archive(f"{directory}-made", "zip", directory.parent, directory.name)
    return Path(archive).read_bytes()
