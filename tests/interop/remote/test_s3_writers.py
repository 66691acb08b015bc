"""Leases, and servers that ignore conditions or give no ETag."""

import email.utils
import signal
import subprocess
import sys
import time

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import h5py
import numpy as np
import pytest
import zarr
from harness import BUILD, run, run_python
from s3_server import BUCKET, KEY_ID, SECRET, MockServer, Reply

HOLD = """
import h5py, numpy, sys
file = h5py.File(sys.argv[1], "r+")
file.create_dataset("x", (2, 1000), "i8", chunks=(1, 1000))[1] = 1
file["x"].id.get_storage_size()  # stores the chunk, and not the document
print(flush=True)
input()
try:
    file.close()
except (OSError, RuntimeError) as error:
    print(error)
"""


def keys_under(s3, url):
    prefix = url.removeprefix(f"s3://{BUCKET}/") + "/"
    found = s3.client.list_objects_v2(Bucket=BUCKET, Prefix=prefix).get("Contents", [])
    return {item["Key"].removeprefix(prefix) for item in found}


@pytest.fixture
def creator(s3, s3_store):
    """A program that has stored a chunk of a new dataset x, and closes once it reads a line."""
    h5py.File(s3_store, "w").close()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD, s3_store], **pipes) as process:
        process.stdout.readline()
        assert "x/c/1/0" in keys_under(s3, s3_store)
        yield process
        process.kill()


def create_x(url):
    with h5py.File(url, "r+") as file:
        file.create_dataset("x", (2, 1000), "i8", chunks=(1, 1000))[0] = 2


def test_a_bucket_passes_the_suite_of_claims(s3):
    run(BUILD / "tests" / "unit_kv_claims", env={"VOL_ZARR_TEST_URL": f"s3://{BUCKET}"})
    assert any("vol-zarr-claims" in request.line for request in s3.requests)


def test_an_idle_creator_keeps_its_name(s3, s3_store, creator):
    with pytest.raises((OSError, RuntimeError), match="another program has created /x"):
        create_x(s3_store)
    assert creator.communicate("\n")[0] == ""
    assert zarr.open_array(f"{s3_store}/x")[:, 0].tolist() == [0, 1]
    assert keys_under(s3, s3_store) == {"zarr.json", "x/zarr.json", "x/c/1/0"}


def test_a_creator_that_was_taken_for_dead_is_told(s3, s3_store, creator):
    creator.send_signal(signal.SIGSTOP)
    create_x(s3_store)
    creator.send_signal(signal.SIGCONT)
    assert "taken this program for dead" in creator.communicate("\n")[0]
    assert zarr.open_array(f"{s3_store}/x")[:, 0].tolist() == [2, 0]
    assert keys_under(s3, s3_store) == {"zarr.json", "x/zarr.json", "x/c/0/0"}


def ignore(s3, headers, pattern="^PUT "):
    """Takes the headers from every such request, which must then be signed again."""

    def strip(request, forward):
        kept = {"host": request.headers["host"]}
        kept |= {k: v for k, v in request.headers.items() if k[:3] == "if-" and k not in headers}
        signed = botocore.awsrequest.AWSRequest(
            request.method, f"http://{kept['host']}{request.target}", kept, request.body
        )
        credentials = botocore.credentials.Credentials(KEY_ID, SECRET)
        botocore.auth.S3SigV4Auth(credentials, "s3", "us-east-1").add_auth(signed)
        request.headers = {name.lower(): value for name, value in signed.headers.items()}
        request.headers["content-length"] = len(request.body)
        return forward(request)

    s3.inject(strip, pattern, None)


IGNORED = [["if-match"], ["if-none-match"], ["if-match", "if-none-match"]]


@pytest.mark.parametrize("headers", IGNORED, ids="+".join)
def test_one_writer_loses_nothing_where_conditions_are_ignored(s3, s3_store, headers):
    ignore(s3, headers)
    with h5py.File(s3_store, "w") as file:
        file["a"] = h5py.SoftLink("/x")
        file.create_dataset("x", (4,), "i8", maxshape=(None,), chunks=(8,))[0] = 1
        file.flush()
        file["b"] = h5py.SoftLink("/x")
        file["x"].resize((6,))
        file["x"][5] = 2
    with pytest.raises(FileExistsError):
        h5py.File(s3_store, "w-")
    with h5py.File(s3_store) as file:
        assert sorted(file) == ["a", "b", "x"] and file["b"][:].tolist() == [1, 0, 0, 0, 0, 2]


def test_such_a_server_admits_one_writer_at_a_time(s3, s3_store, creator):
    ignore(s3, ["if-match"])
    code = "import h5py, sys; f = h5py.File(sys.argv[1], 'r+'); f.attrs['n'] = 1; f.close()"
    assert "one writer at a time" in run_python(code, s3_store, check=False).stderr
    assert creator.communicate("\n")[0] == ""
    run_python(code, s3_store)
    assert zarr.open_group(s3_store, mode="r").attrs["n"] == 1


@pytest.mark.parametrize("exists", [False, True])
def test_a_rivals_change_is_kept_where_only_uploads_in_parts_ignore_conditions(
    s3, s3_store, exists
):
    size = 8_400_000
    place = {"Bucket": BUCKET, "Key": s3_store.split("/", 3)[3] + "/a/c/0"}

    def rival(request, forward):
        s3.client.put_object(**place, Body=b"\x09" + bytes(8 * size - 1))
        return forward(request)

    with h5py.File(s3_store, "w") as file:
        file.create_dataset("a", (size,), "<i8", chunks=(size,), fillvalue=1)
    if exists:
        s3.client.put_object(**place, Body=bytes(8 * size))
    s3.inject(rival, "^PUT .*/a/c/0")
    ignore(s3, ["if-match", "if-none-match"], "^POST .*uploadId")
    with h5py.File(s3_store, "r+") as file:
        file["a"][1] = 7
    start = s3.client.get_object(**place, Range="bytes=0-15")["Body"].read()
    assert (start[0], start[8]) == (9, 7)


@pytest.mark.parametrize("has_dates", [False, True])
def test_a_shard_that_changes_is_noticed_without_an_etag(tmp_path, monkeypatch, has_dates):
    monkeypatch.setenv("no_proxy", "*")
    for name, rows in (("old", (0, 1, 3)), ("new", (1, 2, 3))):  # shards of one size
        array = zarr.create_group(tmp_path / name).create_array(
            "x",
            shape=(4, 20000),
            dtype="i8",
            chunks=(1, 20000),
            shards=(4, 20000),
            compressors=None,
        )
        for row in rows:
            array[row] = row + 1
    now = email.utils.formatdate(time.time(), usegmt=True)
    dates = {"date": now, "last-modified": now} if has_dates else {}

    def answer(request):
        path = tmp_path / request.target[1:]
        if not path.is_file():
            return Reply(404)
        data = path.read_bytes()
        first, last = request.headers.get("range", f"bytes=0-{len(data) - 1}")[6:].split("-")
        start, end = (int(first), int(last) + 1) if first else (len(data) - int(last), len(data))
        span = {"content-range": f"bytes {start}-{min(end, len(data)) - 1}/{len(data)}"}
        return (
            Reply(206, data[start:end], span | dates)
            if end - start < len(data)
            else Reply(200, data, dates)
        )

    with MockServer(answer) as server, h5py.File(f"{server.url}/old") as file:
        array = file["x"]
        assert array[3, 0] == 4
        (tmp_path / "new/x/c/0/0").replace(tmp_path / "old/x/c/0/0")
        assert np.all(array[1] == 2)
