"""A mock of Google Cloud Storage's XML API, its token service and an instance's metadata service.

Google has no emulator, so this follows its documents: "XML API reference", "Request preconditions",
"Perform resumable uploads", "About Cloud Storage objects" and "Using OAuth 2.0 for server to server
applications". What they do not promise is refused.
"""

import base64
import email.utils
import functools
import hashlib
import http.client
import itertools
import json
import os
import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, unquote_to_bytes, urlencode, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import fsspec
import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from s3_server import BUCKET, Proxy, Reply, refuse
from tokens import Tokens, json_reply

EMAIL = "tester@loopback.iam.gserviceaccount.com"
USER = {"client_id": "the-client", "client_secret": "its secret", "refresh_token": "1//a+b"}
HMAC_KEY_ID = "GOOG1ELOOPBACK"
OWNER_TOKEN = "the-owner"
INSTANCE_PATH = "/computeMetadata/v1/instance/service-accounts/default/token"
UPLOAD_QUANTUM = 256 << 10


class Refusal(Exception):
    """A status and a code."""


@dataclass
class Object:
    content: bytes
    generation: int
    time: float = field(default_factory=time.time)

    @functools.cached_property
    def headers(self):
        return {
            "etag": f'"{hashlib.md5(self.content).hexdigest()}"',
            "last-modified": email.utils.formatdate(self.time, usegmt=True),
            "x-goog-generation": self.generation,
        }


@dataclass
class Upload:
    name: str
    generation: str | None
    content: bytearray = field(default_factory=bytearray)
    outcome: Reply | None = None


def xml_reply(root, *members):
    text = f"<?xml version='1.0' encoding='UTF-8'?><{root}>{''.join(members)}</{root}>"
    return Reply(200, text.encode())


def element(name, text):
    return f"<{name}>{escape(str(text))}</{name}>"


def object_name(escaped):
    try:
        name = unquote_to_bytes(escaped).decode()
    except UnicodeDecodeError:
        raise Refusal(400, "InvalidObjectName") from None
    if len(name.encode()) > 1024 or name in (".", "..") or re.search("[\r\n]", name):
        raise Refusal(400, "InvalidObjectName")
    return name


class Bucket:
    page_size = 1000
    generations = itertools.count(1700000000000000, 1009)

    def __init__(self, name):
        self.name, self.objects, self.uploads = name, {}, {}
        self.cache = {}  # of a public bucket, by URL

    def answer(self, request, name, query):
        headers, method = request.headers, request.method
        if method in ("PUT", "POST") and "content-length" not in headers:
            raise Refusal(411, "MissingContentLength")
        if method == "GET" and not name:
            return self.list(query)
        if set(query) == {"upload_id"} and method in ("PUT", "DELETE"):
            return self.go_on(request, name, query["upload_id"])
        if not name or (query and (method != "GET" or set(query) != {"vol-zarr"})):
            raise Refusal(400, "NotImplemented")
        generation = headers.get("x-goog-if-generation-match")
        if method != "PUT" and method != "POST" and name not in self.objects:
            raise Refusal(404, "NoSuchKey")
        self.check(name, generation)
        if method == "GET":
            found = self.objects[name]
            if self.name == "public":
                found = self.cache.setdefault(request.target, found)
            return self.get(found, headers.get("range", ""))
        if method == "DELETE":
            del self.objects[name]
            return Reply(204)
        if source := headers.get("x-goog-copy-source", headers.get("x-amz-copy-source")):
            return self.copy(source, name)
        if method == "PUT":
            return self.put(name, request.body)
        if method != "POST" or headers.get("x-goog-resumable") != "start" or request.body:
            raise Refusal(400, "InvalidArgument")
        self.uploads[upload_id := f"upload-{secrets.token_urlsafe()}"] = Upload(name, generation)
        location = f"http://{headers['host']}{request.target}?upload_id={upload_id}"
        return Reply(201, headers={"location": location})

    def check(self, name, generation):
        if generation is None:
            return
        if not generation.isdigit():
            raise Refusal(400, "InvalidArgument")
        if int(generation) != (self.objects[name].generation if name in self.objects else 0):
            raise Refusal(412, "PreconditionFailed")

    def get(self, found, wanted):
        size, match = len(found.content), re.fullmatch(r"bytes=(\d*)-(\d*)", wanted)
        if not match:
            return Reply(200, found.content, dict(found.headers))
        first = int(match[1]) if match[1] else max(size - int(match[2]), 0)
        end = min(int(match[2]) + 1, size) if match[1] and match[2] else size
        if first >= end:
            raise Refusal(416, "InvalidRange")
        span = {"content-range": f"bytes {first}-{end - 1}/{size}"}
        return Reply(206, found.content[first:end], found.headers | span)

    def put(self, name, content):
        self.objects[name] = Object(content, next(self.generations))
        return Reply(200, headers=dict(self.objects[name].headers))

    def copy(self, source, name):
        bucket, _, key = source.removeprefix("/").partition("/")
        if bucket != self.name or object_name(key) not in self.objects:
            raise Refusal(404, "NoSuchKey")
        etag = self.put(name, self.objects[object_name(key)].content).headers["etag"]
        return xml_reply("CopyObjectResult", element("ETag", etag))

    def go_on(self, request, name, upload_id):
        upload = self.uploads.get(upload_id)
        if not upload or upload.name != name:
            raise Refusal(404, "NoSuchUpload")
        if request.method == "DELETE":
            del self.uploads[upload_id]
            return Reply(499)
        if upload.outcome:
            return upload.outcome
        match = re.fullmatch(
            r"bytes (\d+)-(\d+)/(\d+|\*)", request.headers.get("content-range", "")
        )
        if not match:
            raise Refusal(400, "InvalidArgument")
        first, end, kept = int(match[1]), int(match[2]) + 1, len(upload.content)
        is_last = match[3] == str(end)
        if (
            first > kept
            or end - first != len(request.body)
            or (end % UPLOAD_QUANTUM and not is_last)
        ):
            raise Refusal(400, "InvalidArgument")
        upload.content += request.body[kept - first :]
        if not is_last:
            return Reply(308, headers={"range": f"bytes=0-{len(upload.content) - 1}"})
        self.check(name, upload.generation)
        upload.outcome = self.put(name, bytes(upload.content))
        upload.content.clear()
        return upload.outcome

    def list(self, query):
        known = {"list-type", "encoding-type", "prefix", "delimiter", "continuation-token"}
        if (
            query.get("list-type") != "2"
            or query.get("encoding-type") != "url"
            or set(query) - known
        ):
            raise Refusal(400, "InvalidArgument")
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        after = base64.b64decode(query.get("continuation-token", ""), validate=True).decode()
        entries = {}
        for name, found in self.objects.items():
            if name.startswith(prefix):
                end = name.find(delimiter, len(prefix)) + 1 if delimiter else 0
                entries[name[:end] or name] = None if end else found
        names = sorted(name for name in entries if name > after)
        members = [element("EncodingType", "url")]
        for name in names[: self.page_size]:
            if found := entries[name]:
                facts = {
                    "Key": quote(name),
                    "ETag": found.headers["etag"],
                    "Size": len(found.content),
                }
                members += ["<Contents>", *itertools.starmap(element, facts.items()), "</Contents>"]
            else:
                members.append(f"<CommonPrefixes>{element('Prefix', quote(name))}</CommonPrefixes>")
        if is_truncated := len(names) > self.page_size:
            token = base64.b64encode(names[self.page_size - 1].encode()).decode()
            members.append(element("NextContinuationToken", token))
        return xml_reply(
            "ListBucketResult", element("IsTruncated", str(is_truncated).lower()), *members
        )


class GoogleServer(Proxy):
    """It has the buckets "test" and "public". Anyone may read the second."""

    scheme = "gs"

    def __init__(self, directory):
        super().__init__()
        self.buckets = {name: Bucket(name) for name in (BUCKET, "public")}
        self.buckets_lock = threading.Lock()
        self.tokens = Tokens()
        self.key = rsa.generate_private_key(65537, 2048)
        pem = self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        self.service_account = {
            "type": "service_account",
            "client_email": EMAIL,
            "private_key_id": "1",
            "private_key": pem.decode(),
            "token_uri": f"{self.url}/token",
        }
        self.user = {"type": "authorized_user", "token_uri": f"{self.url}/token", **USER}
        self.key_file = directory / "service-account.json"
        self.key_file.write_text(json.dumps(self.service_account))

    def environment(self):
        """Variables that lead a client here and nowhere else."""
        return {
            "STORAGE_EMULATOR_HOST": self.url,
            "GOOGLE_APPLICATION_CREDENTIALS": str(self.key_file),
            "CLOUDSDK_CONFIG": os.devnull,
            "GCE_METADATA_HOST": f"127.0.0.1:{self.port}",
            "NO_GCE_CHECK": "true",
            "no_proxy": "*",
        }

    def forward(self, request):
        target = urlsplit(request.target)
        if target.path == "/token":
            return self.exchange(dict(parse_qsl(request.body.decode())))
        if target.path == INSTANCE_PATH:
            is_meant = request.headers.get("metadata-flavor") == "Google"
            return self.tokens.give() if is_meant else Reply(403)
        bucket, _, name = target.path[1:].partition("/")
        query = dict(parse_qsl(target.query, keep_blank_values=True))
        try:
            if bucket not in self.buckets:
                raise Refusal(404, "NoSuchBucket")
            self.authorize(request, bucket)
            with self.buckets_lock:
                reply = self.buckets[bucket].answer(request, object_name(name), query)
        except Refusal as refusal:
            reply = refuse(*refusal.args, message="The mock refuses.")(request, None)
        reply.headers["date"] = email.utils.formatdate(usegmt=True)
        return reply

    def authorize(self, request, bucket):
        kind, _, proof = request.headers.get("authorization", "").partition(" ")
        by_s3 = kind == "AWS4-HMAC-SHA256"
        if any(name.startswith("x-goog-" if by_s3 else "x-amz-") for name in request.headers):
            raise Refusal(400, "ExcessHeaderValues")
        # S3's conditions are for reads. With S3's signature, a write's are ignored.
        if (
            request.method != "GET"
            and not by_s3
            and {"if-match", "if-none-match"} & {*request.headers}
        ):
            raise Refusal(400, "NotImplemented")
        if by_s3 and not proof.startswith(f"Credential={HMAC_KEY_ID}/"):
            raise Refusal(403, "InvalidAccessKeyId")
        if kind and not by_s3 and (kind != "Bearer" or proof not in self.tokens | {OWNER_TOKEN}):
            raise Refusal(401, "AuthenticationRequired")
        if not kind and "x-goog-user-project" in request.headers:
            raise Refusal(403, "UserProjectAccessDenied")
        if not kind and (bucket, request.method) != ("public", "GET"):
            raise Refusal(403, "AccessDenied")

    def exchange(self, form):
        if form == {"grant_type": "refresh_token", **USER}:
            return self.tokens.give()
        if form.get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer":
            return json_reply(400, error="invalid_grant", error_description="Token has expired.")
        try:
            claims = jwt.decode(
                form["assertion"],
                self.key.public_key(),
                ["RS256"],
                {"require": ["iat", "exp", "scope"]},
                audience="https://oauth2.googleapis.com/token",
                issuer=EMAIL,
            )
        except jwt.InvalidTokenError as error:
            return json_reply(400, error="invalid_grant", error_description=str(error))
        if claims["exp"] - claims["iat"] > 3600 or "=" in form["assertion"]:
            return json_reply(400, error="invalid_grant")
        if claims["scope"] != "https://www.googleapis.com/auth/devstorage.read_write":
            return json_reply(400, error="invalid_scope")
        return self.tokens.give()


class MockFileSystem(fsspec.AbstractFileSystem):
    """Lets zarr-python reach the mock. gcsfs cannot, since it speaks Google's JSON API."""

    protocol = "gs"

    def ask(self, method, path, body=None, query=""):
        host = urlsplit(os.environ["STORAGE_EMULATOR_HOST"]).netloc
        connection = http.client.HTTPConnection(host)
        target = f"/{quote(self._strip_protocol(path))}{query}"
        connection.request(method, target, body, {"authorization": f"Bearer {OWNER_TOKEN}"})
        reply = connection.getresponse()
        content = reply.read()
        connection.close()
        if reply.status == 404:
            raise FileNotFoundError(path)
        assert reply.status < 300, content
        return content

    def cat_file(self, path, start=None, end=None, **options):
        return self.ask("GET", path)[start:end]

    def pipe_file(self, path, value, **options):
        self.ask("PUT", path, bytes(value))

    def rm_file(self, path):
        if self.isfile(path):
            self.ask("DELETE", path)

    def info(self, path, **options):
        path = self._strip_protocol(path)
        try:
            return {"name": path, "type": "file", "size": len(self.cat_file(path))}
        except FileNotFoundError:
            self.ls(path)
            return {"name": path, "type": "directory", "size": 0}

    def ls(self, path, detail=True, **options):
        bucket, _, prefix = f"{self._strip_protocol(path)}/".partition("/")
        query = {"list-type": 2, "encoding-type": "url", "delimiter": "/", "prefix": prefix}
        entries, token = [], ""
        while token is not None:
            text = urlencode(query | {"continuation-token": token})
            page = ElementTree.fromstring(self.ask("GET", bucket, query=f"?{text}"))
            for item in page.findall("Contents") + page.findall("CommonPrefixes"):
                name = f"{bucket}/{unquote(item[0].text)}".removesuffix("/")
                kind = "file" if item.tag == "Contents" else "directory"
                entries.append({"name": name, "type": kind, "size": int(item.findtext("Size", 0))})
            token = page.findtext("NextContinuationToken")
        if not entries:
            raise FileNotFoundError(path)
        return entries if detail else [entry["name"] for entry in entries]
