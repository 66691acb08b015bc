"""What fill values, enums and codec settings mean to a reader that knows nothing of the hints."""

import json

import h5py
import hdf5plugin  # noqa: F401
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from harness import assert_is_store, native_file, run, run_python, store_file
from stores import keys_of, read_array, readable, writable

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


@pytest.fixture
def path(tmp_path):
    """No container has a part in any of this."""
    return tmp_path / "a.zarr"


@pytest.fixture(params=[3, 2])
def format(request):
    return request.param


def create(path, format):
    return store_file(path, "w", f"format={format} chunks=exact")


def document(path, name, format):
    return json.loads(keys_of(path)[f"{name}/{'zarr.json' if format == 3 else '.zarray'}"])


def convert(source, path, format):
    run("h5zarr", "convert", source, path, "--verify", "--format", format)


@pytest.mark.parametrize(
    ("dtype", "missing"),
    [("f4", np.float32(-9999)), (">i2", -9999), ("f4", -999.5), ("f8", np.nan), ("c8", 1 - 2j)],
)
def test_fill_value_follows_an_attribute_that_is_set_last(path, format, dtype, missing):
    with create(path, format) as file:
        file.create_dataset("a", data=np.array([0, missing, 3], dtype), chunks=(2,))
        file.flush()
        file["a"].attrs["_FillValue"] = missing
    np.testing.assert_equal(read_array(path, "a").fill_value, np.array(missing, dtype)[()])
    assert np.isnan(xr.open_zarr(readable(path)).a.values).tolist() == [False, True, False]
    with h5py.File(path) as file:
        assert file["a"].fillvalue == 0
        np.testing.assert_equal(file["a"].attrs["_FillValue"], missing)


def test_a_missing_chunk_keeps_its_value(path, format):
    with create(path, format) as file:
        file.create_dataset("a", (4,), "i4", chunks=(2,), fillvalue=7)[:2] = 1
        file["a"].attrs["_FillValue"] = -1
    assert read_array(path, "a")[:].tolist() == [1, 1, 7, 7]
    with h5py.File(path, "r+") as file:
        file["a"][2] = 2
    assert read_array(path, "a").fill_value == -1
    assert read_array(path, "a")[:].tolist() == [1, 1, 2, 7]
    with h5py.File(path, "r+") as file:
        del file["a"].attrs["_FillValue"]
    assert read_array(path, "a").fill_value == 7


@pytest.mark.parametrize("lengths", [[6], [1, 6]])
def test_a_resized_dataset_has_its_own_fill_value_again(path, format, lengths):
    with create(path, format) as file:
        file.create_dataset("a", data=[1, 1, 1], maxshape=(None,), chunks=(2,), fillvalue=7)
        file["a"].attrs["_FillValue"] = -1
    expected = [1] * min(3, *lengths) + [7] * (6 - min(3, *lengths))
    with h5py.File(path, "r+") as file:
        assert file["a"].fillvalue == 7
        for length in lengths:
            file["a"].resize((length,))
        assert file["a"][:].tolist() == expected
    assert read_array(path, "a")[:].tolist() == expected


def test_a_chunk_that_zarr_python_has_dropped_keeps_its_value(path, format):
    with create(path, format) as file:
        file.create_dataset("a", data=[1, 1, 1, 1], maxshape=(None,), chunks=(2,))
        file["a"].attrs["_FillValue"] = -1
    zarr.open_array(writable(path), path="a")[:2] = -1
    with h5py.File(path, "r+") as file:
        file["a"].resize((5,))
    with h5py.File(path) as file:
        assert file["a"][:4].tolist() == [-1, -1, 1, 1]


def test_datasets_that_are_stored_before_the_close_follow_too(path):
    with create(path, 3) as file:
        for number in range(300):
            file.create_dataset(f"a{number}", data=[0]).attrs["_FillValue"] = number
    assert [document(path, f"a{n}", 3)["fill_value"] for n in (1, 150, 299)] == [1, 150, 299]


VARIABLES = """
import sys, netCDF4
with netCDF4.Dataset(sys.argv[1], "w") as file:
    file.createDimension("t", None)
    file.createVariable("t", "i4", "t")[:] = range(4)
    file.createVariable("count", "i8", "t")[:] = [0, 1, 2, 2**62 + 1]
    file.createVariable("name", str, "t")[0] = "one"
    flag = file.createEnumType("i1", "flag", {"FALSE": 0, "TRUE": 1})
    file.createVariable("good", flag, "t")[:2] = [0, 1]
    file.set_fill_off()
    file.createVariable("rain", "f4", "t", fill_value=-999)[:2] = [0, 6]
    for kind in sys.argv[2:]:
        file.createVariable(kind, kind, "t")[:2] = [0, 6]
"""
NUMBERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


@pytest.mark.parametrize("converts", [False, True])
def test_unwritten_elements_of_netcdf_variables(path, tmp_path, format, converts):
    if converts:
        run_python(VARIABLES, tmp_path / "a.nc", *NUMBERS, connector=None)
        convert(tmp_path / "a.nc", path, format)
    else:
        run_python(VARIABLES, path, *NUMBERS, connector=f"zarr format={format}")
    assert_is_store(path, format=format)
    for kind in NUMBERS:
        fill = np.array(netCDF4.default_fillvals[kind], kind).item()
        assert read_array(path, kind)[:].tolist() == [0, 6, fill, fill]
    assert read_array(path, "good")[:].tolist() == [0, 1, -127, -127]
    data = xr.open_zarr(readable(path))
    np.testing.assert_equal(data.rain.values, [0, 6, np.nan, np.nan])
    assert data["count"].values.tolist() == [0, 1, 2, 2**62 + 1]
    assert data.name.values.tolist() == ["one", "", "", ""]
    with netCDF4.Dataset(path) as file:
        assert file["good"][:].tolist() == [0, 1, None, None]


def test_strings_that_native_hdf5_never_wrote_are_empty(path, tmp_path, format):
    with native_file(tmp_path / "a.h5", "w") as file:
        file.create_dataset("converted", (3,), h5py.string_dtype())[1] = "one"
    convert(tmp_path / "a.h5", path, format)
    with h5py.File(tmp_path / "a.h5") as source, h5py.File(path, "r+") as file:
        source.copy("converted", file, "copied")
        file.create_dataset("new", (3,), h5py.string_dtype(), chunks=(1,))[1] = "one"
    for name in "converted", "copied", "new":
        assert read_array(path, name)[:].tolist() == ["", "one", ""]
    repacked = tmp_path / "b.zarr"
    run("h5repack", tmp_path / "a.h5", repacked, connector=f"zarr format={format}")
    assert read_array(repacked, "converted")[:].tolist() == ["", "one", ""]
    run("h5diff", tmp_path / "a.h5", repacked)


def test_zero_is_not_the_fill_value_of_what_nccopy_writes(path, tmp_path, format):
    source = tmp_path / "a.nc"
    with netCDF4.Dataset(source, "w", format="NETCDF3_64BIT_DATA") as file:
        file.createDimension("x", 2)
        for kind in NUMBERS:
            file.createVariable(kind, kind, "x")[:] = [0, 6]
    run("nccopy", "-k", "nc4", source, path, connector=f"zarr format={format}")
    for kind in NUMBERS:
        fill = np.array(netCDF4.default_fillvals[kind], kind).item() if format == 3 else None
        assert document(path, kind, format)["fill_value"] == pytest.approx(fill, rel=1e-7)
        assert read_array(path, kind)[:].tolist() == [0, 6]


@pytest.mark.parametrize(
    ("dtype", "bits", "spelling"),
    [
        ("<f2", "01fe", "NaN"),
        (">f4", "ffc00123", "NaN"),
        ("<f8", "a20700000000f87f", "NaN"),
        ("<c8", "0000c0ff0000803f", ["NaN", 1]),
    ],
)
def test_any_nan_is_spelt_alike_and_keeps_its_bits(path, format, dtype, bits, spelling):
    fill = np.frombuffer(bytes.fromhex(bits), dtype)
    with create(path, format) as file:
        file.create_dataset("a", (2,), dtype, fillvalue=fill)
    assert document(path, "a", format)["fill_value"] == spelling
    with h5py.File(path) as file:
        assert file["a"][:].tobytes().hex() == bits * 2


def test_an_enum_is_bool_unless_its_fill_value_is_neither(path, format):
    flag = h5py.enum_dtype({"FALSE": 0, "TRUE": 1}, "u1")
    record = np.dtype([("flag", flag), ("size", "<i2")])
    with create(path, format) as file:
        for name, dtype, fill in [("yes", flag, 1), ("neither", flag, 255), ("r", record, (9, 5))]:
            properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            properties.set_fill_value(np.array(fill, dtype))
            kind = h5py.h5t.py_create(dtype, logical=True)
            h5py.h5d.create(file.id, name.encode(), kind, h5py.h5s.create_simple((1,)), properties)
    assert read_array(path, "yes")[:].dtype == bool
    assert read_array(path, "neither")[:].tolist() == [255]
    assert read_array(path, "r")[:].tolist() == [(9, 5)]
    with h5py.File(path) as file:
        assert file["neither"].id.get_type().get_member_name(1) == b"TRUE"


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("selection", [np.s_[: 2**17], np.s_[5:6]])
def test_a_bool_becomes_an_integer_when_it_holds_another_value(
    path, format, compression, selection
):
    values = np.ones(2**17, "i1")
    with create(path, format) as file:
        file.create_dataset(
            "a", data=values.view(bool), compression=compression, maxshape=(None,), chunks=(2**16,)
        )
        file.create_dataset("r", data=values[:2].view([("n", "i1"), ("flag", "?")]))
    assert read_array(path, "a").dtype == bool
    values[5] = -127
    with h5py.File(path, "r+") as file:
        file["a"].resize((2**18,))
        file["a"][selection] = values.view(bool)[selection]
        file["r"][:] = np.array([1, 2], "i1").view(file["r"].dtype)
    np.testing.assert_array_equal(read_array(path, "a")[: 2**17], values, strict=True)
    assert read_array(path, "r")[:].tolist() == [(1, 2)]
    with h5py.File(path) as file:
        assert (file["a"].dtype, file["a"][: 2**17].tobytes()) == (bool, values.tobytes())


def narrow(base, precision, offset=0, pad=h5py.h5t.PAD_ZERO):
    kind = base.copy()
    kind.set_precision(precision)
    kind.set_offset(offset)
    kind.set_pad(pad, pad)
    return kind


def bytes_of(dataset):
    kind = dataset.id.get_type()
    elements = np.zeros(dataset.shape, f"V{kind.get_size()}")
    dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, elements, kind)
    return elements.tobytes()


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (narrow(h5py.h5t.STD_U8LE, 2), [0, 1, 3, 2]),
        (narrow(h5py.h5t.STD_I16BE, 12), [-2048, -1, 2047, -5]),
        (narrow(h5py.h5t.STD_I32LE, 17, 4, h5py.h5t.PAD_ONE), [-65536, 3, 65535, -5]),
        (narrow(h5py.h5t.STD_U64LE, 63, 1), [0, 3, 2**63 - 1, 5]),
    ],
)
def test_integers_of_reduced_precision_are_integers(path, tmp_path, format, kind, values):
    record = h5py.h5t.create(h5py.h5t.COMPOUND, 16)
    record.insert(b"n", 0, kind)
    record.insert(b"x", 8, h5py.h5t.IEEE_F64LE)
    records = np.array([(value, 0.5) for value in values], [("n", "i8"), ("x", "f8")])

    def write(file):
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_fill_value(np.array(values[-1]))
        space = h5py.h5s.create_simple((4,))
        h5py.h5d.create(file.id, b"a", kind, space, properties)
        file["a"][:3] = values[:3]
        h5py.h5d.create(file.id, b"r", record, space).write(space, space, records)
        h5py.h5a.create(file.id, b"n", kind, space).write(np.array(values))

    with create(path, format) as file, native_file(tmp_path / "a.h5", "w") as native:
        write(file)
        write(native)
    assert read_array(path, "a")[:].tolist() == values
    assert read_array(path, "r")[:].tolist() == records.tolist()
    assert zarr.open_group(readable(path), mode="r").attrs["n"] == values
    with h5py.File(path) as file, native_file(tmp_path / "a.h5") as native:
        assert file["a"].id.get_type() == kind
        assert bytes_of(file["a"]) == bytes_of(native["a"])
        assert file["r"][:].tolist() == records.tolist()
        assert file.attrs["n"].tolist() == values


def test_a_factor_of_r_is_an_integer(path, format):
    kind = h5py.h5t.enum_create(narrow(h5py.h5t.STD_U16LE, 9))
    for name, value in (b"low", 1), (b"high", 300):
        kind.enum_insert(name, value)
    space = h5py.h5s.create_simple((2,))
    values = np.array([300, 1], "<u2")
    with create(path, format) as file:
        h5py.h5d.create(file.id, b"a", kind, space).write(space, space, values, kind)
    assert read_array(path, "a")[:].tolist() == [300, 1]
    with h5py.File(path) as file:
        assert file["a"].id.get_type() == kind
        assert bytes_of(file["a"]) == values.tobytes()


# The ranges of zarr-specs for gzip and blosc, and of zarr-extensions for zstd.
@pytest.mark.parametrize(
    ("number", "key", "allowed"),
    [(1, "level", range(10)), (32015, "level", range(-131072, 23)), (32001, "clevel", range(10))],
)
def test_any_filter_values_give_valid_settings(path, number, key, allowed):
    levels = [0, 23, 2**31 - 1, 2**31, 2**32 - 1]
    with create(path, 3) as file:
        for level in levels:
            properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            properties.set_chunk((4,))
            properties.set_filter(number, h5py.h5z.FLAG_OPTIONAL, (level,) * 7)
            file.create_dataset(str(level), data=np.arange(4), dcpl=properties)
    for level in levels:
        assert document(path, level, 3)["codecs"][1]["configuration"][key] in allowed
        assert read_array(path, str(level))[:].tolist() == [0, 1, 2, 3]
