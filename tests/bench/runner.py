"""Starts a process for each cell of a row, and has them take turns.

A shared machine's speed drifts by more than most differences between peers.
"""

import json
import os
import select
import signal
import subprocess
import sys
import zipfile
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from peers import OURS, PEERS
from s3_server import BUCKET
from worker import remove

ENVIRONMENTS = Path(sys.prefix).parent
SUFFIXES = {"directory": ".zarr", "zip": ".zip"}
LATENCY = 0.02
# Making the data, and checking the result, may take this many times a run's limit.
UNTIMED_ALLOWANCE = 10


def pack(directory, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name in sorted(Path(directory).rglob("*")):
            archive.write(name, name.relative_to(directory))


class Worker:
    """It says an empty object when it is ready for a turn, and at last its figures."""

    def __init__(self, job, variables):
        python = ENVIRONMENTS / PEERS[job["peer"]][1] / "bin" / "python"
        command = [python, Path(__file__).with_name("worker.py"), json.dumps(job)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, env=variables, bufsize=0, process_group=0, **pipes)
        self.figures = {}

    def listen(self, timeout):
        if select.select([self.process.stdout], [], [], timeout)[0]:
            self.figures = json.loads(self.process.stdout.readline() or '{"failed": true}')
        else:
            self.figures = {"gave_up": timeout}
        if self.figures:
            self.stop()

    def take_turn(self, timeout):
        self.process.stdin.write(b"\n")
        self.listen(timeout)
        if not self.figures:
            self.listen(timeout * UNTIMED_ALLOWANCE)

    def stop(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()


class Runner:
    def __init__(self, directory, timeout):
        self.server = None
        self.directory = directory
        self.timeout = timeout
        self.fixtures = {}

    def start(self, stack, row, peer, path, sizes, task):
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("HDF5_VOL", "AWS_"))}
        variables["AWS_EC2_METADATA_DISABLED"] = "true"
        if row.remote:
            variables |= self.server.environment()
            self.server.delay = 0 if task == "fixture" else LATENCY
        if peer == OURS:
            options = f" cache={row.cache_mib}M" * (row.cache_mib != 256)
            options += " chunks=shard" * bool(sizes.shard)
            variables["HDF5_VOL_CONNECTOR"] = f"zarr{options} {row.options}".strip()
        job = {"row": row.name, "peer": peer, "path": path, "sizes": asdict(sizes), "task": task}
        worker = Worker(job, variables)
        stack.callback(worker.stop)
        worker.listen(self.timeout * UNTIMED_ALLOWANCE)
        return worker

    def path(self, row, peer, sizes, name):
        if row.remote:
            return f"s3://{BUCKET}/{name}"
        return f"{self.directory}/{name}{SUFFIXES[sizes.container] * (peer == OURS)}"

    def fixture(self, row, peer, sizes):
        borrows = row.fixture.sharded and peer == OURS
        if borrows and sizes.container == "directory":
            return self.fixture(row, "zarr-python", sizes)
        key = (row.fixture.name, peer, sizes)
        if key in self.fixtures:
            return self.fixtures[key]
        name = f"{row.fixture.name}-{list(PEERS).index(peer)}-{sizes.scale}"
        path = self.fixtures[key] = self.path(row, peer, sizes, name)
        if borrows:
            pack(self.fixture(row, "zarr-python", sizes), path)
            return path
        with ExitStack() as stack:
            made = self.start(stack, row, peer, path, sizes, "fixture").figures
        if "version" not in made:
            sys.exit(f"{peer} could not write the store for {row.name}")
        return path

    def measure(self, row, cells):
        """Takes a dictionary of (peer, sizes, task), and gives one of figures."""
        paths = {
            name: self.fixture(row, peer, sizes)
            if row.fixture
            else self.path(row, peer, sizes, f"new-{at}")
            for at, (name, (peer, sizes, _)) in enumerate(cells.items())
        }
        with ExitStack() as stack:
            workers = {
                name: self.start(stack, row, peer, paths[name], sizes, task)
                for name, (peer, sizes, task) in cells.items()
            }
            while waiting := [worker for worker in workers.values() if not worker.figures]:
                for worker in waiting:
                    # Otherwise the kernel writes one peer's files out during another's turn.
                    os.sync()
                    worker.take_turn(self.timeout)
        for path in () if row.fixture else paths.values():
            remove(path)
        return {name: worker.figures for name, worker in workers.items()}

    def drop_fixtures(self, later_rows):
        wanted = {row.fixture.name for row in later_rows if row.fixture}
        for key in [key for key in self.fixtures if key[0] not in wanted]:
            remove(self.fixtures.pop(key))
