"""h5zarr convert --plain, and what it says of links without it."""

import json
import os

import h5py
import numpy as np
import pytest
import xarray
from harness import BUILD, native_file, run, run_python
from stores import is_remote, keys_of, read_array, read_group, readable, tensorstore_keys

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

H5ZARR = BUILD / "bin" / "h5zarr"
TEXT = h5py.string_dtype()


def convert(*words, connector=None, **options):
    return run(H5ZARR, "convert", *words, connector=connector, **options)


def assert_refused(source, because):
    result = convert(source, source.with_name("b.zarr"), "--plain", check=False)
    assert result.returncode == 1 and because in result.stderr, result.stderr
    assert result.stderr.count("\n") == 1 and not list(source.parent.glob("b.zarr*"))


def assert_nothing_is_ours(store):
    for key, value in keys_of(store).items():
        assert "hdf5" not in key and "zarr-" not in key
        if key.rpartition("/")[2] in ("zarr.json", ".zattrs", ".zmetadata"):
            assert b'hdf5"' not in value and b"nonce" not in value, key


@pytest.fixture
def scan(tmp_path):
    """A master file with a link of each kind, in a folder with its frames."""
    (tmp_path / "raw").mkdir()
    with native_file(tmp_path / "raw/frames.h5", "w") as file:
        file["entry/frames"] = np.arange(8, dtype="u2").reshape(2, 4)
    with native_file(tmp_path / "raw/master.h5", "w") as file:
        file["kind"] = np.dtype("i2")
        file.create_dataset("entry/data/counts", data=[1, 2, 3], dtype=file["kind"])
        file["entry/data/counts"].attrs["units"] = "photons"
        file["entry/data/angle"] = [0.5, 1.5, 2.5]
        file["entry/data/angle"].make_scale()
        file["entry/data/counts"].dims[0].attach_scale(file["entry/data/angle"])
        file["entry/detector/counts"] = file["entry/data/counts"]
        file["axis"] = h5py.SoftLink("/entry/data/angle")
        file["latest"] = h5py.SoftLink("entry/data")
        file["entry/frames"] = h5py.ExternalLink("frames.h5", "/entry/frames")
    return tmp_path / "raw/master.h5"


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_linked_objects_are_copied_and_no_hint_is_left(scan, store, zarr_format):
    assert convert(scan, store, "--plain", "--verify", "--format", zarr_format).stderr == ""
    assert_nothing_is_ours(store)
    for use_consolidated in True, False:
        root = read_group(store, use_consolidated=use_consolidated)
        assert sorted(root) == ["axis", "entry", "latest"]
        for path in "entry/data/counts", "entry/detector/counts", "latest/counts":
            assert root[path][:].tolist() == [1, 2, 3] and root[path].attrs["units"] == "photons"
        assert root["entry/frames"][1].tolist() == [4, 5, 6, 7]
    latest = xarray.open_zarr(readable(store), group="latest", chunks=None)
    assert latest.counts.sel(angle=1.5) == 2


def test_tensorstore_reads_plain_shards(scan, local_store, run_tensorstore):
    convert(scan, local_store, "--plain", "--chunks", "dim_4=2", "--shards", "dim_4=4")
    spec = {"driver": "zarr3", "kvstore": tensorstore_keys(local_store, "entry/frames")}
    code = """import sys, json, tensorstore
print(tensorstore.open(json.loads(sys.argv[1])).result().read().result().tolist())"""
    assert json.loads(run_tensorstore(code, json.dumps(spec))) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_netcdf_stays_the_same_to_xarray(store, tmp_path):
    code = """import sys, numpy as np, xarray
time = np.array(["2000-01-01", "2000-01-02"], "M8[ns]")
values = {"t": (("time", "x"), [[1.5, np.nan], [3, 4]], {"units": "K"}), "name": ("x", ["a", "é"])}
encoding = {"t": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -9}}
xarray.Dataset(values, {"time": time}, {"title": "A"}).to_netcdf(sys.argv[1], encoding=encoding)"""
    run_python(code, tmp_path / "a.nc", connector=None)
    convert(tmp_path / "a.nc", store, "--plain", "--verify")
    assert_nothing_is_ours(store)
    expected = xarray.load_dataset(tmp_path / "a.nc", engine="netcdf4")
    xarray.testing.assert_identical(xarray.open_zarr(readable(store), chunks=None), expected)
    assert is_remote(store) or not os.listxattr(store)


def test_strings_in_records_get_the_width_of_the_longest_in_any_source(store, tmp_path):
    dtype = [("id", ">i2"), ("name", TEXT), ("place", [("town", TEXT), ("height", "f4")])]
    parts = [[(1, "a", ("Ulm", 478)), (2, "", ("", 0))], [(3, "Größe", ("Rio", 2))]]
    for number, part in enumerate(parts):
        with native_file(tmp_path / f"{number}.h5", "w") as file:
            file["rows"] = np.array(part, dtype)
            file["rows"].dims[0].label = "row"
            file["one"] = np.array(parts[0][0], dtype)
    convert(*sorted(tmp_path.glob("*.h5")), store, "--append-dim", "row", "--plain", "--verify")
    rows = read_array(store, "rows")[:]
    assert (rows.dtype["name"], rows.dtype["place"]["town"]) == ("S7", "S3")
    assert rows["name"].tolist() == [b"a", b"", "Größe".encode()]
    assert rows[["id", "place"]][2].tolist() == (3, (b"Rio", 2))
    assert read_array(store, "one")[()]["place"]["town"] == b"Ulm"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("f['g/up'] = f['/']", "/g/up leads back to /,"),
        ("f['g/me'] = h5py.SoftLink('/g')", "/g/me leads back to /g,"),
        ("f['g/far'] = h5py.ExternalLink('a.h5', '/g')", "/g/far leads back to /g,"),
        ("f['lost'] = h5py.SoftLink('/nowhere')", "/lost: cannot follow the link"),
        ("f['lost'] = h5py.ExternalLink('gone.h5', '/a')", "/lost: cannot follow the link"),
        ("f['g'].attrs['to'] = f.ref", "/g (references in its attribute to)"),
        ("f.create_dataset('r', (1,), h5py.regionref_dtype)", "/r (references)"),
        ("f.create_dataset('s', (1,), h5py.vlen_dtype('i4'))", "/s (sequences of variable"),
        ("f['n'] = np.zeros(1, [('a', 'f4', 3)])", "/n (arrays inside records)"),
        ("f['l'] = np.zeros(1, np.longdouble); f['zarr.json'] = 1", "lacks), /zarr.json (a name"),
        ("f['k'] = np.dtype('i4'); f['k'].attrs['a'] = 1", "/k (a committed type with attributes)"),
        ("f['w'] = np.array([('x' * 20000,)], [('a', TEXT)])", "a string of 20000 bytes"),
    ],
)
def test_what_needs_hints_is_refused_by_name(tmp_path, change, cause):
    with native_file(tmp_path / "a.h5", "w") as file:
        file["g/a"] = [1]
        exec(change, {"f": file, **globals()})
    assert_refused(tmp_path / "a.h5", cause)


@pytest.mark.parametrize("make", [native_file, h5py.File])
@pytest.mark.parametrize("target", ["../private.h5", "{tmp}/private.h5", "symbolic.h5"])
def test_an_external_link_out_of_the_folder_needs_allow(tmp_path, make, target):
    source = tmp_path / "given/a.h5"
    source.parent.mkdir()
    source.with_name("symbolic.h5").symlink_to(tmp_path / "private.h5")
    with native_file(tmp_path / "private.h5", "w") as file:
        file["a"] = [7]
    with make(source, "w") as file:
        file["out"] = h5py.ExternalLink(target.format(tmp=tmp_path), "/")
        file["by"] = h5py.SoftLink("/out/a")
    assert_refused(source, f"/by: a link leads to {tmp_path}/private.h5, outside the source")
    convert(source, tmp_path / "c.zarr", "--plain", connector=f"zarr allow={tmp_path}")
    assert (
        read_array(tmp_path / "c.zarr", "out/a")[0] == read_array(tmp_path / "c.zarr", "by")[0] == 7
    )


def test_no_request_goes_to_a_url_that_is_not_allowed(s3, s3_store, tmp_path):
    with h5py.File(tmp_path / "a.zarr", "w") as file:
        file["out"] = h5py.ExternalLink(s3_store, "/")
    assert_refused(tmp_path / "a.zarr", "outside the source")
    assert not s3.requests


def test_lost_names_of_values_are_noted(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file.create_dataset("sky", data=[1], dtype=h5py.enum_dtype({"clear": 0, "cloud": 1}))
    said = convert(tmp_path / "a.h5", tmp_path / "a.zarr", "--plain").stderr
    assert "names of enum values of 1 object: /sky" in said
    assert read_array(tmp_path / "a.zarr", "sky")[0] == 1


def test_without_plain_the_links_that_readers_miss_are_named(scan, tmp_path):
    unseen, broken = convert(scan, tmp_path / "a.zarr").stderr.splitlines()
    assert "not see 4 links: /axis, /latest, /entry/frames, /entry/detector/counts;" in unseen
    assert "1 external link will lead nowhere from the result: /entry/frames (frames.h5)" in broken
    assert convert(scan, scan.with_name("a.zarr")).stderr.splitlines() == [unseen]
    assert convert(scan.with_name("a.zarr"), tmp_path / "b.h5").stderr.splitlines() == [broken]


def test_thousands_of_links_take_a_line(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        for number in range(1200):
            file[f"frames_{number}"] = h5py.ExternalLink(f"{number}.h5", "/data")
    said = convert(tmp_path / "a.h5", tmp_path / "a.zarr").stderr
    assert "1200 links" in said and "1200 external links" in said and len(said) < 800


def test_a_link_is_joined_from_what_it_leads_to_in_each_source(tmp_path):
    for number, target in enumerate("ab"):
        with native_file(tmp_path / f"{number}.h5", "w") as file:
            file["a"], file["b"], file["best"] = [number], [10 + number], h5py.SoftLink(target)
    convert(*sorted(tmp_path.iterdir()), tmp_path / "a.zarr", "--append-dim", "dim_1", "--plain")
    found = {name: array[:].tolist() for name, array in read_group(tmp_path / "a.zarr").arrays()}
    assert found == {"a": [0, 1], "b": [10, 11], "best": [0, 11]}
