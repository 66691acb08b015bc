"""Two names are one store only when they lead to the same keys."""

from urllib.parse import urlsplit

import h5py
import pytest
import zarr
from s3_server import MockServer, Reply, S3Server
from stores import beside, read_array


def create(name, value):
    with h5py.File(name, "w") as file:
        file["x"] = [value]


def test_one_url_on_two_endpoints_is_two_stores(s3, s3_store, monkeypatch):
    with S3Server() as other:
        create(s3_store, 1)
        with h5py.File(s3_store, "r+") as first:
            monkeypatch.setenv("AWS_ENDPOINT_URL", other.url)
            create(s3_store, 2)
            with h5py.File(s3_store, "r+") as second:
                second["only_here"] = [7]
                assert (first["x"][0], second["x"][0]) == (1, 2)
        for server, names in ((s3, {"x"}), (other, {"x", "only_here"})):
            options = {"endpoint_url": server.url}
            assert set(zarr.open_group(s3_store, mode="r", storage_options=options)) == names


def test_one_url_with_two_queries_is_two_stores(tmp_path, monkeypatch):
    def answer(request):
        target = urlsplit(request.target)
        path = tmp_path / target.query / target.path[1:]
        return Reply(200, path.read_bytes()) if path.is_file() else Reply(404)

    monkeypatch.setenv("no_proxy", "*")
    for value in (1, 2):
        zarr.create_group(tmp_path / f"v={value}/a.zarr").create_array("x", shape=value, dtype="i4")
    with (
        MockServer(answer) as server,
        h5py.File(f"{server.url}/a.zarr?v=1") as first,
        h5py.File(f"{server.url}/a.zarr?v=2") as second,
    ):
        assert (len(first["x"]), len(second["x"])) == (1, 2)


def test_two_spellings_of_a_url_are_one_store(s3, s3_store, monkeypatch):
    with h5py.File(s3_store, "w") as first:
        first.attrs["unflushed"] = 1
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"{s3.url}/")
        with h5py.File(f"{s3_store}/./", "r+") as second:
            assert second.attrs["unflushed"] == 1
        with pytest.raises(OSError, match="already open"):
            h5py.File(f"{s3_store}/", "w")
    assert zarr.open_group(s3_store, mode="r").attrs["unflushed"] == 1


def test_a_renamed_store_is_the_same_and_its_old_name_another(local_store):
    old, new = local_store, beside(local_store, "new")
    with h5py.File(old, "w") as file:
        file["x"] = [1]
        old.rename(new)
        with pytest.raises(OSError, match="already open"):
            h5py.File(new, "w")
        create(old, 2)
    assert [read_array(path, "x")[0] for path in (new, old)] == [1, 2]
