"""The results as Markdown tables."""

import os
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from peers import OURS, PEERS
from row import Row

MEMORY_BEYOND_CACHE_MIB = 128
SELECTIONS = ("stride", "index_even", "index_random", "points", "field", "read_raw", "windows")
SELECTIONS_TARGET = 3.2
CODEC_ALLOWANCE = 1.1
PROGRAMS_TARGETS = {"zip": 1.2, "directory": 0.85}
# A program on a directory may take this many times native HDF5's time, plus its floor.
DIRECTORY_ALLOWANCE = 1.5


def table_line(cells):
    return "| " + " | ".join([f"{cells[0]:<24}", *(f"{cell:>11}" for cell in cells[1:])]) + " |"


def table_heading(names, growth):
    names = [*names, *["growth"] * growth]
    return table_line(names) + "\n" + table_line(["---"] + ["--:"] * (len(names) - 1))


def milliseconds(cell):
    if "seconds" in cell:
        time = cell["seconds"] * 1000
        requests = f" ({cell['requests']})" if "requests" in cell else ""
        return (f"{time:,.0f}" if time >= 100 else f"{time:.3g}") + requests
    return "gave up" if "gave_up" in cell else "FAILED" if cell else ""


def mean_text(ratios, target):
    if not ratios:
        return "not measured"
    mean = geometric_mean(ratios)
    return f"{mean:.2f} (target {target}{', missed' * (mean < target)})"


@dataclass
class Line:
    name: str
    row: Row
    cells: dict

    @staticmethod
    def heading(growth):
        return table_heading(["row", *PEERS, "floor", "ratio", "target", "memory"], growth)

    @staticmethod
    def summary(lines):
        ratios = [line.ratio for line in lines if line.row.name in SELECTIONS and line.ratio]
        return "Selections, in geometric mean: " + mean_text(ratios, SELECTIONS_TARGET)

    def ratio_to(self, peers):
        times = {peer: cell["seconds"] for peer, cell in self.cells.items() if "seconds" in cell}
        theirs = [times[peer] for peer in peers if peer in times]
        return min(theirs) / times[OURS] if theirs and OURS in times else None

    @property
    def ratio(self):
        return self.ratio_to(self.row.peers)

    @property
    def is_at_codec_floor(self):
        ours = self.cells[OURS]
        return (
            self.row.codec_bound and ours["seconds"] <= CODEC_ALLOWANCE * ours["floor"]["seconds"]
        )

    def text(self, growth):
        ours = self.cells.get(OURS, {})
        target = f"{self.row.target or ''}" + f" ({self.row.against})" * bool(self.row.against)
        ratio = self.ratio_to([self.row.against]) if self.row.against else self.ratio
        if ratio and ratio < (self.row.target or 0):
            target += " at floor" if self.is_at_codec_floor else " missed"
        memory = f"{ours['memory']:.0f}" if "memory" in ours else ""
        if ours.get("memory", 0) > self.row.cache_mib + MEMORY_BEYOND_CACHE_MIB:
            memory += " over"
        cells = [f"`{self.name}`", *(milliseconds(self.cells.get(peer, {})) for peer in PEERS)]
        cells.append(milliseconds(ours.get("floor", {})))
        cells += [f"{self.ratio:.2f}" if self.ratio else "", target, memory]
        if growth:
            tenth = ours.get("tenth", {}).get("seconds")
            cells.append(f"{ours['seconds'] / tenth:.1f}" if tenth and "seconds" in ours else "")
        return table_line(cells)


@dataclass
class ProgramLine:
    row: Row
    cells: dict

    @staticmethod
    def heading(growth):
        names = ["program", "native HDF5", "one file", "ratio", "directory", "ratio", "floor"]
        return table_heading(names, growth)

    @staticmethod
    def summary(lines):
        one_file, directory = (
            mean_text([ratio for line in lines if (ratio := line.ratio("native", kind))], target)
            for kind, target in PROGRAMS_TARGETS.items()
        )
        return f"In geometric mean, one file: {one_file}; a directory: {directory}"

    def ratio(self, one, other):
        times = [self.cells.get(name, {}).get("seconds") for name in (one, other)]
        return times[0] / times[1] if all(times) else None

    def misses(self, container):
        if container == "zip":
            return self.ratio("native", "zip") < self.row.target
        ours, native = self.cells[container], self.cells["native"]
        return ours["seconds"] > DIRECTORY_ALLOWANCE * native["seconds"] + ours["floor"]["seconds"]

    def text(self, growth):
        cells = [f"`{self.row.name}`", milliseconds(self.cells["native"])]
        for container in PROGRAMS_TARGETS:
            ratio = self.ratio("native", container)
            cells.append(milliseconds(self.cells.get(container, {})))
            cells.append(f"{ratio:.2f}{' missed' * self.misses(container)}" if ratio else "")
        floor = self.cells.get("directory", {}).get("floor", {})
        cells.append(milliseconds(floor) if floor.get("seconds", 0) > 1e-4 else "")
        if growth:
            cells.append(f"{ratio:.1f}" if (ratio := self.ratio("zip", "tenth")) else "")
        return table_line(cells)


def processor():
    """Virtual machines hide the product's name, so the family and model are given too."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {name.strip(): value for name, _, value in (line.partition(": ") for line in lines)}
    numbers = ", ".join(
        f"{name} {facts[name]}" for name in ("cpu family", "model") if name in facts
    )
    return f"{facts.get('model name', os.uname().machine)} ({numbers})"


def footing(lines):
    versions = {}
    for line in reversed(lines):
        versions |= {p: c["version"] for p, c in line.cells.items() if "version" in c and p != OURS}
    return (
        "Times are milliseconds, with requests in brackets. The ratio is the best peer's time"
        "\nover ours. Memory is our peak in MiB, beyond the caller's buffers.\n"
        f"{len(os.sched_getaffinity(0))} cores of {processor()}. "
        + "; ".join(f"{peer}: {version}" for peer, version in versions.items())
    )
