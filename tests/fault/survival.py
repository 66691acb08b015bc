"""What a store may hold after a workload was cut short. Native HDF5 says what each step does."""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import zarr
from harness import native_file, store_file
from stores import is_one_file, is_remote, keys_of, read_group
from workloads import CHUNK, FILL, Session, flush, new_dataset, prepare, values

RANDOM = re.compile(rb'"(id|nonce)":"\w+"|"time":\d+|draft-\w+|~\d+/')
VIEWS = {}


@dataclass
class Array:
    values: np.ndarray
    attributes: dict

    def padded(self, rows):
        result = np.full((rows, self.values.shape[1]), FILL)
        result[: len(self.values)] = self.values[:rows]
        return result


def hdf5_view(file):
    arrays = {}

    def visit(name, node):
        if isinstance(node, h5py.Dataset):
            arrays[name] = Array(node[...], dict(node.attrs))

    file.visititems(visit)
    return arrays


def fingerprint(store):
    """Of each file, directory or entry in a local store, but for its random names and times."""
    if is_one_file(store):
        with zipfile.ZipFile(store) as archive:
            parts = [(n, b"/" if n.endswith("/") else archive.read(n)) for n in archive.namelist()]
    else:
        paths = Path(store).rglob("*")
        parts = [(p.relative_to(store), p.read_bytes() if p.is_file() else b"/") for p in paths]
    parts = sorted(RANDOM.sub(b"", b"%a %d %b" % (name, len(data), data)) for name, data in parts)
    return hashlib.sha256(b"".join(parts)).digest()


def zarr_view(store, **options):
    """Many faults leave equal stores, and zarr-python is slow, so it reads each of them once."""
    key = (object() if is_remote(store) else fingerprint(store), *options.items())
    if key not in VIEWS:
        members = read_group(store, **options).members(max_depth=None)
        arrays = {name: node for name, node in members if isinstance(node, zarr.Array)}
        VIEWS[key] = {name: Array(node[...], dict(node.attrs)) for name, node in arrays.items()}
    return VIEWS[key]


def plain(view):
    return {name: (array.values.tolist(), array.attributes) for name, array in view.items()}


def native_states(steps, path):
    """The state before the first step, and after each."""
    with native_file(path, "w") as file:
        prepare(file)
    session = Session(lambda mode: native_file(path, mode))
    states = [hdf5_view(session.file)]
    for step in steps:
        step(session)
        states.append(hdf5_view(session.file))
    session.file.close()
    return states


def versions_from_shape(name, found, states):
    """The array in the first state that has the shape found, and in the later ones."""
    versions = [state[name] for state in states if name in state]
    shapes = [version.values.shape for version in versions]
    assert found.values.shape in shapes, f"{name} should not be there with {found.values.shape}"
    return versions[shapes.index(found.values.shape) :]


def check_array(name, found, states):
    versions = versions_from_shape(name, found, states)
    rows, columns = found.values.shape
    for row in range(0, rows, CHUNK[0]):
        for column in range(0, columns, CHUNK[1]):
            chunk = np.s_[row : row + CHUNK[0], column : column + CHUNK[1]]
            assert any((v.padded(rows)[chunk] == found.values[chunk]).all() for v in versions), (
                f"the chunk of {name} at {row}, {column} is torn, lost, or behind its metadata"
            )
    assert found.attributes in [state[name].attributes for state in states if name in state]


def check_view(view, states, renames):
    for name, found in view.items():
        check_array(name, found, states)
    for name in states[0]:
        assert name in view or any(name not in state for state in states), f"{name} is lost"
        for old, new in renames:
            if f"{name}/".startswith(f"{old}/"):
                assert name in view or new + name[len(old) :] in view, f"{name} is lost in a move"


def check_next_writer(store, options, states, names):
    """It finds nothing that was deleted or cut off, and all that it writes is kept."""
    rows = 12
    with store_file(store, "r+", options) as file:
        view = hdf5_view(file)
        for name in names:
            if name in view:
                check_array(name, view[name], states)
                start = len(view[name].values)
                file[name].resize(rows, axis=0)
                unflushed = versions_from_shape(name, view[name], states)[1:]
            else:
                new_dataset(file, name, rows)
                start, unflushed = 0, []
            allowed = [np.full_like(values(0, rows), FILL), *(v.padded(rows) for v in unflushed)]
            matches = np.array(allowed)[:, start:] == file[name][start:]
            assert matches.any(axis=0).all(), f"deleted data of {name} came back"
            file[name][...] = values(99, rows)
    view = zarr_view(store, use_consolidated=True)
    assert sorted(view) == sorted(names)
    assert all(np.array_equal(array.values, values(99, rows)) for array in view.values())


def half_done(before, after):
    """A step whose create or resize succeeded, and whose write reported a failure."""
    empty = Array(values(0, 0), {})
    pairs = {name: (before.get(name, empty), array) for name, array in after.items()}
    return {
        n: Array(old.padded(len(new.values)), old.attributes) for n, (old, new) in pairs.items()
    }


def end_leases(store):
    """Spares the next writer the ten seconds after which it would do this itself."""
    keys = keys_of(store)
    for key in [key for key in keys if key.startswith(".vol-zarr-claims/")]:
        del keys[key]


def check_survival(store, options, steps, states, done, closed_after_error=False):
    """`done` steps had returned; one more than all of them means that the close had too."""
    flushes = [at + 1 for at, step in enumerate(steps[:done]) if step is flush]
    owed = len(steps) if done > len(steps) else max(flushes, default=0)
    possible = states[owed : done + 2]
    if closed_after_error and done < len(steps):
        possible.insert(-1, half_done(*possible[-2:]))
    renames = [step.renames for step in steps[owed : done + 1] if hasattr(step, "renames")]

    check_view(zarr_view(store, use_consolidated=False), possible, renames)
    # A move takes the old name out of the consolidated metadata before the new one is there.
    check_view(zarr_view(store), possible, [])
    with store_file(store, "r") as file:
        check_view(hdf5_view(file), possible, renames)
    if is_remote(store):
        end_leases(store)
    check_next_writer(store, options, possible, {name for state in states for name in state})
