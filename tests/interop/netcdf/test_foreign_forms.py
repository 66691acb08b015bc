"""What Zarr allows and netCDF does not: types of attributes, and things that would crash it."""

import json

import h5netcdf
import h5py
import netCDF4
import numpy as np
import pandas
import pytest
import xarray
import zarr
from harness import assert_is_store, native_file, run, store_file
from netcdf_tools import dump, from_zarr

pytestmark = pytest.mark.filterwarnings(
    "ignore:Consolidated metadata", "ignore::zarr.errors.UnstableSpecificationWarning"
)
versions = pytest.mark.parametrize("version", [2, 3])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.zarr"


def converted(store, name="copy.nc", connector="zarr"):
    run("h5zarr", "convert", "--verify", store, store.with_name(name), connector=connector)
    return store.with_name(name)


@versions
def test_ncrcat_joins_dates_that_have_different_units(tmp_path, version):
    months = [pandas.date_range(first, periods=2) for first in ("2020-01-01", "2021-02-01")]
    stores = [tmp_path / f"{i}.zarr" for i in range(3)]
    for time, store in zip(months, stores, strict=False):
        xarray.Dataset({"v": ("time", [1.0, 2.0])}, {"time": time}).to_zarr(
            store, zarr_format=version
        )
    run("ncrcat", *stores, connector="zarr unlimited=time")
    assert_is_store(stores[2])
    assert list(from_zarr(stores[2]).time.to_index()) == [*months[0], *months[1]]


def test_text_is_char_outside_python_and_str_inside(path):
    given = {"plain": "K", "empty": "", "accent": "°C", "object": {"a": 1}, "list": ["x"]}
    group = zarr.create_group(path, attributes=given)
    group.create_array("t", data=np.array([5], "M8[s]"))
    lines = ':plain = "K"', ':empty = ""', ':accent = "°C"', ':object = "{', 't:units = "seconds'
    copies = converted(path), converted(path, "copy.zarr")
    for text in dump(path), *map(dump, copies):
        assert all(f"\t{line}" in text for line in (*lines, 'string :list = "x"'))
    for text in (
        dump(path, connector="zarr text=string"),
        dump(converted(path, "asked.nc", "zarr text=string")),
    ):
        assert all(f"\tstring {line}" in text for line in lines)
    for file in h5py.File(path), native_file(converted(path, "copy.h5")):
        with file:
            assert [file.attrs[name] for name in ("plain", "empty", "accent")] == ["K", "", "°C"]
    with store_file(path, "r+", "text=char") as file:
        assert file.attrs["accent"] == "°C".encode()
        h5py.h5a.rename(file.id, b"object", b"renamed")
    assert zarr.open_group(path).attrs["renamed"] == {"a": 1}


@versions
def test_cf_attributes_have_the_type_of_their_variable_where_it_holds_them(path, version):
    cases = [
        ("f4", "missing_value", 1e20, "f4"),
        ("f4", "missing_value", [-999, 0.1], "f4"),
        ("f4", "missing_value", "NaN", "f4"),
        ("f4", "_FillValue", -99.9, "f4"),
        (">f4", "valid_range", [0, 0.1], "f4"),
        ("f8", "valid_min", 0, "f8"),
        ("i2", "_FillValue", [-9.0], "i2"),
        ("i2", "valid_max", 1e3, "i2"),
        ("i8", "missing_value", 2**63 - 1, "i8"),
        ("u1", "flag_values", [1], "u1"),
        ("u8", "flag_masks", [1, 2], "u8"),
        ("i2", "valid_range", [0.5, 9], "f8"),
        ("i1", "missing_value", 999, "i8"),
        ("f4", "valid_max", 1e300, "f8"),
        ("f4", "scale_factor", 0.1, "f8"),
    ]
    group = zarr.create_group(path, zarr_format=version)
    for i, (kind, name, value, _) in enumerate(cases):
        group.create_array(f"v{i}", shape=(2,), dtype=kind, attributes={name: value})
    with netCDF4.Dataset(path) as file:
        for i, (_, name, value, expected) in enumerate(cases):
            got = np.atleast_1d(file[f"v{i}"].getncattr(name))
            np.testing.assert_array_equal(got, np.array(value, expected, ndmin=1), strict=True)
    assert zarr.open_group(converted(path, "copy.zarr"))["v0"].attrs["missing_value"] == 1e20


@versions
def test_float16_is_float_to_netcdf_alone(path, version):
    values = np.array([280.5, -9999, 0.1], "f2")
    data = xarray.Dataset({"v": ("x", values, {"valid_max": 300.1})})
    data.to_zarr(path, zarr_format=version, encoding={"v": {"_FillValue": values[1]}})
    with h5py.File(path) as plain:
        assert plain["v"].dtype == plain["v"].attrs["valid_max"].dtype == "f2"
        for name in path, converted(path):
            with netCDF4.Dataset(name) as file:
                assert file["v"].dtype == file["v"].valid_max.dtype == "f4"
                assert file["v"][:].tolist() == [280.5, None, values[2]]
    assert "v = 280.5, _, 0.09997559 ;" in dump(path)
    with native_file(converted(path, "copy.h5")) as file:
        assert file["v"].dtype == "f2"
    with netCDF4.Dataset(path, "a") as file:
        file["v"][0] = 1.1
    assert zarr.open_group(path)["v"][0] == np.float16(1.1)


@versions
def test_text_with_a_fill_value_reads_in_netcdf(path, version):
    group = zarr.create_group(path, zarr_format=version)
    named = {"attributes": {"_ARRAY_DIMENSIONS": ["x"]}} if version == 2 else {}
    kinds = {"a": "S1", "b": "S20", "c": "U3", "d": str}
    for name, kind in kinds.items():
        fill = b"?" if name in "ab" else "?"
        group.create_array(name, shape=(3,), chunks=(1,), dtype=kind, fill_value=fill, **named)
        group[name][0] = "z"
    run("nccopy", path, path.with_name("other.zarr"))
    # Zarr 2's fill value is also the mask.
    rest = "_, _" if version == 2 else '"?", "?"'
    for text in dump(path), dump(converted(path)), dump(path.with_name("other.zarr")):
        assert 'a = "z??" ;' in text
        assert all(f'{name} = "z", {rest} ;' in text for name in "bcd")
    with h5py.File(path) as file:
        assert file["b"].fillvalue == b"?"


@versions
@pytest.mark.parametrize(("kind", "new"), [("U3", "éßü"), ("S3", "xyz")])
def test_netcdf_writes_text_of_fixed_length(path, version, kind, new):
    xarray.Dataset({"v": ("x", np.array(["a", "bcd", ""], kind))}).to_zarr(
        path, zarr_format=version
    )
    with netCDF4.Dataset(path, "a") as file:
        file["v"][0] = new
    with pytest.raises(RuntimeError), netCDF4.Dataset(path, "a") as file:
        file["v"][1] = "long"
    expected = [new, "bcd", ""]
    np.testing.assert_array_equal(zarr.open_group(path)["v"], np.array(expected, kind), strict=True)
    with netCDF4.Dataset(path) as file:
        assert file["v"][:].tolist() == expected
    assert from_zarr(converted(converted(path), "back.zarr")).v.values.tolist() == expected


@versions
def test_the_fill_value_that_xarray_gave_characters_has_their_type(path, version):
    data = xarray.Dataset({"v": ("x", np.array([b"1", b" "]))})
    data.to_zarr(path, zarr_format=version, encoding={"v": {"_FillValue": b" "}})
    run("nccopy", path, path.with_name("copy.nc"))
    assert '\tv:_FillValue = " " ;' in dump(path.with_name("copy.nc"))


@versions
def test_no_attribute_keeps_netcdf_from_the_others(path, version):
    shown = {"grid": [[1, 2], [3, 4]], "hollow": [[]], "names": [["a"], ["b"]]}
    misleading = {
        "_Netcdf4Coordinates": [7, 8],
        "_nc3_strict": 1,
        "_QuantizeBitRoundNumberOfSignificantBits": [1] * 99,
        "n" * 300: 1,
    }
    given = shown | misleading | {"flag": True}
    leaf = xarray.Dataset({"v": ("x", [1, 2], given), "s": ((), 3, given)})
    tree = xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=given), "/a/b": leaf})
    tree.to_zarr(path, zarr_format=version)
    assert "v = 1, 2 ;" in dump(path)
    assert zarr.open_group(converted(path, "copy.zarr"))["a/b/v"].attrs["grid"] == shown["grid"]
    with netCDF4.Dataset(path) as file:
        for holder in file, file["a/b/v"], file["a/b/s"]:
            got = holder.__dict__
            assert got.pop("flag") == 1
            assert {name: json.loads(text) for name, text in got.items()} == shown
    with h5py.File(path) as file:
        assert file.attrs["grid"].tolist() == shown["grid"] and set(file.attrs) == set(given)


@versions
def test_netcdf_gets_names_that_it_can_look_up(path, version):
    given = {"e\u0301": 1, " pad": 2, "\u212b": 3, "\xc5": 4, "a\0b": 5, "@id": 6}
    xarray.Dataset({"v": ("x", [1, 2], given)}, attrs=given).to_zarr(path, zarr_format=version)
    assert "v:_pad = 2LL ;" in dump(path)
    with netCDF4.Dataset(path, "a") as file:
        assert file.__dict__ == file["v"].__dict__ == {"\xe9": 1, "_pad": 2, "\xc5": 4, "@id": 6}
        file["v"].units = "K"
    assert given.items() < dict(zarr.open_group(path)["v"].attrs).items()
    with h5py.File(path) as file:
        assert (file.attrs["e\u0301"], file.attrs[" pad"]) == (1, 2)


def test_netcdf_reads_the_matrices_and_float16_that_h5py_stored(local_store):
    with h5py.File(local_store, "w") as file:
        file["v"] = np.array([1.5], "f2")
        file["v"].attrs["grid"] = np.eye(2, dtype="f2")
        file.create_dataset("text", (1,), "S20", fillvalue=b"none")
    assert_is_store(local_store)
    text = dump(local_store)
    for line in "v:grid = 1.f, 0.f, 0.f, 1.f ;", "v = 1.5 ;", 'text = "none" ;':
        assert line in text


@pytest.mark.parametrize("opener", [netCDF4.Dataset, h5netcdf.File])
def test_a_number_that_netcdf_adds_is_no_list(path, opener):
    zarr.create_group(path)
    with opener(path, "a") as file:
        if opener is h5netcdf.File:
            file.attrs["version"] = 2
        else:
            file.version = 2
    assert zarr.open_group(path).attrs["version"] == 2
