"""CDO and NCO, which edit a netCDF file in place or rename a new one over it."""

import sys

import h5py
import pytest
from harness import PREFIX, run
from side_by_side import SideBySide

CDO = PREFIX.parent / "cdo" / "bin" / "cdo"
# conda-forge builds CDO only on HDF5 1.14.
WITH_CDO = pytest.mark.only_if(h5py.version.hdf5_version_tuple[0] == 1)

DAY = """netcdf day {
dimensions:
  time = UNLIMITED ; lat = 1 ; lon = 2 ;
variables:
  double time(time) ; time:units = "days since 2000-01-01" ;
  float lat(lat) ; lat:units = "degrees_north" ;
  float lon(lon) ; lon:units = "degrees_east" ;
  float rain(time, lat, lon) ; rain:units = "mm" ;
data:
  time = N ; lat = 0 ; lon = 0, 180 ; rain = N, 1N ;
}"""


@pytest.fixture
def sides(tmp_path):
    """With 1.nc, 2.nc and 3.nc, which hold a day each."""
    made = SideBySide(tmp_path)
    for day in "123":
        (tmp_path / "day.cdl").write_text(DAY.replace("= N", f"= {day}").replace("1N", f"1{day}"))
        made.run("ncgen", "-k", "nc4", "-o", f"{day}.nc", tmp_path / "day.cdl")
    return made


def rain(sides, name):
    return sides.same_netcdf(name)["rain"].values[:, 0].tolist()


@WITH_CDO
def test_cdo_cat_keeps_the_days_that_its_output_held(sides):
    for day in "123":
        sides.run(CDO, "-s", "--no_history", "cat", f"{day}.nc", "all.nc")
    assert rain(sides, "all.nc") == [[1, 11], [2, 12], [3, 13]]
    sides.run(CDO, "-s", "--no_history", "timmean", "all.nc", "1.nc")
    assert rain(sides, "1.nc") == [[2, 12]]


def test_nco_edits_in_place_through_its_temporary_file(sides):
    sides.run("ncrcat", "-h", "-O", "1.nc", "2.nc", "1.nc")
    sides.run("ncrcat", "-h", "--rec_apn", "3.nc", "1.nc")
    sides.run("ncap2", "-h", "-O", "-s", "snow=2*rain", "1.nc", "1.nc")
    sides.run("ncks", "-h", "-O", "-d", "time,1,2", "1.nc", "1.nc")
    sides.run("ncatted", "-h", "-a", "units,rain,o,c,cm", "1.nc")
    sides.run("ncrename", "-h", "-v", "rain,hail", "2.nc")
    sides.run("ncks", "-h", "-A", "-v", "hail", "2.nc", "3.nc")
    assert rain(sides, "1.nc") == [[2, 12], [3, 13]]
    assert sorted(sides.same_netcdf("3.nc").data_vars) == ["hail", "rain"]


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([sys.executable, "-c", "import h5py; h5py.File('1.nc', 'a')"], id="h5py"),
        pytest.param(["ncdump", "1.nc"], id="ncdump"),
        pytest.param([CDO, "cat", "../native/2.nc", "1.nc"], id="cdo", marks=WITH_CDO),
        pytest.param(["ncks", "-A", "../native/2.nc", "1.nc"], id="ncks"),
    ],
)
def test_without_the_connector_a_program_fails_and_changes_nothing(sides, command):
    before = (sides.stores / "1.nc").read_bytes()
    assert run(*command, cwd=sides.stores, connector=None, check=False).returncode != 0
    assert (sides.stores / "1.nc").read_bytes() == before
    assert rain(sides, "1.nc") == [[1, 11]]
    # The command itself is sound.
    run(*command, cwd=sides.native, connector=None)
