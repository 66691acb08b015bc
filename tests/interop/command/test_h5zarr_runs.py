"""Runs of h5zarr convert on disk that are killed, fail, overlap and are resumed."""

import json
import os
import re
import shutil
import signal
import subprocess

import h5py
import numpy as np
import pytest
import zarr
from archives import refusal, write
from harness import BUILD, assert_is_store, environment, native_file, run
from stores import keys_of, read_group

H5ZARR = BUILD / "bin" / "h5zarr"
KINDS = ["a.zarr", "a.zip", "a.h5"]
FIELD = np.arange(48 * 256 * 256, dtype="i8").reshape(48, 256, 256) % 251 + 1


def convert(*words, options="", **settings):
    return run(H5ZARR, "convert", *words, connector=f"zarr threads=1 {options}", **settings)


def writes_of(faults, log, *words, options="", **variables):
    """Runs it, and gives the size of each change."""
    log.unlink(missing_ok=True)
    convert(*words, options=options, env=faults(FAULT_LOG=log, **variables))
    return np.array(log.read_text().split(), int)


def number_of_write_at(share, writes):
    return int(np.searchsorted(writes.cumsum(), share * writes.sum())) + 1


def values_of(name, path="x"):
    if name.name.startswith("a.h5"):
        with native_file(name) as file:
            return file[path][...]
    return read_group(name)[path][...]


def remove(*paths):
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def contents(name):
    """All that a result holds, less what is random or tells the time."""
    if name.suffix == ".h5":
        dump = run("h5dump", "-p", "-A", name, connector=None).stdout.split("\n", 1)[1]
        return (
            re.sub(r"OFFSET \d+", "", dump),
            values_of(name, "a").tolist(),
            values_of(name, "z").tolist(),
        )
    keys = dict(keys_of(name))
    for key in filter(lambda key: re.search(r"(zarr\.json|\.z\w+)$", key), keys):
        keys[key] = json.loads(
            re.sub(rb'("(id|store|nonce|head_crc32|time)":)("[^"]*"|\d+)', rb"\g<1>0", keys[key])
        )
    return keys


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A store with one large variable, between two small ones."""
    name = tmp_path_factory.mktemp("large") / "source.zarr"
    with h5py.File(name, "w") as file:
        file["a"], file["z"] = [1.5, 2.5], ["one", "two"]
        file.create_dataset("x", data=FIELD, chunks=(2, 128, 256)).attrs["_FillValue"] = -1
        for axis, label in zip(file["x"].dims, "tyx", strict=True):
            axis.label = label
    return name


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize("mode", ["kill", "terminate", "fill"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_resumed_run_writes_only_the_rest(large, faults, tmp_path, out, kind, mode):
    log, name, options = tmp_path / "log", out / kind, "cache=1M"
    whole = writes_of(faults, log, large, tmp_path / kind, "--resume", options=options)
    fault = faults(mode, number_of_write_at(0.7, whole))
    stopped = convert(large, name, options=options, env=fault, check=False)
    assert stopped.returncode != 0 and not name.exists()
    assert mode == "kill" or "--resume" in stopped.stderr
    rest = writes_of(faults, log, large, name, "--resume", "--verify", options="cache=2M")
    assert 0 < rest.sum() < 0.5 * whole.sum()
    np.testing.assert_array_equal(values_of(name), FIELD)
    assert contents(name) == contents(tmp_path / kind) and os.listdir(out) == [kind]


@pytest.mark.parametrize(
    "flags",
    [
        ["--format=2"],
        ["--chunks=t=48, y=16, x=64,"],
        ["--chunks=t=1,y=32", "--shards=t=5,y=128"],
        ["--plain"],
    ],
    ids=" ".join,
)
def test_any_layout_is_resumed_to_the_same_store(large, faults, tmp_path, out, flags):
    log, name, options = tmp_path / "log", out / "a.zarr", "cache=1M"
    whole = writes_of(faults, log, large, tmp_path / "a.zarr", *flags, options=options)
    for share in 0.5, 0.3:
        fault = faults("kill", number_of_write_at(share, whole))
        convert(large, name, "--resume", *flags, options=options, env=fault, check=False)
    convert(large, name, "--resume", *flags, options=options)
    assert contents(name) == contents(tmp_path / "a.zarr")


@pytest.mark.parametrize("chunks", ["t=1", "t=5,y=100"])
def test_a_join_is_resumed_to_the_same_store(faults, tmp_path, out, chunks):
    days = [tmp_path / f"{day}.h5" for day in range(4)]
    for day, values in zip(days, np.split(FIELD[:12], 4), strict=True):
        with native_file(day, "w") as file:
            for path in "xy":
                field = file.create_dataset(path, data=values, chunks=(1, 256, 256), compression=1)
                field.dims[0].label, field.dims[1].label = "t", "y"
    log, flags = tmp_path / "log", ["--append-dim=t", f"--chunks={chunks}"]
    whole = writes_of(faults, log, *days, tmp_path / "a.zarr", *flags)
    fault = faults("kill", number_of_write_at(0.8, whole))
    convert(*days, out / "a.zarr", *flags, env=fault, check=False)
    assert writes_of(faults, log, *days, out / "a.zarr", *flags, "--resume").sum() < whole.sum() / 2
    assert contents(out / "a.zarr") == contents(tmp_path / "a.zarr")
    np.testing.assert_array_equal(values_of(out / "a.zarr"), FIELD[:12])


def test_a_chunk_that_a_sparse_source_has_half_filled_is_not_kept(faults, tmp_path):
    with native_file(tmp_path / "source.h5", "w") as file:
        values = file.create_dataset("x", (40, 2**14), "i4", chunks=(1, 2**14))
        values[:6], values.dims[0].label = 7, "t"
    words = [tmp_path / "source.h5", tmp_path / "a.zarr", "--chunks=t=8"]
    writes = writes_of(faults, tmp_path / "log", *words, options="cache=0")
    remove(tmp_path / "a.zarr")
    convert(
        *words, options="cache=0", env=faults("kill", number_of_write_at(0.5, writes)), check=False
    )
    convert(*words, "--resume")
    assert values_of(tmp_path / "a.zarr")[:, 0].tolist() == [7] * 6 + [0] * 34


def write_small(name, value, length=2):
    with h5py.File(name, "w") as file:
        file.create_dataset("x", data=np.full((length, 2**15), value, "i8"), chunks=(1, 2**15))
        file["x"].dims[0].label = "t"
    return name


def kill_with_work(faults, log, *words):
    writes = writes_of(faults, log, *words)
    remove(words[1])
    killed = convert(*words, env=faults("kill", number_of_write_at(0.8, writes)), check=False)
    assert killed.returncode == -signal.SIGKILL


def test_only_the_same_sources_and_options_are_resumed(faults, tmp_path, out):
    source, name = write_small(tmp_path / "source.zarr", 1, 9), out / "a.zarr"
    kill_with_work(faults, tmp_path / "log", source, name, "--chunks=t=2")
    work = sorted(out.rglob("*"))

    def assert_refused(*words, because, options=""):
        result = convert(*words, name, "--resume", options=options, check=False)
        assert result.returncode == 1 and because in result.stderr, result.stderr
        assert sorted(out.rglob("*")) == work

    assert_refused(source, "--chunks=t=3", because="--chunks was t=2, and is now t=3")
    assert_refused(source, because="only that run has --chunks")
    assert_refused(source, "--chunks=t=2", options="chunks=exact", because="the option chunks")
    other = write_small(tmp_path / "other.zarr", 1, 9)
    assert_refused(other, "--chunks=t=2", because="other.zarr")
    with h5py.File(source, "r+") as file:
        file["x"][0, 0] = 5
    assert_refused(source, "--chunks=t=2", because="source 1")


@pytest.mark.parametrize("kind", KINDS)
def test_unfinished_work_does_not_show_through_in_another_result(faults, tmp_path, out, kind):
    kill_with_work(faults, tmp_path / "log", write_small(tmp_path / "b.zarr", 1, 40), out / kind)
    with h5py.File(tmp_path / "c.zarr", "w") as file:
        file.create_dataset("x", (40, 2**15), "i8", chunks=(1, 2**15))[-1] = 2
    convert(tmp_path / "c.zarr", out / kind)
    assert values_of(out / kind)[:, 0].tolist() == [0] * 39 + [2] and os.listdir(out) == [kind]


@pytest.mark.parametrize("kind", KINDS)
def test_a_second_run_is_refused_and_harms_nothing(faults, tmp_path, out, kind):
    first, second = (write_small(tmp_path / f"{value}.zarr", value, 9) for value in (1, 2))
    writes = writes_of(faults, tmp_path / "log", first, tmp_path / kind)
    variables = environment(**faults("pause", number_of_write_at(0.5, writes)))
    with subprocess.Popen([H5ZARR, "convert", first, out / kind], env=variables) as paused:
        try:
            assert os.WIFSTOPPED(os.waitpid(paused.pid, os.WUNTRACED)[1])
            for flags in [], ["--force"], ["--resume"]:
                result = convert(second, f"./{kind}", *flags, cwd=out, check=False)
                assert result.returncode == 1 and "another h5zarr" in result.stderr
            rank = convert(first, out / kind, env={"PMI_SIZE": "2", "PMI_RANK": "1"}, check=False)
            assert rank.returncode == 1 and "built without MPI" in rank.stderr
            convert(second, out / f"other-{kind}")
        finally:
            paused.send_signal(signal.SIGCONT)
    assert paused.returncode == 0 and (values_of(out / kind) == 1).all()


@pytest.mark.parametrize("mode", ["fail", "fill"])
def test_a_scratch_file_that_cannot_be_written_is_named(faults, tmp_path, out, mode):
    with native_file(tmp_path / "maps.h5", "w") as file:
        for name in "wx":
            values = file.create_dataset(name, data=FIELD[:4, :64], chunks=(1, 64, 256))
            values.dims[0].label, values.dims[1].label = "ty"
    words = [tmp_path / "maps.h5", out / "a.zarr", "--chunks=t=-1,y=8", "--force"]
    count = len(writes_of(faults, tmp_path / "log", *words, options="cache=16K"))
    results = [
        convert(*words, options="cache=16K", env=faults(mode, at), check=False)
        for at in range(1, count // 2)
    ]
    assert {result.returncode for result in results} <= {0, 1}
    assert any("the scratch file" in result.stderr for result in results)
    np.testing.assert_array_equal(values_of(out / "a.zarr"), FIELD[:4, :64])


@pytest.mark.parametrize("mode", ["fail", "fill"])
def test_references_that_cannot_be_written_fail_cleanly(faults, tmp_path, out, mode):
    with h5py.File(tmp_path / "source.zarr", "w") as file:
        file["x"] = [1, 2]
        file.create_dataset("to", data=[file["x"].ref] * 4, dtype=h5py.ref_dtype, chunks=(2,))
    words = [tmp_path / "source.zarr", out / "a.h5", "--force"]
    for at in range(1, len(writes_of(faults, tmp_path / "log", *words))):
        assert convert(*words, env=faults(mode, at), check=False).returncode in (0, 1)
        with native_file(out / "a.h5") as file:
            assert [file[to].name for to in file["to"]] == ["/x"] * 4


@pytest.mark.parametrize("is_virtual", [False, True])
def test_a_plain_copy_is_not_resumed_once_a_linked_file_has_changed(
    faults, tmp_path, out, is_virtual
):
    with native_file(tmp_path / "data.h5", "w") as file:
        file.create_dataset("x", data=FIELD[:8], chunks=(1, 256, 256))
    with native_file(tmp_path / "master.h5", "w") as file:
        if is_virtual:
            layout = h5py.VirtualLayout(FIELD[:8].shape, FIELD.dtype)
            layout[:] = h5py.VirtualSource("data.h5", "x", layout.shape)
            file.create_virtual_dataset("x", layout)
        else:
            file["x"] = h5py.ExternalLink("data.h5", "x")
    words = [tmp_path / "master.h5", out / "a.zarr", "--plain", "--resume"]
    writes = writes_of(faults, tmp_path / "log", *words)
    remove(out / "a.zarr")
    convert(*words, env=faults("kill", number_of_write_at(0.5, writes)), check=False)
    os.utime(tmp_path / "data.h5", (0, 0))
    assert "data.h5" in refusal("convert", *words)


def test_what_a_file_browser_leaves_changes_nothing(faults, tmp_path, out):
    source, name = write_small(tmp_path / "source.zarr", 1, 9), out / "a.zarr"
    writes = writes_of(faults, tmp_path / "log", source, tmp_path / "a.zarr")
    name.mkdir()
    (name / ".DS_Store").touch()
    convert(source, name, env=faults("kill", number_of_write_at(0.5, writes)), check=False)
    for folder in source, out / "a.zarr.h5zarr-partial":
        (folder / ".DS_Store").write_text("seen")
    convert(source, name, "--resume")
    assert (values_of(name) == 1).all() and os.listdir(out) == ["a.zarr"]


def test_a_missing_folder_is_named_as_the_cause(large, out):
    assert "its folder does not exist" in refusal("convert", large, out / "none" / "a.zarr")


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("first", ["convert", "append"])
def test_an_append_and_a_replacement_exclude_each_other(faults, tmp_path, out, kind, first):
    old, new = (
        write(tmp_path / f"{day}.nc", time=("time", [day]), x=("time", [day])) for day in (1, 2)
    )
    convert(old, out / kind)
    (tmp_path / "link").symlink_to(out / kind)
    words = {"convert": [old, out / kind, "--force"], "append": [new, tmp_path / "link"]}
    variables = environment(**faults("pause", 1))
    with subprocess.Popen([H5ZARR, first, *words.pop(first)], env=variables) as paused:
        try:
            assert os.WIFSTOPPED(os.waitpid(paused.pid, os.WUNTRACED)[1])
            ((second, rest),) = words.items()
            assert re.search("another h5zarr|lock", refusal(second, *rest))
        finally:
            paused.send_signal(signal.SIGCONT)
    assert paused.returncode == 0
    assert values_of(out / kind).tolist() == ([1, 2] if first == "append" else [1])


@pytest.mark.parametrize(
    ("kind", "mode", "variables", "step"),
    [
        ("a.zarr", "kill", {}, 1),
        ("a.zarr", "fail", {}, 5),
        ("a.zarr", "kill", {"FAULT_NO_EXCHANGE": 1}, 7),
        *[(kind, mode, {}, 5) for kind in KINDS[1:] for mode in ("kill", "fail")],
    ],
    ids=str,
)
def test_force_leaves_a_whole_store_wherever_it_stops(
    faults, tmp_path, out, kind, mode, variables, step
):
    """With VOL_ZARR_TEST_FULL_SIZE, every case stops at every change."""
    name, old = out / kind, tmp_path / kind
    convert(write_small(tmp_path / "old.zarr", 1), old)
    notes = {} if kind == "a.h5" else {"README": b"mine", "x/notes.txt": b"also mine"}
    if notes:
        keys_of(old).update(notes)
    old.chmod(0o700 if old.is_dir() else 0o600)
    words = [write_small(tmp_path / "new.zarr", 2), name, "--force"]

    def start_over():
        remove(*out.iterdir())
        (shutil.copytree if old.is_dir() else shutil.copy)(old, name)

    start_over()
    count = len(writes_of(faults, tmp_path / "log", *words, **variables))
    for at in range(count, 0, -1 if os.environ.get("VOL_ZARR_TEST_FULL_SIZE") else -step):
        start_over()
        result = convert(*words, env=faults(mode, at, **variables), check=False)
        whole = name if name.exists() or not variables else out / f"{kind}.h5zarr-old"
        allowed = [[2]] if result.returncode == 0 else [[1], [2]]
        assert np.unique(values_of(whole)).tolist() in allowed, (at, result.stderr)
        assert result.stderr.count("\n") == (result.returncode > 0), (at, result.stderr)
        convert(*words, *["--resume"] * (at % 2), env=faults(**variables))
        assert (values_of(name) == 2).all() and os.listdir(out) == [kind], at
        assert name.stat().st_mode == old.stat().st_mode, at
        if notes:
            assert dict(keys_of(name)).keys() == {
                "zarr.json",
                "x/zarr.json",
                "x/c/0/0",
                "x/c/1/0",
                *notes,
            }, at
    if notes:
        assert_is_store(name)


def test_a_store_that_is_joined_to_its_own_end_gets_the_new_steps_once(faults, tmp_path, out):
    name, day = write_small(out / "a.zarr", 1), write_small(tmp_path / "day.zarr", 2, 1)
    words = [name, day, name, "--append-dim=t", "--force"]
    writes = writes_of(faults, tmp_path / "log", *words)
    write_small(name, 1)
    convert(*words, env=faults("kill", len(writes) - 12), check=False)
    assert (out / "a.zarr.h5zarr-old").exists() and len(values_of(name)) == 3
    convert(*words)
    assert values_of(name)[:, 0].tolist() == [1, 1, 2] and os.listdir(out) == ["a.zarr"]


def test_a_store_that_appears_during_a_run_is_not_replaced(faults, tmp_path, out):
    words = [H5ZARR, "convert", write_small(tmp_path / "b.zarr", 1), out / "a.zarr"]
    with subprocess.Popen(words, env=environment(**faults("pause", 3))) as paused:
        os.waitpid(paused.pid, os.WUNTRACED)
        zarr.open_group(out / "a.zarr").create_array("x", data=np.array([3]))
        paused.send_signal(signal.SIGCONT)
    assert paused.returncode == 1 and values_of(out / "a.zarr").tolist() == [3]
