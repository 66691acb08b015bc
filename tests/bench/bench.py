"""Measures the connector beside native HDF5, zarr-python, TensorStore and TileDB.

Every result is checked. A time is the best of up to five runs, with files in the page cache.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import report
from data import Sizes
from peers import OURS, PEERS
from worker import ROWS, remove

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "support"))

from s3_server import BUCKET, Reply, S3Server  # noqa: E402

ENVIRONMENTS = Path(sys.prefix).parent


def parse_arguments():
    parser = argparse.ArgumentParser("tools/dev bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"all, unless some are named: {', '.join(ROWS)}")
    add("--peer", action="append", choices=PEERS, help="only this one; may be repeated")
    add("--scale", type=float, default=1, help="times the data, points, appends and objects")
    add("--dtype", default="int64", help="the grid's element type")
    add("--rank", type=int, default=2, help="the grid's rank")
    add("--stride", type=int, default=2)
    add("--chunk", type=int, default=0, help="the side of the grid's chunks")
    add("--shard", type=int, default=0, help="shard the grid, with this many chunks a side")
    add("--growth", action="store_true", help="also time the connector at a tenth of the size")
    add("--timeout", type=float, default=30, help="seconds after which a peer is given up")
    add("--directory", default=HERE.parents[1] / "build", help="where the stores go")
    add("--chart", metavar="FILE", help="draw the ratios, as SVG or PNG")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {name}")
    return arguments


class Runner:
    def __init__(self, directory, timeout):
        self.server = None
        self.directory = directory
        self.timeout = timeout
        self.fixtures = {}

    def work(self, row, peer, path, sizes, task, timeout=None):
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("HDF5_VOL", "AWS_"))}
        if row.remote:
            variables |= self.server.environment()
            self.server.delay = 0 if task == "fixture" else 0.02
        if peer == OURS:
            options = f" cache={row.cache_mib}M" * (row.cache_mib != 256)
            options += " chunks=shard" * bool(sizes.shard)
            variables["HDF5_VOL_CONNECTOR"] = "zarr" + options
        job = {"row": row.name, "peer": peer, "path": path, "sizes": asdict(sizes), "task": task}
        python = ENVIRONMENTS / PEERS[peer][1] / "bin" / "python"
        command = [python, HERE / "worker.py", json.dumps(job)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=variables, stdout=pipe, process_group=0) as worker:
            try:
                output, _ = worker.communicate(timeout=timeout)
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
                os.killpg(worker.pid, signal.SIGKILL)
                if isinstance(stop, KeyboardInterrupt):
                    raise
                return {"gave_up": timeout}
        return json.loads(output) if worker.returncode == 0 else {"failed": True}

    def fixture(self, row, peer, sizes):
        writer = "zarr-python" if row.fixture.sharded and peer == OURS else peer
        key = (row.fixture.name, writer, sizes)
        if key not in self.fixtures:
            base = f"s3://{BUCKET}" if row.remote else self.directory
            self.fixtures[key] = f"{base}/{row.fixture.name}-{list(PEERS).index(writer)}"
            self.fixtures[key] += f"-{sizes.scale}"
            self.work(row, writer, self.fixtures[key], sizes, "fixture")
            # Otherwise the kernel writes it out during somebody's measurement.
            os.sync()
        return self.fixtures[key]

    def measure(self, row, peer, sizes, task="measure"):
        scratch = f"{self.directory}/written"
        path = self.fixture(row, peer, sizes) if row.fixture else scratch
        # Ours also has a floor to prepare and time.
        figures = self.work(row, peer, path, sizes, task, self.timeout * (5 if peer == OURS else 1))
        remove(scratch)
        return figures

    def drop_fixtures(self, later_rows):
        wanted = {row.fixture.name for row in later_rows if row.fixture}
        for key in [key for key in self.fixtures if key[0] not in wanted]:
            remove(self.fixtures.pop(key))


def count_requests(server):
    def answer(request, forward):
        return Reply(body=b"%d" % len(server.requests))

    server.inject(answer, "^GET /requests-so-far", times=None)
    return server


def measure_row(runner, row, sizes, arguments):
    peers = [peer for peer in (*row.peers, OURS) if peer in (arguments.peer or PEERS)]
    cells = {peer: runner.measure(row, peer, sizes) for peer in peers if peer != OURS}
    if OURS not in peers:
        yield report.Line(row.name, row, cells)
        return
    for task in ("measure", "indexed") if row.indexed else ("measure",):
        ours = runner.measure(row, OURS, sizes, task)
        if arguments.growth and not row.remote:
            ours["tenth"] = runner.measure(row, OURS, replace(sizes, scale=sizes.scale / 10), task)
        yield report.Line(row.name + ", indexed" * (task == "indexed"), row, cells | {OURS: ours})


def main():
    arguments = parse_arguments()
    sizes = Sizes(**{name: getattr(arguments, name) for name in asdict(Sizes())})
    rows = [ROWS[name] for name in arguments.rows or ROWS]
    lines = []
    print(report.heading(arguments.growth), flush=True)
    with ExitStack() as stack:
        directory = tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.directory)
        runner = Runner(stack.enter_context(directory), arguments.timeout)
        for at, row in enumerate(rows):
            if row.remote and not runner.server:
                runner.server = count_requests(stack.enter_context(S3Server()))
            for line in measure_row(runner, row, sizes, arguments):
                print(line.text(arguments.growth), flush=True)
                lines.append(line)
            runner.drop_fixtures(rows[at + 1 :])
    print(report.footing(lines))
    if arguments.chart:
        local = [line for line in lines if line.ratio and not line.row.remote]
        ratios = [(line.name, line.ratio, line.row.target) for line in local]
        python = ENVIRONMENTS / "bench" / "bin" / "python"
        subprocess.run([python, HERE / "chart.py", json.dumps(ratios), arguments.chart], check=True)
    return any("failed" in cell for line in lines for cell in line.cells.values())


if __name__ == "__main__":
    sys.exit(main())
