"""An MPI program beside another writer: one gets an error, and the other's data is whole."""

import os
import re
import subprocess
import sys

import h5py
import pytest
from harness import environment
from stores import keys_of, read_array

pytestmark = [
    pytest.mark.usefixtures("no_file_locking"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

WIDTH = 40000  # so that a row is stored at once
SERVE = """
import os, sys, time, h5py, numpy as np
from mpi4py import MPI
world = MPI.COMM_WORLD
driver = {"driver": "mpio", "comm": world} if world.size > 1 else {}
def next_line():
    line = sys.stdin.readline() if world.rank == 0 else None
    barrier = world.Ibarrier()
    while not barrier.Test():  # a rank that waits inside MPI would spin
        time.sleep(0.01)
    return world.bcast(line).strip()
while code := next_line():
    try:
        result = None
        exec(code)
    except (OSError, RuntimeError, ValueError, KeyError) as error:
        result = f"failed: {error}"
    results = world.gather(result)
    if world.rank == 0:
        print(next((each for each in results if each), "done"), flush=True)
"""


class Program:
    """Runs one line at a time on all its ranks. With one rank, it does not use the MPI driver."""

    def __init__(self, ranks):
        self.process = subprocess.Popen(
            ["mpiexec", "-n", str(ranks), sys.executable, "-m", "mpi4py", "-c", SERVE],
            env=environment("zarr cache=0", HDF5_USE_FILE_LOCKING="FALSE"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __call__(self, code):
        print(code, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def open(self, store):
        settings = {key: value for key, value in os.environ.items() if key.startswith("AWS_")}
        code = f"os.environ.update({settings}); f = h5py.File({store!r}, 'r+', **driver)"
        assert self(code) == "done"

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.communicate("\n", timeout=60)


@pytest.fixture(params=["a.zarr", "a.h5", "s3"])
def target(request, tmp_path):
    name = request.param
    store = request.getfixturevalue("s3_store") if name == "s3" else str(tmp_path / name)
    with h5py.File(store, "w") as file:
        file.create_dataset("x", (1, WIDTH), "i8", maxshape=(None, WIDTH), chunks=(1, WIDTH))
    return store


@pytest.fixture(scope="module")
def programs():
    with Program(1) as serial, Program(2) as parallel, Program(2) as other:
        yield {"serial": serial, "parallel": parallel, "other": other}


def race(target, pair, steps, order):
    """Each takes its steps in the given order, until one fails. Gives the value of the other."""
    steps = [[step.format(value=who + 1) for step in [*steps, "f.close()"]] for who in range(2)]
    failures = {}
    for program in pair:
        program.open(target)
        assert program("x = f['x']") == "done"
    for who in map(int, order):
        if who not in failures and (result := pair[who](steps[who].pop(0))) != "done":
            failures[who] = result
            pair[who]("f.close()")
    assert len(failures) == 1 and re.search("another program|already exists", str(failures))
    return 2 if 0 in failures else 1


@pytest.fixture(params=["parallel-serial", "serial-parallel", "parallel-other"])
def pair(request, programs):
    return [programs[name] for name in request.param.split("-")]


ORDERS = pytest.mark.parametrize("order", ["011010", "000111"])
WRITE = "x[-1, world.rank :: world.size] = {value}"


@ORDERS
def test_of_two_that_append_one_row_one_is_refused(target, pair, order):
    value = race(target, pair, ["x.resize(2, 0)", WRITE], order)
    assert (read_array(target, "x")[1] == value).all()


@ORDERS
def test_of_two_that_create_one_name_one_is_refused(target, pair, order):
    create = f"x = f.create_dataset('y', (1, {WIDTH}), 'i8', chunks=(1, {WIDTH}))"
    value = race(target, pair, [create, WRITE], order)
    assert (read_array(target, "y")[0] == value).all()


def test_ranks_keep_each_other_s_fields_in_a_collective_write(target, programs):
    program = programs["parallel"]
    program.open(target)
    for code in (
        "fields = [('n', 'i4'), ('name', h5py.string_dtype())]",
        "x = f.create_dataset('records', (2,), fields)",
        "part = np.array([[(1,), (2,)], [('a',), ('b',)]][world.rank], [fields[world.rank]])",
        "with x.collective: x[fields[world.rank][0]] = part",
        "f.close()",
    ):
        assert program(code) == "done"
    with h5py.File(target) as file:
        assert file["records"][:].tolist() == [(1, b"a"), (2, b"b")]


def test_a_damaged_dataset_is_listed_and_reading_it_fails(tmp_path, programs):
    store = str(tmp_path / "a.zarr")
    with h5py.File(store, "w") as file:
        file["x"] = [1]
    keys_of(store)["x/zarr.json"] = b"{"
    program = programs["parallel"]
    program.open(store)
    assert program("result = list(f)") == "['x']"
    assert "metadata" in program("f['x'][0]")
    assert program("f.close()") == "done"
