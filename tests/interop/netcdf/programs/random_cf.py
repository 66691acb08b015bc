"""Sends random CF datasets to Zarr and back, and compares each reader's view with a native file's.

Usage: random_cf.py DIRECTORY VERSION DESCRIBE SEED..., with the options create=suffix and
format=VERSION. DESCRIBE is the program of describe.c.
"""

import random
import subprocess
import sys
import warnings
from pathlib import Path

import netCDF4
import numpy as np
import xarray
import zarr

OF_VARIABLE_TYPE = [
    "_FillValue",
    "missing_value",
    "valid_min",
    "valid_max",
    "valid_range",
    "flag_values",
    "flag_masks",
]
CALENDARS = ["standard", "proleptic_gregorian", "noleap", "360_day", "julian", "all_leap"]
TEXTS = "K", "", "m s-1", 'a "quoted" word', "NaN", "12", "[1, 2]", "back\\slash"


def add_notes(rng, holder):
    for name in rng.sample(["title", "comment", "source"], rng.randrange(3)):
        holder.setncattr(name, rng.choice(TEXTS))
    if rng.random() < 0.5:
        numbers = [rng.randrange(100) for _ in range(rng.randint(1, 3))]
        holder.setncattr("numbers", np.array(numbers, rng.choice(["i2", "i4", "f4", "f8"])))


def add_time(rng, file):
    length = rng.randint(1, 5)
    file.createDimension("time", rng.choice([None, length]))
    time = file.createVariable("time", rng.choice(["i4", "i8", "f8"]), "time")
    time.units = f"{rng.choice(['days', 'hours'])} since {rng.randint(1900, 2100)}-02-01"
    time.calendar = rng.choice(CALENDARS)
    time[:] = steps = np.cumsum([rng.randint(1, 400) for _ in range(length)])
    if rng.random() < 0.6:
        file.createDimension("ends", 2)
        time.bounds = "time_bounds"
        file.createVariable("time_bounds", time.dtype, ("time", "ends"))[:] = np.c_[
            steps - 1, steps
        ]


def add_numbers(rng, group, name, axes):
    kind = np.dtype(rng.choice(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f4", "f8"]))
    if kind.kind == "f":
        marker = rng.choice([-99.9, 1e20, np.nan, 0, 9.96921e36])
    else:
        marker = rng.choice(
            [0, 99, *[np.iinfo(kind).min, np.iinfo(kind).max] * (kind.itemsize < 8)]
        )
    marker = kind.type(marker)
    mask = rng.choice(["none", "fill", "fill", "missing", "both"])
    fill = marker if mask in ("fill", "both") else None
    variable = group.createVariable(name, kind, axes, fill_value=fill, zlib=rng.random() < 0.3)
    variable.set_auto_maskandscale(False)
    if mask in ("missing", "both"):
        variable.missing_value = marker
    # Tenths are not exact in binary, and values lie on the limits.
    pool = (np.arange(1, 9) * (0.1 if kind.kind == "f" else 1)).astype(kind)
    limits = {"valid_range": pool[[1, 5]], "valid_min": pool[2], "valid_max": pool[5]}
    for key in rng.choice([[], ["valid_range"], ["valid_min"], ["valid_min", "valid_max"]]):
        variable.setncattr(key, limits[key])
    use = rng.choice(["plain", "packed", "flags"]) if kind.kind != "f" else "plain"
    if use == "packed" and kind.itemsize < 8:
        variable.scale_factor = rng.choice([0.01, 0.5, 2.0])
        variable.add_offset = rng.choice([0.0, 273.15])
    elif use == "flags":
        count = rng.randint(1, 3)
        variable.setncattr(rng.choice(["flag_values", "flag_masks"]), pool[[0, 1, 3][:count]])
        variable.flag_meanings = " ".join(["good", "poor", "bad"][:count])
    choices = [*pool, *[marker] * 3 * (mask != "none")]
    values = np.array(rng.choices(choices, k=int(np.prod(variable.shape))), kind)
    values = values.reshape(variable.shape)
    if fill is not None and axes and rng.random() < 0.3:
        variable[:1] = values[:1]
    else:
        variable[...] = values
    add_notes(rng, variable)


def add_text(rng, group, axis):
    words = [rng.choice(["", "a", "Oslo", "Tromsø"]) for _ in range(len(group.dimensions[axis]))]
    if rng.random() < 0.5:
        group.createVariable("label", str, axis)[:] = np.array(words, object)
    else:
        group.createDimension("letters", 7)
        letters = np.array([word.encode() for word in words], "S7").view("S1").reshape(-1, 7)
        group.createVariable("label", "S1", (axis, "letters"))[:] = letters


def fill_group(rng, group, axes):
    axis = "xyz"[len(axes) - 1]
    group.createDimension(axis, length := rng.randint(1, 4))
    if rng.random() < 0.7:
        group.createVariable(axis, "f4", axis)[:] = np.arange(length) / 10
    axes = [*axes, axis]
    for i in range(rng.randint(1, 3)):
        add_numbers(rng, group, f"v{i}", [name for name in axes if rng.random() < 0.6])
    if rng.random() < 0.5:
        add_text(rng, group, axis)
    add_notes(rng, group)
    if len(axes) < 4 and rng.random() < 0.4:
        fill_group(rng, group.createGroup("inner"), axes)


def write(seed, path):
    rng = random.Random(seed)
    with netCDF4.Dataset(path, "w") as file:
        add_time(rng, file)
        fill_group(rng, file, ["time"])


def in_xarray(path, engine):
    with xarray.open_datatree(path, engine=engine) as tree:
        return tree.load()


def with_decoded_text(tree):
    """xarray joins characters in Zarr, and netCDF gives the result as strings, not as bytes."""
    for node in tree.subtree:
        if "label" in node.data_vars and node["label"].dtype.kind == "S":
            node["label"] = node["label"].str.decode("utf-8")
    return tree


def in_netcdf4(group):
    """Masked and unpacked values. Text goes by its bytes, since xarray joins characters in Zarr."""
    seen = {name: in_netcdf4(inner) for name, inner in group.groups.items()}
    for name, variable in group.variables.items():
        values = np.ma.asarray(variable[...])
        if values.dtype.kind in "OU":
            seen[name] = values.tolist()
        elif values.dtype.kind == "S":
            seen[name] = [row.tobytes().rstrip(b"\0").decode() for row in values.data]
        else:
            seen[name] = variable.dimensions, variable.dtype, values.dtype, repr(values.tolist())
    return seen


def in_c(describe, paths):
    """Each file's attributes, as types and values."""
    seen = {str(path): {} for path in paths}
    for line in subprocess.check_output([describe, *paths], text=True).splitlines():
        path, *key, kind, value = line.split("\t")
        seen[path][tuple(key)] = int(kind), value
    return list(seen.values())


def without_free_types(attributes):
    """JSON does not say how wide a number is, so only text and CF's rules decide a type."""
    return {
        key: (kind if kind == 2 or key[-1] in OF_VARIABLE_TYPE else None, value)
        for key, (kind, value) in attributes.items()
        # xarray repeats the units and calendar on bounds, but only in Zarr.
        if key[1] != "time_bounds" or key[2] not in ("units", "calendar")
    }


def check(directory, version, describe, seed):
    native, ours, twin, theirs, back = (
        directory / f"{seed}-{name}"
        for name in ("native.nc", "ours.zarr", "twin.nc", "theirs.zarr", "back.nc")
    )
    write(seed, native)
    write(seed, ours)
    assert zarr.open_group(ours, mode="r").metadata.zarr_format == version
    expected = in_xarray(native, "netcdf4")
    for engine in "zarr", "netcdf4":
        xarray.testing.assert_identical(in_xarray(ours, engine), expected)

    expected.to_netcdf(twin, engine="netcdf4")
    expected.to_zarr(theirs, zarr_format=version)
    subprocess.run(["h5zarr", "convert", "--verify", theirs, back], check=True)
    expected = with_decoded_text(in_xarray(twin, "netcdf4"))
    for path in theirs, back:
        xarray.testing.assert_identical(with_decoded_text(in_xarray(path, "netcdf4")), expected)

    for reference, path in (native, ours), (twin, theirs), (twin, back):
        with netCDF4.Dataset(reference) as one, netCDF4.Dataset(path) as other:
            np.testing.assert_equal(in_netcdf4(other), in_netcdf4(one))
    seen = in_c(describe, [native, ours, twin, theirs, back])
    assert seen[0] and seen[0] == seen[1]
    for attributes in seen[3:]:
        got, wanted = without_free_types(attributes), without_free_types(seen[2])
        assert got == wanted, got.items() ^ wanted.items()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for seed in sys.argv[4:]:
        print(seed, flush=True)
        check(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], int(seed))
