"""The commands, on virtual datasets and external storage."""

import json
import shutil

import h5py
import numpy as np
import pytest
from harness import assert_is_store, native_file, run, store_file
from stores import read_array
from virtual import UNLIMITED, create_virtual, stack

ROWS = np.arange(12).reshape(3, 4)


def h5zarr(*words, **options):
    return run("h5zarr", *words, connector=None, **options)


def refusal(*words):
    result = h5zarr(*words, check=False)
    assert result.returncode == 1
    return result.stdout + result.stderr


@pytest.fixture(params=[native_file, store_file])
def master(request, tmp_path):
    """Its sources are native files and a store."""
    folder = tmp_path / "run"
    (folder / "parts").mkdir(parents=True)
    for number, opener in enumerate([native_file, store_file, native_file]):
        with opener(folder / f"parts/{number}.h5", "w") as file:
            file["x"] = ROWS[number]
    ROWS.tofile(folder / "raw")
    with request.param(folder / "master.h5", "w") as file:
        stack(file, "fixed", ["parts/2.h5"]).attrs["units"] = "K"
        rows = [((0, 0), (UNLIMITED, 1), (2, 1), (1, 4))], "parts/%b.h5", "x", (4,), None
        create_virtual(file, "numbered", (1, 4), [rows], maxshape=(UNLIMITED, 4))
        raw = [("raw", 0, ROWS.nbytes), ("spare", 0, 8)]  # HDF5 never makes the second
        file.create_dataset("g/raw", ROWS.shape, ROWS.dtype, external=raw)
    return folder / "master.h5"


def test_the_result_stands_alone(master, tmp_path):
    result = tmp_path / "out.zarr"
    h5zarr("convert", master, result, "--verify")
    h5zarr("verify", master, result)
    (ROWS + 1).tofile(master.with_name("raw"))
    assert "raw" in refusal("verify", master, result)
    shutil.rmtree(master.parent)
    assert_is_store(result)
    np.testing.assert_array_equal(read_array(result, "fixed"), ROWS[2:])
    np.testing.assert_array_equal(read_array(result, "numbered"), np.insert(ROWS, [1, 2], -1, 0))
    np.testing.assert_array_equal(read_array(result, "g/raw"), ROWS)
    with h5py.File(result) as file:
        assert (file["fixed"].attrs["units"], file["numbered"].maxshape) == ("K", (None, 4))
        assert not file["fixed"].is_virtual and not file["g/raw"].external


@pytest.mark.parametrize("name", ["parts/2.h5", "parts/1.h5", "parts/0.h5", "raw"])
def test_a_missing_source_is_an_error(master, tmp_path, name):
    (master.parent / name).unlink()
    assert name in refusal("convert", master, tmp_path / "out.zarr")
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("name", ["parts/2.h5", "raw"])
def test_a_symbolic_link_is_no_way_out(master, tmp_path, name):
    (master.parent / name).rename(tmp_path / "private")
    (master.parent / name).symlink_to(tmp_path / "private")
    assert f"allow={tmp_path} " in refusal("convert", master, tmp_path / "out.zarr")


@pytest.mark.parametrize("route", ["link", "nested", "nested raw"])
def test_nor_is_a_source(tmp_path, route):
    (tmp_path / "in").mkdir()
    with native_file(tmp_path / "private.h5", "w") as file:
        file["x"] = ROWS[0]
    with native_file(tmp_path / "in/middle.h5", "w") as file:
        file["link"] = h5py.ExternalLink("../private.h5", "x")
        create_virtual(file, "nested", (4,), [(None, "../private.h5", "x", (4,), None)])
        file.create_dataset("nested raw", (4,), "u1", external=tmp_path / "private.h5")
    with native_file(tmp_path / "in/a.h5", "w") as file:
        stack(file, "v", ["middle.h5"], route)
    assert "allow=" in refusal("convert", tmp_path / "in/a.h5", tmp_path / "out.zarr")


def test_a_native_file_at_a_url_leads_to_no_other_file(web, tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file["x"] = ROWS[1]
        stack(file, "own", ["."])
        stack(file, "other", [tmp_path / "a.h5"])
    url = web.put("a.h5", (tmp_path / "a.h5").read_bytes())
    assert "download" in refusal("convert", url, tmp_path / "out.zarr")
    h5zarr("convert", url, tmp_path / "out.zarr", "--variables", "own")
    np.testing.assert_array_equal(read_array(tmp_path / "out.zarr", "own"), ROWS[1:2])


@pytest.mark.parametrize("master", [store_file], indirect=True)
def test_a_store_becomes_a_native_file_and_is_described(master, tmp_path):
    h5zarr("convert", master, tmp_path / "out.h5")
    with native_file(tmp_path / "out.h5") as file:
        assert not file["fixed"].is_virtual and not file["g/raw"].external
        np.testing.assert_array_equal(file["g/raw"], ROWS)
    report = h5zarr("check", master).stdout
    assert "/g/raw has its elements in other" in report and "0 damaged" in report
    nodes = {
        node["path"]: node for node in json.loads(h5zarr("info", "--json", master).stdout)["nodes"]
    }
    found = [(nodes[path]["kind"], nodes[path]["files"]) for path in ("/numbered", "/g/raw")]
    assert found == [("virtual", ["parts/%b.h5"]), ("external", ["raw", "spare"])]
    assert (
        "fixed  int32  (dim_1=1, dim_4=4)  virtual\n    in parts/2.h5"
        in h5zarr("info", master).stdout
    )
