"""Arms the faults of fault_store.c, in a child process that shares a little memory with us."""

import ctypes
import mmap
import os
import traceback

import numpy as np
from harness import PLUGIN

MODES = {None: 0, "stop": 1, "fail_once": 2, "fail_from_then_on": 3, "fail_allocation": 4}
HDF5_ERRORS = (OSError, RuntimeError, KeyError, ValueError, MemoryError)


class Child:
    """Runs work(child) in a forked process, which ends without flushing or closing anything."""

    def __init__(self, work):
        self.numbers = np.frombuffer(mmap.mmap(-1, 16), np.int64)
        self.text = mmap.mmap(-1, 2**16)
        self.pid = os.fork()
        if self.pid == 0:
            try:
                work(self)
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)

    def arm(self, mode, nth=1, keys=None):
        """The fault comes at the Nth operation, or the Nth write to a key that `keys` matches."""
        flag = ctypes.c_void_p(self.numbers[1:].ctypes.data)
        pattern = keys and keys.encode()
        assert (
            ctypes.CDLL(str(PLUGIN)).fault_arm(MODES[mode], ctypes.c_long(nth), pattern, flag) == 0
        )

    def count_step(self):
        self.numbers[0] += 1

    def report(self, error):
        self.text.write(f"{error}\n".encode())

    @property
    def steps_done(self):
        return int(self.numbers[0])

    @property
    def fault_fired(self):
        return bool(self.numbers[1])

    @property
    def errors(self):
        return self.text[:].rstrip(b"\0").decode()

    def wait(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
