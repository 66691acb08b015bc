"""Workloads to interrupt. A step takes a Session; its effects are owed once a flush follows it."""

import numpy as np

# 4 KiB, the least that is stored as asked.
CHUNK = (4, 128)
COLUMNS = 256
FILL = -1


class Session:
    def __init__(self, open_file):
        self.open_file = open_file
        self.file = open_file("r+")


def values(version, rows):
    """No two versions, and no two elements, are equal."""
    return version * 10**6 + np.arange(rows * COLUMNS).reshape(rows, COLUMNS)


def new_dataset(file, name, rows, **more):
    layout = {"chunks": CHUNK, "maxshape": (None, COLUMNS), "fillvalue": FILL}
    return file.create_dataset(name, (rows, COLUMNS), "i8", **layout, **more)


def prepare(file):
    new_dataset(file, "a", 6, data=values(1, 6), compression="gzip").attrs["version"] = 1
    new_dataset(file, "g/b", 5, data=values(2, 5))


def flush(session):
    session.file.flush()


def create(name, version, rows):
    def step(session):
        dataset = new_dataset(session.file, name, rows, data=values(version, rows))
        dataset.attrs["version"] = version

    return step


def overwrite(name, version, selection=...):
    def step(session):
        dataset = session.file[name]
        dataset[selection] = values(version, len(dataset))[selection]

    return step


def label(name, version):
    return lambda session: session.file[name].attrs.modify("version", version)


def append(name, version, rows):
    def step(session):
        dataset = session.file[name]
        start = len(dataset)
        dataset.resize(start + rows, axis=0)
        dataset[start:] = values(version, start + rows)[start:]

    return step


def resize(name, rows):
    return lambda session: session.file[name].resize(rows, axis=0)


def rename(name, new_name):
    def step(session):
        session.file.move(name, new_name)

    step.renames = (name, new_name)
    return step


def delete(name):
    return lambda session: session.file.__delitem__(name)


def reopen(mode):
    def step(session):
        session.file.close()
        session.file = session.open_file(mode)

    return step


WORKLOADS = {
    "create": [create("h/c", 3, 7), flush, create("d", 4, 3)],
    "overwrite": [overwrite("a", 5), label("a", 5), flush, overwrite("a", 6, np.s_[1::2, 5:200])],
    "append": [append("a", 7, 1), flush, append("a", 8, 4), append("g/b", 9, 2)],
    "shrink_and_regrow": [
        resize("a", 2),
        flush,
        resize("a", 9),
        resize("g/b", 1),
        resize("g/b", 8),
    ],
    "rename": [overwrite("a", 10), flush, rename("a", "g/e"), flush, rename("g", "k")],
    "delete_and_recreate": [delete("a"), create("a", 11, 3), flush, resize("a", 8), delete("g")],
    "truncate": [reopen("w"), create("a", 12, 3), flush, resize("a", 8)],
}
