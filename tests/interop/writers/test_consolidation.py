"""Consolidated metadata is never stale, is whole after the close, and costs what was changed."""

import ctypes
import json
import os
import random
import signal

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
import zarr
from harness import PLUGIN, run, run_python, store_file
from hierarchy import members, zarr_paths
from peer import Peer
from stores import is_remote, keys_of, read_group, writable
from zarr.core.buffer.cpu import Buffer

pytestmark = [
    pytest.mark.usefixtures("no_file_locking"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part"),
    pytest.mark.filterwarnings("ignore:Object at"),
]


def entries(store):
    """The consolidated documents by key, or None while they are withdrawn."""
    keys = keys_of(store)
    if ".zgroup" in keys:
        return json.loads(keys[".zmetadata"])["metadata"] if ".zmetadata" in keys else None
    holder = json.loads(keys["zarr.json"]).get("consolidated_metadata")
    if holder is None:
        return None
    for document in holder["metadata"].values():
        document.pop("consolidated_metadata", None)
    return {f"{path}/zarr.json": document for path, document in holder["metadata"].items()}


def assert_current(store, is_whole=True):
    found, keys = entries(store), keys_of(store)
    if found is not None or is_whole:
        names = ("/zarr.json", ".zarray", ".zgroup", ".zattrs")
        nodes = {key: json.loads(keys[key]) for key in keys if key.endswith(names)}
        assert found is not None and {k: v for k, v in found.items() if v} == {
            k: v for k, v in nodes.items() if v
        }


def fill(store, count, options=""):
    with store_file(store, "w", options) as file:
        for number in range(count):
            file.create_dataset(f"old/d{number}", (1,), "i4")


def change_at_random(file, chance):
    paths = []
    file.visit_links(paths.append)
    paths = [path for path in paths if not path.startswith("old")]
    groups = ["", *(path for path in paths if isinstance(file[path], h5py.Group))]
    name = chance.choice(groups) + "/" + chance.choice(["a", "a.", "a0", 'a"', "a\nb", "é", "b"])
    path, step = chance.choice(paths or [None]), chance.randrange(9)
    if step < 3 and name not in file:
        file.create_group(name) if step else file.create_dataset(name, data=[1, 2], maxshape=(9,))
    elif step == 3 and path:
        del file[path]
    elif step == 4 and path and name not in file and not name.lstrip("/").startswith(path):
        file.move(path, name)
    elif step == 5 and path not in [None, *groups] and file[path].chunks:
        file[path].resize((chance.randrange(9),))
    elif step == 6 and name not in file:
        file[name] = file["old/d0"]
    elif step == 7 and name not in file:
        file.copy("old/d1", name)
    else:
        file[path or "/"].attrs["n"] = np.arange(chance.choice([1, 300]))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_it_equals_the_nodes_or_is_withdrawn_after_every_step(local_store, zarr_format):
    chance = random.Random(zarr_format)
    fill(local_store, 70, f"format={zarr_format}")
    for _ in range(8):
        with h5py.File(local_store, "r+") as file:
            for _ in range(8):
                change_at_random(file, chance)
                if chance.random() < 0.3:
                    file.flush()
                assert_current(local_store, is_whole=False)
        assert_current(local_store)
    assert len(zarr_paths(local_store)) > 72


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_the_last_of_two_writers_restores_it(store, zarr_format):
    fill(store, 3, f"format={zarr_format}")
    with h5py.File(store, "r+") as file:
        file["first"] = [1]
        file.flush()
        run_python("import h5py, sys\nwith h5py.File(sys.argv[1], 'r+') as f: f['b'] = [2]", store)
        assert_current(store, is_whole=False)
        file["last"] = [3]
        file.flush()
        assert_current(store, is_whole=False)
    assert_current(store)
    assert members(store, True).keys() >= {"first", "b", "last"}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_another_program_s_is_restored_after_a_kill(store, zarr_format):
    root = zarr.open_group(writable(store), mode="w", zarr_format=zarr_format)
    root.create_array("theirs", shape=(2,), dtype="f8")
    zarr.consolidate_metadata(writable(store))
    run_python(
        "import h5py, os, sys\nf = h5py.File(sys.argv[1], 'r+'); f['g/x'] = [1]; f.flush()\n"
        "os._exit(0)",
        store,
    )
    assert read_group(store)["g/x"][0] == 1
    with h5py.File(store, "r+") as file:
        file.attrs["n"] = 1
    assert zarr_paths(store) == ["g", "g/x", "theirs"]
    assert "_nc_hdf5_consolidating" not in read_group(store).attrs


def test_a_flush_withdraws_what_another_program_has_consolidated_meanwhile(tmp_path):
    store = tmp_path / "a.zarr"
    with h5py.File(store, "w") as file:
        file["a"] = [1]
        file.flush()
        zarr.consolidate_metadata(store)
        file["b"] = [2]
        file.flush()
        assert sorted(read_group(store)) == ["a", "b"]
    assert zarr_paths(store) == ["a", "b"]


@pytest.mark.parametrize(
    "zarr_format, last_step, had_one",
    [(2, "close", True), (3, "flush", True), (2, "flush", False), (3, "close", False)],
)
def test_what_is_consolidated_in_the_middle_of_a_flush_is_not_kept(
    s3, s3_store, tmp_path, zarr_format, last_step, had_one
):
    environment, said = s3.environment(), tmp_path / "said"

    def consolidate_first(request, forward):
        said.write_text(run("h5zarr", "consolidate", s3_store, env=environment).stderr)
        return forward(request)

    fill(s3_store, 2, f"format={zarr_format}" + " consolidated=off" * (not had_one))
    with h5py.File(s3_store, "r+") as file:
        file["old/d0"].attrs["n"] = 1
        s3.reset()
        s3.inject(consolidate_first, "PUT .*/d0/")
        getattr(file, last_step)()
        assert_current(s3_store, is_whole=False)
    assert ("another program is writing" in said.read_text()) == had_one
    assert_current(s3_store)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_the_command_leaves_it_to_a_writer_which_then_reads_the_nodes(tmp_path, zarr_format):
    store = tmp_path / "a.zarr"
    fill(store, 70, f"format={zarr_format}")
    zarr.open_array(store, path="old/d5").resize((3,))
    with h5py.File(store, "r+") as file:
        file["new"] = [1]
        file.flush()
        assert "another program is writing" in run("h5zarr", "consolidate", store).stderr
        assert entries(store) is None
    assert_current(store)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_copy_that_zarr_python_began_during_a_write_is_not_trusted(store, zarr_format):
    fill(store, 70, f"format={zarr_format}")
    keys = keys_of(store)
    with h5py.File(store, "r+") as file:
        file["old/d0"].attrs["too long to restore at a flush"] = "a" * 70_000
        file.flush()
        held = {key: Buffer.from_bytes(keys[key]) for key in keys}
        zarr.consolidate_metadata(zarr.storage.MemoryStore(held))
        file["late"] = [2]
    for key in {"zarr.json", ".zattrs", ".zmetadata"} & held.keys():
        keys[key] = held[key].to_bytes()
    with h5py.File(store) as file:
        assert "late" in list(file)
    with h5py.File(store, "r+") as file:
        file.attrs["n"] = 1
    assert_current(store)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_any_writer_renews_it_once_zarr_python_has_added_to_an_archive(tmp_path, zarr_format):
    store = tmp_path / "a.zip"
    fill(store, 70, f"format={zarr_format}")
    with zarr.storage.ZipStore(store, mode="a") as archive, pytest.warns(match="Duplicate"):
        zarr.open_array(archive, path="old/d5").attrs["n"] = 1
    with h5py.File(store, "r+") as file:
        file["old/d0"][0] = 1
    assert_current(store)
    with h5py.File(store, "r+") as file:
        before = counters()
        file["new"] = [1]
    assert (counters() - before)[0] < 70


def test_a_writer_in_a_bucket_does_not_restore_it_in_the_middle_of_a_flush(s3, s3_store):
    environment = s3.environment()
    other = "import h5py, sys\nwith h5py.File(sys.argv[1], 'r+') as f: f['b'] = [2]"
    fill(s3_store, 2)
    with Peer() as peer:
        writer = peer.process.pid

        def overtake_and_kill(request, forward):
            run_python(other, s3_store, env=environment)
            reply = forward(request)
            os.kill(writer, signal.SIGKILL)
            return reply

        s3.inject(overtake_and_kill, "PUT .*/d0/")
        with pytest.raises(EOFError):
            peer("f = h5py.File(name, 'r+'); f['old/d0'].attrs['n'] = 1; f.flush()", name=s3_store)
    root = read_group(s3_store)
    assert root["old/d0"].attrs["n"] == 1 and root["b"][0] == 2


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_it_is_kept_current_after_xarray_has_replaced_the_root(tmp_path, zarr_format):
    store = tmp_path / "a.zarr"
    with store_file(store, "w", f"format={zarr_format}") as file:
        file["g/x"] = [1]
    with h5py.File(store, "r+") as file:
        array = file["g/x"]
        xarray.Dataset({"v": ("t", [1, 2])}).to_zarr(store, mode="a", consolidated=True)
        array.attrs["n"] = 1
    assert_current(store)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_remote_writer_opens_what_it_has_listed_by_its_own_document(s3, s3_store, zarr_format):
    fill(s3_store, 40, f"format={zarr_format}")
    group = zarr.open_group(s3_store, path="old", use_consolidated=False)
    group["d7"].attrs["n"] = 5
    group.create_array("d8", data=np.array([1.5], "f4"), compressors=None, overwrite=True)
    with h5py.File(s3_store, "r+") as file:
        found = {name: (array[0], array.attrs.get("n")) for name, array in file["old"].items()}
        file["old/d7"].attrs["n"] += 1
    assert found == {f"d{n}": (0, None) for n in range(40)} | {"d7": (0, 5), "d8": (1.5, None)}
    assert_current(s3_store)


def test_netcdf_appending_on_s3_gets_no_other_array_s_bytes(s3, s3_store, tmp_path):
    def date(request, forward):
        reply, day = forward(request), 2 if "/v8/" in request.line else 1
        reply.headers["last-modified"] = f"Mon, 0{day} Jan 2024 00:00:00 GMT"
        return reply

    run("h5zarr", "link", s3_store, tmp_path / "a.nc")
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as dataset:
        dataset.createDimension("x", 1)
        for number in range(40):
            dataset.createVariable(f"v{number}", "i4", "x")
    zarr.create_array(
        s3_store, name="v8", data=np.array([1.5], "f4"), compressors=None, overwrite=True
    )
    keys_of(s3_store)["v8/c.0"] = np.float32(1.5).tobytes()
    s3.inject(date, "GET .*", times=None)
    with netCDF4.Dataset(tmp_path / "a.nc", "a") as dataset, pytest.raises(RuntimeError):
        dataset["v8"][:]


def test_an_attribute_may_be_named_like_it_in_zarr_2(store):
    value = {"metadata": {"a": 1}}
    root = zarr.open_group(writable(store), mode="w", zarr_format=2)
    root.attrs["consolidated_metadata"] = value
    zarr.consolidate_metadata(writable(store))
    with h5py.File(store, "r+") as file:
        file["x"] = [1]
        file["x"].attrs["consolidated_metadata"] = 7
    with h5py.File(store) as file:
        assert json.loads(file.attrs["consolidated_metadata"]) == value
        assert file["x"].attrs["consolidated_metadata"] == 7
    assert read_group(store).attrs["consolidated_metadata"] == value


def test_a_root_that_an_editor_has_saved_stays_json(tmp_path):
    store = tmp_path / "a.zarr"
    fill(store, 2)
    with (store / "zarr.json").open("a") as root:
        root.write("\n")
    with store_file(store, "r+", "consolidated=off") as file:
        file.attrs["n"] = 1
    assert read_group(store).attrs["n"] == 1


def counters():
    """Requests, retries, and the bytes received and sent."""
    stats = (ctypes.c_uint64 * 4)()
    assert ctypes.CDLL(str(PLUGIN)).H5zarr_get_stats(stats, ctypes.c_size_t(32)) == 0
    return np.array(stats, "i8")


def test_costs_do_not_grow_with_the_store(store):
    def costs(count):
        fill(store, count)
        start = counters()
        with h5py.File(store) as file:
            assert file["old/d0"].shape == (1,)
        opened = counters()
        with h5py.File(store, "r+") as file:
            file["first"] = [1]
            file.flush()
            before = counters()
            file["second"] = [2]
            file.flush()
            flushed = counters()
        assert_current(store)
        return opened - start, flushed - before, counters() - opened

    (open_a, flush_a, all_a), (open_b, flush_b, all_b) = costs(150), costs(450)
    if is_remote(store):
        assert (flush_b[2:] < 10_000).all() and all_b[0] <= all_a[0] + 4  # a lease may be renewed
    else:
        assert (abs(open_b - open_a) < [1, 1, 20, 1]).all() and all_b[0] == all_a[0]
        assert (abs(flush_b - flush_a) < [1, 1, 20, 20]).all()


def test_adding_a_netcdf_group_on_s3_costs_the_same_in_a_larger_store(s3, s3_store, tmp_path):
    pointer = tmp_path / "a.nc"
    run("h5zarr", "link", s3_store, pointer)

    def add(mode, names):
        s3.reset()
        with netCDF4.Dataset(pointer, mode) as dataset:
            for name in names:
                group = dataset.createGroup(name)
                group.createDimension("x", 2)
                group.createVariable("x", "i4", "x")
        return sum(".vol-zarr-claims" not in request.line for request in s3.requests)

    add("w", [f"a{number}" for number in range(18)])
    few = add("a", ["few"])
    add("a", [f"b{number}" for number in range(18)])
    assert add("a", ["many"]) == few
    assert len(zarr_paths(s3_store)) == 76


def test_a_deleted_node_stays_gone_from_a_large_remote_group_and_costs_no_rebuild(s3, s3_store):
    fill(s3_store, 70)
    s3.reset()
    with h5py.File(s3_store, "r+") as file:
        del file["old/d1"], file["old/d2"]
        assert len(file["old"]) == 68
        file["old/d2"] = [7]
    assert not any("/d9/" in request.line for request in s3.requests)
    assert_current(s3_store)


def test_check_names_a_copy_that_was_cut_short_and_a_writer_replaces_it(tmp_path):
    store = tmp_path / "a.zarr"
    fill(store, 70)
    root = store / "zarr.json"
    root.write_bytes(root.read_bytes()[:-900])
    checked = run("h5zarr", "check", store, check=False)
    assert checked.returncode == 1 and "cannot be parsed" in checked.stdout
    with h5py.File(store, "r+") as file:
        file["new"] = [1]
    assert_current(store)
