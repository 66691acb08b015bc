"""convert reads classic netCDF, native files and stores, on disk, in a bucket and on the web."""

import shutil

import netCDF4
import numpy as np
import pytest
import xarray
from harness import BUILD, PLUGIN, assert_is_store, run
from netcdf_tools import dump, from_netcdf, from_zarr
from places import serve_file, web_server
from s3_server import Reply, refuse
from stores import read_array

H5ZARR = BUILD / "bin" / "h5zarr"
FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]

EVERYTHING = """netcdf a {
dimensions: time = unlimited; y = 3; x = 2; letters = 5; unused = 7;
variables:
  short odd(time, y); odd:scale_factor = 0.5f; odd:_FillValue = -1s; odd:valid_range = 0s, 9s;
  double time(time); time:units = "days since 2000-01-01";
  char name(time, letters); name:empty = "";
  byte x(y); x:flags = 1b, -2b; x:note = "named like another dimension";
  float y(y); y:Größe = "ü";
  int scalar;
  float unwritten(y, x);
  WIDE
  :title = "all kinds"; :numbers = 1.5, 2.5;
data:
  odd = 1, 2, _, 4, 5, 6; time = 0, 1; name = "one", "three"; x = -1, 0, 1; y = 1, 2, 3;
  scalar = 70000; VALUES
}"""
WIDE = "int64 big(time); big:most = 18446744073709551615ull; ushort u(y); ubyte b; uint i;"
WIDE_VALUES = "big = -5000000000, 5000000000; u = 1, 258, 65534; b = 200; i = 4000000000;"
# The only variable with records has no padding between them.
LONE = "netcdf a { dimensions: t = unlimited; x = 3; variables: byte v(t, x); data: v = %s; }"
NO_RECORDS = "netcdf a { dimensions: t = unlimited; variables: int v(t); int w; data: w = 1; }"


def convert(*words, **options):
    return run(H5ZARR, "convert", *words, connector=None, **options)


def refusal(*words):
    result = convert(*words, check=False)
    assert result.returncode == 1 and not list(words[-1].parent.glob(f"{words[-1].name}*"))
    assert result.stderr.count("\n") == 1
    return result.stderr


def generate(path, text, version=1):
    is_wide = version == 5
    text = text.replace("WIDE", WIDE * is_wide).replace("VALUES", WIDE_VALUES * is_wide)
    kind = {1: "nc3", 2: "nc6", 5: "nc5"}[version]
    run("ncgen", "-k", kind, "-o", path, input=text, connector=None)
    assert path.read_bytes()[:4] == b"CDF" + bytes([version])
    return path


def field(day, shape=(2, 5, 7)):
    return np.random.default_rng(day).random(shape, dtype="f4")


def write_day(path, day, format="NETCDF3_64BIT_OFFSET", shape=(2, 5, 7)):
    with netCDF4.Dataset(
        path, "w", format="NETCDF3_CLASSIC" if format == "NETCDF4" else format
    ) as file:
        for name, length in zip(("time", "y", "x"), (None, *shape[1:]), strict=True):
            file.createDimension(name, length)
        file.createVariable("time", "f8", "time")[:] = day * shape[0] + np.arange(shape[0])
        file.createVariable("y", "i2", "y")[:] = np.arange(shape[1])
        file.createVariable("a", "f4", ("time", "y", "x"))[:] = field(day, shape)
        file.createVariable("b", "f8", ("time", "y", "x"))[:] = -field(day, shape)
    if format == "NETCDF4":
        run("nccopy", "-k", "nc4", "-d1", "-s", path, f"{path}4", connector=None)
        shutil.move(f"{path}4", path)
    return path


@pytest.mark.parametrize(
    "text, version",
    [
        *((EVERYTHING, version) for version in (1, 2, 5)),
        (LONE % "1, 2, 3, 4, 5, 6, 7, 8, 9", 1),
        (NO_RECORDS, 2),
        ("netcdf a { }", 1),
    ],
    ids=["CDF-1", "CDF-2", "CDF-5", "lone", "no records", "empty"],
)
def test_classic_reads_as_nccopy_of_it(tmp_path, local_store, text, version):
    source, theirs = generate(tmp_path / "a.nc", text, version), tmp_path / "theirs.nc"
    run("nccopy", "-k", "nc4", source, theirs, connector=None)
    convert(source, local_store, "--verify")
    assert_is_store(local_store)
    assert dump(local_store, "-s") == dump(theirs, "-s")
    xarray.testing.assert_identical(from_zarr(local_store), from_netcdf(source))


@pytest.mark.parametrize("version", [1, 5])
def test_classic_that_is_cut_short_is_refused(tmp_path, version):
    content = generate(tmp_path / "a.nc", EVERYTHING, version).read_bytes()
    # Up to three bytes at the end are padding.
    for length in [4, 7, 50, len(content) // 2, len(content) - 40, len(content) - 4]:
        (tmp_path / "cut.nc").write_bytes(content[:length])
        assert "cut.nc: it is cut short" in refusal(tmp_path / "cut.nc", tmp_path / "out.zarr")


def test_a_damaged_classic_header_gives_a_result_or_one_line(tmp_path):
    content = generate(tmp_path / "a.nc", EVERYTHING).read_bytes()
    chance, codes = np.random.default_rng(0), set()
    for _ in range(24):
        damaged = bytearray(content)
        damaged[chance.integers(4, len(content) - 100)] = chance.choice([1, 127, 255])
        (tmp_path / "bad.nc").write_bytes(damaged)
        result = convert(tmp_path / "bad.nc", tmp_path / "out.zarr", "--force", check=False)
        assert result.returncode in (0, 1) and result.stderr.count("\n") == result.returncode
        codes.add(result.returncode)
    assert codes == {0, 1}


@pytest.mark.parametrize("version", [1, 5])
def test_each_of_a_series_of_like_files_keeps_its_own_attributes(tmp_path, version):
    """They differ in values alone, in the length of a text, in a fill value and in records."""
    template = """netcdf a { dimensions: time = unlimited;
    variables: int time(time); time:units = "days since 2000-01-%02d";
      short v(time); v:scale_factor = %d.5; v:_FillValue = %ds; v:note = "%s"; :number = %d.f;
    data: time = %s; v = %s; }"""
    rows = [
        (21, 1, -1, "a", 1, "0", "-2"),
        (11, 2, -1, "b", 2, "0, 1, 2", "-2, -1, 300"),
        (25, 3, -2, "c", 3, "0, 1", "-2, -1"),
        (27, 4, -2, "longer", 4, "0", "7"),
        (29, 5, -2, "others", 5, "0", "7"),
        (2, 6, -2, "oldest", 6, "0, 1", "1, 2"),
    ]
    paths = [generate(tmp_path / f"{row[0]}.nc", template % row, version) for row in rows]
    convert(*paths, tmp_path / "a.zarr", "--append-dim=time", "--verify")
    parts = sorted(map(from_netcdf, paths), key=lambda part: part["time"].values[0])
    xarray.testing.assert_identical(from_zarr(tmp_path / "a.zarr"), xarray.concat(parts, "time"))


@pytest.mark.parametrize("chunks", ["time=3,y=7,x=50", "y=1"])
def test_classic_is_read_in_blocks_of_any_shape(tmp_path, chunks):
    shape = (4, 150, 130)
    source = write_day(tmp_path / "a.nc", 0, shape=shape)
    words = source, tmp_path / "a.zarr", "--chunks", chunks
    run(H5ZARR, "convert", *words, connector="zarr cache=64K")
    assert np.array_equal(read_array(tmp_path / "a.zarr", "a"), field(0, shape))
    assert np.array_equal(read_array(tmp_path / "a.zarr", "b"), -field(0, shape))


def test_one_join_takes_every_kind_from_every_place(tmp_path, disk, bucket, web):
    names = []
    for place in (disk, bucket, web):
        for format in (*FORMATS, "NETCDF4", "one file", "directory"):
            day = len(names)
            path = write_day(tmp_path / f"{day}.nc", day, format if "CDF" in format else FORMATS[0])
            if "CDF" in format:
                names.append(place.put(path.name, path.read_bytes()))
            elif format == "one file":
                convert(path, path.with_suffix(".h5"), "--to=store")
                names.append(place.put(f"{day}.h5", path.with_suffix(".h5").read_bytes()))
            else:
                names.append(f"{place.base}/{day}")
                convert(path, web.directory / str(day) if place is web else names[-1])
    convert(*names, tmp_path / "all.zarr", "--append-dim=time", "--verify")
    joined = from_zarr(tmp_path / "all.zarr")
    assert np.array_equal(joined["time"], np.arange(2 * len(names)))
    assert np.array_equal(joined["a"], np.concatenate([field(day) for day in range(len(names))]))
    assert np.array_equal(joined["b"], -joined["a"])


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
@pytest.mark.parametrize("shape, most", [((2, 5, 7), 1), ((24, 256, 256), 8)])
def test_a_remote_file_takes_few_requests(tmp_path, remote, format, shape, most):
    url = remote.put("é 1.nc", write_day(tmp_path / "a.nc", 0, format, shape).read_bytes())
    convert(url, tmp_path / "a.zarr")
    assert len(remote.server.requests) <= most
    assert np.array_equal(read_array(tmp_path / "a.zarr", "b"), -field(0, shape))


@pytest.fixture(params=["NETCDF3_CLASSIC", "NETCDF4"])
def large(request, tmp_path):
    """A file that takes more than one request."""
    return write_day(tmp_path / "large.nc", 0, request.param, (2, 300, 300))


def test_a_request_that_fails_is_repeated(tmp_path, bucket, large):
    url = bucket.put("a.nc", large.read_bytes())
    bucket.server.inject(refuse(503, "SlowDown"), "a.nc", times=1)
    convert(url, tmp_path / "a.zarr")
    assert np.array_equal(read_array(tmp_path / "a.zarr", "a"), field(0, (2, 300, 300)))


@pytest.mark.parametrize("has_etag", [True, False])
def test_an_object_that_changes_meanwhile_is_an_error(tmp_path, site, large, has_etag):
    def serve_then_change(path, request):
        reply = serve_file(path, request)
        path.write_bytes(large.read_bytes().replace(field(0)[0, 0].tobytes()[:1], b"?"))
        if not has_etag:
            del reply.headers["etag"]
        return reply

    shutil.copy(large, site / "a.nc")
    with web_server(site, serve_then_change) as server:
        assert "it has changed" in refusal(f"{server.url}/a.nc", tmp_path / "a.zarr")


def test_a_remote_file_that_is_cut_short_is_refused(tmp_path, remote, large):
    message = refusal(remote.put("a.nc", large.read_bytes()[:-5]), tmp_path / "a.zarr")
    assert "a.nc" in message and ("cut short" in message or "truncated" in message)


def test_a_server_need_not_know_ranges(tmp_path, site, large):
    with web_server(site, lambda path, request: Reply(200, large.read_bytes())) as server:
        convert(f"{server.url}/get?file=a", tmp_path / "a.zarr")
    assert np.array_equal(read_array(tmp_path / "a.zarr", "b"), -field(0, (2, 300, 300)))


def test_a_url_with_no_source_is_refused_with_its_cause(tmp_path, remote):
    out = tmp_path / "a.zarr"
    assert "no file has that name" in refusal(f"{remote.base}/absent.nc", out)
    assert "a.txt" in refusal(remote.put("a.txt", b"neither HDF5 nor netCDF"), out)
    url = remote.put("a.nc", write_day(tmp_path / "a.nc", 0, "NETCDF4").read_bytes())
    assert "must be a store" in refusal(url, tmp_path / "b.nc")


def test_a_forbidden_url_says_so_but_not_its_secret(tmp_path, site):
    with web_server(site, lambda path, request: Reply(403)) as server:
        message = refusal(f"{server.url}/a.nc?signature=secret", tmp_path / "a.zarr")
    assert "403" in message and "secret" not in message


def test_only_the_command_links_netcdf():
    assert "libnetcdf" in run("readelf", "--dynamic", H5ZARR).stdout
    libraries = [PLUGIN, *BUILD.glob("lib/vol-zarr/**/*.so")]
    assert "libnetcdf" not in run("readelf", "--dynamic", *libraries).stdout
