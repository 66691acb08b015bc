"""Writes Icechunk repositories, from the specification, for what no public one has."""

import json
import os
import struct
from dataclasses import dataclass, field

from backports import zstd

BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
SNAPSHOT, MANIFEST, REPO = 1, 2, 6
HEADER_SIZE = 39


@dataclass
class Vector:
    """Of numbers or structs, already packed. Any list is a vector of tables."""

    data: bytes
    count: int


class Inline(bytes):
    """A number or struct in its table. Any other bytes are a vector."""


def number(form, value):
    return Inline(struct.pack(f"<{form}", value))


def flatbuffer(root):
    """A table is a dict by field number. Parents come first, so that offsets lead forwards."""
    out, vtables = bytearray(4), {}

    def add_table(table):
        fields = {at: value for at, value in table.items() if value is not None}
        offsets, body, children = [0] * (max(fields, default=-1) + 1), bytearray(4), []
        sizes = {at: len(value) if type(value) is Inline else 4 for at, value in fields.items()}
        for at in sorted(fields, key=lambda at: (sizes[at] < 4, sizes[at] != 8)):
            offsets[at] = len(body)
            if type(fields[at]) is not Inline:
                children.append((len(body), fields[at]))
            body += fields[at] if type(fields[at]) is Inline else bytes(4)
        vtable = struct.pack(f"<{len(offsets) + 2}H", 4 + 2 * len(offsets), len(body), *offsets)
        if vtable not in vtables:
            vtables[vtable] = len(out)
            out.extend(vtable)
        out.extend(bytes((4 - len(out)) % (8 if 8 in sizes.values() else 4)))
        start = len(out)
        struct.pack_into("<i", body, 0, start - vtables[vtable])
        out.extend(body)
        for at, child in children:
            link(start + at, child)
        return start

    def add_vector(value):
        if isinstance(value, str):
            value = Vector(value.encode() + b"\0", len(value.encode()))
        elif isinstance(value, bytes):
            value = Vector(value, len(value))
        start = len(out)
        if isinstance(value, Vector):
            out.extend(struct.pack("<I", value.count) + value.data)
            return start
        out.extend(struct.pack("<I", len(value)) + bytes(4 * len(value)))
        for at, item in enumerate(value):
            link(start + 4 + 4 * at, item)
        return start

    def link(at, value):
        out.extend(bytes(-len(out) % 4))
        start = (add_table if isinstance(value, dict) else add_vector)(value)
        struct.pack_into("<I", out, at, start - at)

    link(0, root)
    return bytes(out)


def flexbuffer(root):
    """Of dicts, texts and None, with every number in four bytes."""
    out = bytearray()

    def back(start):
        out.extend(struct.pack("<I", len(out) - start if start else 0))

    def add(value):
        """Gives where it starts, and its type."""
        if value is None:
            return 0, 2
        if isinstance(value, str):
            out.extend(struct.pack("<I", len(value.encode())) + value.encode() + b"\0")
            return len(out) - len(value.encode()) - 1, 5 << 2 | 2
        keys = [add(key)[0] for key in sorted(value)]
        members = [add(value[key]) for key in sorted(value)]
        out.extend(struct.pack("<I", len(keys)))
        keys_start = len(out)
        for key in keys:
            back(key)
        back(keys_start)
        out.extend(struct.pack("<II", 4, len(keys)))
        start = len(out)
        for member, _ in members:
            back(member)
        out.extend(kind for _, kind in members)
        return start, 9 << 2 | 2

    start, kind = add(root)
    back(start)
    return bytes(out) + bytes([kind, 4])


def spell(identifier):
    bits = int.from_bytes(identifier) << 4
    return "".join(BASE32[bits >> shift & 31] for shift in range(95, -1, -5))


def pack_file(kind, payload, version=2, compressed=True):
    header = "ICE🧊CHUNK".encode() + b"tests".ljust(24) + bytes([version, kind, compressed])
    if not compressed:
        return header + payload
    compressor = zstd.ZstdCompressor(1)
    return header + compressor.compress(payload) + compressor.flush()


def unpack_file(content):
    return zstd.decompress(content[HEADER_SIZE:]) if content[38] else content[HEADER_SIZE:]


@dataclass
class Native:
    data: bytes


@dataclass
class Virtual:
    location: str
    offset: int
    length: int
    etag: str | None = None
    modified: int = 0


@dataclass
class Array:
    """`chunks` maps an index to a Native, a Virtual, or inline bytes. Each manifest has `split`
    chunks of the first axis."""

    shape: tuple
    chunk_shape: tuple
    chunks: dict
    dtype: str = "int32"
    split: int = 2**31
    more: dict = field(default_factory=dict)

    def document(self):
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": -1,
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
            "dimension_names": [f"n{length}" for length in self.shape],
        } | self.more


class Repository:
    """`put(key, content)` stores a file. Locations are compressed where a manifest has 1,000."""

    def __init__(self, put, version=2, containers=None, compressed=True):
        self.put, self.version, self.compressed = put, version, compressed
        self.containers = containers or {}
        self.snapshots, self.branches, self.tags = [], {}, {}

    def put_file(self, key, kind, root):
        self.put(key, pack_file(kind, flatbuffer(root), self.version, self.compressed))

    def chunk_ref(self, index, chunk, pack_location, native):
        ref = {0: Vector(struct.pack(f"<{len(index)}I", *index), len(index))}
        if isinstance(chunk, bytes):
            return ref | {1: chunk}
        if isinstance(chunk, Native):
            identifier, content = native
            content += chunk.data
            offset, length = len(content) - len(chunk.data), len(chunk.data)
            return ref | {2: number("Q", offset), 3: number("Q", length), 4: Inline(identifier)}
        ref |= {2: number("Q", chunk.offset), 3: number("Q", chunk.length), 6: chunk.etag}
        ref |= {7: number("I", chunk.modified) if chunk.modified else None}
        return ref | ({8: pack_location(chunk.location)} if pack_location else {5: chunk.location})

    def write_manifest(self, node, chunks):
        identifier, native = os.urandom(12), (os.urandom(12), bytearray())
        locations = [c.location.encode() for c in chunks.values() if isinstance(c, Virtual)]
        dictionary = pack_location = None
        if self.version == 2 and len(locations) >= 1000:
            dictionary = zstd.train_dict(locations[:1000], 2048)
            compressor = zstd.ZstdCompressor(zstd_dict=dictionary)

            def pack_location(location):
                return compressor.compress(location.encode(), compressor.FLUSH_FRAME)

        refs = [self.chunk_ref(at, chunks[at], pack_location, native) for at in sorted(chunks)]
        manifest = {0: Inline(identifier), 1: [{0: Inline(node), 1: refs}]}
        manifest[2] = dictionary.dict_content if dictionary else None
        self.put_file(f"manifests/{spell(identifier)}", MANIFEST, manifest)
        if native[1]:
            self.put(f"chunks/{spell(native[0])}", bytes(native[1]))
        extents = [end for axis in zip(*chunks, strict=True) for end in (min(axis), max(axis) + 1)]
        packed = struct.pack(f"<{len(extents)}I", *extents)
        return {0: Inline(identifier), 1: Vector(packed, len(extents) // 2)}

    def write_node(self, path, content):
        node = os.urandom(8)
        if not isinstance(content, Array):
            document = {"zarr_format": 3, "node_type": "group"} | content
            return {0: Inline(node), 1: path, 2: json.dumps(document), 3: number("B", 2), 4: {}}
        parts = {}
        for index, chunk in content.chunks.items():
            parts.setdefault(index[0] // content.split if index else 0, {})[index] = chunk
        grid = list(zip(content.shape, content.chunk_shape, strict=True))
        data = {0: Vector(b"", 0), 2: [self.write_manifest(node, part) for part in parts.values()]}
        if self.version == 1:
            data[0] = Vector(b"".join(struct.pack("<QQ", *axis) for axis in grid), len(grid))
        else:
            data[3] = [{0: number("Q", n), 1: number("I", -(-n // side))} for n, side in grid]
        document = json.dumps(content.document())
        return {0: Inline(node), 1: path, 2: document, 3: number("B", 1), 4: data}

    def commit(self, nodes, branch="main", tag=None):
        """`nodes` maps a path to an Array, or to members of a group's document. Gives the ID."""
        identifier = os.urandom(12)
        tables = [self.write_node(path, content) for path, content in ({"/": {}} | nodes).items()]
        snapshot = {0: Inline(identifier), 2: tables, 4: "a commit", 5: [], 6: Vector(b"", 0)}
        self.put_file(f"snapshots/{spell(identifier)}", SNAPSHOT, snapshot)
        self.snapshots = sorted([*self.snapshots, identifier])
        self.branches[branch] = identifier
        self.tags |= {tag: identifier} if tag else {}
        self.write_entry()
        return spell(identifier)

    def write_entry(self, status=None):
        if self.version == 1:
            for kind, refs in {"branch": self.branches, "tag": self.tags}.items():
                for name, identifier in refs.items():
                    content = json.dumps({"snapshot": spell(identifier)}).encode()
                    self.put(f"refs/{kind}.{name}/ref.json", content)
            return
        tags, branches = (
            [{0: name, 1: number("I", self.snapshots.index(refs[name]))} for name in sorted(refs)]
            for refs in (self.tags, self.branches)
        )
        infos = [{0: Inline(each), 1: number("i", -1), 3: "a commit"} for each in self.snapshots]
        containers = {each["url_prefix"]: each for each in self.containers}
        repo = {0: number("B", 2), 1: tags, 2: branches, 3: [], 4: infos, 5: status or {}, 7: []}
        repo[9] = flexbuffer({"caching": None, "virtual_chunk_containers": containers})
        self.put_file("repo", REPO, repo)
