"""New datasets whose chunks go straight to their own keys, as in one file or on S3."""

import h5py
import pytest
from harness import run_python
from s3_server import refuse
from stores import read_array, read_group

ERRORS = (OSError, RuntimeError)


def test_one_file_stores_early_datasets_and_spares_another_writers(tmp_path, no_file_locking):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("d0", (2,), "i8")[0] = 1
        run_python(f"import h5py\nwith h5py.File('{path}', 'a') as file: file['d0'] = [-1, -1]")
        for number in range(1, 100):
            file[f"d{number}"] = [number]
        assert read_array(path, "d20")[0] == 20
        with pytest.raises(ERRORS, match="/d0: another program has created"):
            file.flush()
    assert [read_array(path, f"d{number}")[0] for number in (0, 1, 99)] == [-1, 1, 99]


def test_a_name_that_cannot_be_read_holds_back_no_later_batch(s3, s3_store):
    h5py.File(s3_store, "w").close()
    with h5py.File(s3_store, "r+") as file:
        for number in range(520):
            file[f"d{number}"] = [number]
        s3.inject(refuse(403, "AccessDenied"), "GET .*prefix=.*/d0/")
        with pytest.raises(ERRORS, match="cannot store /d0: ") as failure:
            file.flush()
        assert "either" not in str(failure.value)
        assert read_array(s3_store, "d519")[0] == 519
    assert read_group(s3_store)["d0"][0] == 0
