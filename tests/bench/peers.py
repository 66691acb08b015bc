"""Each library behind the same few calls. A peer runs in a process and environment of its own.

A method whose name starts with `plan_` does the untimed work, and returns the call to time.
"""

import os
from contextlib import contextmanager
from importlib import import_module

import numpy as np


class Peer:
    """Defaults for a library whose arrays index like NumPy's."""

    def get(self, array, selection):
        return array[selection]

    def put(self, array, selection, values):
        array[selection] = values

    def read(self, path, selection=..., **options):
        with self.open(path, **options) as array:
            return self.get(array, selection)

    def read_strings(self, path):
        return self.read(path)

    def write(self, path, data, layout):
        with self.create(path, data.shape, data.dtype, layout) as array:
            self.put(array, ..., data)

    def grow(self, array, shape):
        array.resize(shape)
        return array


class Hdf5(Peer):
    """Native HDF5 or the connector, as the environment says."""

    def __init__(self):
        self.h5py = import_module("h5py")
        self.plugins = import_module("hdf5plugin")
        self.version = f"HDF5 {self.h5py.version.hdf5_version}, h5py {self.h5py.__version__}"

    @contextmanager
    def create(self, path, shape, dtype, layout):
        filters = {
            "none": {},
            "zstd": self.plugins.Zstd(clevel=1),
            "deflate": {"compression": 4, "shuffle": True},
        }[layout.codec]
        dtype = self.h5py.string_dtype() if dtype.kind == "O" else dtype
        maximum = (None, *shape[1:]) if layout.growing else None
        with self.h5py.File(path, "w") as file:
            yield file.create_dataset(
                "data", shape, dtype, chunks=layout.chunks or None, maxshape=maximum, **filters
            )

    @contextmanager
    def open(self, path, mode="r", cache=None):
        with self.h5py.File(path, mode, rdcc_nbytes=cache) as file:
            yield file["data"]

    def _plan_transfer(self, path, space, values, shape, dtype):
        def transfer():
            memory = self.h5py.h5s.create_simple(shape)
            with self.open(path, "r" if values is None else "r+", 16 << 20) as array:
                if values is not None:
                    return array.id.write(memory, space, values)
                result = np.empty(shape, dtype)
                array.id.read(memory, space, result)
                return result

        return transfer

    def plan_outer(self, path, indices):
        h5s = self.h5py.h5s
        with self.open(path) as array:
            shape, dtype = array.shape, array.dtype
        space = h5s.create_simple(shape)
        for axis, index in enumerate(indices):
            slabs = h5s.create_simple(shape)
            slabs.select_none()
            for at in index:
                start = tuple(at if a == axis else 0 for a in range(len(shape)))
                count = tuple(1 if a == axis else side for a, side in enumerate(shape))
                slabs.select_hyperslab(start, (1,) * len(shape), block=count, op=h5s.SELECT_OR)
            space = space.combine_select(slabs, h5s.SELECT_AND) if axis else slabs
        return self._plan_transfer(path, space, None, tuple(map(len, indices)), dtype)

    def plan_points(self, path, points, values=None):
        with self.open(path) as array:
            space, dtype = array.id.get_space(), array.dtype
        space.select_elements(np.stack(points, axis=1))
        return self._plan_transfer(path, space, values, points[0].shape, dtype)

    def read_strings(self, path):
        # NumPy's own string type, which is what zarr-python gives.
        with self.open(path) as array:
            return array.astype("T")[...]

    def read_field(self, path, name):
        with self.open(path) as array:
            return array.fields(name)[...]

    def create_many(self, path, count, values):
        with self.h5py.File(path, "w") as file:
            for number in range(count):
                file.create_dataset(f"a{number}", data=values).attrs["number"] = number

    def walk(self, path):
        with self.h5py.File(path, "r") as file:
            return [array.attrs["number"] for array in file.values()]


class Indexed(Hdf5):
    """The connector, with index lists given to h5zarr.oindex."""

    def plan_outer(self, path, indices):
        oindex = import_module("h5zarr").oindex

        def read():
            with self.open(path) as array:
                return oindex(array)[tuple(indices)]

        return read


class ZarrPython(Peer):
    def __init__(self):
        self.zarr = import_module("zarr")
        self.version = self.zarr.__version__

    @contextmanager
    def create(self, path, shape, dtype, layout):
        codecs = self.zarr.codecs
        compressor = {
            "none": None,
            "zstd": codecs.ZstdCodec(level=1),
            "deflate": codecs.BloscCodec(cname="zlib", clevel=4, shuffle="shuffle"),
        }[layout.codec]
        yield self.zarr.open_group(path, mode="w").create_array(
            "data",
            shape=shape,
            dtype=str if dtype.kind == "O" else dtype,
            chunks=layout.chunks,
            shards=layout.shards or None,
            compressors=compressor,
        )

    @contextmanager
    def open(self, path, mode="r", cache=None):
        yield self.zarr.open_array(f"{path}/data", mode=mode)

    def plan_outer(self, path, indices):
        return lambda: self.zarr.open_array(f"{path}/data", mode="r").oindex[tuple(indices)]

    def plan_points(self, path, points, values=None):
        def transfer():
            with self.open(path, "r+") as array:
                if values is None:
                    return array.vindex[points]
                array.vindex[points] = values

        return transfer

    def read_field(self, path, name):
        # Its own selection of a field fails on an array of several chunks.
        return self.read(path)[name]

    def create_many(self, path, count, values):
        group = self.zarr.open_group(path, mode="w")
        for n in range(count):
            group.create_array(f"a{n}", data=values, attributes={"number": n}, compressors=None)

    def walk(self, path):
        return [array.attrs["number"] for _, array in self.zarr.open_group(path, mode="r").arrays()]


class TensorStore(Peer):
    def __init__(self):
        self.ts = import_module("tensorstore")
        self.version = import_module("importlib.metadata").version("tensorstore")

    def _open(self, path, driver="zarr3", cache=None, **spec):
        store = {"driver": "file", "path": f"{path}/data"}
        if path.startswith("s3://"):
            bucket, key = path[5:].split("/", 1)
            store = {"driver": "s3", "bucket": bucket, "path": f"{key}/data"}
            store |= {"endpoint": os.environ["AWS_ENDPOINT_URL"], "aws_region": "us-east-1"}
            store["aws_credentials"] = {"type": "environment"}
        # No peer syncs, and none looks again for changes to what it has cached.
        context = {"file_io_sync": False, "cache_pool": {"total_bytes_limit": cache or 0}}
        spec |= {"driver": driver, "kvstore": store, "recheck_cached_data": "open"}
        return self.ts.open(spec | {"context": context}).result()

    @contextmanager
    def create(self, path, shape, dtype, layout):
        codecs = [{"name": "bytes", "configuration": {"endian": "little"}}]
        blosc = {"cname": "zlib", "clevel": 4, "shuffle": "shuffle", "typesize": dtype.itemsize}
        codecs += {
            "none": [],
            "zstd": [{"name": "zstd", "configuration": {"level": 1}}],
            "deflate": [{"name": "blosc", "configuration": blosc}],
        }[layout.codec]
        if layout.shards:
            inner = {"chunk_shape": layout.chunks, "codecs": codecs}
            codecs = [{"name": "sharding_indexed", "configuration": inner}]
        grid = {"name": "regular", "configuration": {"chunk_shape": layout.shards or layout.chunks}}
        metadata = {"shape": shape, "data_type": dtype.name, "chunk_grid": grid, "codecs": codecs}
        yield self._open(path, metadata=metadata, create=True)

    def write(self, path, data, layout):
        if not data.dtype.names:
            return super().write(path, data, layout)
        # Only its v2 driver has structs, and there writing one field clears the others.
        metadata = {"shape": data.shape, "chunks": layout.chunks, "compressor": None}
        metadata["dtype"] = data.dtype.descr
        self._open(path, "zarr", metadata=metadata, field=data.dtype.names[0], create=True)
        for number, chunk in enumerate(data.reshape(-1, *layout.chunks)):
            chunk.tofile(f"{path}/data/{number}")

    @contextmanager
    def open(self, path, mode="r", cache=None):
        yield self._open(path, cache=cache if cache and cache > 16 << 20 else None)

    def get(self, array, selection):
        return array[selection].read().result()

    def grow(self, array, shape):
        return array.resize(exclusive_max=shape).result()

    def plan_outer(self, path, indices):
        return lambda: self._open(path).oindex[tuple(indices)].read().result()

    def plan_points(self, path, points, values=None):
        if values is None:
            return lambda: self._open(path).vindex[points].read().result()
        return lambda: self._open(path).vindex[points].write(values).result()

    def read_field(self, path, name):
        return self._open(path, "zarr", field=name).read().result()


class TileDB(Peer):
    def __init__(self):
        self.tiledb = import_module("tiledb")
        self.version = self.tiledb.__version__

    @contextmanager
    def create(self, path, shape, dtype, layout):
        db = self.tiledb
        filters = {
            "none": [],
            "zstd": [db.ZstdFilter(1)],
            "deflate": [db.ByteShuffleFilter(), db.GzipFilter(4)],
        }[layout.codec]
        axes = [
            db.Dim(f"d{axis}", (0, side - 1), tile, dtype=np.int64)
            for axis, (side, tile) in enumerate(zip(shape, layout.chunks, strict=True))
        ]
        values = db.Attr("v", str if dtype.kind == "O" else dtype, filters=filters)
        db.Array.create(path, db.ArraySchema(db.Domain(*axes), attrs=[values]))
        with db.open(path, "w") as array:
            yield array

    def open(self, path, mode="r", cache=None):
        return self.tiledb.open(path)

    def get(self, array, selection):
        return array[selection]["v"]

    def plan_outer(self, path, indices):
        def read():
            with self.open(path) as array:
                return array.multi_index[tuple(index.tolist() for index in indices)]["v"]

        return read


OURS = "vol-zarr"

# name: class, environment
PEERS = {
    "native HDF5": (Hdf5, "default"),
    "zarr-python": (ZarrPython, "default"),
    "TensorStore": (TensorStore, "tensorstore"),
    "TileDB": (TileDB, "bench"),
    OURS: (Hdf5, "default"),
}
