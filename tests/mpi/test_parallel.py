"""MPI programs on disk and on MinIO, against native parallel HDF5 and read by zarr-python."""

import collections
import functools
import os
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from harness import BUILD, PREFIX, native_file, run
from s3_server import refuse
from stores import read_group

HERE = Path(__file__).resolve().parent
FIELD = np.arange(47 * 101, dtype="f8").reshape(47, 101)
RANKS = [1, 2, 3, 4]


def mpiexec(ranks, *command, **options):
    return run("mpiexec", "-n", ranks, *command, timeout=240, **options)


def run_program(program, ranks, name, **options):
    """With -m mpi4py, an exception on one rank ends them all."""
    script = HERE / "programs.py"
    return mpiexec(ranks, sys.executable, "-m", "mpi4py", script, program, name, **options)


@pytest.fixture(params=["a.zarr", "a.h5", "s3"])
def target(request, tmp_path):
    name = request.param
    return request.getfixturevalue("s3_store") if name == "s3" else str(tmp_path / name)


def arrays_of(target):
    members = read_group(target).members(max_depth=None)
    return {path: node[...] for path, node in members if isinstance(node, zarr.Array)}


def datasets_of(name):
    found = {}

    def note(path, item):
        if isinstance(item, h5py.Dataset):
            found[path] = item[...]

    with native_file(name) as file:
        file.visititems(note)
    return found


@pytest.fixture(scope="session")
def native_fields(tmp_path_factory):
    @functools.cache
    def written_by(ranks):
        name = tmp_path_factory.mktemp("native") / "a.h5"
        run_program("fields", ranks, name, connector=None)
        return datasets_of(name)

    return written_by


@pytest.mark.parametrize("ranks", RANKS)
def test_every_decomposition_gives_what_native_hdf5_gives(target, ranks, native_fields):
    run_program("fields", ranks, target)
    np.testing.assert_equal(arrays_of(target), native_fields(ranks))


@pytest.mark.parametrize("options", ["chunks=shard", "cache=32K", "cache=0"])
def test_shards_and_a_small_cache_change_no_value(local_store, options, native_fields):
    run_program("fields", 3, local_store, connector=f"zarr {options}")
    np.testing.assert_equal(arrays_of(local_store), native_fields(3))


@pytest.mark.parametrize("ranks", [2, 4])
def test_compressed_data_and_strings_can_be_written_in_any_way(target, ranks):
    run_program("beyond_native", ranks, target)
    arrays = arrays_of(target)
    for label in ["rows", "columns", "interleaved", "scattered"]:
        np.testing.assert_array_equal(arrays[label], FIELD)
    assert list(arrays["words"][:2]) == [f"from {ranks - 1}", "word 1"]


@pytest.fixture(scope="session")
def netcdf_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("program") / "parallel_netcdf"
    libraries = [f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lnetcdf", "-lmpi"]
    run("cc", f"-I{PREFIX}/include", HERE / "parallel_netcdf.c", "-o", program, *libraries)
    return program


@pytest.mark.parametrize("ranks", RANKS)
def test_a_parallel_netcdf_program_gives_what_it_gives_natively(
    target, ranks, netcdf_program, tmp_path
):
    native, name = tmp_path / "native.nc", tmp_path / "pointer.nc"
    if "://" in target:
        run("h5zarr", "link", target, name)
    else:
        name = target
    mpiexec(ranks, netcdf_program, native, connector=None)
    mpiexec(ranks, netcdf_program, name)
    expected = datasets_of(native)
    np.testing.assert_equal(arrays_of(target), {key: expected[key] for key in ["rain", "x"]})
    dumps = [run("ncdump", "-n", "a", path).stdout for path in [native, name]]
    assert dumps[0] == dumps[1]


@pytest.mark.parametrize(
    ("ranks", "options", "objects"),
    [(2, "", 12), (3, "cache=64K", 12), (4, "", 12), (4, "chunks=shard", 1)],
)
def test_a_collective_write_puts_each_object_once(s3, s3_store, ranks, options, objects):
    run_program("one_collective_write", ranks, s3_store, connector=f"zarr {options}")
    puts = collections.Counter(
        request.target
        for request in s3.requests
        if request.method == "PUT" and "/c/" in request.target
    )
    assert (len(puts), set(puts.values())) == (5 * objects, {1})
    np.testing.assert_array_equal(arrays_of(s3_store)["scattered"], FIELD)


def test_metadata_requests_do_not_grow_with_the_ranks(s3, s3_store):
    counts = {}
    for ranks in RANKS:
        s3.reset()
        run_program("metadata_only", ranks, f"{s3_store}{ranks}")
        counts[ranks] = sum(".vol-zarr-claims" not in request.line for request in s3.requests)
    # Several ranks reserve the name of each of the three datasets as it is created.
    assert counts[2] == counts[3] == counts[4] <= counts[1] + 3 * 3


@pytest.fixture
def two_cores():
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("needs two cores")
    os.sched_setaffinity(0, sorted(cores)[:2])
    yield
    os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(
    ("ranks", "options", "workers"), [(1, "", 1), (2, "", 0), (2, "threads=2", 1)]
)
def test_ranks_share_their_cores_unless_threads_are_asked_for(
    two_cores, tmp_path, ranks, options, workers
):
    result = run_program("count_workers", ranks, tmp_path / "a.zarr", connector=f"zarr {options}")
    assert result.stdout.split() == [str(workers)] * ranks
    assert arrays_of(tmp_path / "a.zarr")["x"].all()


def test_a_failure_on_one_rank_reaches_all(local_store):
    run_program("one_rank_fails", 3, local_store)
    np.testing.assert_array_equal(arrays_of(local_store)["x"], FIELD)


def test_ranks_write_their_shares_of_one_file_side_by_side(tmp_path):
    written = run_program(
        "whole_chunks", 4, tmp_path / "a.h5", connector="zarr chunks=exact"
    ).stdout.split()
    np.testing.assert_array_equal(arrays_of(tmp_path / "a.h5")["x"][:, -1], range(64))
    # A put that takes a turn also writes the journal twice, which would add a fifth.
    assert all(16 * 8192 < int(count) < 16 * 8192 * 1.05 for count in written[1:])
    with zipfile.ZipFile(tmp_path / "a.h5") as archive:
        assert archive.testzip() is None
        entries = sorted(archive.infolist(), key=lambda entry: entry.header_offset)
    rows = [int(entry.filename.split("/")[2]) for entry in entries if "/c/" in entry.filename]
    assert [row % 4 for row in rows] == sorted([0, 1, 2, 3] * 16)


def test_a_rank_that_cannot_write_its_share_of_one_file_fails_all_and_changes_nothing(tmp_path):
    run_program("one_rank_cannot_write", 3, tmp_path / "a.h5")
    arrays = arrays_of(tmp_path / "a.h5")
    assert (arrays["x"] == 1).all() and (arrays["y"] == 3).all()


def test_a_store_that_refuses_one_chunk_fails_every_rank(s3, s3_store):
    s3.inject(refuse(403, "AccessDenied"), r"PUT .*/rows/c/2/3", None)
    program = (
        "import sys; sys.path.append(sys.argv[1]); import programs as p\n"
        "assert 'rows/c/2/3' in p.fails(lambda: p.one_collective_write(sys.argv[2]))"
    )
    mpiexec(3, sys.executable, "-m", "mpi4py", "-c", program, HERE, s3_store)


def test_the_example_writes_its_field(tmp_path):
    program = next(path for path in BUILD.rglob("*mpi_field") if path.is_file())
    mpiexec(3, "h5zarr", "run", "--", program, tmp_path / "a.zarr", connector=None)
    expected = np.broadcast_to(250 + np.arange(721)[:, None] / 10, (721, 1440))
    np.testing.assert_allclose(arrays_of(tmp_path / "a.zarr")["temperature"], expected, rtol=1e-6)
