"""A coordinate of several axes is a scale, so no other scale lists it among its users."""

import pytest
from harness import assert_is_store, run_python
from netcdf_tools import dump, tree_from_zarr

WRITE = """
import netCDF4, sys
name, path, before, after = sys.argv[1:]
with netCDF4.Dataset(name, "w") as file:
    file.createDimension("t", None)
    file.createVariable("t", "f4", ("t",))[: int(before)] = range(int(before))
    group = file.createGroup(path)
    group.createDimension("y", 2)
    group.createVariable("y", "f4", ("y", "t"))[0, 2] = 1
if int(after):
    with netCDF4.Dataset(name, "a") as file:
        file["t"][int(after)] = 7
"""


@pytest.mark.parametrize("path", ["g", "g/h"])
@pytest.mark.parametrize("before, after", [(0, 0), (1, 0), (3, 0), (5, 0), (1, 6)])
def test_coordinate_in_a_subgroup_keeps_the_unlimited_dimension_above(
    local_store, tmp_path, path, before, after
):
    native, store = tmp_path / "a.nc", local_store
    for name, connector in ((native, None), (store, "zarr")):
        run_python(WRITE, name, path, before, after, connector=connector)
    assert_is_store(store)
    assert dump(store) == dump(native)
    tree = tree_from_zarr(store)
    assert dict(tree[path].sizes) == {"t": max(before, 3, after + 1), "y": 2}
