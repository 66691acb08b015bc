"""A store with old-style region references, a user block and a user-defined link."""

import h5py
from harness import assert_is_store, native_file, run
from snapshot import assert_same
from version_1_regions import STORE, USER_BLOCK, write_native


def test_it_reads_and_converts_as_a_native_file_does(local_store, tmp_path):
    original, back = tmp_path / "native.h5", tmp_path / "back.h5"
    write_native(original)
    run("h5zarr", "convert", original, local_store, "--verify")
    assert_is_store(local_store)
    run("h5zarr", "convert", STORE, back)
    assert back.read_bytes().startswith(USER_BLOCK)
    for path in (STORE, local_store, back):
        with h5py.File(path) as ours, native_file(original) as native:
            assert_same(ours, native)
            assert ours.userblock_size == len(USER_BLOCK)
            assert ours["grid"][ours["regions"][1]].tolist() == [0, 23]
