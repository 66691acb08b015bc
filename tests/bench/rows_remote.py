"""Rows on MinIO, with 20 ms added to every request."""

import json
from importlib import import_module

import data
import numpy as np
from data import Layout
from peers import Hdf5
from row import Fixture, Trial, row

VARIABLES = [f"v{number}" for number in range(10)]
FIELD = np.arange(32 * 32, dtype="f4").reshape(32, 32)


def xarray_steps(times):
    fields = {n: (("time", "y", "x"), [FIELD] * len(times)) for n in VARIABLES}
    return import_module("xarray").Dataset(fields, {"time": times})


def write_series(peer, path, sizes):
    """With the chunks that a series gets when it is first written one step long."""
    times = np.arange(sizes.times(200), dtype="f8")
    if not isinstance(peer, Hdf5):
        encoding = {name: {"chunks": (1, *FIELD.shape)} for name in VARIABLES}
        xarray_steps(times).to_zarr(path, encoding=encoding | {"time": {"chunks": (1,)}})
        return
    with peer.h5py.File(path, "w") as file:
        file.create_dataset("time", data=times, chunks=(1,), maxshape=(None,)).make_scale()
        layout = {"chunks": (1, *FIELD.shape), "maxshape": (None, *FIELD.shape)}
        for name in VARIABLES:
            variable = file.create_dataset(name, data=[FIELD] * len(times), **layout)
            variable.dims[0].attach_scale(file["time"])


def read_times(peer, path):
    if not isinstance(peer, Hdf5):
        return import_module("xarray").open_zarr(path, chunks=None)["time"].values
    with peer.h5py.File(path) as file:
        return file["time"][...]


def append_step(peer, path, step):
    if not isinstance(peer, Hdf5):
        xarray_steps([float(step)]).to_zarr(path, append_dim="time")
        return
    with peer.h5py.File(path, "r+") as file:
        for name, value in {"time": step, **dict.fromkeys(VARIABLES, FIELD)}.items():
            file[name].resize(step + 1, axis=0)
            file[name][step] = value


SERIES = Fixture("series", write_series)


@row("s3_open", None, ("zarr-python",), SERIES, remote=True)
def open_series(peer, path, sizes):
    import_module("xarray")
    return Trial(lambda: read_times(peer, path), lambda: np.arange(sizes.times(200)))


@row("s3_append", None, ("zarr-python",), SERIES, remote=True)
def append_to_series(peer, path, sizes):
    steps = list(read_times(peer, path).astype(int))

    def run():
        append_step(peer, path, len(steps))
        steps.append(len(steps))

    return Trial(run, lambda: steps, lambda _: read_times(peer, path))


def blocks(sizes):
    return data.random().random((sizes.times(256), 2**15))


BLOCKS = Fixture("blocks", lambda peer, path, s: peer.write(path, blocks(s), Layout((1, 2**15))))


@row("s3_read", 3, ("zarr-python", "TensorStore"), BLOCKS, remote=True, against="zarr-python")
def read_blocks(peer, path, sizes):
    return Trial(lambda: peer.read(path), lambda: blocks(sizes))


def write_references(peer, path, sizes):
    """The blocks in netCDF's way: four files, each with its share of one variable."""
    values, bucket = blocks(sizes), import_module("s3fs").S3FileSystem()
    array = {"shape": values.shape, "chunks": (1, values.shape[1]), "dtype": "<f8", "order": "C"}
    array |= {"zarr_format": 2, "compressor": None, "filters": None, "fill_value": None}
    keys = {".zgroup": {"zarr_format": 2}, "data/.zarray": array}
    keys["data/.zattrs"] = {"_ARRAY_DIMENSIONS": ["time", "x"]}
    for number, share in enumerate(np.array_split(range(len(values)), 4)):
        bucket.pipe(url := f"{path}/{number}.nc", values[share].tobytes())
        size = values[0].nbytes
        keys |= {f"data/{step}.0": [url, at * size, size] for at, step in enumerate(share)}
    bucket.pipe(f"{path}/all.json", json.dumps({"version": 1, "refs": keys}).encode())


def read_references(peer, path):
    if isinstance(peer, Hdf5):
        return peer.read(f"{path}/all.json")
    options = {"fo": f"{path}/all.json", "remote_protocol": "s3", "asynchronous": True}
    options |= {"remote_options": {"asynchronous": True}, "skip_instance_cache": True}
    xarray = import_module("xarray")
    opened = xarray.open_zarr(
        "reference://", storage_options=options, chunks=None, consolidated=False
    )
    return opened["data"].values


REFERENCES = Fixture("references", write_references)


@row("s3_references", 3, ("zarr-python",), REFERENCES, remote=True, options="allow=s3://")
def read_through_references(peer, path, sizes):
    import_module("xarray")
    return Trial(lambda: read_references(peer, path), lambda: blocks(sizes))
