"""Where references may lead, what is sent there, and how many requests it takes."""

import os
import re
from pathlib import Path

import h5zarr
import numpy as np
import pytest
from harness import run_python, store_file
from places import serve_file, web_server
from references import array_keys, put_references, read
from s3_server import Reply, refuse

DATA = np.arange(2**18, dtype="<i4")
REFUSAL = (OSError, ValueError)


def one_chunk(place, location):
    return put_references(place, array_keys("x", [4], [4]) | {"x/0": [location, 0, 16]})


def many_chunks(place, ranges):
    keys = {f"x/{i}": [location, 4 * start, 64] for i, (location, start) in enumerate(ranges)}
    return put_references(place, array_keys("x", [16 * len(keys)], [16]) | keys)


def fetches(server):
    return [request for request in server.requests if "source" in request.target]


def test_the_error_gives_the_prefix_that_allows_it(place, disk):
    name = one_chunk(disk, place.put("data/source", DATA.tobytes()))
    for options in ["", f"allow={place.base}/dat,{place.base}/data/source/x"]:
        with pytest.raises(REFUSAL, match=rf"option allow={place.base}/data(\)|$)"):
            read(name, options=options)
    assert place is disk or not place.server.requests
    for prefix in ["data", "data/", "data/source", "other/../data"][: 3 if place is disk else 4]:
        assert read(name, options=f"allow=/none,{place.base}/{prefix}").tolist() == [0, 1, 2, 3]


def suggestion(name):
    with pytest.raises(REFUSAL, match="allow=") as caught:
        read(name)
    return re.search(r"allow=[^\s)]+", str(caught.value))[0]


def test_the_prefix_for_a_folder_with_blanks_allows_no_other(place, disk):
    def refer(path):
        location = place.put(path, DATA.tobytes())
        is_web = location.startswith("http")
        return one_chunk(disk, location.replace("%", "%25") if is_web else location)

    name = refer("my é,%41/source")
    option = suggestion(name)
    assert option.endswith(f"{place.base}/my%20é%2C%2541")
    assert read(name, options=option)[1] == 1
    with pytest.raises(REFUSAL, match="allow="):
        read(refer("my/source"), options=option)


def test_a_python_path_allows_that_folder_and_no_other(disk):
    inside = Path(disk.put("my,é %41/source", DATA.tobytes()))
    with h5zarr.File(one_chunk(disk, str(inside)), allow=inside.parent) as file:
        assert file["x"][1] == 1
    name = one_chunk(disk, disk.put("my/source", DATA.tobytes()))
    with pytest.raises(REFUSAL, match="allow="), h5zarr.File(name, allow=inside.parent) as file:
        file["x"][1]


def test_the_error_never_suggests_the_whole_disk_or_every_host(disk, web):
    for location in ["/no-such-source", "s3://bucket", web.base]:
        assert suggestion(one_chunk(disk, location)) == f"allow={location}"


def test_a_key_with_two_slashes_is_another_object(disk, web, monkeypatch):
    disk.put("bucket/data/source", DATA.tobytes())
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.base)
    assert read(one_chunk(disk, "s3://bucket/data//source"), options="allow=s3://bucket/data/")[1]
    with pytest.raises(REFUSAL, match="allow=s3://bucket//data"):
        read(one_chunk(disk, "s3://bucket//data/source"), options="allow=s3://bucket/data")
    assert [each.target for each in web.server.requests] == ["/bucket/data//source"]


def test_a_query_may_choose_the_source(disk):
    def serve(path, request):
        return serve_file(path.with_name(request.target.split("=")[1]), request)

    disk.put("one", DATA.tobytes())
    disk.put("two", DATA[16:].tobytes())
    with web_server(disk.base, serve) as server:
        name = many_chunks(disk, [(f"{server.url}/get?file={each}", 0) for each in ["one", "two"]])
        assert np.array_equal(read(name, options=f"allow={server.url}"), DATA[:32])


def test_dots_are_resolved_before_the_comparison(place, disk):
    place.put("secret/source", DATA.tobytes())
    place.put("data/source", DATA[4:].tobytes())
    is_web = str(place.base).startswith("http")
    for way in ["../", "./x/../../", *["%2e%2e/", "..%2F"] * is_web]:
        with pytest.raises(REFUSAL, match=f"allow={place.base}/secret"):
            read(
                one_chunk(disk, f"{place.base}/data/{way}secret/source"),
                options=f"allow={place.base}/data",
            )
    assert place is disk or not place.server.requests
    name = one_chunk(disk, f"{place.base}/secret/../data//source")
    assert read(name, options=f"allow={place.base}/data")[0] == 4


def test_links_are_resolved_before_the_comparison(disk):
    disk.put("secret/deep/source", DATA.tobytes())
    disk.put("data/other", b"")
    (disk.base / "data" / "link").symlink_to(disk.base / "secret" / "deep")
    for way in ["link/source", "link/../deep/source", "none/../link/source"]:
        with pytest.raises(REFUSAL, match=f"allow={disk.base}/secret/deep|No such file"):
            read(one_chunk(disk, f"{disk.base}/data/{way}"), options=f"allow={disk.base}/data")
    name = one_chunk(disk, f"file://{disk.base}/secret/deep/source")
    for prefix in [f"{disk.base}/data/link", f"file://{disk.base}/secret"]:
        assert read(name, options=f"allow={prefix}")[3] == 3


def test_a_relative_path_starts_here_or_else_beside_the_references(
    disk, web, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    disk.put("source", DATA.tobytes())
    assert read(one_chunk(disk, "source"), options="allow=.")[0] == 0
    (tmp_path / "source").write_bytes(DATA[4:].tobytes())
    assert read(one_chunk(disk, "source"), options="allow=.")[0] == 4
    assert read(one_chunk(web, "source"), options=f"allow={web.base}")[0] == 0


def test_what_is_no_plain_location_is_refused(disk, web):
    os.mkfifo(disk.base / "pipe")
    host = web.base.removeprefix("http://")
    for location, message in {
        f"http://user:secret@{host}/source": "no user's name",
        f"{web.base}@{host}/source": "no user's name",
        "abfs://container@stranger.dfs.core.windows.net/source": "no user's name",
        f"{web.base}/a%00b": "NUL or a backslash",
        "az://container/data/..\\source": "beside a backslash",
        f"{web.base}/": "no file",
        f"ftp://{host}/source": "ftp:// is not supported",
        f"{disk.base}/pipe": "not a regular file",
        f"{disk.base}/{'x' * 9000}": "1 to 8192 bytes",
    }.items():
        with pytest.raises(REFUSAL, match=message) as caught:
            read(one_chunk(disk, location), options=f"allow={web.base},{disk.base},ftp://")
        assert "secret" not in str(caught.value)
    assert not web.server.requests


def test_a_missing_or_forbidden_source_is_never_a_fill_value(place, bucket, s3):
    with pytest.raises(OSError, match="source .*/source.*(does not exist|No such file)"):
        read(one_chunk(place, f"{place.base}/source"), options=f"allow={place.base}")
    s3.inject(refuse(403, "AccessDenied"), "source", None)
    name = one_chunk(bucket, bucket.put("source", DATA.tobytes()))
    with pytest.raises(OSError, match="HTTP 403"):
        read(name, options=f"allow={bucket.base} forbidden=missing")


def test_a_source_that_changes_while_the_file_is_open_is_an_error(place):
    source = place.put("source", DATA.tobytes())
    with store_file(
        many_chunks(place, [(source, 0), (source, 16)]), options=f"allow={place.base}"
    ) as file:
        assert file["x"][0] == 0
        place.put("source", (DATA + 1).tobytes()[:-4])
        with pytest.raises(OSError, match="has changed since the file was opened"):
            file["x"][16]


def test_a_second_open_does_not_inherit_the_permission_of_the_first(disk):
    name = one_chunk(disk, disk.put("source", DATA.tobytes()))
    with store_file(name, options=f"allow={disk.base}") as file:
        assert file["x"][1] == 1
        with pytest.raises(REFUSAL, match="allow="):
            read(name)


SECRET_HEADERS = {"authorization", "cookie", "x-amz-security-token", "proxy-authorization"}


@pytest.mark.parametrize("login", ["netrc", "token", "url"])
def test_no_login_goes_to_a_server_that_a_reference_chose(disk, s3, tmp_path, monkeypatch, login):
    def serve_with_cookie(path, request):
        reply = serve_file(path, request)
        return Reply(reply.status, reply.body, reply.headers | {"set-cookie": "session=secret"})

    with web_server(disk.base, serve_with_cookie) as home, web_server(disk.base) as other:
        disk.put("source", DATA.tobytes())
        monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", "sig=secret")
        many_chunks(disk, [(f"{other.url}/source?its=own", 0), (f"{home.url}/source", 16)])
        name = f"{home.url}/a.json"
        if login == "netrc":
            (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret")
            monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        elif login == "token":
            monkeypatch.setenv("VOL_ZARR_BEARER_TOKENS", "http://127.0.0.1=secret")
        else:
            name = name.replace("://", "://me:secret@") + "?key=secret"
        assert np.array_equal(read(name, options=f"allow={home.url},{other.url}"), DATA[:32])
        assert "authorization" in home.requests[0].headers
        assert login == "url" or "authorization" in fetches(home)[0].headers
        (request,) = other.requests
        assert request.target == "/source?its=own"
        assert not SECRET_HEADERS & set(request.headers)


def test_a_container_is_asked_at_the_endpoint_of_the_user(disk, web, monkeypatch):
    disk.put("account/container/source", DATA.tobytes())
    monkeypatch.delenv("AZURE_STORAGE_CONNECTION_STRING", raising=False)
    monkeypatch.setenv("AZURE_STORAGE_SERVICE_ENDPOINT", f"{web.base}/account")
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", "sig=mine")
    assert read(one_chunk(disk, "abfs://container/source"), options="allow=az://container")[2] == 2
    assert [each.target for each in web.server.requests] == ["/account/container/source?sig=mine"]


def test_neighbours_in_one_source_take_one_request(remote):
    sources = [remote.put(f"source-{i}", DATA.tobytes()) for i in range(2)]
    starts = np.random.default_rng(0).permutation(200) * 100
    ranges = [(sources[i % 2], int(start)) for i, start in enumerate(starts)]
    name = many_chunks(remote, [*ranges, (sources[0], 200_000), ranges[0]])
    for threads in [1, 4]:
        before = len(fetches(remote.server))
        values = read(name, options=f"allow={remote.base} threads={threads}")
        assert np.array_equal(
            values.reshape(-1, 16) - np.arange(16),
            np.c_[[*starts, 200_000, starts[0]]].repeat(16, 1),
        )
        assert len(fetches(remote.server)) - before == 3


def test_ranges_that_are_far_apart_are_all_in_flight(bucket, s3):
    source = bucket.put("source", DATA.tobytes() * 4)
    name = many_chunks(bucket, [(source, i * 2**15) for i in range(32)])
    s3.require_overlap("source", 32)
    assert np.array_equal(
        read(name, options=f"allow={bucket.base}")[::16], np.arange(32) * 2**15 % 2**18
    )


def test_a_slice_of_a_contiguous_variable_takes_only_its_bytes(bucket, s3):
    source = bucket.put("source", b"head" + DATA.tobytes() * 4)
    keys = array_keys("x", [2**20], [2**20]) | {"x/0": [source, 4, 2**22]}
    assert read(put_references(bucket, keys), "x", f"allow={bucket.base}", np.s_[5:7]).tolist() == [
        5,
        6,
    ]
    assert [request.headers["range"] for request in fetches(s3)] == ["bytes=24-31"]


FORK = """
import h5py, os, sys
with h5py.File(sys.argv[1]) as file:
    for i in range(5):
        file["x"][16 * i]
    child = os.fork()
    total = file["x"][...].sum()
    if not child:
        os._exit(int(total != 1023 * 512))
    print(total, os.waitpid(child, 0)[1])
"""


def test_a_child_that_is_forked_during_a_prefetch_reads_on(bucket):
    source = bucket.put("source", DATA.tobytes())
    name = many_chunks(bucket, [(source, 16 * i) for i in range(64)])
    result = run_python(FORK, name, connector=f"zarr allow={bucket.base}", timeout=60)
    assert result.stdout.split() == [str(1023 * 512), "0"]
