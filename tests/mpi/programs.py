"""Parallel h5py programs: `mpiexec -n RANKS python programs.py PROGRAM FILE`."""

import os
import resource
import signal
import sys

import h5py
import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, RANKS = WORLD.rank, WORLD.size
FIELD = np.arange(47 * 101, dtype="f8").reshape(47, 101)
CHUNKS = (20, 32)

COLLECTIVE = h5py.h5p.create(h5py.h5p.DATASET_XFER)
COLLECTIVE.set_dxpl_mpio(h5py.h5fd.MPIO_COLLECTIVE)


def open_file(name, mode):
    return h5py.File(name, mode, driver="mpio", comm=WORLD)


def share(length):
    return slice(length * RANK // RANKS, length * (RANK + 1) // RANKS)


def decompositions():
    """Which elements this rank has. None lines up with the chunks."""
    rows, columns = np.indices(FIELD.shape)
    yield "rows", np.isin(rows, range(47)[share(47)])
    yield "columns", np.isin(columns, range(101)[share(101)])
    yield "interleaved", columns % RANKS == RANK
    yield "scattered", (rows * 7 + columns * columns) % RANKS == RANK
    yield "last_rank_only", (rows > 10) & (RANK == RANKS - 1)


def spaces(dataset, mine):
    """A memory and a file selection, as a hyperslab where `mine` is one."""
    space = dataset.id.get_space()
    axes = [np.flatnonzero(mine.any(axis=1 - axis)) for axis in range(2)]
    if not mine.any():
        space.select_none()
    elif mine[np.ix_(*axes)].all():
        steps = tuple(axis[1] - axis[0] if len(axis) > 1 else 1 for axis in axes)
        space.select_hyperslab((axes[0][0], axes[1][0]), tuple(map(len, axes)), steps)
    else:
        space.select_elements(np.argwhere(mine))
    return space.copy(), space


def write(dataset, mine, transfer=COLLECTIVE, values=FIELD):
    dataset.id.write(*spaces(dataset, mine), values, dxpl=transfer)


def fields(name):
    with open_file(name, "w") as file:
        for label, mine in decompositions():
            for kind, transfer, layout in [
                ("collective", COLLECTIVE, {"chunks": CHUNKS}),
                ("compressed", COLLECTIVE, {"chunks": CHUNKS, "compression": "gzip"}),
                ("independent", None, {"chunks": CHUNKS}),
                ("contiguous", COLLECTIVE, {}),
            ]:
                dataset = file.create_dataset(f"{kind}/{label}", FIELD.shape, "f8", **layout)
                write(dataset, mine, transfer)
        file.flush()
        WORLD.Barrier()
        for kind in file.values():
            np.testing.assert_array_equal(kind["interleaved"], FIELD)
        file["collective/rows"].attrs["units"] = np.bytes_("K")
        file.attrs["rows"] = file["collective/rows"].ref
        if RANK == 0:  # None of this may wait for the others.
            assert file[file.attrs["rows"]].file["independent/rows"][0, 1] == 1

        series = file.create_dataset("series", (0, 101), "f8", maxshape=(None, 101), chunks=(8, 70))
        append(series, 5)
    with open_file(name, "r+") as file:
        append(file["series"], 6)
        file["series"].resize(9, axis=0)
        file["series"].resize(10, axis=0)
        file.move("compressed", "packed")
        del file["contiguous/columns"]
    with open_file(name, "r") as file:
        assert file[file.attrs["rows"]].name == "/collective/rows"
        for label, mine in decompositions():
            found = np.zeros_like(FIELD)
            dataset = file["packed"][label]
            dataset.id.read(*spaces(dataset, mine), found, dxpl=COLLECTIVE)
            np.testing.assert_array_equal(found, FIELD * mine)


def append(series, steps):
    for _ in range(steps):
        step = len(series)
        series.resize(step + 1, axis=0)
        with series.collective:
            series[step, share(101)] = FIELD[step, share(101)]


def beyond_native(name):
    """What native HDF5 refuses in parallel: independent compression, and strings."""
    with open_file(name, "w") as file:
        for label, mine in decompositions():
            dataset = file.create_dataset(label, FIELD.shape, "f8", chunks=CHUNKS, compression=4)
            write(dataset, mine, None)
        words = file.create_dataset("words", (8,), h5py.string_dtype())
        with words.collective:
            words[RANK::RANKS] = [f"word {at}" for at in range(RANK, 8, RANKS)]
        assert list(words.asstr()) == [f"word {at}" for at in range(8)]
        addresses = [h5py.h5o.get_info(item.id).addr for item in file.values()]
        assert WORLD.allgather(addresses) == [addresses] * RANKS

        with open_file(name, "r+") as again:
            assert again["words"] == words

        file.atomic = True
        for turn in range(RANKS):
            if turn == RANK:
                words[0] = f"from {turn}"
            WORLD.Barrier()
            assert words.asstr()[0] == f"from {turn}"
            WORLD.Barrier()


def one_collective_write(name):
    with open_file(name, "w") as file:
        for label, mine in decompositions():
            write(file.create_dataset(label, FIELD.shape, "f8", chunks=CHUNKS), mine)


def metadata_only(name):
    with open_file(name, "w") as file:
        for number in range(3):
            file.create_dataset(f"g/{number}", (4,), "i4").attrs["number"] = number
    with open_file(name, "r+") as file:
        assert [item.attrs["number"] for item in file["g"].values()] == [0, 1, 2]
        file["g"].attrs["seen"] = True


def fails(action):
    try:
        action()
    except (OSError, RuntimeError, ValueError) as error:
        return str(error)
    return ""


def one_rank_fails(name):
    assert fails(lambda: open_file(f"{name}/missing", "r"))
    with open_file(name, "w") as file:
        dataset = file.create_dataset("x", FIELD.shape, "f8", chunks=CHUNKS)
        memory, space = spaces(dataset, FIELD >= 0)
        if RANK == RANKS - 1:
            memory = h5py.h5s.create_simple((1,))
        cause = "different number of elements"
        assert cause in fails(lambda: dataset.id.write(memory, space, FIELD, dxpl=COLLECTIVE))
        assert bool(fails(lambda: dataset.id.write(memory, space, FIELD))) == (RANK == RANKS - 1)
        assert cause in fails(file.flush)
        write(dataset, dict(decompositions())["rows"])


def bytes_written():
    with open("/proc/self/io") as counts:
        return int(dict(map(str.split, counts))["wchar:"])


def write_own_rows(dataset, values):
    with dataset.collective:
        dataset[RANK::RANKS] = np.broadcast_to(values, dataset.shape)[RANK::RANKS]


def whole_chunks(name):
    """Prints the bytes that each rank wrote in the collective call."""
    with open_file(name, "w") as file:
        dataset = file.create_dataset("x", (64, 1024), "f8", chunks=(1, 1024))
        before = bytes_written()
        write_own_rows(dataset, np.arange(64.0)[:, None])
        written = WORLD.gather(bytes_written() - before)
    if RANK == 0:
        print(*written)


def one_rank_cannot_write(name):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with open_file(name, "w") as file:
        x, y = (file.create_dataset(key, (6, 1 << 15), "f8", chunks=(1, 1 << 15)) for key in "xy")
        write_own_rows(x, 1.0)
        if RANK == 1:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
        assert "File too large" in fails(lambda: write_own_rows(x, 2.0))
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (x[...] == 1).all()
        write_own_rows(y, 3.0)


def count_workers(name):
    """Prints how many threads a large compressed write starts, for each rank."""
    with open_file(name, "w") as file:
        shape = (RANKS, 8, 1 << 17)
        dataset = file.create_dataset("x", shape, "f8", chunks=(1, 1, shape[2]), compression=1)
        before = len(os.listdir("/proc/self/task"))
        memory, space = h5py.h5s.create_simple(shape[1:]), dataset.id.get_space()
        space.select_hyperslab((RANK, 0, 0), (1, *shape[1:]))
        dataset.id.write(memory, space, np.ones(shape[1:]), dxpl=COLLECTIVE)
        started = WORLD.gather(len(os.listdir("/proc/self/task")) - before)
    if RANK == 0:
        print(*started)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
