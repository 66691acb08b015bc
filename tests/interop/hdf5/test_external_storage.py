"""Datasets whose elements are in raw files."""

import h5py
import numpy as np
import pytest
from harness import assert_is_store, native_file, run_python, store_file

VALUES = np.arange(24, dtype=">i2").reshape(6, 4)


def test_raw_files_get_the_bytes_that_native_hdf5_writes(store, tmp_path):
    found = []
    for side, name, opener in [("n", tmp_path / "n.h5", native_file), ("s", store, store_file)]:
        first, second = tmp_path / f"{side}1", tmp_path / f"{side}2"
        first.write_bytes(b"header")
        options = [f"allow={tmp_path}"] * (side == "s")
        with opener(name, "w", *options) as file:
            parts = [(first, 6, 10), (second, 0, 7), (first, 30, h5py.h5f.UNLIMITED)]
            dataset = file.create_dataset("x", (4, 4), ">i2", external=parts, maxshape=None)
            dataset[:3] = VALUES[:3].astype("f8")
            dataset[::2, 1] = -1
        with opener(name, "r", *options) as file:
            dataset = file["x"]
            facts = [part[1:] for part in dataset.external], dataset.id.get_storage_size()
            read = dataset[...].tolist(), dataset[VALUES[:4] % 3 == 0].tolist()
            found.append((first.read_bytes(), second.read_bytes(), facts, read, dataset.chunks))
    assert found[1] == found[0]
    assert_is_store(store)


def create(file, shape, maxshape, size, dtype=h5py.h5t.STD_I16BE):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_external(b"raw", 0, size)
    space = h5py.h5s.create_simple(shape, maxshape)
    return h5py.Dataset(h5py.h5d.create(file.id, b"x", dtype, space, dcpl=creation))


def test_it_grows_along_its_first_axis(local_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with store_file(local_store, "w") as file:
        with pytest.raises(ValueError, match="only the first dimension"):
            create(file, (2, 4), (2, 5), 99)
        with pytest.raises(ValueError, match="exceeds external storage"):
            create(file, (2, 4), (6, 4), 47)
        dataset = create(file, (2, 4), (6, 4), 48)
        dataset[...] = VALUES[:2]
        dataset.id.set_extent((6, 4))
        dataset[2:] = VALUES[2:]
    assert (tmp_path / "raw").read_bytes() == VALUES.tobytes()
    with store_file(local_store) as file:
        np.testing.assert_array_equal(file["x"], VALUES)


def test_names_start_from_the_prefix_or_the_working_directory(local_store, tmp_path, monkeypatch):
    for number, folder in enumerate(["work", "given", "sub", "."]):
        (tmp_path / folder).mkdir(exist_ok=True)
        np.full(4, number, ">i2").tofile(tmp_path / folder / "raw")
    with store_file(local_store, "w") as file:
        create(file, (4,), None, 8)
    with native_file(tmp_path / "n.h5", "w") as file:
        create(file, (4,), None, 8)
    code = """import h5py, sys
for name in sys.argv[1:]:
    for prefix in None, "../given", "${ORIGIN}":
        with h5py.File(name) as file:
            print(file.require_dataset("x", (4,), ">i2", efile_prefix=prefix)[0], end="")"""
    for variables, expected in ({}, "013"), ({"HDF5_EXTFILE_PREFIX": "${ORIGIN}/sub"}, "222"):
        names = local_store, tmp_path / "n.h5"
        assert run_python(code, *names, env=variables, cwd=tmp_path / "work").stdout == 2 * expected
    monkeypatch.chdir(tmp_path / "work")
    (tmp_path / "work/raw").unlink()
    with store_file(local_store) as file, pytest.raises(OSError, match="work/raw is missing"):
        file["x"][0]


def test_a_copy_shares_the_raw_files_and_leaves_them_alone(local_store, tmp_path):
    raw = tmp_path / "raw"
    with (
        store_file(local_store, "w") as file,
        store_file(tmp_path / "n.h5", "w", "create=suffix") as native,
    ):
        file.create_dataset("x", (6, 4), ">i2", external=raw)
        file.copy("x", "within"), file.copy("x", native), native.copy("x", file, "back")
        assert not raw.exists()
        VALUES.tofile(raw)
        for copy in file["within"], native["x"], file["back"]:
            assert copy.external == file["x"].external
            np.testing.assert_array_equal(copy, VALUES)
        del file["x"]
    assert raw.read_bytes() == VALUES.tobytes()


def test_a_remote_store_reaches_no_local_file_unless_allowed(s3_store, tmp_path):
    private = tmp_path / "private"
    private.write_bytes(b"mine")
    with store_file(s3_store, "w") as file:
        dataset = file.create_dataset("x", (4,), "u1", external=private)
        with pytest.raises(OSError, match="allow="):
            dataset[...]
        with pytest.raises(OSError, match="allow="):
            dataset[...] = 0
        with pytest.raises(OSError, match="must be local"):
            file.create_dataset("y", (4,), "u1", external="raw", efile_prefix="${ORIGIN}")[...]
    with store_file(s3_store, "r", f"allow={tmp_path}") as file:
        assert file["x"][...].tobytes() == b"mine"
