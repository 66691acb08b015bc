"""The tests that MinIO passes, on Azure and Google: the suite of kv.h, the budgets of requests,
real clients, archives, several writers, and a sample of the faults."""

import sys
import uuid

import h5py
import pytest
import xarray
from harness import BUILD, PLUGIN, SOURCE, assert_is_store, run
from s3_server import BUCKET
from stores import keys_of

for folder in ("interop/remote", "interop/writers", "interop/zip"):
    sys.path.append(str(SOURCE / "tests" / folder))

# ruff: noqa: E402, F401, F811
from test_many_writers import (
    test_eight_writers_of_the_same_chunks_and_group_lose_nothing as eight_writers,
)
from test_remote_zips import (
    test_a_prefix_with_the_name_of_an_archive_is_a_store,
    test_netcdf_opens_ours_through_a_pointer_file_in_as_few,
)
from test_s3_clients import (
    CLIMATE,
    pointer,
    test_h5repack_copies_to_and_from_a_bucket,
    test_netcdf_reads_what_xarray_wrote,
    test_xarray_reads_what_netcdf_wrote,
)
from test_s3_requests import (
    series,
    test_256_chunks_are_read_in_258_requests_with_64_in_flight,
    test_a_store_without_it_costs_a_few_requests_per_node,
    test_an_inner_chunk_costs_two_requests_and_then_one,
    test_consolidated_metadata_describes_a_store_in_two_requests,
)
from test_s3_requests import (
    test_a_series_gives_its_time_coordinate_in_four_requests as read_series,
)
from test_s3_requests import (
    test_a_step_is_appended_to_a_series_in_52_requests as append_to_series,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:Consolidated metadata is currently not part",
    "ignore:.*fork:DeprecationWarning",
)


@pytest.fixture
def s3(cloud):
    return cloud


@pytest.fixture
def s3_store(url):
    return url


class Bucket:
    def __init__(self, server):
        self.server, self.base = server, f"{server.scheme}://{BUCKET}/{uuid.uuid4().hex}"

    def put(self, name, content):
        keys_of(self.base)[name] = content
        return f"{self.base}/{name}"


@pytest.fixture
def bucket(cloud):
    return Bucket(cloud)


@pytest.fixture
def remote(bucket):
    return bucket


def test_the_suite_of_every_store_passes_through_faults(cloud):
    cloud.fail_at_random(0.05)
    run(BUILD / "tests" / "unit_kv", env={"VOL_ZARR_TEST_URL": f"{cloud.scheme}://{BUCKET}"})
    assert len(cloud.requests) > 300


@pytest.mark.parametrize("series", [2000], indirect=True)
def test_a_series_is_read_and_extended_within_its_budgets(cloud, url, series):
    read_series(cloud, series)
    cloud.reset()
    append_to_series(cloud, url, series)


def test_eight_writers_lose_nothing(url):
    eight_writers(url, "")


def test_a_sample_of_the_faults_is_survived(cloud):
    variables = {
        "VOL_ZARR_TEST_URL": f"{cloud.scheme}://{BUCKET}",
        "VOL_ZARR_KILL_ROUNDS": "2",
        "HDF5_PLUGIN_PATH": str(BUILD / "faulty" / PLUGIN.parent.relative_to(BUILD)),
    }
    sample = "kill_at_random or (costs_only_itself and fail_once and chunk and close)"
    pytest_command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    run(*pytest_command, SOURCE / "tests" / "fault", "-k", sample, env=variables)


def test_names_stay_as_they_are_through_a_move_and_a_delete(url):
    url, name = f"{url} é+%41#?&=.zarr", "a b+é%20#?"
    with h5py.File(url, "w") as file:
        file[f"{name}/{name}"] = [11, 22]
        file["gone"] = [1]
    with h5py.File(url, "r+") as file:
        file.move(name, f"to {name}")
        del file["gone"]
    assert "11, 22" in run("h5dump", url).stdout
    parent, _, store = url.rpartition("/")
    assert {key.removeprefix(f"{store}/") for key in keys_of(parent)} == {
        "zarr.json",
        f"to {name}/zarr.json",
        f"to {name}/{name}/zarr.json",
        f"to {name}/{name}/c/0",
    }


def test_an_archive_is_converted_extended_verified_and_replaced(url, bucket, tmp_path):
    first, second = tmp_path / "1.nc", tmp_path / "2.nc"
    for path, steps in ((first, slice(2)), (second, slice(2, 4))):
        CLIMATE.isel(time=steps).to_netcdf(path, format="NETCDF3_64BIT", unlimited_dims=["time"])
    run("h5zarr", "convert", bucket.put("1.nc", first.read_bytes()), url)
    run("h5zarr", "append", second, url)
    run("h5zarr", "verify", first, second, url)
    xarray.testing.assert_equal(xarray.open_zarr(url).load(), CLIMATE)
    run("h5zarr", "convert", "--force", second, url)
    assert run("h5zarr", "verify", first, url, check=False).returncode != 0
    xarray.testing.assert_equal(xarray.open_zarr(url).load(), CLIMATE.isel(time=slice(2, 4)))
    assert_is_store(url)
