"""A join of many files: how often it opens each, what it keeps of them, and what it takes."""

import itertools
import resource
from collections import Counter
from datetime import date, timedelta

import netCDF4
import numpy as np
import pytest
from harness import BUILD, native_file, run, run_python
from stores import keys_of, read_array

H5ZARR = BUILD / "bin" / "h5zarr"
NAMES = ["a", "b", "c"]
STEPS, GRID = 2, (32, 40)


def values(name, days):
    steps = np.arange(days * STEPS, dtype="f4")[:, None, None]
    return steps * 8 + np.arange(np.prod(GRID), dtype="f4").reshape(GRID) % 7 + NAMES.index(name)


def write_days(directory, days):
    directory.mkdir(exist_ok=True)
    fields = {name: values(name, days).reshape(days, STEPS, *GRID) for name in NAMES}
    for day in range(days):
        with netCDF4.Dataset(directory / f"{day}.nc", "w", format="NETCDF3_CLASSIC") as file:
            for name, length in zip(("time", "y", "x"), (None, *GRID), strict=True):
                file.createDimension(name, length)
            file.createVariable("time", "i4", "time")[:] = [0, 12]
            file["time"].units = f"hours since {date(2000, 1, 1) + timedelta(day)}"
            file.createVariable("count", "i4", "time")[:] = day
            for name in NAMES:
                file.createVariable(name, "f4", ("time", "y", "x"))[:] = fields[name][day]
    return [directory / f"{day}.nc" for day in range(days)]


def join(*words, **options):
    return run(H5ZARR, "convert", "--append-dim=time", *words, **{"connector": None, **options})


def assert_is_joined(store, days):
    assert np.array_equal(read_array(store, "time"), np.arange(days * STEPS) * 12)
    assert np.array_equal(read_array(store, "count"), np.arange(days * STEPS) // STEPS)
    for name in NAMES:
        assert np.array_equal(read_array(store, name), values(name, days))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    return write_days(tmp_path_factory.mktemp("days"), 50)


@pytest.mark.parametrize(
    "layout", [[], ["--chunks=time=7"], ["--chunks=time=45,y=9"], ["--shards=time=33"]]
)
def test_each_source_is_fetched_three_times_whatever_the_chunks(tmp_path, web, days, layout):
    """To check it, to see that its times fit the common units, and to copy it."""
    urls = [web.put(path.name, path.read_bytes()) for path in days]
    join(*urls, tmp_path / "a.zarr", *layout)
    assert_is_joined(tmp_path / "a.zarr", len(days))
    counts = Counter(request.target for request in web.server.requests)
    assert max(counts.values()) <= 3


def test_rows_too_large_for_memory_and_few_descriptors_do_no_harm(local_store, days):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    options = {"connector": "zarr cache=512K", "preexec_fn": limit}
    join(*days, local_store, "--chunks=time=37", "--verify", **options)
    assert_is_joined(local_store, len(days))


def peak_memory(*words, **options):
    """Measured by a small process, since a child's peak starts as its parent's size."""
    code = """import os, sys
print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"""
    result = run_python(code, H5ZARR, "convert", *words, **options)
    return int(result.stdout) << 10


def test_memory_does_not_grow_with_the_number_of_sources(tmp_path):
    sources = write_days(tmp_path / "days", 400)
    few, many = (
        peak_memory(*sources[:count], tmp_path / f"{count}.zarr", "--append-dim=time")
        for count in (40, 400)
    )
    assert_is_joined(tmp_path / "400.zarr", 400)
    assert many - few < sum(path.stat().st_size for path in sources) / 8


@pytest.mark.parametrize("chunks", [None, (1,), (1000,)])
def test_memory_does_not_grow_with_large_strings(tmp_path, chunks):
    texts = [f"{number:04}" * 25_000 for number in range(1000)]
    names = [tmp_path / name for name in ("a.h5", "a.zarr", "b.zarr")]
    with native_file(names[0], "w") as file:
        file.create_dataset("texts", data=texts, chunks=chunks)
    for pair in itertools.pairwise(names):
        assert peak_memory(*pair, "--verify", connector="zarr cache=8M threads=2") < 100e6
    assert read_array(names[1], "texts")[-1] == texts[-1]


def write_deflated(path, start, chunks, shuffle):
    with native_file(path, "w") as file:
        part = values("a", 6)[start : start + 6]
        options = {"chunks": chunks, "shuffle": shuffle, "compression": 1}
        file.create_dataset("a", data=part, maxshape=(None, *GRID), **options).dims[
            0
        ].label = "time"
    return path


def deflated_streams(path):
    with native_file(path) as file:
        chunks = [file["a"].id.get_chunk_info(i) for i in range(file["a"].id.get_num_chunks())]
        # Without zlib's header and checksum, which gzip replaces.
        return [file["a"].id.read_direct_chunk(chunk.chunk_offset)[1][2:-4] for chunk in chunks]


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(
    "chunks, are_kept", [((1, 32, 40), True), ((3, 30, 25), True), ((4, 32, 40), False)]
)
def test_deflated_chunks_that_fit_are_stored_as_they_came(
    tmp_path, store, shuffle, chunks, are_kept
):
    sources = [write_deflated(tmp_path / f"{at}.h5", at, chunks, shuffle) for at in (0, 6)]
    join(*sources, store, "--verify")
    assert np.array_equal(read_array(store, "a"), values("a", 6))
    keys = keys_of(store)
    stored = b"".join(keys[key] for key in keys)
    streams = [stream for source in sources for stream in deflated_streams(source)]
    assert [stream in stored for stream in streams] == [are_kept] * len(streams)
