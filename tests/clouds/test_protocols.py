"""Where Azure and Google differ from S3: large objects, copies, pages, and what they refuse."""

import contextlib
import itertools
import re
import socket
import uuid
from dataclasses import replace

import h5py
import numpy as np
import pytest
import zarr
from harness import run_python, store_file
from s3_server import BUCKET, lose_reply, refuse
from stores import keys_of, read_array, read_group

ERRORS = (OSError, RuntimeError, ValueError, KeyError)
LARGE = 8_400_000  # float64, in five parts
only_azure = pytest.mark.parametrize("cloud", ["azure"], indirect=True)
only_google = pytest.mark.parametrize("cloud", ["google"], indirect=True)


def lines(cloud, pattern):
    return [request for request in cloud.requests if re.search(pattern, request.line)]


def create_large(url):
    with store_file(url, "w", "chunks=exact") as file:
        file.create_dataset("a", (LARGE,), "f8", chunks=(LARGE,))


def write_element(url, at):
    with h5py.File(url, "r+") as file:
        file["a"][at] = at


def test_a_large_chunk_keeps_a_rivals_change_though_replies_are_lost(cloud, url):
    """The rival's chunk arrives during the first upload, which must then fail its condition."""
    create_large(url)
    if cloud.scheme == "az":
        part, last = "comp=block$", "comp=blocklist"
    else:
        part = last = "PUT .*upload_id"

    def rival_first(request, forward):
        chunk = np.zeros(LARGE)
        chunk[7] = 7
        target = request.target.partition("?")[0]
        headers = {"host": request.headers["host"], "content-length": chunk.nbytes}
        headers |= {"authorization": "Bearer rival", "x-ms-blob-type": "BlockBlob"}
        cloud.tokens.add("rival")
        assert (
            forward(replace(request, target=target, headers=headers, body=chunk.tobytes())).status
            < 300
        )
        return forward(request)

    cloud.inject(rival_first, last)
    cloud.inject(lose_reply, part, 2)
    write_element(url, LARGE - 1)
    with h5py.File(url) as file:
        assert file["a"][7] == 7 and file["a"][LARGE - 1] == LARGE - 1
    assert max(int(request.headers.get("content-length", 0)) for request in cloud.requests) <= 2**24


@only_azure
def test_blocks_that_another_program_left_do_not_stop_an_upload(cloud, url):
    create_large(url)
    blob = cloud.client.get_blob_client(BUCKET, f"{url.split('/', 3)[3]}/a/c/0")
    blob.upload_blob(bytes(8 * LARGE))  # or Azurite would take the blocks for a blob that exists
    blob.stage_block("1", b"left")
    write_element(url, 5)
    with h5py.File(url) as file:
        assert file["a"][5] == 5
    assert 400 in [request.status for request in lines(cloud, "comp=block$")]


@only_google
def test_google_may_decompress_an_object_and_ignore_its_range(cloud, url):
    """It does so with what was uploaded by `gcloud storage cp --gzip-local-all`."""
    values = np.arange(64).reshape(8, 8)
    zarr.create_group(url).create_array("a", data=values, chunks=(2, 2), shards=(4, 8))

    def transcode(request, forward):
        reply = forward(replace(request, headers=request.headers | {"range": ""}))
        body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(reply.body), reply.body)
        return replace(reply, body=body, headers=reply.headers | {"transfer-encoding": "chunked"})

    cloud.inject(transcode, "GET ", None)
    with h5py.File(url) as file:
        assert file["a"][5, 5] == 45 and np.array_equal(file["a"], values)


def test_a_put_that_its_client_breaks_off_reaches_no_server(cloud):
    """The tests that kill a writer count on this."""
    with socket.create_connection(("127.0.0.1", cloud.port)) as client:
        client.sendall(b"PUT /test/a HTTP/1.1\r\nContent-Length: 9\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionResetError):
            client.recv(1)
    assert not cloud.requests


@only_google
def test_google_is_sent_again_what_it_did_not_keep(cloud, url, tmp_path):
    def keep_half(request, forward):
        headers = request.headers | {"content-range": f"bytes 0-{2**23 - 1}/*"}
        return forward(replace(request, headers=headers, body=request.body[: 2**23]))

    cloud.inject(keep_half, "upload_id")
    cloud.inject(refuse(410, "Gone"), "upload_id")
    cloud.inject(keep_half, "PUT .*upload_id")
    code = f"""if True:
        import h5py, numpy, sys
        with h5py.File(sys.argv[1], "w") as file:
            file.create_dataset("a", data=numpy.arange({LARGE}.0), chunks=({LARGE},))
    """
    log = run_python(code, url, connector="zarr chunks=exact", env={"VOL_ZARR_LOG": "1"}).stderr
    assert np.array_equal(read_array(url, "a")[:], np.arange(LARGE))
    assert [request.status for request in lines(cloud, "DELETE .*upload_id")] == [499]
    assert "kept only some" in log and "upload-" not in log


@only_azure
def test_the_index_of_a_large_shard_takes_azure_one_more_request(cloud, url):
    values = np.arange(512 * 512).reshape(512, 512)
    root = zarr.create_group(url)
    root.create_array("a", data=values, chunks=(32, 32), shards=(512, 512), compressors=None)
    with h5py.File(url) as file:
        array = file["a"]
        for corner, cost in ((0, 3), (128, 1)):
            cloud.reset()
            assert np.array_equal(array[corner : corner + 32, :32], values[corner:, :32][:32])
            assert len(cloud.requests) == cost


@only_google
def test_a_writer_with_a_token_waits_for_one_with_an_hmac_key(cloud, url):
    """Google ignores the conditions of the second, which would undo the first one's changes."""
    h5py.File(url, "w").close()
    keys_of(url)[".vol-zarr-claims/hmac"] = b"1\ns/\n"
    reads = itertools.count()

    def end_at_third_look(request, forward):
        is_over = next(reads) >= 2
        return refuse(404, "NoSuchKey")(request, forward) if is_over else forward(request)

    cloud.reset()
    cloud.inject(end_at_third_look, "GET .*claims/hmac", None)
    with h5py.File(url, "r+") as file:
        file.attrs["n"] = 1
    order = [request.method for request in lines(cloud, "GET .*claims/hmac|PUT .*zarr.json")]
    assert order[:3] == ["GET"] * 3
    assert read_group(url).attrs["n"] == 1


@only_google
def test_a_writer_outwaits_googles_limit_on_writes_of_one_object(cloud, url, monkeypatch):
    with h5py.File(url, "w") as file:
        file["a"] = [1, 2]
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    cloud.inject(refuse(429, "SlowDown"), "PUT .*/a/c/0", 4)
    write_element(url, 1)
    assert read_array(url, "a")[:].tolist() == [1, 1]


def copy_reply(state):
    def fault(request, forward):
        reply = forward(request)
        return replace(reply, headers=reply.headers | {"x-ms-copy-status": state})

    return fault


@only_azure
@pytest.mark.parametrize("ending", ["success", "failed"])
def test_a_move_waits_until_azure_has_copied(cloud, url, ending):
    with h5py.File(url, "w") as file:
        file["a"] = [1, 2]
    cloud.inject(copy_reply("pending"), "(PUT|HEAD) .*/b/c/0", 3)
    cloud.inject(copy_reply(ending), "HEAD ")
    if ending == "success":
        with h5py.File(url, "r+") as file:
            file.move("a", "b")
    else:
        with pytest.raises(ERRORS, match="did not finish the copy"), h5py.File(url, "r+") as file:
            file.move("a", "b")
    assert len(lines(cloud, "HEAD ")) == 3
    assert read_array(url, "b" if ending == "success" else "a")[:].tolist() == [1, 2]


def test_listings_go_on_over_pages(cloud, url):
    names = [f"{number} +é" for number in range(7)]
    with store_file(url, "w", "consolidated=off") as file:
        for name in names:
            file[name] = [1]

    def two_at_a_time(request, forward):
        if cloud.scheme == "gs":
            cloud.buckets[BUCKET].page_size = 2
            reply = forward(request)
            del cloud.buckets[BUCKET].page_size
            return reply
        cloud.tokens.add("pages")
        headers = request.headers | {"authorization": "Bearer pages"}
        return forward(replace(request, target=f"{request.target}&maxresults=2", headers=headers))

    cloud.inject(two_at_a_time, "prefix=", None)
    with h5py.File(url) as file:
        assert list(file) == names
    h5py.File(url, "w").close()
    assert len(lines(cloud, "marker=|continuation-token=")) > 6
    cloud.reset()
    assert list(keys_of(url)) == ["zarr.json"]


@only_azure
def test_directories_of_a_hierarchical_namespace_are_no_keys(cloud, url):
    with h5py.File(url, "w") as file:
        file["a"] = [1, 2]
    folder = url.split("/", 3)[3]
    directory = f"<Blob><Name>{folder}/a/c</Name><ResourceType>directory</ResourceType></Blob>"

    def with_directory(request, forward):
        reply = forward(request)
        return replace(reply, body=reply.body.replace(b"<Blobs>", f"<Blobs>{directory}".encode()))

    cloud.inject(with_directory, f"prefix={folder}/a/&", None)
    with h5py.File(url, "r+") as file:
        file.move("a", "b")
    assert read_array(url, "b")[:].tolist() == [1, 2] and not lines(cloud, "/a/c$")


@only_azure
@pytest.mark.parametrize("name", ["a.", "g./a"])
def test_a_name_that_azure_would_change_is_refused(cloud, url, name):
    with h5py.File(url, "w") as file:
        file["a"] = [1, 2]
    with pytest.raises(ERRORS, match="ends in a dot"), h5py.File(url, "r+") as file:
        file[name] = [3]
    assert {name: array[:].tolist() for name, array in read_group(url).arrays()} == {"a": [1, 2]}


def test_a_missing_bucket_is_not_a_missing_store(cloud):
    with pytest.raises(OSError) as caught:
        h5py.File(f"{cloud.scheme}://nowhere/a.zarr")
    assert not isinstance(caught.value, FileNotFoundError)
    assert re.search(f"zarr.json.*{cloud.url} answered HTTP 404.*make .* create", str(caught.value))
    with pytest.raises(FileNotFoundError):
        h5py.File(f"{cloud.scheme}://{BUCKET}/{uuid.uuid4().hex}")
