"""Stores on a plain web server, and TLS."""

import base64
import gzip
import re
import ssl
from urllib.parse import unquote, urlsplit

import h5py
import numpy as np
import pytest
import zarr
from harness import PREFIX, run, run_python
from s3_server import MockServer, Reply

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part")

VALUES = np.random.default_rng(0).integers(1 << 60, size=(8, 16384))


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def site(tmp_path):
    """Answers from a directory that holds the store "é b.zarr". It ignores Range."""
    group = zarr.create_group(tmp_path / "é b.zarr")
    group.create_array("g/a #1", data=VALUES, chunks=(1, 16384), shards=(8, 16384))
    group.create_array("unwritten", shape=(3,), dtype="i4", fill_value=7)

    def answer(request):
        path = tmp_path / unquote(urlsplit(request.target).path[1:])
        return Reply(200, path.read_bytes()) if path.is_file() else Reply(404, b"not here")

    return answer


def with_ranges(request, reply):
    match = re.fullmatch(r"bytes=(\d*)-(\d+)", request.headers.get("range", ""))
    if not match or reply.status != 200:
        return reply
    size = len(reply.body)
    first, last = (int(match[1]), int(match[2])) if match[1] else (size - int(match[2]), size - 1)
    headers = {"content-range": f"bytes {first}-{last}/{size}", "etag": 'W/"weak"'}
    return Reply(206, reply.body[first : last + 1], headers)


def of_unknown_length(request, reply):
    body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(reply.body), reply.body)
    return Reply(reply.status, body, {"transfer-encoding": "chunked"})


def compressed(request, reply):
    return Reply(reply.status, gzip.compress(reply.body, 1), {"content-encoding": "gzip"})


def assert_reads(url):
    with h5py.File(url) as file:
        assert np.array_equal(file["g/a #1"][1::4], VALUES[1::4])
        assert list(file["unwritten"]) == [7, 7, 7]


@pytest.mark.parametrize("manner", [with_ranges, of_unknown_length, compressed, lambda _, r: r])
def test_nodes_open_by_name_on_any_kind_of_server(site, manner):
    with MockServer(lambda request: manner(request, site(request))) as server:
        assert_reads(f"{server.url}/é b.zarr")


@pytest.mark.parametrize("path", ["/%C3%A9%20b.zarr", "/é b.zarr/", "//./é b.zarr#top"])
def test_a_url_may_be_typed_or_pasted(site, path):
    with MockServer(site) as server:
        assert_reads(server.url + path)


def test_a_replaced_shard_is_noticed_by_its_date_where_there_is_no_etag(site, tmp_path):
    def dated(request):
        reply = site(request)
        day = 2 if (tmp_path / "replaced").exists() else 1
        return Reply(reply.status, reply.body, {"last-modified": f"0{day} Jan 2024 00:00:00 GMT"})

    array = zarr.open_group(tmp_path / "é b.zarr").create_array(
        "raw", data=VALUES, chunks=(1, 16384), shards=(8, 16384), compressors=None
    )
    newer = VALUES.copy()
    newer[1] = 0  # which is not stored, so that later chunks move
    with MockServer(dated) as server, h5py.File(f"{server.url}/é b.zarr") as file:
        dataset = file["raw"]
        assert np.array_equal(dataset[0], VALUES[0])
        array[...] = newer
        (tmp_path / "replaced").touch()
        assert np.array_equal(dataset[2], VALUES[2])


def test_listing_needs_consolidated_metadata(site, tmp_path):
    with MockServer(site) as server:
        url = f"{server.url}/é b.zarr"
        with h5py.File(url) as file, pytest.raises(Exception, match="cannot list.*consolidated"):
            list(file)
        zarr.consolidate_metadata(tmp_path / "é b.zarr")
        assert "/unwritten" in run("h5ls", "-r", url).stdout


@pytest.mark.parametrize("mode", ["r+", "w"])
def test_writing_is_refused(site, mode):
    with MockServer(site) as server, pytest.raises(OSError, match="plain HTTP is read-only"):
        h5py.File(f"{server.url}/é b.zarr", mode)


def test_a_forbidden_chunk_is_not_fill(site):
    with (
        MockServer(lambda request: Reply(403) if "/c/" in request.target else site(request)) as web,
        pytest.raises(OSError, match="HTTP 403"),
    ):
        assert_reads(f"{web.url}/é b.zarr")


def test_a_password_and_a_query_go_to_their_own_host_alone(site):
    def redirect(request):
        path = urlsplit(request.target).path
        return Reply(302, headers={"location": f"http://localhost:{other.port}{path}"})

    with MockServer(site) as other, MockServer(redirect) as server:
        assert_reads(f"http://me:hush@127.0.0.1:{server.port}/é b.zarr?sig=quiet")
    password = f"Basic {base64.b64encode(b'me:hush').decode()}"
    assert all(request.headers["authorization"] == password for request in server.requests)
    assert all(request.target.endswith("?sig=quiet") for request in server.requests)
    assert not any("authorization" in request.headers for request in other.requests)


def test_a_password_comes_along_when_a_redirect_leads_back(site):
    def redirect(request):
        if request.target.startswith("/old"):
            return Reply(
                301, headers={"location": f"{server.url}/%C3%A9 b.zarr{request.target[4:]}"}
            )
        return site(request) if "authorization" in request.headers else Reply(401)

    server = MockServer(redirect)
    with server:
        assert_reads(f"http://me:hush@127.0.0.1:{server.port}/old")


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.parametrize("mode", ["r", "w"])
def test_a_password_and_a_query_stay_out_of_errors_and_the_log(status, mode):
    code = "import h5py, sys; h5py.File(*sys.argv[1:])"
    with MockServer(lambda request: Reply(status)) as server:
        url = f"http://me:hush@127.0.0.1:{server.port}/a.zarr?sig=quiet"
        output = run_python(code, url, mode, env={"VOL_ZARR_LOG": "1"}, check=False).stderr
    assert f"{server.url}/a.zarr" in output and "hush" not in output and "quiet" not in output


@pytest.fixture
def tls(tmp_path):
    """A server's context, whose certificate for 127.0.0.1 is in ca.pem and signs itself."""
    request = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out ca.pem -subj /CN=test -addext"
    run(PREFIX / "bin" / "openssl", *request.split(), "subjectAltName=IP:127.0.0.1", cwd=tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    return context


@pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"])
def test_certificates_are_verified(site, tls, tmp_path, monkeypatch, variable):
    monkeypatch.delenv("AWS_CA_BUNDLE", raising=False)
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    with MockServer(site, tls) as server:
        with pytest.raises(OSError, match="certificate"):
            assert_reads(f"{server.url}/é b.zarr")
        monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
        assert_reads(f"{server.url}/é b.zarr")
        with pytest.raises(OSError, match="subject name"):
            assert_reads(f"https://localhost:{server.port}/é b.zarr")


def test_a_redirect_may_not_leave_tls(site, tls, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    with (
        MockServer(site) as plain,
        MockServer(lambda r: Reply(302, headers={"location": plain.url + r.target}), tls) as server,
        pytest.raises(OSError, match=f"redirects to {plain.url}, which is not https"),
    ):
        assert_reads(f"{server.url}/é b.zarr")
    assert not plain.requests


def test_a_file_left_open_is_flushed_over_tls_at_exit(s3, s3_store, tls, tmp_path):
    """OpenSSL, started here after HDF5, would clean itself up before HDF5 closes its files."""
    code = """if True:
        import ctypes, sys
        hdf5, default = ctypes.CDLL(f"{sys.prefix}/lib/libhdf5.so"), ctypes.c_int64(0)
        hdf5.H5open()
        import ssl
        ssl.create_default_context()
        hdf5.H5Fcreate.restype = ctypes.c_int64
        file = ctypes.c_int64(hdf5.H5Fcreate(sys.argv[1].encode(), 2, default, default))
        hdf5.H5Gcreate2(file, b"g", default, default, default)
    """
    with MockServer(s3.forward, tls) as server:
        settings = {"AWS_ENDPOINT_URL": server.url, "AWS_CA_BUNDLE": str(tmp_path / "ca.pem")}
        run_python(code, s3_store, env=settings)
    assert list(zarr.open_group(s3_store, mode="r")) == ["g"]
