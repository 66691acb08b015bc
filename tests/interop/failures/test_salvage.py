"""Reading past damage, with H5Pset_edc_check and H5Pset_filter_callback, beside a native file."""

import ctypes

import h5py
import numpy as np
import pytest
from harness import assert_is_store, hid_t, libhdf5, native_file, store_file
from stores import keys_of

VALUES = (np.arange(2 * 8192) % 251).astype("u1")
DEFLATE = h5py.h5z.FILTER_DEFLATE
FAIL, CONTINUE = 0, 1
Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p
)


def read(dataset, checks=True, answer=None):
    """The values or None, and the filters that the callback was asked about."""
    asked, values = [], np.zeros_like(VALUES)
    callback = Callback(lambda which, *_: asked.append(which) or answer)
    transfer = h5py.h5p.create(h5py.h5p.DATASET_XFER)
    assert libhdf5.H5Pset_edc_check(hid_t(transfer.id), int(checks)) == 0
    if answer is not None:
        assert libhdf5.H5Pset_filter_callback(hid_t(transfer.id), callback, None) == 0
    try:
        dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, dxpl=transfer)
    except OSError:
        return None, asked
    return values.tobytes(), asked


def flip_a_value(path):
    """In place, so that an archive's own CRC fails too."""
    for file in [path] if path.is_file() else filter(type(path).is_file, path.rglob("*")):
        data = bytearray(file.read_bytes())
        if (at := data.find(VALUES[8192:].tobytes())) >= 0:
            data[at + 100] ^= 1
            file.write_bytes(data)


@pytest.mark.parametrize("options", ["", "chunks=shard", "format=2"])
def test_a_wrong_checksum_can_be_waived(local_store, tmp_path, options):
    def outcomes(path, open_file):
        with open_file("w") as file:
            file.create_dataset("a", data=VALUES, chunks=(8192,), fletcher32=True)
        flip_a_value(path)
        found = []
        for how in [{}, {"checks": False}, {"answer": CONTINUE}, {"answer": FAIL}]:
            with open_file("r") as file:
                found.append(read(file["a"], **how))
        return found

    expected = outcomes(tmp_path / "n.h5", lambda mode: native_file(tmp_path / "n.h5", mode))
    assert expected[1][0] not in (None, VALUES.tobytes())
    if h5py.version.hdf5_version_tuple >= (2,):
        # It fails even when the callback says to go on. HDF5 1.14 then gives the damaged values.
        expected[2] = (expected[1][0], expected[2][1])
    assert outcomes(local_store, lambda mode: store_file(local_store, mode, options)) == expected
    assert_is_store(local_store, format=2 if options == "format=2" else 3)
    with store_file(local_store) as file:
        assert read(file["a"], checks=False)[0] and not read(file["a"])[0]


def test_the_callback_can_pass_over_a_chunk_that_does_not_decode(store):
    with store_file(store, "w") as file:
        file.create_dataset("a", data=VALUES, chunks=(8192,), compression="gzip", fillvalue=9)
    keys_of(store)["a/c/1"] = b"not gzip"
    with store_file(store) as file:
        assert read(file["a"], checks=False) == (None, [])
        assert read(file["a"], answer=FAIL) == (None, [DEFLATE])
        salvaged = VALUES[:8192].tobytes() + bytes([9]) * 8192
        assert read(file["a"], answer=CONTINUE) == (salvaged, [DEFLATE])
