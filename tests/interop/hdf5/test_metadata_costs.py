"""Costs of metadata follow the work, and not the size of the store."""

import fcntl
import json
import random
import shutil

import h5py
import numpy as np
import pytest
import zarr
from harness import assert_is_store, native_file, run_python, store_file
from stores import keys_of, read_array, read_group

PEAK = """
import h5py, sys
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) << 10
before = peak()
with h5py.File(sys.argv[1]) as file:
    print(file.attrs["mask"].shape[0], peak() - before)
"""


def bytes_read():
    with open("/proc/thread-self/io") as counters:
        return int(counters.readline().split()[1])


def write_many(store, count, value=0):
    with h5py.File(store, "w") as file:
        for number in range(count):
            file[f"d{number}"] = [value]


def test_a_second_open_does_not_read_the_whole_directory(tmp_path):
    store = tmp_path / "a.zip"
    write_many(store, 500)
    run_python("import h5py, sys; h5py.File(sys.argv[1], 'r+')['new'] = [1]", store)
    costs = []
    for _ in range(2):
        before = bytes_read()
        with h5py.File(store) as file:
            assert file["new"][0] == 1
        costs.append(bytes_read() - before)
    assert costs[0] > 100_000 and costs[1] < 15_000


def test_a_delete_or_a_move_ends_its_turn_even_if_it_fails(tmp_path):
    write_many(store := tmp_path / "a.zip", 3)
    with h5py.File(store, "r+") as file, open(store, "r+b", buffering=0) as rival:

        def assert_turn_is_free():
            fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 2**63 - 2)
            fcntl.lockf(rival, fcntl.LOCK_UN, 1, 2**63 - 2)
            rival.seek(232)
            assert rival.read(2) == bytes(2)  # the journal shows no writer at work

        del file["d0"]
        assert_turn_is_free()
        file.move("d1", "moved")
        assert_turn_is_free()
        with pytest.raises(ValueError, match="exists"):
            file.move("moved", "d2")
        assert_turn_is_free()
    assert set(read_group(store)) == {"moved", "d2"}


@pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part")
def test_another_program_s_consolidated_metadata_is_passed_over_once(tmp_path):
    root = zarr.create_group(tmp_path)
    root.create_group("g", attributes={"text": 'a "}" \\' * 20_000})
    for title in ("one", "two"):
        root.attrs["title"] = title
        zarr.consolidate_metadata(tmp_path)
        costs = []
        for _ in range(2):
            before = bytes_read()
            with h5py.File(tmp_path) as file:
                assert file.attrs["title"] == title
            costs.append(bytes_read() - before)
        assert costs[0] > 100_000 and costs[1] < 15_000


def test_a_file_that_was_overwritten_by_its_altered_copy_is_read_anew(tmp_path):
    store, copy = tmp_path / "a.zip", tmp_path / "b.zip"
    write_many(store, 40)
    shutil.copyfile(store, copy)
    for name, path in (("theirs", copy), ("theirz", store)):
        with h5py.File(path, "r+") as file:
            file[name] = [1]
    shutil.copyfile(copy, store)
    with h5py.File(store) as file:
        assert "theirs" in file and "theirz" not in file


@pytest.mark.usefixtures("no_file_locking")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_large_link_table_is_right_after_each_flush(store, zarr_format):
    key = "g/_hdf5/" + ("zarr.json" if zarr_format == 3 else ".zattrs")
    chance, names = random.Random(1), ['"', "é", "a\\b", "}", *(f"l{n}" for n in range(90))]
    expected = dict.fromkeys(names, "/long" * 300)
    with store_file(store, "w", f"format={zarr_format}") as file:
        group = file.create_group("g")
        for name, path in expected.items():
            group[name] = h5py.SoftLink(path)
        for turn in range(30):
            if turn == 8:
                file["alias"] = group
            if turn == 25:
                add = "import h5py, sys\nh5py.File(sys.argv[1], 'r+')['g/b'] = h5py.SoftLink('/b')"
                run_python(add, store)
                expected["b"] = "/b"
            for name in [next(iter(expected)), f"n{turn}", *chance.sample(names, turn % 3)]:
                if expected.pop(name, None):
                    del group[name]
                if chance.random() < 0.7:
                    expected[name] = f"/{turn}"
                    group[name] = h5py.SoftLink(expected[name])
            file.flush()
            table = json.loads(keys_of(store)[key])
            links = table.get("attributes", table)["links"]
            assert {name: link["soft"] for name, link in links.items()} == expected
    with h5py.File(store) as file:
        assert {name: file["g"].get(name, getlink=True).path for name in file["g"]} == expected
    assert read_group(store)["g/_hdf5"].attrs["links"] == links


def test_links_keep_their_order_while_a_group_changes(local_store, tmp_path):
    def work(file):
        chance, seen = random.Random(1), []
        group = file.create_group("g", track_order=True)
        for _ in range(1500):
            name = f"l{chance.randrange(150)}"
            if name in group:
                del group[name]
            else:
                group[name] = h5py.SoftLink("/")
            if len(group) and chance.random() < 0.3:
                seen += [group.id.get_objname_by_idx(chance.randrange(len(group))), list(group)]
        return seen

    with h5py.File(local_store, "w") as ours, native_file(tmp_path / "native.h5", "w") as native:
        assert work(ours) == work(native)
    assert_is_store(local_store)


@pytest.mark.parametrize("item", ["1", "[0.5]"])
def test_a_long_list_takes_a_few_times_its_text(tmp_path, item):
    store = tmp_path / "a.zarr"
    store.mkdir()
    items = ",".join([item] * 1_200_000)
    (store / "zarr.json").write_text(
        f'{{"zarr_format":3,"node_type":"group","attributes":{{"mask":[{items}]}}}}'
    )
    count, grown = map(int, run_python(PEAK, store).stdout.split())
    assert count == 1_200_000 and grown < 90 << 20


def test_another_program_s_document_of_too_many_objects_is_refused(tmp_path):
    document = {"zarr_format": 3, "node_type": "group", "attributes": {"a": [{}] * (1 << 20)}}
    (tmp_path / "zarr.json").write_text(json.dumps(document))
    with pytest.raises(OSError, match="limit of 1048576 values"):
        h5py.File(tmp_path)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2", "u8"])
def test_a_long_attribute_reads_back_and_is_plain_json(local_store, dtype):
    values = (np.random.default_rng(0).normal(size=(40, 50)) * 300).astype("f8")
    values = (abs(values) if dtype == "u8" else values).astype(dtype)
    if values.dtype.kind == "f":
        values[3, :3] = np.nan, -np.inf, -np.nan
    with h5py.File(local_store, "w") as file:
        file.attrs["a"] = values
    with h5py.File(local_store) as file:
        assert file.attrs["a"].tobytes() == values.tobytes()
    np.testing.assert_array_equal(np.array(read_group(local_store).attrs["a"], "f8"), values)


@pytest.mark.filterwarnings("ignore:The data type")
def test_a_record_with_an_image_takes_little_metadata(local_store):
    record = np.dtype([("image", "f4", (256, 256)), ("time", "f8")])
    with h5py.File(local_store, "w") as file:
        file.create_dataset("runs", (2,), record, chunks=(1,))[0] = np.ones((), record)
    assert len(keys_of(local_store)["runs/zarr.json"]) < 2000
    expected = np.ones(2, record)
    expected[1] = 0
    assert read_array(local_store, "runs")[:].tobytes() == expected.tobytes()


LISTING = """
import ctypes, h5py, sys
class Heap(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]
measure = ctypes.CDLL(None).mallinfo2
measure.restype = Heap
def used():
    return measure().counts[7]
with h5py.File(sys.argv[1]) as file:
    before = used()
    print(len(list(file)), used() - before)
"""


def test_listing_a_group_takes_less_memory_than_parsing_its_members(local_store):
    with store_file(local_store, "w", "format=3") as file:
        for number in range(100):
            file.create_dataset(f"d{number}", data=[number]).attrs.update(dict.fromkeys("abcd", 1))
    count, used = map(int, run_python(LISTING, local_store).stdout.split())
    assert count == 100 and used < 100 * 5000


def describe_links(group):
    def note(name, link):
        links.append((name, link.cset, link.corder))
        addresses.append(link.u)

    links, addresses = [], []
    group.id.links.iterate(note, info=True, idx_type=h5py.h5.INDEX_CRT_ORDER)
    return links, [addresses.index(address) for address in addresses]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_members_that_were_only_listed_can_be_changed(local_store, tmp_path, zarr_format):
    def build(file):
        for name in ("z", "Größe", "zarr.json", "x" * 300, "linked", "moved", "gone", "scale"):
            file.create_dataset(name, data=[len(name)], maxshape=(None,))
        file["scalar"], file["alias"] = 1.5, file["linked"]
        file["scale"].make_scale()
        file["z"].attrs["hdf5"] = '","link":{"order":99}'

    def change(file):
        listed = describe_links(file)
        file.move("moved", "g/here")
        del file["gone"], file["linked"]
        file["z"].resize((2,))
        file["Größe"].dims[0].attach_scale(file["scale"])
        return listed

    found, creation = [], h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_link_creation_order(h5py.h5p.CRT_ORDER_TRACKED | h5py.h5p.CRT_ORDER_INDEXED)
    for opener, path in ((native_file, tmp_path / "native.h5"), (store_file, local_store)):
        options = [f"format={zarr_format}"] * (opener is store_file)
        with opener(path, "w", *options, creation=creation) as file:
            build(file)
        with opener(path, "r+") as file:
            listed = change(file)
        with opener(path, "r") as file:
            values = [file[name][()].tolist() for name in (*set(file) - {"g"}, "g/here")]
            found.append((listed, describe_links(file), sorted(map(str, values))))
    assert found[0] == found[1]
    assert read_array(local_store, "g/here")[0] == 5
