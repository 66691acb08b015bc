"""Random virtual datasets, with their sources, give what they give in native HDF5.

Two folders hold files of the same names. One is all native, and the connector never sees it.
VOL_ZARR_TEST_SEEDS=FIRST:END runs other seeds.
"""

import os
import random

import numpy as np
import pytest
from h5py import h5d, h5s
from harness import assert_is_store, native_file, store_file
from virtual import UNLIMITED, create_virtual, open_with, space_of

SEEDS = range(*map(int, os.environ.get("VOL_ZARR_TEST_SEEDS", "0:30").split(":")))
ROWS, BAND = 12, 4


class Trial:
    """Each mapping has a band of columns, and the last may lie over the others."""

    def __init__(self, folder, seed):
        self.dice = dice = random.Random(seed)
        self.folders = folder / "native", folder / "ours"
        self.options = dice.choice(["", "format=2", "container=directory"])
        self.is_store, self.files, self.own = dice.random() < 0.75, {}, {}
        for made in self.folders:
            made.mkdir()
        kinds = [self.limited, self.limited, self.unlimited, self.numbered]
        kinds = [dice.choice(kinds) for _ in range(dice.randint(1, 3))]
        self.columns = BAND * len(kinds)
        self.mappings = [kind(i) for i, kind in enumerate(kinds)]
        self.overlaps = dice.random() < 0.2
        self.is_ragged = self.unlimited in kinds and (self.limited in kinds or self.overlaps)
        if self.overlaps:
            name = self.add_source("over.h5", "x", (2, self.columns))
            rows = [((1, 0), (2, self.columns), (3, 1))]
            self.mappings.append((rows, name, "x", (2, self.columns), None))

    def add_source(self, file, path, shape, missing=0.1):
        if self.dice.random() >= missing:
            values = np.arange(np.prod(shape)).reshape(shape) + self.dice.randrange(9) * 1000
            held = self.own if file == "." else self.files.setdefault(file, {})
            held[path] = values.astype(self.dice.choice(["<i4", ">i2", "<f8"]))
        return file

    def some_file(self, band):
        return self.dice.choice([".", "shared.h5", f"{band}.h5"])

    def rows(self):
        block = self.dice.randint(1, 2)
        return self.dice.randrange(3), block + self.dice.randrange(2), block

    def limited(self, band):
        (start, stride, block), count = self.rows(), self.dice.randint(1, 3)
        virtual = [((start, band * BAND), (count, 2), (stride, 2), (block, 1))]
        size = 2 * count * block
        if self.dice.random() < 0.3:
            virtual.append(((ROWS - 1, band * BAND + 1), (1, 2)))
            size += 2
        shape, source = self.dice.choice(
            [
                ((size,), None),
                ((3, 2 * size), [((1, 1), (1, size), (1, 2))]),
                ((size, 3), [((0, 0), (1, 2)), ((1, 1), (size - 2, 1))][: 1 + (size > 2)]),
            ]
        )
        return (
            virtual,
            self.add_source(self.some_file(band), f"x{band}", shape),
            f"x{band}",
            shape,
            source,
        )

    def endless(self, column, width):
        start, stride, block = self.rows()
        if self.dice.random() < 0.3:
            return [((start, column), (1, 1), (1, 1), (UNLIMITED, width))]
        return [((start, column), (UNLIMITED, 1), (stride, 1), (block, width))]

    def unlimited(self, band):
        """Native HDF5 fails where a source ends inside its first block."""
        shape = self.dice.choice([0, 4, 5, 6, 7, 8]), 5
        file = self.add_source(self.some_file(band), f"u{band}", shape)
        return self.endless(band * BAND, 3), file, f"u{band}", shape, self.endless(1, 3)

    def numbered(self, band):
        start, stride, block = self.rows()
        file, path = self.dice.choice(
            [(f"{band}-%b%%.h5", "x"), (self.some_file(band), f"{band}-%b")]
        )
        for number in range(self.dice.randrange(6)):
            names = (name.replace("%b", str(number)).replace("%%", "%") for name in (file, path))
            self.add_source(*names, (block, BAND), missing=0.25)
        virtual = [((start, band * BAND), (UNLIMITED, 1), (stride, 1), (block, BAND))]
        return virtual, file, path, (block, BAND), None

    def open(self, side, name, mode, is_store=False):
        path = self.folders[side] / name
        if side == 0 or (mode == "w" and not is_store):
            return native_file(path, mode)
        return store_file(path, mode, self.options)

    def create(self):
        fill = self.dice.choice([None, -1])
        for name, datasets in {**self.files, "v.h5": self.own}.items():
            is_store = self.is_store if name == "v.h5" else self.dice.random() < 0.7
            for side in 0, 1:
                with self.open(side, name, "w", is_store) as file:
                    file.update(datasets)
                    if name == "v.h5":
                        shape, most = (ROWS, self.columns), (UNLIMITED, self.columns)
                        create_virtual(file, "v", shape, self.mappings, fill=fill, maxshape=most)

    def some_slab(self, shape):
        start = [self.dice.randrange(n) for n in shape]
        stride = [self.dice.randint(1, 3) for _ in shape]
        most = [(n - at - 1) // step + 1 for n, at, step in zip(shape, start, stride, strict=True)]
        return tuple(start), tuple(self.dice.randint(1, n) for n in most), tuple(stride)

    def some_spaces(self, shape):
        """Unions are of plain blocks, since HDF5 miscounts some of strided ones."""
        slabs = [self.some_slab(shape) for _ in range(self.dice.choice([1, 1, 3]))]
        file = space_of(shape, slabs if len(slabs) == 1 else [slab[:2] for slab in slabs])
        count = file.get_select_npoints()
        return space_of((count, 3), [((0, self.dice.randrange(3)), (count, 1))]), file

    def compare_reads(self, native, ours):
        assert ours.shape == native.shape
        shape = native.shape
        if 0 in shape:
            return
        # Where mappings overlap, HDF5 may count an element twice, and so leave another unfilled.
        whole = np.full(shape, native.fillvalue)
        native.read_direct(whole)
        np.testing.assert_array_equal(ours[...], whole)
        for _ in range(5):
            memory, file = self.some_spaces(shape)
            expected, found = np.full((2, *memory.shape), native.fillvalue, "f4")
            native.id.read(memory, file, expected)
            ours.id.read(memory, file, found)
            np.testing.assert_array_equal(found, expected)
        # Native HDF5 is no oracle for points that are out of order.
        if self.is_store:
            points = np.array([[self.dice.randrange(n) for n in shape] for _ in range(20)])
            file, found = space_of(shape), np.zeros(len(points), "i8")
            file.select_elements(points)
            ours.id.read(h5s.create_simple(found.shape), file, found)
            np.testing.assert_array_equal(found, whole[*points.T])

    def compare_writes(self, native, ours):
        for _ in range(0 if 0 in native.shape or self.overlaps else 12):
            start, count, stride = self.some_slab(native.shape)
            count = tuple(min(n, self.dice.randint(1, 2)) for n in count)
            # Native HDF5 takes the buffer for one of the virtual dataset's own type.
            values = np.full(count, self.dice.randrange(100), native.dtype)
            outcomes = []
            for dataset in native, ours:
                file = space_of(dataset.shape, [(start, count, stride)])
                try:
                    outcomes.append(dataset.id.write(space_of(count), file, values))
                except OSError as error:
                    outcomes.append("unmapped" in str(error) or str(error))
            assert outcomes[1] == outcomes[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_virtual_dataset_behaves_as_natively(tmp_path, seed):
    trial = Trial(tmp_path, seed)
    trial.create()
    for mode in "r", "r+", "r":
        view = trial.dice.choice([h5d.VDS_FIRST_MISSING, h5d.VDS_LAST_AVAILABLE])
        gap = trial.dice.randrange(3)
        # In this view, native HDF5 reads past an unlimited source that is shorter than the rest.
        if trial.is_ragged:
            view = h5d.VDS_LAST_AVAILABLE
        with trial.open(0, "v.h5", mode) as native, trial.open(1, "v.h5", mode) as ours:
            pair = [open_with(file, "v", view, gap) for file in (native, ours)]
            trial.compare_reads(*pair)
            if mode == "r+":
                trial.compare_writes(*pair)
    for name, datasets in trial.files.items():
        with trial.open(0, name, "r") as native, trial.open(1, name, "r") as ours:
            for path in datasets:
                np.testing.assert_array_equal(ours[path], native[path])
    if trial.is_store:
        container = "directory" if "directory" in trial.options else "zip"
        assert_is_store(tmp_path / "ours/v.h5", container, 2 if "2" in trial.options else 3)


def some_selection(dice, sizes):
    """A hyperslab that has these sizes, in a space that is a little larger."""
    axes = []
    for size in sizes:
        block = dice.choice([n for n in range(1, size + 1) if size % n == 0])
        axes.append((dice.randrange(3), size // block, block + dice.randrange(3), block))
    positions = [
        (start + stride * np.arange(count)[:, None] + np.arange(block)).ravel()
        for start, count, stride, block in axes
    ]
    shape = tuple(int(along[-1]) + 1 + dice.randrange(2) for along in positions)
    return shape, [tuple(zip(*axes, strict=True))], np.ix_(*positions)


def regroup(dice, sizes):
    """Other sizes with the same product: some axes are joined, and some of length 1 are added."""
    grouped = [sizes[0]]
    for size in sizes[1:]:
        grouped += [1] * (dice.random() < 0.2)
        grouped.append(size * (grouped.pop() if dice.random() < 0.3 else 1))
    return grouped


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_selections_of_unlike_shapes_pair_up_as_in_numpy(tmp_path, seed):
    dice = random.Random(seed)
    with store_file(tmp_path / "a.h5", "w") as file:
        for number in range(10):
            sizes = [dice.choice([1, 2, 4, 6, 12]) for _ in range(dice.randint(1, 3))]
            shape, virtual, where = some_selection(dice, regroup(dice, sizes))
            source_shape, source, taken = some_selection(dice, regroup(dice, sizes))
            values = file[f"x{number}"] = np.arange(np.prod(source_shape)).reshape(source_shape)
            expected = np.full(shape, -1)
            expected[where] = values[taken].reshape(expected[where].shape)
            mapping = virtual, ".", f"x{number}", source_shape, source
            dataset = create_virtual(file, f"v{number}", shape, [mapping])
            np.testing.assert_array_equal(dataset, expected)
            for _ in range(5):
                key = [slice(dice.randrange(n), None, dice.randint(1, 3)) for n in shape]
                axis = dice.randrange(len(shape))
                key[axis] = sorted(dice.sample(range(shape[axis]), dice.randint(1, shape[axis])))
                np.testing.assert_array_equal(dataset[*key], expected[*key])
                lengths = tuple(dice.randint(1, n) for n in shape)
                room, slabs, landing = some_selection(dice, regroup(dice, lengths))
                found, corner = np.zeros(room, int), (0,) * len(shape)
                dataset.id.read(space_of(room, slabs), space_of(shape, [(corner, lengths)]), found)
                assert (
                    found[landing].ravel().tolist()
                    == expected[*map(slice, lengths)].ravel().tolist()
                )
    assert_is_store(tmp_path / "a.h5")
