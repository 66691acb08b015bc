"""h5zarr convert --variables, judged by netCDF, xarray and h5py."""

import h5py
import numpy as np
import pytest
import xarray
from harness import BUILD, native_file, run, run_python
from stores import read_group, readable

H5ZARR = BUILD / "bin" / "h5zarr"

MAKE_DAYS = """
import sys, netCDF4, numpy as np
for day, name in enumerate(sys.argv[1:]):
    with netCDF4.Dataset(name, "w", format="NETCDF4_CLASSIC") as file:
        for dimension, length in [("depth", 4), ("time", None), ("x", 3), ("side", 2), ("text", 5)]:
            file.createDimension(dimension, length)
        def add(name, dimensions, **attributes):
            variable = file.createVariable(name, "f4", dimensions.split())
            variable.setncatts(attributes)
            shape = [length or 1 for length in variable.shape]
            variable[:] = np.ones(shape) + day * ("time" in dimensions)
        add("depth", "depth")
        add("time", "time", units="days since 2000-01-01", bounds="edges")
        add("edges", "time side")
        add("lat", "x"), add("east", "x"), add("crs", ""), add("area", "x"), add("flag", "time x")
        add("t", "time x", coordinates="lat absent", grid_mapping="crs: east")
        file["t"].setncatts({"cell_measures": "depth: area", "ancillary_variables": "flag"})
        add("salt", "time depth x")
        add(f"only_{day}", "x")
"""


def convert(*words, **options):
    return run(H5ZARR, "convert", *words, connector=None, **options)


def refusal(*words):
    result = convert(*words, check=False)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    return result.stderr


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    directory = tmp_path_factory.mktemp("days")
    names = [directory / f"{day}.nc" for day in range(2)]
    run_python(MAKE_DAYS, *names, connector=None)
    return names


@pytest.mark.parametrize("flags", [[], ["--plain"]])
def test_a_variable_comes_with_all_that_it_names(days, store, flags):
    convert(*days, store, "--append-dim", "time", "--variables", " t", "--verify", *flags)
    kept = ["t", "time", "edges", "lat", "east", "crs", "area", "flag"]
    assert sorted(read_group(store)) == sorted(kept)
    parts = [xarray.load_dataset(name, engine="netcdf4", decode_cf=False)[kept] for name in days]
    expected = xarray.concat(parts, "time", data_vars="minimal")
    found = xarray.open_zarr(readable(store), chunks=None, decode_cf=False)
    xarray.testing.assert_equal(found, expected)


def test_netcdf_and_hdf5_find_the_dimensions_that_are_left(days, tmp_path):
    convert(days[0], tmp_path / "a.zarr")
    convert(tmp_path / "a.zarr", tmp_path / "a.nc", "--variables", "flag,lat", "--verify")
    convert(days[0], tmp_path / "b.nc", "--to", "store", "--variables", "flag,lat", "--verify")
    code = """import sys, netCDF4
file = netCDF4.Dataset(sys.argv[1])
print(*file.dimensions, "/", *file["flag"].dimensions, "/", *file["edges"].dimensions)"""
    for name, make, connector in ("a.nc", native_file, None), ("b.nc", h5py.File, "zarr"):
        shown = run_python(code, tmp_path / name, connector=connector).stdout
        assert shown == "time x side / time x / time side\n"
        with make(tmp_path / name, "r") as file:
            users = [file[user].name for user, _ in file["x"].attrs["REFERENCE_LIST"]]
            assert sorted(users) == ["/flag", "/lat"]
            assert h5py.h5ds.is_attached(file["flag"].id, file["x"].id, 1)


@pytest.fixture
def nested(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        for path in "lat", "other", "a/t", "a/u", "b/c/v", "b/w", "raw/frames", "raw/dark":
            file[path] = np.arange(3)
        file["a/t"].attrs["coordinates"] = "lat ../b/w"
        file["b/c/loop"] = file["b"]
        file["latest"] = h5py.SoftLink("raw/frames")
        file.create_dataset("refs", data=[file["other"].ref], dtype=h5py.ref_dtype)
        layout = h5py.VirtualLayout((3,), "i8")
        layout[:] = h5py.VirtualSource("gone.h5", "a", (3,))
        file.create_virtual_dataset("virtual", layout)
    return tmp_path / "a.h5"


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        ("a/t", "a a/t b b/w lat"),
        ("/b/, other", "b b/c b/c/loop b/c/v b/w other"),
        ("latest", "latest raw raw/frames"),
        ("refs,other", "other refs"),
    ],
)
def test_paths_groups_and_links_are_chosen(nested, local_store, names, kept):
    convert(nested, local_store, "--variables", names, "--verify")
    with h5py.File(local_store) as file:
        found = []
        file.visit_links(found.append)
        assert found == kept.split() and all(file.get(path) for path in found)


def test_what_is_not_there_is_refused_with_what_is(nested, tmp_path):
    words = nested, tmp_path / "b.zarr", "--variables"
    assert refusal(*words, "lat,V").endswith("no variable is named V; it has b/c/v\n")
    assert "no variable is named a/t/x; it has a/t, a/u, " in refusal(*words, "a/t/x")
    assert "refs: a reference leads to /other, which is left out" in refusal(*words, "refs")
    assert list(tmp_path.iterdir()) == [nested]
