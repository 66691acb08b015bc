"""Measures the connector beside native HDF5, zarr-python, TensorStore and TileDB.

Every result is checked. A time is the best of up to five runs, with files in the page cache.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import report
from data import Sizes
from peers import OURS, PEERS
from worker import ROWS

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "support"))

from runner import ENVIRONMENTS, SUFFIXES, Runner  # noqa: E402
from s3_server import Reply, S3Server  # noqa: E402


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
    add("--container", choices=SUFFIXES, default="directory", help="of the first table's stores")
    add("--table", choices=TABLES, help="only this one")
    add("--growth", action="store_true", help="also time the connector at a tenth of the size")
    add("--timeout", type=float, default=30, help="seconds after which a run is given up")
    add("--directory", default=HERE.parents[1] / "build", help="where the stores go")
    add("--chart", metavar="FILE", help="draw the ratios, as SVG or PNG")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {name}")
    return arguments


def count_requests(server):
    def answer(request, forward):
        return Reply(body=b"%d" % len(server.requests))

    server.inject(answer, "^GET /requests-so-far", times=None)
    return server


def measure_row(runner, row, sizes, arguments):
    chosen = arguments.peer or PEERS
    peers = [peer for peer in row.peers if peer in chosen]
    tasks = ["measure", *["indexed"] * row.indexed] * (OURS in chosen)
    cells = {peer: (peer, sizes, "measure") for peer in peers}
    for task in tasks:
        cells[task] = (OURS, sizes, task)
        if arguments.growth and not row.remote:
            cells[task, "tenth"] = (OURS, replace(sizes, scale=sizes.scale / 10), task)
    figures = runner.measure(row, cells)
    theirs = {peer: figures[peer] for peer in peers}
    if not tasks:
        yield report.Line(row.name, row, theirs)
    for task in tasks:
        ours = figures[task] | {"tenth": figures.get((task, "tenth"), {})}
        yield report.Line(row.name + ", indexed" * (task == "indexed"), row, theirs | {OURS: ours})


def measure_program(runner, row, sizes, arguments):
    cells = {"native": (row.peers[0], sizes, "measure")}
    for container in row.containers:
        cells[container] = (OURS, replace(sizes, container=container), "measure")
    if arguments.growth:
        cells["tenth"] = (OURS, replace(sizes, container="zip", scale=sizes.scale / 10), "measure")
    yield report.ProgramLine(row, runner.measure(row, cells))


TABLES = {"rows": measure_row, "programs": measure_program}


def measure_table(stack, runner, table, sizes, arguments):
    rows = [ROWS[name] for name in arguments.rows or ROWS]
    rows = [row for row in rows if bool(row.containers) == (table == "programs")]
    lines = []
    for at, row in enumerate(rows):
        if row.remote and not runner.server:
            runner.server = count_requests(stack.enter_context(S3Server()))
        for line in TABLES[table](runner, row, sizes, arguments):
            if not lines:
                print(line.heading(arguments.growth))
            print(line.text(arguments.growth), flush=True)
            lines.append(line)
        runner.drop_fixtures(rows[at + 1 :])
    if lines:
        print(f"\n{lines[0].summary(lines)}\n")
    return lines


def main():
    arguments = parse_arguments()
    sizes = Sizes(**{name: getattr(arguments, name) for name in asdict(Sizes())})
    tables = dict.fromkeys(TABLES, ())
    with ExitStack() as stack:
        directory = tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.directory)
        runner = Runner(stack.enter_context(directory), arguments.timeout)
        for table in [arguments.table] if arguments.table else TABLES:
            tables[table] = measure_table(stack, runner, table, sizes, arguments)
    lines = [*tables["rows"], *tables["programs"]]
    print(report.footing(tables["rows"]))
    if arguments.chart:
        local = [line for line in tables["rows"] if line.ratio and not line.row.remote]
        ratios = [(line.name, line.ratio, line.row.target) for line in local]
        python = ENVIRONMENTS / "bench" / "bin" / "python"
        subprocess.run([python, HERE / "chart.py", json.dumps(ratios), arguments.chart], check=True)
    return any("failed" in cell for line in lines for cell in line.cells.values())


if __name__ == "__main__":
    sys.exit(main())
