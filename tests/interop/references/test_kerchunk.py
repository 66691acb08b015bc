"""Kerchunk's references. The oracle is the file that they were made from, read natively."""

import base64
import gc
import json
import re
import warnings

import h5py
import numcodecs
import numpy as np
import pytest
import ujson
from backports import zstd
from harness import native_file, run, run_python, store_file
from kerchunk.combine import MultiZarrToZarr
from kerchunk.hdf import SingleHdf5ToZarr
from references import array_keys, put_references, read
from stores import read_group

VALUES = np.arange(6000, dtype="<i4").reshape(60, 100)


def translate(path, url, **options):
    """Kerchunk waits for zarr's thread while it holds h5py's lock, which a collection of garbage in
    that thread would wait for."""
    gc.disable()
    try:
        with native_file(path) as file, warnings.catch_warnings(action="ignore"):
            references = SingleHdf5ToZarr(file, str(path), **options).translate()
    finally:
        gc.enable()
    for value in references["refs"].values():
        if isinstance(value, list):
            value[0] = url
    return references


def arrays_in(references):
    return [key.removesuffix("/.zarray") for key in references["refs"] if key.endswith("/.zarray")]


def assert_reads_as(name, path, references, options):
    with store_file(name, options=options) as file, native_file(path) as original:
        for key in arrays_in(references):
            assert file[key].dtype == original[key].dtype, key
            np.testing.assert_array_equal(file[key][()], original[key][()], key)


def data_section(name, **options):
    text = run("ncdump", name, **options).stdout
    return sorted(re.findall(r"^ \w+ =.*?;$", text[text.index("data:") :], re.M | re.S))


def make_natively(path, text, kind="nc4"):
    run("ncgen", "-k", kind, "-o", path, input=text, connector=None)


def test_references_to_an_hdf5_file_read_as_it_does(place, tmp_path):
    path = tmp_path / "a.h5"
    with native_file(path, "w") as file:
        file.attrs["title"] = "grüße"
        file["plain"], file["g/scalar"], file["g/text"] = VALUES, 2.5, np.array([b"ab", b"c"])
        file["flags"], file["big"] = [True, False], VALUES.astype(">f8")
        file.create_dataset("g/packed", data=VALUES, chunks=(7, 64), shuffle=True, compression=4)
        file.create_dataset("sparse", (60, 100), "i2", chunks=(10, 100), fillvalue=7)[25] = 1
    references = translate(path, place.put("an é.h5", path.read_bytes()))
    assert len(arrays_in(references)) == 7
    name = place.put("a.json", ujson.dumps(references).encode())
    assert_reads_as(name, path, references, f"allow={place.base}")
    with store_file(name) as file:
        assert file.attrs["title"] == "grüße"


def test_references_to_the_corpus_read_as_its_files_do(corpus, disk):
    count = 0
    for path in sorted((corpus / "netcdf4").glob("*/*")):
        references = translate(path, str(path), inline_threshold=20)
        name = disk.put(f"{path.stem}.json", ujson.dumps(references).encode())
        assert_reads_as(name, path, references, f"allow={corpus}")
        count += len(arrays_in(references))
    assert count > 150


SERIES = """netcdf a {{ dimensions: time = 2; x = 3;
variables: double time(time); float x(x); short t(time, x); t:units = "K"; t:_DeflateLevel = 1;
data: time = {0}, {1}; x = 1, 2, 3; t = {0}, 2, 3, 4, 5, {1}; }}"""


def test_ncdump_reads_files_that_kerchunk_combined(disk, bucket, tmp_path):
    for place in [disk, bucket]:
        singles = []
        for start in [0, 2]:
            make_natively(path := tmp_path / f"{start}.nc", SERIES.format(start, start + 1))
            singles.append(translate(path, str(path), inline_threshold=0))
        with warnings.catch_warnings(action="ignore"):
            joined = MultiZarrToZarr(singles, concat_dims="time", identical_dims="x").translate()
        for start in [0, 2]:
            place.put(f"{start}.nc", (tmp_path / f"{start}.nc").read_bytes())
        joined["templates"] = {"u": str(place.base)}
        text = ujson.dumps(joined, escape_forward_slashes=False).replace(f'["{tmp_path}', '["{{u}}')
        run("h5zarr", "link", place.put("all.json", text.encode()), tmp_path / "all.nc")
        shown = run("ncdump", tmp_path / "all.nc", connector=f"zarr allow={place.base}").stdout
        assert 'short t(time, x) ;\n\t\tt:units = "K" ;' in shown
        assert "time = 0, 1, 2, 3 ;" in shown
        assert "t =\n  0, 2, 3,\n  4, 5, 1,\n  2, 2, 3,\n  4, 5, 3 ;" in shown
        assert f"allow={place.base}" in run("ncdump", tmp_path / "all.nc", check=False).stderr


GROUPS = """netcdf a { dimensions: x = 2; variables: int x(x); data: x = 1, 2;
group: g { dimensions: y = 1; variables: int y(y); data: y = 3;
group: h { variables: int v(y, x); data: v = 4, 5; } } }"""


def test_dimensions_in_groups_keep_their_names(disk):
    make_natively(path := disk.base / "a.nc", GROUPS)
    name = disk.put("a.json", ujson.dumps(translate(path, str(path))).encode())
    run("h5zarr", "link", name, disk.base / "link.nc")
    ours = run("ncdump", "-n", "a", disk.base / "link.nc").stdout
    assert re.sub(r".*_FillValue.*\n", "", ours) == run("ncdump", path, connector=None).stdout


CLASSIC = """netcdf a { dimensions: t = UNLIMITED; x = 3;
variables: char name(x); float s; short a(t, x); double t(t); byte b(t);
data: name = "abc"; s = 2; a = 1, 2, 3, 4, 5, 6; t = 1, 2; b = 7, 8; }"""


def test_the_records_of_a_classic_file_read_as_it_does(disk):
    """Kerchunk needs SciPy for these files. It writes a chunk for each record, as here."""
    make_natively(path := disk.base / "a.nc", CLASSIC, "classic")
    start = path.stat().st_size - 48
    keys = {"name/0": [start, 3], "s/0": [start + 4, 4]}
    for i in range(2):
        at = start + 8 + 20 * i
        keys |= {f"a/{i}.0": [at, 6], f"t/{i}": [at + 8, 8], f"b/{i}": [at + 16, 1]}
    keys = {key: [str(path), *place] for key, place in keys.items()}
    keys |= array_keys("name", [3], [3], "|S1", ["x"]) | array_keys("s", [], [], ">f4", [])
    keys |= array_keys("a", [2, 3], [1, 3], ">i2", ["t", "x"])
    keys |= array_keys("t", [2], [1], ">f8", ["t"]) | array_keys("b", [2], [1], "|i1", ["t"])
    run("h5zarr", "link", put_references(disk, keys), disk.base / "link.nc")
    ours = data_section(disk.base / "link.nc", connector=f"zarr allow={disk.base}")
    assert ours == data_section(path, connector=None)


def test_the_filters_of_earlier_kerchunks_and_of_virtualizarr(disk):
    """Today's kerchunk leaves these datasets out."""
    path, words = disk.base / "a.h5", ["one", "zwölf", "", "one"]
    with native_file(path, "w") as file:
        options = {"shuffle": True, "compression": 1, "fletcher32": True, "chunks": VALUES.shape}
        chunk = file.create_dataset("x", data=VALUES, **options).id.get_chunk_info(0)
    with native_file(other := disk.base / "b.h5", "w") as file:
        file["words"] = words
        heap = [str(other), file["words"].id.get_offset(), 64]
    shuffled = [{"id": "shuffle", "elementsize": 4}, {"id": "zlib", "level": 1}]
    ids = np.frombuffer(other.read_bytes(), "S16", 4, heap[1])
    strings = {"id": "fill_hdf_strings", "dtype": "S16"}
    mapping = {id.decode(): word for id, word in zip(ids, words, strict=True)}
    keys = {}
    for name, filters, cut in [("x", shuffled, 4), ("y", [*shuffled, {"id": "fletcher32"}], 0)]:
        keys |= array_keys(name, VALUES.shape, VALUES.shape, filters=filters)
        keys[f"{name}/0.0"] = [str(path), chunk.byte_offset, chunk.size - cut]
    for name, codec, value in [
        (
            "embed",
            numcodecs.JSON().get_config(),
            numcodecs.JSON().encode(np.array(words, "O")).decode(),
        ),
        ("encode", strings | {"id_map": mapping}, heap),
        ("null", strings | {"id_map": None}, heap),
    ]:
        keys |= array_keys(name, [4], [4], "|O", filters=[codec]) | {f"{name}/0": value}
    with store_file(put_references(disk, keys), options=f"allow={path},{other}") as file:
        assert np.array_equal(file["x"], VALUES) and np.array_equal(file["y"], VALUES)
        assert list(file["embed"].asstr()) == list(file["encode"].asstr()) == words
        assert list(file["null"].asstr()) == [""] * 4


def every_form(place):
    source = place.put("source", bytes(range(100)))
    return {
        "x/0": [source, 10, 4],
        "x/1": [place.put("whole", b"\x01\x02\x03\x04")],
        "x/2": "base64:" + base64.b64encode(b"\xff\0\xfe\1").decode(),
        "x/3": 'a\0"\\',
        "x/4": "é/\n",
        ".zgroup": '{"zarr_format": 2}',
        ".zmetadata": {"zarr_consolidated_format": 1, "metadata": {".zgroup": {"zarr_format": 2}}},
    } | array_keys("x", [24], [4], "|u1")


EVERY_VALUE = (
    bytes([10, 11, 12, 13, 1, 2, 3, 4]) + b'\xff\0\xfe\1a\0"\\' + "é/\n".encode() + bytes(4)
)
SPELLINGS = {
    "version 0": lambda keys: json.dumps(keys).encode(),
    "version 1": lambda keys: ujson.dumps({"version": 1, "refs": keys, "gen": []}).encode(),
    "by hand": lambda keys: (
        json.dumps({"refs": keys, "version": 1}, indent="\t", ensure_ascii=False)
        .replace("\n", "\r\n")
        .replace('"x/0"', '"x/0": "replaced by the next", "x/0"')
        .encode("utf-8-sig")
    ),
    "compressed": lambda keys: zstd.compress(json.dumps(keys).encode()),
}


def test_every_form_of_value_is_read_under_any_name(place):
    keys = every_form(place)
    for spelling, spell in SPELLINGS.items():
        for name in ["a.json", "plain"]:
            with store_file(place.put(name, spell(keys)), options=f"allow={place.base}") as file:
                assert (list(file), file["x"][:].tobytes()) == (["x"], EVERY_VALUE), spelling


def test_a_large_file_is_read_in_a_few_pieces(bucket, s3):
    count, padding = 200_000, {"padding": "p" * 3_000_000}
    keys = {f"x/{i}": f"{i:08}" for i in range(count)} | array_keys("x", [count], [1], "|S8")
    name = put_references(bucket, padding | keys)
    wanted = [0, 77_777, count - 1]
    assert read(name, selection=wanted).astype(int).tolist() == wanted
    assert len(s3.requests) <= 5


MEMORY = """
import h5py, sys
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
h5py.File(sys.argv[1]).close()
before = peak()
with h5py.File(sys.argv[2]) as file:
    print(file["x"][999, 999], peak() - before)
"""


def test_a_million_references_take_under_200_bytes_each(disk):
    source = disk.put("a long name, " * 12 + "/source", VALUES.tobytes())
    keys = array_keys("x", [1000, 1000], [1, 1])
    small = put_references(disk, keys, "small.json")
    line = "".join(f',"x/ROW.{j}":["{source}",{4 * j},4]' for j in range(1000))
    with open(disk.base / "a.json", "w") as file:
        file.write(json.dumps({".zgroup": {"zarr_format": 2}} | keys)[:-1])
        file.writelines(line.replace("ROW", str(i)) for i in range(1000))
        file.write("}")
    result = run_python(MEMORY, small, disk.base / "a.json", connector=f"zarr allow={disk.base}")
    value, size = map(int, result.stdout.split())
    assert value == 999
    assert size < 200 * 10**6
    (disk.base / "a.json").unlink()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 2, "refs": {}}', "only versions 0 and 1"),
        ('{"version": 1, "gen": [{"key": "x"}], "refs": {}}', "generated references"),
        ('{"version": 1, "refs": []}', '"refs": it is not an object'),
        ('{"refs": {"x/0": ["a", 1, 2]', "malformed or cut short"),
        ('{"refs": {"x/0": "a",}}', "malformed or cut short"),
        ('{"refs": {}} {}', "text follows the end"),
        ('{"refs": {"x/0": ["a", -1, 2]}}', '"x/0": it is not text'),
        ('{"refs": {"x/0": ["a", 1]}}', '"x/0": it is not text'),
        ('{"refs": {"x/0": ["a", 1, 99999999999999999999]}}', '"x/0": it is not text'),
        ('{"refs": {"x/0": ["a\\u0000", 1, 2]}}', "NUL"),
        ('{"refs": {"x/0": "base64:?"}}', "not base64"),
        ('{"refs": {"../x": "a"}}', "no key of a store"),
    ],
)
def test_bad_references_are_named(disk, text, message):
    name = disk.put("a.json", text.encode())
    with pytest.raises(OSError, match=f"references in {name}: .*{message}"):
        store_file(name)


def test_a_template_must_be_plain(disk):
    keys = array_keys("x", [2], [1], "|u1") | {".zgroup": {"zarr_format": 2}}
    keys |= {"x/0": ["{{ u }}/source", 0, 1], "x/1": ["{{f(c='source')}}", 0, 1]}
    disk.put("source", b"\5")
    references = {"version": 1, "refs": keys, "templates": {"u": str(disk.base), "f": "{{c}}"}}
    name = disk.put("a.json", json.dumps(references).encode())
    assert read(name, options=f"allow={disk.base}", selection=0) == 5
    with pytest.raises(OSError, match="not the name of a template"):
        read(name, options=f"allow={disk.base}", selection=1)


def test_parquet_is_refused_by_name(place):
    metadata = {".zgroup": {"zarr_format": 2}} | array_keys("x", [1], [1])
    place.put("a.parq/.zmetadata", json.dumps({"metadata": metadata, "record_size": 9}).encode())
    with pytest.raises(OSError, match="kerchunk references in Parquet"):
        store_file(f"{place.base}/a.parq")


def test_writing_is_refused_and_changes_nothing(disk, bucket):
    for place in [disk, bucket]:
        name = put_references(place, {})
        content = place.get("a.json")
        for mode in ["r+", "w"]:
            with pytest.raises(OSError, match="kerchunk references, which is read-only"):
                store_file(name, mode)
        assert place.get("a.json") == content


def test_other_files_that_begin_with_json_are_what_they_were(disk):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_userblock(512)
    with native_file(path := disk.base / "a.h5", "w", creation) as file:
        file["x"] = 1
    with open(path, "r+b") as file:
        file.write(b'{"version": 1, "refs": {}}')
    assert read(path) == 1
    store_file(name := disk.put("b.h5", b'{"version": 1}'), "w").close()
    assert read_group(name).metadata.zarr_format == 3


def test_the_commands_take_references(place, tmp_path):
    name, setting = put_references(place, every_form(place)), f"zarr allow={place.base}"
    assert "Zarr 2 (kerchunk)\n/\n  x  " in run("h5zarr", "info", name).stdout
    assert "5 chunks decoded; 0 damaged" in run("h5zarr", "check", name, connector=setting).stdout
    run("h5zarr", "convert", name, tmp_path / "out.zarr", connector=setting)
    assert read_group(tmp_path / "out.zarr")["x"][:].tobytes() == EVERY_VALUE
    run("h5zarr", "verify", name, tmp_path / "out.zarr", connector=setting)
    place.put("source", b"short")
    result = run("h5zarr", "check", name, connector=setting, check=False)
    assert re.search("x/0 .*source has 5 bytes, too few", result.stdout) and result.returncode == 1
