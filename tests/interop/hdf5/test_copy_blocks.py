"""H5Ocopy of datasets that take more than one block."""

import h5py
from harness import native_file
from stores import read_array

BLOCK = 32 << 20


def test_what_was_never_written_holds_no_other_blocks_values(local_store, tmp_path):
    # HDF5 cannot list the chunks of this dataset, and reading it leaves the buffer as it was.
    layout = {"chunks": (1, 1 << 20), "maxshape": (2, None), "fill_time": "never"}
    native_file(tmp_path / "a.h5", "w").close()
    with h5py.File(tmp_path / "a.h5", "r+", libver="latest") as file:
        file.create_dataset("v", (2, BLOCK), "i1", **layout)[0, :9] = 5
    with h5py.File(tmp_path / "a.h5") as source, h5py.File(local_store, "w") as target:
        target.copy(source["v"], "v")
    assert read_array(local_store, "v")[:, 0].tolist() == [5, 0]
