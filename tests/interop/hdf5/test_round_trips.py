"""Real files go to a store and back with the usual tools, and come out as they do natively."""

import csv
import os
import re
import shutil
from itertools import cycle

import h5py
import hdf5plugin
import pytest
from harness import assert_is_store, run
from snapshot import assert_same

PLUGINS = {"HDF5_PLUGIN_PATH": f"{os.environ['HDF5_PLUGIN_PATH']}:{hdf5plugin.PLUGIN_PATH}"}


def round_trip_files(corpus, kind):
    with open(corpus / "expected.tsv", newline="") as table:
        rows = csv.DictReader(table, delimiter="\t")
        return [row for row in rows if row["reader"] == "roundtrip" and row["kind"] == kind]


def tool(*command, connector="zarr", **options):
    return run(*command, connector=connector, env=PLUGINS, **options)


def dump(command, path, connector):
    """Without the file's name, addresses, and what depends on how bytes are laid out."""
    text = tool(*command, path.name, connector=connector, cwd=path.parent).stdout
    text = re.sub(r"(?m)^\s*(OFFSET \w+|SIZE \d+.*|:_SuperblockVersion .*)\n", "", text)
    return re.sub(r"\b(DATASET|GROUP|DATATYPE) \d+ ", r"\1 ", text.partition("\n")[2])


def compare(first, second, connector):
    """Fails on a difference, and gives the objects that could not be compared."""
    return tool("h5diff", "-c", first, second, connector=connector).stdout


def stages(original, work):
    """Each in its own directory, beside the files that its external links name."""
    paths = [work / stage / "copy" for stage in ("store", "back", "native", "native_back")]
    for path in paths:
        path.parent.mkdir(parents=True)
        for linked in original.parent.glob(f"{original.stem}_ext.*"):
            shutil.copy(linked, path.parent)
    return paths


def check_round_trip(original, work, container, copier, printer):
    store, back, native, native_back = stages(original, work)
    tool(copier, original, store, connector=f"zarr container={container}")
    assert_is_store(store, container)
    tool(copier, store, back, connector="zarr create=suffix")
    assert back.is_file()
    tool(copier, original, native, connector=None)
    tool(copier, native, native_back, connector=None)

    # nccopy rewrites bookkeeping attributes, so its native copy stands for the original.
    first = original if copier == "h5repack" else shutil.copy(native, work / "first")
    assert compare(first, store, "zarr") == compare(first, native, None)
    assert compare(store, back, "zarr") == compare(native, native_back, None)
    assert dump(printer, store, "zarr") == dump(printer, native, None)
    assert dump(printer, back, None) == dump(printer, native_back, None)


def check_all(corpus, tmp_path, subtests, kind, copier, printer):
    """The files take the two containers in turn."""
    rows = round_trip_files(corpus, kind)
    assert rows
    for number, (row, container) in enumerate(zip(rows, cycle(["zip", "directory"]))):
        with subtests.test(row["store"]):
            check_round_trip(
                corpus / row["store"], tmp_path / str(number), container, copier, printer
            )


def test_hdf5_files_survive_h5repack_to_a_store_and_back(corpus, tmp_path, subtests):
    check_all(corpus, tmp_path, subtests, "hdf5", "h5repack", ["h5dump", "-p"])


def test_netcdf_files_survive_nccopy_to_a_store_and_back(corpus, tmp_path, subtests):
    check_all(corpus, tmp_path, subtests, "netcdf4", "nccopy", ["ncdump", "-s"])


@pytest.mark.parametrize("name", ["pyfive/dim_scales.hdf5", "jhdf/compound_datasets_earliest.hdf5"])
def test_h5copy_takes_a_whole_file_to_a_store_and_back(corpus, local_store, tmp_path, name):
    original, store, back = corpus / "hdf5" / name, local_store, tmp_path / "back.h5"
    tool("h5copy", "-p", "-i", original, "-o", store, "-s", "/", "-d", "/in/here")
    assert_is_store(store)
    command = ["h5copy", "-i", store, "-o", back, "-s", "/in/here", "-d", "/out"]
    tool(*command, connector="zarr create=suffix")
    assert back.is_file()
    with h5py.File(original) as first, h5py.File(store) as second, h5py.File(back) as third:
        assert_same(second["in/here"], first)
        assert_same(third["out"], first)
