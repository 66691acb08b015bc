"""Writers of different fields of records that have variable-length members."""

import h5py
import numpy as np
import pytest
from harness import assert_is_store, store_file
from peer import Peer

pytestmark = pytest.mark.usefixtures("no_file_locking")

TEXT = h5py.string_dtype()
PAIR = [("low", "i2"), ("high", "f8")]
RECORD = [("n", "i4"), ("name", TEXT), ("pair", PAIR), ("inner", [("note", TEXT), ("k", "u1")])]
# Through HDF5's own call, since h5py reads a nested record whole and writes it back.
WRITE = """
import ctypes
def structure(members):
    scalars = {name: np.ctypeslib.as_ctypes_type(name) for name in ("i4", "i2", "f8", "u1")}
    fields = [(name, structure(t) if isinstance(t, list) else scalars.get(t, ctypes.c_char_p))
              for name, t in members]
    return type("record", (ctypes.Structure,), {"_pack_": 1, "_layout_": "ms", "_fields_": fields})
space = x.id.get_space()
space.select_hyperslab((start,), (len(values),))
ids = x.id, h5py.h5t.py_create(dtype, logical=True), h5py.h5s.create_simple((len(values),)), space
numbers = [ctypes.c_int64(number) for number in (*(each.id for each in ids), 0)]
part = (structure(dtype) * len(values))(*values)
assert ctypes.CDLL(h5py.defs.__file__).H5Dwrite(*numbers, part) == 0
"""
OLD = (-1, b"old", (-2, -3), (b"older", 200))
NEW = [
    (0, b"a", (4, 0.5), (b"d", 7)),
    (0, b"", (5, 1.5), (b"e", 8)),
    (3, b"ccc", (6, 2.5), (b"f", 9)),
]
PARTS = [
    ([("n", "i4")], [(0,), (0,), (3,)]),
    ([("name", TEXT)], [(b"a",), (b"",), (b"ccc",)]),
    ([("pair", PAIR[:1])], [((4,),), ((5,),), ((6,),)]),
    ([("pair", PAIR[1:])], [((0.5,),), ((1.5,),), ((2.5,),)]),
    ([("inner", [("note", TEXT)])], [((b"d",),), ((b"e",),), ((b"f",),)]),
    ([("inner", [("k", "u1")])], [((7,),), ((8,),), ((9,),)]),
]


@pytest.fixture(scope="module")
def peer():
    with Peer(HDF5_USE_FILE_LOCKING="FALSE") as other:
        yield other


def create(file):
    x = file.create_dataset("x", (4,), RECORD, chunks=(8,), maxshape=(None,))
    x[:] = np.array([OLD] * 4, RECORD)
    return x


def write(x, start, dtype, values):
    exec(WRITE, {"h5py": h5py, "np": np, "x": x, "start": start, "dtype": dtype, "values": values})


@pytest.mark.parametrize("options", ["", "chunks=shard"])
@pytest.mark.parametrize("start", [1, 4], ids=["overwrite", "append"])
@pytest.mark.parametrize("first", [0, 1])
def test_neither_undoes_the_other(store, peer, options, start, first):
    expected = [OLD] * start + NEW
    with store_file(store, "w", options) as file:
        create(file)
    peer('f = h5py.File(name, "r+"); x = f["x"]; x[:]; x.resize((n,))', name=store, n=start + 3)
    with h5py.File(store, "r+") as file:
        x = file["x"]
        x.resize((start + 3,))
        for part in PARTS[first::2]:
            write(x, start, *part)
        for dtype, values in PARTS[1 - first :: 2]:
            peer(WRITE, start=start, dtype=dtype, values=values)
    peer("f.close()")
    with h5py.File(store) as file:
        assert file["x"][:].tolist() == expected
    assert_is_store(store)


def test_a_field_that_is_given_the_value_last_read_is_still_written(store, peer):
    with h5py.File(store, "w") as file:
        x = create(file)
        file.flush()
        assert x[0]["n"] == -1
        peer(
            'f = h5py.File(name, "r+"); f["x"][0, "n", "name"] = new; f.close()',
            name=store,
            new=np.array((5, "new"), RECORD[:2]),
        )
        x[0, "n"] = -1
    with h5py.File(store) as file:
        assert file["x"][0].tolist()[:2] == (-1, b"new")
