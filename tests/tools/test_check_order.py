"""tools/check_order.py, on a small layer that each test builds."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "tools" / "check_order.py"

ORDERED = {
    "folders.txt": "# lowest first\nlow   the base\n\n.     the top\n",
    "low/base.h": "int base(void);",
    "low/base.c": '#include "layer/low/base.h"\nint base(void) { return 1; }',
    "top.h": "int top(void);",
    "top.c": '#include "layer/low/base.h"\nint top(void) { return base(); }',
}


@pytest.fixture
def check(tmp_path):
    """Builds ORDERED with the given files added, and gives the faults that the check prints."""

    def run(files, *options, unbuilt=()):
        commands = []
        for name, text in (ORDERED | files).items():
            path = tmp_path / "layer" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
            if path.suffix == ".c" and name not in unbuilt:
                command = f"cc -I. -o {len(commands)}.o -c layer/{name}"
                commands.append({"directory": str(tmp_path), "command": command, "file": str(path)})
        for entry in commands:
            subprocess.run(entry["command"].split(), cwd=tmp_path, check=True)
        (tmp_path / "compile_commands.json").write_text(json.dumps(commands))
        result = subprocess.run(
            [sys.executable, CHECK, tmp_path, "--root", tmp_path, *options],
            capture_output=True,
            text=True,
        )
        faults = (result.stdout + result.stderr).splitlines()
        assert result.returncode == (1 if faults else 0)
        return faults

    return run


def test_downward_uses_pass(check):
    assert check({}, "--cycles") == []


def test_upward_call_is_named(check):
    assert check({"low/up.c": "int top(void); int up(void) { return top(); }"}) == [
        "layer/low/up.c: uses top of layer/top.c, but layer lies above layer/low"
    ]


def test_table_of_upward_pointers_is_named(check):
    assert check({"low/up.c": "int top(void); int (*hooks[])(void) = {top};"}) == [
        "layer/low/up.c: uses top of layer/top.c, but layer lies above layer/low"
    ]


@pytest.mark.parametrize("name", ["layer/top.h", "../top.h", "top.h", "layer/include/all.h"])
def test_upward_include_is_named(check, name):
    files = {"low/up.h": f'#include "{name}"', "include/all.h": '#include "layer/top.h"'}
    assert check(files) == ["layer/low/up.h: includes layer/top.h, but layer lies above layer/low"]


def test_listing_must_match_the_folders(check):
    assert check({"folders.txt": "gone\n."}) == [
        "layer/folders.txt: layer/low holds C files but is not listed",
        "layer/folders.txt: layer/gone is listed but holds no source",
    ]


def test_folder_that_the_build_leaves_out_passes(check):
    files = {"folders.txt": "low\nmpi\n.", "mpi/ranks.c": "#include <mpi.h>"}
    assert check(files, unbuilt=["mpi/ranks.c"]) == []


def test_cycle_within_a_folder_is_listed_on_request(check):
    files = {
        "low/a.c": "int b(void), base(void); int a(void) { return b() + base(); }",
        "low/b.c": "int c(void); int b(void) { return c(); }",
        "low/c.c": "int a(void); int c(void) { return a(); }",
    }
    assert check(files) == []
    assert check(files, "--cycles") == [
        "layer/low: files form a cycle",
        "  a.c -> b.c: b",
        "  b.c -> c.c: c",
        "  c.c -> a.c: a",
    ]
