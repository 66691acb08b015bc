"""Makes one fixture, or measures one row, for one peer. Takes and prints JSON."""

import json
import os
import shutil
import sys
import time
import warnings
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import rows_arrays  # noqa: F401
import rows_convert  # noqa: F401
import rows_netcdf  # noqa: F401
import rows_remote  # noqa: F401
from data import Sizes
from peers import OURS, PEERS, Indexed
from row import ROWS

# Runs repeat, up to the trial's limit, until they have taken this long.
SECONDS_PER_CELL = 3


def remove(path):
    if os.path.isdir(path):
        shutil.rmtree(path)
    elif os.path.exists(path):
        os.remove(path)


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


def measure(row, trial, path, floor):
    if floor:
        floor()  # so that its memory is not counted as ours
    before = memory_mib("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")
    seconds, floors = [], []
    while len(seconds) < trial.most_runs and sum(seconds) < SECONDS_PER_CELL:
        result = None
        if not row.fixture:
            remove(path)
        if floor:
            floors.append(timed(floor)[1])
        earlier = requests_so_far(row)
        result, elapsed = timed(trial.run)
        seconds.append(result if trial.times_itself else elapsed)
    peak = memory_mib("VmHWM")
    figures = {"requests": requests_so_far(row) - earlier - 1} if row.remote else {}
    if floors:
        figures["floor"] = {"seconds": min(floors)}
    trial.check(result)
    memory = result if trial.gives_memory else max(0, peak - before - size_mib(result))
    return figures | {"seconds": min(seconds), "memory": memory}


def main(row, peer, path, sizes, task):
    warnings.simplefilter("ignore")
    row, sizes = ROWS[row], Sizes(**sizes)
    library = Indexed() if task == "indexed" else PEERS[peer][0]()
    if task == "fixture":
        row.fixture.write(library, path, sizes)
        return {}
    trial = row.plan(library, path, sizes)
    floor = trial.plan_floor() if trial.plan_floor and peer == OURS else None
    figures = measure(row, trial, path, floor)
    assert peer != OURS or row.remote or os.path.exists(f"{path}/zarr.json"), "not a Zarr store"
    return figures | {"version": library.version}


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
