"""A server that fails, lags or differs from MinIO as AWS does."""

import re
from dataclasses import replace

import h5py
import numpy as np
import pytest
import s3_server
import zarr
from harness import BUILD, run, run_python
from s3_server import BUCKET, Reply, cut_short, lose_reply, refuse, reset, stall

VALUES = np.arange(4096).reshape(4, 1024)
CHUNK = ".*/a/c/1/0"


@pytest.fixture
def url(s3, s3_store):
    """A store whose dataset "a" holds VALUES, a row to a chunk."""
    with h5py.File(s3_store, "w") as file:
        file.create_dataset("a", data=VALUES, chunks=(1, 1024))
    s3.reset()
    return s3_store


def read(url):
    with h5py.File(url) as file:
        return file["a"][:]


def key_of(url, key=""):
    return f"{url.split('/', 3)[3]}/{key}"


def keys_under(s3, url):
    pages = s3.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=key_of(url))
    return [entry["Key"] for page in pages for entry in page.get("Contents", [])]


def statuses(s3, pattern):
    return [request.status for request in s3.requests if re.search(pattern, request.line)]


def test_a_bucket_passes_the_suite_of_every_store_through_faults(s3):
    s3.fail_at_random(0.1)
    result = run(BUILD / "tests" / "unit_kv", env={"VOL_ZARR_TEST_URL": f"s3://{BUCKET}"})
    assert len(s3.requests) > 300, result.stdout


def test_each_passing_fault_is_retried(s3, url):
    for fault in s3_server.PASSING_FAULTS:
        s3.inject(fault, f"GET {CHUNK}")
        assert np.array_equal(read(url), VALUES)
        s3.inject(fault, f"PUT {CHUNK}")
        with h5py.File(url, "r+") as file:
            file["a"][1] = VALUES[1]
    assert statuses(s3, f"GET {CHUNK}")[1::2] == [200] * len(s3_server.PASSING_FAULTS)


def test_a_reply_cut_off_in_its_headers_is_not_an_empty_object(s3, url):
    def cut_early(request, forward):
        raise s3_server.Hangup(b"HTTP/1.1 200 OK\r\nServer: S")

    s3.inject(cut_early, CHUNK)
    assert np.array_equal(read(url), VALUES)


def test_a_stalled_request_is_tried_again(s3, url, monkeypatch):
    monkeypatch.setenv("VOL_ZARR_TIMEOUT", "1")
    s3.inject(stall, CHUNK)
    assert np.array_equal(read(url), VALUES)


def test_with_one_request_in_ten_failing_every_result_is_exact(s3, s3_store):
    s3.fail_at_random(0.1, seed=1)
    chance = np.random.default_rng(1)
    expected = np.zeros((64, 512))
    with h5py.File(s3_store, "w") as file:
        file.create_dataset("g/d0", data=expected, chunks=(8, 128), maxshape=(None, 512))
    for step in range(6):
        with h5py.File(s3_store, "r+") as file:
            array = file[f"g/d{step}"]
            assert np.array_equal(array[:], expected)
            array.resize(len(expected) - 3, axis=0)
            expected = expected[:-3]
            array[step::5, step::3] = expected[step::5, step::3] = chance.random()
            array.attrs[f"step{step}"] = step
            file.move(f"g/d{step}", f"g/d{step + 1}")
    assert sum(request.status is None or request.status >= 429 for request in s3.requests) > 30
    s3.reset()
    group = zarr.open_group(s3_store, mode="r")["g"]
    assert list(group) == ["d6"] and np.array_equal(group["d6"][:], expected)
    assert dict(group["d6"].attrs) == {f"step{step}": step for step in range(6)}


@pytest.mark.parametrize("fault", [refuse(503, "SlowDown"), cut_short])
def test_retries_are_bounded_and_never_end_in_fill(s3, url, monkeypatch, fault):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "3")
    s3.inject(fault, CHUNK, None)
    with pytest.raises(OSError, match=f"a/c/1/0.*gave up after 3 attempts.*{s3.url}"):
        read(url)
    assert len(statuses(s3, CHUNK)) == 3


def test_a_server_that_is_gone_is_named(s3, s3_store, monkeypatch):
    endpoint = f"http://127.0.0.1:{s3_server.free_port()}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    with pytest.raises(OSError, match=f"gave up after 2 attempts: {endpoint}"):
        h5py.File(s3_store)


def test_a_large_batch_fails_as_soon_as_a_small_one(s3, s3_store, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    with h5py.File(s3_store, "w") as file:
        file.create_dataset("a", (5000, 1024), "i8", chunks=(1, 1024))
    s3.inject(refuse(500), "/a/c/", None)
    with pytest.raises(OSError, match="HTTP 500"):
        read(s3_store)
    assert len(s3.requests) < 500


@pytest.mark.parametrize(
    "fault, message",
    [
        (refuse(403, "AccessDenied"), "403 AccessDenied.*permission to list the bucket"),
        (refuse(404, "NoSuchBucket"), "404 NoSuchBucket"),
        (lambda request, forward: Reply(404, b"<html>no such route</html>"), "HTTP 404"),
        (lambda request, forward: Reply(206, b"x", {"content-range": "bytes 5-5/9"}), "range"),
    ],
)
def test_only_a_missing_key_is_fill(s3, url, fault, message):
    s3.client.delete_object(Bucket=BUCKET, Key=key_of(url, "a/c/1/0"))
    assert not read(url)[1].any()
    s3.inject(fault, CHUNK)
    with pytest.raises(OSError, match=f"a/c/1/0.*{message}"):
        read(url)


@pytest.mark.parametrize("mode", ["r", "w"])
def test_a_missing_bucket_is_named(s3, mode):
    with pytest.raises(OSError, match="s3://absent/a.zarr.*NoSuchBucket"):
        h5py.File("s3://absent/a.zarr", mode)


def write_shard(url, values):
    group = zarr.open_group(url, mode="a")
    group.create_array("a", data=values, chunks=(1, 1024), shards=(4, 1024), overwrite=True)


def test_a_server_may_ignore_range(s3, s3_store):
    def ignore_range(request, forward):
        signed = s3.client.generate_presigned_url(
            "get_object", {"Bucket": BUCKET, "Key": key_of(s3_store, "a/c/0/0")}
        )
        host, target = signed.removeprefix("http://").split("/", 1)
        return forward(replace(request, target=f"/{target}", headers={"host": host}))

    write_shard(s3_store, VALUES)
    s3.reset()
    s3.inject(ignore_range, "/a/c/", None)
    with h5py.File(s3_store) as file:
        assert np.array_equal(file["a"][2], VALUES[2])
    assert set(statuses(s3, "/a/c/")) == {200}


def test_a_shard_replaced_after_its_index_was_read_is_read_again(s3, s3_store):
    write_shard(s3_store, VALUES)
    newer = np.random.default_rng(0).integers(1 << 40, size=VALUES.shape)
    with h5py.File(s3_store) as file:
        assert np.array_equal(file["a"][0], VALUES[0])
        zarr.open_array(f"{s3_store}/a")[:] = newer
        assert np.array_equal(file["a"][2], newer[2])


def change_one_element(url):
    with h5py.File(url, "r+") as file:
        file["a"][1, 5] = -5
    expected = VALUES.copy()
    expected[1, 5] = -5
    return expected


@pytest.mark.parametrize("fault", [refuse(409, "ConditionalRequestConflict"), lose_reply, reset])
def test_a_partial_update_survives_collisions_and_lost_replies(s3, url, fault):
    s3.inject(fault, f"PUT {CHUNK}")
    assert np.array_equal(change_one_element(url), read(url))
    puts = [request for request in s3.requests if re.match(f"PUT {CHUNK}", request.line)]
    assert len(puts) == 2 and all("if-match" in request.headers for request in puts)


@pytest.mark.parametrize("ours_landed_first", [False, True])
def test_a_partial_update_keeps_what_a_rival_wrote_meanwhile(s3, url, ours_landed_first):
    def rival(request, forward):
        if ours_landed_first:
            forward(request)
        place = {"Bucket": BUCKET, "Key": key_of(url, "a/c/1/0")}
        row = np.frombuffer(s3.client.get_object(**place)["Body"].read(), "<i8").copy()
        row[9] = -9
        s3.client.put_object(**place, Body=row.tobytes())
        return (reset if ours_landed_first else lambda *_: forward(request))(request, forward)

    s3.inject(rival, f"PUT {CHUNK}")
    expected = change_one_element(url)
    expected[1, 9] = -9
    assert np.array_equal(read(url), expected) and 412 in statuses(s3, CHUNK)


def test_a_partial_update_starts_again_when_aws_finds_its_key_gone(s3, url):
    def delete_first(request, forward):
        s3.client.delete_object(Bucket=BUCKET, Key=key_of(url, "a/c/1/0"))
        return refuse(404, "NoSuchKey")(request, forward)

    s3.inject(delete_first, f"PUT {CHUNK}")
    change_one_element(url)
    assert np.array_equal(read(url)[1], np.where(np.arange(1024) == 5, -5, 0))


def test_an_exclusive_create_survives_the_loss_of_its_reply(s3, s3_store):
    s3.inject(lose_reply, "PUT ")
    h5py.File(s3_store, "x").close()
    with pytest.raises(OSError, match="exists"):
        h5py.File(s3_store, "x")


def test_listings_may_be_paged_unsorted_and_hold_folder_markers(s3, s3_store):
    names = ["a b", "c+d", "e%20f", "g&h=i", "é温"]
    group = zarr.create_group(s3_store)
    for name in names:
        group.create_group(name)
    s3.client.put_object(Bucket=BUCKET, Key=key_of(s3_store, "empty/"), Body=b"")

    def page_backwards(request, forward):
        if not pages:
            entries = re.findall(rb"<(Contents|CommonPrefixes)>(.*?)</\1>", forward(request).body)
            pages.extend(b"<%s>%s</%s>" % (tag, text, tag) for tag, text in entries)
        page = pages.pop()
        more = b"<NextContinuationToken>+/=%d</NextContinuationToken>" % len(pages)
        more = b"<IsTruncated>true</IsTruncated>" + more if pages else b""
        ending = b"<EncodingType>url</EncodingType></ListBucketResult>"
        return Reply(200, b"<ListBucketResult>" + page + more + ending)

    pages = []
    s3.reset()
    s3.inject(page_backwards, "list-type", 7)
    with h5py.File(s3_store) as file:
        assert list(file) == names
    assert len(statuses(s3, r"continuation-token=\+/=.*delimiter=/")) == 6


def test_more_than_a_page_of_chunks_is_deleted_in_batches(s3, s3_store):
    with h5py.File(s3_store, "w") as file:
        file.create_dataset("a", data=np.ones((1010, 512)), chunks=(1, 512))
    s3.reset()
    with h5py.File(s3_store, "r+") as file:
        del file["a"]
    requests = [request for request in s3.requests if ".vol-zarr-claims" not in request.line]
    assert len(requests) < 20 and len(statuses(s3, "continuation-token")) == 1
    assert keys_under(s3, s3_store) == [key_of(s3_store, "zarr.json")]


def test_a_key_that_a_batch_failed_to_delete_is_reported(s3, url):
    body = b"<DeleteResult><Error><Key>k</Key><Code>AccessDenied</Code></Error></DeleteResult>"
    s3.inject(lambda request, forward: Reply(200, body), r"\?delete", None)
    with pytest.raises(Exception, match="AccessDenied"), h5py.File(url, "r+") as file:
        del file["a"]


def test_a_move_copies_everything_before_it_deletes(s3, url):
    s3.inject(refuse(200, "InternalError"), "PUT .*/b/c/1/0")
    with h5py.File(url, "r+") as file:
        file.move("a", "b")
    steps = [
        "copy" if "x-amz-copy-source" in request.headers else "delete"
        for request in s3.requests
        if "x-amz-copy-source" in request.headers or re.match("DELETE|POST", request.line)
    ]
    assert steps[:7] == ["copy"] * 6 + ["delete"] and "copy" not in steps[6:]
    assert np.array_equal(zarr.open_array(f"{url}/b")[:], VALUES)


def test_a_move_that_cannot_copy_deletes_nothing(s3, url):
    s3.inject(refuse(200, "AccessDenied"), "PUT .*/b/c/1/0", None)
    with pytest.raises(Exception, match="AccessDenied"), h5py.File(url, "r+") as file:
        file.move("a", "b")
    with h5py.File(url) as file:
        assert list(file) == ["a"] and np.array_equal(file["a"][:], VALUES)


def write_large_chunk(url):
    values = np.arange(8_500_000)
    with h5py.File(url, "w") as file:
        file.create_dataset("a", data=values, chunks=values.shape)
    return values


def test_a_large_object_goes_up_in_parts_through_faults(s3, s3_store):
    s3.inject(reset, "partNumber=2")
    s3.inject(refuse(200, "InternalError"), "POST .*uploadId")
    s3.inject(lose_reply, "POST .*uploadId")
    assert np.array_equal(write_large_chunk(s3_store), read(s3_store))
    assert statuses(s3, "partNumber").count(200) == 5


def test_a_large_partial_update_keeps_what_a_rival_wrote_meanwhile(s3, s3_store):
    def rival(request, forward):
        place = {"Bucket": BUCKET, "Key": key_of(s3_store, "a/c/0")}
        s3.client.put_object(**place, Body=bytes(68_000_000))
        return forward(request)

    write_large_chunk(s3_store)
    s3.inject(rival, "a/c/0.*partNumber=1")
    with h5py.File(s3_store, "r+") as file:
        file["a"][3] = 7
    assert read(s3_store).sum() == 7 and statuses(s3, "POST .*/0.uploadId") == [200, 412, 200]


@pytest.mark.parametrize("step", ["partNumber=3", "POST .*uploadId"])
def test_a_failed_upload_is_aborted(s3, s3_store, step):
    s3.inject(refuse(403, "AccessDenied"), step, None)
    with pytest.raises(Exception, match="AccessDenied"):
        write_large_chunk(s3_store)
    assert set(statuses(s3, "DELETE .*uploadId")) == {204}
    uploads = s3.client.list_multipart_uploads(Bucket=BUCKET, Prefix=key_of(s3_store, "a/c/0"))
    assert "Uploads" not in uploads


def test_a_forked_child_makes_connections_of_its_own(s3, url):
    code = """if True:
        import h5py, os, sys
        file = h5py.File(sys.argv[1])
        print(file["a"][0].sum(), flush=True)
        if os.fork() == 0:
            print(file["a"][1].sum(), flush=True)
            sys.exit()
        assert os.wait()[1] == 0
        print(file["a"][2].sum())
    """
    assert run_python(code, url).stdout.split() == [str(row.sum()) for row in VALUES[:3]]
    parent, child, parent_again = (r.connection for r in s3.requests if "/a/c/" in r.target)
    assert parent == parent_again != child
