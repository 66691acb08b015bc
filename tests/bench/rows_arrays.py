"""Rows on plain arrays in a local store."""

import os
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import data
import floors
import numpy as np
from data import Layout
from floors import decoding, encoding
from peers import Hdf5
from row import EVERY, NATIVE, TENSORSTORE, ZARR, Fixture, Trial, row

# Native HDF5's default cache is smaller than a chunk, which makes strides twenty times slower.
NATIVE_CACHE = 16 << 20


def stored(name, values, layout, **more):
    return Fixture(name, lambda peer, path, s: peer.write(path, values(s), layout(s)), **more)


def steps(sizes):
    return data.weather(sizes.times(48), 721, 1440)


def steps_layout(sizes):
    return Layout((1, 721, 1440), "deflate")


def maps(sizes):
    return data.weather(sizes.times(2000), 181, 360)


def strings_layout(sizes):
    return Layout((min(100_000, sizes.times(10**6)),))


def times(sizes):
    return np.arange(sizes.times(20_000)) * 0.25


zstd_layout = partial(data.grid_layout, codec="zstd")
GRID = stored("grid", data.grid, data.grid_layout)
ZSTD = stored("zstd", data.grid, zstd_layout)
SHARDS = stored("shards", data.grid, data.sharded_layout, sharded=True)
RECORDS = stored("records", data.records, lambda s: Layout((min(250_000, s.times(10**7)),)))
STEPS = stored("steps", steps, steps_layout)
MAPS = stored("maps", maps, lambda s: Layout((1, 181, 360)))
STRINGS = stored("strings", data.strings, strings_layout)
TIMES = stored("times", times, lambda s: Layout((1,), growing=True))
SMALL = stored("small", lambda s: np.arange(10**4).reshape(100, 100), lambda s: Layout((100, 100)))


def read_whole(values):
    return lambda peer, path, sizes: Trial(lambda: peer.read(path), lambda: values(sizes))


def write_whole(values, layout, outcome=lambda array: array):
    def plan(peer, path, sizes):
        array = values(sizes)
        run = partial(peer.write, path, array, layout(sizes))
        return Trial(run, lambda: array, lambda _: outcome(peer.read(path)))

    return plan


def read_strides(peer, path, sizes):
    run = partial(peer.read, path, data.strides(sizes), cache=NATIVE_CACHE)
    return Trial(run, lambda: data.grid(sizes)[data.strides(sizes)])


def read_outer(indices):
    def plan(peer, path, sizes):
        run = peer.plan_outer(path, indices(sizes))
        return Trial(run, lambda: data.grid(sizes)[np.ix_(*indices(sizes))])

    return plan


def read_points(peer, path, sizes):
    points = data.points(sizes)
    return Trial(peer.plan_points(path, points), lambda: data.grid(sizes)[points])


def read_field(peer, path, sizes):
    return Trial(lambda: peer.read_field(path, "x"), lambda: data.records(sizes)["x"])


def with_floor(plan, floor):
    return lambda peer, path, s: replace(plan(peer, path, s), plan_floor=partial(floor, path, s))


def reading(path, sizes):
    return floors.reading(path)


def filling(path, sizes):
    return floors.filling(path)


def zstd(work, layout=data.grid_layout):
    return lambda _, s: work(floors.Zstd(), floors.cut(data.grid(s), layout(s).chunks))


def deflate(work):
    return lambda _, sizes: work(floors.Deflate(), floors.byte_planes(steps(sizes)))


def codec_row(name, target, peers, fixture, plan, floor, **more):
    row(name, target, peers, fixture, codec_bound=True, **more)(with_floor(plan, floor))


def as_text(values):
    return np.array([v.decode() if isinstance(v, bytes) else v for v in values.tolist()], object)


row("stride", 2.5, EVERY, GRID)(with_floor(read_strides, reading))
row("index_even", 3, EVERY, GRID, indexed=True)(read_outer(data.even_indices))
row("index_random", 2, EVERY, GRID, indexed=True)(read_outer(data.random_indices))
row("points", 2.2, TENSORSTORE, GRID)(with_floor(read_points, reading))
row("field", 2, TENSORSTORE, RECORDS)(with_floor(read_field, reading))
row("read_raw", 2, EVERY, GRID)(with_floor(read_whole(data.grid), filling))
row("write_raw", 1.5, EVERY)(write_whole(data.grid, data.grid_layout))
codec_row("read_zstd", 1.1, EVERY, ZSTD, read_whole(data.grid), zstd(decoding))
codec_row("stride_zstd", 1.1, EVERY, ZSTD, read_strides, zstd(decoding))
codec_row("write_zstd", 1.1, EVERY, None, write_whole(data.grid, zstd_layout), zstd(encoding))
codec_row("read_deflate", 2, EVERY, STEPS, read_whole(steps), deflate(decoding))
codec_row("write_deflate", 2, EVERY, None, write_whole(steps, steps_layout), deflate(encoding))


def read_windows(peer, path, sizes):
    corners = data.random().integers(0, sizes.grid_shape[0] - 10, (sizes.times(10**4), sizes.rank))
    windows = [tuple(slice(at, at + 10) for at in corner) for corner in corners.tolist()]

    def run():
        with peer.open(path, cache=1 << 30) as array:
            return [peer.get(array, window) for window in windows]

    def expected():
        grid = data.grid(sizes)
        return [grid[window] for window in windows]

    return Trial(run, expected)


codec_row("windows", 2, TENSORSTORE, ZSTD, read_windows, zstd(decoding), cache_mib=1024)


def write_blob(peer, path, sizes):
    text = b"0123456789" * sizes.times(10**5)
    peer.write(path, np.array(text), Layout(()))
    if isinstance(peer, Hdf5):
        with peer.h5py.File(path, "r+") as file:
            file["bytes"] = np.frombuffer(text, "u1")


@row("blob", 1, ZARR, Fixture("blob", write_blob))
def read_blob(peer, path, sizes):
    expected = np.array(b"0123456789" * sizes.times(10**5))
    result = np.empty_like(expected)
    still_open = ExitStack()
    array = still_open.enter_context(peer.open(path))
    if not isinstance(peer, Hdf5):
        return Trial(lambda _=still_open: array[...], lambda: expected, most_runs=3000)

    # h5py's own Python takes longer over a string type, by more than the difference sought.
    def reader(dataset):
        everything, memory_type = peer.h5py.h5s.ALL, dataset.id.get_type()
        return lambda _=still_open: dataset.id.read(everything, everything, result, memory_type)

    def read_afresh(_):
        result[...] = b""
        reader(array)()
        return result

    as_uint8 = partial(reader, array.file["bytes"])
    return Trial(reader(array), lambda: expected, read_afresh, most_runs=3000, plan_floor=as_uint8)


row("coordinate", 100, TENSORSTORE, TIMES)(read_whole(times))


@row("append", 1, TENSORSTORE)
def append_rows(peer, path, sizes):
    rows = data.random().random((sizes.times(2000), 1000))

    def run():
        with peer.create(path, (0, 1000), rows.dtype, Layout((1, 1000), growing=True)) as array:
            for number, values in enumerate(rows):
                array = peer.grow(array, (number + 1, 1000))
                peer.put(array, number, values)

    return Trial(run, lambda: rows, lambda _: peer.read(path))


def write_many(peer, path, sizes):
    peer.create_many(path, sizes.times(2000), np.arange(10.0))


@row("create_many", 1, ZARR)
def create_many(peer, path, sizes):
    run = partial(write_many, peer, path, sizes)
    return Trial(run, lambda: range(sizes.times(2000)), lambda _: sorted(peer.walk(path)))


@row("walk", 1, ZARR, Fixture("many", write_many))
def walk(peer, path, sizes):
    return Trial(lambda: peer.walk(path), lambda: range(sizes.times(2000)), sorted)


@row("series", 1, EVERY, MAPS)
def read_series(peer, path, sizes):
    point = (slice(None), 90, 200)
    return Trial(lambda: peer.read(path, point), lambda: maps(sizes)[point])


def grid_with(sizes, selection, values):
    grid = data.grid(sizes)
    grid[selection] = values
    return grid


@row("write_stride", 2, TENSORSTORE, stored("grid_for_strides", data.grid, data.grid_layout))
def write_strides(peer, path, sizes):
    selection = data.strides(sizes)
    values = data.grid(sizes)[selection] + 1

    def run():
        with peer.open(path, "r+", NATIVE_CACHE) as array:
            peer.put(array, selection, values)

    return Trial(run, lambda: grid_with(sizes, selection, values), lambda _: peer.read(path))


@row("write_points", 2, TENSORSTORE, stored("grid_for_points", data.grid, data.grid_layout))
def write_points(peer, path, sizes):
    points = data.points(sizes)
    values = data.grid(sizes)[points] + 1
    run = peer.plan_points(path, points, values)
    return Trial(run, lambda: grid_with(sizes, points, values), lambda _: peer.read(path))


decoding_shards = zstd(decoding, data.sharded_layout)
codec_row("stride_shards", 1.5, TENSORSTORE, SHARDS, read_strides, decoding_shards)
codec_row("points_shards", 1.5, TENSORSTORE, SHARDS, read_points, decoding_shards)
row("write_strings", 1, (*ZARR, "TileDB"))(write_whole(data.strings, strings_layout, as_text))


@row("read_strings", 1, (*ZARR, "TileDB"), STRINGS)
def read_strings(peer, path, sizes):
    return Trial(lambda: peer.read_strings(path), lambda: data.strings(sizes), as_text)


@row("one_element", 1, NATIVE, SMALL)
def read_one_element(peer, path, sizes):
    program = Path(os.environ["HDF5_PLUGIN_PATH"]).parents[2] / "tests" / "bench_one_element"
    command = [program, path, str(sizes.times(100_000))]
    return Trial(lambda: float(subprocess.check_output(command)), None, times_itself=True)
