"""Azurite on loopback, behind the proxy that counts and injects faults.

The proxy also stands for Microsoft Entra and for a machine's managed identity, and takes their
tokens, which Azurite cannot.
"""

import base64
import contextlib
import datetime
import functools
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import adlfs
from azure.storage import blob
from s3_server import BUCKET, Proxy, die_with_parent, refuse
from tokens import Tokens, json_reply

AZURITE = Path(sys.prefix).parent / "azurite/node_modules/azurite/dist/src/blob/main.js"
ACCOUNT = "loopback"
KEY = base64.b64encode(b"loopback-key" * 5 + b"\xfb\xff\xfb\xff").decode()
TENANT, CLIENT, SECRET = "the-tenant", "the-client", "a secret+&="
RESOURCE = "https://storage.azure.com/"


def sas_token(permission="rcwdl", container=BUCKET, hours=6):
    expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=hours)
    return blob.generate_container_sas(
        ACCOUNT, container, KEY, permission=permission, expiry=expiry
    )


class AzureServer(Proxy):
    """It has the containers "test" and "public". `client` goes straight to Azurite."""

    scheme = "az"

    def __init__(self):
        super().__init__()
        self.endpoint = f"{self.url}/{ACCOUNT}"
        self.tokens = Tokens()

    def __enter__(self):
        options = "--blobHost 127.0.0.1 --blobPort 0 --inMemoryPersistence --disableTelemetry"
        # It frees what was replaced only after ten minutes, and would take half of all memory.
        options += " --extentMemoryLimit 2048"
        self.azurite = subprocess.Popen(
            ["node", AZURITE, *options.split(), "--silent", "--skipApiVersionCheck"],
            env={"PATH": os.environ["PATH"], "AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"},
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=die_with_parent,
        )
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.stop_azurite)
            ports = (re.search(r"listens on .*:(\d+)", line) for line in self.azurite.stdout)
            port = next(filter(None, ports), None)
            assert port, f"{AZURITE} did not start; `tools/dev test` installs it"
            self.upstream_port = int(port[1])
            self.client.create_container(BUCKET)
            self.client.create_container("public", public_access="container")
            on_failure.pop_all()
        return super().__enter__()

    def __exit__(self, *exception):
        self.stop_azurite()
        super().__exit__()

    def stop_azurite(self):
        self.azurite.kill()
        self.azurite.communicate()

    @functools.cached_property
    def client(self):
        return blob.BlobServiceClient(
            f"http://127.0.0.1:{self.upstream_port}/{ACCOUNT}",
            {"account_name": ACCOUNT, "account_key": KEY},
            use_env_settings=False,
        )

    def environment(self):
        """Variables that lead a client here and nowhere else. Unset other AZURE_ ones."""
        return {
            "AZURE_STORAGE_CONNECTION_STRING": f"DefaultEndpointsProtocol=http;"
            f"AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint={self.endpoint};",
            "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
            "AZURE_AUTHORITY_HOST": self.url,
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": self.url,
            "no_proxy": "*",
        }

    def forward(self, request):
        path = urlsplit(request.target).path
        if not path.startswith(f"/{ACCOUNT}/"):
            return self.give_token(request, path)
        kind, _, token = request.headers.get("authorization", "").partition(" ")
        if kind != "Bearer":
            return super().forward(request)
        if token not in self.tokens:
            return refuse(401, "InvalidAuthenticationInfo")(request, None)
        sas = sas_token(container=path.split("/")[2])
        target = f"{request.target}{'&' if '?' in request.target else '?'}{sas}"
        headers = {name: text for name, text in request.headers.items() if name != "authorization"}
        return super().forward(type(request)(request.method, target, headers, request.body, 0))

    def give_token(self, request, path):
        if path == f"/{TENANT}/oauth2/v2.0/token" and request.method == "POST":
            form = dict(parse_qsl(request.body.decode()))
            asked = {
                "grant_type": "client_credentials",
                "scope": f"{RESOURCE}.default",
                "client_id": CLIENT,
            }
            assertion = {
                "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                "client_assertion": SECRET,
            }
            if form in (asked | {"client_secret": SECRET}, asked | assertion):
                return self.tokens.give()
            return json_reply(401, error="invalid_client", error_description="AADSTS7000215: No.")
        query = dict(parse_qsl(urlsplit(request.target).query))
        version, header, value = {
            "/metadata/identity/oauth2/token": ("2018-02-01", "metadata", "true"),
            "/app-service": ("2019-08-01", "x-identity-header", SECRET),
            "/machine-learning": ("2017-09-01", "secret", SECRET),
        }.get(path, ("", "", ""))
        client = query.pop("clientid" if header == "secret" else "client_id", CLIENT)
        if query != {"api-version": version, "resource": RESOURCE} or client != CLIENT:
            return json_reply(400, error="invalid_request", error_description="Identity not found")
        if request.headers.get(header) != value:
            return json_reply(401, error="invalid_request")
        return self.tokens.give(as_text=True)


class FileSystem(adlfs.AzureBlobFileSystem):
    """adlfs, but able to read from the end of a blob, as zarr-python does for a shard's index."""

    async def _cat_file(self, path, start=None, end=None, **options):
        if start is not None and start < 0:
            return (await super()._cat_file(path, **options))[start:end]
        return await super()._cat_file(path, start, end, **options)
