"""Arrays written key by key, as programs other than today's zarr-python write them."""

import json

import h5py
from stores import keys_of

LITTLE = {"name": "bytes", "configuration": {"endian": "little"}}


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


def put(store, documents, chunks):
    keys = keys_of(store)
    for key, document in documents.items():
        keys[key] = json.dumps(document).encode()
    for key, chunk in chunks.items():
        keys[f"a/{key}"] = bytes(chunk)


def put_v2(store, dtype, shape, stored, **fields):
    """Makes the array "a", of one chunk unless the fields say otherwise."""
    array = {"zarr_format": 2, "dtype": dtype, "shape": shape, "chunks": shape, "order": "C"}
    array |= {"fill_value": None, "filters": None, "compressor": None} | fields
    put(store, {".zgroup": {"zarr_format": 2}, "a/.zarray": array}, stored)


def put_v3(store, data_type, shape, stored, chunks=None, **fields):
    array = {"zarr_format": 3, "node_type": "array", "data_type": data_type, "shape": shape}
    array["chunk_grid"] = named("regular", chunk_shape=chunks or shape)
    array |= {"chunk_key_encoding": {"name": "v2"}, "fill_value": 0, "codecs": [LITTLE]} | fields
    group = {"zarr_format": 3, "node_type": "group"}
    put(store, {"zarr.json": group, "a/zarr.json": array}, stored)


def read(store):
    with h5py.File(store) as file:
        return file["a"][...]
