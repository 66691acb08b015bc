"""h5py's own tests, natively and through the connector, on each container."""

import csv
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import run

LIST = Path(__file__).with_name("h5py_failures.tsv")
REASONS = {"refused", "one regular file", "native byte layout", "stated difference"}
# The suite's names give one file by default.
CONNECTORS = {"zip": "zarr", "directory": "zarr container=directory"}


def outcomes(directory, connector):
    """Whether each test that ran passed. The ros3 tests would go to the internet."""
    report = directory / "report.xml"
    result = run(
        *(sys.executable, "-m", "pytest", "--pyargs", "h5py", "-k", "not ros3"),
        *("-q", "--tb=line", "-p", "no:cacheprovider", f"--junitxml={report}"),
        connector=connector,
        check=False,
        cwd=directory,
        env={"TMPDIR": str(directory)},
        timeout=900,
    )
    assert result.returncode in (0, 1), f"it crashed:\n{result.stdout[-2000:]}{result.stderr}"
    return {
        f"{case.get('classname')}.{case.get('name')}".split("tests.", 1)[-1]: not any(
            child.tag in ("failure", "error", "skipped") for child in case
        )
        for case in ElementTree.parse(report).iter("testcase")
    }


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    results = outcomes(tmp_path_factory.mktemp("native"), None)
    return {name for name, passed in results.items() if passed}


@pytest.fixture(scope="module")
def failing(native, container, tmp_path_factory):
    results = outcomes(tmp_path_factory.mktemp(container), CONNECTORS[container])
    return {name for name in native if not results.get(name)}


@pytest.fixture(scope="module")
def listed(container):
    with LIST.open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {row["test"]: row["reason"] for row in rows if row["container"] in (container, "any")}


def test_most_of_what_passes_natively_passes_on_stores(native, failing):
    print(f"{len(native) - len(failing)} of {len(native)} pass")
    assert len(native) > 700
    assert len(failing) <= 0.08 * len(native)


def test_each_failure_is_listed_with_a_permitted_reason(failing, listed):
    assert sorted(failing - listed.keys()) == []
    assert set(listed.values()) <= REASONS


def test_no_listed_test_passes(native, failing, listed):
    assert sorted((native & listed.keys()) - failing) == []
