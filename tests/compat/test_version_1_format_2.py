"""The Zarr 2 store that a release made opens in every later one."""

import shutil

import h5py
import numpy as np
from harness import native_file
from snapshot import assert_same
from stores import read_group
from version_1_format_2 import STORE, write


def test_it_reads_and_changes_as_a_native_file_does(tmp_path):
    store = shutil.copytree(STORE, tmp_path / "a.zarr")
    with native_file(tmp_path / "native.h5", "w") as native, h5py.File(store, "r+") as ours:
        write(native)
        assert_same(ours, native)
        assert np.signbit(ours["nan"][:]).all()
        for file in (ours, native):
            file["g/masked"].resize((5,))
            file.move("g", "moved")
        assert_same(ours["moved"], native["moved"])
    root = read_group(store, use_consolidated=True)
    assert (root["moved/masked"][-1], root["reduced"][0]) == (7, -5)
