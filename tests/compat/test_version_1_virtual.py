"""A store with virtual datasets and external storage."""

import h5py
from harness import native_file
from snapshot import assert_same
from stores import read_group
from version_1_virtual import STORE, write


def test_it_reads_as_a_native_file_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_bytes(b"-\0\1")
    (tmp_path / "b").write_bytes(b"\0\2\0\3")
    with native_file("native.h5", "w") as native, h5py.File(STORE) as ours:
        write(native)
        assert_same(ours, native)
        assert (ours["numbered"][-1, -1], ours["raw"][:].tolist()) == (23, [1, 2, 3])
    assert list(read_group(STORE).array_keys()) == []
