"""docs/support.md against the tests: each function that it names is tested as its section says."""

import csv
import os
import re
from collections import Counter

import h5py
import pytest
from harness import SOURCE, assert_is_store

PAGE = (SOURCE / "docs" / "support.md").read_text()
SECTIONS = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", PAGE))
SUITES = SECTIONS["Other projects' test suites"]

# In tests/vol: the body of a test that must do as native HDF5 does, or of any test.
AS_NATIVE = r"(?ms)^AS_NATIVE\(.*?^}"
ANY_TEST = AS_NATIVE + r"|^static void \w+\(void \*\*state\)$.*?^}"


@pytest.mark.parametrize(
    ("section", "claim", "evidence"),
    [
        ("Stores and ordinary files", r"(?m)^.*", ANY_TEST),
        ("In a store", r"(?m)^\| older functions .*", AS_NATIVE),
        ("In a store", r"(?m)^.*", ANY_TEST),
        ("Refused in a store", r"(?m)^\|.*?\|", r"must_fail\(\s*\w+\("),
        ("Differences", r"(?m)^\|.*?\|", ANY_TEST),
    ],
)
def test_each_function_named_is_called_by_a_test_of_its_kind(section, claim, evidence):
    code = "".join(path.read_text() for path in (SOURCE / "tests" / "vol").glob("test_*.c"))
    code = code.replace("read_raw(", "H5Dread_chunk(")  # a wrapper, as HDF5 2 changed the call
    called = re.findall(r"\b(H5\w+)\(", "".join(re.findall(evidence, code)))
    named = re.findall(r"`(H5[A-Z]+[a-z]\w*)`", "".join(re.findall(claim, SECTIONS[section])))
    assert named
    assert [name for name in named if not {name, f"{name}2"} & set(called)] == []


@pytest.mark.parametrize(("container", "words"), [("zip", "one file"), ("directory", "directory")])
def test_the_counts_for_h5py_are_those_of_the_list(container, words):
    with (SOURCE / "tests/interop/hdf5/h5py_failures.tsv").open(newline="") as file:
        listed = list(csv.DictReader(file, delimiter="\t"))
    reasons = Counter(row["reason"] for row in listed if row["container"] in (container, "any"))
    rows = re.findall(rf"(?m)^\| h5py .*?\| {words} \| (\d+) \| (\d+) \| (.*) \|$", SUITES)
    assert {int(native) - int(ours) for native, ours, _ in rows} == {reasons.total()}
    order = ["refused", "one regular file", "native byte layout", "stated difference"]
    stated = [int(count) for count in re.findall(r"\d+", rows[0][2])]
    assert stated == [reasons[reason] for reason in order if reasons[reason]]


def test_calls_for_regular_files_do_not_take_a_directory_for_one(tmp_path):
    store, newer = tmp_path / "a.zarr", tmp_path / "b.zarr"
    for name in (store, newer):
        h5py.File(name, "w").close()
    assert not os.path.isfile(store) and not h5py.is_hdf5(store)
    with pytest.raises(IsADirectoryError):
        os.remove(store)
    with pytest.raises(OSError, match="not empty"):
        os.replace(newer, store)
    assert_is_store(store)
