"""The connector inside someone else's process: loading, options, exit, and h5py's exceptions."""

import http.server
import os
import shutil
import threading

import h5py
import numpy as np
import pytest
from harness import BUILD, PLUGIN, assert_is_store, native_file, run, run_python
from stores import read_group

# Through the C library, since h5py would close everything when Python ends.
LEAVE_OPEN = """
import ctypes, os, sys, h5py
file = h5py.File(sys.argv[1], "w")
data = file.create_dataset("g/data", (100,), "i4", chunks=(10,))
data[:15] = range(15)
data.attrs["units"] = "K"
file["type"] = data.dtype
kept = file["type"], data.attrs.get_id("units"), file["g"]
{before_exit}
ctypes.CDLL(None).exit(0)
"""


def test_a_program_that_exits_without_closing_keeps_its_data(store):
    result = run_python(LEAVE_OPEN.format(before_exit=""), store)
    assert result.stderr == ""
    array = read_group(store)["g/data"]
    assert array[:16].tolist() == [*range(15), 0]
    assert array.attrs["units"] == "K"


def test_a_loss_at_exit_is_printed_once(local_store):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    result = run_python(LEAVE_OPEN.format(before_exit=no_room), local_store)
    (line,) = result.stderr.splitlines()
    assert f"{local_store.name} was still open at exit" in line
    assert "File too large" in line


def test_a_bad_option_is_printed_once_for_tools_that_hide_errors(tmp_path):
    h5py.File(tmp_path / "a.zarr", "w").close()
    result = run("h5ls", tmp_path / "a.zarr", connector="zarr compresor=zstd", check=False)
    assert result.returncode == 1
    assert result.stderr.count("compresor") == 1


@pytest.mark.parametrize("connector", ["zarr ", "zarr  threads=1\tcache=1M ", "zarr threads=1\r"])
def test_options_may_be_spaced_as_people_type_them(tmp_path, connector):
    code = "import sys, h5py; h5py.File(sys.argv[1], 'w').close()"
    run_python(code, tmp_path / "a.h5", connector=connector)
    assert_is_store(tmp_path / "a.h5")


def test_being_on_the_plugin_path_alone_breaks_nothing(local_store, tmp_path):
    h5py.File(local_store, "w").close()
    (tmp_path / "notes.txt").write_text("words")
    for name in ["missing.h5", "notes.txt", local_store.name]:
        assert run("h5dump", tmp_path / name, connector=None, check=False).returncode == 1
    run_python("import sys, h5py; h5py.File(sys.argv[1], 'a')", tmp_path / "b.h5", connector=None)
    assert (tmp_path / "b.h5").is_file()


def test_a_second_copy_of_the_library_reaches_the_registered_one(local_store, tmp_path):
    code = """
import ctypes, sys, h5py
with h5py.File(sys.argv[1], "w") as file:
    file["data"] = [5, 6, 7]
    file.flush()
    library, value, requests = ctypes.CDLL(sys.argv[2]), ctypes.c_int64(), ctypes.c_uint64()
    rows, identifier = (ctypes.c_uint64 * 1)(2), ctypes.c_int64
    data = file["data"]
    assert library.H5zarr_read_indexed(
        identifier(data.id.id), identifier(h5py.h5t.NATIVE_INT64.id),
        (ctypes.c_void_p * 1)(ctypes.addressof(rows)), (ctypes.c_uint64 * 1)(1), ctypes.byref(value)
    ) == 0
    assert library.H5zarr_get_stats(ctypes.byref(requests), ctypes.c_size_t(8)) == 0
    print(value.value, requests.value > 0)
"""
    shutil.copytree(BUILD / "lib", tmp_path / "lib")
    copy = tmp_path / PLUGIN.relative_to(BUILD)
    assert run_python(code, local_store, copy).stdout == "7 True\n"


def test_only_the_public_functions_are_exported():
    names = {
        line.split()[-1] for line in run("nm", "-D", "--defined-only", PLUGIN).stdout.splitlines()
    }
    assert {name for name in names if not name.startswith("vol_zarr_")} == {
        "H5PLget_plugin_info",
        "H5PLget_plugin_type",
        "H5Pset_fapl_zarr",
        "H5zarr_get_stats",
        "H5zarr_read_indexed",
        "NCZ_get_codec_info",
    }


def test_h5py_raises_and_creates_as_it_does_natively(store):
    with pytest.raises(FileNotFoundError):
        h5py.File(store, "r")
    with h5py.File(store, "a") as file:
        file["data"] = np.arange(3)
        with pytest.raises(KeyError):
            file["missing"]
        with pytest.raises(ValueError, match="already exists"):
            file.create_group("data")
    with pytest.raises(FileExistsError):
        h5py.File(store, "x")
    with h5py.File(store, "a") as file:
        assert file["data"][:].tolist() == [0, 1, 2]
    with h5py.File(store, "r") as file, pytest.raises(OSError, match="no write intent"):
        file["data"][0] = 1
    assert_is_store(store)


# From HDF5 2 on, the ros3 driver no longer takes a plain web server.
@pytest.mark.only_if(h5py.get_config().ros3 and h5py.version.hdf5_version_tuple < (2,))
def test_with_ros3_a_url_that_is_no_store_goes_to_native_hdf5(tmp_path):
    with native_file(tmp_path / "plain.h5", "w") as file:
        file["data"] = 42
    content = (tmp_path / "plain.h5").read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/plain.h5":
                return self.send_error(404)
            first, last = self.headers.get("Range", "bytes=0-")[6:].split("-")
            body = content[int(first) : int(last or len(content)) + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        code = "import sys, h5py; print(h5py.File(sys.argv[1], driver='ros3')['data'][()])"
        result = run_python(code, f"http://127.0.0.1:{server.server_port}/plain.h5", check=False)
        server.shutdown()
    assert result.stdout == "42\n", result.stderr


@pytest.mark.parametrize("name", ["./{}", "my données/{}", "link"])
def test_a_store_is_the_same_however_it_is_named(local_store, tmp_path, monkeypatch, name):
    name = name.format(local_store.name)
    monkeypatch.chdir(tmp_path)
    os.symlink(".", "my données")
    os.symlink(local_store.name, "link")
    with h5py.File(local_store.name, "w") as first, h5py.File(name, "r+") as second:
        os.chdir("/")
        second["data"] = 1
        assert first["data"] == second["data"]
        assert second.filename == name
    assert_is_store(local_store)


def test_a_directory_is_the_same_with_a_slash_after_its_name(tmp_path):
    name = tmp_path / "a.zarr"
    with h5py.File(name, "w") as first, h5py.File(f"{name}/", "r+") as second:
        second["data"] = 1
        assert first["data"] == second["data"]
        assert second.filename == f"{name}/"
    assert_is_store(name)
