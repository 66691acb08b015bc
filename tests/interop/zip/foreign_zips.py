"""Zip archives as other programs make them, and the places that they are read from."""

import io
import re
import shutil
import uuid
import zipfile
import zlib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import h5py
import numpy as np
import pytest
import zarr
from s3_server import BUCKET, MockServer, Reply
from stores import keys_of

# Large enough that opening an archive does not fetch all of it.
GRID = np.random.default_rng(0).integers(1 << 60, size=(16, 4096))
ODD_NAME = "Größe à 2 m/a b+c%20"

quiet = pytest.mark.filterwarnings(
    "ignore:Consolidated metadata is currently not part", "ignore:Duplicate name"
)


def write_tree(store, zarr_format=3):
    root = zarr.create_group(store, zarr_format=zarr_format, attributes={"title": "é"})
    root.create_array("g/grid", data=GRID, chunks=(4, 4096), attributes={"units": "m"})
    root.create_array(ODD_NAME, data=np.arange(5))
    root.create_array("unwritten", shape=(3,), dtype="i4", fill_value=7)
    return root


def assert_holds_tree(name):
    with h5py.File(name) as file:
        assert list(file) == ["Größe à 2 m", "g", "unwritten"]
        assert dict(file.attrs) == {"title": "é"}
        assert dict(file["g/grid"].attrs) == {"units": "m"}
        assert np.array_equal(file["g/grid"][5, 7:9], GRID[5, 7:9])
        assert np.array_equal(file["g/grid"], GRID)
        assert list(file[ODD_NAME]) == [0, 1, 2, 3, 4]
        assert list(file["unwritten"]) == [7, 7, 7]


def files_in(directory):
    return dict(keys_of(directory))


class Pipe(io.BytesIO):
    """zipfile cannot go back here, so it puts each entry's sizes after its data."""

    def seek(self, *where):
        raise OSError


def zipped(keys, method=zipfile.ZIP_STORED, comment=b"", stream=None, zip64=False):
    output = (stream or io.BytesIO)()
    with zipfile.ZipFile(output, "w", method) as archive:
        archive.comment = comment
        for key, content in keys.items():
            with archive.open(key, "w", force_zip64=zip64) as entry:
                entry.write(content)
    return output.getvalue()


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


def with_top_folder(directory):
    archive = shutil.make_archive(f"{directory}-made", "zip", directory.parent, directory.name)
    return Path(archive).read_bytes()
