"""A join keeps meaning: it reads as xarray.concat of its sources does, or is refused."""

import cftime
import numpy as np
import pytest
import xarray
from archives import (
    assert_equals,
    assert_reads_as,
    concatenated,
    h5zarr,
    join,
    load,
    netcdf_values,
    new_netcdf,
    refusal,
    wrf_day,
    write,
    xarray_day,
)
from stores import read_array, read_group

pytestmark = pytest.mark.filterwarnings("ignore:.*(Consolidated metadata|V3 specification)")

DAYS = {"units": "days since 2000-01-01"}


def series(folder, *files):
    """Each file is its variables. One with no time gets a step of its own."""
    return [
        write(folder / f"{number}.nc", **{"time": ("time", [float(number)], DAYS), **variables})
        for number, variables in enumerate(files)
    ]


def joined(folder, *files):
    sources = series(folder, *files)
    join(sources, folder / "a.zarr")
    assert_reads_as(folder / "a.zarr", sources)
    return read_group(folder / "a.zarr")


def refused(folder, *files):
    message = refusal("convert", *series(folder, *files), folder / "a.zarr", "--append-dim=time")
    assert not list(folder.glob("a.zarr*"))
    return message.replace(f"{folder}/", "")


@pytest.mark.parametrize("sign", [1, -1])
def test_sources_are_put_in_the_order_of_their_coordinate(tmp_path, sign):
    steps = [[1, 2], [10], [], [3, 4]]
    sources = [
        write(
            tmp_path / f"{number}.nc",
            attributes={"history": f"file {number}"},
            time=("time", sign * np.int32(values), DAYS),
            v=("time", np.float32(values)),
        )
        for number, values in enumerate(steps)
    ]
    join([sources[i] for i in (2, 1, 3, 0)], tmp_path / "a.zarr")
    assert_reads_as(tmp_path / "a.zarr", [sources[i] for i in (0, 3, 1)])
    assert read_group(tmp_path / "a.zarr").attrs["history"] == "file 0"


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ([1, 2], "1.nc repeats 0.nc in /time"),
        ([2, 3], "1.nc overlaps 0.nc in /time"),
        ([4, 3], "1.nc does not match 0.nc: /time runs the other way"),
        ([3, 3], "1.nc: /time: it repeats at [1]"),
        ([3, 5, 4], "1.nc: /time: it is out of order at [2]"),
        ([3, np.nan], "1.nc: /time: it has no value at [1]"),
    ],
)
def test_steps_that_have_no_one_order_are_refused_by_name(tmp_path, second, cause):
    assert cause in refused(tmp_path, {"time": ("time", [1, 2])}, {"time": ("time", second)})


def test_labels_keep_their_order_and_may_not_repeat(tmp_path):
    joined(tmp_path, {"time": ("time", ["z", "b"])}, {"time": ("time", ["a"])})
    (folder := tmp_path / "again").mkdir()
    cause = refused(folder, {"time": ("time", ["z", "b"])}, {"time": ("time", ["a", "z"])})
    assert "repeats a value of /time" in cause and "0.nc" in cause and "1.nc" in cause


def test_a_dimension_with_no_coordinate_keeps_the_order_given_and_gets_none(tmp_path):
    sources = [write(tmp_path / f"{n}.nc", unlimited=None, v=("obs", [n, n])) for n in (2, 1)]
    join(sources, tmp_path / "a.zarr", dimension="obs")
    assert_reads_as(tmp_path / "a.zarr", sources, "obs")
    assert list(read_group(tmp_path / "a.zarr")) == ["v"]


def test_wrfs_times_do_not_choose_the_order_but_may_not_repeat(tmp_path):
    sources = [wrf_day(tmp_path / f"{n}.nc", day) for n, day in enumerate([1, 0, 1])]
    cause = refusal("convert", *sources, tmp_path / "a.zarr", "--append-dim=Time")
    assert f"2.nc repeats {sources[0]} in /Times" in cause
    join(sources[:2], tmp_path / "a.zarr", dimension="Time")
    assert_reads_as(tmp_path / "a.zarr", sources[:2], "Time")


@pytest.mark.parametrize(
    "calendars",
    [
        ("standard", "gregorian"),
        ("proleptic_gregorian", "proleptic_gregorian"),
        ("julian", "Julian"),
        ("noleap", "365_day"),
        ("all_leap", "366_day"),
        ("360_day", "360_day"),
    ],
)
def test_times_and_their_bounds_are_rebased_in_every_calendar(tmp_path, calendars):
    units = [
        "days since 1500-2-28",
        "hours since 0001-01-01 00:00:00",
        "minutes since 1900-03-01T06:30:00Z",
        "seconds since 2100-03-01 00:00:00.5 +02:00",
    ]
    files = []
    for number, unit in enumerate(units):
        calendar = calendars[number % 2]
        date = cftime.datetime(1580 + 200 * number, 3, 1, calendar=calendar.lower())
        value = int(cftime.date2num(date, unit, calendar))
        clock = {"units": unit, "calendar": calendar, "bounds": "edges"}
        files.append({"time": ("time", [value], clock), "edges": ("time n", [[value, value + 1]])})
    group = joined(tmp_path, *files)
    assert group["time"].attrs["units"] == "milliseconds since 1500-2-28"
    assert "units" not in group["edges"].attrs


@pytest.mark.parametrize(
    ("kind", "value", "unit", "result"),
    [
        ("i2", 3, "days since 2000-02-01", ("int16", "days")),
        ("i2", 3, "days since 2100-01-01", ("int64", "days")),
        ("i4", 12, "hours since 2000-01-02", ("int32", "hours")),
        ("i4", 1, "seconds since 2090-01-01", ("int64", "seconds")),
        ("f4", 2**-10, "days since 2100-01-01", ("float64", "days")),
        ("f8", 1 / 24, "days since 2100-01-01", ("float64", "hours")),
    ],
)
def test_a_time_gets_the_type_and_step_that_hold_it_exactly(tmp_path, kind, value, unit, result):
    files = [(0, DAYS), (value, {"units": unit})]
    time = joined(tmp_path, *({"time": ("time", np.array([v], kind), u)} for v, u in files))["time"]
    assert (time.dtype.name, time.attrs["units"].split()[0]) == result


def test_an_epoch_is_read_in_each_spelling(tmp_path):
    epochs = ["20000101", "2000/01/02", "2000-1-3 0:00:00 0:00", "2000-01-04T02:00+02:00"]
    files = [{"time": ("time", [6], {"units": f"hours since {epoch}"})} for epoch in epochs]
    join(series(tmp_path, *files), tmp_path / "a.zarr")
    assert read_array(tmp_path / "a.zarr", "time")[:].tolist() == [6, 30, 54, 78]


def test_durations_are_told_apart_below_a_nanosecond(tmp_path):
    joined(tmp_path, *({"time": ("time", [n * 1e-12, n * 2e-12], {"units": "s"})} for n in (1, 3)))


def test_the_two_gregorian_calendars_agree_since_1582(tmp_path):
    def files(year):
        late = {"units": f"days since {year}-01-01", "calendar": "proleptic_gregorian"}
        return {"time": ("time", [0], {"units": "days since 1400-01-01"})}, {
            "time": ("time", [0], late)
        }

    assert "before October 1582" in refused(tmp_path, *files(1500))
    join(series(tmp_path, *files(1600)), tmp_path / "a.zarr")
    days = cftime.date2num(cftime.datetime(1600, 1, 1), "days since 1400-01-01")
    assert read_array(tmp_path / "a.zarr", "time")[:].tolist() == [0, days]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (DAYS, DAYS | {"calendar": "noleap"}, "calendar differs: noleap, not standard"),
        ({"units": "months since 2000-01"}, {"units": "months since 2001-01"}, "units differs"),
        ({"units": "ns since 1000-01-01"}, {"units": "ns since 2000-01-01"}, "out of range"),
        ({"units": "K"}, {"units": "degC"}, 'units differs: "degC", not "K"'),
        ({"units": "m s-1"}, {"units": "ms-1"}, "units differs"),
        ({"units": "K"}, {}, "units differs"),
        ({"flag_meanings": "good bad"}, {"flag_meanings": "bad good"}, "flag_meanings differs"),
        ({"flag_masks": [1, 2]}, {"flag_masks": [1, 4]}, "flag_masks differs"),
        ({"cell_methods": "time: mean"}, {"cell_methods": "time: sum"}, "cell_methods differs"),
    ],
)
def test_attributes_that_change_meaning_are_refused(tmp_path, first, second, cause):
    message = refused(tmp_path, {"v": ("time", [1], first)}, {"v": ("time", [1], second)})
    assert cause in message and "1.nc" in message and "/v" in message


def test_attributes_are_compared_by_meaning(tmp_path):
    first = {"units": "m s**-1", "flag_values": np.int8([1, 2]), "flag_meanings": "a  b ", "x": 1}
    second = {"units": "meters/second", "flag_values": [1.0, 2.0], "flag_meanings": ["a", "b"]}
    joined(tmp_path, {"v": ("time", [1], first)}, {"v": ("time", [2], second | {"x": 2})})


def test_another_projection_is_refused(tmp_path):
    mappings = [{"grid_mapping_name": "mercator", "false_easting": east} for east in (0.0, 5.0)]
    assert "grid mapping differs" in refused(tmp_path, *({"crs": ("", 0, m)} for m in mappings))


def test_a_variable_without_the_dimension_must_have_the_same_decoded_values(tmp_path):
    hours = {"units": "hours since 2000-01-02"}
    first = {"start": ("", 2, DAYS), "x": ("x", np.float32([1, 2]))}
    second = {"start": ("", 24, hours), "x": ("x", np.int16([2, 4]), {"scale_factor": 0.5})}
    cause = refused(tmp_path, first, second | {"start": ("", 48, hours)})
    assert "/start: its values differ, and it lacks the dimension time" in cause
    joined(tmp_path, first, second)


def test_axes_are_matched_by_name(tmp_path):
    cube = np.arange(18).reshape(2, 3, 3)
    joined(
        tmp_path,
        {
            "time": ("time", [0, 1]),
            "v": ("time y x", cube),
            "s": ("time x", cube[:, 0].astype(str)),
        },
        {
            "time": ("time", [2, 3]),
            "v": ("time x y", cube),
            "s": ("x time", cube[:, 1].T.astype(str)),
        },
    )
    (folder := tmp_path / "other").mkdir()
    cause = refused(folder, {"v": ("time x", [[1]])}, {"v": ("time y", [[1]])})
    assert "/v: it lacks the dimension x" in cause


def test_fill_values_are_mapped_and_never_hide_a_value(tmp_path):
    def files(value):
        for fill, other in (-9, 1), (99, value):
            yield {"v": ("time x", np.int16([[fill, other]]), {"_FillValue": np.int16(fill)})}

    assert joined(tmp_path, *files(2))["v"][:].tolist() == [[-9, 1], [-9, 2]]
    (folder := tmp_path / "collision").mkdir()
    assert joined(folder, *files(-9))["v"].dtype == "f4"
    assert netcdf_values(folder / "a.zarr", "v") == [[None, 1], [None, -9]]


def test_packing_is_kept_only_where_it_is_the_same(tmp_path):
    def packed(scale):
        limits = {"valid_range": np.int16([0, 100]), "actual_range": np.sort([0, 100.0 * scale])}
        return ("time x", np.int16([[100, 0]]), {"scale_factor": np.float32(scale)} | limits)

    group = joined(tmp_path, *({"a": packed(0.5), "b": packed(scale)} for scale in (0.5, -2)))
    assert group["a"].dtype == "i2" and group["b"].dtype == "f4"
    assert group["b"].attrs["valid_range"] == group["b"].attrs["actual_range"] == [-200, 50]
    assert netcdf_values(tmp_path / "a.zarr", "b") == [[50, 0], [-200, 0]]


def test_ranges_are_widened(tmp_path):
    def file(day, value, limits):
        covered = {f"time_coverage_{end}": f"2000-01-0{day}" for end in ("start", "end")}
        covered |= {"time_coverage_duration": "P1D", "geospatial_lat_max": 9.0 + day}
        return {"v": ("time", [value], limits), "attributes": covered}

    group = joined(
        tmp_path,
        file(1, 5, {"valid_range": [0, 10]}),
        file(2, 50, {"valid_min": -3, "valid_max": 100}),
        file(3, 500, {"valid_min": 0}),
    )
    assert netcdf_values(tmp_path / "a.zarr", "v") == [5, 50, 500]
    assert {k: v for k, v in group["v"].attrs.items() if "valid" in k} == {"valid_min": -3}
    assert {k: v for k, v in group.attrs.items() if "_nc" not in k} == {
        "time_coverage_start": "2000-01-01",
        "time_coverage_end": "2000-01-03",
        "geospatial_lat_max": 12,
    }


def test_a_short_variable_in_a_group_is_padded_with_what_is_missing(tmp_path):
    for day in range(2):
        with new_netcdf(tmp_path / f"{day}.nc") as file:
            file.createDimension("time", None)
            file.createVariable("time", "i4", "time")[:] = [2 * day, 2 * day + 1]
            file.createGroup("g").createVariable("v", "i2", "time", fill_value=-day - 1)[0] = 7
    join([tmp_path / "1.nc", tmp_path / "0.nc"], tmp_path / "a.zarr")
    assert netcdf_values(tmp_path / "a.zarr", "g/v") == [7, None, 7, None]


def test_groups_with_equal_coordinates_are_joined_together(tmp_path):
    sources, store = [tmp_path / f"{day}.nc" for day in range(4)], tmp_path / "a.zarr"
    for day, source in enumerate(sources):
        with new_netcdf(source) as file:
            for name, time in ("a", day), ("b", min(day, 2)):
                group = file.createGroup(name)
                group.createDimension("time", None)
                group.createVariable("time", "i4", "time")[:] = [time]
                group.createVariable("v", "i4", "time")[:] = [day + ord(name)]
    join(sources[1::-1], store)
    h5zarr("append", sources[2], store)
    assert "both /a/time and /b/time are named time" in refusal("append", sources[3], store)
    h5zarr("verify", *sources[:3], store)
    assert netcdf_values(store, "a/v") == [97, 98, 99]
    assert netcdf_values(store, "b/v") == [98, 99, 100]
    assert read_array(store, "b/time")[:].tolist() == [0, 1, 2]


def test_stores_with_strings_of_different_lengths_are_joined(tmp_path):
    names = [tmp_path / f"{day}.zarr" for day in range(2)]
    for day, (text, raw) in enumerate([("é", b"a"), ("longer", b"bcd")]):
        variables = {"text": ("time", [text]), "raw": ("time", [raw])}
        xarray.Dataset(variables, {"time": [day]}).to_zarr(names[day], zarr_format=2)
    join(names, tmp_path / "a.zarr")
    assert read_array(tmp_path / "a.zarr", "text")[:].tolist() == ["é", "longer"]
    assert read_array(tmp_path / "a.zarr", "raw")[:].tolist() == [b"a", b"bcd"]


def characters(*strings):
    return np.array(strings, "S").view("S1").reshape(len(strings), -1)


def test_the_dimension_of_characters_grows_to_the_longest_string(tmp_path):
    text = {"_Encoding": "utf-8"}
    files = [
        {"s": ("time n2", characters(b"ab"), text), "x": ("x n2", characters(b"p", b"qq"), text)},
        {"s": ("time n3", characters(b"cde"), text), "x": ("x n2", characters(b"p", b"qq"), text)},
        {"s": ("time", ["ééf"]), "x": ("x", ["p", "qq"])},
        {"s": ("time n1", characters(b"g"), text), "x": ("x n2", characters(b"p", b"qq"), text)},
        {"s": ("time n9", characters(b"too long!"), text), "x": ("x", ["p", "qq"])},
    ]
    sources, store = series(tmp_path, *files), tmp_path / "a.zarr"
    join([sources[0], sources[2], sources[1]], store, "--chunks=n2=4")
    h5zarr("append", sources[3], store)
    assert '"too long!" does not fit' in refusal("append", sources[4], store)
    h5zarr("verify", *sources[:4], store)
    assert_reads_as(store, sources[:4])
    h5zarr("convert", sources[1], store, "--force")
    assert "0.nc is missing" in refusal("verify", sources[0], store)


def forecast(path, day, steps):
    """`steps` selects from the time, and one number leaves it a scalar."""
    dataset = load(xarray_day(path, day)).drop_encoding()
    dataset = dataset.assign_coords(start=dataset.time.values[0]).isel(time=steps)
    dataset["depth"] = ("site", [1, 2, 3])
    for variable in dataset.time, dataset.start:
        variable.encoding.update(units=f"hours since 2020-02-2{day}")
    if path.suffix == ".zarr":
        path.unlink()
        dataset.to_zarr(path)
        return dataset
    with new_netcdf(path) as file:
        dataset.dump_to_store(xarray.backends.NetCDF4DataStore(file))
    return dataset


@pytest.mark.parametrize(
    ("steps", "suffix", "data_vars"),
    [(1, "nc", "all"), (1, "zarr", "all"), (slice(2), "nc", "minimal")],
)
def test_scalar_times_that_differ_get_the_dimension(tmp_path, steps, suffix, data_vars):
    sources, store = [tmp_path / f"{day}.{suffix}" for day in range(4)], tmp_path / "a.zarr"
    parts = [forecast(source, day, steps) for day, source in enumerate(sources)]
    join(sources[2::-1], store, "--chunks=time=2")
    h5zarr("append", *sources[2:], store)
    h5zarr("verify", *sources, store)
    h5zarr("verify", sources[1], store)
    expected = xarray.concat(parts, "time", data_vars, "different", "equals", join="exact")
    assert_equals(store, expected)


def test_what_xarray_has_repeated_along_the_dimension_is_appended_so(tmp_path):
    sources, store = [tmp_path / f"{day}.nc" for day in range(3)], tmp_path / "a.zarr"
    parts = [forecast(source, day, slice(2)) for day, source in enumerate(sources)]
    xarray.concat(parts[:2], "time", "all", "all", "equals").to_zarr(store)
    h5zarr("append", sources[2], store)
    h5zarr("verify", *sources, store)
    assert_equals(store, xarray.concat(parts, "time", "all", "all", "equals"))


def random_variable(random, steps, length):
    kind = np.dtype(random.choice(["i1", "u1", "i2", "i2", "i4", "f4", "f8"]))
    elements = random.integers(-3, 4, (steps, length)).astype(kind)
    attributes = {}
    for mask in random.choice(["_FillValue", "missing_value"], random.integers(2)):
        attributes[str(mask)] = random.integers(-3, 4, 1).astype(kind)[0]
    if kind.kind == "i" and "missing_value" not in attributes and random.random() < 0.3:
        attributes["_Unsigned"] = "true"
    precision = random.choice([np.float32, np.float64])
    for name in ["scale_factor", "add_offset"][: random.integers(3)]:
        attributes[name] = precision(random.normal())
    return (
        ("time x", elements, attributes)
        if random.random() < 0.8
        else ("x time", elements.T, attributes)
    )


@pytest.mark.parametrize("seed", range(6))
def test_any_encodings_read_as_their_concatenation(tmp_path, seed):
    random = np.random.default_rng(seed)
    length = 9000 if seed == 0 else 4  # long enough to be converted through a table
    files = []
    for day in range(3):
        steps = random.integers(1, 4)
        unit, per_day = [("days", 8), ("hours", 1), ("minutes", 1)][random.integers(3)]
        times = np.arange(steps) / per_day if per_day > 1 else np.arange(steps, dtype="i2")
        clock = {"units": f"{unit} since 2000-02-2{7 + day} 0{random.integers(9)}:00"}
        variables = {f"v{n}": random_variable(random, steps, length) for n in range(12)}
        files.append(variables | {"time": ("time", times, clock)})
    sources = series(tmp_path, *files)
    store = tmp_path / "a.zarr"
    chunks = f"--chunks=time={random.integers(1, 5)}"
    join(random.permutation(sources), store, chunks, f"--format={2 + seed % 2}")
    assert_reads_as(store, sources)


def test_a_native_result_is_converted_too(tmp_path):
    sources = series(
        tmp_path, *({"v": ("time", np.int16([3]), {"add_offset": n + 0.5})} for n in range(2))
    )
    for source in sources:
        h5zarr("convert", source, source.with_suffix(".zarr"))
    join([source.with_suffix(".zarr") for source in sources], tmp_path / "a.nc")
    xarray.testing.assert_equal(concatenated([tmp_path / "a.nc"]), concatenated(sources))
