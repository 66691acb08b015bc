"""Daily files as archives really have them, and xarray.concat as the judge of what joins them."""

import tempfile
from contextlib import contextmanager

import netCDF4
import numpy as np
import xarray
from harness import BUILD, run
from stores import readable

TIMES = xarray.coders.CFDatetimeCoder(use_cftime=True)


def h5zarr(*words, **options):
    return run(BUILD / "bin" / "h5zarr", *words, **{"connector": None, **options})


def refusal(*words, **options):
    result = h5zarr(*words, check=False, **options)
    assert result.returncode == 1, result.stdout + result.stderr
    return result.stderr


def join(sources, store, *words, dimension="time"):
    h5zarr("convert", *sources, store, "--append-dim", dimension, "--verify", *words)


@contextmanager
def new_netcdf(path):
    """A native file, though this process has the connector: that leaves the core driver alone."""
    file = netCDF4.Dataset(path.name, "w", memory=0)
    yield file
    path.write_bytes(file.close())


def write(path, unlimited="time", attributes=None, **variables):
    """Each variable is its dimensions, its elements as they are stored, and any attributes."""
    with new_netcdf(path) as file:
        file.setncatts(attributes or {})
        for name, (dimensions, elements, *rest) in variables.items():
            elements, own = np.asarray(elements), dict(*rest)
            for dimension, length in zip(dimensions.split(), elements.shape, strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, None if dimension == unlimited else length)
            kind = str if elements.dtype.kind == "U" else elements.dtype
            fill = own.pop("_FillValue", None)
            variable = file.createVariable(name, kind, dimensions.split(), fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable[...] = elements.astype(object) if kind is str else elements
            variable.setncatts(own)
    return path


def xarray_day(path, day):
    """Each file counts time from its own first step, and no dimension is unlimited."""
    values = np.random.default_rng(day).random((2, 3))
    values[0, day % 3] = np.nan
    times = np.datetime64("2020-02-27", "ns") + np.array([24 * day, 24 * day + 12], "m8[h]")
    dataset = xarray.Dataset(
        {"rain": (("time", "site"), values, {"units": "mm"}), "wet": ("time", [True, day % 2 > 0])},
        {"time": times, "site": ["a", "bé", "ccc"], "height": 2.0},
    )
    with new_netcdf(path) as file:
        dataset.dump_to_store(xarray.backends.NetCDF4DataStore(file))
    return path


def era5_day(path, day):
    """Each file packs its own range into shorts."""
    shorts = np.random.default_rng(day).integers(-32766, 32767, (4, 3, 5)).astype("i2")
    shorts[1, 1, day % 5] = -32767
    packing = {"scale_factor": 0.0011 + day / 9e4, "add_offset": 270.3 + day, "units": "K"}
    masks = {"_FillValue": np.int16(-32767), "missing_value": np.int16(-32767)}
    clock = {"units": "hours since 1900-01-01 00:00:00.0", "calendar": "gregorian"}
    return write(
        path,
        time=("time", np.int32(1051896 + 24 * day + 6 * np.arange(4)), clock),
        latitude=("latitude", np.float32([10, 0, -10]), {"units": "degrees_north"}),
        t2m=("time latitude longitude", shorts, packing | masks),
    )


def wrf_day(path, day):
    """The dimension has no coordinate, and the times are characters."""
    text = "".join(f"2021-03-{day + 1:02}_{hour}:00:00" for hour in ("00", "12"))
    return write(
        path,
        unlimited="Time",
        Times=("Time DateStrLen", np.frombuffer(text.encode(), "S1").reshape(2, 19)),
        T2=("Time south_north", np.float32(np.random.default_rng(day).random((2, 3)))),
    )


def cmip_day(path, day):
    """The bounds take their units from the time, and the files start on the 29th of February."""
    clock = {
        "units": f"days since {2000 - day}-02-29",
        "calendar": "360_day",
        "bounds": "time_bnds",
    }
    masks = {"_FillValue": np.float32(1e20), "missing_value": np.float32(1e20)}
    return write(
        path,
        time=("time", [361 * day + 0.5], clock),
        time_bnds=("time bnds", [[361.0 * day, 361 * day + 1]]),
        height=("", 2.0, {"units": "m"}),
        tas=("time lat", np.float32([[280 + day, 1e20]]), masks | {"coordinates": "height"}),
    )


KINDS = {"xarray": xarray_day, "era5": era5_day, "wrf": wrf_day, "cmip": cmip_day}


def load(path, **options):
    with xarray.open_dataset(path, engine="netcdf4", decode_times=TIMES, **options) as dataset:
        return dataset.load()


def concatenated(sources, dimension="time", **options):
    parts = [load(source, **options) for source in sources]
    return xarray.concat(
        parts, dimension, data_vars="minimal", coords="minimal", compat="equals", join="exact"
    )


@contextmanager
def netcdf_name(store):
    with tempfile.TemporaryDirectory() as folder:
        h5zarr("link", store, f"{folder}/a.nc")
        yield f"{folder}/a.nc"


def assert_reads_as(store, sources, dimension="time", **options):
    assert_equals(store, concatenated(sources, dimension, **options), **options)


def assert_equals(store, expected, **options):
    """Through zarr-python, and through netCDF and the connector."""
    result = xarray.open_zarr(readable(store), chunks=None, decode_times=TIMES, **options)
    xarray.testing.assert_equal(result, expected)
    with netcdf_name(store) as name:
        xarray.testing.assert_equal(load(name, **options), expected)


def netcdf_values(store, variable):
    """With netCDF4's own masking, which also goes by the valid range."""
    with netcdf_name(store) as name, netCDF4.Dataset(name) as file:
        return file[variable][...].tolist()
