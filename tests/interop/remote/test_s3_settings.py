"""AWS's settings and sources of credentials. Every service is a mock on loopback."""

import hashlib
import json
import os
import re
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import botocore.session
import h5py
import pytest
from harness import run_python, store_file
from s3_server import BUCKET, KEY_ID, SECRET, Hangup, MockServer, Reply, refuse

READ = "import h5py, sys; print(h5py.File(sys.argv[1])['a'][()])"
KEYS = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
STS_METHODS = {
    "AssumeRole": "assume-role",
    "AssumeRoleWithWebIdentity": "assume-role-with-web-identity",
}


@pytest.fixture
def url(s3, s3_store):
    with h5py.File(s3_store, "w") as file:
        file["a"] = 42
    s3.reset()
    return s3_store


@pytest.fixture
def keyless(url, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


@pytest.fixture
def configure(monkeypatch, tmp_path):
    def write(text, variable="AWS_CONFIG_FILE"):
        (tmp_path / variable).write_bytes(text.encode())
        monkeypatch.setenv(variable, str(tmp_path / variable))

    return write


def read(url, options=""):
    with store_file(url, options=options) as file:
        return file["a"][()]


def new_session(s3, seconds=3600):
    """Temporary credentials that MinIO takes, said to expire in `seconds`."""
    given = s3.new_client("sts").assume_role(RoleArn="arn:xxx:xxx:xxx:xxxx", RoleSessionName="test")
    expiry = datetime.now(UTC) + timedelta(seconds=seconds)
    session = given["Credentials"] | {"Expiration": expiry.isoformat()}
    return session | {"Token": session["SessionToken"], "Version": 1}


def as_json(session):
    return Reply(200, json.dumps(session).encode())


def as_xml(session):
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in session.items())
    return Reply(200, f"<Response><Credentials>{fields}</Credentials></Response>".encode())


def tokens_sent(s3):
    return {request.headers.get("x-amz-security-token") for request in s3.requests}


def use_session(monkeypatch, session):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", session["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f" {session['SecretAccessKey']}\r\n")
    monkeypatch.setenv("AWS_SESSION_TOKEN", session["Token"])


def test_a_session_from_the_environment_signs_requests(s3, url, monkeypatch):
    session = new_session(s3)
    use_session(monkeypatch, session)
    assert read(url) == 42 and tokens_sent(s3) == {session["Token"]}


def test_a_profile_gives_keys_region_and_endpoint(s3, url, keyless, configure, monkeypatch):
    # Should the profile be misread, the default endpoint meets a proxy that is not there.
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.setenv("AWS_PROFILE", "my lab")
    config = (
        "\ufeff[default]\nregion=us-west-2\n\n# a comment\n[profile 'my lab']\n"
        f"aws_access_key_id=old\nREGION: eu-north-1 # Stockholm\nendpoint_url={s3.url}/\n"
    )
    configure(config.replace("\n", "\r\n"))
    configure(f"[my lab]\n{KEYS}", "AWS_SHARED_CREDENTIALS_FILE")
    assert read(url) == 42
    assert re.search(rf"{KEY_ID}/\d+/eu-north-1/s3/", s3.requests[0].headers["authorization"])


def test_the_endpoint_for_s3_outranks_the_general_one(s3, url, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.url)
    assert read(url) == 42


@pytest.mark.parametrize(
    "config, variables, message",
    [
        ("", {}, "403 AccessDenied.*no AWS credentials.*unsigned.*anonymous=on"),
        ("", {"AWS_PROFILE": "typo"}, "profile typo is in neither"),
        ("", {"AWS_ACCESS_KEY_ID": "k"}, "no secret access key"),
        ("", {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": "s"}, "SignatureDoesNotMatch"),
        ("", {"AWS_ACCESS_KEY_ID": "a\nb: c", "AWS_SECRET_ACCESS_KEY": "s"}, "not one line"),
        ("", {"AWS_REGION": "us east"}, '"us east" is not an AWS region'),
        ("", {"AWS_MAX_ATTEMPTS": "many"}, "AWS_MAX_ATTEMPTS"),
        ("", {"VOL_ZARR_TIMEOUT": "1m"}, "VOL_ZARR_TIMEOUT"),
        ("", {"AWS_REQUEST_PAYER": "true"}, "AWS_REQUEST_PAYER"),
        ("s3 =\n  addressing_style = virtul", {}, 'addressing_style is "virtul"'),
        ("\nregion eu-west-1", {}, "line 3 of .*AWS_CONFIG_FILE: it is neither"),
        ("region = x".encode("utf-16-le").decode(), {}, "AWS_CONFIG_FILE: it is not UTF-8"),
        ('aws_access_key_id = "k"\naws_secret_access_key = "s"', {}, "has quotes around it"),
        ("sso_session = lab", {}, "403.*single sign-on.*credential_process"),
        ("role_arn = r\nmfa_serial = m", {}, "403.*MFA code.*credential_process"),
        ("login_session = me", {"AWS_LOGIN_CACHE_DIRECTORY": "/nonexistent"}, "run aws login"),
        ("", {"AWS_SHARED_CREDENTIALS_FILE": "/"}, "403.*no AWS credentials.*cannot read /"),
        ("", {"AWS_SHARED_CREDENTIALS_FILE": "/", "AWS_PROFILE": "p"}, "neither.*cannot read /"),
        ("credential_process = yes", {}, "its output does not end"),
        ("role_arn = r\nsource_profile = default", {}, "no source of credentials"),
        ("credential_process = exit 3", {}, "credential_process failed.*status 3"),
        ("credential_process = echo secret", {}, "credential_process failed: what it gave is not"),
    ],
)
def test_a_wrong_setting_is_named(url, keyless, configure, monkeypatch, config, variables, message):
    configure(f"[default]\n{config}\n")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Exception, match=message):
        read(url)


def test_a_credential_process_runs_once_for_many_opens(s3, url, keyless, configure, tmp_path):
    (tmp_path / "a b.json").write_text(json.dumps(new_session(s3)))
    command = f"sh -c 'echo >> {tmp_path}/runs; cat \"{tmp_path}/a b.json\"'"
    configure(f"[default]\ncredential_process = {command}\n")
    assert read(url) == read(url) == 42
    assert (tmp_path / "runs").read_text() == "\n"


def test_a_credential_process_heeds_signals(url, keyless, configure):
    configure("[default]\ncredential_process = kill -TERM $$\n")
    with pytest.raises(OSError, match="status 143"):
        read(url)


@pytest.mark.parametrize("command", ["exec sleep 600", "exec sleep 600 >&-"])
def test_a_credential_process_that_hangs_is_ended(url, keyless, configure, monkeypatch, command):
    monkeypatch.setenv("VOL_ZARR_TIMEOUT", "1")
    configure(f"[default]\ncredential_process = {command}\n")
    with pytest.raises(OSError, match="did not end within 1 s.*VOL_ZARR_TIMEOUT"):
        read(url)


def test_credentials_are_found_in_botocores_order(
    s3, url, keyless, configure, monkeypatch, tmp_path
):
    """Each round takes away the source that won. botocore is the oracle."""

    def named(name):
        return {"AccessKeyId": name, "SecretAccessKey": "s", "Version": 1}

    def keys(name):
        return f"aws_access_key_id = {name}\naws_secret_access_key = s"

    def answer(request):
        name = parse_qs(request.body.decode()).get("Action", ["container-role"])[0]
        session = named(STS_METHODS.get(name, name)) | {"Expiration": "2100-01-01T00:00:00Z"}
        return as_xml(session) if request.body else as_json(session | {"Token": "t"})

    (tmp_path / "process.json").write_text(json.dumps(named("custom-process")))
    (tmp_path / "token").write_text("token")
    with MockServer(answer) as service:
        sources = {
            "env": {"AWS_ACCESS_KEY_ID": "env", "AWS_SECRET_ACCESS_KEY": "s"},
            "assume-role": "role_arn = arn:aws:iam::1:role/r\nsource_profile = base",
            "assume-role-with-web-identity": {
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token"),
                "AWS_ROLE_ARN": "arn:aws:iam::1:role/r",
            },
            "shared-credentials-file": {"AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "shared")},
            "custom-process": f"credential_process = cat {tmp_path}/process.json",
            "config-file": keys("config-file"),
            "container-role": {"AWS_CONTAINER_CREDENTIALS_FULL_URI": service.url},
        }
        (tmp_path / "shared").write_text(f"[default]\n{keys('shared-credentials-file')}")
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", service.url)
        monkeypatch.setenv("BOTO_CONFIG", os.devnull)
        while sources:
            lines = "\n".join(source for source in sources.values() if isinstance(source, str))
            configure(f"[default]\n{lines}\n[profile base]\n{keys('base')}\n")
            with monkeypatch.context() as patch:
                for source in sources.values():
                    for name, value in source.items() if isinstance(source, dict) else ():
                        patch.setenv(name, value)
                method = botocore.session.Session().get_credentials().method
                with pytest.raises(OSError, match="HTTP 40"):
                    read(url)
            assert f"Credential={method}/" in s3.requests[-1].headers["authorization"]
            del sources[method]


def test_what_aws_login_has_saved_is_used(s3, url, keyless, configure, monkeypatch, tmp_path):
    session = new_session(s3)
    saved = {name[0].lower() + name[1:]: value for name, value in session.items()}
    path = tmp_path / f"{hashlib.sha256(b'arn:me').hexdigest()}.json"
    path.write_text(json.dumps({"accessToken": saved | {"expiresAt": session["Expiration"]}}))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    configure("[default]\nlogin_session = arn:me\n")
    assert read(url) == 42 and tokens_sent(s3) == {session["Token"]}


def test_a_token_service_that_throttles_is_asked_again(s3, url, keyless, configure, monkeypatch):
    throttled = Reply(400, b"<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>")
    replies = iter([throttled, throttled, as_xml(new_session(s3))])
    configure(f"[default]\nrole_arn=r\nsource_profile=b\n[profile b]\n{KEYS}")
    with MockServer(lambda request: next(replies)) as service:
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", service.url)
        assert read(url) == 42


def test_a_web_identity_is_traded_for_a_session(s3, url, keyless, configure, monkeypatch):
    session = new_session(s3)
    configure("a+b.c&d\n", "AWS_WEB_IDENTITY_TOKEN_FILE")
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/r")
    with MockServer(lambda request: as_xml(session)) as service:
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", service.url)
        assert read(url) == 42 and tokens_sent(s3) == {session["Token"]}
    (form,) = (parse_qs(request.body.decode()) for request in service.requests)
    assert form["Action"] == ["AssumeRoleWithWebIdentity"]
    assert form["WebIdentityToken"] == ["a+b.c&d"] and form["RoleArn"] == ["arn:aws:iam::1:role/r"]


def test_a_role_is_assumed_with_the_keys_of_its_source(s3, url, keyless, configure):
    configure(f"[default]\nrole_arn=arn:xxx:xxx:xxx:xxxx\nsource_profile=b\n[profile b]\n{KEYS}")
    assert read(url) == 42
    assert b"Action=AssumeRole&" in s3.requests[0].body
    assert "x-amz-security-token" in s3.requests[-1].headers


def test_a_containers_credentials_are_refreshed_before_they_expire(
    s3, url, keyless, configure, monkeypatch
):
    first, second = new_session(s3, seconds=4), new_session(s3)
    replies = iter([Reply(503), as_json(first), as_json(second)])
    configure("let me in\n", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
    with MockServer(lambda request: next(replies)) as service:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{service.url}/role")
        with h5py.File(url) as file:
            assert first["Token"] in tokens_sent(s3)
            time.sleep(2.1)
            assert file["a"][()] == 42
    assert s3.requests[-1].headers["x-amz-security-token"] == second["Token"]
    assert {request.headers["authorization"] for request in service.requests} == {"let me in"}


@pytest.mark.parametrize("has_sessions", [True, False, None])
def test_an_instances_credentials_are_fetched_again_when_refused_as_expired(
    s3, url, keyless, monkeypatch, has_sessions
):
    def answer(request):
        if request.line == "PUT /latest/api/token":
            if has_sessions is None:
                raise Hangup(silent=True)
            return Reply(200, b"pass") if has_sessions else Reply(405)
        if has_sessions and request.headers.get("x-aws-ec2-metadata-token") != "pass":
            return Reply(401)
        role = request.target.removeprefix("/latest/meta-data/iam/security-credentials/")
        return as_json(new_session(s3)) if role == "worker" else Reply(200, b"worker\n")

    s3.inject(refuse(400, "ExpiredToken"))
    with MockServer(answer) as service:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"{service.url}/")
        with pytest.raises(Exception, match="no AWS credentials"):
            read(url)
        assert not service.requests
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        monkeypatch.setenv("AWS_METADATA_SERVICE_TIMEOUT", "2")
        assert read(url) == 42
    assert len(tokens_sent(s3)) == 2


def make_public(s3, url):
    objects = f"arn:aws:s3:::{url.removeprefix('s3://')}/*"
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": objects}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    s3.client.put_bucket_policy(Bucket=BUCKET, Policy=policy)


def test_anonymous_requests_are_unsigned(s3, url):
    with pytest.raises(OSError, match="403 AccessDenied"):
        read(url, "anonymous=on")
    make_public(s3, url)
    assert read(url, "anonymous=on") == 42
    assert not any("authorization" in request.headers for request in s3.requests)


@pytest.mark.parametrize("config", ["", "sso_session = lab", None])
def test_public_data_needs_no_setting(s3, url, keyless, configure, monkeypatch, tmp_path, config):
    make_public(s3, url)
    configure(f"[default]\n{config or ''}\n")
    if config is None:
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path))  # no user can read a directory
    with MockServer(lambda request: Reply(404)) as service:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"{service.url}/{tmp_path.name}")
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        assert read(url) == read(url) == 42
        assert len(service.requests) == (0 if config else 2)
        with pytest.raises(OSError, match=f"{s3.url}.*writing takes credentials"):
            h5py.File(url, "r+")
    assert not any("authorization" in request.headers for request in s3.requests)


def test_google_names_take_hmac_keys(s3, url):
    with h5py.File(url.replace("s3:", "gs:"), "r+") as file:
        file["b"] = file["a"][()] + 1
        file.flush()
        file.move("b", "c")
        del file["a"]
    assert not any(request.method == "POST" for request in s3.requests)
    with h5py.File(url) as file:
        assert {name: array[()] for name, array in file.items()} == {"c": 43}


def test_google_names_are_anonymous_without_keys_of_its_own(
    s3, url, keyless, configure, monkeypatch
):
    make_public(s3, url)
    configure("[default]\nsso_session = lab\n")
    assert read(url.replace("s3:", "gs:")) == 42
    use_session(monkeypatch, new_session(s3))
    assert read(url.replace("s3:", "gs:")) == 42
    assert tokens_sent(s3) == {None}


def test_the_requester_may_agree_to_pay(s3, url, monkeypatch):
    monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
    assert read(url) == 42
    assert {request.headers["x-amz-request-payer"] for request in s3.requests} == {"requester"}


def test_the_bucket_may_be_named_in_the_host(s3, url, configure, monkeypatch):
    # libcurl itself resolves every name under "localhost" to loopback.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://s3.localhost:{s3.port}")
    configure("[default]\ns3 =\n  addressing_style = virtual\n")
    with h5py.File(url, "r+") as file:
        file.move("a", "b")
        assert file["b"][()] == 42
    hosts = {request.headers["host"] for request in s3.requests}
    assert hosts == {f"{BUCKET}.s3.localhost:{s3.port}"}


def test_a_query_with_a_plus_is_signed_with_every_setting(s3, s3_store, configure, monkeypatch):
    """The connector signs these itself."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://s3.localhost:{s3.port}")
    monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
    configure("[default]\ns3 =\n  addressing_style = virtual\n")
    use_session(monkeypatch, new_session(s3))
    with store_file(s3_store, "w", "consolidated=off") as file:
        file["a+b é/c+d"] = 42
    s3.reset()
    with store_file(s3_store, options="consolidated=off") as file:
        assert list(file["a+b é"]) == ["c+d"]
    listing = next(request for request in s3.requests if "%2B" in request.target.partition("?")[2])
    assert listing.status == 200 and "x-amz-request-payer;" in listing.headers["authorization"]


def test_a_proxy_is_used(s3, url, monkeypatch):
    def relay(request):
        request.target = request.target.removeprefix("http://127.0.0.1:9")
        return s3.forward(request)

    with MockServer(relay) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "none.localhost")
        assert read(url) == 42


@pytest.mark.parametrize(
    "fault",
    [
        refuse(301, "PermanentRedirect", headers={"x-amz-bucket-region": "eu-west-1"}),
        lambda request, forward: Reply(400, b"<Error><Region>eu-west-1</Region></Error>"),
    ],
)
def test_a_wrong_region_is_followed(s3, url, fault):
    s3.inject(fault)
    assert read(url) == 42
    assert "/eu-west-1/s3/" in s3.requests[-1].headers["authorization"]


def test_secrets_reach_no_other_host_error_or_log(s3, url, monkeypatch):
    session = new_session(s3)
    use_session(monkeypatch, session)
    with MockServer(lambda request: Reply()) as other:
        s3.inject(refuse(500, message=f"bad token {session['Token']}"))
        s3.inject(refuse(307, "TemporaryRedirect", headers={"location": other.url}), times=None)
        output = run_python(READ, url, env={"VOL_ZARR_LOG": "1"}, check=False).stderr
    assert "retrying" in output and "redirects are not followed" in output and not other.requests
    assert session["Token"][:40] not in output and session["SecretAccessKey"] not in output
