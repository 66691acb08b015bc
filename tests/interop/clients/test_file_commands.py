"""Scripts and commands that handle a file by its name, and know nothing of HDF5."""

import os
import sys

import pytest
from side_by_side import SideBySide, names
from stores import read_group

ADD_DATASET = """
import os, sys
import h5py

path, name = sys.argv[1:]
with h5py.File(path, "a" if os.path.isfile(path) else "w") as file:
    file[name] = [1, 2, 3]
print(h5py.is_hdf5(path))
"""


@pytest.fixture
def sides(tmp_path):
    return SideBySide(tmp_path)


def add(sides, path, name):
    assert sides.run(sys.executable, "-c", ADD_DATASET, path, name) == "True\n"


def arrays(sides, path):
    sides.same_hdf5(path)
    return sorted(read_group(sides.stores / path).array_keys())


def test_a_script_that_appends_if_there_is_a_file_keeps_the_data(sides):
    add(sides, "a.h5", "first")
    add(sides, "a.h5", "second")
    assert arrays(sides, "a.h5") == ["first", "second"]


def test_cp_makes_a_store_of_its_own_and_mv_replaces_one(sides):
    add(sides, "old.h5", "first")
    sides.run("cp", "old.h5", "new.h5")
    add(sides, "new.h5", "second")
    assert arrays(sides, "old.h5") == ["first"]
    sides.run("mv", "new.h5", "old.h5")
    assert arrays(sides, "old.h5") == ["first", "second"]
    sides.run("rm", "old.h5")
    assert names(sides.stores) == []


def test_python_replaces_a_store_with_a_temporary_one_and_removes_it(sides):
    add(sides, "a.h5", "old")
    add(sides, "tmpab12", "new")
    for folder in (sides.native, sides.stores):
        os.replace(folder / "tmpab12", folder / "a.h5")
    assert arrays(sides, "a.h5") == ["new"]
    os.remove(sides.stores / "a.h5")
    assert names(sides.stores) == []
