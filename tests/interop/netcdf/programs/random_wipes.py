"""Edits stores at random with netCDF. Between sessions, groups lose their hints, as xarray's append
makes them. Every variable must keep its dimensions and values."""

import random
import sys

import netCDF4
import xarray
import zarr
from random_edits import STEPS, groups, rename


def describe(file):
    return {
        (group.path, name): (
            (variable.dimensions, variable.shape),
            [dimension.isunlimited() for dimension in variable.get_dims()],
            variable[:].tolist(),
        )
        for group in groups(file)
        for name, variable in group.variables.items()
    }


def edit_and_wipe(store, mode, choices):
    with netCDF4.Dataset(store, mode) as file:
        for _ in range(12):
            step = choices.choice([step for step in STEPS if step is not rename])
            step(choices.choice(groups(file)), choices)
        expected = describe(file)
        wiped = [group.path for group in groups(file) if choices.random() < 0.5]
    for path in wiped:
        zarr.open_group(store + path, use_consolidated=False).attrs.put({})
    with netCDF4.Dataset(store) as file:
        assert describe(file) == expected, store
    for path, group in xarray.open_groups(store, engine="zarr", consolidated=False).items():
        for name, variable in group.variables.items():
            assert (variable.dims, variable.shape) == expected[path, name][0], store
    return len(expected)


variables = 0
for seed in range(int(sys.argv[2])):
    choices = random.Random(seed)
    for mode in "waaaa":
        variables += edit_and_wipe(f"{sys.argv[1]}/{seed}.zarr", mode, choices)
print(variables)
