"""A chunk that one rank cannot store costs only its dataset, and every rank hears of it."""

import os
import sys

import h5py
import numpy as np
import zarr
from harness import run

PROGRAM = """
import h5py, os, shutil, sys
from mpi4py import MPI
rank = MPI.COMM_WORLD.rank
file = h5py.File(sys.argv[1], "r+", driver="mpio", comm=MPI.COMM_WORLD)
damaged = file["damaged"]
damaged.resize((5000,))
if rank == 1:
    damaged[4500] = 1
new = file.create_dataset("new", (2,), "i4")
new[rank] = rank + 1
file.attrs["note"] = 1
try:
    file.flush()
except (OSError, RuntimeError) as error:
    print("/damaged" in str(error), flush=True)
if rank == 0:
    os.remove(sys.argv[1] + "/damaged/c/0")
    shutil.copytree(sys.argv[1], sys.argv[1] + ".copy")
MPI.COMM_WORLD.barrier()
file.close()
"""


def test_other_datasets_are_stored_and_the_grown_shape_waits(tmp_path):
    store = tmp_path / "a.zarr"
    with h5py.File(store, "w") as file:
        file.create_dataset("damaged", data=np.zeros(4000), chunks=(8000,), maxshape=(None,))
    os.truncate(store / "damaged/c/0", 10)
    output = run("mpiexec", "-n", 2, sys.executable, "-m", "mpi4py", "-c", PROGRAM, store).stdout
    assert output.count("True") == 2

    flushed = zarr.open_group(f"{store}.copy", mode="r")
    assert (flushed["new"][...].tolist(), flushed.attrs["note"]) == ([1, 2], 1)
    assert flushed["damaged"].shape == (4000,)
    assert zarr.open_group(store, mode="r")["damaged"][4500] == 1
