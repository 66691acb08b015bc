"""Random sequences of operations leave a store and a native file equal.

Each operation chooses its arguments from the native file, and gives a function to apply to both.
VOL_ZARR_TEST_SEEDS=FIRST:END runs other seeds.
"""

import ctypes
import os
import random
import struct
import zlib

import h5py
import numpy as np
import pytest
import zarr
from harness import hid_t, libhdf5, native_file, store_file
from snapshot import Snapshot, assert_same
from stores import beside, read_group

SEEDS = range(*map(int, os.environ.get("VOL_ZARR_TEST_SEEDS", "0:4").split(":")))
STEPS = 120
NAMES = ["a", "b", "c", "c.0", "time", "two words", "été", "zarr.json", "_hdf5", "__x", ".zattrs"]
TEXTS = ["", "plain", "naïve ☃", 'quote " and \\', "NaN", "line\nbreak"]
STRING = h5py.string_dtype()
TYPES = [
    *map(np.dtype, ["i1", "<u2", ">i4", "<i8", "<u8", "<f2", "<f4", ">f8", "g", "<c8", "?", "S5"]),
    np.dtype("V3"),
    h5py.enum_dtype({"low": 0, "middle": 1, "high": 2}, "i2"),
    np.dtype([("x", "<i2"), ("y", ">f8"), ("z", [("p", "u1"), ("q", "<f4", (2,))])], align=True),
    np.dtype([("n", "<i4"), ("text", STRING)]),
    np.dtype(("<i2", (2, 3))),
    STRING,
    h5py.vlen_dtype(np.dtype("<i4")),
]
# Native references to a deleted object lead anywhere, so targets keep a link here.
KEPT = "kept"
LINK_CLASS = 187


@ctypes.CFUNCTYPE(hid_t, ctypes.c_char_p, hid_t, ctypes.c_char_p, ctypes.c_size_t, hid_t, hid_t)
def follow_path(name, group, path, size, access, transfer):
    libhdf5.H5Oopen.restype = hid_t
    return libhdf5.H5Oopen(hid_t(group), path, hid_t(access))


@pytest.fixture
def link_class():
    """User-defined links whose value is a path."""
    follow = ctypes.cast(follow_path, ctypes.c_void_p).value
    assert libhdf5.H5Lregister(struct.pack("ii7P", 1, LINK_CLASS, 0, 0, 0, 0, follow, 0, 0)) == 0
    yield
    libhdf5.H5Lunregister(LINK_CLASS)


def call(name, place, *arguments):
    if libhdf5[name](hid_t(place.id.id), *arguments) < 0:
        raise RuntimeError(name)


def random_values(dice, dtype, shape):
    values = np.zeros(shape, dtype)
    base = values.dtype
    if base.names:
        for name in base.names:
            values[name] = random_values(dice, base[name], values.shape)
        return values
    for index in np.ndindex(values.shape):
        if h5py.check_string_dtype(base):
            values[index] = dice.choice(TEXTS) if base.hasobject else b"abcde"[: dice.randrange(6)]
        elif base.hasobject:
            values[index] = np.arange(dice.randrange(2, 5), dtype="<i4")
        elif base.kind == "V":
            values[index] = np.void(dice.randbytes(base.itemsize))
        elif base.kind in "fc":
            values[index] = dice.choice([dice.uniform(-9, 9), np.inf, np.nan, -0.0])
        elif base.kind == "b" or h5py.check_enum_dtype(base):
            values[index] = dice.randrange(2)
        else:
            values[index] = dice.randint(np.iinfo(base).min, np.iinfo(base).max)
    return values


def write_block(dataset, start, values, shape):
    """h5py's own assignment guesses at the shape of sequences."""
    selection = dataset.id.get_space()
    if shape:
        selection.select_hyperslab(start, shape)
    memory = h5py.h5s.create_simple(shape)
    dataset.id.write(memory, selection, values, h5py.h5t.py_create(dataset.dtype))


class Operations:
    def __init__(self, seed, open_child, folder):
        self.open_child, self.folder = open_child, folder
        self.dice = random.Random(seed)
        self.tree = None

    def pick(self, kind=h5py.HLObject, test=lambda node: True):
        found = self.tree.objects.items()
        return self.dice.choice(
            [p for p, n in found if isinstance(n, kind) and p != f"./{KEPT}" and test(n)]
        )

    def place(self):
        return f"{self.pick(h5py.Group)}/{self.dice.choice(NAMES)}"

    def link(self):
        """Not a group's link to itself: deleting one, native HDF5 may remove its neighbour."""
        groups = self.tree.links.items()
        links = [f"{path}/{name}" for path, names in groups for name, to in names if to != path]
        return self.dice.choice([path for path in links if not path.startswith(f"./{KEPT}")])

    def shape(self):
        return tuple(self.dice.choice([0, 1, 2, 3, 5, 7]) for _ in range(self.dice.randrange(4)))

    def datatype(self):
        """A function of the file, and the NumPy type."""
        if self.dice.random() < 0.2:
            path = self.pick(h5py.Datatype)
            return lambda file: file[path], self.tree.objects[path].dtype
        dtype = self.dice.choice(TYPES)
        return lambda file: dtype, dtype

    def storage(self, dtype, shape):
        dice = self.dice
        # Otherwise native HDF5 may leave old bytes in what was not written.
        settings = {"fill_time": "alloc", "track_order": dice.random() < 0.3}
        if dtype.kind in "if" and dice.random() < 0.5:
            settings["fillvalue"] = dice.randrange(100)
        if shape and dice.random() < 0.7:
            settings["maxshape"] = tuple(dice.choice([None, n + 4]) for n in shape)
            settings["chunks"] = tuple(dice.randint(1, 4) for _ in shape)
            settings["compression"] = dice.choice([None, None, "gzip", "lzf"])
            settings["shuffle"] = dice.random() < 0.3
            settings["fletcher32"] = dice.random() < 0.2
        return settings

    def create_group(self):
        path, ordered = self.place(), self.dice.random() < 0.5
        return lambda file: file.create_group(path, track_order=ordered)

    def create_dataset(self):
        path, (datatype, dtype) = self.place(), self.datatype()
        shape = self.shape() if self.dice.random() < 0.95 else None
        settings = self.storage(dtype, shape)
        return lambda file: file.create_dataset(path, shape, datatype(file), **settings)

    def create_virtual(self):
        path, name = self.place(), f"/{KEPT}/{len(self.tree.objects[f'./{KEPT}'])}"
        # Native HDF5 converts wrongly what is written to one, so it has the machine's byte order.
        values = random_values(self.dice, self.dice.choice(TYPES[:12]).newbyteorder("="), (2, 6))

        def apply(file):
            file[name] = values
            layout = h5py.VirtualLayout((4, 3), values.dtype)
            source = h5py.VirtualSource(".", name, values.shape)
            layout[::2], layout[1::2] = source[:, 3:], source[:, :3]
            file.create_virtual_dataset(path, layout)

        return apply

    def create_external(self):
        path, number = self.place(), self.dice.getrandbits(32)
        values = random_values(self.dice, self.dice.choice(TYPES[:12]), (5, 3))

        def apply(file):
            raw = self.folder / f"{os.path.basename(file.filename)}-{number}"
            parts = [(raw, 500, 7), (raw, 0, values.nbytes)]
            file.create_dataset(path, data=values, external=parts)

        return apply

    def commit_type(self):
        path, dtype = self.place(), self.dice.choice(TYPES)
        return lambda file: file.__setitem__(path, dtype)

    def write(self):
        path = self.pick(
            h5py.Dataset, lambda node: node.size and not h5py.check_ref_dtype(node.dtype)
        )
        dataset = self.tree.objects[path]
        start = tuple(self.dice.randrange(n) for n in dataset.shape)
        shape = tuple(
            self.dice.randint(1, n - at) for n, at in zip(dataset.shape, start, strict=True)
        )
        values = random_values(self.dice, dataset.dtype, shape)
        return lambda file: write_block(file[path], start, values, shape)

    def write_chunk(self):
        path, row = self.place(), 2 * self.dice.randrange(2)
        chunk = zlib.compress(random_values(self.dice, np.dtype(">i2"), (2, 3)).tobytes())

        def apply(file):
            settings = {"chunks": (2, 3), "maxshape": (None, 9), "compression": "gzip"}
            dataset = file.create_dataset(path, (4, 3), ">i2", **settings)
            dataset.id.write_direct_chunk((row, 0), chunk)
            return zlib.decompress(dataset.id.read_direct_chunk((row, 0))[1])

        return apply

    def resize(self):
        path = self.pick(h5py.Dataset, lambda node: node.chunks)
        shape = tuple(self.dice.randrange(8) for _ in self.tree.objects[path].shape)
        return lambda file: file[path].resize(shape)

    def set_attribute(self):
        path, name, shape = self.pick(), self.dice.choice(NAMES), self.shape()[:2]
        datatype, dtype = self.datatype()
        values = random_values(self.dice, dtype, shape)
        if self.dice.random() < 0.1:
            return lambda file: file[path].attrs.create(name, h5py.Empty(dtype))
        return lambda file: file[path].attrs.create(name, values, dtype=datatype(file))

    def attribute(self):
        path = self.pick(test=lambda node: any(name in node.attrs for name in NAMES))
        return path, self.dice.choice([n for n in NAMES if n in self.tree.objects[path].attrs])

    def delete_attribute(self):
        path, name = self.attribute()
        return lambda file: file[path].attrs.__delitem__(name)

    def rename_attribute(self):
        (path, name), new = self.attribute(), self.dice.choice(NAMES)
        return lambda file: h5py.h5a.rename(file[path].id, name.encode(), new.encode())

    def comment(self):
        path, text = self.pick(), self.dice.choice(TEXTS)
        return lambda file: file["/"].id.set_comment(path.encode(), text.encode())

    def hard_link(self):
        path, target = self.place(), self.pick(test=lambda node: node.name != "/")
        return lambda file: file.__setitem__(path, file[target])

    def symbolic_link(self):
        path, target = self.place(), self.place()[1:]
        link = self.dice.choice([h5py.SoftLink(target), h5py.ExternalLink("absent.h5", target)])
        return lambda file: file.__setitem__(path, link)

    def move(self):
        path, to = self.link(), self.place()
        if f"{to}/".startswith(f"{path}/"):
            raise IndexError
        return lambda file: file.move(path, to)

    def delete(self):
        path = self.link()
        return lambda file: file.__delitem__(path)

    def copy(self):
        path, to = self.pick(test=lambda node: node.name != "/"), self.place()
        members = Snapshot(self.tree.objects[path]).objects.values()
        # Native HDF5 clears the references in attributes, where we keep them.
        types = [node.attrs.get_id(name).dtype for node in members for name in node.attrs]
        if len(members) > 8 or any(map(h5py.check_ref_dtype, types)):
            raise IndexError
        flags = {name: self.dice.random() < 0.2 for name in ("shallow", "without_attrs")}
        return lambda file: file.copy(path, to, **flags)

    def link_anonymous(self):
        path, values = self.place(), random_values(self.dice, np.dtype("f4"), (3,))

        def apply(file):
            group = file.create_group(None)
            group["inner"] = file.create_dataset(None, data=values)
            file[path] = group

        return apply

    def use_after_moving(self):
        path = self.pick(h5py.Dataset, lambda node: node.size and node.dtype.kind in "iu")
        to, unlinks = self.place(), self.dice.random() < 0.5
        if path.startswith(f"./{KEPT}"):
            raise IndexError

        def apply(file):
            dataset = file[path]
            if unlinks:
                del file[path]
            else:
                file.move(path, to)
            dataset[...] = dataset[...] + 1
            return dataset[...].tobytes()

        return apply

    def keep(self, *paths):
        count = len(self.tree.objects[f"./{KEPT}"])
        names = {f"{KEPT}/{count + i}": path for i, path in enumerate(paths)}
        return lambda file: file.update({name: file[path] for name, path in names.items()})

    def refer(self):
        target, owner, path = self.pick(), self.pick(), self.place()
        name, as_dataset, keep = (
            self.dice.choice(NAMES),
            self.dice.random() < 0.3,
            self.keep(target),
        )

        def apply(file):
            keep(file)
            if as_dataset:
                holder = file.create_dataset(path, (2,), h5py.ref_dtype, fill_time="alloc")
                holder[1] = file[target].ref
            else:
                file[owner].attrs[name] = file[target].ref

        return apply

    def refer_to_region(self):
        target = self.pick(h5py.Dataset, lambda node: node.ndim and node.size)
        steps = [self.dice.randint(1, 3) for _ in self.tree.objects[target].shape]
        region = tuple(slice(0, None, step) for step in steps)
        owner, path, name = self.pick(), self.place(), self.dice.choice(NAMES)
        as_dataset, keep = self.dice.random() < 0.5, self.keep(target)

        def apply(file):
            keep(file)
            reference = file[target].regionref[region]
            if as_dataset:
                holder = file.create_dataset(path, (2,), h5py.regionref_dtype, fill_time="alloc")
                holder[1] = reference
            else:
                file[owner].attrs[name] = reference

        return apply

    def user_defined_link(self):
        path, target = self.place(), self.pick()[1:] or "/"

        def apply(file):
            value, default = f"{target}\0".encode(), hid_t(0)
            size = ctypes.c_size_t(len(value))
            call("H5Lcreate_ud", file, path.encode(), LINK_CLASS, value, size, default, default)
            return file[path].name.encode()

        return apply

    def write_through_mount(self):
        point, name = self.pick(h5py.Group, lambda node: node.name != "/"), self.dice.choice(NAMES)

        def apply(file):
            with self.open_child(file) as child:
                call("H5Fmount", file, point.encode(), hid_t(child.id.id), hid_t(0))
                made = file.create_dataset(f"{point}/{name}", data=[1, 2]).name
                call("H5Funmount", file, point.encode())
                return f"{made} {list(child)} {child[name][:]}".encode()

        return apply

    def attach_scale(self):
        scale = self.pick(h5py.Dataset, lambda n: n.ndim == 1 and "DIMENSION_LIST" not in n.attrs)
        path = self.pick(h5py.Dataset, lambda node: node.ndim and not node.is_scale)
        axis, label = self.dice.randrange(self.tree.objects[path].ndim), self.dice.choice(NAMES)
        keep = self.keep(scale, path)
        if path == scale:
            raise IndexError

        def apply(file):
            keep(file)
            file[scale].make_scale(label)
            file[path].dims[axis].attach_scale(file[scale])
            file[path].dims[axis].label = label

        return apply

    def detach_scale(self):
        path = self.pick(h5py.Dataset, lambda node: node.ndim and len(node.dims[0]))
        return lambda file: file[path].dims[0].detach_scale(file[path].dims[0][0])

    def write_through_second_open(self):
        write = self.write()

        def apply(file):
            with h5py.File(file.id.reopen()) as second:
                write(second)

        return apply

    def count_links(self):
        """Native HDF5 never frees a cycle of groups that is cut off, and counts its links too."""
        path = self.pick(h5py.Dataset)
        reachable = sum(to == path for links in self.tree.links.values() for _, to in links)
        if h5py.h5o.get_info(self.tree.objects[path].id).rc != reachable:
            raise IndexError
        return lambda file: b"%d" % h5py.h5o.get_info(file[path].id).rc

    def look_up_by_index(self):
        path = self.pick(h5py.Group, len)
        position = self.dice.randrange(len(self.tree.objects[path]))
        index = self.dice.choice([h5py.h5.INDEX_NAME, h5py.h5.INDEX_CRT_ORDER])
        order = self.dice.choice([h5py.h5.ITER_INC, h5py.h5.ITER_DEC])

        def apply(file):
            group = file[path]
            return group.id.links.iterate(bytes, idx_type=index, order=order, idx=position)[0]

        return apply

    def flush(self):
        return lambda file: file.flush()

    def choose(self, native):
        """An operation that has nothing to work on raises IndexError, and another is drawn."""
        self.tree = Snapshot(native["/"])
        while True:
            (name,) = self.dice.choices(list(WEIGHTS), WEIGHTS.values())
            try:
                apply = getattr(self, name)()
            except IndexError:
                continue
            self.tree = None
            return name, apply


WEIGHTS = {
    "create_group": 4,
    "create_dataset": 8,
    "create_virtual": 2,
    "create_external": 1,
    "commit_type": 1,
    "write": 10,
    "write_chunk": 2,
    "resize": 5,
    "set_attribute": 7,
    "delete_attribute": 1,
    "rename_attribute": 1,
    "comment": 1,
    "hard_link": 2,
    "symbolic_link": 1,
    "move": 3,
    "delete": 3,
    "copy": 2,
    "link_anonymous": 1,
    "use_after_moving": 1,
    "refer": 2,
    "refer_to_region": 2,
    "user_defined_link": 1,
    "write_through_mount": 1,
    "attach_scale": 2,
    "detach_scale": 1,
    "write_through_second_open": 1,
    "count_links": 2,
    "look_up_by_index": 2,
    "flush": 2,
}


def outcome(apply, file):
    """Whether it worked, and what it read or why it failed."""
    try:
        result = apply(file)
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as failure:
        return False, str(failure)
    return True, result if isinstance(result, bytes) else None


def describe(name, apply):
    held = [cell.cell_contents for cell in apply.__closure__ or ()]
    return f"{name} {[value for value in held if isinstance(value, str | tuple | dict | bool)]}"


@pytest.mark.usefixtures("link_class")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_operations_leave_a_store_equal_to_a_native_file(store, tmp_path, seed):
    options = ["", "chunks=exact", "chunks=shard sync=on", "compressor=zstd"][seed % 4]
    options += f" allow={tmp_path}"

    def open_child(parent):
        if parent is native:
            return native_file(tmp_path / "child.h5", "w")
        return store_file(beside(store, "child"), "w")

    operations, history = Operations(seed, open_child, tmp_path), []
    for mode in ("w", "r+", "r+", "r+"):
        with (
            native_file(tmp_path / "a.h5", mode) as native,
            store_file(store, mode, options) as ours,
        ):
            if mode == "w":
                native.create_group(KEPT), ours.create_group(KEPT)
            assert_same(ours, native, "\n".join(history))
            for _ in range(STEPS // 4):
                name, apply = operations.choose(native)
                expected, found = outcome(apply, native), outcome(apply, ours)
                history.append(f"{describe(name, apply)}{'' if expected[0] else ' fails'}")
                assert found == expected or not (found[0] or expected[0]), "\n".join(history)
            assert_same(ours, native, "\n".join(history))
        history.append("reopen")

    assert sum(line.endswith("fails") for line in history) < STEPS / 3
    with native_file(tmp_path / "a.h5") as native, store_file(store, "r", options) as ours:
        assert_same(ours, native, "\n".join(history))
    for _, member in read_group(store).members(max_depth=None):
        if isinstance(member, zarr.Array):
            assert np.shape(member[...]) == member.shape
