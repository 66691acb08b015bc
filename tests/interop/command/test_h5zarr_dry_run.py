"""h5zarr convert --dry-run, judged by what the real run then makes."""

import re

import h5py
import numpy as np
import pytest
from harness import BUILD, native_file, run
from stores import keys_of

H5ZARR = BUILD / "bin" / "h5zarr"


def h5zarr(*words, code=0):
    result = run(H5ZARR, *words, connector=None, check=False)
    assert result.returncode == code, result.stdout + result.stderr
    return result


def everything_in(directory):
    return {path: path.stat().st_ctime_ns for path in [directory, *directory.rglob("*")]}


def make_day(name, day, width=40):
    with native_file(name, "w") as file:
        file["time"] = [2.0 * day, 2.0 * day + 1]
        file["time"].make_scale()
        file.create_dataset("g/t", data=np.ones((2, width), "f4"), compression="gzip")
        file["g/t"].dims[0].attach_scale(file["time"])
        file.create_dataset("unwritten", (5,), "i2")
        file["scalar"], file["soft"] = 1, h5py.SoftLink("g/t")
    return name


@pytest.fixture
def days(tmp_path):
    return [make_day(tmp_path / f"{day}.h5", day) for day in range(3)]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--chunks time=1,dim_40=16 --shards time=4,dim_40=32 --compressor zstd:7",
        "--format 2 --chunks time=5",
        "--plain --variables soft",
    ],
)
def test_the_layout_and_the_objects_are_those_of_the_real_run(days, store, tmp_path, flags):
    words = "convert", *days, store, "--append-dim", "time", *flags.split()
    before = everything_in(tmp_path)
    dry = h5zarr(*words, "--dry-run")
    assert everything_in(tmp_path) == before
    assert h5zarr(*words).stderr == dry.stderr
    heading, *tree, total = dry.stdout.splitlines()
    real = h5zarr("info", "--sizes", store).stdout.splitlines()[1:]
    real = [re.sub(r"[\d.]+ \w*B in |(?<=/)  .*", "", line) for line in real]
    assert tree == real and heading.endswith(", from 3 sources")
    assert total.startswith(f"{len(keys_of(store))} objects in all")


def test_a_bucket_is_only_read(days, s3, s3_store):
    assert "(remote)" in h5zarr("convert", days[0], s3_store, "--dry-run").stdout
    assert {request.method for request in s3.requests} <= {"GET", "HEAD"}


def test_every_refusal_is_named(days, tmp_path):
    (tmp_path / "text.h5").write_text("no HDF5")
    (tmp_path / "a.zip").touch()
    bad = ["absent.h5", "text.h5", make_day(tmp_path / "wide.h5", 7, 41).name]
    sources = [tmp_path / bad[0], tmp_path / bad[1], *days, tmp_path / bad[2]]
    words = "convert", *sources, tmp_path / "a.zip", "--append-dim", "time"
    dry = h5zarr(*words, "--dry-run", code=1)
    refusals = [line for line in dry.stdout.splitlines() if line.startswith("refused: ")]
    assert all(name in line for name, line in zip(["a.zip", *bad], refusals, strict=True))
    assert "from 3 sources" in dry.stdout and "(time=6, dim_40=40)" in dry.stdout
    assert dry.stderr == "h5zarr: the conversion would be refused, for 4 reasons\n"


@pytest.mark.parametrize("flags", ["--chunks tim=1", "--shards time=3 --chunks time=2"])
def test_it_fails_once_where_the_real_run_fails(days, tmp_path, flags):
    words = "convert", *days, tmp_path / "a.zarr", "--append-dim", "time", *flags.split()
    assert h5zarr(*words, "--dry-run", code=1).stdout.count("refused: ") == 1
    h5zarr(*words, code=1)


def test_a_filter_with_no_plugin_is_refused_before_any_work(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file["a"] = np.ones(9)
        file.create_dataset("packed", data=np.zeros(999), compression="lzf")
    words = "convert", tmp_path / "a.h5", tmp_path / "a.zarr"
    assert "packed: it needs HDF5 filter 32000" in h5zarr(*words, "--dry-run", code=1).stdout
    assert "--resume" not in h5zarr(*words, code=1).stderr
    h5zarr(*words, "--variables=a")


def test_a_sparse_dataset_counts_its_written_chunks(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (10**6, 10**6), "i4", chunks=(100, 100))[-1, -150:] = 7
    shown = h5zarr("convert", tmp_path / "a.h5", tmp_path / "a.zarr", "--dry-run").stdout
    assert shown.endswith("at most 2 objects\nat most 4 objects in all, 2 of them metadata\n")


def test_one_file_with_a_user_block_is_not_made(tmp_path):
    with h5py.File(tmp_path / "a.zip", "w", userblock_size=512) as file:
        file["a"] = np.zeros((6, 8))
    before = everything_in(tmp_path)
    words = "--dry-run", "--chunks", "dim_6=2", "--compressor", "gzip:2"
    native = h5zarr("convert", tmp_path / "a.zip", tmp_path / "b.h5", *words).stdout
    assert native.endswith("a native file, from 1 source\n/a  (6, 8)  chunks (2, 8)  deflate:2\n")
    assert "(zip)" in h5zarr("convert", tmp_path / "a.zip", tmp_path / "b.zip", *words).stdout
    assert everything_in(tmp_path) == before
