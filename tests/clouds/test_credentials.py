"""Each way to sign in, public data, and what a refusal says."""

import json
import re
import uuid

import google_server
import h5py
import pytest
from azure_server import ACCOUNT, CLIENT, KEY, SECRET, TENANT, sas_token
from harness import run, run_python, store_file
from s3_server import BUCKET, MockServer, Reply, refuse, stall

ERRORS = (OSError, RuntimeError, ValueError)


def create(scheme, bucket=BUCKET):
    url = f"{scheme}://{bucket}/{uuid.uuid4().hex}/a.zarr"
    with h5py.File(url, "w") as file:
        file["a"] = [42]
        file.create_dataset("unwritten", (1,), "i8", fillvalue=7)
    return url


def read(url, options=""):
    with store_file(url, "r", options) as file:
        return [file[name][0] for name in file]


def assert_can_write(url):
    with h5py.File(url, "r+") as file:
        file.move("a", "b")
        file["b"][0] += 1
    assert read(url) == [43, 7]


def refusal(url, options=""):
    with pytest.raises(ERRORS) as caught:
        read(url, options)
    return str(caught.value)


def proofs(server):
    """The kinds of Authorization that the storage service was sent."""
    found = (request for request in server.requests if "zarr" in request.line)
    return {request.headers.get("authorization", "").partition(" ")[0] for request in found}


def token_requests(server):
    return [request for request in server.requests if "zarr" not in request.line]


@pytest.fixture
def configure(monkeypatch):
    """Sets variables, and blanks those that are None."""

    def change(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value or "")

    return change


@pytest.fixture
def leave_azure(azure, configure):
    """Takes the key away, and leaves the endpoint."""

    def leave(**variables):
        configure(
            AZURE_STORAGE_CONNECTION_STRING=None, AZURE_STORAGE_SERVICE_ENDPOINT=azure.endpoint
        )
        configure(**variables)
        azure.reset()

    return leave


@pytest.mark.parametrize(
    "variables",
    [
        {"AZURE_STORAGE_ACCOUNT": ACCOUNT, "AZURE_STORAGE_KEY": KEY},
        {"AZURE_STORAGE_ACCOUNT_NAME": ACCOUNT, "AZURE_STORAGE_ACCOUNT_KEY": f' "{KEY}"\r'},
        {"AZURE_STORAGE_SAS_TOKEN": sas_token()},
        {"AZURE_STORAGE_SAS_TOKEN": f"https://host/{BUCKET}?{sas_token()}"},
    ],
    ids=["cli", "adlfs", "sas", "sas_url"],
)
def test_azure_takes_a_key_or_a_sas_token(leave_azure, variables):
    url = create("az")
    leave_azure(**variables)
    assert_can_write(url.replace(BUCKET, f"{BUCKET}@{ACCOUNT}", 1))


@pytest.mark.parametrize("kind", ["secret", "workload", "instance", "app_service", "ml"])
def test_azure_takes_an_identity_and_renews_its_token(azure, leave_azure, tmp_path, kind):
    (tmp_path / "token").write_text(f"{SECRET}\n")
    variables = {
        "secret": {"AZURE_CLIENT_SECRET": SECRET},
        "workload": {"AZURE_FEDERATED_TOKEN_FILE": str(tmp_path / "token")},
        "instance": {},
        "app_service": {"IDENTITY_ENDPOINT": f"{azure.url}/app-service", "IDENTITY_HEADER": SECRET},
        "ml": {"MSI_ENDPOINT": f"{azure.url}/machine-learning", "MSI_SECRET": SECRET},
    }[kind]
    url = create("az")
    leave_azure(
        AZURE_TOKEN_CREDENTIALS=None, AZURE_TENANT_ID=TENANT, AZURE_CLIENT_ID=CLIENT, **variables
    )
    assert_can_write(url)
    assert proofs(azure) == {"Bearer"} and len(token_requests(azure)) == 1
    with h5py.File(url) as file:
        azure.call(lambda: azure.tokens.clear())
        assert file["b"][0] == 43
    assert len(token_requests(azure)) == 2


def test_public_data_on_azure_needs_no_set_up(azure, leave_azure, configure):
    public, private = create("az", "public"), create("az")
    leave_azure()
    assert read(public) == [42, 7] and not token_requests(azure)
    configure(AZURE_TOKEN_CREDENTIALS="prod", AZURE_CLIENT_ID="unassigned")
    assert read(public) == read(public) == [42, 7]
    assert proofs(azure) == {""} and len(token_requests(azure)) == 1
    both = f"zarr.json.*{azure.url} answered.*unsigned.*AZURE_STORAGE_KEY.*Identity not found"
    assert re.search(both, refusal(private))
    azure.inject(refuse(404, "ResourceNotFound"), "/a/c/0")
    assert "unsigned" in refusal(public)


def test_a_strangers_token_does_not_keep_it_from_public_data(azure, leave_azure):
    public, private = create("az", "public"), create("az")
    leave_azure(AZURE_TENANT_ID=TENANT, AZURE_CLIENT_ID=CLIENT, AZURE_CLIENT_SECRET=SECRET)

    def no_role(request, forward):
        is_signed = "authorization" in request.headers
        fault = refuse(403, "AuthorizationPermissionMismatch")
        return fault(request, forward) if is_signed else forward(request)

    azure.inject(no_role, "zarr", None)
    assert read(public) == [42, 7]
    assert "Storage Blob Data Reader" in refusal(private)
    azure.reset()
    azure.inject(refuse(404, "ResourceNotFound"), "comp=list", None)  # only the blobs are public
    azure.inject(no_role, "zarr", None)
    with store_file(public, "r", "consolidated=off") as file:
        with pytest.raises(ERRORS):
            list(file)
        assert file["a"][0] == 42


@pytest.mark.parametrize(
    "variables, advice",
    [
        ({"AZURE_STORAGE_KEY": f"AAAA{KEY[4:]}"}, "403.*check the account's name, its key"),
        ({"AZURE_STORAGE_KEY": KEY[:-3]}, "not base64"),
        ({"AZURE_STORAGE_SAS_TOKEN": sas_token(hours=-1)}, "403.*has not expired"),
        ({"AZURE_STORAGE_SAS_TOKEN": "sp=rl"}, "needs quotes"),
        ({"AZURE_STORAGE_CONNECTION_STRING": "DefaultEndpointsProtocol=https"}, "needs quotes"),
        ({"AZURE_STORAGE_CONNECTION_STRING": f"AccountName=a;{KEY[:20]}"}, "not NAME=VALUE"),
        ({"AZURE_STORAGE_SERVICE_ENDPOINT": None}, "set AZURE_STORAGE_ACCOUNT"),
        ({"AZURE_CLIENT_SECRET": SECRET, "AZURE_CLIENT_ID": CLIENT}, "AZURE_TENANT_ID is not"),
        (
            {"AZURE_CLIENT_SECRET": KEY, "AZURE_CLIENT_ID": CLIENT, "AZURE_TENANT_ID": TENANT},
            "cannot sign in to Azure.*401.*AADSTS7000215",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_for_azure_are_named_and_not_shown(leave_azure, variables, advice):
    leave_azure(**variables)
    message = refusal(f"az://{BUCKET}/a.zarr")
    assert (
        re.search(advice, message)
        and KEY[4:20] not in message
        and "sig=" not in message.replace("with sig=", "")
    )


def test_a_sas_token_stays_out_of_the_log_and_of_errors(azure, leave_azure):
    url, token = create("az"), sas_token("rl")
    leave_azure(AZURE_STORAGE_SAS_TOKEN=token)
    azure.inject(refuse(500, message=token.replace("&", " ")), "GET")
    code = "import h5py, sys; h5py.File(sys.argv[1], 'r+').move('a', 'b')"
    log = run_python(code, url, env={"VOL_ZARR_LOG": "1"}, check=False).stderr
    assert "rcwdl to write" in log and "retrying" in log and "sig=" not in log


def test_google_takes_a_service_account_a_user_or_the_instance(google, configure, tmp_path):
    (tmp_path / "application_default_credentials.json").write_text(json.dumps(google.user))
    for variables in (
        {},
        {"GOOGLE_APPLICATION_CREDENTIALS": None, "CLOUDSDK_CONFIG": str(tmp_path)},
        {"CLOUDSDK_CONFIG": str(tmp_path / "nothing"), "NO_GCE_CHECK": None},
    ):
        configure(**variables)
        url = create("gs")
        google.reset()
        assert_can_write(url)
        assert proofs(google) == {"Bearer"} and not token_requests(google)
        google.call(lambda: google.tokens.clear())
        assert read(url) == [43, 7]
        assert len(token_requests(google)) == 1
    assert token_requests(google)[0].target == google_server.INSTANCE_PATH


@pytest.mark.parametrize(
    "change, cause",
    [
        (None, "No such file"),
        ({"refresh_token": "revoked"}, "invalid_grant: Token has expired"),
        ({"type": "service_account", "client_email": "a"}, "it has no private_key"),
        ({"type": "service_account", "client_email": "a", "private_key": "-"}, "not an RSA key"),
        ({"type": "external_account"}, 'its type is "external_account"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_public_data_on_google_opens_whatever_the_login(google, configure, tmp_path, change, cause):
    public, private = create("gs", "public"), create("gs")
    if change:
        (tmp_path / "key.json").write_text(json.dumps(google.user | change))
    configure(
        GOOGLE_APPLICATION_CREDENTIALS=str(tmp_path / "key.json"), GOOGLE_CLOUD_QUOTA_PROJECT="lab"
    )
    assert read(public) == [42, 7]
    both = f"zarr.json.*{google.url} answered HTTP 403.*unsigned.*gcloud auth.*key.json.*{cause}"
    assert re.search(both, refusal(private))
    (tmp_path / "key.json").write_text(json.dumps(google.user))
    assert read(private) == [42, 7]


def test_the_instance_is_asked_once_and_only_if_allowed(google, configure):
    public = create("gs", "public")
    configure(
        GOOGLE_APPLICATION_CREDENTIALS=None,
        AWS_ACCESS_KEY_ID="for-minio",
        AWS_SECRET_ACCESS_KEY="x",
    )
    google.reset()
    google.inject(refuse(404), "computeMetadata", None)
    assert read(public) == [42, 7] and not token_requests(google)
    run("h5dump", public, public, env={"NO_GCE_CHECK": ""})
    assert proofs(google) == {""} and len(token_requests(google)) == 1


def test_a_key_in_place_of_its_path_is_not_shown(google, configure):
    configure(GOOGLE_APPLICATION_CREDENTIALS=json.dumps(google.service_account))
    message = refusal(f"gs://{BUCKET}/a.zarr")
    assert "not the path of a file" in message and "PRIVATE" not in message


def test_the_option_anonymous_sends_no_credentials(cloud):
    public, private = create(cloud.scheme, "public"), create(cloud.scheme)
    cloud.reset()
    assert read(public, "anonymous=on") == [42, 7]
    assert "anonymous=on" in refusal(private, "anonymous=on") and proofs(cloud) == {""}


def test_googles_requester_may_agree_to_pay(google, configure):
    url = create("gs")
    google.inject(refuse(400, "UserProjectMissing"), "zarr.json")
    assert "GOOGLE_CLOUD_QUOTA_PROJECT" in refusal(url)
    configure(GOOGLE_CLOUD_QUOTA_PROJECT="lab")
    assert read(url) == [42, 7] and google.requests[-1].headers["x-goog-user-project"] == "lab"


def test_hmac_keys_reach_google_by_the_protocol_of_s3(google, configure):
    url = create("gs")
    configure(
        STORAGE_EMULATOR_HOST=None,
        AWS_ENDPOINT_URL=google.url,
        AWS_ACCESS_KEY_ID=google_server.HMAC_KEY_ID,
        AWS_SECRET_ACCESS_KEY="secret",
    )
    google.reset()
    assert_can_write(url)
    assert proofs(google) == {"AWS4-HMAC-SHA256"}


def test_a_public_bucket_on_google_is_not_read_from_its_cache(google):
    url = create("gs", "public")
    assert read(url) == [42, 7]
    assert_can_write(url)


def test_no_token_for_this_machine_goes_through_a_proxy(azure, google, leave_azure, configure):
    configure(**azure.environment())
    on_azure, on_google = create("az"), create("gs")
    with MockServer(lambda request: Reply(400)) as proxy:
        configure(http_proxy=proxy.url, no_proxy="none.localhost")
        google.call(lambda: google.tokens.clear())
        assert read(on_google) == [42, 7]
        leave_azure(AZURE_TENANT_ID=TENANT, AZURE_CLIENT_ID=CLIENT, AZURE_CLIENT_SECRET=SECRET)
        azure.call(lambda: azure.tokens.clear())
        assert read(on_azure) == [42, 7] and token_requests(azure)
        leave_azure(AZURE_STORAGE_SAS_TOKEN=f"?{sas_token()}")
        assert read(on_azure) == [42, 7]
    assert not proxy.requests


def test_variables_may_keep_the_quotes_of_their_file(azure, google, leave_azure, configure):
    def quoted(**variables):
        return {name: f'"{value}"\r' for name, value in variables.items()}

    configure(**azure.environment())
    on_azure, on_google = create("az"), create("gs")
    leave_azure(
        **quoted(
            AZURE_STORAGE_SERVICE_ENDPOINT=f"{azure.endpoint}/",
            AZURE_AUTHORITY_HOST=f"{azure.url}/",
            AZURE_TENANT_ID=TENANT,
            AZURE_CLIENT_ID=CLIENT,
            AZURE_CLIENT_SECRET=SECRET,
        )
    )
    configure(
        **quoted(
            STORAGE_EMULATOR_HOST=f"{google.url}/", GOOGLE_APPLICATION_CREDENTIALS=google.key_file
        )
    )
    assert read(f"{on_azure}/") == read(f"{on_google}/") == [42, 7]


def test_a_machines_service_that_is_slow_at_first_is_asked_again(google, configure):
    url = create("gs")
    configure(GOOGLE_APPLICATION_CREDENTIALS=None)
    google.inject(stall, "computeMetadata")
    assert "42" in run("h5dump", url, env={"NO_GCE_CHECK": ""}).stdout
