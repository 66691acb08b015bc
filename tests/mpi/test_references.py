"""Ranks that read one Icechunk repository."""

import sys

import numpy as np
from harness import run
from repositories import Array, Native, Repository

READ = """
import os, sys
from mpi4py import MPI
world = MPI.COMM_WORLD
os.environ["HDF5_VOL_CONNECTOR"] += " " + sys.argv[2 + world.rank]
import h5py
try:
    with h5py.File(sys.argv[1], driver="mpio", comm=world) as file:
        result = int(file["x"][world.rank])
except OSError as error:
    result = "different versions" in str(error)
if results := world.gather(result):
    print(results)
"""


def test_all_ranks_read_one_snapshot_or_none_does(web):
    repository = Repository(lambda key, content: web.put(f"a/{key}", content))
    for tag, start in {"old": 10, "new": 20}.items():
        chunks = {(i,): Native(np.int32(start + i).tobytes()) for i in range(2)}
        repository.commit({"/x": Array((2,), (1,), chunks)}, tag=tag)
    command = ["mpiexec", "-n", 2, sys.executable, "-m", "mpi4py", "-c", READ, f"{web.base}/a"]
    assert run(*command, "", "").stdout == "[20, 21]\n"
    assert run(*command, "version=old", "version=new").stdout == "[True, True]\n"
