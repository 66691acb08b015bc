"""What a row of the benchmark is made of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

NATIVE = ("native HDF5",)
ZARR = (*NATIVE, "zarr-python")
TENSORSTORE = (*ZARR, "TensorStore")
EVERY = (*TENSORSTORE, "TileDB")


@dataclass(frozen=True)
class Trial:
    run: Callable
    expected: Callable
    # Turns the result of `run` into what must equal `expected()`. A write reads back here.
    outcome: Callable = lambda result: result
    # `run` returns its own time in seconds, having checked its own values.
    times_itself: bool = False
    # `run` starts a command, and returns that command's peak memory in MiB.
    gives_memory: bool = False
    most_runs: int = 5
    # Gives a call that is timed in turn with the connector's runs, to compare them with.
    plan_floor: Callable | None = None

    def check(self, result):
        if not self.times_itself:
            assert np.array_equal(self.outcome(result), self.expected()), "wrong values"


@dataclass(frozen=True)
class Fixture:
    """A store that rows share. `write(peer, path, sizes)` makes it."""

    name: str
    write: Callable
    # zarr-python writes it for the connector, so that all Zarr readers get the same shards.
    sharded: bool = False


@dataclass(frozen=True)
class Row:
    """`plan(peer, path, sizes)` gives a Trial. Without a fixture, each run starts with no store."""

    name: str
    target: float | None
    peers: tuple
    fixture: Fixture | None
    plan: Callable
    cache_mib: int = 256
    # The connector's, besides the cache.
    options: str = ""
    indexed: bool = False
    remote: bool = False
    # The one peer that the target is about, where that is not the best.
    against: str = ""
    # The floor is a codec's time alone, and a time close to that meets the target too.
    codec_bound: bool = False
    # An everyday program runs on each of these, and is shown in a table of its own.
    containers: tuple = ()


ROWS = {}


def row(name, target, peers, fixture=None, **more):
    def register(plan):
        ROWS[name] = Row(name, target, peers, fixture, plan, **more)
        return plan

    return register
