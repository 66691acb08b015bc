"""Everyday programs of the libraries above HDF5: pandas, netCDF and xarray."""

from importlib import import_module

import numpy as np
from program import PAGE, program
from programs_h5py import noise

# pandas opens nothing but a regular file.
ONE_FILE = ("zip",)


def trades(count):
    columns = {"price": noise(count, dtype="f8"), "size": np.arange(count) % 1000}
    return import_module("pandas").DataFrame(columns | {"venue": np.arange(count) % 7})


def open_netcdf(path, mode="r", **dimensions):
    file = import_module("netCDF4").Dataset(path, mode)
    for name, length in dimensions.items():
        file.createDimension(name, length)
    return file


@program(containers=ONE_FILE)
def pandas_frames(folder, sizes):
    frame, keys = trades(50_000), [f"day{at}" for at in range(sizes.times(20))]
    yield
    for key in keys:
        frame.to_hdf(folder("trades"), key=key)
    found = [import_module("pandas").read_hdf(folder("trades"), key) for key in keys]
    yield
    assert found[-1].equals(frame)


@program(containers=ONE_FILE)
def pandas_table(folder, sizes):
    frame, count = trades(5000), sizes.times(20)
    yield
    with import_module("pandas").HDFStore(folder("trades"), "w") as store:
        for _ in range(count):
            store.append("trades", frame, data_columns=["venue"])
        found = store.select("trades", "venue == 3")
    yield
    assert len(found) == count * (frame.venue == 3).sum()


@program()
def netcdf_model(folder, sizes):
    fields = noise(sizes.times(50), 90, 180)
    yield
    with open_netcdf(folder("model"), "w", time=None, lat=90, lon=180) as file:
        time = file.createVariable("time", "f8", "time")
        variables = [file.createVariable(f"v{n}", "f4", ("time", "lat", "lon")) for n in range(12)]
        for step, field in enumerate(fields):
            time[step] = step
            for variable in variables:
                variable[step] = field
            file.sync()
    yield 14 * len(fields) * [PAGE]
    with open_netcdf(folder("model")) as file:
        assert np.array_equal(file["v11"][:], fields)


@program()
def netcdf_stations(folder, sizes):
    readings = noise(sizes.times(4000), 20)
    yield
    with open_netcdf(folder("stations"), "w", time=None, station=20) as file:
        variable = file.createVariable("rain", "f4", ("time", "station"))
        for shift in range(4):
            variable[shift : len(readings) : 4] = readings[shift::4]
    yield
    with open_netcdf(folder("stations")) as file:
        assert np.array_equal(file["rain"][:], readings)


@program()
def netcdf_daily_files(folder, sizes):
    maps = noise(sizes.times(60), 90, 180)
    for day, values in enumerate(maps):
        with open_netcdf(folder(f"day{day}"), "w", lat=90, lon=180) as file:
            for name in ("tas", "pr", "psl"):
                file.createVariable(name, "f4", ("lat", "lon"), zlib=True)[:] = values
                file[name].setncatts({"units": "1", "long_name": name})
    yield
    series = []
    for day in range(len(maps)):
        with open_netcdf(folder(f"day{day}")) as file:
            series.append(file["tas"][45, 90])
    yield
    assert np.array_equal(series, maps[:, 45, 90])


@program()
def xarray_round_trip(folder, sizes):
    xarray, values = import_module("xarray"), noise(sizes.times(100), 90, 180)
    variables = {f"v{at}": (("time", "lat", "lon"), values, {"units": "K"}) for at in range(10)}
    dataset = xarray.Dataset(variables, {"time": np.arange(len(values)), "lat": np.arange(90.0)})
    yield
    dataset.to_netcdf(folder("climate"), engine="netcdf4")
    found = xarray.load_dataset(folder("climate"), engine="netcdf4")
    yield
    assert found.identical(dataset)
