"""The benchmark's sizes, and the arrays that it stores."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sizes:
    scale: float = 1.0
    dtype: str = "int64"
    rank: int = 2
    stride: int = 2
    chunk: int = 0
    shard: int = 0
    container: str = "directory"

    def times(self, count):
        return max(1, round(count * self.scale))

    @property
    def grid_shape(self):
        return (round((1e8 * self.scale) ** (1 / self.rank)),) * self.rank

    @property
    def grid_chunks(self):
        side = self.chunk or round(1e6 ** (1 / self.rank))
        return (min(side, self.grid_shape[0]),) * self.rank


@dataclass(frozen=True)
class Layout:
    chunks: tuple
    codec: str = "none"  # or "zstd" at level 1, or "deflate" at level 4 with shuffle
    shards: tuple = ()
    growing: bool = False


def random():
    return np.random.default_rng(7)


def grid(sizes):
    shape = sizes.grid_shape
    return np.arange(np.prod(shape)).astype(sizes.dtype, copy=False).reshape(shape)


def grid_layout(sizes, codec="none"):
    shards = tuple(side * sizes.shard for side in sizes.grid_chunks) if sizes.shard else ()
    return Layout(sizes.grid_chunks, codec, shards)


def sharded_layout(sizes):
    chunks = tuple(max(1, side // 4) for side in sizes.grid_chunks)
    return Layout(chunks, "zstd", tuple(side * (sizes.shard or 8) for side in chunks))


def records(sizes):
    fields = [("id", "<i8"), ("x", "<f8"), ("y", "<f8"), ("a", "<f4"), ("b", "<i4")]
    table = np.zeros(sizes.times(10_000_000), fields)
    for number, (name, _) in enumerate(fields):
        table[name] = np.arange(len(table)) * (number + 1)
    return table


def weather(steps, rows, columns):
    """Smooth fields with noise, which deflate shrinks about as much as it does real ones."""
    y, x = np.ogrid[0 : np.pi : rows * 1j, 0 : 2 * np.pi : columns * 1j]
    fields = random().standard_normal((steps, rows, columns), np.float32)
    fields *= 0.1
    for step, field in enumerate(fields):
        field += 250 + 40 * np.sin(y) + 5 * np.cos(3 * x + step / 10)
    return fields


def strings(sizes):
    return np.array([f"station {n * n % 99991} of {n}" for n in range(sizes.times(10**6))], object)


def points(sizes):
    return tuple(random().integers(0, sizes.grid_shape[0], (sizes.rank, sizes.times(10**6))))


def even_indices(sizes):
    return [np.arange(0, side, sizes.stride) for side in sizes.grid_shape]


def random_indices(sizes):
    choose = random().choice
    return [np.sort(choose(side, side // 5, replace=False)) for side in sizes.grid_shape]


def strides(sizes):
    return (slice(None, None, sizes.stride),) * sizes.rank
