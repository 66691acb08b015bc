"""Stores that a release wrote open, whole, in every later one."""

import ctypes
import json
import re
import shutil
import struct
import subprocess
import sys

import h5py
import numpy as np
import pytest
import version_1
import version_1_mixed
import version_1_rare
import zarr
from harness import native_file, run, store_file
from low_level import (
    DEFAULT,
    OF_FILES,
    STD_REF,
    Reference,
    assert_same_details,
    call,
    follow,
    read_raw,
    settings,
    transfer,
)
from snapshot import assert_same
from version_1 import DIRECTORY


@pytest.fixture
def stores(tmp_path):
    """A copy, for tests that write."""
    return shutil.copytree(DIRECTORY, tmp_path / "stores")


@pytest.fixture
def url(stores):
    """The stores over HTTP, from another process, since h5py keeps Python's lock as it waits."""
    command = [sys.executable, "-u", "-m", "http.server", "-b", "127.0.0.1", "-d", stores, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield re.search(r"http://[0-9.:]+", server.stdout.readline())[0]
        server.terminate()


def test_the_hdf5_store_reads_and_changes_as_a_native_file_does(stores, tmp_path):
    with native_file(tmp_path / "native.h5", "w") as native:
        version_1.write_model(native)
        version_1.write_sharded(native)
        with h5py.File(stores / "hdf5.zarr", "r+") as ours:
            assert_same(ours["model"], native["model"])
            assert_same_details(ours["model"], native["model"])
            for file in (ours, native):
                file["model/sharded"][1, 5] = 9
                del file["model/links/target"]
        with h5py.File(stores / "hdf5.zarr") as ours:
            assert_same(ours["model"], native["model"])
    assert zarr.open_group(stores / "hdf5.zarr", mode="r")["model/sharded"][1, 5] == 9


def test_the_consolidated_metadata_alone_describes_the_hdf5_store(stores, url, tmp_path):
    for document in (stores / "hdf5.zarr").glob("*/**/zarr.json"):
        # A read checks that an array is still there, so only its attributes can go.
        node = json.loads(document.read_text())
        document.unlink()
        if node["node_type"] == "array":
            document.write_text(json.dumps(node | {"attributes": {}}))
    with native_file(tmp_path / "native.h5", "w") as native:
        version_1.write_model(native)
        version_1.write_sharded(native)
        with h5py.File(f"{url}/hdf5.zarr") as ours:
            assert_same(ours["model"], native["model"])


def test_times_are_those_stored():
    document = json.loads((DIRECTORY / "hdf5.zarr/model/layouts/timed/zarr.json").read_text())
    with h5py.File(DIRECTORY / "hdf5.zarr") as file:
        found = h5py.h5o.get_info(file["model/layouts/timed"].id).ctime
    assert found == document["hdf5"]["configuration"]["time"]


@pytest.mark.parametrize(
    "name, path, getter, expected",
    [
        ("hdf5.zarr", "model/layouts/compact", "attr_phase_change", [20, 10]),
        ("hdf5.zarr", "model/layouts/never_filled", "fill_time", [h5py.h5d.FILL_TIME_NEVER]),
        ("hdf5.zarr", "model/layouts/timed", "obj_track_times", [True]),
        ("rare.zarr", "fills/undefined", "dset_no_attrs_hint", [True]),
        ("rare.zarr", "shapes/early", "chunk_opts", [version_1_rare.DONT_FILTER_PARTIAL_CHUNKS]),
    ],
)
def test_a_datasets_settings_are_remembered(name, path, getter, expected):
    with h5py.File(DIRECTORY / name) as file:
        found = settings(file[path].id.get_create_plist(), {getter: len(expected)})
    assert found == {getter: expected}


def test_rare_types_names_and_properties_read_as_a_native_file_does(stores, tmp_path):
    def file_settings(file):
        creation = file.id.get_create_plist()
        return settings(creation, OF_FILES), settings(creation, {"shared_mesg_index": 2}, 0)

    with native_file(tmp_path / "native.h5", "w", version_1_rare.file_creation()) as native:
        version_1_rare.write_rare(native)
        with h5py.File(stores / "rare.zarr", "r+") as ours:
            assert file_settings(ours) == file_settings(native)
            for file in (ours, native):
                file["names/next"] = h5py.SoftLink("takes the next creation order")
            assert_same_details(ours, native)


@pytest.mark.parametrize("name, part", version_1_rare.COMPLEX_PARTS.items())
def test_complex_numbers_are_native_in_hdf5_2_and_compounds_before(name, part):
    if version_1.HAS_COMPLEX:
        expected = version_1_rare.complex_type(name)
    else:
        base = h5py.h5t.py_create(part, logical=True)
        size = base.get_size()
        expected = version_1_rare.compound(2 * size, (b"r", 0, base), (b"i", size, base))
    with h5py.File(DIRECTORY / "complex.zarr") as file:
        for opener in (h5py.h5d.open, h5py.h5a.open):
            owner = opener(file.id, name.encode())
            kind = owner.get_type()
            assert call("H5Tequal", kind, expected)
            values = np.zeros(4, part)
            transfer("read", owner, kind, values.ctypes)
            assert values.tolist() == [1.5, -2, 0, 4]


def read_references(owner):
    references = (Reference * owner.shape[0])()
    transfer("read", owner, STD_REF, references)
    return references


def region_of(reference):
    return h5py.h5s.SpaceID(call("H5Ropen_region", reference, DEFAULT, DEFAULT))


def test_new_style_references_lead_to_their_targets():
    with h5py.File(DIRECTORY / "hdf5.zarr") as file:
        references = read_references(h5py.h5d.open(file.id, b"new_references"))
        assert follow("object", references[0]) == file["model/links/target"].id
        assert region_of(references[1]).get_select_bounds() == ((1,), (2,))
        assert follow("attr", references[2]).name == b"float32"
        for reference in references:
            call("H5Rdestroy", reference)


@pytest.mark.parametrize("opener", [h5py.h5d.open, h5py.h5a.open])
def test_references_keep_their_regions_and_lead_into_other_files(monkeypatch, opener):
    monkeypatch.chdir(DIRECTORY)
    with h5py.File("references.zarr") as file:
        references = read_references(opener(file.id, b"references"))
        for reference, space in zip(references, version_1_rare.regions().values(), strict=False):
            assert follow("object", reference) == file["grid"].id
            assert region_of(reference).encode() == space.encode()
        assert follow("object", references[5]) == file["linked_later"].id
        target = h5py.Dataset(follow("object", references[6]))
        assert (target.file.filename, target[()].tolist()) == ("hdf5.zarr", [1, 2, 3])
        assert region_of(references[7]).get_select_elem_pointlist().tolist() == [[2]]
        assert follow("attr", references[8]).name == b"float32"
        assert not any(references[9].raw)
        for reference in references[:9]:
            call("H5Rdestroy", reference)


def test_what_was_added_to_a_zarr_2_store_reads_as_a_native_file_does(tmp_path):
    with native_file(tmp_path / "native.h5", "w") as native:
        version_1_mixed.write_for_zarr_2(native.create_group("ours"))
        with h5py.File(DIRECTORY / "zarr_2.zarr") as ours:
            assert_same(ours["ours"], native["ours"])
            assert_same_details(ours["ours"], native["ours"])


@pytest.mark.parametrize("group", ["theirs", "/"])
def test_another_programs_types_are_kept_beside_hints_and_in_copies(group):
    with h5py.File(DIRECTORY / "zarr_2.zarr") as file:
        for name in ("little", "big"):
            assert file[group][name][()].tolist() == ["é".encode(), b"ab"]
        assert file[group]["mixed"].dtype == np.dtype(">i2,<f4")
        assert file[group]["mixed"][()].tolist() == [(1, 2.5), (3, 4.5)]
        assert repr(file["theirs/mixed"].attrs["note"]) == "np.int8(1)"


def test_a_compound_that_is_stored_as_it_is_keeps_both_byte_orders():
    with h5py.File(DIRECTORY / "zarr_2.zarr") as file:
        dataset = file["spelt/as_is"].id
        assert dataset.get_type().get_member_type(0) == h5py.h5t.STD_U16BE
        assert read_raw(dataset) == [[struct.pack(">H", 1), struct.pack("<f", 2.5)]]


def test_a_link_of_another_class_is_listed_and_not_followed():
    with h5py.File(DIRECTORY / "zarr_2.zarr") as file:
        group = file["spelt"]
        assert list(group) == ["as_is", "own"]
        assert group.id.links.get_info(b"own").type == 187
        value = ctypes.create_string_buffer(3)
        call("H5Lget_val", group.id, b"own", value, ctypes.c_size_t(3), DEFAULT)
        assert value.raw == b"\x01\x02\x03"
        with pytest.raises(KeyError, match="user-defined link"):
            group["own"]


def made_token(path):
    def digest(data):
        value = 0xCBF29CE484222325
        for byte in data:
            value = (value ^ byte) * 0x100000001B3 % 2**64
        return value ^ value >> 32

    token = 0
    for name in path.split("/"):
        token = digest(struct.pack("<QQ", token, digest(name.encode()))) % 2**63
    return token


def test_references_find_another_programs_arrays_by_their_made_tokens():
    with h5py.File(DIRECTORY / "zarr_2.zarr") as file:
        targets = [file[reference] for reference in file["references"]]
        assert [target[()].tolist() for target in targets] == [[1, 2], [3, 4]]
        tokens = [h5py.h5o.get_info(target.id).addr for target in targets]
        assert tokens == [made_token("theirs/stays"), made_token("theirs/moves")]


def test_what_a_crash_left_is_passed_over_and_the_next_writer_consolidates(stores):
    with h5py.File(stores / "interrupted.zarr", "r+") as file:
        assert {name: file[name][()].tolist() for name in file} == {"after": [1, 2]}
        assert not file.attrs
        file["new"] = 1
    root = zarr.open_consolidated(stores / "interrupted.zarr", mode="r")
    assert sorted(root.metadata.consolidated_metadata.metadata) == ["after", "new"]
    assert "_nc_hdf5_consolidating" not in root.attrs


def test_an_unfinished_truncation_reads_as_empty_and_the_next_writer_finishes_it(stores):
    for mode in ("r", "r+"):
        assert (stores / "clearing.zarr/old/c").exists()
        with store_file(stores / "clearing.zarr", mode) as file:
            assert list(file) == []
    assert not (stores / "clearing.zarr/old/c").exists()


def test_the_netcdf_store_dumps_as_a_native_file_does(stores, tmp_path):
    run("ncgen", "-k", "nc4", "-o", tmp_path / "netcdf.nc", version_1.CDL, connector=None)
    expected = run("ncdump", tmp_path / "netcdf.nc", connector=None).stdout
    assert run("ncdump", stores / "netcdf.zarr").stdout == expected


def test_netcdfs_hidden_attributes_and_short_variables_are_kept():
    with h5py.File(DIRECTORY / "netcdf.zarr") as file:
        assert file.attrs["_NCProperties"].startswith(b"version=2,netcdf=4.")
        assert (file["unwritten"].shape, file["time"].shape) == ((0,), (2,))


def keys_of(store):
    names = (str(path.relative_to(store)) for path in store.rglob("*") if path.is_file())
    return {re.sub(r"\b[0-9a-f]{16}\b", "ID", name) for name in names if "draft" not in name}


def test_what_is_written_today_is_still_version_1(tmp_path):
    """A change of format needs a new version, and stores of its own here."""
    version_1.write_stores(tmp_path)
    for store in tmp_path.iterdir():
        assert keys_of(store) == keys_of(DIRECTORY / store.name)
    for name in ("hdf5.zarr", "netcdf.zarr"):
        assert zarr.open_group(tmp_path / name, mode="r").attrs["_nc_hdf5"]["version"] == 1
