"""Metadata on object storage, where consolidated metadata is read in place of the nodes."""

import textwrap

from harness import run_python
from hierarchy import zarr_paths


def with_file(s3, store, mode, code, options=""):
    """In another process, since h5py would keep this one's proxy from running."""
    s3.reset()
    opening = f"import h5py, sys, numpy as np\nwith h5py.File(sys.argv[1], {mode!r}) as file:\n"
    return run_python(
        opening + textwrap.indent(code, " "), store, connector=f"zarr {options}"
    ).stdout


def test_a_new_array_costs_three_requests_and_a_new_group_one(s3, s3_store):
    with_file(s3, s3_store, "w", "pass")
    create = "for n in range(20): file[f'x{n}'] = [n]; file.create_group(f'g{n}').attrs['n'] = n"
    with_file(s3, s3_store, "r+", create)
    # The lease is renewed by the clock.
    requests = [request for request in s3.requests if ".vol-zarr-claims" not in request.line]
    assert len(requests) <= 4 * 20 + 6, requests
    assert len(zarr_paths(s3_store)) == 40


def test_an_unconsolidated_node_is_found_and_consolidated_by_the_next_writer(s3, s3_store):
    with_file(s3, s3_store, "w", "pass")
    with_file(s3, s3_store, "r+", "file['g/x'] = [1]", "consolidated=off")
    with_file(s3, s3_store, "r+", "file['g/y'] = file['g/x'][:]")
    assert zarr_paths(s3_store) == ["g", "g/x", "g/y"]
