"""Two ranks write a deflate-compressed field collectively: native parallel HDF5, and vol-zarr."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np

SHAPE = (48, 721, 1440)
RANKS = 2
RUNS = 3
TARGET = 1.5


def field(step, rows):
    """Smooth, with noise in the last digits, as measurements are."""
    row, column = np.ogrid[rows, : SHAPE[2]]
    smooth = 280 + 20 * np.sin(row / 100 + step / 8) * np.cos(column / 150)
    noise = (step * 7919 + row * 104729 + column * column * 31) % 97
    return (smooth + noise / 500).astype("f4")


def write(name):
    """Every chunk is a whole step, so both ranks have a part of each."""
    import h5py
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    rows = slice(SHAPE[1] * world.rank // world.size, SHAPE[1] * (world.rank + 1) // world.size)
    values = np.stack([field(step, rows) for step in range(SHAPE[0])])
    layout = {"chunks": (1, *SHAPE[1:]), "shuffle": True, "compression": 4}
    times = []
    for run in range(RUNS):
        world.Barrier()
        start = time.perf_counter()
        with h5py.File(f"{name}{run}", "w", driver="mpio", comm=world) as file:
            dataset = file.create_dataset("field", SHAPE, "f4", **layout)
            with dataset.collective:
                dataset[:, rows] = values
        times.append(world.allreduce(time.perf_counter() - start, MPI.MAX))
    peak = world.allreduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, MPI.MAX)
    with h5py.File(f"{name}0", "r") as file:
        np.testing.assert_array_equal(file["field"][:, rows], values)
    if world.rank == 0:
        print(json.dumps({"seconds": min(times), "peak": peak >> 10}))


def measure(connector):
    variables = {**os.environ, "HDF5_VOL_CONNECTOR": connector}
    with tempfile.TemporaryDirectory() as directory:
        command = ["mpiexec", "-n", str(RANKS), sys.executable, "-m", "mpi4py", __file__]
        output = subprocess.check_output([*command, f"{directory}/field"], env=variables)
        assert os.path.isdir(f"{directory}/field0") == (connector == "zarr")
    return json.loads(output)


def main():
    native, ours = measure("native"), measure("zarr")
    print(f"mpi_write_deflate: {RANKS} ranks, {SHAPE} float32, best of {RUNS}")
    for label, result in [("native HDF5", native), ("vol-zarr", ours)]:
        print(f"  {label:12} {result['seconds'] * 1000:6.0f} ms, peak {result['peak']} MiB a rank")
    print(f"  {native['seconds'] / ours['seconds']:.2f} times faster (target {TARGET})")


if __name__ == "__main__":
    write(sys.argv[1]) if len(sys.argv) > 1 else main()
