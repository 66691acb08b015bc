"""Makes seeded random changes to pairs of netCDF files: N.nc, and N with the given suffix.

Run with `create=suffix`, so that the first of each pair is native. It renames no dimension or
coordinate, since netCDF itself can then lose data."""

import random
import sys

import netCDF4
import numpy as np

NAMES = list("abcde")


def groups(group):
    return [group, *(inner for child in group.groups.values() for inner in groups(child))]


def visible_dimensions(group):
    return {**(visible_dimensions(group.parent) if group.parent else {}), **group.dimensions}


def add_group(group, choices):
    name = f"g{choices.randrange(2)}"
    if name not in group.groups and group.path.count("/") < 2:
        group.createGroup(name)


def add_dimension(group, choices):
    taken = {name for other in groups(root_of(group)) for name in other.dimensions}
    name = choices.choice(NAMES)
    if name not in taken and not any(name in other.variables for other in groups(group)):
        group.createDimension(name, choices.choice([None, 1, 2, 3]))


def root_of(group):
    return root_of(group.parent) if group.parent else group


def add_variable(group, choices):
    visible = visible_dimensions(group)
    name = choices.choice([*group.dimensions, f"v{choices.randrange(50)}"])
    axes = choices.sample(sorted(visible), min(len(visible), choices.randint(1, 3)))
    # netCDF reads garbage from a short variable whose unlimited axis is not its first.
    axes = axes[:1] + [axis for axis in axes[1:] if not visible[axis].isunlimited()]
    if name not in group.variables:
        group.createVariable(name, choices.choice(["f4", "i2"]), axes, fill_value=-1)


def write(group, choices):
    if group.variables:
        variable = group.variables[choices.choice(sorted(group.variables))]
        place = [choices.randrange(len(d) + 2 * d.isunlimited()) for d in variable.get_dims()]
        variable[tuple(place)] = choices.randrange(100)


def set_attribute(group, choices):
    holder = choices.choice([group, *group.variables.values()])
    holder.setncattr(choices.choice(NAMES), choices.choice(["text", np.int8(3), [0.5, 2.0]]))


def rename(group, choices):
    plain = [name for name in sorted(group.variables) if name.startswith("v")]
    if plain:
        root_of(group).sync()
        group.renameVariable(choices.choice(plain), f"v{choices.randrange(10**9)}")


def sync(group, choices):
    root_of(group).sync()


STEPS = [add_group, set_attribute, rename, sync, *[add_dimension, add_variable, write] * 3]


def edit(path, seed):
    choices = random.Random(seed)
    for session in range(4):
        with netCDF4.Dataset(path, "a" if session else "w") as file:
            for _ in range(12):
                choices.choice(STEPS)(choices.choice(groups(file)), choices)


if __name__ == "__main__":
    for seed in range(int(sys.argv[2])):
        try:
            edit(f"{sys.argv[1]}/{seed}.nc", seed)
        except RuntimeError:  # netCDF fails on some sequences by itself.
            continue
        edit(f"{sys.argv[1]}/{seed}{sys.argv[3]}", seed)
        print(seed)
