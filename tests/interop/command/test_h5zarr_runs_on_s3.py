"""Runs of h5zarr convert to a bucket that are cut off, overlap and are resumed."""

import collections
import contextlib
import itertools
import os
import re
import subprocess
import time

import h5py
import numpy as np
import pytest
import xarray
import zarr
from archives import refusal
from harness import BUILD, environment, native_file, run
from s3_server import BUCKET, refuse
from stores import read_group

H5ZARR = BUILD / "bin" / "h5zarr"
CHUNK = re.compile(r"^PUT \S*/x/(c/)?\d")


def convert(*words, **settings):
    return run(H5ZARR, "convert", *words, connector="zarr connections=1", **settings)


def write_source(name, value, length=2):
    with native_file(name, "w") as file:
        values = file.create_dataset("g/x", (length, 2**14), "i8", chunks=(1, 2**14))
        values[...], values.dims[0].label, values.dims[1].label = value, "t", "y"
        file.attrs["value"] = value
    return name


def keys(s3, store):
    """Of the store, and of any other whose name begins so."""
    prefix = store.split("/", 3)[3]
    found = s3.client.list_objects_v2(Bucket=BUCKET, Prefix=prefix).get("Contents", [])
    return {entry["Key"].removeprefix(prefix) for entry in found}


def delete(s3, store, names):
    for name in names:
        s3.client.delete_object(Bucket=BUCKET, Key=store.split("/", 3)[3] + name)


def fail_at(s3, at, pattern="", times=None):
    """With no end of refusals, the bucket stays as a kill would leave it."""
    s3.reset()
    s3.inject(lambda request, forward: forward(request), pattern, at - 1)
    s3.inject(refuse(400, "Refused"), pattern, times)


def let_leases_expire(s3, store):
    s3.reset()
    delete(s3, store, [key for key in keys(s3, store) if ".vol-zarr-claims" in key])


def value_in(store):
    """The one value that a whole store has, or None if it does not open."""
    try:
        root = read_group(store)
    except FileNotFoundError:
        return None
    (value,) = {*np.unique(root["g/x"][...]).tolist(), root.attrs["value"]}
    return value


def changes(s3, step):
    """The numbers of the requests that change the stores. A stop at another is one at the next."""
    lines = enumerate((request.line for request in s3.requests), 1)
    found = [at for at, line in lines if not re.search("^GET|^HEAD|vol-zarr-claims", line)]
    return found[:: -1 if os.environ.get("VOL_ZARR_TEST_FULL_SIZE") else -step]


def test_a_new_store_is_written_once_in_place_and_its_root_last(s3, s3_store, tmp_path):
    convert(write_source(tmp_path / "a.h5", 1, 5), s3_store, "--verify")
    puts = [request for request in s3.requests if request.method == "PUT"]
    assert not any("x-amz-copy-source" in put.headers or "partial" in put.line for put in puts)
    written = [put.line.split("a.zarr")[1] for put in puts if "/." not in put.line]
    assert collections.Counter(written) == collections.Counter(keys(s3, s3_store))
    assert written[-3:] == ["/g/x/zarr.json", "/g/zarr.json", "/zarr.json"]
    assert value_in(s3_store) == 1


@pytest.mark.parametrize(("format", "step"), [(3, 1), (2, 2)])
def test_a_new_store_is_whole_or_does_not_open(s3, s3_store, tmp_path, format, step):
    words = [write_source(tmp_path / "a.h5", 1), s3_store, f"--format={format}"]
    convert(*words)
    whole = keys(s3, s3_store)
    for at in changes(s3, step):
        delete(s3, s3_store, whole)
        fail_at(s3, at)
        assert convert(*words, check=False).returncode == 1
        let_leases_expire(s3, s3_store)
        assert value_in(s3_store) in (None, 1)
        convert(*words, *["--resume"] * (at % 2))
        assert value_in(s3_store) == 1 and keys(s3, s3_store) == whole, at


def cut_off(s3, store, source, chunks):
    fail_at(s3, chunks + 1, CHUNK.pattern)
    assert "--resume" in convert(source, store, check=False).stderr
    s3.reset()


def test_an_unfinished_store_opens_nowhere_and_is_resumed(s3, s3_store, tmp_path):
    source = write_source(tmp_path / "a.h5", 1, 20)
    cut_off(s3, s3_store, source, 15)
    for open_it in h5py.File, read_group, xarray.open_zarr:
        with pytest.raises(FileNotFoundError):
            open_it(s3_store)
    with pytest.raises(FileNotFoundError):
        zarr.open_array(f"{s3_store}/g/x", mode="r")
    zarr.open(s3_store)  # which makes an empty group
    s3.reset()
    convert(source, s3_store, "--resume")
    assert sum(bool(CHUNK.match(request.line)) for request in s3.requests) == 5
    assert value_in(s3_store) == 1


def test_what_a_run_left_does_not_show_through_and_a_users_file_stays(s3, s3_store, tmp_path):
    cut_off(s3, s3_store, write_source(tmp_path / "a.h5", 1, 20), 15)
    s3.client.put_object(Bucket=BUCKET, Key=s3_store.split("/", 3)[3] + "/README", Body=b"mine")
    with native_file(tmp_path / "b.h5", "w") as file:
        file.create_dataset("g/x", (20, 2**14), "i8", chunks=(1, 2**14))[-1] = 2
    convert(tmp_path / "b.h5", s3_store)
    assert read_group(s3_store)["g/x"][:, 0].tolist() == [0] * 19 + [2]
    assert "/README" in keys(s3, s3_store)


@pytest.mark.parametrize("name", ["source.zarr", "source.h5"])
def test_a_remote_source_that_has_changed_is_not_resumed(s3, s3_store, tmp_path, name):
    source = s3_store.replace("a.zarr", name)

    def upload(value):
        file = write_source(tmp_path / "a.h5", value, 9)
        if name.endswith(".zarr"):
            convert(file, source, "--force")
        else:
            s3.client.put_object(Bucket=BUCKET, Key=source.split("/", 3)[3], Body=file.read_bytes())

    upload(1)
    cut_off(s3, s3_store, source, 3)
    fail_at(s3, 3, CHUNK.pattern)
    assert "--resume continues" in convert(source, s3_store, "--resume", check=False).stderr
    s3.reset()
    upload(2)
    assert "source 1 was" in convert(source, s3_store, "--resume", check=False).stderr


@pytest.mark.parametrize(("format", "times", "step"), [(3, None, 1), (2, 1, 5)])
def test_force_leaves_a_whole_store_wherever_it_stops(s3, s3_store, tmp_path, format, times, step):
    sources = {value: write_source(tmp_path / f"{value}.h5", value, value) for value in (1, 2)}
    flags = [s3_store, "--force", f"--format={format}"]
    convert(sources[1], *flags)
    s3.client.put_object(Bucket=BUCKET, Key=s3_store.split("/", 3)[3] + "/g/notes", Body=b"mine")
    whole = {1: keys(s3, s3_store)}
    s3.reset()
    convert(sources[2], *flags)
    whole[2] = keys(s3, s3_store)
    for at, value in zip(changes(s3, step), itertools.cycle(sources)):
        fail_at(s3, at, times=times)
        result = convert(sources[value], *flags, check=False)
        let_leases_expire(s3, s3_store)
        if value_in(s3_store) is None:
            assert f"whole at {s3_store}.h5zarr-partial" in result.stderr, at
            assert value_in(f"{s3_store}.h5zarr-partial") == value
        assert result.returncode == 1 or value_in(s3_store) == value
        convert(sources[value], *flags)
        assert value_in(s3_store) == value and keys(s3, s3_store) == whole[value], at


def test_a_store_is_replaced_where_the_server_does_not_copy(s3, s3_store, tmp_path):
    convert(write_source(tmp_path / "a.h5", 1), s3_store)

    def no_copies(request, forward):
        copies = "x-amz-copy-source" in request.headers
        return refuse(400, "NotImplemented")(request, forward) if copies else forward(request)

    s3.inject(no_copies, times=None)
    convert(write_source(tmp_path / "b.h5", 2), s3_store, "--force")
    assert value_in(s3_store) == 2


@pytest.mark.parametrize("request_line", [r"^PUT \S*a\.zarr/g/", r"^DELETE \S*partial/zarr.json"])
def test_a_store_that_is_joined_to_its_own_end_gets_the_new_steps_once(
    s3, s3_store, tmp_path, request_line
):
    convert(write_source(tmp_path / "a.h5", 1), s3_store)
    words = [s3_store, write_source(tmp_path / "b.h5", 2, 1), s3_store, "--append-dim=t", "--force"]
    s3.inject(refuse(400, "Refused"), request_line, None)
    assert convert(*words, check=False).returncode == 1
    s3.reset()
    convert(*words)
    assert read_group(s3_store)["g/x"][:, 0].tolist() == [1, 1, 2]
    assert not any("partial" in key for key in keys(s3, s3_store))


@contextlib.contextmanager
def held_at_its_first_chunk(s3, tmp_path, *words):
    gate = tmp_path / "gate"

    def hold(request, forward):
        gate.touch()
        while gate.exists():
            time.sleep(0.01)
        return forward(request)

    s3.inject(hold, CHUNK.pattern)
    with subprocess.Popen([H5ZARR, *words], env=environment()) as child:
        try:
            while not gate.exists():
                assert child.poll() is None
                time.sleep(0.01)
            yield
        finally:
            gate.unlink(missing_ok=True)
    assert child.returncode == 0


def test_a_second_run_is_refused_and_harms_nothing(s3, s3_store, tmp_path):
    first, second = (write_source(tmp_path / f"{value}.h5", value) for value in (1, 2))
    with held_at_its_first_chunk(s3, tmp_path, "convert", first, s3_store):
        assert "another h5zarr" in refusal("convert", second, s3_store, "--force")
    assert value_in(s3_store) == 1


@pytest.mark.parametrize("first", ["convert", "append"])
def test_an_append_and_a_replacement_exclude_each_other(s3, s3_store, tmp_path, first):
    old, new = (write_source(tmp_path / f"{value}.h5", value, 1) for value in (1, 2))
    convert(old, s3_store)
    words = {"convert": [old, s3_store, "--force"], "append": [new, s3_store, "--append-dim=t"]}
    with held_at_its_first_chunk(s3, tmp_path, first, *words.pop(first)):
        ((second, rest),) = words.items()
        assert "another h5zarr" in refusal(second, *rest)
    assert read_group(s3_store)["g/x"][:, 0].tolist() == ([1, 2] if first == "append" else [1])
