"""A store that is one file, beside a native file: locks, user blocks, inodes and drivers."""

import ctypes
import errno
import io
import itertools
import os
import subprocess
import sys
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
from harness import (
    assert_is_store,
    environment,
    libhdf5,
    native_file,
    run,
    run_python,
    run_python_unprivileged,
    store_file,
)
from stores import read_array

# Runs each line that it is sent, and answers with "ok" or the exception's class.
SERVER = """
import sys, h5py
for line in sys.stdin:
    try:
        exec(line)
        print("ok", flush=True)
    except Exception as error:
        print(type(error).__name__, flush=True)
"""
MATLAB_HEADER = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"


@contextmanager
def process(connector, **variables):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = environment(connector, **variables)
    with subprocess.Popen([sys.executable, "-c", SERVER], env=env, **options) as child:

        def ask(line):
            print(line, file=child.stdin, flush=True)
            return child.stdout.readline().strip()

        yield ask


@pytest.fixture(scope="module")
def pairs():
    """Two processes with the connector, and two without."""
    with process("zarr") as a, process("zarr") as b, process(None) as c, process(None) as d:
        yield {"store": (a, b), "native": (c, d)}


def make(path, opener=store_file, value=1, **options):
    with opener(path, "w", **options) as file:
        file["x"] = [value] * 3
    return path


def value_of(path):
    with h5py.File(path) as file:
        return file["x"][0]


@pytest.fixture
def paths(tmp_path):
    made = {"store": make(tmp_path / "store.h5"), "native": make(tmp_path / "a.h5", native_file)}
    assert_is_store(made["store"], "zip")
    return made


def second_open(pair, path, first, second):
    holder, other = pair
    assert holder(f"file = h5py.File('{path}', {first})") == "ok"
    answer = other(f"h5py.File('{path}', {second}).close()")
    assert holder("file.close()") == "ok"
    return answer


MODES = ["'r'", "'r+'", "'r', locking=False", "'r+', locking=False", "'r+', locking='best-effort'"]


def test_each_pair_of_opens_conflicts_as_natively(pairs, paths):
    answers = {
        kind: {
            (first, second): second_open(pairs[kind], paths[kind], first, second)
            for first, second in itertools.product(MODES, [*MODES, "'a'", "'x'"])
        }
        for kind in pairs
    }
    assert answers["native"]["'r'", "'r+'"] == "BlockingIOError"
    assert answers["store"] == answers["native"]


@pytest.mark.parametrize("setting", ["FALSE", "0", "TRUE", "1", "BEST_EFFORT", "false"])
def test_the_variable_overrides_the_access_list_as_natively(pairs, paths, setting):
    answers = {}
    for kind, connector in [("store", "zarr"), ("native", None)]:
        with process(connector, HDF5_USE_FILE_LOCKING=setting) as other:
            pair = pairs[kind][0], other
            answers[kind] = [second_open(pair, paths[kind], "'r+'", mode) for mode in MODES]
    assert answers["store"] == answers["native"]


@pytest.mark.parametrize("kind", ["store", "native"])
@pytest.mark.parametrize("name", ["b.h5", "b.zarr"])
def test_a_create_leaves_a_locked_file_as_it_is(pairs, paths, kind, name):
    path = paths[kind].rename(paths[kind].with_name(name))
    before = path.read_bytes()
    pair = pairs[kind][0], pairs["store"][1]
    assert second_open(pair, path, "'r'", "'w'") == "BlockingIOError"
    assert path.read_bytes() == before


def test_asking_whether_it_is_hdf5_takes_no_lock(pairs, paths):
    for kind, (holder, other) in pairs.items():
        assert holder(f"file = h5py.File('{paths[kind]}', 'r+')") == "ok"
        assert other(f"assert h5py.is_hdf5('{paths[kind]}')") == "ok"
        assert holder("file.close()") == "ok"


def test_a_second_open_must_ask_for_the_same_lock(pairs, paths):
    for kind, (ask, _) in pairs.items():
        assert ask(f"file = h5py.File('{paths[kind]}', locking=True)") == "ok"
        assert ask(f"h5py.File('{paths[kind]}', locking=False)") == "OSError"
        assert ask(f"h5py.File('{paths[kind]}', locking=True).close(); file.close()") == "ok"


@pytest.mark.parametrize(
    "start",
    [
        "file.swmr_mode = True",
        "file.close(); file = h5py.File(h5py.h5f.open(name.encode(), "
        "h5py.h5f.ACC_RDWR | h5py.h5f.ACC_SWMR_WRITE))",
    ],
)
def test_swmr_admits_readers_and_no_second_writer(pairs, tmp_path, start):
    for kind, (writer, other) in pairs.items():
        name = f"name = '{tmp_path}/{kind}.h5'"
        read = "reader = h5py.File(name, swmr=True)"
        assert writer(name) == other(name) == "ok"
        assert writer("file = h5py.File(name, 'w', libver='latest'); file['x'] = [1]") == "ok"
        assert other(read) == "BlockingIOError"
        assert writer(start) == "ok"
        assert other("h5py.File(name, 'r+')") in ("OSError", "BlockingIOError")
        assert other(f"{read}; x = reader['x']") == "ok"
        assert writer("file['x'][0] = 2; file.flush()") == "ok"
        assert other("x.refresh(); assert x[0] == 2; reader.close()") == "ok"
        assert writer("file.close()") == "ok"
    assert_is_store(tmp_path / "store.h5", "zip")


def test_an_external_link_opens_its_file_with_the_lock_of_its_own(pairs, paths, tmp_path):
    for kind, (holder, other) in pairs.items():
        link = f"file['far'] = h5py.ExternalLink('{paths[kind].name}', '/x')"
        assert holder(f"file = h5py.File('{tmp_path}/{kind}-top.h5', 'w'); {link}") == "ok"
        assert holder("far = file['far']; far[0] = 5") == "ok"
        assert other(f"h5py.File('{paths[kind]}')") == "BlockingIOError"
        assert holder("del far; file.close()") == "ok"
        assert other(f"assert h5py.File('{paths[kind]}')['x'][0] == 5") == "ok"


@pytest.mark.parametrize("old", ["store", "native"])
def test_truncating_keeps_the_owner_the_mode_and_the_links(paths, tmp_path, old):
    path, hard, soft = paths[old], tmp_path / "hard.h5", tmp_path / "soft.h5"
    os.link(path, hard)
    soft.symlink_to(path.name)
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()
    make(soft, value=2)
    after = path.stat()
    assert after[:6] == before[:6]  # mode, inode, device, links, owner and group
    assert soft.is_symlink() and value_of(hard) == 2
    assert_is_store(hard, "zip")


@pytest.mark.parametrize("mode", ["w", "r+"])
@pytest.mark.parametrize("name", ["b.h5", "b.zarr"])
def test_a_read_only_file_is_not_written(paths, mode, name):
    path = paths["store"].rename(paths["store"].with_name(name))
    path.chmod(0o444)
    before = path.read_bytes()
    code = f"import h5py; h5py.File('{path}')['x'][0]; h5py.File('{path}', '{mode}')"
    assert "PermissionError" in run_python_unprivileged(code, check=False).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("mode", ["w", "a", "r+"])
def test_an_empty_file_becomes_a_store(tmp_path, mode):
    path = tmp_path / "tmpab12"
    path.touch()
    with pytest.raises(FileExistsError):
        h5py.File(path, "x")
    make(path, lambda name, _: h5py.File(name, mode))
    assert list(read_array(path, "x")[...]) == [1, 1, 1]


def test_deleting_takes_only_the_name(paths, tmp_path):
    for kind, path in paths.items():
        os.link(path, tmp_path / kind)
        with h5py.File(path) as file:
            assert libhdf5.H5Fdelete(os.fsencode(path), ctypes.c_int64(0)) == 0
            assert file["x"][0] == 1
        assert not path.exists() and value_of(tmp_path / kind) == 1


def test_the_size_and_the_descriptor_are_the_files(paths):
    for path in paths.values():
        with h5py.File(path) as file:
            assert file.id.get_filesize() == path.stat().st_size
            assert os.path.sameopenfile(file.id.get_vfd_handle(), (opened := path.open()).fileno())
            opened.close()


def write_header(path):
    with open(path, "r+b") as file:
        file.write(MATLAB_HEADER)


@pytest.mark.parametrize("size", [512, 8192])
@pytest.mark.parametrize("is_open", [True, False])
def test_a_user_block_is_the_programs_own(tmp_path, size, is_open):
    path = tmp_path / "a.mat"
    with h5py.File(path, "w", userblock_size=size) as file:
        assert file.userblock_size == size
        file["x"] = np.arange(100000)
        if is_open:
            write_header(path)
    if not is_open:
        write_header(path)
    with h5py.File(path, "r+") as file:
        assert file.userblock_size == size
        del file["x"]
        file["y"] = [7]
    assert path.read_bytes()[:size] == MATLAB_HEADER.ljust(size, b"\0")
    assert read_array(path, "y")[0] == 7

    run("h5repack", path, tmp_path / "b.mat")
    assert (tmp_path / "b.mat").read_bytes()[:size] == path.read_bytes()[:size]
    assert read_array(tmp_path / "b.mat", "y")[0] == 7


@pytest.mark.parametrize("size", [0, 512, 1024])
def test_truncating_clears_the_user_block_as_natively(tmp_path, size):
    for kind, opener in [("store", store_file), ("native", native_file)]:
        path, creation = tmp_path / f"{kind}.mat", h5py.h5p.create(h5py.h5p.FILE_CREATE)
        creation.set_userblock(512)
        write_header(make(path, opener, creation=creation))
        creation.set_userblock(size)
        with h5py.File(make(path, opener, creation=creation)) as file:
            assert file.userblock_size == size
        assert path.read_bytes()[: size + 4] == bytes(size) + b"\x89HDF"


def test_a_directory_has_no_huge_user_block(tmp_path):
    with pytest.raises(Exception, match="only in a local store that is one file"):
        h5py.File(tmp_path / "a.zarr", "w", userblock_size=32 << 20)
    assert not (tmp_path / "a.zarr").exists()


@pytest.mark.parametrize("mode", ["r", "r+", "a"])
def test_drivers_that_read_the_bytes_fail_and_change_nothing(paths, tmp_path, mode):
    path = paths["store"].rename(tmp_path / "part0.h5")
    before = path.read_bytes()
    with pytest.raises(OSError):
        h5py.File(tmp_path / "part%d.h5", mode, driver="family")
    with open(path, "r+b") as stream, pytest.raises(OSError):
        h5py.File(stream, mode)
    with pytest.raises(OSError):
        h5py.File(io.BytesIO(before), mode)
    assert path.read_bytes() == before
    with h5py.File(path, mode, driver="stdio") as file:
        assert file["x"][0] == 1


def test_a_store_opens_whatever_the_driver_unless_changes_must_stay_in_memory(paths):
    path = paths["store"]
    with h5py.File(path, "r+", driver="core") as file:
        file["x"][0] = 2
    assert_is_store(path, "zip")
    with h5py.File(path, driver="core", backing_store=False) as file:
        assert (file.driver, file["x"][0]) == ("core", 2)
    before = path.read_bytes()
    with pytest.raises(OSError, match="cannot be changed in memory alone"):
        h5py.File(path, "r+", driver="core", backing_store=False)
    h5py.File(path, "w", driver="core", backing_store=False).close()
    assert path.read_bytes() == before


def test_an_image_is_not_taken_for_the_store_of_its_name(paths):
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_fapl_core(backing_store=False)
    access.set_file_image(paths["native"].read_bytes())
    for path in paths.values():
        with pytest.raises(OSError, match="file already exists"):
            h5py.h5f.open(bytes(path), h5py.h5f.ACC_RDONLY, access)


def test_a_plain_name_does_not_erase_a_directory_store(tmp_path):
    path = make(tmp_path / "old.h5", options="container=directory")
    with pytest.raises(IsADirectoryError, match="container=directory") as failure:
        h5py.File(path, "w")
    assert failure.value.errno == errno.EISDIR
    with h5py.File(path, "a") as file:
        file["x"][1] = 2
    assert list(read_array(path, "x")[...]) == [1, 2, 1]
    assert_is_store(path, "directory")
    code = f"import h5py; h5py.File('{path}', 'w').close()"
    run_python(code, connector="zarr container=directory")
    assert os.listdir(path) == ["zarr.json"]
