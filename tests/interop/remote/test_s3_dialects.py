"""Servers that speak S3's protocol in their own way. Each is a proxy in front of MinIO."""

import json
import re
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest
import zarr
from harness import BUILD, run, store_file
from s3_server import BUCKET, Reply, refuse

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part")

VALUES = np.arange(2048).reshape(2, 1024)


def refusing(is_refused, *refusal):
    def fault(request, forward):
        return refuse(*refusal)(request, forward) if is_refused(request) else forward(request)

    return fault


def has_condition(request):
    return request.method != "GET" and any(name[:3] == "if-" for name in request.headers)


def has_version(request):
    return request.method == "PUT" and "if-match" in request.headers


def has_quotes(request):
    return has_version(request) and '"' in request.headers["if-match"]


def lacks_checksum(request):
    return request.method == "PUT" and not {"content-md5", "x-amz-copy-source"} & {*request.headers}


def weaken_etags(request, forward):
    reply = forward(request)
    if request.method == "GET" and "etag" in reply.headers:
        reply.headers["etag"] = "W/" + reply.headers["etag"]
    return reply


def forbid_missing(request, forward):
    reply = forward(request)
    is_missing = request.method == "GET" and reply.status == 404
    return refuse(403, "AccessDenied")(request, forward) if is_missing else reply


WITH_CONDITIONS = {
    "forbids missing": forbid_missing,
    "ceph": refusing(has_quotes, 412, "PreconditionFailed"),
    "object lock": refusing(lacks_checksum, 400, "InvalidRequest"),
    "weak etags": weaken_etags,
    "no batches": refusing(lambda request: "?delete" in request.target, 400, "NotImplemented"),
}
WITHOUT_CONDITIONS = {
    "backblaze": refusing(has_condition, 501, "NotImplemented"),
    "bad argument": refusing(has_condition, 400, "InvalidArgument"),
    "never matches": refusing(has_version, 412, "PreconditionFailed"),
}
DIALECTS = WITH_CONDITIONS | WITHOUT_CONDITIONS


@pytest.fixture
def url(s3, s3_store):
    with h5py.File(s3_store, "w") as file:
        file.create_dataset("a", data=VALUES, chunks=(1, 1024))
    s3.reset()
    return s3_store


def place_of(url, key):
    return {"Bucket": BUCKET, "Key": f"{url.split('/', 3)[3]}/{key}"}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_one_writer_works(s3, s3_store, dialect):
    s3.inject(DIALECTS[dialect], times=None)
    with h5py.File(s3_store, "x") as file:
        file.create_dataset("a", data=VALUES, chunks=(1, 1024), maxshape=(None, 1024))
    with h5py.File(s3_store, "r+") as file:
        file["a"].resize(3, axis=0)
        file["a"][1:, 5] = -5
        file["a"].attrs["n"] = 1
        file.move("a", "b")
    with pytest.raises(FileExistsError):
        h5py.File(s3_store, "x")
    assert len(s3.requests) < 150
    s3.reset()
    expected = np.vstack([VALUES, np.zeros(1024)])
    expected[1:, 5] = -5
    group = zarr.open_group(s3_store, mode="r", use_consolidated=False)
    assert list(group) == ["b"] and group["b"].attrs["n"] == 1
    assert np.array_equal(group["b"][:], expected)


def test_a_server_without_conditions_passes_the_suite_of_every_store(s3):
    s3.inject(DIALECTS["backblaze"], times=None)
    run(BUILD / "tests" / "unit_kv", env={"VOL_ZARR_TEST_URL": f"s3://{BUCKET}"})


@pytest.mark.parametrize("dialect", ["ceph", "weak etags"])
@pytest.mark.parametrize("puts_before", [0, 1])
def test_a_rivals_change_is_kept_while_the_form_of_etags_is_learnt(s3, url, dialect, puts_before):
    def rival(request, forward):
        row = VALUES[1].copy()
        row[9] = -9
        s3.client.put_object(**place_of(url, "a/c/1/0"), Body=row.tobytes())
        return DIALECTS[dialect](request, forward)

    s3.inject(DIALECTS[dialect], "PUT .*/a/c/1/0", puts_before * (dialect == "ceph"))
    s3.inject(rival, "PUT .*/a/c/1/0")
    s3.inject(DIALECTS[dialect], times=None)
    with h5py.File(url, "r+") as file:
        file["a"][1, 5] = -5
    assert all(map(has_version, (r for r in s3.requests if re.match("PUT .*/a/c/", r.line))))
    s3.reset()
    assert zarr.open_array(f"{url}/a")[1, [5, 9]].tolist() == [-5, -9]


@pytest.mark.parametrize("dialect", ["ceph", "backblaze"])
def test_a_shard_is_emptied(s3, s3_store, dialect):
    array = zarr.create_group(s3_store).create_array(
        "a", shape=(4, 1024), dtype="i8", chunks=(1, 1024), shards=(4, 1024)
    )
    array[3] = 1
    s3.inject(DIALECTS[dialect], times=None)
    with store_file(s3_store, "r+") as file:
        file["a"].resize(2, axis=0)
        file["a"].resize(4, axis=0)
    s3.reset()
    assert not zarr.open_array(f"{s3_store}/a")[:].any()


HOLD = """
import h5py, sys
with h5py.File(sys.argv[1], "r+") as file:
    file["first"] = [1] * 1000
    file["first"].id.get_storage_size()  # stores the chunk, and not the document
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("dialect", ["ceph", "backblaze", "never matches"])
def test_a_second_writer_is_safe_or_refused(s3, url, dialect):
    def write():
        with h5py.File(url, "r+") as file:
            file["second"] = 2

    s3.inject(DIALECTS[dialect], times=None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, url], **pipes) as first:
        first.stdout.readline()
        if dialect in WITH_CONDITIONS:
            write()
        else:
            with pytest.raises(Exception, match=f"{s3.url}.*one writer at a time.*try again"):
                write()
        first.communicate(b"\n")
    with h5py.File(url) as file:
        assert list(file) == ["a", "first"] + ["second"] * (dialect in WITH_CONDITIONS)


def test_a_large_update_goes_whole_where_only_an_upload_in_parts_takes_no_condition(s3, s3_store):
    with h5py.File(s3_store, "w") as file:
        file.create_dataset("a", (8_400_000,), "i8", chunks=(8_400_000,), fillvalue=1)
    s3.inject(DIALECTS["backblaze"], "POST .*uploadId", None)
    with h5py.File(s3_store, "r+") as file:
        file["a"][3] = 7
    (put,) = (request for request in s3.requests if re.match("PUT .*/a/c/0$", request.line))
    assert put.status == 200 and has_condition(put)


def test_the_failures_of_a_cdn_pass(s3, url):
    for status in (499, 520, 521, 522, 523, 524):
        s3.inject(lambda request, forward, status=status: Reply(status, b"<html>"), "/a/c/1/0")
    with h5py.File(url) as file:
        assert np.array_equal(file["a"][1], VALUES[1])


def test_no_try_comes_before_the_server_asked_for_it(s3, url):
    def busy_for_a_second(request, forward):
        if not first:
            first.append(time.monotonic())
        elif time.monotonic() > first[0] + 0.99:
            return forward(request)
        return Reply(429, headers={"retry-after": "1"})

    first = []
    s3.inject(busy_for_a_second, "/a/c/1/0", None)
    with h5py.File(url) as file:
        assert np.array_equal(file["a"][1], VALUES[1])
    assert [request.status for request in s3.requests if "/a/c/" in request.target] == [429, 200]


@pytest.mark.parametrize("period", [1, 3, 10**9], ids=["one page", "three pages", "new tokens"])
def test_a_listing_that_goes_round_fails(s3, url, period):
    def page(request, forward):
        number = int((re.findall(r"token=(\d+)", request.target) or [0])[0]) + 1
        prefix = re.search("prefix=([^&]*)", request.line)[1]
        body = f"""<ListBucketResult><IsTruncated>true</IsTruncated>
            <NextContinuationToken>{number % period}</NextContinuationToken>
            <CommonPrefixes><Prefix>{prefix}g{number % 3}/</Prefix></CommonPrefixes>
            </ListBucketResult>"""
        return Reply(200, body.encode())

    s3.inject(page, "list-type", 500)
    with (
        store_file(url, options="consolidated=off") as file,
        pytest.raises(Exception, match=f"{s3.url}.*the same page again"),
    ):
        list(file)


@pytest.fixture(scope="module", params=[2, 3])
def unlisted(request, minio, tmp_path_factory):
    """A consolidated store with an unwritten chunk, and with no .zattrs where they are empty."""
    path = tmp_path_factory.mktemp("unlisted")
    group = zarr.create_group(path, zarr_format=request.param)
    group.create_array("g/a", shape=(2, 1024), dtype="i8", chunks=(1, 1024), fill_value=7)[0] = 1
    zarr.consolidate_metadata(path)
    for file in path.rglob("*"):
        if file.is_file() and file.read_bytes() != b"{}":
            key = f"unlisted/{request.param}.zarr/{file.relative_to(path)}"
            minio.client.put_object(Bucket=BUCKET, Key=key, Body=file.read_bytes())
    return f"s3://{BUCKET}/unlisted/{request.param}.zarr"


@pytest.fixture
def keyless(s3, monkeypatch):
    """Anyone may get those stores' objects, and may not list them."""
    objects = f"arn:aws:s3:::{BUCKET}/unlisted/*"
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": objects}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    s3.client.put_bucket_policy(Bucket=BUCKET, Policy=policy)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    s3.inject(forbid_missing, times=None)


@pytest.mark.parametrize("scheme", ["s3", "http"])
@pytest.mark.parametrize("options", ["consolidated=on", "consolidated=off"])
def test_a_store_opens_where_missing_keys_are_forbidden(s3, unlisted, keyless, scheme, options):
    url = unlisted.replace("s3:/", s3.url) if scheme == "http" else unlisted
    with store_file(url, options=options) as file:
        assert file["g/a"][0, 0] == 1
        with pytest.raises(OSError, match=f"g/a/(c/)?1.0.*{s3.url}.*403.*forbidden=missing"):
            file["g/a"][1]
    with store_file(url, options=f"{options} forbidden=missing") as file:
        assert file["g/a"][:, 0].tolist() == [1, 7]


def test_such_a_store_is_converted(unlisted, keyless, tmp_path):
    run(
        "h5zarr",
        "run",
        "forbidden=missing",
        "--",
        "h5zarr",
        "convert",
        unlisted,
        tmp_path / "b.zarr",
    )
    assert zarr.open_array(tmp_path / "b.zarr/g/a")[:, 0].tolist() == [1, 7]


def test_a_private_store_is_not_called_missing(s3, url, keyless):
    with pytest.raises(PermissionError, match="zarr.json.*403 AccessDenied.*no AWS credentials"):
        store_file(url, options="forbidden=missing")


@pytest.mark.parametrize(
    "mode, fault",
    [
        ("r", refuse(403, "SignatureDoesNotMatch")),
        ("r", refuse(403, "AccessDenied", "Request has expired")),
        ("r+", refuse(403, "AccessDenied")),
    ],
)
def test_other_refusals_are_never_fill(s3, url, mode, fault):
    s3.inject(fault, "/a/c/1/0")
    with store_file(url, mode, "forbidden=missing") as file, pytest.raises(OSError, match="403"):
        file["a"][1]


def test_forbidden_attributes_are_not_taken_for_none(s3, s3_store):
    group = zarr.create_group(s3_store, zarr_format=2)
    group.create_array("a", data=VALUES, attributes={"scale_factor": 2})
    s3.inject(refuse(403, "AccessDenied"), "/a/.zattrs", None)
    with (
        store_file(s3_store, options="forbidden=missing") as file,
        pytest.raises(Exception, match="a/.zattrs.*403"),
    ):
        file["a"]


def test_a_writer_who_may_not_list_is_told_so_and_changes_nothing(s3, url):
    s3.inject(refuse(403, "AccessDenied"), "list-type", None)
    with pytest.raises(Exception, match="s3:ListBucket"), h5py.File(url, "r+") as file:
        file["a"][0] = 0
    s3.reset()
    assert np.array_equal(zarr.open_array(f"{url}/a")[:], VALUES)
