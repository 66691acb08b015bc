"""With few file descriptors, threads wait for each other. None is kept after the last close."""

import json

import h5py
import numpy as np
import pytest
import zarr
from harness import run_python
from s3_server import KEY_ID, SECRET
from stores import keys_of, read_array, read_group

PRELUDE = """
import h5py, numpy as np, os, resource, sys

def leave_descriptors(spare):
    taken = [os.dup(0) for _ in range(spare)]
    for descriptor in taken:
        os.close(descriptor)
    resource.setrlimit(resource.RLIMIT_NOFILE, (taken[-1] + 1,) * 2)
"""

# Creates, updates in part, reads in part and whole, moves, lists and deletes.
WORK = """
def work(name):
    with h5py.File(name, "w") as file:
        for i in range(8):
            file.create_dataset(f"g{i % 2}/d{i}", data=np.arange(200_000), chunks=(10_000,))
    with h5py.File(name, "r+") as file:
        for i in range(8):
            file[f"g{i % 2}/d{i}"][::3000] = -1
    with h5py.File(name, "r+") as file:
        assert (file["g0/d0"][::6000] == -1).all() and file["g1/d1"][:].min() == -1
        file.move("g0", "a/b/g0")
        del file["g1"]
"""


def run_limited(code, *names, threads=16):
    connector = f"zarr threads={threads}"
    return run_python(PRELUDE + WORK + code, *names, connector=connector, timeout=120).stdout


def assert_worked(store):
    expected = np.arange(200_000)
    expected[::3000] = -1
    root = read_group(store)
    assert list(root) == ["a"] and sorted(root["a/b/g0"]) == ["d0", "d2", "d4", "d6"]
    for _, array in root["a/b/g0"].arrays():
        np.testing.assert_array_equal(array[:], expected)


def test_workers_share_a_few_descriptors(local_store):
    run_limited("leave_descriptors(5); work(sys.argv[1])", local_store)
    assert_worked(local_store)


@pytest.mark.parametrize("threads", [1, 16])
def test_requests_share_a_few_sockets(s3, s3_store, threads):
    run_limited("leave_descriptors(4); work(sys.argv[1])", s3_store, threads=threads)
    assert_worked(s3_store)


def test_idle_connections_give_way_to_files(s3, s3_store, local_store):
    with h5py.File(s3_store, "w") as file:
        file.create_dataset("x", data=np.arange(400_000), chunks=(4000,))
    code = """
leave_descriptors(9)
with h5py.File(sys.argv[1]) as remote:
    assert remote["x"][:200_000].sum() == np.arange(200_000).sum()
    work(sys.argv[2])
    assert remote["x"][:].sum() == np.arange(400_000).sum()
"""
    run_limited(code, s3_store, local_store)
    assert_worked(local_store)


def test_credentials_are_renewed_while_sockets_hold_every_descriptor(
    s3, s3_store, tmp_path, monkeypatch
):
    """They are long expired, so they are fetched again each second."""
    keys = {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "Expiration": "2020-01-01T00:00:00Z"}
    (tmp_path / "keys").write_text(json.dumps(keys))
    command = f'echo >> {tmp_path}/runs; read -r keys < {tmp_path}/keys; echo "$keys"'
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {command}\n")
    code = """
import time
held = [os.dup(0) for _ in range(16)]  # so that the limit leaves the shell room
leave_descriptors(6)
with h5py.File(sys.argv[1], "w") as file:
    for name in "xy":
        file.create_dataset(name, data=np.arange(400_000), chunks=(4000,))
        file.flush()
        time.sleep(1.1)
"""
    with monkeypatch.context() as patch:
        patch.delenv("AWS_ACCESS_KEY_ID")
        patch.delenv("AWS_SECRET_ACCESS_KEY")
        patch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        run_limited(code, s3_store)
    assert len((tmp_path / "runs").read_text()) >= 2
    np.testing.assert_array_equal(zarr.open_array(f"{s3_store}/y")[:], np.arange(400_000))


def test_replaced_files_that_wait_to_be_freed_take_no_descriptors(local_store):
    code = """
leave_descriptors(5)
with h5py.File(sys.argv[1], "w") as file:
    x = file.create_dataset("x", data=np.arange(2**21), chunks=(2**16,))
    for step in range(4):
        file.flush()
        x[step::4] = step
"""
    run_limited(code, local_store)
    np.testing.assert_array_equal(read_array(local_store, "x")[:], np.arange(2**21) % 4)


def test_a_deep_tree_is_listed_and_deleted_with_a_few_descriptors(local_store):
    with h5py.File(local_store, "w") as file:
        file["g/" * 40 + "x"] = [1, 2]
        file["kept"] = [3]
    code = """
leave_descriptors(5)
with h5py.File(sys.argv[1], "r+") as file:
    assert file.id.get_filesize() > 0
    del file["g"]
"""
    run_limited(code, local_store)
    assert list(read_group(local_store)) == ["kept"]
    assert not (local_store / "g").exists() and "g/g/zarr.json" not in keys_of(local_store)


@pytest.mark.parametrize("remote", [False, True])
def test_with_none_to_spare_a_read_says_so_and_works_later(s3, s3_store, tmp_path, remote):
    name = s3_store if remote else tmp_path / "a.zarr"
    with h5py.File(name, "w") as file:
        file.create_dataset("x", data=np.arange(400_000), chunks=(4000,))
    code = """
with h5py.File(sys.argv[1]) as file, h5py.File(sys.argv[2]) as other:
    x = file["x"]
    leave_descriptors(8)
    held = []
    for _ in range(2):  # the second round takes the sockets that the first made the store give up
        try:
            while True:
                held.append(os.dup(0))
        except OSError:
            pass
        try:
            other["missing"]
        except (OSError, KeyError):
            pass
    try:
        x[:]
    except OSError as error:
        print(error)
    for descriptor in held:
        os.close(descriptor)
    assert x[:].sum() == np.arange(400_000).sum()
"""
    zarr.create_group(tmp_path / "other.zarr")
    assert "Too many open files" in run_limited(code, name, tmp_path / "other.zarr")


@pytest.mark.parametrize("name", ["a.zarr", "a.zip", None])
def test_nothing_is_kept_after_the_last_close(s3, s3_store, tmp_path, monkeypatch, name):
    name = tmp_path / name if name else s3_store
    monkeypatch.setenv("VOL_ZARR_LOG", str(tmp_path / "log"))
    code = """
import time

def holdings():
    return [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]

before = holdings()
work(sys.argv[1])
assert holdings()[0] == before[0]
# A thread that was joined stays listed for a moment.
while holdings() != before:
    time.sleep(0.01)
"""
    run_limited(code, name)
    assert_worked(name)
    assert " total requests=" in (tmp_path / "log").read_text().splitlines()[-1]
