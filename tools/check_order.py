#!/usr/bin/env python3
"""Checks that the folders of each layer use only what lies below them.

A layer's folders.txt names its folders, lowest first, one on a line: the path from that file, then
a few words on the folder's job. `#` starts a comment. A file may use the symbols and include the
headers of its own folder and of earlier ones. Symbols are read from the object files of a build,
so what that build leaves out, such as MPI's part, is checked only for its includes.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True, order=True)
class Use:
    """One C file's use of a function or variable that another defines. Paths are from the root."""

    user: Path
    symbol: str
    definer: Path


@dataclass(frozen=True)
class Layer:
    root: Path
    directory: Path
    ranks: dict[Path, int]

    def sources(self, pattern: str) -> list[Path]:
        found = (self.root / self.directory).rglob(pattern)
        return sorted(path.relative_to(self.root) for path in found)

    def points_upward(self, user: Path, used: Path) -> bool:
        low, high = self.ranks.get(user.parent), self.ranks.get(used.parent)
        return low is not None and high is not None and low < high


def read_layer(root: Path, listing: Path) -> Layer:
    directory = listing.parent.relative_to(root)
    lines = (line.partition("#")[0].split() for line in listing.read_text().splitlines())
    folders = [directory / words[0] for words in lines if words]
    if len(set(folders)) < len(folders):
        sys.exit(f"{directory}/folders.txt: a folder is listed twice")
    return Layer(root, directory, {folder: rank for rank, folder in enumerate(folders)})


def object_files(root: Path, build: Path) -> dict[str, Path]:
    """Maps each object file to its source. A search would also find those of deleted sources."""
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(root):
            output = Path(entry["directory"], words[words.index("-o") + 1])
            objects[str(output)] = source.relative_to(root)
    return objects


def read_uses(objects: dict[str, Path], directory: Path) -> list[Use]:
    """The uses between the C files under a directory."""
    chosen = [name for name, source in objects.items() if source.is_relative_to(directory)]
    if not chosen:
        sys.exit(f"{directory}: the build compiles no file here")
    nm = subprocess.run(["nm", "-A", "-P", "-g", *chosen], stdout=subprocess.PIPE, text=True)
    if nm.returncode != 0:
        sys.exit(f"{directory}: cannot read the object files; build them first")
    definers, wanted = {}, set()
    for line in nm.stdout.splitlines():
        name, _, entry = line.rpartition(": ")
        symbol, kind = entry.split()[:2]
        if kind in "Uwv":
            wanted.add((objects[name], symbol))
        else:
            definers[symbol] = objects[name]
    return sorted(Use(user, name, definers[name]) for user, name in wanted if name in definers)


def check_listing(layer: Layer) -> Iterator[str]:
    listing = layer.directory / "folders.txt"
    for folder in sorted({path.parent for path in layer.sources("*.c")} - layer.ranks.keys()):
        yield f"{listing}: {folder} holds C files but is not listed"
    for folder in sorted(layer.ranks.keys() - {path.parent for path in layer.sources("*.[ch]")}):
        yield f"{listing}: {folder} is listed but holds no source"


def check_symbols(layer: Layer, uses: list[Use]) -> Iterator[str]:
    for use in uses:
        if layer.points_upward(use.user, use.definer):
            yield (
                f"{use.user}: uses {use.symbol} of {use.definer}, "
                f"but {use.definer.parent} lies above {use.user.parent}"
            )


def included_by(layer: Layer, source: Path) -> set[Path]:
    """The layer's headers that a file includes, directly or through an unlisted folder's."""
    top = layer.root / layer.directory
    found: set[Path] = set()
    pending = [source]
    while pending:
        path = layer.root / pending.pop()
        for name in INCLUDE.findall(path.read_text()):
            places = ((base / name).resolve() for base in (path.parent, layer.root, top))
            place = next((place for place in places if place.is_file()), None)
            if place is None or not place.is_relative_to(top):
                continue
            header = place.relative_to(layer.root)
            if header not in found and header.parent not in layer.ranks:
                pending.append(header)
            found.add(header)
    return found


def check_includes(layer: Layer) -> Iterator[str]:
    for source in layer.sources("*.[ch]"):
        for header in sorted(included_by(layer, source)):
            if layer.points_upward(source, header):
                yield f"{source}: includes {header}, but {header.parent} lies above {source.parent}"


def cycles(uses: list[Use]) -> Iterator[list[Use]]:
    """For each set of files in one folder that all reach each other, the uses between them."""
    uses = [use for use in uses if use.user.parent == use.definer.parent]
    reach: dict[Path, set[Path]] = {use.user: set() for use in uses}
    for use in uses:
        reach[use.user].add(use.definer)
    for middle, beyond in reach.items():
        for reached in reach.values():
            if middle in reached:
                reached |= beyond
    groups = {frozenset(b for b in reach[a] if a in reach.get(b, ())) for a in reach}
    for group in sorted(filter(None, groups), key=sorted):
        yield [use for use in uses if use.user in group and use.definer in group]


def check_cycles(uses: list[Use]) -> Iterator[str]:
    for cycle in cycles(uses):
        edges: dict[str, list[str]] = {}
        for use in cycle:
            edges.setdefault(f"{use.user.name} -> {use.definer.name}", []).append(use.symbol)
        lines = (f"\n  {edge}: {' '.join(symbols)}" for edge, symbols in edges.items())
        yield f"{cycle[0].user.parent}: files form a cycle" + "".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory, such as build/default")
    parser.add_argument(
        "layers", type=Path, nargs="*", help="from the root; by default, all with a folders.txt"
    )
    parser.add_argument("--cycles", action="store_true", help="also report cycles within a folder")
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[1])
    arguments = parser.parse_args()

    root = arguments.root.resolve()
    listings = [root / layer / "folders.txt" for layer in arguments.layers] or sorted(
        [*root.glob("*/folders.txt"), *root.glob("*/*/folders.txt")]
    )
    objects = object_files(root, arguments.build)
    faults: list[str] = []
    for listing in listings:
        if not listing.is_file():
            sys.exit(f"there is no {listing}")
        layer = read_layer(root, listing)
        uses = read_uses(objects, layer.directory)
        faults += [*check_listing(layer), *check_symbols(layer, uses), *check_includes(layer)]
        if arguments.cycles:
            faults += check_cycles(uses)
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
