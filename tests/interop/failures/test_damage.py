"""Damaged and hostile stores give errors that name the cause, within a cap on memory."""

import json
import os
import struct
import zipfile
import zlib

import numcodecs
import pytest
from harness import BUILD, assert_is_store, run, run_python
from stores import beside, is_one_file, keys_of

LITTLE = {"name": "bytes", "configuration": {"endian": "little"}}
GROUP = {"zarr_format": 3, "node_type": "group"}

# Prints a line for each store: its array's values, or the error. A signal fails the whole run.
READ = """
import os, resource, sys, h5py
used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, used + 2**30))
for name in sys.argv[1:]:
    try:
        with h5py.File(name) as file:
            print("read", file["a"][:1])
    except Exception as error:
        print("refused", str(error).replace("\\n", " "))
"""


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


def array(length=16, codecs=(LITTLE,), **fields):
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [length],
        "data_type": "uint8",
        "chunk_grid": named("regular", chunk_shape=[length]),
        "chunk_key_encoding": {"name": "v2"},
        "fill_value": 0,
        "codecs": list(codecs),
    } | fields


def strings(*compressors):
    return array(2, ["vlen-utf8", *compressors], data_type="string", fill_value="")


def sharded(length=16, inner=8):
    return array(
        length,
        [named("sharding_indexed", chunk_shape=[inner], codecs=[LITTLE], index_codecs=[LITTLE])],
    )


def bomb(name):
    return array(codecs=[LITTLE, name]), numcodecs.get_codec({"id": name}).encode(bytes(10**5))


def zstd_claiming(size):
    """RFC 8878: a header with an eight-byte content size, and one raw last block of a byte."""
    return b"\x28\xb5\x2f\xfd\xc0\x00" + struct.pack("<Q", size) + b"\x09\x00\x00a"


ABSENT = struct.pack("<2Q", 2**64 - 1, 2**64 - 1)
DEEP = json.dumps(array(attributes={"a": "@"})).replace('"@"', "[" * 100_000 + "]" * 100_000)

# A document, its first chunk, and part of the message. A number is the size of a file of zeros.
CASES = {
    "broken JSON": ('{"zarr_format": 3,', None, "line 1: it is cut short"),
    "empty document": ("", None, "invalid JSON"),
    "document of zeros": (bytes(100), None, "line 1: it is not UTF-8"),
    "document over 256 MiB": (2**28 + 1, None, "limit"),
    "document of 64 GiB": (2**36, None, "limit"),
    "nesting over 128": (DEEP, None, "limit of 128"),
    "rank over 32": (array(shape=[1] * 33), None, "limit of 32"),
    "negative shape": (array(shape=[-1]), None, "shape"),
    "overflowing shape": (array(shape=[2**40] * 2), None, "overflows"),
    "chunk over 4 GiB": (array(2**32 + 1), None, "limit of 4 GiB"),
    "overflowing chunk": (array(2**62, data_type="float64"), None, "limit of 4 GiB"),
    "element over 4 GiB": (
        array(data_type=named("raw_bytes", length_bytes=2**33)),
        None,
        "limit of 4 GiB",
    ),
    "shard of too many chunks": (sharded(2**40, 1), None, "limit of 16777216 chunks"),
    "separator that climbs": (
        array(chunk_key_encoding=named("v2", separator="/../")),
        None,
        "separator",
    ),
    "unknown codec": (array(codecs=[LITTLE, "brotli"]), b"x", "codec brotli"),
    "short chunk": (array(), b"x" * 15, "a/0"),
    "empty chunk": (array(), b"", "a/0"),
    "long chunk": (array(), b"x" * 17, "a/0"),
    "compressed chunk of 64 GiB": (array(codecs=[LITTLE, "zstd"]), 2**36, "a/0"),
    "wrong checksum": (array(codecs=[LITTLE, "crc32c"]), b"x" * 20, "fails its crc32c check"),
    "cut gzip": (array(codecs=[LITTLE, "gzip"]), zlib.compress(bytes(16), wbits=31)[:-3], "gzip"),
    **{
        f"{name} bomb": (*bomb(name), "inflates past")
        for name in ("zstd", "gzip", "zlib", "bz2", "lzma")
    },
    "inner chunk past the shard": (
        sharded(),
        bytes(8) + struct.pack("<2Q", 2**40, 8) + ABSENT,
        "outside the shard",
    ),
    "inner chunk that wraps around": (
        sharded(),
        bytes(8) + struct.pack("<2Q", 4, 2**64 - 2) + ABSENT,
        "outside the shard",
    ),
    "shard with no index": (sharded(), b"x" * 8, "too short"),
    "too many strings": (strings(), struct.pack("<3I", 2**32 - 1, 0, 0), "vlen-utf8"),
    "string past its chunk": (strings(), struct.pack("<3I", 2, 2**32 - 1, 0), "vlen-utf8"),
    "strings over 4 GiB": (strings("zstd"), zstd_claiming(2**32 + 1), "limit of 4 GiB"),
    "blosc strings that claim 1.9 GiB": (
        strings("blosc"),
        struct.pack("<4B4I", 2, 1, 0x70, 1, 2_040_000_000, 2**30, 20, 20),
        "not valid blosc",
    ),
    "strings that claim 3 GiB": (strings("zstd"), zstd_claiming(3 * 2**30), "not valid zstd"),
}


def add_zeros(store, key, size):
    """An entry whose data is a hole in the file, and whose CRC is wrong."""
    with zipfile.ZipFile(store, "a") as archive:
        with archive.open(key, "w", force_zip64=True):
            pass
        archive.getinfo(key).file_size = archive.getinfo(key).compress_size = size
        archive.start_dir += size


def write(store, key, content):
    if isinstance(content, int) and is_one_file(store):
        add_zeros(store, key, content)
    elif isinstance(content, int):
        keys_of(store)[key] = b""
        os.truncate(store / key, content)
    elif isinstance(content, bytes):
        keys_of(store)[key] = content
    elif content is not None:
        write(store, key, (content if isinstance(content, str) else json.dumps(content)).encode())


def make_store(root, document, chunk):
    write(root, "zarr.json", GROUP)
    write(root, "a/zarr.json", document)
    write(root, "a/0", chunk)
    return root


@pytest.fixture(scope="module")
def stores(suffix, tmp_path_factory):
    base = tmp_path_factory.mktemp("damaged")
    return {n: make_store(base / f"{i}{suffix}", *CASES[n][:2]) for i, n in enumerate(CASES)}


@pytest.fixture(scope="module")
def outcomes(stores):
    lines = run_python(READ, *stores.values(), connector="zarr threads=2").stdout.splitlines()
    return dict(zip(stores, lines, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_reading_is_refused_with_the_cause(outcomes, name):
    assert outcomes[name].startswith("refused")
    assert CASES[name][2] in outcomes[name]


@pytest.mark.parametrize("name", CASES)
def test_check_names_the_fault(stores, name):
    result = run(BUILD / "bin" / "h5zarr", "check", stores[name], check=False)
    assert result.returncode in (0, 1)
    assert CASES[name][2] in result.stdout + result.stderr


def test_the_sound_form_of_these_stores_reads(local_store):
    plain = make_store(local_store, array(), b"\7" * 16)
    shard = make_store(
        beside(local_store, "shard"), sharded(), b"\7" * 8 + struct.pack("<2Q", 0, 8) + ABSENT
    )
    assert run_python(READ, plain, shard).stdout.splitlines() == ["read [7]"] * 2


def test_a_file_truncated_while_it_is_read_gives_errors_and_no_signal(tmp_path):
    root = make_store(tmp_path / "a.zarr", array(2**22), b"\7" * 2**22)
    code = """
import os, sys, h5py
chunk = sys.argv[1] + "/a/0"
if (child := os.fork()) == 0:
    with open(chunk, "r+b", buffering=0) as file:
        for _ in range(100):
            file.truncate(100)
            file.seek(100)
            file.write(b"\\7" * (2**22 - 100))
        file.truncate(100)
    os._exit(0)
while True:
    is_last = os.waitpid(child, os.WNOHANG)[0] == child
    try:
        with h5py.File(sys.argv[1]) as file:
            assert (file["a"][...] == 7).all() and not is_last
    except OSError as error:
        assert "a/0" in str(error), error
    if is_last:
        break
"""
    run_python(code, root)


def test_dots_in_names_reach_nothing_outside_the_store(tmp_path):
    make_store(tmp_path, array(), b"\7" * 16)
    root = tmp_path / "inner.zarr"
    entries = {"../a": array(), "..": GROUP, "/a": array()}
    write(
        root,
        "zarr.json",
        GROUP
        | {
            "consolidated_metadata": {
                "kind": "inline",
                "must_understand": False,
                "metadata": entries,
            }
        },
    )
    outside = {
        p: p.read_bytes() for p in tmp_path.rglob("*") if p.is_file() and root not in p.parents
    }
    code = """
import sys, h5py
with h5py.File(sys.argv[1], "r+") as file:
    assert "../a" not in file
    file["../a"] = [1, 2]
    file["../zarr.json"] = [3]
with h5py.File(sys.argv[1], "r+") as file:
    assert list(file["../a"]) == [1, 2]
    del file[".."]
"""
    run_python(code, root)
    assert {
        p: p.read_bytes() for p in tmp_path.rglob("*") if p.is_file() and root not in p.parents
    } == outside


def test_link_loops_are_errors(local_store):
    code = """
import sys, h5py, pytest
with h5py.File(sys.argv[1], "w") as file:
    file["a"], file["b"] = h5py.SoftLink("/b"), h5py.SoftLink("/a")
    file["c"] = h5py.ExternalLink(sys.argv[1], "/c")
with h5py.File(sys.argv[1]) as file:
    for name in "abc":
        with pytest.raises((KeyError, RuntimeError), match="links"):
            file[name]
"""
    run_python(code, local_store)
    assert_is_store(local_store)


@pytest.mark.parametrize("command", [["h5ls", "-r"], [BUILD / "bin" / "h5zarr", "check"]])
def test_directories_that_link_back_to_their_parent_end_the_walk(tmp_path, command):
    root = make_store(tmp_path / "a.zarr", array(), b"\7" * 16)
    for name in ("loop", "again"):
        (root / name).symlink_to(".")
    assert "loop" not in run(*command, root).stdout.replace(str(root), "")
