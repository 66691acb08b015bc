"""Passwords, tokens and cookies. Every host is a name under "localhost", which libcurl itself
resolves to loopback."""

import base64
from urllib.parse import parse_qs, quote, urlsplit

import h5py
import numpy as np
import pytest
from harness import run_python, store_file
from places import serve_file
from s3_server import MockServer, Reply
from stores import read_group

VALUES = np.arange(8 * 1024).reshape(8, 1024)
PASSWORD = 'hu sh"#'
BASIC = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
NETRC = r"""# a comment, machine data.localhost password no
machine data.localhost.org login other password other
macdef init
machine cdn.localhost login macro password macro

machine LOGIN.localhost
    login me account x
    password "hu sh\"#"
default login anyone password everywhere
""".replace("\n", "\r\n")


def host_of(request):
    return request.headers["host"].split(".")[0]


@pytest.fixture
def earthdata(site, tmp_path, monkeypatch):
    """The data's host sends a stranger to the login host, and a known user on to a CDN."""
    with store_file(site / "a.zarr", "w", "chunks=exact") as file:
        file.create_dataset("a", data=VALUES, chunks=(1, 1024))
    assert np.array_equal(read_group(site / "a.zarr")["a"][:], VALUES)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NETRC", raising=False)

    def answer(request):
        def redirect(host, target, **headers):
            port = request.headers["host"].split(":")[1]
            location = f"http://{host}.localhost:{port}{target}" if host else target
            return Reply(302, headers={"location": location} | headers)

        url, given = urlsplit(request.target), request.headers.get("authorization")
        query, cookies = parse_qs(url.query), request.headers.get("cookie", "")
        if host_of(request) == "cdn":
            return serve_file(site / url.path[1:], request)
        if host_of(request) == "login":
            if given != server.password:
                return server.turn_away(request)
            return redirect("data", f"/back?to={quote(query['to'][0])}", **{"set-cookie": "sso=1"})
        if url.path == "/back" and "state=1" in cookies:
            return redirect(None, query["to"][0], **{"set-cookie": f"id={server.session}; Path=/"})
        if f"id={server.session}" in cookies or given == "Bearer to.ken==":
            return redirect("cdn", f"{url.path}?signature=quiet")
        return redirect("login", f"/?to={quote(url.path)}", **{"set-cookie": "state=1; Path=/"})

    server = MockServer(answer)
    server.session, server.password = "first", BASIC
    server.turn_away = lambda request: Reply(401)
    server.store = f"http://data.localhost:{server.port}/a.zarr"
    with server:
        yield server


def sent(server, header):
    return {(host_of(r), r.headers[header]) for r in server.requests if header in r.headers}


def assert_reads(url):
    with h5py.File(url) as file:
        assert np.array_equal(file["a"][:], VALUES)


def test_one_login_serves_a_store_and_its_secrets_stay_with_their_hosts(earthdata, tmp_path):
    (tmp_path / ".netrc").write_text(NETRC)
    assert_reads(earthdata.store)
    assert [host_of(request) for request in earthdata.requests].count("login") == 1
    assert sent(earthdata, "authorization") == {("login", BASIC)}
    assert {host for host, _ in sent(earthdata, "cookie")} == {"data"}


def test_a_session_that_ends_is_begun_again(earthdata, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").write_text(NETRC)
    monkeypatch.setenv("NETRC", "~/elsewhere")
    with h5py.File(earthdata.store) as file:
        earthdata.call(lambda: setattr(earthdata, "session", "second"))
        assert np.array_equal(file["a"][:], VALUES)


@pytest.mark.parametrize("host", ["http://data.localhost", "http://DATA.localhost:{}/"])
def test_a_token_goes_to_the_host_that_it_names(earthdata, monkeypatch, host):
    tokens = f"http://cdn.localhost:9=no, {host.format(earthdata.port)}=to.ken==\n"
    monkeypatch.setenv("VOL_ZARR_BEARER_TOKENS", tokens)
    assert_reads(earthdata.store)
    assert sent(earthdata, "authorization") == {("data", "Bearer to.ken==")}


@pytest.mark.parametrize("options", ["", "anonymous=on"])
def test_secrets_are_held_back_without_tls_or_on_request(earthdata, tmp_path, monkeypatch, options):
    (tmp_path / ".netrc").write_text(NETRC if options else "")
    monkeypatch.setenv("VOL_ZARR_BEARER_TOKENS", "data.localhost=to.ken==")
    with pytest.raises(PermissionError, match=r"zarr.json.*login.localhost.*401.*\.netrc"):
        store_file(earthdata.store, options=options)
    assert not sent(earthdata, "authorization")


@pytest.mark.parametrize("tokens", ["hush", "hush==", "=hush", "a=b hush"])
def test_a_token_with_no_host_is_refused_and_not_shown(monkeypatch, tokens):
    monkeypatch.setenv("VOL_ZARR_BEARER_TOKENS", tokens)
    with pytest.raises(Exception, match="VOL_ZARR_BEARER_TOKENS must be HOST=TOKEN") as caught:
        h5py.File("http://127.0.0.1:9/a.zarr")
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    "turn_away, message",
    [
        (lambda request: Reply(200, b"<form>", {"content-type": "text/html"}), "a web page"),
        (lambda request: Reply(302, headers={"location": request.target}), "still redirects"),
        (lambda request: Reply(302, headers={"location": "file:///a"}), "which is not https"),
    ],
)
def test_a_login_that_leads_nowhere_is_named(earthdata, turn_away, message):
    earthdata.call(lambda: setattr(earthdata, "turn_away", turn_away))
    with pytest.raises(OSError, match=f"zarr.json.*{message}"):
        h5py.File(earthdata.store)


@pytest.mark.parametrize("status", [403, 404])
def test_what_a_login_host_refuses_is_no_missing_chunk(earthdata, tmp_path, status):
    def end_session():
        earthdata.session = "second"
        earthdata.password = "changed"
        earthdata.turn_away = lambda request: Reply(status)

    (tmp_path / ".netrc").write_text(NETRC)
    with store_file(earthdata.store, options="forbidden=missing") as file:
        earthdata.call(end_session)
        with pytest.raises(OSError, match=f"a/c/0/0.*redirect.*login.localhost.*{status}"):
            file["a"][0]


@pytest.mark.parametrize("start", ["//", "http://"])
def test_a_password_does_not_follow_a_redirect_to_another_host(tmp_path, monkeypatch, start):
    def answer(request):
        location = f"{start}cdn.localhost:{server.port}{request.target}"
        return Reply(404) if host_of(request) == "cdn" else Reply(302, b"", {"location": location})

    (tmp_path / "netrc").write_text(NETRC)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with (server := MockServer(answer)):
        for authority in "login.localhost", "me:hush@data.localhost":
            with pytest.raises(FileNotFoundError):
                h5py.File(f"http://{authority}:{server.port}/a.zarr")
    assert {host for host, _ in sent(server, "authorization")} == {"login", "data"}


def test_a_token_for_this_machine_goes_through_no_proxy(monkeypatch):
    with MockServer(lambda request: Reply(404)) as proxy, MockServer(lambda _: Reply(404)) as data:
        monkeypatch.setenv("VOL_ZARR_BEARER_TOKENS", "127.0.0.1=hush")
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "example.invalid")
        with pytest.raises(FileNotFoundError):
            h5py.File(f"{data.url}/a.zarr")
    assert sent(data, "authorization") and not sent(proxy, "authorization")


@pytest.mark.parametrize("proxy", ["http://me:hush#1@127.0.0.1:9", "htp://me:hush@127.0.0.1:9"])
def test_the_password_of_a_mistyped_proxy_is_not_shown(monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "example.invalid")
    with pytest.raises(OSError, match="check https_proxy") as caught:
        h5py.File("http://127.0.0.1:9/a.zarr")
    assert "hush" not in str(caught.value)


def test_a_wrong_password_is_tried_once_and_never_shown(earthdata, tmp_path):
    def quote_it(request):
        return Reply(401, f"<E><Message>{request.headers['authorization']}</Message></E>".encode())

    earthdata.call(lambda: setattr(earthdata, "turn_away", quote_it))
    (tmp_path / ".netrc").write_text("machine login.localhost login me password wrong")
    code = "import h5py, sys; h5py.File(sys.argv[1])"
    output = run_python(code, earthdata.store, env={"VOL_ZARR_LOG": "1"}, check=False).stderr
    assert "check that host's password" in output
    assert "wrong" not in output.replace(str(tmp_path), "") and "Basic" not in output
    assert [host_of(request) for request in earthdata.requests] == ["data", "login"]
