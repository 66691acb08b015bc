"""Each example runs as its first lines say, and gives what it claims."""

import re
import sys

import numpy as np
import pytest
import xarray
from harness import BUILD, PREFIX, SOURCE, assert_is_store, run, run_python
from stores import read_group

EXAMPLES = SOURCE / "examples"


def run_example(*command):
    return run("h5zarr", "run", "--", *command, connector=None).stdout


def test_plain_hdf5_program_writes_zarr(store):
    run_example(BUILD / "examples" / "weather", store)
    temperature = read_group(store)["temperature"]
    expected = 270 + 10 * np.arange(3)[:, None, None] + np.arange(8).reshape(2, 4) / 2
    np.testing.assert_array_equal(temperature[...], expected)
    assert dict(temperature.attrs) == {"units": "K"}


def test_h5py_program_appends_each_time(store):
    for _ in range(3):
        output = run_example(sys.executable, EXAMPLES / "h5py_series.py", store)
    assert output == "step 2: [2.0, 2.25, 2.5, 2.75, 3.0]\n"
    level = read_group(store)["level"]
    np.testing.assert_array_equal(level[...], np.arange(3)[:, None] + np.arange(5) / 4)


def test_fields_and_stored_bytes(store):
    output = run_example(sys.executable, EXAMPLES / "fields.py", store)
    records = np.array([(7, 2.5), (8, 40)], "<u2,<f4")
    assert output == f"depth: [2.5, 40.0]\nbytes: {[r.tobytes().hex() for r in records]}\n"
    assert_is_store(store)


def test_index_lists_from_python_needs_no_variable(store):
    output = run(sys.executable, EXAMPLES / "index_lists.py", store, connector=None).stdout
    assert output == "[[70, 79], [20, 29], [70, 79]]\n"
    assert_is_store(store)


def test_index_lists_from_c_needs_no_variable(store):
    program = BUILD / "examples" / "index_lists"
    output = run(program, store, connector=None, env={"HDF5_PLUGIN_PATH": ""}).stdout
    assert output == "70 79\n20 29\n70 79\n"
    assert_is_store(store)


@pytest.mark.parametrize("language", ["c", "fortran"])
def test_netcdf_program_writes_what_xarray_opens(tmp_path, language):
    program = BUILD / "examples" / "netcdf_rain"
    if language == "fortran":
        program = tmp_path / "rain"
        flags = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib"]
        run("gfortran", EXAMPLES / "netcdf_rain.f90", "-o", program, *flags, "-lnetcdff")
    run_example(program, tmp_path / "rain.nc")
    rain = xarray.open_zarr(f"zip::{tmp_path}/rain.nc")["rain"]
    assert rain.dims == ("time", "station")
    assert rain.sel(time="2020-01-03").values.tolist() == [2, 2.5]


def test_the_readme_opens_each_kind_of_store_in_xarray(tmp_path):
    rows = re.findall(r"(?m)^\| `(\S+)`.*\| `(xarray\..*)` \|$", (SOURCE / "README.md").read_text())
    for name, line in rows:
        run_example(BUILD / "examples" / "netcdf_rain", tmp_path / name)
        code = f"import xarray; print({line}.rain.sel(time='2020-01-03').values.tolist())"
        assert run_python(code, cwd=tmp_path, connector=None).stdout == "[2.0, 2.5]\n"
    assert [(tmp_path / name).is_file() for name, _ in rows] == [True, False]
