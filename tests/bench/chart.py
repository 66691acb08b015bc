"""Draws (row, ratio, target) triples, given as JSON, into a file."""

import json
import sys

import matplotlib
from matplotlib.figure import Figure

matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vol-zarr", "font.size": 9})


def draw(rows, path):
    names, ratios, targets = zip(*(row for row in rows if row[2]), strict=True)
    figure = Figure(figsize=(7, 1 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2b7bba" if r >= t else "#e08a2e" for r, t in zip(ratios, targets, strict=True)]
    axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.plot(targets, names, "k|", markersize=11, label="target (a bar that misses it is orange)")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("times faster than the best peer")
    axes.margins(y=0.01)
    axes.invert_yaxis()
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    draw(json.loads(sys.argv[1]), sys.argv[2])
