"""A failure costs what it touches. The flush stores all else, and names what it did not."""

import os

import h5py
import numpy as np
import pytest
import zarr
from harness import run_python_unprivileged
from s3_server import refuse
from stores import keys_of, read_group

ERRORS = (OSError, RuntimeError)


def add_healthy_work(file):
    file["new"] = np.arange(1000)
    file.create_group("g").attrs["inner"] = 1
    file["soft"] = h5py.SoftLink("/new")
    file.attrs["note"] = "kept"


def assert_healthy_work(store):
    group = read_group(store)
    np.testing.assert_array_equal(group["new"][...], np.arange(1000))
    assert (group["g"].attrs["inner"], group.attrs["note"]) == (1, "kept")
    with h5py.File(store) as file:
        assert file.get("soft", getlink=True).path == "/new"


def failure_of(call):
    with pytest.raises(ERRORS) as failure:
        call()
    return str(failure.value)


def test_damaged_chunk_costs_only_the_writes_to_it(local_store):
    with h5py.File(local_store, "w") as file:
        file.create_dataset(
            "old", data=np.arange(2e4), chunks=(10_000,), maxshape=(None,), compression="gzip"
        )
    keys = keys_of(local_store)
    keys["old/c/0"] = keys["old/c/0"][:10]
    file = h5py.File(local_store, "r+")
    file["old"].resize((20_003,))
    file["old"][[5, 10_005, 20_001]] = -1
    file["old"].attrs["own"] = 1
    add_healthy_work(file)
    for call in (file.flush, file.close):
        assert "cannot store /old" in (message := failure_of(call)) and "old/c/0" in message
    file.close()

    assert_healthy_work(local_store)
    old = read_group(local_store)["old"]
    assert (old[10_005], old[20_000:].tolist(), old.attrs["own"]) == (-1, [0, -1, 0], 1)


def test_unwritable_directory_costs_only_what_goes_into_it(tmp_path):
    store = tmp_path / "a.zarr"
    with h5py.File(store, "w") as file:
        file["locked/old"] = [1]
    (store / "locked").chmod(0o555)
    code = """
import h5py, os, sys
sys.path[:0] = sys.argv[2:]
from test_flush import add_healthy_work, failure_of
file = h5py.File(sys.argv[1], "r+")
file["locked/written"] = [2]
file["locked"].create_dataset("unwritten", (1,), "i4")
file["locked"].create_group("group").create_group("below")
file["locked/link"] = h5py.SoftLink("/new")
file["locked/old"][0] = 3
add_healthy_work(file)
print(failure_of(file.flush), flush=True)
os._exit(0)
"""
    paths = [os.path.dirname(__file__), os.path.dirname(refuse.__code__.co_filename)]
    message = run_python_unprivileged(code, store, *paths).stdout
    (store / "locked").chmod(0o755)

    assert "Permission denied" in message
    named = set(message.replace(",", " ").replace(":", " ").replace(")", " ").split())
    lost = ["", "/written", "/unwritten", "/group", "/group/below"]
    assert {word for word in named if word.startswith("/locked")} == {f"/locked{n}" for n in lost}
    assert_healthy_work(store)
    assert read_group(store)["locked/old"][0] == 3


@pytest.mark.parametrize("refused", ["PUT .*/bad/c/", "PUT .*/bad/zarr.json", ".*/bad/"])
def test_refused_prefix_costs_one_object_until_it_is_allowed(s3, s3_store, refused):
    h5py.File(s3_store, "w").close()
    with h5py.File(s3_store, "r+") as file:
        file.create_dataset("bad", data=np.arange(10))
        add_healthy_work(file)
        s3.inject(refuse(403, "AccessDenied"), refused, times=None)
        assert "cannot store /bad" in (message := failure_of(file.flush))
        assert "AccessDenied" in message and "either" not in message
        s3.reset()
        group = zarr.open_group(s3_store, mode="r", use_consolidated=True)
        assert "bad" not in group and group["new"][999] == 999
    assert_healthy_work(s3_store)
    assert zarr.open_group(s3_store, mode="r")["bad"][9] == 9


def test_flush_stops_early_when_the_whole_store_is_down(s3, s3_store, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with h5py.File(s3_store, "w") as file:
        for number in range(1100):
            file.create_group(f"g{number}")
        s3.reset()
        s3.inject(refuse(503, "SlowDown"), times=None)
        assert "more" in failure_of(file.flush)
        assert len(s3.requests) < 600
        s3.reset()
    assert len(zarr.open_group(s3_store, mode="r")) == 1100


def test_readers_go_to_the_nodes_when_consolidation_fails(s3, s3_store):
    with h5py.File(s3_store, "w") as file:
        file["new"] = [1]
        s3.inject(refuse(403, "AccessDenied"), "PUT .*/a.zarr/zarr.json")
        assert "cannot store the consolidated metadata" in failure_of(file.flush)
        assert zarr.open_group(s3_store, mode="r")["new"][0] == 1
    assert "new" in zarr.open_group(s3_store, mode="r", use_consolidated=True)


@pytest.mark.parametrize("name", ["é" * 100, "é" * 100 + "x"])
def test_long_name_is_shortened_between_characters(tmp_path, name):
    with h5py.File(tmp_path / "a.zarr", "w") as file:
        file[name] = [1]
        (tmp_path / "a.zarr" / name).write_text("a user's file")
        assert "cannot store ...éé" in failure_of(file.flush)
        (tmp_path / "a.zarr" / name).unlink()
    assert zarr.open_group(tmp_path / "a.zarr", mode="r")[name][0] == 1
