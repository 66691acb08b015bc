"""How many requests metadata costs on object storage."""

import functools
import http.server
import textwrap
import threading

import h5py
import pytest
import zarr
from harness import run_python, store_file
from hierarchy import zarr_paths

# Only the last step of each variable has data, which is all that appending can meet.
WRITE_SERIES = """
file.create_dataset("time", data=np.arange({0}.0), chunks=(1,), maxshape=(None,)).make_scale()
for name in "abcdefghij":
    file.create_dataset(name, ({0}, 8, 8), "f4", chunks=(1, 8, 8), maxshape=(None, 8, 8))[-1] = 1
    file[name].dims[0].attach_scale(file["time"])
"""
APPEND_STEP = """
for dataset in file.values():
    dataset.resize({0} + 1, axis=0)
    dataset[{0}] = {0}
"""


def with_file(s3, store, mode, code, options=""):
    """In another process, since h5py would keep this one's proxy from running."""
    s3.reset()
    opening = f"import h5py, sys, numpy as np\nwith h5py.File(sys.argv[1], {mode!r}) as file:\n"
    return run_python(
        opening + textwrap.indent(code, " "), store, connector=f"zarr {options}"
    ).stdout


@pytest.mark.parametrize(
    ("zarr_format", "consolidated", "most"),
    [(3, True, 2), (2, True, 2), (3, False, 2 + 2 * 3 + 6), (2, False, 2 + 4 * 3 + 2 * 6)],
)
def test_reading_all_metadata_takes_few_requests(s3, s3_store, zarr_format, consolidated, most):
    root = zarr.open_group(s3_store, mode="w", zarr_format=zarr_format)
    paths = [f"{group}{name}" for group in ["", "g/", "g/h/"] for name in "xy"]
    for path in paths:
        root.create_array(path, shape=(3,), dtype="f4", attributes={"units": "K"})
    if consolidated:
        zarr.consolidate_metadata(s3_store)
    walk = "file.visititems(lambda path, item: print(path, *item.attrs.values()))"
    lines = with_file(s3, s3_store, "r", walk).splitlines()
    assert sorted(lines) == sorted([*(f"{path} K" for path in paths), "g", "g/h"])
    assert len(s3.requests) <= most, s3.requests


@pytest.mark.parametrize("steps", [200, 2000])
def test_a_long_series_opens_and_grows_in_a_fixed_number_of_requests(s3, s3_store, steps):
    with_file(s3, s3_store, "w", WRITE_SERIES.format(steps))
    with_file(s3, s3_store, "r+", APPEND_STEP.format(steps))
    assert len(s3.requests) <= 52, s3.requests
    assert with_file(s3, s3_store, "r", "print(file['time'][:].argmax())") == f"{steps}\n"
    assert len(s3.requests) <= 4, s3.requests
    assert zarr.open_group(s3_store, mode="r")["j"][steps, 7, 7] == steps


def test_a_new_object_costs_one_request_for_each_key(s3, s3_store):
    with_file(s3, s3_store, "w", "pass")
    create = "for n in range(20): file[f'x{n}'] = [n]; file.create_group(f'g{n}').attrs['n'] = n"
    with_file(s3, s3_store, "r+", create)
    assert len(s3.requests) <= 3 * 20 + 4, s3.requests
    assert len(zarr_paths(s3_store)) == 40


def test_a_node_that_the_copy_lacks_is_found_and_entered_by_the_next_writer(s3, s3_store):
    with_file(s3, s3_store, "w", "pass")
    with_file(s3, s3_store, "r+", "file['g/x'] = [1]", "consolidated=off")
    with_file(s3, s3_store, "r+", "file['g/y'] = file['g/x'][:]")
    assert zarr_paths(s3_store) == ["g", "g/x", "g/y"]


@pytest.fixture
def website(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("consolidated", ["on", "off"])
def test_plain_http_opens_by_name_and_lists_only_what_is_consolidated(
    tmp_path, website, consolidated
):
    with store_file(tmp_path / "a.zarr", "w", f"consolidated={consolidated}") as file:
        file["g/x"] = [4]
        file["soft"] = h5py.SoftLink("g/x")
    program = (
        "import h5py, sys\n"
        "file = h5py.File(sys.argv[1])\n"
        "print(file['soft'][0], 'absent' in file)\n"
        "print(list(file))"
    )
    result = run_python(program, f"{website}/a.zarr", check=False)
    assert result.stdout.startswith("4 False\n"), result.stderr
    if consolidated == "on":
        assert result.stdout.endswith("['g', 'soft']\n")
    else:
        assert "plain HTTP cannot list" in result.stderr
