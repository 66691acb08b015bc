"""An archive that cannot be read gives an error that names the cause, and is left as it was."""

import io
import shutil
import struct
import zipfile

import h5py
import numpy as np
import pytest
import zarr
from foreign_zips import GRID, Pipe, files_in, quiet, zipped
from harness import run

pytestmark = quiet

CHUNK = "a/c/1/0"
# The places of fields in a local header. In a record of the directory each is two bytes later.
FLAGS, METHOD, CRC, STORED_SIZE, SIZE = 6, 8, 14, 18, 22


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bad") / "a.zarr"
    zarr.create_group(directory).create_array("a", data=GRID, chunks=(4, 4096), compressors=None)
    return directory


@pytest.fixture
def keys(directory):
    return files_in(directory)


def with_field(content, key, offset, form, value):
    content = bytearray(content)
    header = zipfile.ZipFile(io.BytesIO(content)).getinfo(key).header_offset
    record = content.rindex(key.encode()) - 46
    assert content[record : record + 4] == b"PK\1\2"
    for place in (header + offset, record + offset + 2):
        struct.pack_into(form, content, place, value)
    return bytes(content)


def with_changed_data(keys, key):
    content = bytearray(zipped(keys))
    content[content.rindex(keys[key]) + 1] ^= 1
    return bytes(content)


def with_name(name):
    return lambda keys: zipped(keys | {name: b"1"})


UNOPENABLE = {
    "no Zarr": (lambda keys: zipped({"notes/a.txt": b"1"}), "not a Zarr store"),
    "empty": (lambda keys: zipped({}), "not a Zarr store"),
    "two stores": (
        lambda keys: zipped({f"{top}/{key}": keys[key] for top in "ab" for key in keys}),
        "not a Zarr store",
    ),
    "no end": (lambda keys: zipped(keys)[:-5], "cut short"),
    "half": (lambda keys: zipped(keys)[:300_000], "cut short"),
    "four bytes": (lambda keys: zipped(keys)[:4], "cut short"),
    "no middle": (lambda keys: zipped(keys)[:1000] + zipped(keys)[-1000:], "cut short|damaged"),
    "encrypted": (lambda keys: with_field(zipped(keys), "zarr.json", FLAGS, "<H", 1), "encrypted"),
    "bzip2": (lambda keys: zipped(keys, zipfile.ZIP_BZIP2), "method 12"),
    "lzma": (lambda keys: zipped(keys, zipfile.ZIP_LZMA), "method 14"),
    "changed root": (lambda keys: with_changed_data(keys, "zarr.json"), "CRC"),
    "root of 4 GB": (
        lambda keys: with_field(
            zipped(keys, zipfile.ZIP_DEFLATED), "zarr.json", SIZE, "<I", 4_000_000_000
        ),
        "size in the zip archive is wrong",
    ),
    "deep folders": (
        lambda keys: zipped(keys | {f"{top}/{'a/' * 2000}b": b"" for top in range(100)}),
        "too many folders",
    ),
    "parent": (with_name("../x"), r'"\.\./x".*leaves'),
    "parent inside": (with_name("a/../../x"), r'"a/\.\./\.\./x".*leaves'),
    "absolute": (with_name("/tmp/x"), '"/tmp/x".*leaves'),
}


def assert_refused(place, name, content, cause):
    target = place.put(name, content)
    with pytest.raises(OSError, match=cause):
        h5py.File(target)
    for mode in ("r+", "a"):
        with pytest.raises(OSError, match=f"{cause}|read-only"):
            h5py.File(target, mode)
    assert place.get(name) == content


@pytest.mark.parametrize("name", ["a.zip", "a.h5"])
@pytest.mark.parametrize("fault", UNOPENABLE)
def test_a_bad_archive_does_not_open(place, keys, name, fault):
    make, cause = UNOPENABLE[fault]
    assert_refused(place, name, make(keys), cause)


@pytest.mark.only_if(shutil.which("zip"))
def test_an_archive_with_a_password_does_not_open(place, directory, tmp_path):
    run("zip", "-qr", "-P", "hush", tmp_path / "a.zip", ".", cwd=directory)
    assert_refused(place, "a.zip", (tmp_path / "a.zip").read_bytes(), "encrypted")


@pytest.mark.parametrize("user_block", [0, 512])
@pytest.mark.parametrize("lost", [1, 300_000])
def test_ours_does_not_open_when_it_is_cut_short(place, tmp_path, user_block, lost):
    with h5py.File(tmp_path / "out.h5", "w", userblock_size=user_block) as file:
        file["a"] = GRID
    assert_refused(place, "out.h5", (tmp_path / "out.h5").read_bytes()[:-lost], "cut short")


def with_bomb(keys):
    return zipped(keys | {CHUNK: bytes(20 << 20)}, zipfile.ZIP_DEFLATED)


def without_header(content, key):
    header = content.index(key.encode()) - 30
    return content[:header] + bytes(30) + content[header + 30 :]


UNREADABLE = {
    "changed": (lambda keys: with_changed_data(keys, CHUNK), "CRC"),
    "wrong CRC": (
        lambda keys: with_field(zipped(keys, zipfile.ZIP_DEFLATED), CHUNK, CRC, "<I", 1),
        "CRC",
    ),
    "bomb": (with_bomb, "larger than the limit|holds 20971520 bytes"),
    "hidden bomb": (
        lambda keys: with_field(with_bomb(keys), CHUNK, SIZE, "<I", len(keys[CHUNK])),
        "deflated data in the zip archive is damaged",
    ),
    "no header": (lambda keys: without_header(zipped(keys, stream=Pipe), CHUNK), "header"),
}


@pytest.mark.parametrize("fault", UNREADABLE)
def test_a_bad_entry_is_an_error_and_the_others_are_read(place, keys, fault):
    make, cause = UNREADABLE[fault]
    with h5py.File(place.put("a.zip", make(keys))) as file:
        with pytest.raises(OSError, match=f"{CHUNK}.*({cause})"):
            file["a"][...]
        assert np.array_equal(file["a"][8:], GRID[8:])
