"""docs/support.md against the tests.

Each row and paragraph of the page ends with a comment that names the tests behind it.
"""

import csv
import os
import re
from collections import Counter

import h5py
import pytest
from harness import SOURCE, assert_is_store

PAGE = (SOURCE / "docs" / "support.md").read_text()
CLAIMS, SUITES = PAGE.split("## Other projects' test suites")


def claims():
    for block in CLAIMS.strip().split("\n\n"):
        if block.startswith("|"):
            yield from block.splitlines()[2:]
        elif not block.startswith("#"):
            yield block


def sources_by_test():
    """A C test counts only if its program runs it."""
    sources = {}
    for pattern, definition in [
        ("**/test_*.c", r"\b(?:scratch|cmocka_unit)_test\((\w+)\)"),
        ("**/test_*.py", r"(?m)^def test_(\w+)"),
    ]:
        for path in (SOURCE / "tests").glob(pattern):
            text = path.read_text()
            for name in re.findall(definition, text):
                sources[name] = sources.get(name, "") + text
    return sources


def test_each_claim_names_tests_that_exist_and_use_its_functions():
    sources, faults = sources_by_test(), []
    for claim in claims():
        names = " ".join(re.findall(r"(?s)<!--(.*?)-->", claim)).split()
        code = "".join(sources.get(name, "") for name in names)
        faults += [] if names else [f"no test for: {claim}"]
        faults += [f"no such test: {name}" for name in names if name not in sources]
        faults += [
            f"none of {names} uses {word}"
            for word in re.findall(r"`(H5\w+)`", claim)
            if not re.search(rf"\b{word}\d?\b", code)
        ]
    assert len(list(claims())) > 40
    assert faults == []


def test_the_counts_for_h5py_are_those_of_the_list():
    with (SOURCE / "tests/interop/hdf5/h5py_failures.tsv").open(newline="") as file:
        reasons = Counter(row["reason"] for row in csv.DictReader(file, delimiter="\t"))
    rows = re.findall(r"(?m)^\| h5py .*?\| (\d+) \| (\d+) \| (.*) \|$", SUITES)
    assert {int(native) - int(ours) for native, ours, _ in rows} == {reasons.total()}
    order = ["refused", "one regular file", "native byte layout", "stated difference"]
    assert [int(count) for count in re.findall(r"\d+", rows[0][2])] == [reasons[r] for r in order]


def test_calls_for_regular_files_do_not_take_a_store_for_one(tmp_path):
    store, newer = tmp_path / "a.h5", tmp_path / "b.h5"
    for name in (store, newer):
        h5py.File(name, "w").close()
    assert not os.path.isfile(store) and not h5py.is_hdf5(store)
    with pytest.raises(IsADirectoryError):
        os.remove(store)
    with pytest.raises(OSError, match="not empty"):
        os.replace(newer, store)
    assert_is_store(store)
