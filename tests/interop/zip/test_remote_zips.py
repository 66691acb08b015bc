"""What is special to an archive behind a URL: its requests, its version, and the prefix."""

import re
import zipfile

import h5py
import netCDF4
import numpy as np
import pytest
import zarr
from foreign_zips import (
    GRID,
    assert_holds_tree,
    files_in,
    quiet,
    write_tree,
    zipped,
)
from harness import native_file, run, store_file
from places import serve_file, web_server
from s3_server import Reply

pytestmark = quiet


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tree")
    write_tree(directory)
    return files_in(directory)


def ours(tmp_path, values=GRID, user_block=0, chunks=(1, 4096)):
    with h5py.File(tmp_path / "ours.h5", "w", userblock_size=user_block) as file:
        file.create_dataset("a", data=values, chunks=chunks)
    return (tmp_path / "ours.h5").read_bytes()


def cost(place, work):
    before = len(place.server.requests)
    work()
    return len(place.server.requests) - before


@pytest.mark.parametrize("user_block", [0, 512, 1 << 20])
@pytest.mark.parametrize("name", ["out.h5", "out.zarr", "é 100%.zip"])
def test_ours_opens_under_any_name(remote, tmp_path, name, user_block):
    with h5py.File(remote.put(name, ours(tmp_path, user_block=user_block))) as file:
        assert np.array_equal(file["a"], GRID)
        assert file.userblock_size == user_block


@pytest.mark.parametrize("name, most", [("a.zip", 3), ("a.h5", 8)])
def test_opening_takes_few_requests(remote, tmp_path, name, most):
    url = remote.put(name, ours(tmp_path))
    assert cost(remote, lambda: h5py.File(url).close()) <= most


def test_a_long_directory_takes_one_more(remote, keys):
    url = remote.put("a.zip", zipped(keys | {f"g/grid/other/{i}": b"" for i in range(10_000)}))
    assert cost(remote, lambda: h5py.File(url).close()) <= 4
    assert_holds_tree(url)


def test_netcdf_opens_ours_through_a_pointer_file_in_as_few(remote, tmp_path):
    with netCDF4.Dataset(tmp_path / "out.nc", "w") as dataset:
        dataset.createDimension("x", GRID.size)
        dataset.createVariable("a", "i8", "x")[:] = GRID.ravel()
    url = remote.put("out.nc", (tmp_path / "out.nc").read_bytes())
    run("h5zarr", "link", url, tmp_path / "pointer.nc")
    with netCDF4.Dataset(tmp_path / "pointer.nc") as dataset:
        assert len(remote.server.requests) <= 8
        assert np.array_equal(dataset["a"][:], GRID.ravel())


def test_a_small_archive_is_read_in_one_request(remote, tmp_path):
    url = remote.put("a.zip", ours(tmp_path, GRID[:1]))
    with h5py.File(url) as file:
        assert np.array_equal(file["a"], GRID[:1])
    assert len(remote.server.requests) == 1


def test_chunks_cost_a_request_each_with_64_in_flight(bucket, s3, tmp_path):
    values = np.arange(256 * 4096).reshape(256, -1)
    with h5py.File(bucket.put("a.zip", ours(tmp_path, values))) as file:
        s3.reset()
        s3.require_overlap("GET", 64)
        assert np.array_equal(file["a"], values)
    assert len(s3.requests) <= 256


@pytest.mark.parametrize("zip64", [False, True])
def test_an_inner_chunk_costs_what_it_does_outside_an_archive(remote, tmp_path, zip64):
    values = np.tile(GRID, (8, 1))
    root = zarr.create_group(tmp_path / "a.zarr")
    root.create_array("0", data=values, chunks=(1, 4096), shards=(32, 4096), compressors=None)
    with h5py.File(remote.put("a.ozx", zipped(files_in(tmp_path / "a.zarr"), zip64=zip64))) as file:
        array, row = file["0"], np.empty(4096, "i8")
        # A local header of unknown length takes one more.
        for index, requests in ((40, 2 + zip64), (50, 1)):
            assert cost(remote, lambda at=index: array.read_direct(row, at)) == requests
            assert np.array_equal(row, values[index])
    spans = [request.headers["range"][6:].split("-") for request in remote.server.requests]
    assert sum(int(last) - int(first) for first, last in spans) < values.nbytes / 8


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_no_worker_is_needed(remote, keys, method):
    with store_file(remote.put("a.zip", zipped(keys, method)), "r", "threads=1") as file:
        assert np.array_equal(file["g/grid"], GRID)


def test_requests_that_fail_are_tried_again(bucket, s3, keys):
    url = bucket.put("a.zip", zipped(keys))
    s3.fail_at_random(0.3)
    assert_holds_tree(url)


@pytest.mark.parametrize("successor", ["same size", "shorter", "no archive"])
def test_a_replaced_archive_is_an_error(remote, tmp_path, successor):
    newer = {"same size": ours(tmp_path, GRID + 1), "shorter": ours(tmp_path, GRID[:1])}
    with h5py.File(remote.put("a.zip", ours(tmp_path))) as file:
        remote.put("a.zip", newer.get(successor, b"gone"))
        with pytest.raises(OSError, match="replaced or removed since it was opened"):
            file["a"][...]


def test_a_removed_archive_is_an_error_and_not_fill(web, tmp_path):
    with h5py.File(web.put("a.zip", ours(tmp_path))) as file:
        (web.directory / "a.zip").unlink()
        with pytest.raises(OSError, match="replaced or removed since it was opened"):
            file["a"][...]


def bare(path, request):
    """With neither ranges nor versions."""
    return Reply(200, path.read_bytes()) if path.is_file() else Reply(404)


def test_a_server_with_no_versions_gives_no_other_bytes(site, tmp_path):
    (site / "a.zip").write_bytes(ours(tmp_path))
    with web_server(site, bare) as server, h5py.File(f"{server.url}/a.zip") as file:
        assert np.array_equal(file["a"][5], GRID[5])
        (site / "a.zip").write_bytes(ours(tmp_path, GRID + 1))
        # The rows that lie at the archive's ends came with the open, and workers choose which.
        refused = 0
        for at, row in enumerate(GRID):
            try:
                assert np.array_equal(file["a"][at], row)
            except OSError as error:
                assert re.search("CRC|replaced|header", str(error))
                refused += 1
        assert refused >= len(GRID) / 2


def test_a_signed_url_opens_though_all_else_is_forbidden(site, keys):
    def signed(path, request):
        return serve_file(path, request) if request.target == "/a.h5?sig=1" else Reply(403)

    (site / "a.h5").write_bytes(zipped(keys))
    with web_server(site, signed) as server:
        assert_holds_tree(f"{server.url}/a.h5?sig=1")
        with pytest.raises(OSError, match="HTTP 403"):
            h5py.File(f"{server.url}/a.h5?sig=2")


def test_a_prefix_with_the_name_of_an_archive_is_a_store(bucket):
    url = f"{bucket.base}/x.zip"
    with h5py.File(url, "w") as file:
        file["a"] = [1]
    with h5py.File(url, "r+") as file:
        file["b"] = [2]
    with h5py.File(url) as file:
        assert {name: file[name][0] for name in file} == {"a": 1, "b": 2}
    assert sorted(zarr.open_group(url, mode="r")) == ["a", "b"]


@pytest.mark.parametrize("index", [Reply(200, b"<h1>Index</h1>"), Reply(403), Reply(404)])
def test_so_is_such_a_directory_on_a_web_server(site, index):
    def serve(path, request):
        return index if path.is_dir() else serve_file(path, request)

    write_tree(site / "x.zip")
    zarr.consolidate_metadata(site / "x.zip")
    with web_server(site, serve) as server:
        assert_holds_tree(f"{server.url}/x.zip")


def test_a_native_file_is_still_no_store(remote, tmp_path, keys):
    with native_file(tmp_path / "native.h5", "w") as file:
        file["a"] = GRID
        file["attachment"] = np.frombuffer(zipped({"zarr.json": keys["zarr.json"]}), "u1")
    with pytest.raises(FileNotFoundError, match="not a Zarr store"):
        h5py.File(remote.put("native.h5", (tmp_path / "native.h5").read_bytes()))


@pytest.mark.parametrize("name", ["a.zip", "out.h5"])
def test_nothing_is_written_where_an_archive_lies(bucket, s3, tmp_path, name):
    url = bucket.put(name, ours(tmp_path))
    for mode in ("r+", "a", "w", "w-"):
        with pytest.raises(OSError, match="zip archive behind a URL is read-only"):
            h5py.File(url, mode)
    for command in (["consolidate"], ["convert", "--force", "--to", "store", tmp_path / "ours.h5"]):
        assert "read-only" in run("h5zarr", *command, url, check=False).stderr
    assert {request.method for request in s3.requests} == {"GET"}
