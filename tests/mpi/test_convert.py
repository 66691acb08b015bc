"""h5zarr convert under mpiexec, judged by NumPy and zarr-python."""

import collections
import re

import numpy as np
import pytest
from harness import BUILD, assert_is_store, native_file, run
from s3_server import refuse
from stores import read_group

H5ZARR = BUILD / "bin" / "h5zarr"
FIELD = np.arange(24 * 64 * 512, dtype="f4").reshape(24, 64, 512)


def mpiexec(ranks, *words, **options):
    return run("mpiexec", "-n", ranks, H5ZARR, "convert", *words, timeout=120, **options)


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    names = [tmp_path_factory.mktemp("days") / f"{day}.h5" for day in range(4)]
    for name, values in zip(names, np.split(FIELD, 4), strict=True):
        with native_file(name, "w") as file:
            field = file.create_dataset("g/x", data=values, chunks=(1, 64, 512), compression=1)
            field.attrs["_FillValue"] = np.float32(-1)
            for axis, label in zip(field.dims, "tyx", strict=True):
                axis.label = label
            file["names"], file["one"], file["mask"] = ["a", "b"], 1, [True, False]
            file.create_dataset("sparse", (9, 2**15), "i4", chunks=(1, 2**15))[::4] = 3
    return names


@pytest.fixture(params=["a.zarr", "a.zip", "s3"])
def target(request, tmp_path):
    name = request.param
    return request.getfixturevalue("s3_store") if name == "s3" else str(tmp_path / name)


def assert_is_joined(target):
    root = read_group(target)
    np.testing.assert_array_equal(root["g/x"][...], FIELD)
    assert root["g/x"].fill_value == -1 and root["one"][...] == 1
    assert root["names"][...].tolist() == ["a", "b"] and root["mask"][...].tolist() == [True, False]
    assert root["sparse"][:, 0].tolist() == [3, 0, 0, 0, 3, 0, 0, 0, 3]
    assert_is_store(target)


def chunk_writes(log):
    """The process that made each write, by chunk of the field."""
    writers = collections.defaultdict(list)
    for line in log.read_text().splitlines():
        if found := re.match(r"vol-zarr (\d+) \S+ (PUT|UPDATE) \S*g/x/(c/[\d/]+)", line):
            writers[found[3]].append(found[1])
    return writers


@pytest.mark.parametrize("layout", [["--chunks=t=5"], ["--chunks=t=2,y=16", "--shards=t=24,y=16"]])
def test_ranks_share_a_join_and_store_each_chunk_once(days, target, tmp_path, layout):
    log = tmp_path / "log"
    mpiexec(3, *days, target, "--append-dim=t", "--verify", *layout, env={"VOL_ZARR_LOG": str(log)})
    assert_is_joined(target)
    writers = chunk_writes(log).values()
    assert {len(each) for each in writers} == {1} and len({each[0] for each in writers}) == 3


def test_references_lead_to_the_right_objects(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file["x"] = FIELD
        file["targets"] = [file["x"].ref]
    mpiexec(2, tmp_path / "a.h5", tmp_path / "a.zarr")
    mpiexec(2, tmp_path / "a.zarr", tmp_path / "b.h5")
    with native_file(tmp_path / "b.h5") as file:
        np.testing.assert_array_equal(file[file["targets"][0]], FIELD)


def test_without_mpiexec_it_works_alone(days, tmp_path):
    run(H5ZARR, "convert", *days, tmp_path / "a.zarr", "--append-dim=t")
    assert_is_joined(tmp_path / "a.zarr")


def test_ranks_with_different_destinations_work_apart(days, tmp_path):
    other = [":", "-n", 2, H5ZARR, "convert", days[1], tmp_path / "1.zarr"]
    mpiexec(1, days[0], tmp_path / "0.zarr", *other)
    for day in 0, 1:
        values = read_group(tmp_path / f"{day}.zarr")["g/x"][...]
        np.testing.assert_array_equal(values, np.split(FIELD, 4)[day])


def assert_fails_once(result, because):
    lines = [line for line in result.stderr.splitlines() if line.startswith("h5zarr:")]
    assert result.returncode != 0 and len(lines) == 1 and because in lines[0], result.stderr


def test_a_failure_on_one_rank_ends_all_and_other_ranks_resume(days, s3, s3_store):
    words = [*days, s3_store, "--append-dim=t"]
    s3.inject(refuse(400, "Refused"), "PUT .*/g/x/c/(0|23)/")
    assert_fails_once(mpiexec(3, *words, check=False), "Refused")
    with pytest.raises(FileNotFoundError):
        read_group(s3_store)
    mpiexec(2, *words, "--resume")
    stored = [
        put.line for put in s3.requests if put.status == 200 and re.match("PUT .*/g/x/c/", put.line)
    ]
    assert len(stored) == len(set(stored)) == len(FIELD)
    assert_is_joined(s3_store)


def test_each_mistake_gets_one_message(days, tmp_path):
    name = tmp_path / "a.zarr"
    assert_fails_once(mpiexec(2, days[0], name, "--chunk", check=False), "unknown option")
    for source, because in [(tmp_path / "absent.h5", "No such file"), (days[1], "differ")]:
        other = [":", "-n", 1, H5ZARR, "convert", source, name]
        assert_fails_once(mpiexec(1, days[0], name, *other, check=False), because)
    assert not list(tmp_path.iterdir())
    mpiexec(2, days[0], name)
    assert_fails_once(mpiexec(2, days[1], name, check=False), "exists")
    mpiexec(2, *days, name, "--append-dim=t", "--force")
    assert_is_joined(name)
