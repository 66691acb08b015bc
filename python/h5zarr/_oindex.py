import ctypes
import math
import operator
from collections.abc import Sequence
from typing import Any

import h5py
import numpy as np
from h5py._objects import phil  # h5py's lock, which an HDF5 that is not thread-safe relies on
from numpy.typing import NDArray

from ._loader import connector_function, hid_t, last_error

H5PY_LIBRARY: str = h5py.defs.__file__

# Where h5py does the reading, it reads boxes around the elements wanted.
LARGEST_BOX_BYTES = 16 << 20
BOX_ELEMENTS_PER_WANTED = 64
SMALL_BOX_ELEMENTS = 4096

Indices = NDArray[np.uint64]


class oindex:
    """Reads a dataset with one index for each axis: `oindex(dataset)[rows, columns]`.

    An index is an integer, a slice, a list of integers or a mask, and follows NumPy's rules. Lists
    and masks select every combination, as with numpy.ix_.
    """

    def __init__(self, dataset: h5py.Dataset) -> None:
        if not isinstance(dataset, h5py.Dataset):
            raise TypeError(f"oindex needs an h5py.Dataset, not a {type(dataset).__name__}")
        self.dataset = dataset

    def __getitem__(self, key: object) -> Any:
        # The lock keeps other threads from resizing the dataset once the result has its size.
        with phil:
            return self._read(key)

    def _read(self, key: object) -> Any:
        # A dataset of a read-only file remembers its shape, which may have grown since.
        dataset, shape = self.dataset, self.dataset.id.shape
        if shape is None:
            raise IndexError(f"{dataset.name} has a null dataspace, and so no elements")
        given = key if isinstance(key, tuple) else (key,)
        items = fill_axes(given, len(shape))
        indexed = [item for item in items if item is not None]
        axes = [select(item, axis, shape[axis]) for axis, item in enumerate(indexed)]
        result = read(dataset, axes)
        # NumPy drops an integer's axis, adds one for None, and decides what is a scalar.
        last = [item if item is None else 0 if is_integer(item) else slice(None) for item in items]
        keeps_array = any(item is Ellipsis for item in given)
        return result[(*last, *[...] * keeps_array)]


def is_integer(item: object) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 0 and item.dtype.kind in "iu"
    return isinstance(item, int | np.integer) and not isinstance(item, bool)


def fill_axes(given: tuple[Any, ...], rank: int) -> list[Any]:
    """The key with a whole slice for each axis that it leaves out."""
    gaps = [at for at, item in enumerate(given) if item is Ellipsis]
    used = sum(item is not None for item in given) - len(gaps)
    if len(gaps) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > rank:
        raise IndexError(f"too many indices: the dataset has {rank} axes, but {used} were indexed")
    at = gaps[0] if gaps else len(given)
    return [*given[:at], *[slice(None)] * (rank - used), *given[at + 1 :]]


def select(item: Any, axis: int, size: int) -> range | Indices:
    """The positions that one item selects, in the result's order."""
    if isinstance(item, slice):
        span = range(size)[item]
        # A step that is never taken may be too large for NumPy and HDF5.
        return span if len(span) > 1 else range(span.start, span.start + len(span))
    if is_integer(item):
        position = operator.index(item)
        check_bounds(position, axis, size)
        return range(position % size, position % size + 1)
    index = np.asarray(item)
    is_empty_list = index.size == 0 and not isinstance(item, np.ndarray)
    if index.ndim != 1 or not (index.dtype.kind in "biu" or is_empty_list):
        raise IndexError(
            f"the index for axis {axis} is not an integer, a slice, or a one-dimensional list of "
            "integers or booleans"
        )
    if index.dtype.kind == "b":
        if len(index) != size:
            raise IndexError(f"the mask for axis {axis} has size {len(index)}, and not {size}")
        return np.flatnonzero(index).astype(np.uint64)
    if len(index):
        check_bounds(int(index.min()), axis, size)
        check_bounds(int(index.max()), axis, size)
    positions = index.astype(np.uint64)
    positions[index < 0] += np.uint64(size)  # which wraps around
    return positions


def check_bounds(position: int, axis: int, size: int) -> None:
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {size}")


def as_indices(axis: range | Indices) -> Indices:
    if isinstance(axis, range):
        # arange(start, stop, step) counts in floating point, and may come out short.
        return (np.arange(len(axis), dtype=np.int64) * axis.step + axis.start).view(np.uint64)
    return axis


def read(dataset: h5py.Dataset, axes: Sequence[range | Indices]) -> NDArray[Any]:
    shape = [len(axis) for axis in axes]
    if not all(shape):
        return np.empty(shape, dataset.dtype)
    ranges = [axis for axis in axes if isinstance(axis, range)]
    if len(ranges) == len(axes):
        return read_slices(dataset, ranges)
    # Only h5py can make Python objects of strings, sequences and references.
    if dataset.dtype.hasobject or not is_in_store(dataset):
        return read_in_boxes(dataset, [as_indices(axis) for axis in axes])
    result = np.empty(shape, dataset.dtype)
    lists = [
        None if isinstance(axis, range) and axis == range(size) else as_indices(axis)
        for axis, size in zip(axes, dataset.id.shape, strict=True)
    ]
    memory_type = h5py.h5t.py_create(dataset.dtype)
    if read_indexed(dataset, memory_type, lists, result) < 0:
        raise OSError(last_error(H5PY_LIBRARY))
    return result


def read_indexed(
    dataset: h5py.Dataset,
    memory_type: h5py.h5t.TypeID,
    lists: Sequence[Indices | None],
    result: NDArray[Any],
) -> int:
    pointer = ctypes.c_void_p
    call = connector_function(H5PY_LIBRARY, "H5zarr_read_indexed", hid_t, hid_t, *[pointer] * 3)
    index = (pointer * len(lists))(*(each if each is None else each.ctypes.data for each in lists))
    counts = (ctypes.c_uint64 * len(lists))(*result.shape[: len(lists)])
    return int(call(dataset.id.id, memory_type.id, index, counts, result.ctypes.data))


def is_in_store(dataset: h5py.Dataset) -> bool:
    """Ordinary files may pass through the connector too, and there even an empty read fails."""
    name = ctypes.create_string_buffer(16)
    hdf5 = ctypes.PyDLL(H5PY_LIBRARY)
    if not hasattr(hdf5, "H5VLget_connector_name"):
        return False
    hdf5.H5VLget_connector_name(hid_t(dataset.id.id), name, ctypes.c_size_t(len(name)))
    lists = [np.zeros(1, np.uint64)] * dataset.ndim
    nothing = np.empty([0] * dataset.ndim)
    memory_type = h5py.h5t.py_create(dataset.dtype)
    return name.value == b"zarr" and read_indexed(dataset, memory_type, lists, nothing) >= 0


def read_slices(dataset: h5py.Dataset, axes: Sequence[range]) -> NDArray[Any]:
    """h5py takes no negative step."""
    rising = [axis if axis.step > 0 else axis[::-1] for axis in axes]
    result: NDArray[Any] = dataset[(*(slice(a[0], a[-1] + 1, a.step) for a in rising), ...)]
    falling = tuple(number for number, axis in enumerate(axes) if axis.step < 0)
    return np.flip(result, falling) if falling else result


def read_in_boxes(dataset: h5py.Dataset, lists: Sequence[Indices]) -> NDArray[Any]:
    """Halves the selection until the box around each part is small, and not mostly waste."""
    result = np.empty([len(each) for each in lists], dataset.dtype)
    parts = [[np.argsort(each) for each in lists]]
    while parts:
        places = parts.pop()
        wanted = [each[at] for each, at in zip(lists, places, strict=True)]
        box = [range(int(each[0]), int(each[-1]) + 1) for each in wanted]
        size, needed = math.prod(map(len, box)), math.prod(map(len, wanted))
        is_dense = size <= BOX_ELEMENTS_PER_WANTED * needed + SMALL_BOX_ELEMENTS
        if size == 1 or (is_dense and size * result.itemsize <= LARGEST_BOX_BYTES):
            inside = np.ix_(*(each - each[0] for each in wanted))
            result[np.ix_(*places)] = read_slices(dataset, box)[inside]
            continue
        axis = max(range(len(box)), key=lambda axis: waste(box[axis], wanted[axis]))
        cut = np.searchsorted(wanted[axis], np.uint64(box[axis][len(box[axis]) // 2]))
        for half in places[axis][cut:], places[axis][:cut]:
            parts.append([*places[:axis], half, *places[axis + 1 :]])
    return result


def waste(span: range, wanted: Indices) -> tuple[bool, int, int]:
    """Orders the axes by how much a cut across each would gain."""
    return len(span) > 1, len(span) // len(wanted), len(span)
