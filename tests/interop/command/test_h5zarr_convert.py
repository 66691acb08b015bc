"""h5zarr convert, judged by native HDF5's tools, netCDF and xarray."""

import os
import pty
import shutil
import signal
import subprocess
import time
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
import zarr
from harness import BUILD, assert_is_store, environment, native_file, run, run_python
from stores import is_one_file, read_array, readable

H5ZARR = BUILD / "bin" / "h5zarr"

# Writes one netCDF-4 file for each start of the time axis, with a change to the last of them.
MAKE_SERIES = """
import sys, netCDF4, numpy as np
*names, change = sys.argv[1:]
for number, name in enumerate(names):
    with netCDF4.Dataset(name, "w") as file:
        file.history = f"part {number}"
        for dimension, length in [("time", None), ("lat", 5), ("side", 2)]:
            file.createDimension(dimension, length)
        steps = np.arange(3 * number, 3 * number + 3)
        file.createVariable("time", "f8", "time")[:] = steps
        file["time"].units = "days since 2000-01-01"
        file.createVariable("lat", "f4", "lat")[:] = np.arange(5)
        file.createVariable("t", "f4", ("time", "lat"), zlib=True, fill_value=-9)
        file["t"][:2] = steps[:2, None] + np.arange(5) / 8
        file.createVariable("edge", "i2", ("side", "time"))[:] = [steps, -steps]
        file.createVariable("name", str, "time")[:] = steps.astype(str).astype(object)
        if name == names[-1]:
            exec(change)
"""


def convert(*words, **options):
    return run(H5ZARR, "convert", *words, connector=None, **options)


def assert_refused(*words, because, code=1):
    result = convert(*words, check=False)
    assert result.returncode == code and because in result.stderr, result.stderr
    assert result.stderr.count("\n") == 1 and result.stderr.count("cannot open") <= 1


def make_series(directory, count, change="pass"):
    names = [directory / f"part {number}.nc" for number in range(count)]
    run_python(MAKE_SERIES, *names, change, connector=None)
    return names


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return make_series(tmp_path_factory.mktemp("series"), 3)


def loaded(name):
    with xarray.open_dataset(name, engine="netcdf4") as dataset:
        return dataset.load()


def test_netcdf_becomes_a_store_that_xarray_opens_and_comes_back(series, store, tmp_path):
    convert(series[0], store, "--verify")
    xarray.testing.assert_identical(
        xarray.open_zarr(readable(store), chunks=None), loaded(series[0])
    )
    back = tmp_path / series[0].name
    convert(store, back, "--verify")
    assert back.is_file()
    dumps = [run("ncdump", "-s", name, connector=None).stdout for name in (series[0], back)]
    assert dumps[0] == dumps[1]


def test_links_types_scales_and_references_survive(store, tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file["kind"] = np.dtype([("id", ">i2"), ("name", h5py.string_dtype())])
        file.create_dataset("g/records", (2,), file["kind"])[1] = (3, "three")
        file["x"] = [1.0, 2.0]
        file["x"].make_scale()
        file["g/records"].dims[0].attach_scale(file["x"])
        file["g/top"], file["soft"] = file["/"], h5py.SoftLink("/nowhere")
        file.create_dataset("targets", data=[file["g"].ref, file.ref], dtype=h5py.ref_dtype)
        file.attrs["large"] = np.arange(8000)
    convert(tmp_path / "a.h5", store, "--verify")
    convert(store, tmp_path / "b.h5", "--verify")
    for file in h5py.File(store), native_file(tmp_path / "b.h5"):
        with file:
            records = file["g/records"]
            assert records[1].tolist() == (3, b"three") and records.id.get_type().committed()
            assert records.dims[0][0] == file["x"] and file["g/top"] == file["/"]
            assert [file[target] for target in file["targets"]] == [file["g"], file["/"]]
            assert file.get("soft", getlink=True).path == "/nowhere"
            assert file.attrs["large"][-1] == 7999


def test_a_sparse_dataset_stays_sparse(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (10**6, 10**6), "i4", chunks=(100, 100))[-1, -1] = 7
    convert(tmp_path / "a.h5", tmp_path / "a.zarr", "--verify")
    array = zarr.open_array(tmp_path / "a.zarr/a")
    assert array[-1, -1] == 7 and len(list((tmp_path / "a.zarr/a/c").rglob("*"))) == 2


def test_verify_refuses_a_result_whose_values_differ(store, tmp_path):
    # A store keeps every digit, and in a native file this filter rounds.
    run_python(
        "import sys, h5py\n"
        "with h5py.File(sys.argv[1], 'w') as file:\n"
        "    file.create_dataset('x', data=[0.123, 4.567] * 500, scaleoffset=1)",
        store,
    )
    assert_refused(store, tmp_path / "x.h5", "--verify", because="/x: its values differ")
    assert not list(tmp_path.glob("x.h5*"))


def test_files_are_joined_in_the_order_of_their_coordinate(series, store):
    names = [series[2], series[0], series[1]]
    convert(*names, store, "--append-dim", "time", "--chunks", "time=4, lat=2", "--verify")
    expected = xarray.concat(map(loaded, series), "time", data_vars="minimal")
    xarray.testing.assert_identical(xarray.open_zarr(readable(store), chunks=None), expected)
    with h5py.File(store) as file:
        assert (file["t"].chunks, file["edge"].chunks) == ((4, 2), (2, 4))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("file['lat'][0] = 9", "/lat: its values differ"),
        ("file['time'].units = 'metres'", "/time: its attribute units differs"),
        ("file.createVariable('extra', 'i1')", "only one of them has /extra"),
    ],
)
def test_files_that_do_not_match_are_refused(tmp_path, change, cause):
    names = make_series(tmp_path, 2, change)
    assert_refused(*names, tmp_path / "a.zarr", "--append-dim=time", because=cause)
    assert sorted(tmp_path.iterdir()) == names


@pytest.mark.parametrize(
    ("other", "cause"), [(np.zeros((1, 3)), "length 3"), ([[b"a", b"b"]], "type")]
)
def test_datasets_of_another_shape_or_type_are_not_joined(tmp_path, other, cause):
    for name, values in [("a.h5", np.zeros((1, 2))), ("b.h5", other)]:
        with native_file(tmp_path / name, "w") as file:
            file.create_dataset("v", data=values).dims[0].label = "step"
    names = [tmp_path / name for name in ["a.h5", "b.h5", "c.zarr"]]
    assert_refused(*names, "--append-dim=step", because=cause)


def test_the_compressor_replaces_the_filters(series, tmp_path):
    convert(series[0], tmp_path / "a.zarr", "--compressor", "zstd:5")
    codec = zarr.open_array(tmp_path / "a.zarr/t").compressors[0].to_dict()
    assert (codec["name"], codec["configuration"]["level"]) == ("zstd", 5)
    convert(tmp_path / "a.zarr", tmp_path / "b.zarr", "--compressor", "none", "--verify")
    assert zarr.open_array(tmp_path / "b.zarr/t").compressors == ()
    convert(tmp_path / "b.zarr", tmp_path / "c.nc", "--compressor", "gzip:2", "--verify")
    with native_file(tmp_path / "c.nc") as file:
        assert file["t"].compression_opts == file["lat"].compression_opts == 2


def test_a_rechunked_store_is_the_same_to_xarray(tmp_path):
    days = np.array(["2000-01-01", "2000-01-03"], "M8[ns]")
    variables = {"t": (("time", "site"), [[1, np.nan], [3, 4]]), "wet": ("site", [True, False])}
    original = xarray.Dataset(variables, {"site": ["ab", "cé"], "time": days})
    original.to_zarr(tmp_path / "a.zarr", zarr_format=2)
    convert(tmp_path / "a.zarr", tmp_path / "b.zarr", "--chunks=time=1", "--verify")
    xarray.testing.assert_identical(xarray.open_zarr(tmp_path / "b.zarr", chunks=None), original)


def test_a_native_result_needs_no_filter_plugin(series, tmp_path):
    loaded(series[0]).drop_encoding().to_zarr(tmp_path / "a.zarr", zarr_format=2)
    convert(tmp_path / "a.zarr", tmp_path / "a.nc")
    dump = run("ncdump", tmp_path / "a.nc", connector=None, env={"HDF5_PLUGIN_PATH": ""}).stdout
    assert "lat = 0, 1, 2, 3, 4 ;" in dump


def test_a_chunk_that_spans_many_files_is_stored_once(series, tmp_path):
    words = [*series, tmp_path / "a.zarr", "--append-dim=time", "--chunks=time=9"]
    options = {"connector": "zarr cache=0", "env": {"VOL_ZARR_LOG": "1"}}
    log = run(H5ZARR, "convert", *words, **options).stderr
    writes = [line.split()[4] for line in log.splitlines() if " PUT " in line or " UPDATE " in line]
    chunks = [key for key in writes if key.endswith("/c/0/0")]
    assert len(chunks) == len(set(chunks)) == 2  # of t and of edge


@pytest.mark.parametrize("seed", range(12))
def test_any_chunks_and_filters_are_joined_into_any_chunks(tmp_path, seed):
    random = np.random.default_rng(seed)
    axis, dtype = seed % 3, random.choice(["u2", ">i4", "f8", "i1,<f4"])
    parts, names = [], [tmp_path / f"{number}.h5" for number in range(3)]
    for name in names:
        shape = [50, 60, 70]
        shape[axis] = random.integers(20, 40)
        parts.append(random.integers(1, 99, shape).astype(dtype))
        layout = {"chunks": tuple(random.integers(10, 45, 3)), "maxshape": (99, 99, 99)}
        filters = {"compression": 1, "shuffle": seed % 2, "fletcher32": random.random() < 0.2}
        with native_file(name, "w") as file:
            values = file.create_dataset("v", shape, dtype, **layout, **filters)
            # Some chunks are never written, and one is stored without its filters.
            parts[-1][layout["chunks"][0] :, layout["chunks"][1] :] = 0
            values[: layout["chunks"][0]] = parts[-1][: layout["chunks"][0]]
            values[:, : layout["chunks"][1]] = parts[-1][:, : layout["chunks"][1]]
            plain = np.ones(layout["chunks"], dtype)
            parts[-1][tuple(map(slice, plain.shape))] = 1
            file.flush()
            values.id.write_direct_chunk((0, 0, 0), plain.tobytes(), filter_mask=0xFF)
            for dimension, label in zip(values.dims, "zyx", strict=True):
                dimension.label = label
    chunks = ",".join(f"{d}={random.choice([7, 16, 99])}" for d in "zyx")
    words = [*names, tmp_path / "a.zarr", "--append-dim", "zyx"[axis], "--chunks", chunks]
    run(H5ZARR, "convert", *words, "--verify", connector=f"zarr cache={random.choice([0, 2**28])}")
    expected = np.concatenate(parts, axis)
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "a.zarr/v")[...], expected)


@pytest.mark.parametrize("has_scratch", [True, False])
def test_maps_become_time_series_in_one_pass_given_a_scratch_directory(tmp_path, has_scratch):
    maps = np.arange(8 * 512 * 512, dtype="i4").reshape(8, 512, 512)
    root = zarr.open_group(tmp_path / "a.zarr")
    root.create_array("v", data=maps, chunks=(1, 512, 512), dimension_names=list("tyx"))
    scratch = tmp_path / "scratch"
    if has_scratch:
        scratch.mkdir()
    words = [tmp_path / "a.zarr", tmp_path / "b.zarr", "--chunks=t=8,y=30,x=100"]
    variables = {"VOL_ZARR_LOG": "1", "TMPDIR": str(scratch)}
    log = run(H5ZARR, "convert", *words, connector="zarr cache=1M", env=variables).stderr
    reads = [line for line in log.splitlines() if "v/c/7/0/0" in line and "PUT" not in line]
    assert (len(reads) == 1) == has_scratch
    assert not list(scratch.glob("*"))
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "b.zarr/v")[...], maps)


def test_what_was_never_written_holds_no_other_blocks_values(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        values = file.create_dataset("v", (2, 2**16), "i1", chunks=(1, 2**16), fill_time="never")
        values[0], values.dims[0].label = 5, "step"
    words = [*[tmp_path / "a.h5"] * 2, tmp_path / "a.zarr", "--append-dim=step"]
    run(H5ZARR, "convert", *words, connector="zarr cache=0")
    assert zarr.open_array(tmp_path / "a.zarr/v")[...].max(axis=1).tolist() == [5, 0, 5, 0]


def test_a_damaged_chunk_names_its_file(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        values = file.create_dataset("v", (9000,), "i1", chunks=(9000,), compression=1)
        values.id.write_direct_chunk((0,), zlib.compress(bytes(8999)))
    assert_refused(tmp_path / "a.h5", tmp_path / "a.zarr", because="a.h5 is damaged")


def test_to_overrides_the_name(series, tmp_path):
    convert(series[0], tmp_path / "store.nc", "--to", "store")
    convert(tmp_path / "store.nc", tmp_path / "file.zarr", "--to", "native")
    assert_is_store(tmp_path / "store.nc", "zip")
    native_file(tmp_path / "file.zarr").close()


def test_only_force_replaces_a_store(series, store):
    convert(series[0], store)
    respelt = store if is_one_file(store) else f"{store}/"
    assert_refused(series[1], respelt, because="exists; h5zarr append adds to a store\n")
    assert read_array(store, "time")[0] == 0
    convert(series[1], respelt, "--force")
    convert(store, store, "--force", "--compressor=zstd")
    assert read_array(store, "time")[0] == 3


def test_force_spares_a_directory_that_is_no_store(series, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    assert_refused(series[0], tmp_path, "--force", because="only a file or a store")
    assert (tmp_path / "thesis.txt").exists()


def test_a_failure_leaves_the_old_destination_and_nothing_else(series, tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", data=np.zeros(1000), compression="lzf")
    convert(series[0], tmp_path / "a.zarr")
    assert_refused(tmp_path / "a.h5", tmp_path / "a.zarr", "--force", because="filter 32000")
    assert sorted(os.listdir(tmp_path)) == ["a.h5", "a.zarr"]
    assert zarr.open_array(tmp_path / "a.zarr/time")[1] == 1


def test_a_missing_filter_is_named(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", data=np.zeros(1000), compression="lzf")
    cause = "a.h5: a: it needs HDF5 filter 32000"
    assert_refused(tmp_path / "a.h5", tmp_path / "a.zarr", because=cause)


@pytest.mark.parametrize("compressor", ["zstd", "blosc"])
def test_native_files_with_the_connectors_compressors_are_written_and_joined(
    series, tmp_path, compressor
):
    names = [tmp_path / "a.h5", tmp_path / "b.h5"]
    for source, name in zip(series, names, strict=False):
        convert(source, tmp_path / "a.zarr", "--force")
        convert(tmp_path / "a.zarr", name, "--compressor", compressor)
    convert(*names, tmp_path / "b.zarr", "--append-dim=time")
    assert zarr.open_array(tmp_path / "b.zarr/time")[:].tolist() == list(range(6))
    assert zarr.open_array(tmp_path / "b.zarr/t").compressors[0].to_dict()["name"] == compressor


def test_mistakes_get_one_line_that_names_them(series, tmp_path):
    target = tmp_path / "a.zarr"
    assert_refused(series[0], because="destination", code=2)
    assert_refused(*series, target, because="--append-dim", code=2)
    assert_refused(series[0], target, "--chunks", "time", because="NAME=LENGTH", code=2)
    assert_refused(series[0], target, "--compressor", "zip", because="zip", code=2)
    assert_refused(series[0], target, "--chunks", "tim=3", because="no dimension is named tim")
    assert_refused(*series, target, "--append-dim", "tim", because="no dimension is named tim")
    assert_refused(tmp_path / "absent.nc", target, because="No such file")
    assert_refused(tmp_path, series[0].parent / "a.zarr", because="or .zarray\n")
    assert_refused(series[0], tmp_path / "b.nc", because="must be a store")
    convert(series[0], target)
    assert_refused(target, target / "inner", because="overlap")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_destination(tmp_path, number):
    # Joined datasets are copied whether or not they were written, so this would take hours.
    with native_file(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", (10**7, 10**6), "i1", chunks=(1, 10**6)).dims[0].label = "step"
    words = ["a.h5", "a.h5", "a.zarr", "--append-dim=step", "--compressor=zstd"]
    with subprocess.Popen(
        [H5ZARR, "convert", *words], cwd=tmp_path, env=environment(None)
    ) as child:
        while not list(tmp_path.glob("*partial/*")) and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(number)
    assert child.returncode == -number
    leftovers = ["a.zarr.h5zarr-partial"] if number == signal.SIGKILL else []
    assert sorted(os.listdir(tmp_path)) == ["a.h5", *leftovers]


def test_progress_shows_on_a_terminal_only(series, tmp_path):
    assert convert(series[0], tmp_path / "a.zarr").stderr == ""
    reader, terminal = pty.openpty()
    command = [H5ZARR, "convert", series[0], tmp_path / "b.zarr"]
    subprocess.run(command, stderr=terminal, env=environment(None), check=True)
    os.write(terminal, b"\n")
    assert b"converting" in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


def test_a_foreign_store_becomes_netcdf(corpus, tmp_path):
    source = Path(shutil.copytree(corpus / "zarr2/pizzarr/bcsd_v2.zarr", tmp_path / "a.zarr"))
    convert(source, tmp_path / "a.nc", "--verify")
    expected = xarray.open_zarr(source, chunks=None, consolidated=False)
    xarray.testing.assert_equal(loaded(tmp_path / "a.nc"), expected)
