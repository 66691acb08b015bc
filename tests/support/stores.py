"""A store as other programs reach it, whether it is a directory, one file or a URL."""

import os
import zipfile
from collections.abc import MutableMapping
from contextlib import contextmanager

import fsspec
import h5py
import zarr
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore, ZipStore

fsspec.register_implementation("az", "azure_server.FileSystem", clobber=True)
fsspec.register_implementation("gs", "google_server.MockFileSystem", clobber=True)
# With its cache, adlfs misses what zarr-python itself has just written.
fsspec.config.conf["abfs"] = {"use_listings_cache": False}


def is_remote(store):
    return "://" in str(store)


def is_one_file(store):
    """Or will be, once it is created."""
    return not is_remote(store) and (os.path.isfile(store) or str(store).endswith(".zip"))


def beside(store, stem):
    """The name of another store, in the same place and container."""
    parent, _, name = str(store).rpartition("/")
    return type(store)(f"{parent}/{stem}{name[name.index('.') :]}")


def readable(store):
    """What zarr-python and xarray open to read. One file is seen as it is at this moment."""
    return ZipStore(store, mode="r") if is_one_file(store) else str(store)


def read_group(store, **options):
    return zarr.open_group(readable(store), mode="r", **options)


def read_array(store, path=""):
    return zarr.open_array(readable(store), path=path, mode="r")


def writable(store):
    """What zarr-python and xarray open to create or change it. ZipStore cannot replace a key."""
    return MemoryStore(_Buffers(store)) if is_one_file(store) else str(store)


def keys_of(store):
    """A mapping of keys to bytes, which reads and writes the store at each use."""
    if is_one_file(store):
        return _Entries(store)
    local = {} if is_remote(store) else {"auto_mkdir": True}
    return fsspec.get_mapper(str(store), use_listings_cache=False, **local)


def top_names(store):
    """The names directly inside a local store, with those of empty directories."""
    if is_one_file(store):
        return {key.partition("/")[0] for key in keys_of(store)}
    return set(os.listdir(store))


def tensorstore_keys(store, path=""):
    """TensorStore's "kvstore" for a node of a local store. It can only read one file."""
    if is_one_file(store):
        return {"driver": "zip", "base": f"file://{store}", "path": f"{path}/".lstrip("/")}
    return {"driver": "file", "path": os.path.join(store, path).rstrip("/")}


class _Entries(MutableMapping):
    """The entries of an archive, through Python's zipfile."""

    def __init__(self, path):
        self.path = path
        if not os.path.exists(path):
            # The connector changes only archives that it began.
            h5py.File(path, "w").close()
            self.clear()

    def __getitem__(self, key):
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(key)

    def __iter__(self):
        with zipfile.ZipFile(self.path) as archive:
            return (name for name in archive.namelist() if not name.endswith("/"))

    def __len__(self):
        return sum(1 for _ in self)

    def __setitem__(self, key, value):
        with self._without(key) as archive:
            archive.writestr(key, value)

    def __delitem__(self, key):
        if key not in self:
            raise KeyError(key)
        with self._without(key) as archive:
            archive.comment = archive.comment  # makes zipfile write its directory again

    @contextmanager
    def _without(self, key):
        with zipfile.ZipFile(self.path, "a") as archive:
            archive.filelist[:] = [entry for entry in archive.filelist if entry.filename != key]
            archive.NameToInfo.pop(key, None)
            yield archive


class _Buffers(_Entries):
    def __getitem__(self, key):
        return Buffer.from_bytes(super().__getitem__(key))

    def __setitem__(self, key, value):
        super().__setitem__(key, value.to_bytes())
