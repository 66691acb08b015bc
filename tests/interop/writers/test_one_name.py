"""Two programs that create the same name: one gets an error, and the other's data is whole."""

import itertools
import signal

import h5py
import pytest
from harness import run_python, store_file
from stores import read_group

pytestmark = pytest.mark.usefixtures("no_file_locking")

MAKE = {
    "dataset": "file.create_dataset('x', (2, 20000), 'i8', chunks=(1, 20000))[{n}] = {n} + 1",
    "empty": "file.create_dataset('x', (2, 20000), 'i8', chunks=(1, 20000)).attrs['by'] = {n}",
    "group": "file.create_group('x')['by{n}'] = [{n}]",
    "link": "file['x'] = h5py.SoftLink('/to{n}')",
}
SCRIPT = "import h5py, os, sys\nfile = h5py.File(sys.argv[1], 'r+')\n{}\nfile.close()"


def assert_holds(file, kind, n):
    if kind == "link":
        assert file.get("x", getlink=True).path == f"/to{n}"
    elif kind == "group":
        assert file[f"x/by{n}"][0] == n
    elif kind == "empty":
        assert file["x"].attrs["by"] == n and not file["x"][:].any()
    else:
        assert file["x"][:, 0].tolist() == [[1, 0], [0, 2]][n]


def make(file, kind, n):
    exec(MAKE[kind].format(n=n), {"file": file, "h5py": h5py})  # noqa: S102


PAIRS = [pair for pair in itertools.product(MAKE, repeat=2) if "empty" not in pair]


@pytest.mark.parametrize("kinds", [*PAIRS, ("dataset", "empty")], ids="+".join)
def test_a_name_that_is_not_yet_flushed_is_made_by_another(store, kinds):
    h5py.File(store, "w").close()
    file = h5py.File(store, "r+")
    make(file, kinds[0], 0)
    other = run_python(SCRIPT.format(MAKE[kinds[1]].format(n=1)), store, check=False)
    refusals = [None, other.stderr if other.returncode else None]
    try:
        file.flush()
    except (OSError, RuntimeError) as error:
        refusals[0] = str(error)
    file.close()

    assert refusals.count(None) == 1, refusals
    with h5py.File(store) as file:
        for n, refusal in enumerate(refusals):
            if refusal:
                assert "another program" in refusal or "already exists" in refusal
            else:
                assert_holds(file, kinds[n], n)


@pytest.mark.parametrize("value", [7, [7, 8]])
def test_a_group_of_zarr_2_is_not_stored_over_a_new_array(store, value):
    store_file(store, "w", "format=2").close()
    file = h5py.File(store, "r+")
    file.create_group("x")
    run_python(SCRIPT.format(f"file['x'] = {value}"), store)
    with pytest.raises(RuntimeError, match="another program has created"):
        file.flush()
    file.close()
    assert read_group(store)["x"][...].tolist() == value


def test_a_loser_that_deletes_its_dataset_leaves_the_winners(store):
    h5py.File(store, "w").close()
    with h5py.File(store, "r+") as file:
        file.create_dataset("x", (2, 20000), "i8", chunks=(1, 20000))[0, 0] = 1
        run_python(SCRIPT.format(MAKE["dataset"].format(n=1)), store)
        del file["x"]
    assert read_group(store)["x"][:, 0].tolist() == [0, 2]


def test_a_killed_creator_leaves_the_name_free_and_no_values(local_store):
    h5py.File(local_store, "w").close()
    code = (
        MAKE["dataset"].format(n=1) + "\nfile['x'].id.get_storage_size(); os.kill(os.getpid(), 9)"
    )
    with h5py.File(local_store, "r+") as file:
        assert (
            run_python(SCRIPT.format(code), local_store, check=False).returncode == -signal.SIGKILL
        )
        make(file, "dataset", 0)
    assert read_group(local_store)["x"][:, 0].tolist() == [1, 0]
