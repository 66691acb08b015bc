"""Virtual datasets, by HDF5's own calls. A hyperslab is (start, count, stride, block)."""

import h5py
import numpy as np
from h5py import h5d, h5p, h5s, h5t

UNLIMITED = h5s.UNLIMITED


def space_of(shape, slabs=None, maxshape=None):
    space = h5s.create_simple(shape, maxshape)
    if slabs is not None:
        space.select_none()
    for slab in slabs or ():
        space.select_hyperslab(*slab, op=h5s.SELECT_OR if len(slabs) > 1 else h5s.SELECT_SET)
    return space


def create_virtual(group, name, shape, mappings, dtype="<i4", fill=-1, maxshape=None):
    """A mapping is (virtual hyperslabs, file, path, the source's shape, its hyperslabs)."""
    creation = h5p.create(h5p.DATASET_CREATE)
    creation.set_layout(h5d.VIRTUAL)
    if fill is not None:
        creation.set_fill_value(np.array(fill, dtype))
    for virtual, file, path, source_shape, source in mappings:
        spaces = space_of(shape, virtual, maxshape), space_of(source_shape, source)
        creation.set_virtual(spaces[0], str(file).encode(), path.encode(), spaces[1])
    datatype, space = h5t.py_create(np.dtype(dtype), logical=True), space_of(shape, None, maxshape)
    return h5py.Dataset(h5d.create(group.id, name.encode(), datatype, space, dcpl=creation))


def stack(group, name, files, path="x", length=4, **settings):
    """Row i is all of the dataset in file i."""
    rows = [([((i, 0), (1, length))], file, path, (length,), None) for i, file in enumerate(files)]
    return create_virtual(group, name, (len(files), length), rows, **settings)


def open_with(group, name, view=h5d.VDS_LAST_AVAILABLE, gap=0, prefix=None):
    access = h5p.create(h5p.DATASET_ACCESS)
    access.set_virtual_view(view)
    access.set_virtual_printf_gap(gap)
    if prefix:
        access.set_virtual_prefix(str(prefix).encode())
    return h5py.Dataset(h5d.open(group.id, name.encode(), access))
