"""Named dimensions, both ways."""

import json
import shutil
import sys

import h5py
import netCDF4
import numpy as np
import pandas
import pytest
import xarray
import zarr
from harness import run, run_python
from netcdf_tools import (
    SOURCES,
    dump,
    from_netcdf,
    from_zarr,
    generate,
    tree_from_netcdf,
    tree_from_zarr,
)
from stores import beside, keys_of, read_group, readable, tensorstore_keys, writable
from xarray.testing import assert_identical

pytestmark = pytest.mark.filterwarnings(
    "ignore:Consolidated metadata",
    "ignore:Object at",
    "ignore:Setting the shape",
    "ignore::zarr.errors.UnstableSpecificationWarning",
)


def weather(start="2001-01-01", steps=3):
    values = np.arange(steps * 6, dtype="f4").reshape(steps, 2, 3)
    values[0, 0, 0] = np.nan
    dataset = xarray.Dataset(
        {
            "temperature": (("time", "y", "x"), values, {"units": "K", "range": [0.5, 9.0]}),
            "packed": (("time", "x"), values[:, 0].astype("f8")),
            "count": ("y", np.array([1, 2], "i2"), {"flags": [1, 2]}),
            "name": ("x", np.array(["a", "bé", ""], object)),
        },
        {"time": pandas.date_range(start, periods=steps), "x": [0.0, 1.5, 3.0], "height": 2.0},
        {"title": "weather", "version": 2},
    )
    dataset["temperature"].encoding = {"_FillValue": -99.9}
    dataset["packed"].encoding = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    return dataset


def names_of(store):
    return {name: array.metadata.dimension_names for name, array in read_group(store).arrays()}


# What others wrote, through netCDF.


@pytest.mark.parametrize("consolidated", [True, False])
@pytest.mark.parametrize("version", [2, 3])
def test_netcdf_shows_what_xarray_shows(local_store, version, consolidated):
    weather().to_zarr(writable(local_store), zarr_format=version, consolidated=consolidated)
    before = dict(keys_of(local_store))
    for decode in True, False:
        expected = from_zarr(local_store, consolidated=consolidated, decode_cf=decode)
        assert_identical(from_netcdf(local_store, decode_cf=decode), expected)
    text = dump(local_store)
    for line in "y = 2 ;", "float temperature(time, y, x) ;", "_FillValue = -99.9f ;", "  _, 1, 2,":
        assert line in text
    assert dict(keys_of(local_store)) == before


@pytest.mark.parametrize("version", [2, 3])
def test_groups_share_their_parents_dimensions(local_store, version):
    nodes = {
        "/": weather(),
        "/a": xarray.Dataset({"v": (("time", "z"), np.ones((3, 4)))}, {"z": np.arange(4)}),
        "/b": xarray.Dataset({"v": (("y", "z"), np.ones((2, 5)))}),
    }
    xarray.DataTree.from_dict(nodes).to_zarr(writable(local_store), zarr_format=version)
    assert_identical(
        tree_from_netcdf(local_store),
        tree_from_zarr(local_store),
    )
    with netCDF4.Dataset(local_store) as file:
        assert [list(file[name].dimensions) for name in "ab"] == [["z"], ["z"]]


def test_nczarr_stores_show_their_dimensions_and_types(tmp_path):
    source = tmp_path / "a.cdl"
    source.write_text(
        """netcdf a { dimensions: t = unlimited ; x = 3 ; n = 2 ; unused = 4 ;
        variables: float v(t, x) ; v:_FillValue = -9.f ; v:a = 1s, 2s ; v:units = "K" ;
        int x(x) ; char c(x, n) ; :g = 1.5f ; data: v = 1, _, 3 ; x = 4, 5, 6 ;
        c = "ab", "c", "de" ;
        group: g { dimensions: y = 2 ; variables: int w(x, y) ; data: w = 1, 2, 3, 4, 5, 6 ; } }"""
    )
    store = tmp_path / "a.zarr"
    url = f"file://{store}#mode=nczarr,file"
    run("ncgen", "-4", "-o", url, source, connector=None)
    expected = run("ncdump", "-n", "it", url, connector=None).stdout.splitlines()
    # In version 2, xarray takes every fill value for a mask, and so do we.
    shown = [line for line in dump(store).splitlines() if "_FillValue = -2147483647" not in line]
    assert sorted(shown) == sorted(expected)
    with netCDF4.Dataset(store, "a") as file:
        file["v"][1] = [7, 8, 9]
        file["v"].a = np.float32(0.5)
        file.createVariable("added", "i2", "t")[:] = [1, 2]
    text = run("ncdump", url, connector=None).stdout
    for line in "(2 currently)", "7, 8, 9 ;", "v:a = 0.5f ;", "added = 1, 2 ;":
        assert line in text


def test_attributes_that_netcdf_has_no_form_for_show_as_json(local_store):
    attributes = {"grid": [[1, 2], [3, 4]], "nested": {"a": None}}
    xarray.Dataset({"v": ("x", [1, 2], attributes)}, attrs=attributes).to_zarr(
        writable(local_store)
    )
    with netCDF4.Dataset(local_store) as file:
        for holder in file, file["v"]:
            assert {name: json.loads(text) for name, text in holder.__dict__.items()} == attributes


def test_awkward_dimension_names_still_open(local_store):
    group = zarr.create_group(writable(local_store))
    for name, shape, names in [
        ("x", (2, 3), ("x", "y")),
        ("y", (2,), ("x",)),
        ("other_length", (5,), ("x",)),
        ("partly", (2, 4), ("x", None)),
        ("slash", (6,), ("a/b",)),
        ("unnamed", (7,), None),
    ]:
        group.create_array(name, shape=shape, dtype="i4", dimension_names=names)
    with netCDF4.Dataset(local_store) as file:
        got = {
            name: dict(zip(v.dimensions, v.shape, strict=True))
            for name, v in file.variables.items()
        }
    assert list(got.pop("unnamed").values()) == [7]
    assert got == {
        "x": {"x": 2, "y_3": 3},
        "y": {"x": 2},
        "other_length": {"x_5": 5},
        "partly": {"x": 2, "dim_4": 4},
        "slash": {"a_b": 6},
    }


@pytest.mark.parametrize("version", [2, 3])
def test_numpy_times_get_cf_units(local_store, version):
    group = zarr.create_group(writable(local_store), zarr_format=version)
    moments = np.array(["1969-12-31T23:59", "2020-02-29T12:00"], "M8[s]")
    group.create_array("moments", data=moments)
    group.create_array("spans", data=np.array([1, -2], "m8[D]"))
    got = from_netcdf(local_store, decode_timedelta=True)
    np.testing.assert_array_equal(got["moments"], moments)
    np.testing.assert_array_equal(got["spans"], group["spans"][:])


def test_h5py_sees_synthetic_scales(store):
    weather().to_zarr(writable(store))
    with h5py.File(store) as file:
        temperature = file["temperature"]
        assert [axis[0].name for axis in temperature.dims] == ["/time", "/y", "/x"]
        assert h5py.h5ds.is_attached(temperature.id, file["y"].id, 1)
    with h5py.File(store, "r+") as file:
        assert file["y"].shape == (2,)
        with pytest.raises(Exception, match="cannot hold attributes"):
            file["y"].attrs["units"] = "m"


def test_data_written_to_a_synthetic_scale_is_a_coordinate(store):
    weather().to_zarr(writable(store))
    with h5py.File(store, "r+") as file:
        file["temperature"].dims[1][0][:] = [5, 6]
    assert from_zarr(store)["temperature"].coords["y"].values.tolist() == [5, 6]


APPEND = """
import netCDF4, sys
with netCDF4.Dataset(sys.argv[1], "a") as file:
    assert file.dimensions["time"].isunlimited()
    step = len(file.dimensions["time"])
    file["time"][step] = step
    file["temperature"][step] = 5
"""


@pytest.mark.parametrize("version", [2, 3])
def test_netcdf_appends_to_what_xarray_wrote(local_store, version):
    weather().to_zarr(writable(local_store), zarr_format=version)
    for _ in range(2):
        run_python(APPEND, local_store, connector="zarr unlimited=other,time")
    got = from_zarr(local_store)
    assert read_group(local_store).metadata.zarr_format == version
    assert_identical(got.isel(time=slice(3)), weather().assign(temperature=got.temperature[:3]))
    assert got.time.to_index().equals(pandas.date_range("2001-01-01", periods=5))
    assert (got.temperature[3:] == 5).all()
    assert_identical(from_netcdf(local_store), got)


@pytest.mark.parametrize("version", [2, 3])
def test_netcdf_defines_and_renames_in_what_xarray_wrote(local_store, version):
    weather().to_zarr(writable(local_store), zarr_format=version)
    expected = from_zarr(local_store)
    with netCDF4.Dataset(local_store, "a") as file:
        file.createDimension("a", 4)
        file.createVariable("added", "f8", ("y", "a", "x"), fill_value=np.nan)[:] = 1
        file["count"].note = "edited"
    expected["added"] = ("y", "a", "x"), np.ones((2, 4, 3))
    expected["count"].attrs["note"] = "edited"
    assert_identical(from_zarr(local_store), expected)
    assert_identical(from_netcdf(local_store), expected)
    with netCDF4.Dataset(local_store, "a") as file:
        file.renameDimension("y", "row")
    with h5py.File(local_store, "r+") as file:
        assert file["temperature"].dims[2][0].name == "/x"
        file.move("x", "lon")
    assert_identical(from_zarr(local_store), expected.rename(y="row", x="lon"))
    assert_identical(from_netcdf(local_store), expected.rename(y="row", x="lon"))


# What we wrote, through xarray.


@pytest.mark.parametrize("name", ["climate", "groups"])
def test_xarray_reads_a_store_as_it_reads_the_native_file(local_store, name):
    native, store = generate(local_store, name)
    assert_identical(from_zarr(store), from_netcdf(native))
    assert_identical(
        tree_from_zarr(store),
        tree_from_netcdf(native),
    )


def test_bookkeeping_is_no_zarr_array_or_attribute(local_store):
    _, store = generate(local_store, "groups")
    group = read_group(store)
    assert sorted(group) == ["level", "ocean", "profile", "station", "x"]
    assert list(group.attrs) == ["_nc_hdf5"]
    assert not any(dict(array.attrs) for _, array in group.arrays())


def test_the_listed_exceptions_are_all_that_differs(local_store):
    _, store = generate(local_store, "types")
    got = xarray.open_zarr(
        readable(store), chunks=None, drop_variables=["rows", "reports", "blobs"]
    )
    assert got["square"].dims == ("m", "m_1")
    assert got["notes"].values.tolist() == ["first", "none", "none"]
    assert "_hdf5" in read_group(store)


def test_dask_copies_a_store(local_store):
    native, store = generate(local_store, "climate")
    copy = beside(store, "copy")
    xarray.open_zarr(readable(store)).to_zarr(writable(copy))
    assert_identical(from_zarr(copy), from_netcdf(native))
    # xarray has joined the characters into fixed-length strings, which netCDF shows as text.
    expected = from_netcdf(native, drop_variables="code")
    assert_identical(from_netcdf(copy, drop_variables="code"), expected)


@pytest.mark.parametrize("chunks", [None, {"time": 3}], ids=["numpy", "dask"])
def test_xarray_and_netcdf_take_turns_to_append(local_store, chunks):
    native, store = generate(local_store, "climate")
    first = from_netcdf(native)
    for turn in range(2):
        more = first.drop_vars([name for name in first.variables if "time" not in first[name].dims])
        more = more.assign_coords(time=more.time + np.timedelta64(3 + 4 * turn, "D"))
        more = more.chunk(chunks) if chunks else more
        more.to_zarr(writable(store), append_dim="time", align_chunks=True)
        assert_identical(from_netcdf(store), from_zarr(store))
        with netCDF4.Dataset(store, "a") as file:
            assert file.dimensions["time"].isunlimited()
            assert file["time_bounds"].dimensions == ("time", "bounds")
            step = len(file.dimensions["time"])
            file["time"][step] = step
            file["time_bounds"][step] = step
            file["packed"][step] = 12
        got = from_zarr(store)
        assert got.sizes["time"] == 7 + 4 * turn
        assert (got.packed[-1] == 12).all() and got.temperature[-1].isnull().all()
        np.testing.assert_array_equal(got.lagging[-4:-1], first.lagging)
        assert_identical(from_netcdf(store), got)


@pytest.mark.parametrize("group", [None, "ocean"])
def test_netcdf_sees_variables_that_xarray_added(local_store, group):
    native, store = generate(local_store, "groups")
    added = xarray.Dataset({"added": (("x", "new", "letters"), np.ones((2, 4, 3)))})
    added.to_zarr(writable(store), mode="a", group=group)
    got = tree_from_netcdf(store)
    assert_identical(got, tree_from_zarr(store))
    assert got[group or "/"]["added"].dims == ("x", "new", "letters")
    assert_identical(got["ocean/floor"].to_dataset(False), from_netcdf(native, group="ocean/floor"))


def test_netcdf_sees_arrays_that_zarr_python_resized(local_store):
    _, store = generate(local_store, "groups")
    profile = zarr.open_array(writable(store), path="profile", mode="r+")
    profile.resize((4,))
    profile[3] = 7
    profile.attrs["units"] = "m"
    zarr.open_array(writable(store), path="ocean/speed", mode="r+").resize((5, 2))
    with netCDF4.Dataset(store) as file:
        assert file["profile"].dimensions == ("level",)
        assert (file["profile"][:].tolist(), file["profile"].units) == ([4, 5, 6, 7], "m")
        assert len(file.dimensions["time"]) == 5


@pytest.mark.parametrize("steps", [3, 600])
def test_a_short_variable_keeps_its_extent_until_its_padding_is_written(local_store, steps):
    with netCDF4.Dataset(local_store, "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 1024)
        file.createVariable("long", "i1", "time")[:] = np.ones(steps)
        file.createVariable("short", "i4", ("time", "x"), chunksizes=(2, 1024))[0] = 1
    for row, extent in (0, 1), (1, steps), (steps - 1, steps):
        array = zarr.open_array(writable(local_store), path="short", mode="r+")
        assert array.shape == (steps, 1024)
        array[row, 5] = 8
        with h5py.File(local_store) as file:
            assert file["short"].shape == (extent, 1024)
            assert file["short"][row, 5] == 8
        array[row, 5] = array.fill_value


def test_plain_h5py_stores_open_in_xarray(store):
    with h5py.File(store, "w") as file:
        file["square"] = np.eye(3)
        file["row"] = np.arange(3)
        file["scalar"] = 1.5
        file["empty"] = np.zeros((0, 2))
        file.create_dataset("vectors", (2,), "(3,)f4")
        file.create_dataset("shrunk", (3,), "i4", chunks=(2,)).resize((1,))
        for name, length in ("a", 2), ("b", 4), ("inner/a", 5):
            file.create_dataset(name, (length, 3), "i4", maxshape=(None, 3))
    with h5py.File(store, "r+") as file:
        file["a"].resize(7, axis=0)
        assert not file["a"].attrs and len(file) == 9
    tree = tree_from_zarr(store)
    assert tree["square"].dims == ("dim_3", "dim_3_1")
    assert tree["a"].sizes == {"a_dim_0": 7, "dim_3": 3}
    assert tree["inner/a"].sizes == {"inner_a_dim_0": 5, "dim_3": 3}


def test_scales_and_labels_name_axes_and_no_name_has_two_lengths(store):
    with h5py.File(store, "w") as file:
        file.create_dataset("x", data=[1, 2, 3], maxshape=(None,)).make_scale()
        file["elsewhere/x"] = [1, 2]
        file["elsewhere/x"].make_scale()
        for name, length in ("a", 3), ("b", 4), ("c", 2), ("d", 5):
            file.create_dataset(name, (length, length), "i4").dims[1].label = "across"
        file["a"].dims[0].attach_scale(file["x"])
        file["b"].dims[0].attach_scale(file["x"])
        file["c"].dims[0].attach_scale(file["elsewhere/x"])
    assert names_of(store) == {
        "x": ("x",),
        "a": ("x", "across"),
        "b": ("dim_4", "across_4"),
        "c": ("x_2", "across_2"),
        "d": ("dim_5", "across_5"),
    }
    with h5py.File(store, "r+") as file:
        file["x"].resize((4,))
    assert [names_of(store)[name][0] for name in "ab"] == ["dim_3", "x"]
    assert from_zarr(store)["b"].coords["x"].values.tolist() == [1, 2, 3, 0]


def test_fill_values_are_spelt_as_xarray_wants(local_store):
    with netCDF4.Dataset(local_store, "w") as file:
        for name, kind, fill in (
            ("f", "f4", -999),
            ("i", "i2", -1),
            ("s", str, "?"),
            ("c", "S1", b"?"),
        ):
            file.createVariable(name, kind, fill_value=fill)
    stored = [json.loads(keys_of(local_store)[f"{name}/zarr.json"]) for name in "fisc"]
    assert [document.get("attributes", {}) for document in stored] == [
        {"_FillValue": "AAAAAAA4j8A="},
        {"_FillValue": -1},
        {},
        {},
    ]


def test_tensorstore_reads_the_dimension_names(local_store, run_tensorstore):
    run("ncgen", "-k", "nc4", "-o", local_store, SOURCES / "types.cdl")
    code = (
        "import json, sys, tensorstore\n"
        "spec = {'driver': 'zarr3', 'kvstore': json.loads(sys.argv[1])}\n"
        "print(*tensorstore.open(spec).result().domain.labels)"
    )
    assert run_tensorstore(code, json.dumps(tensorstore_keys(local_store, "square"))) == "m m_1\n"


def test_the_corpus_has_the_same_dimensions_in_netcdf_as_in_xarray(corpus, tmp_path):
    compared = 0
    for source in sorted(corpus.glob("zarr[23]/*/*")):
        try:
            expected = xarray.open_zarr(source, chunks=None, decode_cf=False, consolidated=False)
        except Exception:  # Most of the corpus has no dimension names.
            continue
        store = shutil.copytree(source, tmp_path / str(compared))
        with xarray.open_dataset(store, engine="netcdf4", decode_cf=False) as got:
            for name, variable in expected.variables.items():
                assert (got[name].dims, got[name].shape) == (variable.dims, variable.shape), source
                assert set(got[name].attrs) >= set(variable.attrs), source
        compared += 1
    assert compared >= 3


def test_dimensions_outlive_the_hints_of_any_group(tmp_path):
    checked = run(sys.executable, "-B", SOURCES / "random_wipes.py", tmp_path, 6).stdout
    assert int(checked) > 50
