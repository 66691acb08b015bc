"""The results as a Markdown table."""

import os
from dataclasses import dataclass
from pathlib import Path

from peers import OURS, PEERS
from row import Row

MEMORY_BEYOND_CACHE_MIB = 128


def table_line(cells):
    return "| " + " | ".join([f"{cells[0]:<24}", *(f"{cell:>11}" for cell in cells[1:])]) + " |"


def heading(growth):
    names = ["row", *PEERS, "floor", "ratio", "target", "memory", *["growth"] * growth]
    return table_line(names) + "\n" + table_line(["---"] + ["--:"] * (len(names) - 1))


def milliseconds(cell):
    if "seconds" in cell:
        time = cell["seconds"] * 1000
        requests = f" ({cell['requests']})" if "requests" in cell else ""
        return (f"{time:,.0f}" if time >= 100 else f"{time:.3g}") + requests
    return "gave up" if "gave_up" in cell else "FAILED" if cell else ""


@dataclass
class Line:
    name: str
    row: Row
    cells: dict

    def ratio_to(self, peers):
        times = {peer: cell["seconds"] for peer, cell in self.cells.items() if "seconds" in cell}
        theirs = [times[peer] for peer in peers if peer in times]
        return min(theirs) / times[OURS] if theirs and OURS in times else None

    @property
    def ratio(self):
        return self.ratio_to(self.row.peers)

    def text(self, growth):
        ours = self.cells.get(OURS, {})
        target = f"{self.row.target or ''}" + f" ({self.row.against})" * bool(self.row.against)
        ratio = self.ratio_to([self.row.against]) if self.row.against else self.ratio
        if ratio and ratio < (self.row.target or 0):
            target += " missed"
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


def footing(lines):
    versions = {}
    for line in reversed(lines):
        versions |= {p: c["version"] for p, c in line.cells.items() if "version" in c and p != OURS}
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0]
    return (
        "\nTimes are milliseconds, with requests in brackets. The ratio is the best peer's time"
        "\nover ours. Memory is our peak in MiB, beyond the caller's buffers.\n"
        f"{len(os.sched_getaffinity(0))} cores{processor.lstrip()}. "
        + "; ".join(f"{peer}: {version}" for peer, version in versions.items())
    )
