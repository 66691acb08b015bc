"""Stores that zarr-python began and the connector changed, and stores that a crash left."""

import json

import h5py
import hdf5plugin
import numpy as np
import zarr
from harness import run_python, store_file

GAPS = np.dtype({"names": ["a", "b"], "formats": [">i2", "<f4"], "offsets": [0, 4]})


def write_for_zarr_2(group):
    values = np.arange(4, dtype=">i4").reshape(2, 2)
    group.create_dataset("zlib", data=values, compression=4, fletcher32=True)
    group.create_dataset("shuffled", data=values, compression=4, shuffle=True)
    group.create_dataset("zstd", data=values, **hdf5plugin.Zstd())
    group.create_dataset("text", data=["", "Größe"], dtype=h5py.string_dtype())
    group.create_dataset("sequence", (2,), h5py.vlen_dtype("<i4"))[1] = [8, 9]
    group.create_dataset("struct", (2,), GAPS, fillvalue=np.array((1, 2.5), GAPS))
    group["scalar"] = 1.5
    group["scalar"].attrs["_FillValue"] = [-999.0]
    group["soft"] = h5py.SoftLink("scalar")
    group["hard"] = group["scalar"]
    group["type"] = np.dtype("u2")


def write_by_the_format_pages(group):
    """Two constructs that the connector reads, spelt here as the format pages give them."""
    members = [["f0", 0, ">u2"], ["f1", 2, "<f4"]]
    hints = {
        "version": 1,
        "type": {"class": "compound", "size": 6, "members": members, "as_is": True},
    }
    data = np.array([(1, 2.5)], ">u2,<f4")
    group.create_array("as_is", data=data, compressors=None, attributes={"_nc_hdf5": hints})
    links = {"own": {"class": 187, "value": "AQID"}}
    group.create_group("_hdf5", attributes={"version": 1, "links": links})


def write_zarr_2(path):
    root = zarr.open_group(path, mode="w", zarr_format=2)
    write_by_the_format_pages(root.create_group("spelt"))
    theirs = root.create_group("theirs")
    for name, data in {
        "little": np.array(["é", "ab"], "<U2"),
        "big": np.array(["é", "ab"], ">U2"),
        "mixed": np.array([(1, 2.5), (3, 4.5)], ">i2,<f4"),
        "stays": np.uint8([1, 2]),
        "moves": np.uint8([3, 4]),
    }.items():
        names = {"_ARRAY_DIMENSIONS": ["x"]} if name == "stays" else {}
        theirs.create_array(name, data=data, compressors=None, attributes=names)
    zarr.consolidate_metadata(path)
    with store_file(path, "r+") as file:
        write_for_zarr_2(file.create_group("ours"))
        for name in ("little", "big", "mixed"):
            file.copy(f"theirs/{name}", name)
            file[f"theirs/{name}"].attrs["note"] = np.int8(1)
        targets = [file["theirs/stays"].ref, file["theirs/moves"].ref]
        file.create_dataset("references", data=targets, dtype=h5py.ref_dtype)
        file.move("theirs/moves", "moved")


CRASH = """
import os, sys, h5py, numpy
file = h5py.File(sys.argv[1], "w")
file["before"] = [1, 2]
unlinked = file.create_dataset("unlinked", data=[3])
file.flush()
del file["unlinked"]
file.move("before", "after")
draft = file.create_dataset("draft", (2, 1 << 19), "i8", chunks=(1, 1 << 19), compression=9)
draft[...] = 1
os._exit(0)
"""


def write_interrupted(path):
    run_python(CRASH, path, connector="zarr cache=1M")


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document, separators=(",", ":")))


def write_clearing(path):
    """The first step of a truncation, made by editing since no call stops there."""
    with store_file(path, "w", "consolidated=off") as file:
        file["old"] = 1
    edit(path / "zarr.json", lambda root: root["attributes"]["_nc_hdf5"].update(clearing=True))
