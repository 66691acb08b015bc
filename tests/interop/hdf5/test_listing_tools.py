"""h5dump, h5ls and h5stat show a store as they show the same content in a native file."""

import re

import h5py
import numpy as np
import pytest
from harness import assert_is_store, native_file, run


def fill(file):
    file.attrs["title"] = "sample"
    file["type"] = np.dtype([("x", "i2"), ("y", ">f8")])
    file.create_dataset("g/grid", data=np.arange(12.0).reshape(3, 4), chunks=(2, 2))
    file.create_dataset("g/growing", data=[1, 2], maxshape=(None,), compression="gzip")
    file.create_dataset("g/records", (2,), file["type"])
    file["g/words"] = ["one", "two"]
    file["g/grid"].attrs["range"] = np.float32([0, 11])
    file["g/up"] = file["/"]
    file["same"] = file["g/grid"]
    file["soft"] = h5py.SoftLink("/g/words")
    file["dangling"] = h5py.SoftLink("/nowhere")
    file["outside"] = h5py.ExternalLink("missing.h5", "/x")


@pytest.fixture
def show(store, tmp_path):
    """Gives a command's output on the store, and natively on the same content."""
    plain = tmp_path / "plain.h5"
    with h5py.File(store, "w") as ours, native_file(plain, "w") as theirs:
        fill(ours)
        fill(theirs)
    assert_is_store(store)

    def output(command, name, connector):
        result = run(*command, name, connector=connector, check=False)
        return f"{result.returncode}\n{result.stdout}".replace(str(name), "FILE")

    def both(*command):
        expected = output(command, plain, None)
        assert output(command, plain, "zarr") == expected
        return output(command, store, "zarr"), expected

    return both


@pytest.mark.parametrize("command", ["h5dump", "h5dump -n 1", "h5ls -r", "h5ls -rd"])
def test_a_listing_is_the_same(store, show, command):
    ours, theirs = show(*command.split())
    assert "records" in ours
    assert ours == theirs


def test_a_verbose_listing_differs_only_in_places_and_sizes(store, show):
    ours, theirs = (
        re.sub(r"(Opened| +Location:| +Storage:| +Modified:).*\n|shared-\S*", "", text)
        for text in show("h5ls", "-rv")
    )
    assert "Links:     2" in ours
    assert ours == theirs


def test_h5stat_counts_the_same_objects(store, show):
    ours, theirs = show("h5stat", "-f", "-g", "-A")
    assert "unique datasets: 4" in ours
    assert ours == theirs
    assert run("h5stat", store).stderr == ""
