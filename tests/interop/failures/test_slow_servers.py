"""What one store waits for holds up no other."""

import json

import h5py
import numpy as np
from harness import run_python
from s3_server import KEY_ID, SECRET, stall


def test_a_silent_server_takes_none_of_another_stores_connections(s3, s3_store, tmp_path):
    silent, healthy = f"{s3_store}.silent", s3_store
    for name in (silent, healthy):
        with h5py.File(name, "w") as file:
            file.create_dataset("x", data=np.ones(2**20), chunks=(2**15,))
    stalled = tmp_path / "stalled"

    def tell_and_stall(request, forward):
        stalled.touch()
        stall(request, forward)

    s3.inject(tell_and_stall, "PUT .*silent/x/c/", None)
    code = """if True:
        import h5py, os, sys, time
        silent, healthy = h5py.File(sys.argv[1], "r+"), h5py.File(sys.argv[2])
        x = silent["x"]
        for start in range(0, 2**20, 2**14):
            x[start : start + 2**14] = 2
        while not os.path.exists(sys.argv[3]):
            time.sleep(0.01)
        print(healthy["x"][:].sum(), flush=True)
        os._exit(0)
    """
    options = {"connector": "zarr connections=1", "env": {"VOL_ZARR_TIMEOUT": "3600"}}
    assert float(run_python(code, silent, healthy, stalled, timeout=60, **options).stdout) == 2**20


def test_no_network_thread_waits_for_credentials(s3, s3_store, tmp_path, monkeypatch):
    """With no workers, that leaves the program's own thread, whose ID is the process's."""
    keys = json.dumps({"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET})
    command = f"grep -qw $$ /proc/$PPID/task/$PPID/children && echo '{keys}'"
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {command}\n")
    with h5py.File(s3_store, "w") as file:
        file["x"] = 42
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    code = "import h5py, sys; print(h5py.File(sys.argv[1])['x'][()])"
    assert run_python(code, s3_store, connector="zarr threads=1").stdout == "42\n"
