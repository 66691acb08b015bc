"""h5zarr on stores that are one file, and the programs that would lose data on a directory."""

import json
import os
import zipfile

import h5py
import numpy as np
import pytest
from harness import BUILD, PREFIX, assert_is_store, native_file, run
from stores import keys_of, read_array

CDO = PREFIX.parent / "cdo" / "bin" / "cdo"
VALUES = np.arange(1000, 1100)
CDL = """netcdf a { dimensions: time = unlimited; x = 2;
variables: double time(time); time:units = "days since 2000-01-01"; float v(time, x);
data: time = 0; v = 1, 2; }"""


def h5zarr(*words, code=0, connector=None, **options):
    result = run(BUILD / "bin" / "h5zarr", *words, connector=connector, check=False, **options)
    assert result.returncode == code, result.stdout + result.stderr
    return result


def make(path, **options):
    with h5py.File(path, "w", **options) as file:
        file["x"] = VALUES
    return path


@pytest.fixture
def source(tmp_path):
    return make(tmp_path / "source.h5")


@pytest.mark.parametrize(
    ("name", "flags", "connector", "container"),
    [
        ("b.zip", [], None, "zip"),
        ("b.zarr.zip", [], None, "zip"),
        ("b.ozx", [], None, "zip"),
        ("b.nc", ["--to", "store"], None, "zip"),
        ("b.zarr", [], None, "directory"),
        ("b", [], None, "directory"),
        ("b", [], "zarr container=zip", "zip"),
        ("b.nc", ["--to", "store"], "zarr container=directory", "directory"),
    ],
)
def test_the_destinations_name_gives_the_container(source, name, flags, connector, container):
    result = source.with_name(name)
    h5zarr("convert", source, result, "--verify", *flags, connector=connector)
    assert_is_store(result, container)
    assert json.loads(h5zarr("info", "--json", result).stdout)["container"] == container
    assert h5zarr("info", result).stdout.splitlines()[0].endswith(f"({container})")
    h5zarr("convert", result, source.with_name("back.h5"))
    with native_file(source.with_name("back.h5")) as file:
        assert np.array_equal(file["x"], VALUES)
    assert len(os.listdir(source.parent)) == 3


@pytest.mark.parametrize("old", ["zip", "directory"])
@pytest.mark.parametrize("new", ["zip", "directory", "native"])
def test_force_replaces_any_container_and_what_a_killed_run_left(source, old, new):
    result = source.with_name("b.h5")
    for name in result, f"{result}.h5zarr-partial":
        h5zarr("convert", source, name, "--to=store", connector=f"zarr container={old}")
    words = "convert", source, result, "--to=native" if new == "native" else "--to=store"
    connector = None if new == "native" else f"zarr container={new}"
    assert "exists; " in h5zarr(*words, code=1, connector=connector).stderr
    h5zarr(*words, "--force", connector=connector)
    if new == "native":
        native_file(result).close()
    else:
        assert_is_store(result, new)
    assert sorted(os.listdir(source.parent)) == ["b.h5", "source.h5"]


def test_a_store_is_converted_onto_itself(source):
    h5zarr("convert", source, source, "--to=store", "--force", "--compressor=zstd")
    array = read_array(source, "x")
    assert array.compressors and np.array_equal(array[...], VALUES)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_commands_take_the_lock_of_a_reader_or_a_writer(source, mode):
    other = make(source.with_name("other.h5"))
    readers = [["info", source], ["check", source], ["convert", source, source.with_name("b")]]
    writers = [
        ["consolidate", source],
        ["check", "--clean", source],
        ["convert", "--force", other, source],
    ]
    with h5py.File(source, mode):
        for words in readers + writers:
            is_refused = mode == "r+" or words in writers
            assert ("unable to lock" in h5zarr(*words, code=int(is_refused)).stderr) == is_refused
        h5zarr("consolidate", source, env={"HDF5_USE_FILE_LOCKING": "FALSE"})


def test_check_finds_a_changed_byte_by_its_crc(source):
    assert "1 chunk decoded; 0 damaged" in h5zarr("check", source).stdout
    content = bytearray(source.read_bytes())
    content[content.index(VALUES.tobytes()) + 8] ^= 1
    source.write_bytes(content)
    report = h5zarr("check", source, code=1).stdout
    assert "CRC" in report and "x/c.0" in report and "1 damaged" in report


def test_clean_and_consolidate_change_the_file_in_place(source):
    keys = keys_of(source)
    keys["_hdf5.unlinked.1/c/0"] = b"chunk"
    keys["y/zarr.json"] = keys["x/zarr.json"]
    assert "1 stale, 1 removed" in h5zarr("check", "--clean", source).stdout
    h5zarr("consolidate", source)
    assert "0 damaged, 0 stale, 0 leftover" in h5zarr("check", source).stdout
    assert sorted(keys) == ["x/c.0", "x/zarr.json", "y/zarr.json", "zarr.json"]


def test_netcdf_opens_another_programs_zip_through_a_pointer_file(tmp_path):
    ours, theirs, pointer = tmp_path / "a.nc", tmp_path / "b.zip", tmp_path / "b.nc"
    run("ncgen", "-k", "nc4", "-o", ours, input=CDL)
    with zipfile.ZipFile(theirs, "w") as archive:
        for key, value in keys_of(ours).items():
            archive.writestr(key, value)
    assert f"ncdump opens {ours}" in h5zarr("doctor", ours).stdout
    assert "h5zarr link" in h5zarr("doctor", theirs, code=1).stdout
    h5zarr("link", theirs, pointer)
    assert "1, 2" in run("ncdump", pointer).stdout
    assert "not a pointer file" in h5zarr("link", theirs, ours, code=1).stderr


@pytest.fixture
def days(tmp_path):
    """A day in a native file, the same in a directory store, and a pointer file to that."""
    day, directory, pointer = tmp_path / "day.nc", tmp_path / "all.zarr", tmp_path / "all.nc"
    run("ncgen", "-k", "nc4", "-o", day, input=CDL, connector=None)
    run("ncgen", "-k", "nc4", "-o", directory, input=CDL)
    h5zarr("link", directory, pointer)
    return day, directory, pointer


# conda-forge builds CDO only on HDF5 1.14.
@pytest.mark.only_if(h5py.version.hdf5_version_tuple[0] == 1)
def test_cdo_may_not_erase_a_directory_and_appends_through_a_pointer_file(days):
    day, directory, pointer = days
    before = dict(keys_of(directory))
    for operator in "cat", "mergetime":
        result = run(CDO, operator, day, directory, check=False)
        assert result.returncode != 0 and "h5zarr link" in result.stderr
        assert dict(keys_of(directory)) == before
    run(CDO, "cat", day, pointer)
    assert read_array(directory, "v")[...].tolist() == [[1, 2], [1, 2]]
    run(CDO, "cat", day, directory.with_name("new.zarr"))
    assert_is_store(directory.with_name("new.zarr"), "directory")


def test_nco_may_not_move_its_output_over_a_directory_or_a_pointer_file(days):
    day, directory, pointer = days
    for count, output in enumerate([directory, pointer], 2):
        before = dict(keys_of(directory))
        result = run("ncrcat", "-O", *[day] * count, output, check=False)
        assert result.returncode != 0 and "--no_tmp_fl" in result.stderr
        assert dict(keys_of(directory)) == before
        run("ncrcat", "-O", "--no_tmp_fl", *[day] * count, output)
        assert read_array(directory, "v").shape == (count, 2)
