"""convert takes nothing from outside its source unasked, and nothing that is out of date."""

import os
import re
import shutil
from urllib.parse import urlsplit

import h5py
import numpy as np
import pytest
import zarr
from harness import BUILD, native_file, run
from s3_server import MockServer, Reply, refuse
from stores import read_array, read_group

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part")

H5ZARR = BUILD / "bin" / "h5zarr"
VALUES = np.arange(1, 9)


def convert(*words, allow=None, **options):
    connector = f"zarr allow={allow}" if allow else None
    return run(H5ZARR, "convert", *words, connector=connector, **options)


def refusal(*words, **options):
    result = convert(*words, check=False, **options)
    assert result.returncode == 1 and not list(words[-1].parent.glob(f"{words[-1].name}*"))
    return result.stderr


def suggestion(*words, **options):
    return re.search(r"allow=(\S+)", refusal(*words, **options))[1]


@pytest.fixture
def source(tmp_path):
    group = zarr.create_group(tmp_path / "theirs.zarr")
    group.create_array("g/x", data=VALUES, chunks=(2,))
    return tmp_path / "theirs.zarr"


def move_out(path, target, is_relative=True):
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
    path.symlink_to(os.path.relpath(target, path.parent) if is_relative else target)


@pytest.mark.parametrize("is_relative", [True, False])
@pytest.mark.parametrize("key", ["zarr.json", "g", "g/x/zarr.json", "g/x/c", "g/x/c/1"])
def test_a_link_out_of_the_source_needs_allow(source, tmp_path, key, is_relative):
    target, result = tmp_path / "home" / "it", tmp_path / "out.zarr"
    move_out(source / key, target, is_relative)
    prefix = suggestion(source, result)
    assert prefix.startswith(str(target.parent))
    convert(source, result, allow=f"/nowhere,{target.parent}")
    assert np.array_equal(read_array(result, "g/x"), VALUES)
    with h5py.File(source) as file:
        assert np.array_equal(file["g/x"], VALUES)


def test_a_prefix_is_whole_names_with_links_resolved(source, tmp_path):
    result = tmp_path / "out.h5"
    (tmp_path / "data").mkdir()
    move_out(source / "g/x/c/0", tmp_path / "data" / "0")
    move_out(tmp_path / "data" / "0", tmp_path / "data2" / "0")
    assert suggestion(source, result, allow=tmp_path / "data") == str(tmp_path / "data2")
    (tmp_path / "short").symlink_to("data2")
    convert(source, result, allow="data/../short/", cwd=tmp_path)
    with native_file(result) as file:
        assert np.array_equal(file["g/x"], VALUES)


def test_a_neighbour_whose_name_starts_alike_is_outside(source, tmp_path):
    move_out(source / "g/x/c/0", tmp_path / "theirs.zarr2" / "0")
    assert suggestion(source, tmp_path / "out.zarr") == str(tmp_path / "theirs.zarr2")


def test_links_that_stay_inside_or_are_not_read_need_nothing(source, tmp_path):
    move_out(source / "g/x/c/0", source / "g/x/first")
    move_out(source / "g/x/c/1", source / "g/x/second", is_relative=False)
    (source / "README").symlink_to(__file__)
    (tmp_path / "alias.zarr").symlink_to(source)
    convert(tmp_path / "alias.zarr", tmp_path / "out.zarr")
    assert np.array_equal(read_array(tmp_path / "out.zarr", "g/x"), VALUES)


def test_one_prefix_serves_a_whole_annex(source, tmp_path):
    objects = tmp_path / ".git/annex/objects"
    for number, path in enumerate([path for path in source.rglob("*") if path.is_file()]):
        move_out(path, objects / f"{number}/KEY/KEY")
    assert suggestion(source, tmp_path / "out.zarr") == str(objects)
    convert(source, tmp_path / "out.zarr", "--verify", allow=objects)


def make_part(path, create):
    with native_file(path, "w") as file:
        create(file)
        file["x"].dims[0].label = "time"
    return path


@pytest.mark.parametrize("kind", ["virtual", "external"])
def test_a_native_file_brings_no_data_from_outside_its_folder(tmp_path, kind):
    def borrow(file):
        if kind == "external":
            file.create_dataset("x", (8,), "i8", external=[(tmp_path / "private", 0, 64)])
        else:
            layout = h5py.VirtualLayout((8,), "i8")
            layout[:] = h5py.VirtualSource("../plain.h5", "x", (8,))
            file.create_virtual_dataset("x", layout)

    VALUES.tofile(tmp_path / "private")
    (tmp_path / "in").mkdir()
    plain = make_part(tmp_path / "plain.h5", lambda file: file.create_dataset("x", data=VALUES))
    theirs, result = make_part(tmp_path / "in/theirs.h5", borrow), tmp_path / "out.zarr"
    assert suggestion("--chunks", "time=2", theirs, result) == str(tmp_path)
    assert suggestion("--append-dim", "time", plain, theirs, result) == str(tmp_path)
    convert("--append-dim", "time", plain, theirs, result, allow=tmp_path)
    np.testing.assert_array_equal(read_array(result, "x"), np.tile(VALUES, 2))


def test_a_later_source_of_a_join_is_confined_too(tmp_path):
    first, second = tmp_path / "1.zarr", tmp_path / "2.zarr"
    zarr.create_group(first).create_array("x", data=VALUES, dimension_names=["time"])
    shutil.copytree(first, second)
    move_out(second / "x/c/0", tmp_path / "home" / "it")
    prefix = suggestion("--append-dim", "time", first, second, tmp_path / "out.zarr")
    assert prefix == str(tmp_path / "home")


def test_an_external_link_stays_a_link(source, tmp_path):
    with native_file(tmp_path / "theirs.h5", "w") as file:
        file["link"] = h5py.ExternalLink(source, "/g")
    convert(tmp_path / "theirs.h5", tmp_path / "out.zarr")
    convert(tmp_path / "out.zarr", tmp_path / "out.h5")
    assert "link" not in read_group(tmp_path / "out.zarr")
    with native_file(tmp_path / "out.h5") as file:
        assert file.get("link", getlink=True).path == "/g"


def make_stale(store, zarr_format):
    group = zarr.create_group(store, zarr_format=zarr_format)
    group.create_array("g/x", data=VALUES, chunks=(2,))
    group.create_array("gone", data=VALUES)
    zarr.consolidate_metadata(store)
    group = zarr.open_group(store, use_consolidated=False)
    group["g/x"].append(VALUES)
    group["g"].attrs["note"] = "new"
    if zarr_format == 2:  # in version 3 this would remove the consolidated metadata
        group.attrs["note"] = "new"
    del group["gone"]
    group.create_array("added", data=VALUES)


def assert_current(result, names):
    group = read_group(result)
    assert set(group) == names and group["g"].attrs["note"] == "new"
    assert np.array_equal(group["g/x"], np.tile(VALUES, 2))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_consolidated_metadata_is_not_believed(store, tmp_path, zarr_format):
    source = store.replace(".zip", "")
    make_stale(source, zarr_format)
    convert(source, tmp_path / "out.zarr")
    assert_current(tmp_path / "out.zarr", {"g", "added"})
    assert ("note" in read_group(tmp_path / "out.zarr").attrs) == (zarr_format == 2)


def test_a_bucket_that_forbids_listing_gives_its_nodes_documents(s3, s3_store, tmp_path):
    make_stale(s3_store, 3)
    s3.inject(refuse(403, "AccessDenied"), "list-type", times=None)
    convert("--verify", s3_store, tmp_path / "out.zarr")
    assert_current(tmp_path / "out.zarr", {"g"})


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_web_server_gives_its_nodes_documents(tmp_path, zarr_format):
    def answer(request):
        path = tmp_path / urlsplit(request.target).path[1:]
        return Reply(200, path.read_bytes()) if path.is_file() else Reply(404, b"")

    make_stale(tmp_path / "a.zarr", zarr_format)
    with MockServer(answer) as server:
        source = f"{server.url}/a.zarr"
        convert("--verify", source, tmp_path / "out.zarr", env={"no_proxy": "*"})
    assert_current(tmp_path / "out.zarr", {"g"})
