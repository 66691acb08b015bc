"""The h5zarr command, but for convert. Stores come from zarr-python, so that it is judged alone."""

import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zarr
from harness import BUILD, PLUGIN, PREFIX, SOURCE, assert_is_store, run
from stores import is_one_file, keys_of, read_array, readable, writable
from zarr.codecs import Crc32cCodec, ZstdCodec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

H5ZARR = BUILD / "bin" / "h5zarr"
COMMANDS = ["run", "convert", "append", "verify", "info", "check", "consolidate", "link", "doctor"]
SIGNATURE = b"\x89HDF\r\n\x1a\n"
TEMPORARY = ".vol-zarr-partial-1-2-3"
CDL = "netcdf a { dimensions: x = 2; variables: int v(x); data: v = 41, 42; }"


def h5zarr(*words, code=0, connector=None, **options):
    result = run(H5ZARR, *words, connector=connector, check=False, **options)
    assert result.returncode == code, result.stdout + result.stderr
    return result


def assert_one_line(result, part):
    assert result.stdout == ""
    assert re.fullmatch(r"h5zarr: [^\n]+\n", result.stderr)
    assert part in result.stderr


def fill(store, zarr_format=3):
    root = zarr.open_group(writable(store), mode="w", zarr_format=zarr_format)
    layout = {"compressors": [ZstdCodec(level=3), Crc32cCodec()], "dimension_names": ["y", "x"]}
    grid = root.create_array(
        "grid", shape=(4, 6), chunks=(2, 3), dtype="i4", **(layout if zarr_format == 3 else {})
    )
    grid[...] = np.arange(1, 25).reshape(4, 6)
    shards = (4,) if zarr_format == 3 else None
    names = root.create_group("sub é").create_array(
        "names", shape=(8,), chunks=(2,), shards=shards, dtype=str
    )
    names[...] = list("abcdefgh")
    return root


def snapshot(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


@pytest.fixture
def root(tmp_path):
    fill(tmp_path / "my store.zarr")
    return tmp_path / "my store.zarr"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example_and_a_place_in_the_manuals(command):
    assert f"\n  {command} " in h5zarr("--help").stdout
    text = h5zarr(command, "--help").stdout
    assert text.lower().startswith(f"usage: h5zarr {command}")
    assert "example" in text.lower()
    page = (SOURCE / "docs" / "h5zarr.md").read_text()
    manual = (SOURCE / "tools" / "h5zarr" / "h5zarr.1").read_text().replace("\\-", "-")
    assert f"## {command}" in page
    assert f".SS {command}" in manual
    for flag in set(re.findall(r"--[a-z][a-z-]+", text)):
        assert flag in page and flag in manual


def test_the_version_names_hdf5():
    assert re.fullmatch(r"h5zarr [\d.]+ \(HDF5 [\d.]+\)\n", h5zarr("--version").stdout)


@pytest.mark.parametrize(
    ("words", "part"),
    [
        ([], "a command is missing"),
        (["chek"], "chek"),
        (["check"], "one STORE"),
        (["check", "--clen", "a"], "--clen"),
        (["check", "--clean=yes", "a"], "takes no value"),
        (
            ["convert", "--chunks=x=1", "--chunks=y=1", "a", "b"],
            "twice (see h5zarr convert --help)",
        ),
        (["convert", "--compressor=zstd sync=on", "a", "b"], "NAME[:LEVEL]"),
        (["link", "a"], "a STORE and a FILE"),
        (["run", "threads=2"], "needs a command"),
        (["run", "--threads=2", "true"], "key=value"),
        (["run", "thraeds=2", "--", "true"], "thraeds"),
        (["two\nlines"], "two?lines"),
    ],
)
def test_wrong_usage_is_one_line_and_code_2(words, part):
    assert_one_line(h5zarr(*words, code=2), part)


@pytest.mark.parametrize("command", ["info", "check", "consolidate"])
def test_what_is_no_store_is_one_line_and_code_1(tmp_path, command):
    (tmp_path / "file").write_text("text")
    assert_one_line(h5zarr(command, tmp_path / "none", code=1), "does not exist")
    assert_one_line(h5zarr(command, tmp_path / "file", code=1), "is a file")
    assert_one_line(h5zarr(command, tmp_path, code=1), "is not a Zarr store")
    assert snapshot(tmp_path) == {"file": b"text"}


def test_run_makes_an_unchanged_program_write_a_store(tmp_path):
    out = tmp_path / "a.nc"
    h5zarr(
        "run",
        "compressor=zstd:5",
        "--",
        "ncgen",
        "-k",
        "nc4",
        "-o",
        out,
        input=CDL,
        env={"HDF5_PLUGIN_PATH": ""},
    )
    assert_is_store(out, "zip")
    array = read_array(out, "v")
    assert list(array[...]) == [41, 42]
    assert array.compressors[0].level == 5


def test_run_passes_on_arguments_plugins_and_the_exit_code():
    script = 'echo "$1 $HDF5_PLUGIN_PATH"; exit 7'
    result = h5zarr(
        "run", "sh", "-c", script, "-", "--help", code=7, env={"HDF5_PLUGIN_PATH": "/filters"}
    )
    assert result.stdout == f"--help {PLUGIN.parent.resolve()}:/filters\n"
    assert_one_line(h5zarr("run", "--", "no-such-program", code=127), "no-such-program")
    assert_one_line(h5zarr("run", "--", "/", code=126), "cannot run /")


def test_netcdf_writes_and_reads_a_store_through_a_pointer_file(store, tmp_path):
    pointer = tmp_path / "pointer.nc"
    h5zarr("link", store, pointer)
    h5zarr("run", "--", "ncgen", "-k", "nc4", "-o", pointer, input=CDL)
    assert pointer.read_bytes() == SIGNATURE + f"{store}\n{pointer}\n".encode()
    assert_is_store(store)
    assert "v = 41, 42" in h5zarr("run", "--", "ncdump", pointer).stdout


def test_a_relative_link_leads_from_the_pointer_file(root):
    (root.parent / "links").mkdir()
    h5zarr("link", f"./{root.name}/", "links/a.nc", cwd=root.parent)
    assert (
        root.parent / "links/a.nc"
    ).read_bytes() == SIGNATURE + b"../my store.zarr\nlinks/a.nc\n"
    assert "grid" in h5zarr("info", root.parent / "links" / "a.nc").stdout


def test_link_destroys_nothing(root):
    data = root.parent / "data.nc"
    data.write_bytes(SIGNATURE + b"\0data")
    before = snapshot(root.parent)
    assert_one_line(h5zarr("link", root, data, code=1), "not a pointer file")
    assert_one_line(h5zarr("link", data, root, code=1), "is a file")
    assert_one_line(h5zarr("link", root, root, code=1), "not a pointer file")
    assert_one_line(h5zarr("link", "a", "a", code=1, cwd=root.parent), "itself")
    assert snapshot(root.parent) == before


def test_info_shows_the_tree(store):
    fill(store)
    assert h5zarr("info", store).stdout.splitlines()[-4:] == [
        "/",
        "  grid  int32  (y=4, x=6)  chunks (2, 3)  bytes > zstd:3 > crc32c",
        "  sub é/",
        "    names  string  (8)  chunks (2)  shards (4)  sharding_indexed > vlen-utf8 > zstd:0",
    ]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_info_gives_json_with_warnings_of_slow_layouts(store, zarr_format):
    group = fill(store, zarr_format)
    group.create_array("tiny", shape=(5000,), chunks=(1,), dtype="M8[10s]")
    group.create_array("vast", shape=(10**8,), chunks=(10**8,), dtype="f8")
    zarr.consolidate_metadata(writable(store))
    facts = json.loads(h5zarr("info", "--json", store).stdout)
    nodes = {node["path"]: node for node in facts["nodes"]}
    assert (facts["zarr_format"], facts["consolidated"]) == (zarr_format, True)
    assert facts["warnings"] == nodes["/"]["warnings"] == []
    assert list(nodes) == ["/", "/grid", "/sub é", "/sub é/names", "/tiny", "/vast"]
    assert (nodes["/grid"]["chunks"], nodes["/grid"]["warnings"]) == ([2, 3], [])
    assert nodes["/tiny"]["type"] == "numpy.datetime64[10s]"
    assert "5000 objects of 8 B" in nodes["/tiny"]["warnings"][0]
    assert "762.9 MiB" in nodes["/vast"]["warnings"][0]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_info_gives_stored_sizes_on_request(store, zarr_format):
    fill(store, zarr_format).create_array("grid2", shape=(4,), dtype="i4")
    sizes = {key: len(value) for key, value in keys_of(store).items()}

    def expected(*prefixes):
        found = [size for key, size in sizes.items() if key.startswith(prefixes)]
        return len(found), sum(found)

    facts = json.loads(h5zarr("info", "--json", "--sizes", store).stdout)
    shown = {each.get("path"): each for each in [facts, *facts["nodes"]]}
    shown = {path: (each["objects"], each["stored_bytes"]) for path, each in shown.items()}
    assert shown[None] == shown["/"] == expected("")
    assert shown["/grid"] == expected("grid/c", "grid/0", "grid/1") and shown["/grid"][0] == 4
    assert (shown["/grid2"], shown["/sub é"]) == ((0, 0), expected("sub é/"))
    assert f"  {shown['/grid'][1]} B in 4 objects\n" in h5zarr("info", "--sizes", store).stdout
    assert "objects" not in h5zarr("info", "--json", store).stdout


def test_info_shows_an_unreadable_array_beside_its_siblings(root):
    (root / "grid" / "zarr.json").write_text("{")
    output = h5zarr("info", root).stdout
    assert "cannot be read: cannot parse grid/zarr.json" in output
    assert "names  string" in output


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_check_decodes_every_chunk_of_a_sound_store(store, zarr_format):
    fill(store, zarr_format)
    zarr.consolidate_metadata(writable(store))
    result = h5zarr("check", store if is_one_file(store) else f"{store}/")
    assert result.stdout == "8 chunks decoded; 0 damaged, 0 stale, 0 leftover, 0 unchecked\n"
    assert result.stderr == ""


def test_check_names_each_damaged_object(root):
    (root / "grid/c/0/1").write_bytes(b"X" + (root / "grid/c/0/1").read_bytes()[1:])
    (root / "grid/c/1/0").write_bytes(b"")
    (root / "sub é/names/c/0").write_bytes(b"X" + (root / "sub é/names/c/0").read_bytes()[1:])
    os.truncate(root / "sub é/names/c/1", 40)
    (root / "broken").mkdir()
    (root / "broken/zarr.json").write_text("{")
    before = snapshot(root)
    lines = h5zarr("check", "--clean", root, code=1).stdout.splitlines()
    assert lines[0].startswith("damaged: cannot parse broken/zarr.json: invalid JSON on line 1")
    assert lines[1:] == [
        "damaged: grid/c/0/1 fails its crc32c check",
        "damaged: grid/c/1/0 is empty",
        "damaged: sub é/names/c/0 has an inner chunk, number 0, that is damaged or cut short: "
        "it is not valid zstd data",
        "damaged: sub é/names/c/1 has a shard index that fails its crc32c check",
        "2 chunks decoded; 5 damaged, 0 stale, 0 removed, 0 unchecked",
    ]
    assert snapshot(root) == before


def test_check_says_what_it_could_not_decode(root):
    document = root / "grid" / "zarr.json"
    document.write_text(document.read_text().replace("zstd", "brotli"))
    assert "unchecked: /grid/: codec brotli is not supported" in h5zarr("check", root).stdout


def test_clean_removes_leftovers_and_nothing_else(root):
    for kept in ("notes/2020.txt", ".DS_Store", "sub é/names/c/.DS_Store", "implicit/a/zarr.json"):
        (root / kept).parent.mkdir(parents=True, exist_ok=True)
        (root / kept).write_text("{}")
    shutil.copytree(root / "grid/c", root / "no document/c")
    shutil.copytree(root / "grid/c/0", root / "grid/c/2")
    before = snapshot(root)
    shutil.copytree(root / "grid", root / "_hdf5.unlinked.draft-1/2")
    shutil.copytree(root / "grid/c", root / "_hdf5.unlinked.3/c")
    (root / "grid/c/0" / TEMPORARY).write_text("half")
    dirty = snapshot(root)

    found = h5zarr("check", root).stdout
    assert "leftover: _hdf5.unlinked.3/, chunks of no array" in found
    assert "unchecked: /no document/ is neither" in found
    assert "unchecked: grid/c/2/1 lies outside" in found
    assert f"leftover: grid/c/0/{TEMPORARY}" in found
    assert snapshot(root) == dirty
    assert "3 removed" in h5zarr("check", "--clean", root).stdout
    assert snapshot(root) == before


def test_what_a_truncation_left_never_returns(root):
    document = json.loads((root / "zarr.json").read_text())
    document["attributes"] = {
        "_nc_hdf5": {"version": 1, "id": "145e5d84dc1c68f7", "clearing": True}
    }
    (root / "zarr.json").write_text(json.dumps(document))
    assert "grid" not in h5zarr("info", root).stdout
    assert_one_line(h5zarr("consolidate", root, code=1), "check --clean")
    assert "leftover: all but zarr.json" in h5zarr("check", root).stdout
    h5zarr("check", "--clean", root)
    assert list(snapshot(root)) == ["zarr.json"]
    assert "0 leftover" in h5zarr("check", root).stdout


def test_clean_keeps_the_chunks_of_an_array_that_lost_its_metadata(root):
    zarr.consolidate_metadata(root)
    (root / "grid" / "zarr.json").unlink()
    before = snapshot(root)
    assert (
        "damaged: /grid/ has lost its metadata" in h5zarr("check", "--clean", root, code=1).stdout
    )
    assert snapshot(root) == before


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_consolidate_mends_what_check_calls_stale(store, zarr_format):
    group = fill(store, zarr_format)
    group.create_group("gone")
    h5zarr("consolidate", store)
    group["grid"].resize((9, 6))
    group.create_group("new")
    del group["gone"]
    stale = h5zarr("check", store).stdout
    assert all(part in stale for part in ("differs from /grid", "lacks /new", "still lists /gone"))

    h5zarr("consolidate", store)
    assert "0 stale" in h5zarr("check", store).stdout
    consolidated = zarr.open_consolidated(readable(store), mode="r")
    assert sorted(consolidated) == ["grid", "new", "sub é"]
    assert consolidated["grid"].shape == (9, 6)
    assert consolidated["sub é/names"][7] == "h"


def test_consolidate_does_not_hide_a_damaged_node(root):
    (root / "grid" / "zarr.json").write_text("{")
    before = snapshot(root)
    assert_one_line(h5zarr("consolidate", root, code=1), "grid/zarr.json")
    assert snapshot(root) == before


def test_check_draws_a_bar_on_a_terminal(root):
    ours, theirs = pty.openpty()
    subprocess.run([H5ZARR, "check", root], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert re.search(rb"checking \[[# ]+\] +\d+% .*/s .* left", os.read(ours, 4096))
    os.close(ours)
    os.close(theirs)


@pytest.fixture
def no_clients(tmp_path):
    """A PATH on which doctor finds no other program, which would take seconds to ask."""
    return {"PATH": str(tmp_path)}


def test_doctor_finds_no_problem_in_a_working_set_up(root):
    h5zarr("link", root, root.parent / "a.nc")
    output = h5zarr("doctor", root.parent / "a.nc", connector="zarr threads=2").stdout
    assert "ncdump opens" in output
    assert all(line.startswith("ok") for line in output.splitlines())
    assert all(
        f"{client} opens a store" in output for client in ("h5dump", "ncdump", "h5py", "netCDF4")
    )


@pytest.mark.parametrize(
    ("connector", "variables", "cause"),
    [
        ("Zarr", {}, "should begin with the word zarr"),
        ("zarr cach=1G", {}, "cach"),
        ("zarr", {"HDF5_PLUGIN_PATH": "/nowhere"}, "set HDF5_PLUGIN_PATH="),
        ("zarr", {"HDF5_PLUGIN_PRELOAD": "::"}, "turns all plugins off"),
    ],
)
def test_doctor_names_a_wrong_setting(no_clients, connector, variables, cause):
    output = h5zarr("doctor", code=1, connector=connector, env=no_clients | variables).stdout
    assert re.search(f"^problem .*{cause}", output, re.MULTILINE)


def test_doctor_names_a_plugin_that_does_not_load(tmp_path, no_clients):
    (tmp_path / PLUGIN.name).write_bytes(b"not a library" * 10)
    variables = no_clients | {"HDF5_PLUGIN_PATH": str(tmp_path)}
    assert "does not load" in h5zarr("doctor", code=1, connector="zarr", env=variables).stdout


def test_doctor_says_when_netcdf_needs_a_pointer_file(store, no_clients):
    fill(store)
    code = 0 if is_one_file(store) else 1
    output = h5zarr("doctor", store, code=code, connector="zarr mark=off", env=no_clients).stdout
    assert ("give netCDF a pointer file" in output) == (code == 1)
    assert ("URLs" in output) == (not Path(store).exists())


def test_doctor_names_a_netcdf_that_opens_no_directory(root, tmp_path, no_clients):
    # What Debian 13's ncdump says. It is version 4.9.3, but does not look at extended attributes.
    script = '#!/bin/sh\necho "ncdump: $3: NetCDF: Unknown file format" >&2\nexit 1\n'
    (tmp_path / "ncdump").write_text(script)
    (tmp_path / "ncdump").chmod(0o755)
    output = h5zarr("doctor", root, code=1, env=no_clients).stdout
    assert re.search(
        "^problem +this netCDF opens no directory.* h5zarr link$", output, re.MULTILINE
    )


def test_doctor_gives_ncdump_a_name_as_it_is(tmp_path, no_clients):
    name = "-$(exit) 'é\".zarr"
    fill(tmp_path / name)
    assert "no ncdump to try" in h5zarr("doctor", tmp_path / name, env=no_clients).stdout
    (tmp_path / "ncdump").symlink_to(PREFIX / "bin" / "ncdump")
    output = h5zarr("doctor", "--", name, env=no_clients, cwd=tmp_path).stdout
    assert f"ncdump opens {name}\n" in output
