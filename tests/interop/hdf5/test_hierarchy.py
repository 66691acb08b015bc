"""Groups, links, names and references, as HDF5 and as a Zarr reader see them."""

import json
import os

import h5py
import numpy as np
import pytest
import zarr
from harness import assert_is_store, run, store_file
from hierarchy import members, zarr_paths
from stores import keys_of, read_array, read_group, writable

VALUES = np.arange(12.0).reshape(3, 4)
ODD_NAMES = [
    "zarr.json",
    ".zarray",
    ".zattrs",
    "..",
    "...",
    "__dunder",
    "_hdf5",
    "_hdf5.name.x",
    "_hdf5.unlinked.0",
    "back\\slash",
    "line\nbreak",
    "x" * 300,
    "x" * 301,
    "é" * 200,
]
PLAIN_NAMES = ["a b", "Größe", "100%", "a+b&c=d", ".hidden", "_hdf5_data", "c", "%41"]


def edit_json(store, key, change):
    keys = keys_of(store)
    document = json.loads(keys[key])
    change(document)
    keys[key] = json.dumps(document).encode()


def test_awkward_names_come_back_and_stay_inside_the_store(store):
    with h5py.File(store, "w") as file:
        for number, name in enumerate(ODD_NAMES):
            file[name] = [number]
        file[b"latin\xe9"] = [-1]
    with h5py.File(store) as file:
        assert [file[name][0] for name in ODD_NAMES] == list(range(len(ODD_NAMES)))
        assert file[b"latin\xe9"][0] == -1
    with h5py.File(store) as file:
        assert set(file) == {*ODD_NAMES, b"latin\xe9"}
    paths = zarr_paths(store)
    assert len(paths) == len(ODD_NAMES) + 1
    assert all(path.startswith("_hdf5.name.") for path in paths)


def test_ordinary_names_are_stored_as_they_are(store):
    with h5py.File(store, "w") as file:
        for name in PLAIN_NAMES:
            file[name] = VALUES
    assert zarr_paths(store) == sorted(PLAIN_NAMES)


def test_a_reserved_name_that_another_program_used_opens(store):
    name = "__xarray_dataarray_variable__"
    zarr.open_group(writable(store), mode="w").create_array(name, data=VALUES)
    with h5py.File(store) as file:
        np.testing.assert_array_equal(file[name], VALUES)
        assert list(file) == [name]


def test_stray_files_are_not_links(local_store):
    with h5py.File(local_store, "w") as file:
        file["g/x"] = VALUES
    keys_of(local_store).update({".DS_Store": b"\0", "g/notes.txt": b"hello"})
    if local_store.is_dir():
        (local_store / "g" / ".ipynb_checkpoints").mkdir()
    with h5py.File(local_store) as file:
        assert (list(file), list(file["g"])) == (["g"], ["x"])
        assert "notes.txt" not in file["g"]


def test_only_extra_links_bring_the_hdf5_group(store):
    with h5py.File(store, "w") as file:
        file["g/x"] = VALUES
        file["soft"] = h5py.SoftLink("/g/x")
        file["g/outside"] = h5py.ExternalLink("other.h5", "/y")
    assert zarr_paths(store) == ["_hdf5", "g", "g/_hdf5", "g/x"]
    with h5py.File(store, "r+") as file:
        np.testing.assert_array_equal(file["soft"], VALUES)
        link = file["g"].get("outside", getlink=True)
        assert (link.filename, link.path) == ("other.h5", "/y")
        del file["soft"], file["g/outside"]
    assert zarr_paths(store) == ["g", "g/x"]


def test_an_object_moves_to_its_other_link_when_its_group_is_deleted(store):
    with h5py.File(store, "w") as file:
        file["g/h/x"] = VALUES
        file["kept"] = file["g/h/x"]
        file["g/h/loop"] = file["g"]
    with h5py.File(store, "r+") as file:
        assert h5py.h5o.get_info(file["kept"].id).rc == 2
        assert file["g/h/loop/h/x"] == file["kept"]
        del file["g"]
    assert zarr_paths(store) == ["kept"]
    with h5py.File(store) as file:
        np.testing.assert_array_equal(file["kept"], VALUES)
        assert h5py.h5o.get_info(file["kept"].id).rc == 1


def test_an_unlinked_dataset_stays_usable_and_can_be_linked_again(store):
    with h5py.File(store, "w") as file:
        file["x"], file["y"] = VALUES, VALUES
    with h5py.File(store, "r+") as file:
        x, y = file["x"], file["y"]
        del file["x"], file["y"]
        file["x"] = [7]
        x[0] = y[0] = -1
        file.flush()
        np.testing.assert_array_equal(y[1:], VALUES[1:])
        file["again"] = x
    assert zarr_paths(store) == ["again", "x"]
    np.testing.assert_array_equal(read_group(store)["again"][:2], [[-1] * 4, VALUES[1]])


def test_a_committed_type_outlives_its_link_while_it_is_used(store):
    with h5py.File(store, "w") as file:
        file["type"] = np.dtype("i2,f4")
        file.create_dataset("x", (3,), file["type"])
        del file["type"]
    with h5py.File(store, "r+") as file:
        assert list(file) == ["x"]
        assert file["x"].id.get_type().committed()
        del file["x"]
    assert zarr_paths(store) == []


def test_references_survive_renames_and_a_copy_of_the_store(local_store, tmp_path):
    with h5py.File(local_store, "w") as file:
        file["g/h/x"] = VALUES
        file.attrs["x"], file.attrs["h"] = file["g/h/x"].ref, file["g/h"].ref
    with h5py.File(local_store, "r+") as file:
        file.move("g", "moved")
        file["g/h/x"] = [0]
    run("cp", "-r", local_store, tmp_path / "copy")
    with h5py.File(tmp_path / "copy") as file:
        np.testing.assert_array_equal(file[file.attrs["x"]], VALUES)
        assert file[file.attrs["h"]].name == "/moved/h"


def test_a_reference_follows_another_programs_array_when_its_group_moves(store):
    zarr.open_group(writable(store), mode="w").create_group("g").create_array("x", data=VALUES)
    with h5py.File(store, "r+") as file:
        file.attrs["x"] = file["g/x"].ref
    with h5py.File(store, "r+") as file:
        file.move("g", "moved")
    with h5py.File(store) as file:
        assert file[file.attrs["x"]].name == "/moved/x"


def test_a_reference_to_a_deleted_object_does_not_find_its_successor(store):
    with h5py.File(store, "w") as file:
        file["x"] = VALUES
        file.attrs["x"] = file["x"].ref
    with h5py.File(store, "r+") as file:
        del file["x"]
        file["x"] = [1]
    with h5py.File(store) as file, pytest.raises((KeyError, ValueError)):
        file[file.attrs["x"]]
    assert_is_store(store)


def test_links_to_a_group_survive_the_loss_of_its_attributes(store):
    with h5py.File(store, "w") as file:
        file["g/x"] = VALUES
        file["second"] = file["g"]
    zarr.open_group(writable(store), path="g", use_consolidated=False).attrs.put({})
    with store_file(store, "r", "consolidated=off") as file:
        np.testing.assert_array_equal(file["second/x"], VALUES)


def test_creation_order_survives_reopening(store):
    with h5py.File(store, "w", track_order=True) as file:
        file["z"] = [1]
        file["m"] = h5py.SoftLink("z")
        file.create_group("gone")
        file.create_group("b")
    with h5py.File(store, "r+") as file:
        del file["gone"]
        file["a"] = np.dtype("f4")
    with h5py.File(store) as file:
        assert list(file["/"]) == ["z", "m", "b", "a"]
    assert_is_store(store)


def test_a_broken_node_lists_and_fails_only_when_it_is_read(local_store):
    with h5py.File(local_store, "w") as file:
        file["bad"], file["good"] = VALUES, VALUES
    keys_of(local_store)["bad/zarr.json"] = b'{"shape": [3,'
    with h5py.File(local_store, "r+") as file:
        assert list(file) == ["bad", "good"]
        np.testing.assert_array_equal(file["good"], VALUES)
        with pytest.raises(Exception, match="cannot parse bad/zarr.json"):
            file["bad"][:]
        del file["bad"]
    assert zarr_paths(local_store) == ["good"]


def test_hints_that_no_longer_fit_are_dropped(local_store):
    with h5py.File(local_store, "w") as file:
        file.create_dataset("x", (4,), h5py.enum_dtype({"A": 0}, "i4"), maxshape=(6,))

    def widen(document):
        document.update(shape=[9, 2], data_type="float64", dimension_names=None)
        document["chunk_grid"]["configuration"]["chunk_shape"] = [3, 2]

    edit_json(local_store, "x/zarr.json", widen)
    with h5py.File(local_store) as file:
        x = file["x"]
        assert (x.dtype, x.shape, x.maxshape, x.chunks) == ("f8", (9, 2), (9, 2), (3, 2))


def test_a_store_of_a_later_version_opens_read_only(local_store):
    with h5py.File(local_store, "w") as file:
        file["x"] = VALUES
    edit_json(
        local_store, "zarr.json", lambda root: root["attributes"]["_nc_hdf5"].update(version=2)
    )
    with h5py.File(local_store) as file:
        np.testing.assert_array_equal(file["x"], VALUES)
    with pytest.raises(OSError, match="later version"):
        h5py.File(local_store, "r+")


def test_truncation_spares_a_directory_that_is_no_store(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(OSError, match="thesis.tex"):
        h5py.File(f"{tmp_path}/", "w")
    assert os.listdir(tmp_path) == ["thesis.tex"]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_truncated_data_does_not_come_back(store, zarr_format):
    zarr.open_group(writable(store), mode="w", zarr_format=zarr_format).create_array(
        "x", data=VALUES
    )
    with h5py.File(store, "w") as file:
        assert not file.create_dataset("x", VALUES.shape, "f8")[:].any()
    assert zarr_paths(store) == ["x"]


@pytest.mark.parametrize("victim", ["g", "g/x"])
def test_a_new_node_clears_what_a_crashed_delete_left(local_store, victim):
    with h5py.File(local_store, "w") as file:
        file["g/x"] = VALUES
    del keys_of(local_store)[f"{victim}/zarr.json"]
    with h5py.File(local_store, "r+") as file:
        file.create_dataset("g/x", VALUES.shape, "f8")
    assert not read_group(local_store)["g/x"][:].any()


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_another_programs_store_keeps_its_format_and_codecs(store, zarr_format):
    root = zarr.open_group(
        writable(store), mode="w", zarr_format=zarr_format, attributes={"kept": [{"a": 1}]}
    )
    before = root.create_array("g/x", data=VALUES, chunks=(2, 3)).metadata.to_dict()
    root.create_array("old", data=VALUES)
    root.create_array("gone", data=VALUES)
    zarr.consolidate_metadata(writable(store))
    with h5py.File(store, "r+") as file:
        file["g/x"].resize((4, 4))
        file["g/x"][3] = 9
        file["new/y"] = VALUES
        file["new"].attrs["title"] = "added"
        file.move("old", "new/renamed")
        del file["gone"]
    assert zarr_paths(store) == ["g", "g/x", "new", "new/renamed", "new/y"]
    root = read_group(store)
    assert root["g/x"].metadata.to_dict() == {**before, "shape": (4, 4)}
    assert root["new/y"].metadata.zarr_format == zarr_format
    assert (root.attrs["kept"], root["new"].attrs["title"]) == ([{"a": 1}], "added")
    np.testing.assert_array_equal(root["g/x"][:], [*VALUES, [9] * 4])
    np.testing.assert_array_equal(root["new/renamed"][:], VALUES)
    np.testing.assert_array_equal(root["new/y"][:], VALUES)


def test_unknown_fields_are_kept(local_store):
    zarr.open_group(writable(local_store), mode="w").create_array("x", data=VALUES)
    extension = {"must_understand": False, "big": 2**63 + 1}
    edit_json(local_store, "x/zarr.json", lambda array: array.update(extension=extension))
    with h5py.File(local_store, "r+") as file:
        file["x"].attrs["units"] = "K"
    assert json.loads(keys_of(local_store)["x/zarr.json"])["extension"] == extension


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_an_array_at_the_root_is_the_dataset_data(store, zarr_format):
    zarr.create_array(writable(store), data=VALUES, zarr_format=zarr_format)
    with h5py.File(store, "r+") as file:
        assert list(file) == ["data"]
        file["data"][0] = 5
        file["data"].attrs["units"] = "K"
        with pytest.raises(Exception, match="single array"):
            file["other"] = [1]
    array = read_array(store)
    assert (array[0, 0], array[1, 0], array.attrs["units"]) == (5, 4, "K")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_consolidated_metadata_in_a_subgroup_is_kept_current_too(store, zarr_format):
    zarr.open_group(writable(store), mode="w", zarr_format=zarr_format).create_array(
        "g/x", data=VALUES
    )
    zarr.consolidate_metadata(writable(store), path="g")
    with h5py.File(store, "r+") as file:
        file["g/x"].resize((2, 4))
        file["g/y"] = [1]
    assert zarr_paths(store, "g") == ["x", "y"]


def test_many_deletes_leave_consolidated_metadata_current(store):
    with h5py.File(store, "w") as file:
        for number in range(12):
            file[f"{number % 3}/{number}"] = [number]
    with h5py.File(store, "r+") as file:
        for number in range(9):
            del file[f"{number % 3}/{number}"]
            assert f"{number % 3}/{number}" not in members(store, None, is_open=True)
    assert zarr_paths(store) == ["0", "0/9", "1", "1/10", "2", "2/11"]
    assert list(read_group(store).attrs) == ["_nc_hdf5"]


@pytest.mark.parametrize(
    ("options", "asked", "chunks", "shards"),
    [
        ("", (1,), (8192,), None),
        ("", (512,), (512,), None),
        ("chunks=exact", (1,), (1,), None),
        ("chunks=shard", (1024,), (1024,), (4 << 20,)),
    ],
)
def test_stored_chunks_follow_the_option(store, options, asked, chunks, shards):
    with store_file(store, "w", options) as file:
        file.create_dataset("x", data=[1.0, 2.0], chunks=asked, maxshape=(None,))
    array = read_group(store)["x"]
    assert (array.chunks, array.shards, array[1]) == (chunks, shards, 2)
    with h5py.File(store) as file:
        assert file["x"].chunks == asked


@pytest.mark.parametrize(
    ("options", "filters", "codecs"),
    [
        ("", {}, []),
        ("", {"compression": "gzip"}, ["gzip"]),
        ("", {"compression": "gzip", "shuffle": True, "fletcher32": True}, ["blosc", "crc32c"]),
        ("", {"compression": "lzf"}, ["zstd"]),
        ("compressor=zstd:1", {"compression": "gzip"}, ["zstd"]),
        ("compressor=none", {"compression": "gzip"}, []),
        ("compressor=blosc", {}, ["blosc"]),
    ],
)
def test_codecs_follow_the_filters_and_the_option(store, options, filters, codecs):
    with store_file(store, "w", options) as file:
        file.create_dataset("x", data=VALUES, **filters)
    array = read_group(store)["x"]
    assert [codec.to_dict()["name"] for codec in array.metadata.codecs] == ["bytes", *codecs]
    np.testing.assert_array_equal(array[:], VALUES)


@pytest.mark.parametrize(("zarr_format", "document"), [(2, ".zgroup"), (3, "zarr.json")])
def test_a_group_that_another_program_left_implicit_is_a_group(local_store, zarr_format, document):
    zarr.open_group(writable(local_store), mode="w", zarr_format=zarr_format).create_array(
        "a/b/x", data=VALUES
    )
    keys = keys_of(local_store)
    del keys[f"a/{document}"], keys[f"a/b/{document}"]
    keys["stray/deeper/notes.txt"] = b"hello"
    with h5py.File(local_store, "r+") as file:
        np.testing.assert_array_equal(file["a/b/x"], VALUES)
        assert list(file) == ["a"]
        file["a"].attrs["named"] = 1
    assert read_group(local_store)["a"].attrs["named"] == 1


def test_a_fill_value_that_is_never_written_is_only_remembered(store):
    with h5py.File(store, "w") as file:
        file.create_dataset("x", (3,), "f4", fillvalue=4, fill_time="never")
    with h5py.File(store) as file:
        assert (file["x"][0], file["x"].fillvalue) == (0, 4)
    assert read_group(store)["x"][0] == 0


def test_a_struct_that_zarr_python_cannot_shard_is_left_unsharded(store):
    with store_file(store, "w", "chunks=shard") as file:
        file.create_dataset("x", (5000,), [("a", "i2"), ("b", "f4", (2,))], chunks=(1000,))
    assert read_group(store)["x"].shards is None


def test_creation_order_starts_again_in_an_emptied_group(store):
    with h5py.File(store, "w") as file:
        file.create_group("g", track_order=True).create_group("old")
    with h5py.File(store, "r+") as file:
        del file["g/old"]
    with h5py.File(store, "r+") as file:
        file["g/new"] = [1]
        assert file["g"].id.links.get_info(b"new").corder == 0
    assert_is_store(store)


def test_a_shrunk_dataset_that_is_linked_again_keeps_its_shape(store):
    with h5py.File(store, "w") as file:
        x = file.create_dataset("x", data=VALUES, chunks=(1, 4))
        file.flush()
        x.resize((1, 4))
        del file["x"]
        file["x"] = x
    np.testing.assert_array_equal(read_group(store)["x"][:], VALUES[:1])


def test_a_new_group_spares_files_and_arrays_that_are_not_its_leftovers(local_store):
    h5py.File(local_store, "w").close()
    keys = keys_of(local_store)
    keys["plots/a.png"] = b"picture"
    zarr.create_array(writable(local_store), name="theirs/x", data=VALUES)
    del keys["theirs/zarr.json"]
    with h5py.File(local_store, "r+") as file:
        file["plots/y"] = file["theirs/y"] = [1]
    assert keys["plots/a.png"] == b"picture"
    with h5py.File(local_store) as file:
        np.testing.assert_array_equal(file["theirs/x"], VALUES)


def test_a_hard_link_is_not_led_to_a_copy_of_its_targets_keys(local_store):
    with h5py.File(local_store, "w") as file:
        file["x"] = [1]
        file["link"] = file["x"]
    keys = keys_of(local_store)
    keys.update({f"copy{key[1:]}": keys[key] for key in keys if key.startswith("x/")})
    with h5py.File(local_store, "r+") as file:
        file["copy"][0] = 5
        assert file["link"][0] == 1


def test_a_variable_can_move_into_a_new_group_that_takes_its_stored_name(store):
    with h5py.File(store, "w") as file:
        file["_nc4_non_coord_a"] = VALUES
        file.flush()
        assert list(read_group(store)) == ["a"]
        file.create_group("a")
        file.move("_nc4_non_coord_a", "a/b")
    assert zarr_paths(store) == ["a", "a/b"]
    np.testing.assert_array_equal(read_group(store)["a/b"][:], VALUES)


def test_a_run_of_deletes_keeps_each_dataset_until_its_last_link_goes(store):
    links = {f"{group}/{number}": number for group in "abc" for number in range(6)}
    with h5py.File(store, "w") as file:
        for name, number in links.items():
            file[name] = [number] if name[0] == "a" else file[f"a/{number}"]
    with h5py.File(store, "r+") as file:
        for name in ["c/0", "a/0", "a/1", "b/1", "a/2", "c/2", "b/2", "b/3", "c", "a/3", "a/4"]:
            del file[name]
            links = {key: n for key, n in links.items() if name not in (key, key[0])}
            assert {key: file[key][0] for key in links} == links
    nodes = read_group(store).members(max_depth=None)
    stored = {name: node[0] for name, node in nodes if isinstance(node, zarr.Array)}
    assert stored == {"b/0": 0, "b/4": 4, "a/5": 5}
