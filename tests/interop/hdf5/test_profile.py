"""profile=on: its counts, and that following its advice lowers them."""

import re

import h5py
import numpy as np
import pytest
from harness import assert_is_store, store_file

UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
SIDE = (
    r"(\w+): ([\d.]+) (\w+) asked for in (\d+) calls?, ([\d.]+) (\w+) moved; (\d+) chunks?, (\d+)"
)
VALUES = np.random.default_rng(0).integers(100, size=(64, 128, 256), dtype="i4")


@pytest.fixture
def profile(capfd, store):
    """Runs work(file) and gives the report, with the counts of its first dataset."""

    def run(work, mode="r", options=""):
        capfd.readouterr()
        with store_file(store, mode, f"profile=on {options}") as file:
            work(file)
        text = capfd.readouterr().err
        _, asked, unit, calls, moved, moved_unit, chunks, again = re.search(SIDE, text).groups()
        advice = re.search("advice: (.*)", text)
        return {
            "text": text,
            "asked": float(asked) * UNITS[unit],
            "moved": float(moved) * UNITS[moved_unit],
            "calls": int(calls),
            "chunks": int(chunks),
            "again": int(again),
            "advice": advice and advice[1],
        }

    return run


def create(store, chunks, **filters):
    with h5py.File(store, "w") as file:
        file.create_dataset("g/x", data=VALUES, chunks=chunks, **filters)


def advised_cache(report):
    return re.search(r"pass (cache=\d+M)", report["advice"])[1]


def advised_chunks(report):
    return tuple(map(int, report["advice"].partition("use chunks of ")[2].split(" x ")))


def test_nothing_is_printed_by_default(store, capfd):
    create(store, True)
    assert_is_store(store)
    assert capfd.readouterr().err == ""


def test_a_plain_read_and_write_are_counted_and_get_no_advice(store, profile):
    def write(file):
        file.create_dataset("g/x", data=VALUES, chunks=(8, 128, 256))
        file["small\nname"] = [1]
        file["unused"] = h5py.Empty("f4")

    for report in profile(write, "w"), profile(lambda file: file["g/x"][...]):
        assert report["asked"] == report["moved"] == VALUES.nbytes
        assert [report[key] for key in ("calls", "chunks", "again", "advice")] == [1, 8, 0, None]
        assert re.search(r"profile of .*a\.zarr.*\n.* /g/x: \d+ ms\n", report["text"])
        assert "unused" not in report["text"] and "\nname" not in report["text"]
    assert_is_store(store)


def read_steps(file):
    for step in range(16):
        file["g/x"][step]


def read_windows(file):
    for at in np.random.default_rng(0).integers(60, size=(150, 3)):
        file["g/x"][at[0], 2 * at[1], 4 * at[2] : 4 * at[2] + 8]


@pytest.mark.parametrize("work", [read_steps, read_windows])
def test_the_advised_cache_ends_reading_again(store, profile, work):
    create(store, (16, 64, 64), compression=32015)
    before = profile(work, options="cache=1M threads=1")
    after = profile(work, options=f"{advised_cache(before)} threads=1")
    assert before["again"] > 50 and after["again"] == 0
    assert after["moved"] < before["moved"] / 3
    assert "cache" not in (after["advice"] or "")


def test_the_advised_cache_ends_writing_again(profile):
    def write_steps(file):
        dataset = file.create_dataset("x", (16, 128, 256), "i4", chunks=(16, 32, 32))
        for step in range(16):
            dataset[step] = VALUES[step]

    before = profile(write_steps, "w", "cache=1M")
    after = profile(write_steps, "w", advised_cache(before))
    assert before["again"] > 50 and after["again"] == 0
    assert after["moved"] < before["moved"] / 3


def test_a_cache_is_not_advised_for_one_more_pass_over_whole_chunks(store, profile):
    create(store, (8, 128, 256), compression=32015)
    report = profile(lambda file: (file["g/x"][...], file["g/x"][...]), options="cache=1M")
    assert (report["again"], report["advice"]) == (8, None)


@pytest.mark.parametrize(
    ("chunks", "filters", "where", "lowered"),
    [
        ((1, 128, 256), {"compression": 32015}, np.s_[:, 70, 100], "moved"),
        ((64, 16, 16), {"compression": 32015}, np.s_[5], "moved"),
        ((4, 16, 32), {}, np.s_[...], "chunks"),
    ],
)
def test_the_advised_chunks_cost_less(store, profile, chunks, filters, where, lowered):
    create(store, chunks, **filters)
    before = profile(lambda file: file["g/x"][where])
    create(store, advised_chunks(before), **filters)
    after = profile(lambda file: file["g/x"][where])
    assert after[lowered] < before[lowered] / 3 and after["advice"] is None


def test_flushing_less_often_is_advised_where_it_helps(profile):
    def append(file, period):
        dataset = file.create_dataset("x", (40, 1000), "i4", chunks=(40, 1000), fillvalue=1)
        for row in range(40):
            dataset[row] = row
            if row % period == 0:
                file.flush()

    before = profile(lambda file: append(file, 1), "w")
    after = profile(lambda file: append(file, 20), "w")
    assert "flush less often" in before["advice"] and after["advice"] is None
    assert after["moved"] < before["moved"] / 3
