"""Ranks on a file system that has no locks."""

import errno
import sys
from pathlib import Path

import h5py
from harness import run
from stores import read_group

CREATE = """
import h5py, sys
from mpi4py import MPI
h5py.File(sys.argv[1], "w", driver="mpio", comm=MPI.COMM_WORLD)
"""


def test_they_are_refused_before_they_replace_a_store(tmp_path):
    library = tmp_path / "file_system.so"
    source = Path(__file__).parents[1] / "interop/file_systems/file_system.c"
    run("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, "-o", library)
    mounted = ["env", f"LD_PRELOAD={library}", "FS_NETWORK=1", f"FS_LOCK_ERROR={errno.ENOSYS}"]
    for store in tmp_path / "a.zarr", tmp_path / "a.zip":
        with h5py.File(store, "w") as file:
            file["x"] = [1, 2]
        command = [*mounted, sys.executable, "-c", CREATE, store]
        result = run("mpiexec", "-n", 2, *command, timeout=120, check=False)
        assert "cannot create" in result.stderr and "ranks take turns by locks" in result.stderr
        assert read_group(store)["x"][:].tolist() == [1, 2]
