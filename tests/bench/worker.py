"""Makes one fixture, or measures one row, for one peer. runner.py is the other side."""

import json
import math
import os
import re
import shutil
import sys
import time
import warnings
import zipfile
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import floors
import numpy as np
import programs_clients  # noqa: F401
import programs_h5py  # noqa: F401
import rows_arrays  # noqa: F401
import rows_convert  # noqa: F401
import rows_netcdf  # noqa: F401
import rows_remote  # noqa: F401
from data import Sizes
from peers import OURS, PEERS, Indexed
from row import ROWS

# Runs repeat, up to the trial's limit, until they have taken this long.
SECONDS_PER_CELL = 5
SECONDS_PER_TURN = 0.02


def remove(path):
    if os.path.isdir(path):
        shutil.rmtree(path)
    elif os.path.exists(path):
        os.remove(path)


def is_store(path):
    return ((zipfile.Path if path.endswith(".zip") else Path)(path) / "zarr.json").exists()


def memory_mib(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def size_mib(result):
    if isinstance(result, np.ndarray) and result.dtype.kind != "O":
        return result.nbytes / 2**20
    if isinstance(result, list | np.ndarray):
        return sum(map(size_mib, result)) + 8 * len(result) / 2**20
    return sys.getsizeof(result) / 2**20


def requests_so_far(row):
    if not row.remote:
        return 0
    with urlopen(os.environ["AWS_ENDPOINT_URL"] + "/requests-so-far") as reply:
        return int(reply.read())


def timed(call):
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def say(figures):
    print(json.dumps(figures), flush=True)


def finish_closing(path):
    """The connector frees replaced files in the background, which must not slow the next peer."""
    pattern = re.compile(rf"{re.escape(path)}.*\(deleted\)$", re.MULTILINE)
    while pattern.search(Path("/proc/self/maps").read_text()):
        time.sleep(0.01)


def take_turn(row, trial, path, floor, runs):
    """One run, or as many short ones as fill a moment."""
    end = None
    while len(runs.seconds) < trial.most_runs and time.perf_counter() < (end or math.inf):
        runs.result = None
        if floor:
            runs.floors.append(timed(floor)[0 if row.containers else 1])
        if row.fixture and not row.remote and not end:
            floors.reading(path)()  # a virtual machine may have dropped it from the page cache
        if not row.fixture:
            remove(path)
        earlier = requests_so_far(row)
        end = end or time.perf_counter() + SECONDS_PER_TURN
        runs.result, elapsed = timed(trial.run)
        runs.seconds.append(runs.result if trial.times_itself else elapsed)
        runs.requests = requests_so_far(row) - earlier - 1


def measure(row, trial, path, floor):
    if floor:
        floor()  # so that its memory is not counted as ours
    before = memory_mib("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")
    runs = SimpleNamespace(seconds=[], floors=[])
    while len(runs.seconds) < trial.most_runs and sum(runs.seconds) < SECONDS_PER_CELL:
        finish_closing(path)
        say({})
        input()
        take_turn(row, trial, path, floor, runs)
        say({})
    memory = max(0, memory_mib("VmHWM") - before - size_mib(runs.result))
    trial.check(runs.result)
    figures = {
        "seconds": min(runs.seconds),
        "memory": runs.result if trial.gives_memory else memory,
    }
    if row.remote:
        figures["requests"] = runs.requests
    if floor:
        figures["floor"] = {"seconds": min(runs.floors)}
    return figures


def main(row, peer, path, sizes, task):
    warnings.simplefilter("ignore")
    row, sizes = ROWS[row], Sizes(**sizes)
    library = Indexed() if task == "indexed" else PEERS[peer][0]()
    if task == "fixture":
        row.fixture.write(library, path, sizes)
        return {"version": library.version}
    trial = row.plan(library, path, sizes)
    floor = trial.plan_floor() if trial.plan_floor and peer == OURS else None
    figures = measure(row, trial, path, floor)
    assert peer != OURS or row.remote or row.containers or is_store(path), "not a Zarr store"
    return figures | {"version": library.version}


if __name__ == "__main__":
    say(main(**json.loads(sys.argv[1])))
