"""h5zarr append and h5zarr verify, judged by xarray.concat."""

import itertools
import re
import shutil
import signal
import subprocess

import h5py
import numpy as np
import pytest
import xarray
import zarr
from archives import (
    KINDS,
    assert_reads_as,
    cmip_day,
    era5_day,
    h5zarr,
    join,
    netcdf_values,
    new_netcdf,
    refusal,
    wrf_day,
    write,
    xarray_day,
)
from harness import BUILD, environment, native_file
from stores import keys_of, read_array

pytestmark = pytest.mark.filterwarnings("ignore:.*(Consolidated metadata|V3 specification)")


def days(folder, make, count):
    return [make(folder / f"day{day}.nc", day) for day in range(count)]


def plain_day(path, day, value=None, **attributes):
    values = np.int16([[day if value is None else value, 1]])
    clock = {"units": "days since 2000-01-01"}
    return write(path, time=("time", [day], clock), v=("time x", values, attributes))


def snapshot(store):
    return dict(keys_of(store))


def xarray_store(sources, store, dimension="time", **options):
    parts = [xarray.load_dataset(source, engine="netcdf4") for source in sources]
    whole = xarray.concat(parts, dimension, data_vars="minimal", coords="minimal", compat="equals")
    whole.to_zarr(store, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_archive_is_joined_appended_to_and_verified(tmp_path, store, kind):
    sources, dimension = days(tmp_path, KINDS[kind], 5), "Time" if kind == "wrf" else "time"
    join(sources[:2], store, f"--chunks={dimension}=3", dimension=dimension)
    assert f"{sources[2]} is missing" in refusal("verify", *sources[:3], store)
    h5zarr("append", sources[2], store)
    h5zarr("append", *reversed(sources), store)
    assert_reads_as(store, sources, dimension)
    assert h5zarr("verify", *sources, store).stdout == "5 sources compared; 0 differences\n"
    h5zarr("verify", sources[3], store)
    before = snapshot(store)
    assert "has them already" in h5zarr("append", sources[1], sources[4], store).stdout
    assert snapshot(store) == before


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("make", [xarray_day, wrf_day, cmip_day])
def test_xarrays_stores_are_appended_to_and_verified(tmp_path, make, zarr_format):
    sources, store = days(tmp_path, make, 3), tmp_path / "a.zarr"
    dimension = "Time" if make is wrf_day else "time"
    xarray_store(sources[:2], store, dimension, zarr_format=zarr_format)
    before = snapshot(store)
    h5zarr("append", sources[0], store)
    assert snapshot(store) == before
    h5zarr("append", *sources[1:], store)
    h5zarr("verify", *sources, store)
    xarray_store(sources, tmp_path / "b.zarr", dimension, zarr_format=zarr_format)
    xarray.testing.assert_identical(xarray.open_zarr(store), xarray.open_zarr(tmp_path / "b.zarr"))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_store_of_one_file_with_no_unlimited_dimension_grows(tmp_path, local_store, zarr_format):
    sources = days(tmp_path, xarray_day, 2)
    h5zarr("convert", sources[0], local_store, f"--format={zarr_format}")
    h5zarr("verify", sources[0], local_store)
    h5zarr("append", sources[1], local_store)
    assert_reads_as(local_store, sources)


def test_what_cannot_be_appended_changes_nothing(tmp_path):
    store, new = tmp_path / "a.zarr", plain_day(tmp_path / "new.nc", 9)
    join([plain_day(tmp_path / f"{day}.nc", day) for day in (1, 3, 4)], store)
    before, bad = snapshot(store), tmp_path / "bad.nc"
    noon = {"time": ("time", [252], {"units": "hours since 2000-01-01"}), "v": ("time x", [[1, 1]])}
    twice = {"time": ("time", [4, 5], {"units": "d since 2000-1-1"}), "v": ("time x", [[4, 1]] * 2)}
    for make, cause in [
        (lambda: plain_day(bad, 3, 7), "has other values than"),
        (lambda: plain_day(bad, 2), "falls before the end"),
        (lambda: plain_day(bad, 9), "repeats"),
        (lambda: write(bad, **twice), "overlaps the end"),
        (lambda: write(bad, **noon), "the time 252 hours since 2000-01-01 does not fit"),
        (lambda: plain_day(bad, 10, scale_factor=1e4), "does not fit the type: it is out of range"),
        (lambda: plain_day(bad, 10, scale_factor=0.5), "it would be rounded"),
        (lambda: plain_day(bad, 10, _FillValue=np.int16(1)), "there is no fill value"),
        (lambda: plain_day(bad, 10, units="K"), "units differs"),
    ]:
        message = refusal("append", new, make(), store)
        assert cause in message and "bad.nc" in message
        assert snapshot(store) == before


def test_values_must_fit_the_stores_packing(tmp_path):
    sources, store = days(tmp_path, era5_day, 2), tmp_path / "a.zarr"
    h5zarr("convert", sources[0], store)
    assert "does not fit the packing" in refusal("append", sources[1], store)
    join([store, sources[1]], store, "--force")
    assert_reads_as(store, sources)

    first = plain_day(tmp_path / "a.nc", 0, 8, scale_factor=0.25, valid_max=np.int16(8))
    second = plain_day(tmp_path / "b.nc", 1, 8, scale_factor=0.5, valid_max=np.int16(9))
    h5zarr("convert", first, store, "--force")
    h5zarr("append", second, store)
    assert read_array(store, "v")[:, 0].tolist() == [8, 16]
    assert netcdf_values(store, "v") == [[2, 0.25], [4, 0.5]]


def test_a_decreasing_coordinate_grows_downwards(tmp_path):
    levels = [[900, 850], [500], [300, 200]]
    sources = [write(tmp_path / f"{p[0]}.nc", p=("p", p), x=("x", [1, 2])) for p in levels]
    h5zarr("convert", sources[0], tmp_path / "a.zarr")
    h5zarr("append", sources[2], sources[1], tmp_path / "a.zarr")
    assert_reads_as(tmp_path / "a.zarr", sources, "p")


def test_sources_with_no_key_are_known_by_their_values(tmp_path):
    sources = [write(tmp_path / f"{n}.nc", unlimited=None, v=("obs x", [[n, 0]])) for n in range(4)]
    store = tmp_path / "a.zarr"
    h5zarr("convert", sources[0], store)
    assert "--append-dim must name the dimension, from obs, x" in refusal(
        "append", sources[1], store
    )
    h5zarr("append", sources[1], store, "--append-dim=obs")
    h5zarr("append", *sources[:3], store)
    assert_reads_as(store, sources[:3], "obs")
    h5zarr("verify", sources[2], sources[0], store)
    assert "3.nc is missing" in refusal("verify", sources[3], store)


@pytest.mark.parametrize("hours", [[12, 5, 7, 2], [3, 3, 1, 1], [np.nan, 5, 2, np.nan]])
def test_times_that_are_no_coordinate_may_repeat_or_come_in_any_order(tmp_path, hours):
    def soundings(path, day):
        time = ("obs", np.float64(hours) + 24 * day, {"units": "hours since 2000-01-01"})
        return write(path, unlimited="obs", time=time, v=("obs", np.arange(4) + day))

    sources, store = days(tmp_path, soundings, 4), tmp_path / "a.zarr"
    join(sources[:2], store, dimension="obs")
    h5zarr("append", sources[3], sources[2], sources[1], store)
    assert "has them already" in h5zarr("append", sources[0], sources[3], store).stdout
    assert_reads_as(store, sources, "obs")
    h5zarr("verify", *reversed(sources), store)


def test_a_day_is_known_in_a_store_that_was_joined_out_of_order(tmp_path):
    sources, store = days(tmp_path, wrf_day, 3), tmp_path / "a.zarr"
    join([sources[1], sources[0]], store, dimension="Time")
    assert h5zarr("append", *sources, store).stdout == "2 steps appended\n"
    assert_reads_as(store, [sources[1], sources[0], sources[2]], "Time")


def test_a_short_variable_is_padded_as_netcdf_reads_it(tmp_path):
    sources, store = days(tmp_path, plain_day, 2), tmp_path / "a.zarr"
    with new_netcdf(sources[1]) as file:
        file.createDimension("time", None), file.createDimension("x", 2)
        file.createVariable("time", "i8", "time").units = "days since 2000-01-01"
        file["time"][:] = [1, 2]
        file.createVariable("v", "i2", ("time", "x"))[0] = 5
    xarray_store(sources[:1], store)
    h5zarr("append", sources[1], store)
    assert_reads_as(store, sources)
    zarr.open_array(store / "v")[2] = 0
    assert "/v: its values differ at [2, 0]" in refusal("verify", *sources, store)


def test_an_enum_goes_into_a_store_of_its_integers(tmp_path):
    sources, store = [tmp_path / f"{day}.nc" for day in range(3)], tmp_path / "a.zarr"
    for day, source in enumerate(sources):
        with new_netcdf(source) as file:
            file.createDimension("time", None)
            file.createVariable("time", "i4", "time")[:] = [day]
            kind = file.createEnumType("u1", "sky", {"clear": 0, "cloudy" if day < 2 else "fog": 1})
            file.createVariable("v", kind, "time")[:] = [day % 2]
    assert "another type" in refusal("convert", *sources, store, "--append-dim=time")
    h5zarr("convert", sources[0], store, "--plain")
    h5zarr("append", sources[1], store)
    h5zarr("verify", *sources[:2], store)
    assert read_array(store, "v")[:].tolist() == [0, 1]


def test_a_store_may_have_more_variables_unless_they_would_have_to_grow(tmp_path):
    sources, store = days(tmp_path, xarray_day, 3), tmp_path / "a.zarr"
    xarray_store(sources[:1], store)
    xarray.Dataset({"mask": ("site", [1, 0, 1])}).to_zarr(store, mode="a")
    h5zarr("append", sources[1], store)
    before = snapshot(store)
    cause = refusal("append", sources[2], store, "--variables=rain")
    assert "has /wet, which --variables leaves out" in cause
    xarray.Dataset({"snow": ("time", np.ones(4))}).to_zarr(store, mode="a")
    assert "/snow is missing from the source" in refusal("append", sources[2], store)
    assert all(snapshot(store)[key] == before[key] for key in before if key != "zarr.json")
    assert_reads_as(store, sources[:2], drop_variables=["mask", "snow"])


def test_axes_with_no_names_are_matched_by_their_places(tmp_path):
    sources, store = [tmp_path / f"{n}.h5" for n in range(3)], tmp_path / "a.zarr"
    for number, source in enumerate(sources):
        with native_file(source, "w") as file:
            file["x"] = np.full((3 + number, 2), number)
    assert "a.zarr: No such file" in refusal("append", sources[0], store)
    join(sources[:2], store, "--plain", dimension="dim_3")
    h5zarr("append", sources[2], store)
    h5zarr("verify", *sources, store)
    assert read_array(store, "x")[:, 0].tolist() == [0] * 3 + [1] * 4 + [2] * 5


def test_labels_are_appended_once(tmp_path):
    labels = [["b", "a"], ["c"], ["d", "a"]]
    sources = [write(tmp_path / f"{n}.nc", time=("time", text)) for n, text in enumerate(labels)]
    h5zarr("convert", sources[0], tmp_path / "a.zarr")
    h5zarr("append", sources[1], sources[0], tmp_path / "a.zarr")
    assert "repeat a value of /time" in refusal("append", sources[2], tmp_path / "a.zarr")
    assert_reads_as(tmp_path / "a.zarr", sources[:2])


def test_a_store_of_some_variables_takes_the_same_choice(tmp_path):
    sources, store = days(tmp_path, xarray_day, 3), tmp_path / "a.zarr"
    join(sources[:2], store, "--variables=rain")
    assert "/wet is missing from the store" in refusal("append", sources[2], store)
    h5zarr("append", sources[2], store, "--variables=rain")
    assert "/wet is missing from the store" in refusal("verify", *sources, store)
    h5zarr("verify", *sources, store, "--variables=rain")
    assert_reads_as(store, sources, drop_variables="wet")


@pytest.mark.parametrize("maker", ["ours", "xarray"])
@pytest.mark.parametrize("make", [xarray_day, wrf_day])
def test_the_same_command_finishes_an_append_that_was_cut_short(tmp_path, make, maker):
    """All chunks are stored first, so a kill leaves any of the documents as they were."""
    sources, old, new = days(tmp_path, make, 4), tmp_path / "old.zarr", tmp_path / "new.zarr"
    dimension = "Time" if make is wrf_day else "time"
    if maker == "ours":
        join(sources[:2], old, f"--chunks={dimension}=5", dimension=dimension)
    else:
        xarray_store(sources[:2], old, dimension)
    h5zarr("append", sources[2], shutil.copytree(old, new))
    before, after = snapshot(old), snapshot(new)
    arrays = [key for key in before if key.endswith("/zarr.json") and before[key] != after[key]]
    for number, unwritten in enumerate([[], arrays[:1], arrays[1:], arrays]):
        store = shutil.copytree(new, tmp_path / f"{number}.zarr")
        keys_of(store).update({key: before[key] for key in ["zarr.json", *unwritten]})
        if unwritten and unwritten != arrays:
            assert "cut short" in refusal("append", sources[3], store)
        h5zarr("append", sources[2], store)
        xarray.testing.assert_identical(xarray.open_zarr(store), xarray.open_zarr(new))
        h5zarr("verify", *sources[:3], store)


@pytest.mark.parametrize("maker", ["ours", "xarray"])
def test_an_append_is_finished_after_a_kill_at_any_write(tmp_path, faults, maker):
    sources, old = days(tmp_path, plain_day, 3), tmp_path / "old.zarr"
    if maker == "ours":
        join(sources[:2], old, "--chunks=time=3")
    else:
        xarray_store(sources[:2], old, zarr_format=2)
    for number in itertools.count(1):
        store = shutil.copytree(old, tmp_path / f"{number}.zarr")
        words = ["append", sources[2], store]
        killed = h5zarr(*words, connector="zarr threads=1", env=faults("kill", number), check=False)
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL
        for name, right in ("time", [0, 1, 2]), ("v", [[0, 1], [1, 1], [2, 1]]):
            assert zarr.open_group(store, mode="r")[name][:].tolist() in (right, right[:2])
        h5zarr(*words)
        group = zarr.open_group(store, mode="r", use_consolidated=True)
        assert group["v"][:, 0].tolist() == group["time"][:].tolist() == [0, 1, 2]
    assert number > 4


def test_a_source_that_fails_midway_shows_nothing(tmp_path):
    sources, store = days(tmp_path, plain_day, 2), tmp_path / "a.zarr"
    h5zarr("convert", sources[0], store)
    h5zarr("convert", sources[1], tmp_path / "b.zarr", "--compressor=zstd")
    keys = keys_of(tmp_path / "b.zarr")
    keys[next(key for key in keys if key.startswith("v/c"))] = b"damaged"
    assert "/v" in refusal("append", tmp_path / "b.zarr", store)
    assert_reads_as(store, sources[:1])
    h5zarr("append", sources[1], store)
    assert_reads_as(store, sources)


def test_of_appends_that_run_together_each_succeeds_or_is_refused(tmp_path, store):
    sources = days(tmp_path, plain_day, 5)
    h5zarr("convert", sources[0], store)
    children = [
        subprocess.Popen(
            [BUILD / "bin" / "h5zarr", "append", source, store],
            env=environment(None),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for source in sources[1:]
    ]
    added = sources[:1]
    for source, child in zip(sources[1:], children, strict=True):
        said = child.communicate()[0]
        assert child.returncode == 0 or re.search("another h5zarr|before the end|lock", said), said
        added += [source] * (child.returncode == 0)
    assert_reads_as(store, added)


@pytest.mark.parametrize("maker", ["ours", "xarray"])
def test_requests_do_not_grow_with_the_store(tmp_path, s3, s3_store, maker):
    counts = []
    for steps in 3, 30:
        store, clock = f"{s3_store}{steps}", {"units": "days since 2000-01-01"}
        values = ("time x", np.ones((steps, 2), "i2"))
        old = write(tmp_path / "old.nc", time=("time", np.arange(steps), clock), v=values)
        if maker == "ours":
            h5zarr("convert", old, store, "--chunks=time=1")
        else:
            xarray_store([old], store, encoding={"time": {"chunks": 1}, "v": {"chunks": (1, 2)}})
        s3.reset()
        h5zarr("append", plain_day(tmp_path / "new.nc", steps), store)
        # Whether a document is read again depends on the server's clock, and so do leases.
        requests = {request.line for request in s3.requests if "claims" not in request.line}
        counts.append(len(requests))
        assert read_array(store, "v")[-1, 0] == steps
    assert counts[0] == counts[1] < 30, requests


def test_references_along_the_dimension_are_passed_over_by_verify(tmp_path):
    source, store = tmp_path / "a.h5", tmp_path / "a.zarr"
    with native_file(source, "w") as file:
        values = file.create_dataset("v", data=[1, 2], maxshape=(None,))
        references = file.create_dataset("to", data=[values.ref] * 2, dtype=h5py.ref_dtype)
        values.dims[0].label = references.dims[0].label = "t"
    h5zarr("convert", source, store)
    h5zarr("verify", source, store, "--append-dim=t")


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verified")
    sources = [
        write(
            folder / f"day{day}.nc",
            time=("time", [day]),
            x=("x", [5, 6]),
            v=("time y x", [[[day, 50], [7, 8]]], {"units": "K", "valid_max": 60}),
        )
        for day in range(1, 5)
    ]
    join(sources, folder / "a.zarr", "--chunks=time=1")
    return sources, folder / "a.zarr"


def swap_days(group):
    for name in "time", "v":
        group[name][:] = group[name][:][[0, 3, 1, 2]]


def transpose(group):
    group["v"][2] = group["v"][2].T


@pytest.mark.parametrize(
    ("damage", "causes"),
    [
        (swap_days, ["/time: it is out of order at [2]"]),
        (transpose, ["day3.nc does not match a.zarr: /v: its values differ at [2, 0, 1]"]),
        (lambda g: g["v"].__setitem__(slice(0, 4, 3), 0), ["day1.nc does not", "day4.nc does not"]),
        (lambda g: g["v"].attrs.update(valid_max=10), ["outside the valid range"] * 4),
        (lambda g: g["v"].attrs.update(units="degC"), ["units differs"] * 4),
        (lambda g: g["v"].attrs.update(scale_factor=2), ["/v"] * 4),
        (lambda g: g["x"].__setitem__(1, 0), ["/x: its values differ at [1]"] * 4),
        (
            lambda g: g["v"].resize((3, 2, 2)),
            ["day4.nc does not match a.zarr: /v: its steps from 3"],
        ),
        (lambda g: g.__delitem__("v"), ["/v is missing"] * 4),
        (lambda g: g.create_array("y", shape=2, dtype="f4", dimension_names=["y"]), ["/y"] * 4),
    ],
)
def test_verify_names_each_difference(verified, tmp_path, damage, causes):
    sources, store = verified[0], shutil.copytree(verified[1], tmp_path / "a.zarr")
    damage(zarr.open_group(store, use_consolidated=False))
    h5zarr("consolidate", store)
    lines = refusal("verify", *sources, "a.zarr", cwd=tmp_path).splitlines()
    assert len(lines) == len(causes), lines
    assert all(cause in line for cause, line in zip(causes, lines, strict=True)), lines


def test_verify_fails_where_consolidated_metadata_hides_steps(verified, tmp_path):
    sources, store = verified[0], tmp_path / "a.zarr"
    join(sources[:2], store)
    root = (store / "zarr.json").read_bytes()
    h5zarr("append", sources[2], store)
    (store / "zarr.json").write_bytes(root)
    assert xarray.open_zarr(store).sizes["time"] == 2
    assert "consolidated metadata" in refusal("verify", *sources[:3], store)


def test_verify_sees_tiny_durations_and_what_was_never_written(tmp_path):
    source, store = tmp_path / "a.h5", tmp_path / "a.zarr"
    with native_file(source, "w") as file:
        file.create_dataset("delay", data=[1e-12, 2e-12]).attrs["units"] = "s"
        file.create_dataset("sparse", (4,), "i4", chunks=(1,))[0] = 3
        file.create_dataset("unwritten", (4,), "i4", fillvalue=7)
    h5zarr("convert", source, store)
    h5zarr("verify", source, store)
    for name in "delay", "sparse", "unwritten":
        zarr.open_array(store / name)[1] = 3e-12 if name == "delay" else 1
    assert refusal("verify", source, store).count("its values differ at [1]") == 3
