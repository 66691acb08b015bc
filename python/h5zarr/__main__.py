"""Starts the compiled h5zarr command."""

import os
import signal
import sys

from ._paths import COMMAND, filter_directories


def main() -> None:
    if directories := filter_directories():
        os.environ["HDF5_PLUGIN_PATH"] = ":".join(directories)
    # Python ignores these, and the command and its children would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    if sys.argv[1:2] == ["doctor"]:
        # It is to try this environment's h5py and netCDF4, even if that is not the active one.
        os.environ["PATH"] = ":".join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.execv(COMMAND, ["h5zarr", *sys.argv[1:]])


if __name__ == "__main__":
    main()
