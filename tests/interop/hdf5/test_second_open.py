"""Opens of one store share its objects. Each one's options apply, or a line says otherwise."""

import json
import os

import numpy as np
import pytest
from harness import SOURCE, run, run_python, store_file
from stores import read_group

OPEN_TWICE = f"""
import sys
sys.path.append("{SOURCE}/tests/support")
from harness import store_file
with store_file(sys.argv[1], "w") as first, store_file(sys.argv[1], "r+", sys.argv[2]) as second:
    second["x"] = [1]
"""


def test_layout_options_belong_to_each_open(store):
    options = "compressor=zstd chunks=exact"
    with store_file(store, "w") as first, store_file(store, "r+", options) as second:
        for name, file in {"first": first, "second": second}.items():
            file.create_group(name).create_dataset("x", data=np.arange(100), chunks=(10,))
    group = read_group(store)
    layouts = {
        name: ("zstd" in json.dumps(array.metadata.to_dict()["codecs"]), array.chunks)
        for name in ("first", "second")
        for array in [group[name]["x"]]
    }
    assert layouts == {"first": (False, (100,)), "second": (True, (10,))}


@pytest.mark.parametrize(
    "option", ["unlimited=time", "consolidated=off", "connections=3", "anonymous=on"]
)
def test_option_that_cannot_apply_is_named(local_store, option):
    (line,) = run_python(OPEN_TWICE, local_store, option).stderr.splitlines()
    assert option.split("=")[0] in line


@pytest.mark.parametrize("option", ["", "consolidated=on", "cache=1M threads=1"])
def test_option_that_applies_or_agrees_is_not(local_store, option):
    assert run_python(OPEN_TWICE, local_store, option).stderr == ""


@pytest.mark.parametrize("option", ["sync=off", "sync=on"])
def test_sync_applies_from_the_open_that_asks_for_it(local_store, tmp_path, option):
    spy = 'int dprintf(int, const char *, ...); int fsync(int f) { return dprintf(1, "s") < 0; }'
    spy += "int fdatasync(int f) { return fsync(f); }"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "spy.so", input=spy)
    env = {"LD_PRELOAD": os.fspath(tmp_path / "spy.so")}
    syncs = run_python(OPEN_TWICE, local_store, option, env=env).stdout
    assert bool(syncs) == (option == "sync=on")
