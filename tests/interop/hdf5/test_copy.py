"""H5Ocopy within a store, between stores, and to and from native files."""

import json

import h5py
import numpy as np
import pytest
import zarr
from harness import assert_is_store, native_file, run_python
from snapshot import assert_same
from stores import beside, keys_of, read_array, writable

DIRECTIONS = ["store to store", "store to native", "native to store", "within a store"]


def ordinary_file(path, **settings):
    """A native file that is open through the connector."""
    native_file(path, "w").close()
    return h5py.File(path, "r+", **settings)


@pytest.fixture(params=DIRECTIONS)
def files(request, store, tmp_path):
    """A source and a destination, and the same pair for native HDF5."""
    direction = request.param
    if direction == "native to store":
        source = ordinary_file(tmp_path / "from.h5")
    else:
        source = h5py.File(store, "w")
    native_source = native_file(tmp_path / "native_from.h5", "w")
    if direction == "within a store":
        pairs = (source, source), (native_source, native_source)
    else:
        to_store = direction.endswith("store")
        target = (
            h5py.File(beside(store, "b"), "w") if to_store else ordinary_file(tmp_path / "to.h5")
        )
        pairs = (source, target), (native_source, native_file(tmp_path / "native_to.h5", "w"))
    yield pairs
    for file in (*pairs[0], *pairs[1]):
        file.close()
    assert_is_store(beside(store, "b") if direction == "native to store" else store)


def build_tree(file, other):
    top = file.create_group("top", track_order=True)
    top["z_type"] = np.dtype([("a", "<i2"), ("b", ">f4")])
    top["z_type"].attrs["about"] = "a record"
    top.create_dataset("records", data=np.ones(3, top["z_type"].dtype), dtype=top["z_type"])
    top.attrs.create("typed", np.ones((), top["z_type"].dtype), dtype=top["z_type"])
    top.attrs["first"] = np.arange(6.0).reshape(2, 3)
    top.attrs["empty"] = h5py.Empty("f4")
    deep = top.create_group("inner/deep")
    deep.create_dataset(
        "packed",
        data=np.arange(600).reshape(20, 30),
        chunks=(7, 8),
        shuffle=True,
        compression=3,
        maxshape=(None, 30),
        fillvalue=4,
    )
    deep["texts"] = np.array(["a", "", "naïve"], h5py.string_dtype())
    deep["scalar"] = 2.5
    deep["null"] = h5py.Empty("i2")
    deep.create_dataset("unwritten", (5,), "u1", fillvalue=9)
    deep["cycle"] = top
    top["shared"] = deep["packed"]
    top.id.set_comment(b"inner", b"a comment")
    file["outside"] = [1, 2, 3]
    top["soft"] = h5py.SoftLink("/outside")
    top["dangling"] = h5py.SoftLink("/nowhere")
    top["external"] = h5py.ExternalLink(str(other), "/far")
    top["broken"] = h5py.ExternalLink("absent.h5", "/far")


@pytest.mark.parametrize(
    "flag", [None, "shallow", "expand_soft", "expand_external", "without_attrs"]
)
def test_a_copy_equals_native_hdf5s(files, tmp_path, flag):
    with native_file(tmp_path / "other.h5", "w") as other:
        other["far/away"] = [4, 5]
    for source, target in files:
        build_tree(source, tmp_path / "other.h5")
        source.copy("top", target, "made/on/the/way", **({flag: True} if flag else {}))
    assert_same(files[0][1], files[1][1])


def test_a_group_is_copied_below_itself_once(store, tmp_path):
    with h5py.File(store, "w") as ours, native_file(tmp_path / "a.h5", "w") as native:
        for file in (ours, native):
            file["a/b/data"] = [1, 2]
            file.copy("a", "a/b/again")
        assert_same(ours, native)
    assert_is_store(store)


def test_a_copy_goes_through_an_external_link(store, tmp_path):
    with native_file(tmp_path / "far.h5", "w") as far:
        far.create_group("there")
    with h5py.File(store, "w") as file:
        file["top/inner/data"] = [1, 2]
        file["top"].attrs["to"] = file["top/inner"].ref
        file["door"] = h5py.ExternalLink(str(tmp_path / "far.h5"), "/there")
        h5py.h5o.copy(file.id, b"top", file.id, b"door/copy")
        with native_file(tmp_path / "far.h5") as far:
            assert_same(far["there/copy"], file["top"])
    assert_is_store(store)


@pytest.mark.filterwarnings("ignore:The data type")
def test_a_foreign_array_is_the_same_to_zarr_users_after_a_copy(local_store):
    original = zarr.create_group(writable(local_store)).create_array(
        "names", shape=(3,), dtype="<U2", chunks=(2,), fill_value="é"
    )
    original[:2] = ["ab", "c☃"]
    with h5py.File(local_store) as source, h5py.File(beside(local_store, "b"), "w") as target:
        source.copy("names", target)
        assert_same(target["names"], source["names"])
    copy = read_array(beside(local_store, "b"), "names")
    assert (copy.dtype, copy[:].tolist()) == ("<U2", ["ab", "c☃", "é"])


def oracle_for_references(files):
    """Within one file, native HDF5 clears attributes' references and never expands datasets'."""
    return files[:1] if files[0][0] is files[0][1] else files


def test_expanding_references_copies_each_target_once(files):
    for source, target in oracle_for_references(files):
        source["top/inside"], source["outside"] = [1], [2]
        references = [source[name].ref for name in ("top/inside", "outside", "outside")]
        source["top"].create_dataset("list", data=references, dtype=h5py.ref_dtype)
        source["top"].attrs["one"] = references[1]
        source.copy("top", target, "copy", expand_refs=True)

        inside, first, second = (target[reference] for reference in target["copy/list"])
        assert inside == target["copy/inside"]
        assert first == second == target[target["copy"].attrs["one"]] != source["outside"]
        assert first[0] == 2
        assert first.name.startswith("/~obj_pointed_by_")


def test_a_reference_out_of_the_copy_is_null_in_another_file(files):
    for source, target in oracle_for_references(files):
        source["outside"] = [2]
        source.create_group("top").attrs["one"] = source["outside"].ref
        source.copy("top", target, "copy")
        reference = target["copy"].attrs["one"]
        assert target[reference] == source["outside"] if source is target else not reference


def test_dimension_scales_stay_attached(files):
    source, target = files[0]
    source["top/x"], source["top/field"] = np.arange(3.0), np.ones((2, 3))
    source["top/x"].make_scale("x")
    source["top/field"].dims[1].attach_scale(source["top/x"])
    source.copy("top", target, "copy", expand_refs=source is target)
    assert h5py.h5ds.is_attached(target["copy/field"].id, target["copy/x"].id, 1)
    assert_same(target["copy"], source["top"])


def test_a_vast_sparse_dataset_stays_sparse(files):
    source, target = files[0]
    vast = source.create_dataset("vast", (10**6, 10**6), "i4", chunks=(100, 100), fillvalue=-1)
    vast[5, 5], vast[-1, 777_777] = 1, 2
    source.copy("vast", target, "copy")
    copy = target["copy"]
    assert copy.id.get_num_chunks() == 2
    assert (copy[5, 5], copy[-1, 777_777], copy[9, 9], copy[500, 0]) == (1, 2, -1, -1)


def test_a_native_dataset_that_grows_along_its_last_axis_is_copied_whole(store, tmp_path):
    """Native HDF5 lists the wrong offsets for the chunks of such a dataset."""
    with ordinary_file(tmp_path / "a.h5", libver="latest") as source, h5py.File(store, "w") as to:
        wide = source.create_dataset("wide", (6, 10), "i4", chunks=(2, 2), maxshape=(6, None))
        wide[4, 2], wide[0, 8] = 1, 2
        source.copy("wide", to)
        assert np.array_equal(to["wide"], wide)
    assert_is_store(store)


def test_a_copy_that_meets_a_refused_feature_fails_and_leaves_nothing(store, tmp_path):
    with ordinary_file(tmp_path / "a.h5") as source, h5py.File(store, "w") as target:
        source["top/inner/data"] = [1, 2]
        external = [(tmp_path / "raw", 0, 64)]
        source.create_dataset("top/inner/refused", (2,), h5py.string_dtype(), external=external)
        with pytest.raises(Exception, match=r"refused.*external storage cannot hold"):
            source.copy("top", target)
        assert list(target) == []
    assert_is_store(store)


def build_plain_tree(top):
    values = {
        "number": 2.5,
        "swapped": np.arange(6, dtype=">i2").reshape(2, 3),
        "half": np.float16([1, np.nan]),
        "fixed": np.array([b"ab", b"c"]),
        "text": "naïve",
        "texts": np.array(["a", ""], h5py.string_dtype("ascii")),
        "none": np.zeros((0, 2)),
        "null": h5py.Empty("i2"),
    }
    for name, value in values.items():
        top[name] = value
        top[name].attrs[f"{name} é"] = top.attrs[name] = value
    grows = top.create_dataset(
        "größer", (9,), "f4", chunks=(2,), maxshape=(None,), track_order=True
    )
    grows[4:6] = 1
    grows.attrs.update({"z": 1, "_FillValue": np.float32(7), "a": 2})
    top.create_dataset("unwritten", (3,), h5py.string_dtype())


def without_tokens_and_times(members):
    """A native file says of most objects that their times are tracked."""
    return {name: members[name] for name in members.keys() - {"id", "time", "track_times"}}


def stored_tree(store):
    contents = {key: value for key, value in keys_of(store).items() if key.startswith("top/")}
    for key, value in contents.items():
        if key.endswith(("zarr.json", ".zarray", ".zattrs", ".zgroup")):
            contents[key] = json.loads(value, object_hook=without_tokens_and_times)
    return contents


@pytest.mark.parametrize("is_flushed", [False, True])
def test_a_copy_between_stores_equals_one_by_way_of_a_native_file(store, tmp_path, is_flushed):
    direct, indirect = beside(store, "direct"), beside(store, "indirect")
    if is_flushed:
        with h5py.File(store, "w") as source:
            build_plain_tree(source.create_group("top"))
    with (
        h5py.File(store, "r" if is_flushed else "w") as source,
        h5py.File(direct, "w") as first,
        h5py.File(indirect, "w") as second,
        ordinary_file(tmp_path / "between.h5") as between,
    ):
        if not is_flushed:
            build_plain_tree(source.create_group("top"))
        source.copy("top", first)
        source.copy("top", between)
        between.copy("top", second)
        assert_same(first["top"], between["top"])
    assert stored_tree(direct) == stored_tree(indirect) != {}
    assert_is_store(direct)


def test_a_copy_between_stores_that_meets_a_damaged_chunk_leaves_nothing(store):
    with h5py.File(store, "w") as source:
        source["top/good"] = source["top/inner/other"] = [1, 2]
        source["top/inner/bad"] = [3, 4]
    keys = keys_of(store)
    (chunk,) = (key for key in keys if key.startswith("top/inner/bad/") and key.endswith("0"))
    keys[chunk] = b"short"
    with h5py.File(store) as source, h5py.File(beside(store, "b"), "w") as target:
        with pytest.raises(Exception, match=r"bad: cannot read it"):
            source.copy("top", target)
        assert list(target) == []
    assert_is_store(beside(store, "b"))


def test_a_large_dataset_is_copied_in_bounded_memory(local_store):
    code = """
import h5py, resource, sys
with h5py.File(sys.argv[1], "w") as file:
    large = file.create_dataset("large", (96, 1 << 20), "i4", chunks=(1, 1 << 20))
    for row in range(96):
        large[row, -1] = row
    file.flush()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    file.copy("large", "copy")
    assert file["copy"][:, -1].tolist() == list(range(96))
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)
"""
    result = run_python(code, local_store, connector="zarr cache=16M compressor=zstd:1")
    assert int(result.stdout) < 128, "MiB more to copy 384"
    assert_is_store(local_store)
