"""Kerchunk's references, written by hand."""

import json

from harness import store_file


def array_keys(name, shape, chunks, dtype="<i4", dimensions=None, filters=None):
    document = {"shape": shape, "chunks": chunks, "dtype": dtype, "filters": filters}
    document |= {"zarr_format": 2, "compressor": None, "fill_value": None, "order": "C"}
    attributes = {} if dimensions is None else {"_ARRAY_DIMENSIONS": dimensions}
    return {f"{name}/.zarray": document, f"{name}/.zattrs": attributes}


def put_references(place, keys, name="a.json"):
    references = {"version": 1, "refs": {".zgroup": {"zarr_format": 2}} | keys}
    return place.put(name, json.dumps(references).encode())


def read(name, path="x", options="", selection=...):
    with store_file(name, options=options) as file:
        return file[path][selection]
