"""What each kind of work costs in requests."""

import ctypes
from textwrap import dedent

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
import zarr
from harness import PLUGIN, run, run_python, store_file
from s3_server import Reply, refuse

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part")

VARIABLES = [f"v{i}" for i in range(10)]


def read_all_metadata(url):
    found = {}
    with h5py.File(url) as file:
        file.visititems(
            lambda name, node: found.update({name: (getattr(node, "dtype", 0), dict(node.attrs))})
        )
    return found


def write_tree(url, zarr_format):
    """Two groups below the root, and six arrays."""
    root = zarr.create_group(url, zarr_format=zarr_format)
    for group in (root, root.create_group("g"), root.create_group("g/h")):
        for name in "ab":
            group.create_array(name, data=np.arange(6), chunks=(2,), attributes={"units": name})


def assert_at_most(requests, count):
    assert len(requests) <= count, "\n".join(map(repr, requests))


def test_consolidated_metadata_describes_a_store_in_two_requests(s3, s3_store):
    write_tree(s3_store, 3)
    zarr.consolidate_metadata(s3_store)
    s3.reset()
    found = read_all_metadata(s3_store)
    assert len(found) == 8 and found["g/h/b"] == (np.int64, {"units": "b"})
    assert_at_most(s3.requests, 2)


@pytest.mark.parametrize("zarr_format, per_group, per_array", [(3, 2, 1), (2, 4, 2)])
def test_a_store_without_it_costs_a_few_requests_per_node(
    s3, s3_store, zarr_format, per_group, per_array
):
    write_tree(s3_store, zarr_format)
    s3.reset()
    s3.require_overlap(r"GET .*/g/h/[ab]/(zarr.json|.zarray)", 2)
    found = read_all_metadata(s3_store)
    assert len(found) == 8 and found["g/h/b"] == (np.int64, {"units": "b"})
    assert_at_most(s3.requests, 2 + 3 * per_group + 6 * per_array)


def append_steps(dataset, count):
    start = len(dataset.dimensions["time"])
    steps = np.arange(start, start + count)
    dataset["time"][start:] = steps
    for name in VARIABLES:
        dataset[name][start + count - 1] = np.full((32, 64), steps[-1])


@pytest.fixture(params=[200, 2000])
def series(request, s3, s3_store, tmp_path):
    """A pointer file to ten variables that were first written one step long, and their length."""
    pointer = tmp_path / "series.nc"
    run("h5zarr", "link", s3_store, pointer)
    with netCDF4.Dataset(pointer, "w") as dataset:
        for name, size in {"time": None, "y": 32, "x": 64}.items():
            dataset.createDimension(name, size)
        dataset.createVariable("time", "f8", "time", chunksizes=[1])
        for name in VARIABLES:
            dataset.createVariable(name, "f4", ("time", "y", "x"), chunksizes=[1, 32, 64])
        append_steps(dataset, 1)
    with netCDF4.Dataset(pointer, "a") as dataset:
        append_steps(dataset, request.param - 1)
    s3.reset()
    return pointer, request.param


def test_a_series_gives_its_time_coordinate_in_four_requests(s3, series):
    pointer, steps = series
    with netCDF4.Dataset(pointer) as dataset:
        assert np.array_equal(dataset["time"][:], np.arange(steps))
    assert_at_most(s3.requests, 4)


def test_a_step_is_appended_to_a_series_in_52_requests(s3, s3_store, series):
    pointer, steps = series
    with netCDF4.Dataset(pointer, "a") as dataset:
        append_steps(dataset, 1)
    assert_at_most(s3.requests, 52)
    last = xarray.open_zarr(s3_store, chunks=None).isel(time=-1)
    assert last.time == steps and (last.v9 == steps).all()


def test_a_writer_reads_the_documents_of_a_small_group_together(s3, s3_store):
    with h5py.File(s3_store, "w") as file:
        for number in range(10):
            file[f"v{number}"] = [number]
    s3.reset()
    with h5py.File(s3_store, "r+") as file:
        assert file["v0"].shape == (1,) and len(s3.requests) == 2
        s3.require_overlap("GET .*/v./zarr.json", 9)
        assert [file[f"v{number}"].shape for number in range(10)] == [(1,)] * 10
    assert len(s3.requests) == 11


def test_256_chunks_are_read_in_258_requests_with_64_in_flight(s3, s3_store):
    values = np.arange(256 * 32768).reshape(256, -1)
    with h5py.File(s3_store, "w") as file:
        file.create_dataset("a", data=values, chunks=(1, 32768))
    s3.reset()
    s3.require_overlap("GET .*/a/c/", 64)
    with h5py.File(s3_store) as file:
        assert np.array_equal(file["a"][:], values)
    assert_at_most(s3.requests, 258)


def test_few_connections_are_opened_and_then_reused(s3, s3_store):
    with store_file(s3_store, "w", "connections=3") as file:
        file.create_dataset("a", data=np.ones((60, 1024)), chunks=(1, 1024))
    assert len(s3.requests) > 60
    assert len({request.connection for request in s3.requests}) <= 3


def test_an_inner_chunk_costs_two_requests_and_then_one(s3, s3_store):
    values = np.arange(256 * 256).reshape(256, 256)
    root = zarr.create_group(s3_store)
    root.create_array("a", data=values, chunks=(32, 32), shards=(256, 256))
    with h5py.File(s3_store) as file:
        array = file["a"]
        for corner, cost in ((0, 2), (128, 1)):
            s3.reset()
            assert np.array_equal(array[corner : corner + 32, :32], values[corner:, :32][:32])
            assert len(s3.requests) == cost
            assert all("range" in request.headers for request in s3.requests)


def test_shuffled_rows_and_batches_cost_about_their_own_bytes(s3, s3_store):
    random = np.random.default_rng(1)
    images = random.integers(0, 256, (4096, 32, 32, 3), "u1")
    with store_file(s3_store, "w", "chunks=exact") as file:
        file.create_dataset("a", data=images, chunks=(256, 32, 32, 3))
    script = """
        import ctypes, sys, h5py, numpy as np
        def received():
            stats = (ctypes.c_uint64 * 6)()
            ctypes.CDLL(sys.argv[2]).H5zarr_get_stats(stats, ctypes.c_size_t(48))
            return stats[2]
        random = np.random.default_rng(1)
        images = random.integers(0, 256, (4096, 32, 32, 3), "u1")
        array = h5py.File(sys.argv[1])["a"]
        for row in random.permutation(4096)[:100]:
            assert np.array_equal(array[row], images[row])
        for _ in range(5):
            rows = np.sort(random.permutation(4096)[:40])
            assert np.array_equal(array.astype("f4")[rows], images[rows])
        assert received() < 5 * 300 * images[0].nbytes, received()
    """
    run_python(dedent(script), s3_store, PLUGIN, connector="zarr cache=4M")


def test_ranges_from_two_versions_of_a_chunk_are_read_again(s3, s3_store):
    values = np.arange(2**20).reshape(1024, 1024)
    with store_file(s3_store, "w", "chunks=exact") as file:
        file.create_dataset("a", data=values, chunks=(128, 1024))

    def of_another_version(request, forward):
        reply = forward(request)
        return Reply(reply.status, bytes(len(reply.body)), reply.headers | {"etag": '"other"'})

    s3.reset()
    s3.inject(of_another_version, "GET .*/a/c/7/0")
    script = """
        import sys, h5py, numpy as np
        rows = [0, 200, 400, 600, 900, 950, 1020]
        assert np.array_equal(h5py.File(sys.argv[1])["a"][rows][:, 0], np.multiply(rows, 1024))
    """
    run_python(dedent(script), s3_store, connector="zarr cache=2M")
    assert sum("/a/c/7/0" in request.line for request in s3.requests) == 3 + 1


def test_new_objects_go_up_together_at_the_flush(s3, s3_store):
    with h5py.File(s3_store, "w") as file:
        s3.reset()
        for i in range(40):
            file.create_dataset(f"d{i}", (4,), "f4").attrs["n"] = i
        assert_at_most(s3.requests, 2)
        s3.require_overlap(r"PUT .*/d\d+/zarr.json", 40)
    assert zarr.open_group(s3_store, mode="r")["d39"].attrs["n"] == 39


def get_stats():
    stats = (ctypes.c_uint64 * 6)()
    assert ctypes.CDLL(str(PLUGIN)).H5zarr_get_stats(stats, ctypes.c_size_t(48)) == 0
    return np.array(stats)


def test_the_counters_agree_with_the_server(s3, s3_store):
    before = get_stats()
    s3.inject(refuse(503), "PUT .*/a/c/", 2)
    with h5py.File(s3_store, "w") as file:
        file["a"] = np.arange(5000)
    with h5py.File(s3_store) as file:
        assert file["a"][:].sum() == 12497500
    requests, retries, received, sent = (get_stats() - before)[:4]
    assert (requests, retries) == (len(s3.requests), 2)
    assert sent == sum(int(request.headers.get("content-length", 0)) for request in s3.requests)
    assert 40000 < received < 50000


@pytest.mark.parametrize(("value", "is_on"), [("True\r", True), ("off", False)])
def test_a_switch_is_not_taken_for_the_name_of_the_log(s3_store, tmp_path, value, is_on):
    code = "import h5py, sys; h5py.File(sys.argv[1], 'w')"
    result = run_python(code, s3_store, env={"VOL_ZARR_LOG": value}, cwd=tmp_path)
    assert (" total requests=" in result.stderr) == is_on and not any(tmp_path.iterdir())


def test_the_log_has_a_line_for_each_request_and_the_totals(s3, s3_store, tmp_path):
    code = "import h5py, sys; h5py.File(sys.argv[1], 'w')['a'] = [1, 2]"
    run_python(code, s3_store, env={"VOL_ZARR_LOG": str(tmp_path / "log")})
    *lines, totals = (tmp_path / "log").read_text().splitlines()
    assert len(lines) == len(s3.requests)
    assert any(f" PUT {s3_store}/a/c/0 200 received=0 sent=16 " in line for line in lines)
    assert f" total requests={len(lines)} retries=0 " in totals and "cache_hits=" in totals
