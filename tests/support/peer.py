"""Another process that keeps its files open between the statements that a test gives it."""

import pickle
import subprocess
import sys

from harness import environment

SERVE = """
import pickle, sys, warnings
import h5py, numpy as np
warnings.simplefilter("ignore")
names = {"h5py": h5py, "np": np}
while True:
    try:
        code, values = pickle.load(sys.stdin.buffer)
    except EOFError:
        break
    try:
        names.update(values, result=None)
        exec(code, names)
        reply = None, names["result"]
    except (OSError, RuntimeError, KeyError, ValueError) as error:
        reply = f"{type(error).__name__}: {error}", None
    pickle.dump(reply, sys.stdout.buffer)
    sys.stdout.flush()
"""


class PeerError(Exception):
    pass


class Peer:
    def __init__(self, connector="zarr", **variables):
        self.process = subprocess.Popen(
            [sys.executable, "-c", SERVE],
            env=environment(connector, **variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __call__(self, code, **values):
        """Runs the code, with the values as its variables. Gives what it leaves in `result`."""
        pickle.dump((code, values), self.process.stdin)
        self.process.stdin.flush()
        error, result = pickle.load(self.process.stdout)
        if error:
            raise PeerError(error)
        return result

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.kill()
        self.process.stdin.close()
        self.process.stdout.close()
