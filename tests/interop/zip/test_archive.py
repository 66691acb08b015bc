"""One-file stores as other zip readers see them: after churn, at their limits, and after a stop."""

import os
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import numpy as np
import xarray
from harness import BUILD, environment, run, run_python, store_file
from stores import read_group, readable

READ_IN_TENSORSTORE = """
import sys, tensorstore
for path, name in zip(sys.argv[1::2], sys.argv[2::2]):
    keys = {"driver": "zip", "base": f"file://{path}", "path": f"{name}/"}
    print(tensorstore.open({"driver": "zarr3", "kvstore": keys}).result().read().result().sum())
"""


def create(file, name, values, chunk, **options):
    dataset = file.create_dataset(name, data=values, chunks=(chunk,), maxshape=(None,), **options)
    dataset.dims[0].label = f"along_{name}"
    return dataset


def append(path, random):
    """Each session rewrites the last chunk and the metadata."""
    values = random.integers(1000, size=20000)
    with h5py.File(path, "r+") as file:
        create(file, "x", values[:0], 3000, compression="gzip")
    for start in range(0, len(values), 1000):
        with h5py.File(path, "r+") as file:
            file["x"].resize((start + 1000,))
            file["x"][start:] = values[start : start + 1000]
    return values


def overwrite(path, random):
    """The chunks compress to another size each time."""
    with h5py.File(path, "r+") as file:
        dataset = create(file, "x", np.zeros(40000, "i8"), 1000, compression="gzip")
        for bits in (4, 40, 8, 30, 2):
            dataset[...] = values = random.integers(2**bits, size=40000)
            file.flush()
    return values


def delete(path, random):
    with h5py.File(path, "r+") as file:
        for name in "abxcd":
            create(file, name, random.integers(1000, size=30000), 500)
        file.flush()
        for name in "abcd":
            del file[name]
        file["x"].resize((5200,))
        return file["x"][...]


def rename(path, random):
    values = random.integers(1000, size=300000)
    with h5py.File(path, "r+") as file:
        create(file, "a", values, 140000)
        for old, new in [("a", "b" * 200), ("b" * 200, "group/c"), ("group/c", "x")]:
            file.flush()
            file.move(old, new)
        del file["group"]
    return values


def assert_clean(path):
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
        entries = archive.infolist()
    names = [entry.filename for entry in entries]
    assert len(set(names)) == len(names)
    assert not any(name.endswith("/") for name in names)
    assert path.read_bytes().count(b"PK\3\4") == len(names)
    live = sum(entry.file_size + 2 * len(entry.filename) + 176 for entry in entries)
    assert path.stat().st_size <= 1.5 * live + 4 * 4096
    return names


def test_every_reader_takes_a_churned_archive(tmp_path, run_tensorstore):
    sums = {}
    for churn, user_block in [(append, 0), (overwrite, 512), (delete, 0), (rename, 1024)]:
        path = tmp_path / f"{churn.__name__}.zip"
        h5py.File(path, "w", userblock_size=user_block).close()
        values = churn(path, np.random.default_rng(1))
        sums[path] = values.sum()
        names = assert_clean(path)
        np.testing.assert_array_equal(read_group(path)["x"][...], values)
        with xarray.open_zarr(readable(path), consolidated=False, chunks=None) as dataset:
            np.testing.assert_array_equal(dataset["x"], values)
        # libzip comes with netCDF. Its -c checks the archive's consistency.
        assert int(run("ziptool", "-c", path, "get_num_entries", "0").stdout.split()[0]) == len(
            names
        )
        if shutil.which("unzip"):
            run("unzip", "-tq", path)
        if shutil.which("bsdtar"):
            assert sorted(run("bsdtar", "-tf", path).stdout.split()) == sorted(names)
    arguments = [word for path in sums for word in (path, "x")]
    assert run_tensorstore(READ_IN_TENSORSTORE, *arguments).split() == list(map(str, sums.values()))


def test_tensorstore_reads_exactly_65535_entries(tmp_path, run_tensorstore):
    """That count is also the mark by which the short end record refers to the zip64 one."""
    path = tmp_path / "a.zip"
    with store_file(path, "w", "chunks=exact") as file:
        file["small"] = [1, 2, 3]
        file.create_dataset("x", (70000,), "i1", chunks=(1,))
    others = len(assert_clean(path))
    with h5py.File(path, "r+") as file:
        file["x"][: 65535 - others] = 1
    with zipfile.ZipFile(path) as archive:
        assert len(set(archive.namelist()) - {".padding"}) == 65535
    assert run_tensorstore(READ_IN_TENSORSTORE, path, "small").split() == ["6"]


def test_an_appended_name_that_we_could_not_write_makes_the_archive_read_only(tmp_path):
    path = tmp_path / "a.zip"
    with h5py.File(path, "w") as file:
        file["x"] = [1, 2, 3]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("x/" + "n" * 4090, bytes(9000))
    before = path.read_bytes()
    result = run_python(
        "import h5py, sys; h5py.File(sys.argv[1], 'r+')['y'] = [4]", path, check=False
    )
    assert "is longer than 3800 bytes" in result.stderr
    assert path.read_bytes() == before
    with h5py.File(path) as file:
        assert list(file["x"]) == [1, 2, 3]


def end_is_detached(path):
    """Between two writes of growing, the zip64 end record does not yet reach its locator."""
    with open(path, "rb") as file:
        locator = file.seek(-42, os.SEEK_END)
        (offset,) = struct.unpack("<8xQ", file.read(16))
        file.seek(offset)
        (size,) = struct.unpack("<4xQ", file.read(12))
    return offset + 12 + size != locator


def test_zipfile_reads_the_archive_of_a_stopped_writer(tmp_path):
    run(BUILD / "tests" / "unit_kv_zip_faults", tmp_path)
    stops = sorted(tmp_path.glob("*.zip"))
    readable_stops = [path for path in stops if not end_is_detached(path)]
    assert len(readable_stops) > max(100, 0.95 * len(stops))
    for path in readable_stops:
        lines = path.with_suffix(".txt").read_text().splitlines()
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            found = [f"{entry.filename} {zlib.crc32(archive.read(entry))}" for entry in entries]
        assert sorted(found) == sorted(lines), path


FAST_WRITER = """
import h5py, numpy as np, select, sys
with h5py.File(sys.argv[1], "w", libver="latest") as file:
    rows = file.create_dataset("rows", (0, 500), "i8", maxshape=(None, 500), chunks=(7, 500))
    latest = file.create_dataset("latest", data=np.zeros(20000, "i8"), chunks=(20000,))
    file.swmr_mode = True
    print(flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        count = len(rows) + 1
        rows.resize(count, axis=0)
        rows[-1] = count
        latest[...] = count
        file.flush()
"""


def test_an_swmr_reader_beside_a_fast_writer_gets_right_values(tmp_path):
    path = tmp_path / "a.zip"
    command = [sys.executable, "-c", FAST_WRITER, path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), **pipes) as writer:
        assert writer.stdout.readline()
        with h5py.File(path, "r", swmr=True) as file:
            rows, latest, seen = file["rows"], file["latest"], 0
            while len(rows) < 600:
                assert writer.poll() is None
                rows.refresh()
                first = max(0, len(rows) - 10)
                assert (np.arange(first, len(rows)) + 1 == rows[first:].T).all()
                for values in latest[...], latest[::3000]:
                    assert seen <= values[0] and (values == values[0]).all()
                    seen = values[0]
    assert writer.returncode == 0
    assert_clean(path)
    assert read_group(path)["rows"][-1, 0] == read_group(path)["latest"][0] >= 600


def test_a_copy_that_was_put_over_an_open_file_shows_at_the_next_open(tmp_path):
    store, copy = tmp_path / "a.h5", tmp_path / "b.h5"
    with h5py.File(store, "w") as file:
        file.create_dataset("x", data=np.zeros((50, 20000), "u1"), chunks=(1, 20000))
    shutil.copy(store, copy)
    # So the two have the same size, and the same count of changes.
    for path, row in (store, 3), (copy, 7):
        with h5py.File(path, "r+") as file:
            file["x"][row] = 1
    changed = store.stat().st_ctime_ns
    with h5py.File(store):
        while store.stat().st_ctime_ns == changed:
            shutil.copyfile(copy, store)
    with h5py.File(store) as file:
        assert file["x"][...].any(axis=1).nonzero()[0].tolist() == [7]
