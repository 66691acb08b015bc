"""What an everyday program of the benchmark is made of.

A program is a generator that takes a `Folder` and the `Sizes`. It prepares its inputs, yields, does
the work that is timed, yields again, and checks its results. The second time it yields the sizes
of the files that a directory store had to replace, if any, and `RENAME` for each that it renamed.
"""

import os
import shutil
import time
import zipfile
from pathlib import Path

from row import NATIVE, ROWS, Row, Trial

PAGE = 4096  # and so the least that a document or a chunk costs
RENAME = None


class Folder:
    """Called with a name, it gives the path of that file or store."""

    def __init__(self, path):
        self.path = Path(path)
        self.is_ours = "HDF5_VOL_CONNECTOR" in os.environ
        self.suffix = ".zarr" if self.path.suffix == ".zarr" else ".h5"

    def __call__(self, name):
        return f"{self.path}/{name}{self.suffix}"

    def empty(self):
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir()

    def census(self):
        found = [(len(folders), len(files)) for _, folders, files in os.walk(self.path)]
        return [sum(counts) for counts in zip(*found, strict=True)]

    def check(self):
        for path in self.path.iterdir():
            root = path if path.is_dir() else zipfile.is_zipfile(path) and zipfile.Path(path)
            assert bool(root and (root / "zarr.json").exists()) == self.is_ours, path


def run_once(steps, folder, sizes):
    """Gives the seconds, the numbers of directories and files gained or lost, and what changed."""
    folder.empty()
    running = steps(folder, sizes)
    next(running)
    before = folder.census()
    start = time.perf_counter()
    changed = next(running) or []
    seconds = time.perf_counter() - start
    gained = [now - then for now, then in zip(folder.census(), before, strict=True)]
    next(running, None)
    folder.check()
    return seconds, (*gained, changed)


def touch_files(folder, directories, files, changed):
    """What a directory store cannot avoid, where each new file has one page."""
    folder.empty()
    replaced = [size for size in changed if size is not RENAME]
    zeros = memoryview(bytes(max([PAGE, *replaced])))

    def write(name, size=PAGE):
        descriptor = os.open(name, os.O_WRONLY | os.O_CREAT)
        os.write(descriptor, zeros[:size])
        os.close(descriptor)

    def make(directories, files):
        for number in range(directories):
            os.mkdir(f"{folder.path}/d{number}")
        for number in range(files):
            write(f"{folder.path}/f{number}")

    make(-directories, -files)
    os.mkdir(f"{folder.path}/moved0")
    start = time.perf_counter()
    make(directories, files)
    for number in range(-files):
        os.unlink(f"{folder.path}/f{number}")
    for number in range(-directories):
        os.rmdir(f"{folder.path}/d{number}")
    for number in range(changed.count(RENAME)):
        os.rename(f"{folder.path}/moved{number}", f"{folder.path}/moved{number + 1}")
    for size in replaced:
        write(f"{folder.path}/new", size)
        os.rename(f"{folder.path}/new", f"{folder.path}/old")
    return time.perf_counter() - start


def program(target=0.8, containers=("zip", "directory")):
    """`target` is the least share of native HDF5's speed on one file."""

    def register(steps):
        def plan(peer, path, sizes):
            folder = Folder(path)
            _, files = run_once(steps, folder, sizes)  # and imports what the program needs
            has_floor = folder.suffix == ".zarr"
            return Trial(
                lambda: run_once(steps, folder, sizes)[0],
                None,
                times_itself=True,
                most_runs=3,
                plan_floor=(lambda: lambda: touch_files(folder, *files)) if has_floor else None,
            )

        name = steps.__name__
        ROWS[name] = Row(name, target, NATIVE, None, plan, containers=containers)
        return steps

    return register
