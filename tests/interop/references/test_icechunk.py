"""Icechunk repositories: the makers' own, and ones written here from the specification."""

import json
import os
import shutil
from pathlib import Path

import h5zarr
import numpy as np
import pytest
from harness import run, store_file
from places import serve_file, web_server
from references import put_references, read
from repositories import (
    HEADER_SIZE,
    Array,
    Native,
    Repository,
    Virtual,
    number,
    unpack_file,
)
from s3_server import BUCKET, Reply, refuse
from stores import read_group

VALUES = np.arange(4000, dtype="<i4").reshape(40, 100)
ROW = VALUES[0].nbytes


def repository_at(place, name="a", **options):
    return Repository(lambda key, content: place.put(f"{name}/{key}", content), **options)


def rows(make, count=40, **options):
    return Array((count, 100), (1, 100), {(i, 0): make(i) for i in range(count)}, **options)


def virtual_rows(location, **checksum):
    return rows(lambda i: Virtual(location, i * ROW, ROW, **checksum))


def scalar(value):
    return Array((), (), {(): np.int32(value).tobytes()})


def gets(server, part=""):
    return [request for request in server.requests if part in request.target]


@pytest.fixture
def makers(corpus, site, s3):
    """Copies of the makers' repositories. The bucket that they name is made on our own server."""
    shutil.copytree(corpus / "icechunk", site, dirs_exist_ok=True)
    if "testbucket" not in [bucket["Name"] for bucket in s3.client.list_buckets()["Buckets"]]:
        s3.client.create_bucket(Bucket="testbucket")
    chunk = next((site / "test-repo-v2" / "chunks").iterdir()).read_bytes()
    s3.client.put_object(Bucket="testbucket", Key="can_read_old/chunk-1", Body=chunk)
    return site


@pytest.mark.parametrize("name", ["test-repo-v1", "test-repo-v2"])
def test_the_makers_branches_and_tags_have_their_values(makers, place, name):
    for path in [path for path in (makers / name).rglob("*") if path.is_file()]:
        place.put(str(path.relative_to(makers)), path.read_bytes() or b" ")
    url, allow = f"{place.base}/{name}", "allow=s3://testbucket/can_read_old"
    for version, last, has_inner in [
        ("", 84, False),
        ("version=main", 84, False),
        ("version=my-branch", 8, True),
        ("version=it works!", 8, False),
        ("version='it also works!'", 8, True),
    ]:
        with store_file(url, options=f"{version} {allow}") as file:
            assert file["group1/small_chunks"][:].tolist() == [84, 84, 84, 84, last]
            assert np.array_equal(file["group1/big_chunks"], np.full((10, 10), 42))
            assert file["group1"].attrs["this"] == "is a nice group"
            assert list(file) == ["group1", "group2"][: 1 + has_inner]
            assert not has_inner or np.isnan(file["group2/group3/group4/group5/inner"]).all()
    for version in ["deleted", "none", "../branch.main"]:
        with pytest.raises((OSError, ValueError), match=f'no branch, tag or snapshot "{version}"'):
            store_file(url, options=f"version={version}")


@pytest.mark.parametrize("name", ["test-repo-v1", "test-repo-v2", "split-repo-v2"])
def test_ncdump_reads_each_of_the_makers_snapshots(makers, name):
    run("h5zarr", "link", makers / name, makers / "a.nc")
    texts = {
        run("ncdump", makers / "a.nc", connector=f"zarr version={id} allow=s3://testbucket").stdout
        for id in os.listdir(makers / name / "snapshots")
    }
    wanted = ["14, " * 9, "3, " * 4] if "split" in name else ["42, " * 9, "84, 84, 84, 84, 84 ;"]
    assert any(all(part in text for part in wanted) for text in texts)
    assert "netcdf a {\n}\n" in texts


def test_the_makers_split_manifests_have_their_values(makers):
    with store_file(makers / "split-repo-v2") as file:
        assert (file["group1/split"][...] == 14).all()
        assert (file["group1/small_chunks"][...] == 3).all()


@pytest.mark.parametrize("version", [1, 2])
def test_inline_native_and_virtual_chunks_make_one_array(place, version):
    source = place.put("the source.bin", VALUES.tobytes()).replace(" ", "%20")
    source = source if "://" in source else f"file://{source}"
    kinds = [
        lambda i: VALUES[i].tobytes(),
        lambda i: Native(VALUES[i].tobytes()),
        lambda i: Virtual(source, i * ROW, ROW),
    ]
    array = rows(lambda i: kinds[i % 3](i), split=7)
    del array.chunks[5, 0]
    early_scalar = Array((), (), {(0,): np.int32(8).tobytes()})
    nodes = {"/x": array, "/g/s": scalar(7), "/g-": early_scalar, "/g": {"attributes": {"a": 1}}}
    repository_at(place, version=version, compressed=version == 2).commit(nodes)
    with store_file(f"{place.base}/a", options=f"allow={place.base}") as file:
        assert np.array_equal(file["x"], np.where(np.arange(40)[:, None] == 5, -1, VALUES))
        assert file["x"].id.get_num_chunks() == 39
        assert (file["g/s"][()], file["g-"][()], file["g"].attrs["a"]) == (7, 8, 1)
        assert list(file["g"]) == ["s"]


def test_the_python_package_takes_a_name_with_blanks(disk):
    repository = repository_at(disk)
    repository.commit({"/x": scalar(1)}, tag="the first")
    repository.commit({"/x": scalar(2)})
    with h5zarr.File(disk.base / "a", version="the first", threads=2) as file:
        assert file["x"][()] == 1


def test_a_migrated_repository_has_files_of_both_versions(disk):
    repository = repository_at(disk, version=1)
    old = repository.commit({"/x": scalar(1)}, tag="old")
    repository.version = 2
    repository.commit({"/x": scalar(2)})
    for options, value in {"": 2, "version=old": 1, f"version={old}": 1}.items():
        assert read(disk.base / "a", options=options) == value


def test_a_sharded_array_is_read_through_its_index(disk):
    sharding = {"chunk_shape": [1, 100], "codecs": Array((), (), {}).document()["codecs"]}
    sharding["index_codecs"] = sharding["codecs"]
    shard = VALUES.tobytes() + np.array([(i * ROW, ROW) for i in range(40)], "<u8").tobytes()
    codecs = {"codecs": [{"name": "sharding_indexed", "configuration": sharding}]}
    chunks = {(0, 0): Native(bytes(len(shard))), (1, 0): Native(shard)}
    repository_at(disk).commit({"/x": Array((80, 100), (40, 100), chunks, more=codecs)})
    assert np.array_equal(read(disk.base / "a", selection=np.s_[43:47]), VALUES[3:7])


def test_stale_consolidated_metadata_is_passed_over(bucket):
    stale = {"kind": "inline", "must_understand": False, "metadata": {}}
    repository_at(bucket).commit({"/": {"consolidated_metadata": stale}, "/x": scalar(3)})
    with store_file(f"{bucket.base}/a") as file:
        assert list(file) == ["x"]


def test_compressed_locations_and_named_containers_lead_to_their_sources(disk):
    for i in range(3):
        disk.put(f"data/part-{i}.bin", np.arange(i, 1200, 3, dtype="<i4").tobytes())
    containers = [
        {"name": None, "url_prefix": "file:///elsewhere/"},
        {"name": "mine", "url_prefix": f"file://{disk.base}/data/"},
    ]
    starts = [f"file://{disk.base}/data", "vcc://mine"]
    chunks = {
        (i,): Virtual(f"{starts[i % 2]}/part-{i % 3}.bin", i // 3 * 4, 4) for i in range(1200)
    }
    unknown = Array((), (), {(): Virtual("vcc://other/part-0.bin", 0, 4)})
    repository_at(disk, containers=containers).commit(
        {"/x": Array((1200,), (1,), chunks), "/y": unknown}
    )
    options = f"allow={disk.base}/data"
    assert np.array_equal(read(disk.base / "a", options=options), np.arange(1200))
    with pytest.raises(OSError, match='container "other"'):
        read(disk.base / "a", "y", options)


def test_an_open_file_keeps_its_snapshot_and_a_new_open_sees_the_commit(place):
    repository, name = repository_at(place), f"{place.base}/a"
    repository.commit({"/x": scalar(1)}, tag="first")
    with store_file(name) as before:
        repository.commit({"/x": scalar(2), "/y": scalar(3)})
        assert [read(name), read(name, options="version=first")] == [2, 1]
        assert (list(before), before["x"][()]) == (["x"], 1)


@pytest.mark.parametrize("version", [1, 2])
def test_an_open_costs_five_requests_at_most(remote, version):
    nodes = {f"/g{i}": {} for i in range(3)} | {f"/g{i % 3}/x{i}": scalar(i) for i in range(6)}
    id = repository_at(remote, "a.zarr", version=version).commit(nodes, tag="t")
    for options in ["", "version=main", "version=t", f"version={id}"]:
        before, names = len(remote.server.requests), []
        with store_file(f"{remote.base}/a.zarr", options=options) as file:
            file.visititems(lambda name, node, names=names: names.append((name, dict(node.attrs))))
        assert len(names) == 9
        assert len(remote.server.requests[before:]) <= 5, options


def test_a_store_in_a_bucket_pays_nothing_for_the_search(bucket):
    bucket.put("a.zarr/.zgroup", b'{"zarr_format": 2}')
    store_file(f"{bucket.base}/a.zarr").close()
    assert len(bucket.server.requests) == 5


def test_a_search_that_fails_hides_no_store_and_no_damage(disk):
    def serve(path, request):
        return Reply(400) if request.target == "/a/repo" else serve_file(path, request)

    disk.put("a/.zgroup", b'{"zarr_format": 2}')
    repository_at(disk, "b").commit({"/x": scalar(1)})
    disk.put("b/repo", disk.get("b/repo")[:-5])
    with web_server(disk.base, serve) as server:
        store_file(f"{server.url}/a").close()
        with pytest.raises(OSError, match="b/repo: it is cut short"):
            store_file(f"{server.url}/b")


def test_a_repository_opens_in_a_bucket_that_hides_missing_keys(bucket, s3):
    repository_at(bucket).commit({"/x": scalar(4)})
    s3.inject(refuse(403, "AccessDenied"), r"/a(/zarr.json|/\.z\w+|/refs/.*)?$|list-type", None)
    assert read(f"{bucket.base}/a") == 4


def test_only_the_manifests_of_a_selection_are_fetched_and_each_once(bucket, s3):
    repository_at(bucket).commit({"/x": rows(lambda i: Native(VALUES[i].tobytes()), split=4)})
    with store_file(f"{bucket.base}/a") as file:
        assert not gets(s3, "manifests/")
        assert np.array_equal(file["x"][10:14], VALUES[10:14])
        assert len(gets(s3, "manifests/")) == len(gets(s3, "chunks/")) == 2
        s3.require_overlap("manifests/", 8)
        assert np.array_equal(file["x"], VALUES)
    assert len(gets(s3, "manifests/")) == len(gets(s3, "chunks/")) - 2 == 10


def test_a_read_may_cross_more_manifests_than_load_at_once(disk):
    repository_at(disk).commit({"/x": rows(lambda i: VALUES[i].tobytes(), split=1)})
    for threads in [1, 4]:
        assert np.array_equal(read(disk.base / "a", options=f"threads={threads}"), VALUES)


def test_a_source_with_another_etag_is_an_error(place):
    source = place.put("source", VALUES.tobytes())
    if source.startswith("s3"):
        key = f"{place.folder}/source"
        etag = place.server.client.head_object(Bucket=BUCKET, Key=key)["ETag"]
    elif source.startswith("http"):
        etag = serve_file(place.directory / "source", Reply()).headers["etag"].strip('"')
    else:
        inode = os.stat(source)
        etag = f"{inode.st_ino:x}-{inode.st_mtime_ns // 1000:x}-{inode.st_size:x}"
    repository_at(place).commit({"/x": virtual_rows(source, etag=etag)})
    name, options = f"{place.base}/a", f"allow={place.base}"
    assert np.array_equal(read(name, options=options), VALUES)
    place.put("source", (VALUES + 1).tobytes() + b"more")
    with pytest.raises(OSError, match="source .*/source has changed since it was referenced"):
        read(name, options=options)


def test_an_etag_counts_where_objects_have_generations(disk, monkeypatch):
    def serve_as_google(path, request):
        reply = serve_file(path, request)
        return Reply(reply.status, reply.body, reply.headers | {"x-goog-generation": "7"})

    etag = serve_file(Path(disk.put("b/source", VALUES.tobytes())), Reply()).headers["etag"]
    arrays = {"/x": virtual_rows("gcs://b/source", etag=etag)}
    repository_at(disk).commit(arrays | {"/y": virtual_rows("gs://b/source", etag="7")})
    with web_server(disk.base, serve_as_google) as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        assert np.array_equal(read(disk.base / "a", "x", "allow=gs://b anonymous=on"), VALUES)
        with pytest.raises(OSError, match="another ETag"):
            read(disk.base / "a", "y", "allow=gs://b anonymous=on")


def test_a_source_with_a_later_time_is_an_error(place):
    source = place.put("source", VALUES.tobytes())
    arrays = {
        "/x": virtual_rows(source, modified=2**32 - 1),
        "/y": virtual_rows(source, modified=9),
    }
    repository_at(place).commit(arrays)
    name, options = f"{place.base}/a", f"allow={place.base}"
    is_dated = not source.startswith("http")
    assert not is_dated or np.array_equal(read(name, options=options), VALUES)
    with pytest.raises(OSError, match="a later time" if is_dated else "no Last-Modified"):
        read(name, "y", options)


def test_the_endpoint_of_a_container_is_never_used(bucket, site):
    source = bucket.put("source", VALUES.tobytes())
    with web_server(site) as stranger:
        store = {"s3_compatible": {"endpoint_url": stranger.url}}
        containers = [{"name": None, "url_prefix": f"s3://{BUCKET}/", "store": store}]
        repository_at(bucket, containers=containers).commit({"/x": virtual_rows(source)})
        assert np.array_equal(read(f"{bucket.base}/a", options=f"allow={bucket.base}"), VALUES)
        assert not stranger.requests


def test_only_what_lies_inside_the_repository_needs_no_permission(disk):
    inside, outside = (disk.put(name, VALUES.tobytes()) for name in ["a/inside", "a2/outside"])
    native = rows(lambda i: Native(VALUES[i].tobytes()))
    escaping = virtual_rows(f"file://{disk.base}/a/%2e%2E/a2/outside")
    repository_at(disk).commit({"/x": virtual_rows(inside), "/y": escaping, "/z": native})
    chunk = next((disk.base / "a" / "chunks").iterdir())
    chunk.unlink()
    chunk.symlink_to(outside)
    assert np.array_equal(read(disk.base / "a"), VALUES)
    for path in "yz":
        with pytest.raises((OSError, ValueError), match=f"allow={disk.base}/a2"):
            read(disk.base / "a", path)
        assert np.array_equal(read(disk.base / "a", path, f"allow={disk.base}/a2"), VALUES)


def test_writing_is_refused_and_changes_nothing(disk, bucket, s3):
    for place in [disk, bucket]:
        repository_at(place).commit({"/x": scalar(1)})
        files = sorted(disk.base.rglob("*"))
        with pytest.raises(OSError, match="an Icechunk repository, which is read-only"):
            store_file(f"{place.base}/a", "r+")
        with pytest.raises(OSError, match="read-only|not a Zarr store"):
            store_file(f"{place.base}/a", "w")
        source = put_references(disk, {}, "../other.json")
        assert (
            run(
                "h5zarr",
                "convert",
                "--force",
                "--to",
                "store",
                source,
                f"{place.base}/a",
                check=False,
            ).returncode
            == 1
        )
        assert read(f"{place.base}/a") == 1
        assert sorted(disk.base.rglob("*")) == files
    listed = s3.client.list_objects_v2(Bucket=BUCKET, Prefix=bucket.folder)["Contents"]
    assert len(listed) == len([path for path in files if path.is_file()])


DAMAGE = {
    "is missing": None,
    "no Icechunk header": lambda content: b"X" + content[1:],
    "format version 3": lambda content: content[:36] + b"\3" + content[37:],
    "file type 4": lambda content: content[:37] + b"\4" + content[38:],
    "unknown compression": lambda content: content[:38] + b"\2" + content[39:],
    "cut short": lambda content: content[:-5],
    "zstd data is damaged": lambda content: content + b"rubbish",
    "is damaged": lambda content: content[:38] + b"\0" + unpack_file(content)[:60],
}


@pytest.mark.parametrize("pattern", ["repo", "snapshots/*", "manifests/*"])
def test_a_damaged_file_is_named(disk, pattern):
    repository_at(disk).commit({"/x": scalar(1)})
    path = next((disk.base / "a").glob(pattern))
    content = path.read_bytes()
    for message, damage in list(DAMAGE.items())[pattern == "repo" :]:
        path.write_bytes(damage(content)) if damage else path.unlink()
        with pytest.raises(OSError, match=f"{path}.*{message}"):
            read(disk.base / "a")


def test_no_changed_byte_of_a_manifest_crashes_or_escapes(disk):
    chunks = {
        (0,): bytes(4),
        (1,): Native(bytes(4)),
        (2,): Virtual(disk.put("a/s", bytes(4)), 0, 4),
    }
    repository_at(disk, compressed=False).commit({"/x": Array((3,), (1,), chunks)})
    path = next((disk.base / "a" / "manifests").iterdir())
    content, failures = path.read_bytes(), 0
    for at in range(HEADER_SIZE, len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x81]) + content[at + 1 :])
        try:
            read(disk.base / "a")
        except (OSError, ValueError) as error:
            assert "cannot read x/c/" in str(error) or "cannot read c/" in str(error)
            failures += 1
    assert failures > len(content) / 2


def test_a_manifest_that_lacks_its_array_gives_no_fill_value(disk):
    repository = repository_at(disk)
    write = repository.write_manifest
    repository.write_manifest = lambda node, chunks: write(bytes(8), chunks)
    repository.commit({"/x": scalar(1)})
    with pytest.raises(OSError, match=r"manifests/\w+ is damaged"):
        read(disk.base / "a")
    result = run("h5zarr", "check", disk.base / "a", check=False)
    assert result.returncode == 1 and "is damaged" in result.stdout + result.stderr


def test_a_missing_chunk_file_and_an_offline_repository_are_errors(disk):
    repository = repository_at(disk)
    repository.commit({"/x": Array((), (), {(): Native(bytes(4))})})
    shutil.rmtree(disk.base / "a" / "chunks")
    with pytest.raises(OSError, match=r"source .*/a/chunks/\w+ does not exist"):
        read(disk.base / "a")
    repository.write_entry(status={0: number("B", 2), 2: "moving house"})
    with pytest.raises(OSError, match="offline: moving house"):
        read(disk.base / "a")


def test_a_zarr_store_may_have_the_names_of_a_repository(store):
    with store_file(store, "w", "format=2 consolidated=off") as file:
        for name in ["snapshots/x", "refs/branch.main/x", "repo/x"]:
            file[name] = 1
    assert read(store, "snapshots/x") == read(store, "repo/x", "version=any") == 1


@pytest.mark.parametrize("version", [1, 2])
def test_the_commands_take_a_repository(place, tmp_path, version):
    repository, name = repository_at(place, version=version), f"{place.base}/a"
    source = place.put("source", VALUES.tobytes())
    dotted = {"chunk_key_encoding": {"name": "v2"}}
    inline = rows(lambda i: VALUES[i].tobytes(), split=2, more=dotted)
    id = repository.commit({"/x": virtual_rows(source), "/y": inline, "/s": scalar(5)}, tag="one")
    repository.commit({"/x": scalar(1)}, branch="other")
    setting, is_listed = f"zarr allow={place.base}", version == 2 or not name.startswith("http")

    facts = json.loads(run("h5zarr", "info", "--json", "--sizes", name).stdout)
    assert (facts["container"], facts["snapshot"], facts["warnings"]) == ("icechunk", id, [])
    assert [node["path"] for node in facts["nodes"]] == ["/", "/s", "/x", "/y"]
    if is_listed:
        assert "branches: main, other\ntags: one\n" in run("h5zarr", "info", name).stdout
    run("h5zarr", "check", name, connector=setting)
    result = tmp_path / "out.zarr"
    run("h5zarr", "convert", name, result, connector=f"{setting} version=one")
    group = read_group(result)
    assert np.array_equal(group["x"], VALUES) and np.array_equal(group["y"], VALUES)
    assert group["s"][()] == 5
    run("h5zarr", "verify", name, result, connector=setting)
    place.put("source", (VALUES + 1).tobytes())
    assert run("h5zarr", "verify", name, result, connector=setting, check=False).returncode == 1
    refusal = run("h5zarr", "check", name, check=False)
    assert refusal.returncode == 1 and f"allow={place.base}" in refusal.stdout + refusal.stderr
