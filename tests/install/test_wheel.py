"""Installs the last commit with pip, from a git URL and as a repaired wheel, and uses each.

The clients are like PyPI's: h5py has a private HDF5 2, and netCDF4 a private 1.14.
"""

import os
import shlex
import shutil
import ssl
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy
import pytest
import zarr
from private_libraries import copy_package
from s3_server import MockServer, Reply
from stores import read_group

SOURCE = Path(__file__).resolve().parents[2]
ENVIRONMENTS = Path(sys.prefix).parent
HDF5_1, HDF5_2, TOOLS = (ENVIRONMENTS / name for name in ("default", "hdf5-2", "wheel"))
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("HDF5_", "PYTHON", "LD_", "PIP_", "SSL_")) and "CA_BUNDLE" not in name
}


def run(*command, check=True, cwd=None, **variables):
    words = [str(word) for word in command]
    environment = CLEAN | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(words, env=environment, cwd=cwd, capture_output=True, text=True)
    assert not check or result.returncode == 0, f"{words}\n{result.stdout}{result.stderr}"
    return result


def pip(python, *words, **options):
    return run(python, "-m", "pip", *words, "--no-index", "--no-build-isolation", **options)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    path = tmp_path_factory.mktemp("wheel")
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def clients(work):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(TOOLS / "bin"), prepend=":")
        for name, prefix in ("h5py", HDF5_2), ("netCDF4", HDF5_1):
            copy_package(name, prefix, work / "clients")
    return work / "clients"


def new_environment(path, clients):
    """It has the clients, NumPy and the build tools, and no other HDF5."""
    run(TOOLS / "bin" / "python", "-m", "venv", "--without-pip", "--system-site-packages", path)
    (packages,) = path.glob("lib/python3*/site-packages")
    (packages / "clients.pth").write_text(f"{clients}\n")
    return path


@pytest.fixture(scope="module")
def url():
    return f"git+{SOURCE.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=SOURCE).stdout.strip()}"


@pytest.fixture(scope="module")
def from_git(work, clients, url):
    environment = new_environment(work / "from git", clients)
    # Optimising is most of the compiler's work, and the other suites test optimised builds.
    words = ("install", url, "--cache-dir", work / "cache", "-Ccmake.define.CMAKE_C_FLAGS_RELEASE=")
    pip(
        environment / "bin" / "python", *words, CMAKE_PREFIX_PATH=HDF5_1, VOL_ZARR_OTHER_HDF5=HDF5_2
    )
    return environment


@pytest.fixture(scope="module")
def wheel(work, from_git):
    """pip keeps the wheel that it builds of a commit, so nothing is compiled twice."""
    (built,) = (work / "cache").rglob("*.whl")
    path = f"{TOOLS}/bin:{CLEAN['PATH']}"
    run("auditwheel", "repair", "--zip-compression-level", 1, built, cwd=work, PATH=path)
    (repaired,) = work.glob("wheelhouse/vol_zarr-*-py3-none-manylinux*.whl")
    return repaired


@pytest.fixture(scope="module")
def from_wheel(work, clients, wheel):
    environment = new_environment(work / "from wheel é", clients)
    pip(environment / "bin" / "python", "install", wheel)
    return environment


@pytest.fixture(params=["from_git", "from_wheel"])
def programs(request):
    return request.getfixturevalue(request.param) / "bin"


WRITE_WITH_EACH = """
import h5py, h5zarr, netCDF4
assert h5py.version.hdf5_version.startswith("2.") and netCDF4.__hdf5libversion__.startswith("1.14")
with h5py.File("a.zarr", "w") as a, netCDF4.Dataset("b.zarr", "w") as b:
    a["x"] = [8] * 10000
    b.createDimension("n", 10000)
    b.createVariable("x", "i8", "n")[:] = 7
    assert h5zarr.oindex(a["x"])[[-1, 0]].tolist() == [8, 8]
assert h5zarr.stats().bytes_written > 160000
libraries = {line.split("/")[-1] for line in open("/proc/self/maps") if "/libhdf5-" in line}
assert len(libraries) == 2 and "/libhdf5.so" not in open("/proc/self/maps").read()
"""
# NCZarr opens filter plugins with RTLD_GLOBAL, which shows netCDF's HDF5 to the whole process.
GLOBAL = "import ctypes, h5py, netCDF4; ctypes.CDLL(netCDF4._netCDF4.__file__, ctypes.RTLD_GLOBAL)"
WAYS = {
    "run": "",
    "enable first": "import h5zarr; h5zarr.enable()",
    "enable last": "import netCDF4, h5py, h5zarr; h5zarr.enable()",
    "one is global": f"{GLOBAL}; import h5zarr; h5zarr.enable()",
}


@pytest.mark.parametrize("way", WAYS)
def test_two_private_libraries_write_stores_in_one_process(programs, tmp_path, way):
    prefix = [programs / "h5zarr", "run", "--"] * (way == "run")
    result = run(*prefix, programs / "python", "-c", WAYS[way] + WRITE_WITH_EACH, cwd=tmp_path)
    assert "vol-zarr" not in result.stderr
    for name, value in ("a.zarr", 8), ("b.zarr", 7):
        assert read_group(tmp_path / name)["x"][...].tolist() == [value] * 10000


def test_the_command_converts_and_finds_the_clients_in_order(programs, tmp_path):
    code = """
import h5zarr, netCDF4
h5zarr.File("first.zarr", "w").close()
for format in "NETCDF4", "NETCDF3_CLASSIC":
    with netCDF4.Dataset(format, "w", format=format) as file:
        file.createDimension("n", 2)
        file.createVariable("x", "i4", "n")[:] = [5, 6]
"""
    run(programs / "python", "-c", code, cwd=tmp_path)
    for name in "NETCDF4", "NETCDF3_CLASSIC":
        assert not zipfile.is_zipfile(tmp_path / name)
        run(programs / "h5zarr", "convert", name, f"{name}.zarr", cwd=tmp_path)
        assert read_group(tmp_path / f"{name}.zarr")["x"][...].tolist() == [5, 6]
    report = run(programs / "h5zarr", "doctor", PATH=tmp_path).stdout
    assert "h5py opens a store" in report and "netCDF4 opens a store" in report


def test_the_wheel_runs_and_finds_certificates_on_another_system(from_wheel, tmp_path):
    """The build's environments are hidden, and the certificates are where openSUSE has them."""
    request = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out ca.pem -subj /CN=test -addext"
    run(HDF5_1 / "bin" / "openssl", *request.split(), "subjectAltName=IP:127.0.0.1", cwd=tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)["x"] = numpy.array([1, 2])
    zarr.consolidate_metadata(tmp_path / "a.zarr")

    def answer(request):
        path = tmp_path / request.target[1:]
        return Reply(200, path.read_bytes()) if path.is_file() else Reply(404)

    hidden = shlex.join(map(str, [HDF5_1, HDF5_2, "/etc/ssl"]))
    script = f"""for folder in {hidden}; do mount -t tmpfs none "$folder"; done
        if "$@" 2>untrusted; then exit 1; fi
        cp ca.pem /etc/ssl/ca-bundle.pem
        "$@" """
    unshare = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    with MockServer(answer, tls) as server:
        command = (from_wheel / "bin" / "h5zarr", "convert", f"{server.url}/a.zarr", "b.zarr")
        run(*unshare, "sh", "-ec", script, "sh", *command, cwd=tmp_path, no_proxy="*")
    assert "certificate" in (tmp_path / "untrusted").read_text()
    assert read_group(tmp_path / "b.zarr")["x"][...].tolist() == [1, 2]


def test_the_wheel_is_typed_and_its_connectors_use_only_its_own_libraries(from_wheel):
    (package,) = from_wheel.glob("lib/python3*/site-packages/h5zarr")
    assert (package / "py.typed").exists()
    connectors = sorted(package.glob("native/lib/vol-zarr/*/*.so"))
    assert [path.parent.name for path in connectors] == ["hdf5-1.14", "hdf5-2"]
    libraries = run("ldd", *connectors).stdout
    assert "vol_zarr.libs/libcurl-" in libraries
    assert not any(text in libraries for text in (str(HDF5_1), "libhdf5", "not found"))


def test_h5py_with_a_private_hdf5_passes_what_conda_h5py_does(from_wheel, clients):
    """The same list of expected failures as for the ordinary build. Each container is covered
    there, so one is enough here."""
    (plugins,) = from_wheel.glob("lib/python3*/site-packages/h5zarr/native/lib/hdf5/plugin")
    suite = SOURCE / "tests" / "interop" / "hdf5" / "test_h5py_suite.py"
    variables = {"PYTHONPATH": clients, "HDF5_PLUGIN_PATH": plugins}
    python = HDF5_2 / "bin" / "python"
    found = run(python, "-c", "import h5py; print(h5py.__file__)", **variables).stdout
    assert found.startswith(str(clients))
    words = ("-m", "pytest", "-q", "-p", "no:cacheprovider", suite)
    run(python, *words, VOL_ZARR_TEST_CONTAINER="zip", **variables)


@pytest.mark.parametrize("release", ["1.14.0", "2.1"])
def test_an_earlier_release_of_each_series_is_served(from_wheel, tmp_path, release):
    program = ENVIRONMENTS / f"hdf5-{release}" / "bin" / "h5mkgrp"
    run(from_wheel / "bin" / "h5zarr", "run", "--", program, tmp_path / "a.zarr", "/g")
    assert list(read_group(tmp_path / "a.zarr")) == ["g"]


@pytest.mark.parametrize(
    ("missing", "is_served"),
    [("H5FD_ros3_init H5FD_direct_init", True), ("H5Sget_select_type", False)],
)
def test_an_hdf5_may_lack_a_driver_but_no_other_symbol(from_wheel, tmp_path, missing, is_served):
    library = shutil.copy(HDF5_1 / "lib" / "libhdf5.so", tmp_path)
    (tmp_path / "names").write_text("".join(f"{name} no_{name}\n" for name in missing.split()))
    for words in ("--rename-dynamic-symbols", "names"), ("--set-rpath", HDF5_1 / "lib"):
        run(TOOLS / "bin" / "patchelf", *words, library, cwd=tmp_path)
    code = """
import ctypes, sys
hdf5, hid_t = ctypes.CDLL(sys.argv[1]), ctypes.c_int64
hdf5.H5Fcreate.restype = hid_t
hdf5.H5Fclose(hid_t(hdf5.H5Fcreate(b"a.zarr", 2, hid_t(0), hid_t(0))))
"""
    programs = from_wheel / "bin"
    result = run(programs / "h5zarr", "run", programs / "python", "-c", code, library, cwd=tmp_path)
    assert (tmp_path / "a.zarr" / "zarr.json").exists() == is_served
    assert (f"undefined symbol: {missing}" in result.stderr) != is_served


def test_hdf5_1_10_gets_a_warning_and_goes_on_working(from_wheel, tmp_path):
    old, h5zarr = ENVIRONMENTS / "hdf5-1.10" / "bin", from_wheel / "bin" / "h5zarr"
    (line,) = run(h5zarr, "run", old / "h5mkgrp", tmp_path / "a.h5", "/g").stderr.splitlines()
    assert "older than 1.12" in line and not zipfile.is_zipfile(tmp_path / "a.h5")
    report = run(h5zarr, "doctor", PATH=old, check=False).stdout
    assert "problem  h5dump opens no store" in report

    # In its search for a filter, it opens every plugin.
    code = """
import h5py
with h5py.File("b.h5", "w") as file:
    filtered = file.create_dataset("x", (1,), "u1", compression=40000, allow_unknown_filter=True)
    filtered.id.write_direct_chunk((0,), b"x")
"""
    run(from_wheel / "bin" / "python", "-c", code, cwd=tmp_path)
    result = run(h5zarr, "run", old / "h5dump", "b.h5", cwd=tmp_path, check=False)
    assert result.returncode == 1 and "unable to print data" in result.stderr


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CMAKE_ARGS": "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"}, "needs the library hdf5"),
        ({"CMAKE_PREFIX_PATH": ENVIRONMENTS / "hdf5-1.10"}, "needs HDF5 1.14 or later"),
    ],
)
def test_a_build_with_no_usable_hdf5_says_so(tmp_path, variables, message):
    words = ("wheel", "--no-deps", SOURCE)
    result = pip(TOOLS / "bin" / "python", *words, check=False, cwd=tmp_path, **variables)
    assert result.returncode != 0 and message in result.stdout + result.stderr
