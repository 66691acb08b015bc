"""Places to put a file: a disk, a web server and a bucket."""

import re
import uuid
import zlib
from urllib.parse import unquote, urlsplit

from s3_server import BUCKET, MockServer, Reply


def serve_file(path, request):
    """As a web server does, with ranges and an ETag."""
    if not path.is_file():
        return Reply(404)
    content = path.read_bytes()
    headers = {"etag": f'"{zlib.crc32(content)}"'}
    match = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))
    if not match:
        return Reply(200, content, headers)
    first, last = int(match[1]), min(int(match[2]), len(content) - 1)
    if first > last:
        return Reply(416)
    headers["content-range"] = f"bytes {first}-{last}/{len(content)}"
    return Reply(206, content[first : last + 1], headers)


def web_server(directory, serve=serve_file):
    return MockServer(
        lambda request: serve(directory / unquote(urlsplit(request.target).path[1:]), request)
    )


class Disk:
    def __init__(self, directory):
        self.directory = self.base = directory

    def put(self, name, content):
        """Gives the name by which the connector opens it."""
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).write_bytes(content)
        return f"{self.base}/{name}"

    def get(self, name):
        return (self.directory / name).read_bytes()


class Web(Disk):
    def __init__(self, directory, server):
        self.directory, self.server, self.base = directory, server, server.url


class Bucket:
    def __init__(self, server):
        self.server, self.folder = server, uuid.uuid4().hex
        self.base = f"s3://{BUCKET}/{self.folder}"

    def put(self, name, content):
        self.server.client.put_object(Bucket=BUCKET, Key=f"{self.folder}/{name}", Body=content)
        return f"{self.base}/{name}"

    def get(self, name):
        reply = self.server.client.get_object(Bucket=BUCKET, Key=f"{self.folder}/{name}")
        return reply["Body"].read()
