"""Virtual datasets. test_random_virtual.py compares their mappings with native HDF5's."""

import ctypes
import json
import os
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from h5py import h5d, h5s
from harness import (
    PLUGIN,
    assert_is_store,
    hid_t,
    libhdf5,
    native_file,
    run_python,
    run_python_unprivileged,
    store_file,
)
from s3_server import refuse
from stores import beside, keys_of, read_group, readable, tensorstore_keys
from virtual import UNLIMITED, create_virtual, open_with, space_of, stack

ROWS = np.arange(12).reshape(3, 4)


def make_source(name, values, opener=store_file, **settings):
    with opener(name, "w") as file:
        file.create_dataset("x", data=values, **settings)
    return Path(name).name


def make_stack(store, **settings):
    """Three sources beside the store, and a row whose source is missing."""
    names = [make_source(beside(store, f"row{i}"), row) for i, row in enumerate(ROWS)]
    with store_file(store, "w", **settings) as file:
        stack(file, "v", [*names, "absent.h5"]).attrs["units"] = "K"
        file["plain"] = [1, 2]
    return np.vstack([ROWS, np.full(4, -1)])


def test_sources_beside_a_store_are_read_and_written(store):
    expected = make_stack(store)
    with store_file(store, "r+") as file:
        dataset = file["v"]
        np.testing.assert_array_equal(dataset, expected)
        dataset[:3, 1] = 7
        with pytest.raises(OSError, match="cannot write /v: write requested to unmapped"):
            dataset[2:, 0] = 9
        assert h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_DATASET) == 1
        assert read_group(beside(store, "row2"))["x"][:].tolist() == [8, 7, 10, 11]
    with store_file(store) as file, pytest.raises(OSError, match="no write intent"):
        file["v"][0] = 1
    assert_is_store(store)


@pytest.mark.parametrize("format", [2, 3])
def test_zarr_readers_open_the_rest_and_find_no_such_array(local_store, run_tensorstore, format):
    make_stack(local_store, options=f"format={format}")
    with store_file(local_store, "r+") as file:
        file.create_dataset("e", (4,), "i4", external=local_store.with_name("raw"))
    for consolidated in None, False:
        group = read_group(local_store, use_consolidated=consolidated)
        assert list(group.array_keys()) == ["plain"]
    assert list(xarray.open_zarr(readable(local_store))) == ["plain"]
    assert not [key for key in keys_of(local_store) if key.startswith(("v/", "e/"))]
    if format == 3:
        code = """import json, sys, tensorstore
print(tensorstore.open(json.loads(sys.argv[1])).exception())"""
        spec = {"driver": "zarr3", "kvstore": tensorstore_keys(local_store, "v")}
        assert "NOT_FOUND" in run_tensorstore(code, json.dumps(spec))


def test_it_is_an_object_like_any_other(store):
    expected = make_stack(store)
    with store_file(store, "r+") as file:
        file["scale"] = np.arange(4)
        file["scale"].make_scale()
        file["v"].dims[1].attach_scale(file["scale"])
        file["g/alias"] = file["v"]
        file.move("v", "g/moved")
        file.attrs["to"] = file["g/moved"].ref
    with store_file(store, "r+") as file:
        del file["g/moved"]
    with store_file(store, "r+") as file:
        dataset = file[file.attrs["to"]]
        assert (dataset.name, dataset.attrs["units"]) == ("/g/alias", "K")
        assert dataset.dims[1][0] == file["scale"]
        assert (dataset.is_virtual, dataset.fillvalue, dataset.id.get_storage_size()) == (
            True,
            -1,
            0,
        )
        del file["g/alias"]
        np.testing.assert_array_equal(dataset, expected)
    with store_file(store) as file:
        assert list(file["g"]) == []
    assert read_group(beside(store, "row0"))["x"][:].tolist() == [0, 1, 2, 3]


def test_sources_are_found_by_prefix(local_store, tmp_path, monkeypatch):
    for number, folder in enumerate(["listed", "given", "sub", "."]):
        (tmp_path / folder).mkdir(exist_ok=True)
        make_source(tmp_path / folder / "s.h5", np.full(4, number))
    with store_file(local_store, "w") as file:
        stack(file, "v", ["s.h5", "/moved/away/s.h5"])
        assert file["v"][:, 0].tolist() == [3, 3]
        assert open_with(file, "v", prefix=tmp_path / "given")[:, 0].tolist() == [1, 1]
        assert open_with(file, "v", prefix="${ORIGIN}/sub")[:, 0].tolist() == [2, 2]
        monkeypatch.setenv("HDF5_VDS_PREFIX", f"/nowhere:{tmp_path}/listed")
        assert open_with(file, "v", prefix=tmp_path / "given")[:, 0].tolist() == [0, 0]
        monkeypatch.setenv("HDF5_VDS_PREFIX", "${ORIGIN}/sub")
        assert file["v"][:, 0].tolist() == [2, 2]


def test_a_source_that_cannot_be_read_is_an_error_and_not_fill(local_store, tmp_path):
    make_source(tmp_path / "good.h5", ROWS[0])
    (tmp_path / "bad.h5").write_text("no HDF5")
    make_source(tmp_path / "long.h5", np.arange(5))
    with store_file(local_store, "w") as file:
        dataset = stack(file, "v", ["good.h5", "bad.h5", "long.h5"])
        np.testing.assert_array_equal(dataset[0], ROWS[0])
        with pytest.raises(OSError, match=r"the source x in bad\.h5"):
            dataset[1]
        with pytest.raises(OSError, match="another size"):
            dataset[2]


@pytest.mark.parametrize("opener", [native_file, store_file])
def test_a_source_that_may_not_be_opened_is_an_error(tmp_path, opener):
    (tmp_path / "closed").mkdir(0)
    (tmp_path / "empty.zarr").mkdir()
    for name in "forbidden.h5", "rootless.zarr", "good.h5", "moved0.h5":
        make_source(tmp_path / name, ROWS[1])
    (tmp_path / "forbidden.h5").chmod(0)
    (tmp_path / "rootless.zarr/zarr.json").unlink()
    with opener(tmp_path / "master.h5", "w") as file:
        for name in "forbidden.h5", "rootless.zarr", "empty.zarr", "good.h5":
            stack(file, name, [name])
        stack(file, "hidden", [tmp_path / "closed/only.h5"])
        rows = [((0, 0), (UNLIMITED, 1), (1, 1), (1, 4))], tmp_path / "closed/moved%b.h5", "x"
        create_virtual(file, "moved", (1, 4), [(*rows, (4,), None)], maxshape=(UNLIMITED, 4))
    code = """import h5py, resource, sys
file = h5py.File(sys.argv[1])
for name in sys.argv[2:]:
    if name == "good.h5":
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
    try:
        print(file[name][...].sum())
    except OSError as error:
        print(error)"""
    expected = {
        "forbidden.h5": "Permission denied",
        "hidden": "Permission denied",
        "rootless.zarr": "not a Zarr store",
        **({"empty.zarr": "^-4$"} if opener is store_file else {}),  # HDF5 refuses a directory
        "moved": "^22$",
        "good.h5": "Too many open files",
    }
    lines = run_python_unprivileged(code, tmp_path / "master.h5", *expected).stdout.splitlines()
    (tmp_path / "closed").chmod(0o700)
    for pattern, line in zip(expected.values(), lines, strict=True):
        assert re.search(pattern, line)


def test_native_datasets_that_are_opened_in_turn_keep_their_own_mappings(tmp_path):
    names = [make_source(tmp_path / f"{i}.h5", row) for i, row in enumerate(ROWS)]
    for first, mode in (0, "r"), (1, "r"), (0, "r+"):
        with native_file(tmp_path / "master.h5", "w") as file:
            stack(file, "a", [names[first]]), stack(file, "b", [names[2]])
        with store_file(tmp_path / "master.h5", mode) as file:
            found = [file[name][0].tolist() for name in "aabba"]
            assert found == ROWS[[first, first, 2, 2, first]].tolist()
            if mode == "r+":
                del file["a"]
                np.testing.assert_array_equal(stack(file, "a", [names[1]]), ROWS[1:2])


def test_a_cycle_is_an_error(store):
    with store_file(store, "w") as file:
        file["x"] = ROWS[1]
        for name, source in ("a", "b"), ("b", "a"), ("outer", "inner"), ("inner", "x"):
            create_virtual(file, name, (4,), [(None, ".", source, (4,), None)])
        np.testing.assert_array_equal(file["outer"], ROWS[1])
        with pytest.raises(OSError, match="cycle"):
            file["a"][:]


@pytest.mark.parametrize("route", ["direct", "external link", "virtual dataset"])
def test_a_native_file_reads_sources_that_have_become_stores(
    local_store, tmp_path, monkeypatch, route
):
    expected = make_stack(local_store)
    names = [beside(local_store, f"row{i}").name for i in range(4)]
    with native_file(tmp_path / "master.h5", "w") as file:
        for i, name in enumerate(names):
            file[f"data/{i}"] = h5py.ExternalLink(name, "/x")
        linked = [([((i, 0), (1, 4))], ".", f"/data/{i}", (4,), None) for i in range(4)]
        stack(file, "direct", names)
        create_virtual(file, "external link", (4, 4), linked)
        create_virtual(file, "virtual dataset", (4, 4), [(None, ".", "direct", (4, 4), None)])
    monkeypatch.chdir(tmp_path)
    with h5py.File("master.h5") as file:
        os.chdir("/")
        np.testing.assert_array_equal(file[route], expected)


def both(tmp_path, store, make):
    """What a function gives for a native file and for a store."""
    with native_file(tmp_path / "n.h5", "w") as native, store_file(store, "w") as ours:
        return make(native), make(ours)


def test_a_source_that_is_shorter_than_its_mapping_gives_its_own_fill(store, tmp_path):
    def read(file):
        file.create_dataset("x", data=ROWS, chunks=(1, 4), maxshape=(None, 4), fillvalue=9)
        mapping = [((0, 0), (5, 4))], ".", "x", (5, 4), [((0, 0), (5, 4))]
        return create_virtual(file, "v", (6, 4), [mapping])[...]

    np.testing.assert_array_equal(*both(tmp_path, store, read))


def test_shapes_may_differ_and_be_scalar(store, tmp_path):
    def read(file):
        file["frames"], file["one"] = np.arange(1200).reshape(12, 10, 10), 5
        scan = create_virtual(
            file, "scan", (3, 4, 10, 10), [(None, ".", "frames", (12, 10, 10), None)]
        )
        flat = create_virtual(file, "flat", (1200,), [(None, ".", "frames", (12, 10, 10), None)])
        vector = create_virtual(file, "vector", (2,), [([((1,), (1,))], ".", "one", (), None)])
        scalar = create_virtual(file, "scalar", (), [(None, ".", "one", (), None)])
        return scan[...], scan[1:, [0, 1, 3], 2:9, ::3], flat[7:1100:3], vector[...], scalar[()]

    np.testing.assert_equal(*both(tmp_path, store, read))


def test_resizing_keeps_the_mappings_whole(store):
    with store_file(store, "w") as file:
        file["x"] = ROWS[1]
        mapping = [((0,), (4,))], ".", "x", (4,), None
        with pytest.raises(ValueError, match="not large enough"):
            create_virtual(file, "small", (3,), [mapping])
        dataset = create_virtual(file, "v", (4,), [mapping], maxshape=(9,))
        for length, message in (3, "too short"), (10, "maximal"):
            with pytest.raises(Exception, match=message):
                dataset.id.set_extent((length,))
        file["v"].id.set_extent((7,))
        assert dataset.shape == (7,)
    with store_file(store, "r+") as file:
        file["v"].id.set_extent((5,))
    with store_file(store) as file:
        assert file["v"][:].tolist() == [4, 5, 6, 7, -1]


def test_an_unlimited_mapping_follows_another_process(local_store, no_file_locking):
    source = beside(local_store, "s")
    make_source(source, [1, 2], maxshape=(None,))
    endless = [((0,), (UNLIMITED,))]
    with store_file(local_store, "w") as file:
        create_virtual(
            file, "v", (1,), [(endless, source.name, "x", (1,), endless)], maxshape=(UNLIMITED,)
        )
    with store_file(local_store) as file:
        dataset = file["v"]
        assert dataset[:].tolist() == [1, 2]
        code = """import h5py, sys
with h5py.File(sys.argv[1], "r+") as file:
    file["x"].resize((3,))
    file["x"][2] = 3"""
        run_python(code, source)
        dataset.refresh()
        assert dataset[:].tolist() == [1, 2, 3]


def test_strings_are_read_filled_and_measured(store):
    text = h5py.string_dtype()
    with store_file(store, "w") as file:
        file["x"] = np.array(["a", "naïve"], text)
        mapping = [((1,), (2,))], ".", "x", (2,), None
        dataset = create_virtual(file, "v", (5,), [mapping], text, "none")
        assert dataset.asstr()[:].tolist() == ["none", "a", "naïve", "none", "none"]
        size, space = ctypes.c_uint64(), space_of((5,), [((1,), (3,))])
        datatype = dataset.id.get_type()
        ids = (hid_t(held.id) for held in (dataset.id, datatype, space))
        assert libhdf5.H5Dvlen_get_buf_size(*ids, ctypes.byref(size)) == 0
        assert size.value == len("a naïve none ".encode())


def test_offsets_and_index_lists_apply(store):
    expected = make_stack(store)
    with store_file(store) as file:
        dataset, found = file["v"], np.zeros((3, 3), "i8")
        selected = space_of((4, 4), [((0, 0), (1, 2)), ((1, 1), (2, 1))])
        memory = space_of((3, 3), [((0, 0), (2, 2))])
        selected.offset_simple((1, 2)), memory.offset_simple((1, 1))
        dataset.id.read(memory, selected, found)
        assert found.tolist() == [[0, 0, 0], [0, 6, 7], [0, 11, -1]]
        lists = np.array([[3, 0, 0], [2, 1, 3]], "u8")
        index = (ctypes.c_void_p * 2)(*(row.ctypes.data for row in lists))
        arguments = hid_t(dataset.id.id), hid_t(h5py.h5t.NATIVE_INT64.id), index
        read = ctypes.CDLL(str(PLUGIN)).H5zarr_read_indexed
        assert (
            read(*arguments, (ctypes.c_uint64 * 2)(3, 3), ctypes.c_void_p(found.ctypes.data)) == 0
        )
        np.testing.assert_array_equal(found, expected[np.ix_(*lists)])


def test_more_sources_than_descriptors(tmp_path):
    make_source(tmp_path / "0.h5", ROWS[1])
    for number in range(1, 100):
        shutil.copy(tmp_path / "0.h5", tmp_path / f"{number}.h5")
    with store_file(tmp_path / "v.h5", "w") as file:
        mapping = [((0, 0), (UNLIMITED, 1), (1, 1), (1, 4))], "%b.h5", "x", (4,), None
        create_virtual(file, "v", (1, 4), [mapping], maxshape=(UNLIMITED, 4))
        for first in range(0, 100, 10):
            stack(file.require_group("ten"), str(first), [f"{first + i}.h5" for i in range(10)])
    code = """import h5py, resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
file = h5py.File(sys.argv[1])
print(sum(dataset[...].sum() for dataset in [file["v"], *file["ten"].values()]))"""
    assert int(run_python(code, tmp_path / "v.h5").stdout) == 200 * ROWS[1].sum()


def mappings_of(dataset):
    return [
        (source.file_name, source.dset_name, source.vspace.get_select_bounds())
        for source in dataset.virtual_sources()
    ]


def test_a_copy_has_the_same_sources(local_store, tmp_path):
    expected = make_stack(local_store)
    with store_file(local_store, "r+") as file:
        file.copy("v", "within")
        with store_file(tmp_path / "n.h5", "w", "create=suffix") as native:
            file.copy("v", native)
        with store_file(tmp_path / "n.h5") as native:
            native.copy("v", file, "back")
        for name in "within", "back":
            assert mappings_of(file[name]) == mappings_of(file["v"])
            np.testing.assert_array_equal(file[name], expected)
        with native_file(tmp_path / "n.h5") as native:
            assert mappings_of(native["v"]) == mappings_of(file["v"])
            assert (native["v"].attrs["units"], native["v"].fillvalue) == ("K", -1)


@pytest.mark.parametrize(
    "damage",
    [
        {"file": 3},
        {"virtual": ["0+1,0+4"]},
        *({"virtual": text} for text in ["0+4", "0+0,0+4", "0+U,0+4", "0+1,0+4 ", "0+1,0+4x"]),
        *({"virtual": f"0+1,{axes}"} for axes in [f"{2**63}+4", f"0+{10**30}", "0+1," * 40]),
        *({"source": text} for text in ["0+U", "0+1*4/0", "0+2*2/1", "0+1*4", "0+2 2+U"]),
    ],
)
def test_a_damaged_mapping_is_an_error(tmp_path, damage):
    store = tmp_path / "a.zarr"
    make_stack(store)
    table = json.loads((store / "_hdf5/zarr.json").read_text())
    table["attributes"]["links"]["v"]["hdf5"]["configuration"]["properties"]["sources"][0] |= damage
    (store / "_hdf5/zarr.json").write_text(json.dumps(table))
    with (
        store_file(store) as file,
        pytest.raises(Exception, match=r"damaged|another size|extent|selection"),
    ):
        h5d.open(file.id, b"v").read(h5s.ALL, h5s.ALL, np.zeros((4, 4), "i4"))


def test_a_remote_store_leads_only_to_its_own_folder(s3, s3_store, tmp_path):
    far = f"{s3_store.rsplit('/', 2)[0]}/far-{tmp_path.name}/s.zarr"
    make_source(far, ROWS[0]), make_source(tmp_path / "local.h5", ROWS[1])
    make_source(tmp_path / "native.h5", ROWS[2], native_file)
    keys_of(s3_store.rpartition("/")[0])["native.h5"] = (tmp_path / "native.h5").read_bytes()
    with store_file(s3_store, "w") as file:
        stack(file, "v", [far, tmp_path / "local.h5", "../s.zarr", "native.h5", "%%2e%%2E/s.zarr"])
        file["link"] = h5py.ExternalLink(str(tmp_path / "local.h5"), "x")
        stack(file, "linked", ["."], "link")
    s3.reset()
    with store_file(s3_store) as file:
        for row, message in enumerate(["allow=", "allow=", "allow=", "no Zarr store", r"\.\."]):
            with pytest.raises(OSError, match=message):
                file["v"][row]
        with pytest.raises(OSError, match="allow="):
            file["linked"][0]
    assert not [request for request in s3.requests if "s.zarr" in str(request)]
    with store_file(s3_store, "r", f"allow={far},{tmp_path}") as file:
        np.testing.assert_array_equal(file["v"][:2], ROWS[:2])


def test_a_local_store_leads_to_a_url_only_if_allowed(s3_store, tmp_path):
    make_source(s3_store, ROWS[1])
    with store_file(tmp_path / "a.zarr", "w") as file, pytest.raises(OSError, match="allow="):
        stack(file, "v", [s3_store])[0]
    with store_file(tmp_path / "a.zarr", "r", f"allow={s3_store}") as file:
        np.testing.assert_array_equal(file["v"][0], ROWS[1])


@pytest.mark.parametrize("count", [1, UNLIMITED])
def test_remote_sources_are_opened_side_by_side_and_once(s3, s3_store, count):
    names = [make_source(beside(s3_store, f"part{i}"), ROWS[i % 3]) for i in range(6)]
    every = [((0,), (count,), (4,), (4,))]
    rows = [
        ([((i, 0), (1, count), (1, 4), (1, 4))], name, "x", (4,), every)
        for i, name in enumerate([*names, names[0], "absent.zarr"])
    ]
    with store_file(s3_store, "w") as file:
        create_virtual(file, "v", (8, 4), rows, maxshape=(8, UNLIMITED))
    with store_file(s3_store) as file:
        s3.reset()
        s3.require_overlap(r"part\d[^/]*/zarr\.json", 6)
        np.testing.assert_array_equal(file["v"][...], [*ROWS, *ROWS, ROWS[0], [-1] * 4])
    assert len([r for r in s3.requests if re.search(r"part\d[^/]*/zarr\.json", r.line)]) == 6


def test_a_remote_source_that_fails_is_an_error(s3, s3_store):
    with store_file(s3_store, "w") as file:
        stack(file, "v", [f"row{i}.zarr" for i in range(100)])
    s3.reset()
    s3.inject(refuse(400, "InvalidRequest"), r"row\d", times=None)
    with store_file(s3_store) as file, pytest.raises(OSError, match="the source x in row0"):
        file["v"][...]
    assert not [request for request in s3.requests if "row99" in request.line]
