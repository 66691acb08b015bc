"""A name that another process gives to a node costs at most this process's link of that name."""

import h5py
import numpy as np
import pytest
from harness import run_python
from stores import read_group

pytestmark = pytest.mark.usefixtures("no_file_locking")

LINKS = {
    "soft": lambda file: h5py.SoftLink("/data"),
    "external": lambda file: h5py.ExternalLink("other.h5", "/"),
    "alias": lambda file: file["data"],
    "type": lambda file: np.dtype("f4"),
}

REPLACE = """
import h5py, sys
with h5py.File(sys.argv[1], "r+") as file:
    if file.get("latest", getlink=True):
        del file["latest"]
    file["latest"] = [3]
"""


@pytest.mark.parametrize("kind", LINKS)
def test_group_stays_usable_when_a_link_becomes_a_node(local_store, kind):
    with h5py.File(local_store, "w") as file:
        file["data"], file["mine"] = [1], [2]
        file["mine_too"] = file["mine"]
        file["latest"] = LINKS[kind](file)
    with h5py.File(local_store, "r+") as file:
        assert "absent" not in file
        run_python(REPLACE, local_store)
        assert list(file) == ["data", "latest", "mine", "mine_too"]
        del file["mine"]
        file["new"] = [4]
    group = read_group(local_store)
    values = {name: array[0] for name, array in group.arrays()}
    assert values == {"data": 1, "latest": 3, "mine_too": 2, "new": 4}


def test_group_stays_usable_when_both_create_one_name(local_store):
    h5py.File(local_store, "w").close()
    with h5py.File(local_store, "r+") as file:
        file.create_dataset("latest", (1,), "i4")
        run_python(REPLACE, local_store)
        assert list(file) == ["latest"]
        file["new"] = [4]
        with pytest.raises((OSError, RuntimeError), match="another program has created"):
            file.flush()
    values = {name: array[0] for name, array in read_group(local_store).arrays()}
    assert values == {"latest": 3, "new": 4}
