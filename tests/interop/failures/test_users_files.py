"""Replacing, deleting and cleaning a store destroy only what is the store's."""

import ctypes
import json
import os
import re
import shlex
import shutil
import zipfile

import h5py
import numpy as np
import pytest
import zarr
from harness import assert_is_store, libhdf5, native_file, run
from stores import keys_of, read_group, writable

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MINE = {
    name: b"the user's own " + name.encode()
    for name in (
        "README.txt",
        "2023",
        "logs/2023",
        "logs/1.0",
        "notes/zarr.json",
        "g/notes.txt",
        "g/2024",
        "g/x/notes.txt",
        "g/x/c/notes.txt",
        "g/x/7",
    )
} | {
    "settings/zarr.json": b'{"zarr_format": 3, "level": 5}',
    "settings/.zarray": b'{"my": "settings"}',
}


def fill(store, writer="connector"):
    if writer == "connector":
        with h5py.File(store, "w") as file:
            file.create_dataset("g/x", data=np.ones((4, 4)), chunks=(2, 2))
            file["y"] = 1
            file["g/soft"] = h5py.SoftLink("/y")
    else:
        root = zarr.open_group(writable(store), mode="w", zarr_format=writer)
        root.create_group("g").create_array("x", data=np.ones((4, 4)), chunks=(2, 2))
        root.create_array("y", data=np.ones(3), attributes={"a": 1})


def delete(name):
    if libhdf5.H5Fdelete(os.fsencode(name), ctypes.c_int64(0)) < 0:
        raise OSError("H5Fdelete failed")


def force(name, source, *flags):
    with native_file(source, "w") as file:
        file["g/x"] = [5, 6]
    return run("h5zarr", "convert", "--force", "--to", "store", *flags, source, name, check=False)


@pytest.mark.parametrize("writer", ["connector", 2, 3])
def test_truncating_leaves_only_the_users_files(store, writer):
    fill(store, writer)
    keys_of(store).update(MINE)
    with h5py.File(store, "w") as file:
        assert "g" not in file and "y" not in file
    found = dict(keys_of(store))
    assert "clearing" not in found.pop("zarr.json").decode()
    assert found == MINE


@pytest.mark.parametrize("writer", ["connector", 2, 3])
@pytest.mark.parametrize("node", ["g", "g/x"])
def test_deleting_a_node_leaves_only_the_users_files(store, writer, node):
    fill(store, writer)
    keys_of(store).update(MINE)
    with h5py.File(store, "r+") as file:
        del file[node]
    found = dict(keys_of(store))
    assert MINE.items() <= found.items()
    assert not [key for key in found.keys() - MINE.keys() if key.startswith(node + "/")]
    with h5py.File(store, "r+") as file:
        assert node not in file
        file.create_dataset("g/x", data=[5, 6])
    assert list(read_group(store)["g/x"][:]) == [5, 6]
    assert found["g/2024"] == keys_of(store)["g/2024"]


def test_a_buckets_folder_markers_go_with_their_node(s3, s3_store):
    fill(s3_store)
    bucket, prefix = f"{s3_store}/g/".removeprefix("s3://").split("/", 1)
    s3.client.put_object(Bucket=bucket, Key=prefix + "x/", Body=b"")
    with h5py.File(s3_store, "r+") as file:
        del file["g"]
    assert "Contents" not in s3.client.list_objects_v2(Bucket=bucket, Prefix=prefix)
    assert list(read_group(s3_store)) == ["y"]


def test_deleting_a_store_leaves_only_the_users_files(store):
    fill(store)
    keys_of(store).update(MINE)
    delete(store)
    assert dict(keys_of(store)) == MINE


@pytest.mark.parametrize("version", [2, 3])
def test_force_puts_the_result_among_the_users_files(store, tmp_path, version):
    fill(store)
    # In Zarr 2 that one would be a chunk of the result, and so is in the way.
    mine = {key: text for key, text in MINE.items() if (key, version) != ("g/x/7", 2)}
    keys_of(store).update(mine)
    result = force(store, tmp_path / "source.h5", "--format", str(version))
    assert result.returncode == 0, result.stderr
    assert mine.items() <= dict(keys_of(store)).items()
    assert list(read_group(store)["g/x"][:]) == [5, 6] and "y/zarr.json" not in keys_of(store)


@pytest.mark.parametrize("kind", ["native", "in the way"])
def test_force_refuses_where_a_users_file_cannot_stay(local_store, tmp_path, kind):
    with h5py.File(local_store, "w") as file:
        file["y"] = 1
    keys_of(local_store)["g"] = b"mine"
    before = dict(keys_of(local_store))
    with h5py.File(tmp_path / "source.h5", "w") as file:
        file["g/x"] = 1
    to = "native" if kind == "native" else "store"
    words = ["convert", "--force", "--to", to, tmp_path / "source.h5", local_store]
    assert "not part of the store" in run("h5zarr", *words, check=False).stderr
    assert dict(keys_of(local_store)) == before


def test_what_a_killed_writer_staged_goes_with_the_store(store):
    fill(store)
    keys_of(store).update({"new/c.0": b"1", "g/new/c/0/1": b"1", "_hdf5.unlinked.1/g/x/c": b"1"})
    h5py.File(store, "w").close()
    assert list(keys_of(store)) == ["zarr.json"]


def test_nested_chunks_that_their_document_does_not_mention_go_with_the_store(local_store):
    fill(local_store, 2)
    keys = keys_of(local_store)
    document = json.loads(keys["g/x/.zarray"])
    del document["dimension_separator"]
    keys.update({"g/x/.zarray": json.dumps(document).encode(), "g/x/1/0": keys.pop("g/x/1.0")})
    h5py.File(local_store, "w").close()
    assert list(keys_of(local_store)) == ["zarr.json"]


def test_another_store_in_a_users_folder_and_what_links_lead_to_stay(tmp_path):
    store, outside = tmp_path / "a.zarr", tmp_path / "b.zarr"
    fill(store)
    fill(outside)
    shutil.copytree(outside, store / "earlier/b.zarr")
    (tmp_path / "raw").mkdir()
    (store / "raw").symlink_to("../raw")
    (store / "linked").symlink_to("../b.zarr/g")
    before = dict(keys_of(outside))
    with h5py.File(store, "w") as file:
        assert list(file) == []
    assert sorted(os.listdir(store)) == ["earlier", "raw", "zarr.json"]
    assert dict(keys_of(outside)) == dict(keys_of(store / "earlier/b.zarr")) == before


@pytest.mark.parametrize("name", ["zarr.json", ".zgroup", ".zarray", ".zmetadata"])
@pytest.mark.parametrize("content", [b'{"my": "settings"}', b"my notes"])
def test_a_file_is_no_store_by_its_name_alone(s3_store, tmp_path, name, content):
    for store in (tmp_path / "a.zarr", s3_store):
        mine = {name: content, "thesis.tex": b"years of work", "x/c/0": b"1"}
        keys_of(store).update(mine)
        with pytest.raises(OSError, match="not a Zarr store"):
            h5py.File(store, "w")
        with pytest.raises(OSError):
            delete(store)
        assert force(store, tmp_path / "source.h5").returncode == 1
        assert dict(keys_of(store)) == mine


@pytest.mark.parametrize("consolidated", [False, True])
def test_a_truncation_in_a_bucket_deletes_in_two_batches(s3, s3_store, consolidated):
    root = zarr.open_group(s3_store, mode="w")
    for number in range(30):
        root.create_array(f"a{number}", data=np.ones(2), chunks=(1,))
    if consolidated:
        zarr.consolidate_metadata(s3_store)
    s3.reset()
    h5py.File(s3_store, "w").close()
    lines = [request.line for request in s3.requests]
    assert sum(line.startswith("POST") for line in lines) == 2, lines
    assert sum(bool(re.match(r"GET .*/a\d+/", line)) for line in lines) == 30 * (not consolidated)
    assert list(keys_of(s3_store)) == ["zarr.json"]


def test_clean_spares_a_live_writer_and_then_removes_what_it_left(tmp_path):
    store = tmp_path / "a.zarr"
    with h5py.File(store, "w") as file:
        file.create_dataset("grown", (1, 600000), "i8", maxshape=(None, 600000), chunks=(1, 600000))
    with h5py.File(store, "r+") as file:
        file["unlinked"] = np.ones(5)
        file.flush()
        unlinked = file["unlinked"]
        del file["unlinked"]
        file["grown"].resize(3, axis=0)
        file["grown"][1:] = 2
        staged = file.create_dataset("x", (4, 600000), "i8", chunks=(1, 600000))
        staged[:2] = 1
        assert staged[0, 0] == 1
        assert "in use by a writer" in run("h5zarr", "check", "--clean", store).stdout
        shutil.copytree(store, tmp_path / "dead.zarr", ignore=shutil.ignore_patterns(".vol*"))
        staged[2:] = 1
        file["again"] = unlinked
    root = read_group(store)
    assert root["x"][:].all() and root["grown"][1:].all() and root["again"][:].all()
    run("h5zarr", "check", "--clean", tmp_path / "dead.zarr")
    assert not list((tmp_path / "dead.zarr").glob("_hdf5.unlinked.*"))


def test_clean_spares_a_live_writers_objects_that_have_no_link(store, no_file_locking):
    values = np.arange(1200000).reshape(2, -1)
    with h5py.File(store, "w") as file:
        file["deleted/x"] = values[:, :9]
        file.flush()
        held = {"was": file["deleted"], "group": file.create_group(None)}
        del file["deleted"]
        held["group"].create_dataset("x", data=values, chunks=(1, 600000))
        held["x"] = file.create_dataset(None, data=values, chunks=(1, 600000))
        file.flush()
        before = {key for key in keys_of(store) if not key.startswith(".vol-zarr")}
        assert " 0 removed" in run("h5zarr", "check", "--clean", store).stdout
        assert before <= set(keys_of(store))
        file.update(held)
    root = read_group(store)
    assert np.array_equal(root["was/x"][:], values[:, :9])
    assert np.array_equal(root["group/x"][:], values) and np.array_equal(root["x"][:], values)


@pytest.mark.parametrize("name", ["logs", "logs/x"])
def test_a_new_node_leaves_the_users_files_under_its_name(store, name):
    mine = {"logs/2023": b"mine", "logs/old/1.0": b"mine"}
    fill(store)
    keys_of(store).update(mine | {"logs/c/1": b"a crash left this"})
    with h5py.File(store, "w") as file:
        file.create_dataset(name, (4,), "i4", chunks=(2,))[:2] = 7
    assert mine.items() <= dict(keys_of(store)).items()
    assert list(read_group(store)[name][:]) == [7, 7, 0, 0]


LEASE = ".vol-zarr-claims/0123456789abcdef"


@pytest.mark.parametrize("mine", [{}, {"README": b"mine"}])
def test_a_dead_writers_claims_go_with_the_store(s3_store, tmp_path, mine):
    directory = tmp_path / "a.zarr"
    for store in (directory, s3_store):
        fill(store)
        keys_of(store).update(mine | {LEASE: b"1\ns/\n"})
        if store is directory:
            (store / ".vol-zarr-partial-claims").touch()
        assert "vol-zarr" not in run("h5zarr", "info", store).stdout.partition("\n")[2]
        delete(store)
        assert dict(keys_of(store)) == mine
    assert directory.exists() == bool(mine)


def test_clean_removes_a_lease_only_once_it_has_expired(s3, s3_store):
    def long_ago(request, forward):
        reply = forward(request)
        reply.headers["last-modified"] = "Wed, 01 Jan 2020 00:00:00 GMT"
        return reply

    fill(s3_store)
    keys_of(s3_store)[LEASE] = b"1\ns/\n"
    assert "0 removed, 0 unchecked" in run("h5zarr", "check", "--clean", s3_store).stdout
    assert LEASE in keys_of(s3_store)
    s3.inject(long_ago, f"GET .*{LEASE}", times=2)
    assert f"leftover: {LEASE}, a dead writer's lease" in run("h5zarr", "check", s3_store).stdout
    assert "1 removed" in run("h5zarr", "check", "--clean", s3_store).stdout
    assert LEASE not in keys_of(s3_store)


SIGNATURE = b"\x89HDF\r\n\x1a\n"


@pytest.mark.parametrize("kind", ["copy", "same name", "renamed", "first release"])
def test_a_pointer_file_without_its_own_name_only_reads(store, tmp_path, kind):
    fill(store)
    original = tmp_path / "one/it's.nc"
    other = tmp_path / ("two/it's.nc" if kind == "same name" else "one/my copy.nc")
    original.parent.mkdir()
    other.parent.mkdir(exist_ok=True)
    name = store if "://" in store else os.path.relpath(store, tmp_path)
    run("h5zarr", "link", name, original, cwd=tmp_path)
    if kind == "first release":
        other.write_bytes(SIGNATURE + store.encode() + b"\n")
    else:
        (shutil.move if kind == "renamed" else shutil.copy)(original, other)
    before = dict(keys_of(store))

    with h5py.File(other) as file:
        assert file["y"][()] == 1
    for mode in ("r+", "a", "w"):
        with pytest.raises(OSError, match="h5zarr link"):
            h5py.File(other, mode)
    with pytest.raises(OSError):
        delete(other)
    assert "h5zarr link" in force(other, tmp_path / "source.h5").stderr
    for words in (["consolidate"], ["check", "--clean"]):
        assert "h5zarr link" in run("h5zarr", *words, other, check=False).stderr
    message = run("ncgen", "-k", "nc4", "-o", other, input="netcdf a {}", check=False).stderr
    assert dict(keys_of(store)) == before

    run(*shlex.split(message.splitlines()[0].partition("run: ")[2]))
    with h5py.File(other, "r+") as file:
        file["z"] = 3
    assert read_group(store)["z"][()] == 3


def test_a_pointer_file_that_moves_with_its_store_still_writes(tmp_path):
    (tmp_path / "one/data").mkdir(parents=True)
    run("h5zarr", "link", "data/a.zarr", "a.nc", cwd=tmp_path / "one")
    (tmp_path / "one").rename(tmp_path / "two")
    fill(tmp_path / "two/a.nc")
    assert_is_store(tmp_path / "two/data/a.zarr")


@pytest.mark.parametrize("kind", ["text", "archive"])
def test_nothing_but_a_store_is_replaced_through_a_pointer_file(tmp_path, kind):
    target, pointer = tmp_path / "thesis", tmp_path / "a.nc"
    run("h5zarr", "link", target, pointer)
    if kind == "text":
        target.write_text("years of work")
    else:
        with zipfile.ZipFile(target, "w") as archive:
            archive.writestr("document.xml", "years of work")
    before = target.read_bytes()
    with pytest.raises(OSError, match="pointer file leads to"):
        h5py.File(pointer, "w")
    with pytest.raises(OSError):
        delete(pointer)
    assert force(pointer, tmp_path / "source.h5").returncode == 1
    assert target.read_bytes() == before
