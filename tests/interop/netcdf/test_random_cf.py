"""A CF dataset means the same in xarray, netCDF4-python and C, whoever wrote its store."""

import os
import sys

import pytest
from harness import PREFIX, run
from netcdf_tools import SOURCES


@pytest.mark.parametrize("version", [2, 3])
def test_random_cf_datasets_read_as_native_files_do(tmp_path, version):
    describe = tmp_path / "describe"
    flags = f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lnetcdf"
    run("cc", SOURCES / "describe.c", "-o", describe, *flags)
    count = int(os.environ.get("VOL_ZARR_SEEDS", 8))
    seeds = [str(1000 * version + seed) for seed in range(count)]
    command = sys.executable, SOURCES / "random_cf.py", tmp_path, version, describe, *seeds
    done = run(*command, connector=f"zarr create=suffix format={version}")
    assert done.stdout.split() == seeds
    assert "vol-zarr:" not in done.stderr
