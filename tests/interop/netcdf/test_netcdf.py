"""netCDF programs give the same results on a store as on a native file."""

import os
import sys

import netCDF4
import pytest
import xarray
from harness import PREFIX, assert_is_store, run, run_python
from netcdf_tools import (
    SOURCES,
    both,
    dump,
    from_netcdf,
    from_zarr,
    generate,
    tree_from_netcdf,
    tree_from_zarr,
)
from stores import beside, readable


def assert_same_in_xarray(native, store):
    xarray.testing.assert_identical(
        tree_from_zarr(store),
        tree_from_netcdf(native),
    )


@pytest.mark.parametrize("name", ["climate", "groups", "types"])
def test_ncdump_prints_what_ncgen_was_given(local_store, name):
    native, store = generate(local_store, name)
    assert dump(store, "-s") == dump(native, "-s")


@pytest.mark.parametrize("name", ["climate", "groups", "types"])
def test_h5dump_sees_netcdf_bookkeeping_as_it_was_written(local_store, name):
    native, store = generate(local_store, name)
    assert run("h5ls", "-r", store).stdout == run("h5ls", "-r", native, connector=None).stdout
    run("h5diff", native, store)


@pytest.mark.parametrize("name", ["climate", "groups", "types"])
def test_nccopy_goes_to_a_store_and_back(local_store, tmp_path, name):
    native, _ = generate(local_store, name)
    copy = beside(local_store, "copy")
    run("nccopy", native, copy)
    assert_is_store(copy)
    run("nccopy", copy, tmp_path / "back.nc", connector="zarr create=suffix")
    run("nccopy", native, tmp_path / "expected.nc", connector=None)
    assert dump(tmp_path / "back.nc") == dump(tmp_path / "expected.nc")


@pytest.mark.parametrize("script", ["edits.py", "h5netcdf_edits.py"])
def test_python_clients_create_append_redefine_and_rename(local_store, script):
    native, store = both(local_store, sys.executable, SOURCES / script, "OUT")
    assert dump(store, "-s") == dump(native, "-s")
    assert_same_in_xarray(native, store)


@pytest.mark.parametrize(
    ("compiler", "source", "library"),
    [("cc", "series.c", "netcdf"), ("gfortran", "series.f90", "netcdff")],
)
def test_compiled_programs_create_append_and_read(local_store, tmp_path, compiler, source, library):
    program = tmp_path / "series"
    flags = f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", f"-l{library}"
    run(compiler, SOURCES / source, "-o", program, *flags, cwd=tmp_path)
    native, store = both(local_store, program, "OUT")
    assert dump(store, "-s") == dump(native, "-s")
    assert_same_in_xarray(native, store)


@pytest.mark.parametrize(
    "command",
    [
        ["ncks", "-h", "-d", "time,0,,2", "-d", "lon,1,2", "-v", "temperature,packed"],
        ["ncra", "-h", "-v", "temperature"],
    ],
    ids=["ncks", "ncra"],
)
def test_nco_reads_and_writes_stores(local_store, tmp_path, command):
    native, store = generate(local_store, "climate")
    cut = beside(store, "cut")
    run(*command, native, tmp_path / "cut.nc", connector=None)
    run(*command, store, cut)
    assert_is_store(cut)
    assert dump(cut) == dump(tmp_path / "cut.nc")


def test_nco_cannot_lose_its_output_inside_an_existing_directory(tmp_path):
    native, store = generate(tmp_path / "a.zarr", "climate")
    before = dump(store)
    assert run("ncks", "-O", "-v", "lat", native, store, check=False).returncode != 0
    assert dump(store) == before
    assert not list(tmp_path.rglob("*.tmp"))
    run("ncks", "-O", "--no_tmp_fl", "-v", "lat", native, store)
    assert list(from_zarr(store).variables) == ["lat"]


def test_ncrcat_appends_records_to_a_store(local_store, tmp_path):
    source, _ = generate(local_store, "climate")
    joined = tmp_path / "joined" / local_store.name
    joined.parent.mkdir()
    options = "-h", "--no_tmp_fl", "-v", "temperature", source, "OUT"
    both(joined, "ncks", *options)
    native, store = both(joined, "ncrcat", "--rec_apn", *options)
    assert dump(store) == dump(native)
    assert from_zarr(store).sizes["time"] == 6


def test_a_copied_store_opens(container, local_store, tmp_path):
    native, store = generate(local_store, "groups")
    run("cp", "-r", store, tmp_path / "copy of café")
    run("rm", "-r", store)
    assert dump(f"{tmp_path}/copy of café" + "/" * (container == "directory")) == dump(native)


def test_a_pointer_file_takes_netcdf_to_any_store(tmp_path, store):
    native, _ = generate(tmp_path / "unused.zarr", "climate")
    pointer = tmp_path / "pointer.nc"
    run("h5zarr", "link", store, pointer)
    run("ncgen", "-k", "nc4", "-o", pointer, SOURCES / "climate.cdl")
    assert pointer.stat().st_size < 1000
    assert run("ncdump", "-n", "it", pointer).stdout == dump(native)
    xarray.testing.assert_identical(from_zarr(store), from_netcdf(native))


def test_random_edits_leave_a_store_equal_to_a_native_file(suffix, tmp_path):
    count = int(os.environ.get("VOL_ZARR_SEEDS", 16))
    script = SOURCES / "random_edits.py"
    made = run(sys.executable, script, tmp_path, count, suffix, connector="zarr create=suffix")
    assert "vol-zarr:" not in made.stderr
    seeds = made.stdout.split()
    assert len(seeds) > count / 2
    for seed in seeds:
        native, store = tmp_path / f"{seed}.nc", tmp_path / f"{seed}{suffix}"
        assert dump(store) == dump(native), seed
        expected = xarray.open_groups(native, engine="netcdf4")
        for name, group in xarray.open_groups(readable(store), engine="zarr").items():
            xarray.testing.assert_identical(group, expected[name])
        for group in expected.values():
            group.close()


@pytest.mark.parametrize(("ours", "theirs"), [(3, 5), (5, 3)])
@pytest.mark.usefixtures("no_file_locking")
def test_two_writers_append_different_variables_of_one_dimension(local_store, ours, theirs):
    with netCDF4.Dataset(local_store, "w") as file:
        file.createDimension("time", None)
        for name in "ours", "theirs", "idle":
            file.createVariable(name, "i4", "time", fill_value=-1)[0] = 1
    with netCDF4.Dataset(local_store, "a") as file:
        file["ours"][1:ours] = 2
        run_python(
            "import netCDF4, sys\n"
            "with netCDF4.Dataset(sys.argv[1], 'a') as file:\n"
            f"    file['theirs'][1:{theirs}] = 3",
            local_store,
        )
    expected = {
        "ours": [1] + [2] * (ours - 1) + [-1] * (5 - ours),
        "theirs": [1] + [3] * (theirs - 1) + [-1] * (5 - theirs),
        "idle": [1, -1, -1, -1, -1],
    }
    for opener in from_netcdf, from_zarr:
        got = opener(local_store, mask_and_scale=False)
        assert {name: got[name].values.tolist() for name in got} == expected
