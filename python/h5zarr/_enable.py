import ctypes
import os

from ._loader import connector_function, last_error, loaded_hdf5
from ._options import Option, option_text
from ._paths import PLUGIN_DIRECTORY, filter_directories

# HDF5 reads HDF5_VOL_CONNECTOR when it starts. Only this function, which it exports for its own
# tests, makes it read that again.
READ_AGAIN = "H5VL__reparse_def_vol_conn_variable_test"


def enable(**options: Option) -> None:
    """Sends the files that are opened from now on through the connector, with these options.

    That holds for every HDF5 library of this process, loaded already or not, and for the processes
    that it starts. Call it while no other thread uses HDF5.

    Raises ValueError for a bad option, and RuntimeError if a loaded HDF5 cannot be switched.
    """
    setting = f"zarr {option_text(options)}".strip()
    if ":" in PLUGIN_DIRECTORY:
        raise RuntimeError(f"HDF5 cannot search {PLUGIN_DIRECTORY}, since it has a colon")
    if os.environ.get("HDF5_PLUGIN_PRELOAD") == "::":
        raise RuntimeError('HDF5_PLUGIN_PRELOAD is "::", which turns all plugins off')
    libraries = loaded_hdf5()
    for path in libraries:
        check_can_switch(path)

    others = [directory for directory in filter_directories() if directory != PLUGIN_DIRECTORY]
    os.environ["HDF5_PLUGIN_PATH"] = ":".join([PLUGIN_DIRECTORY, *others])
    os.environ["HDF5_VOL_CONNECTOR"] = setting
    for path in libraries:
        switch(path)


def check_can_switch(path: str) -> None:
    connector_function(path, "H5Pset_fapl_zarr")
    if not hasattr(ctypes.PyDLL(path), READ_AGAIN):
        raise RuntimeError(
            f"{path} is loaded, and cannot change its connector: call h5zarr.enable before "
            "importing the package that uses it, or start Python with h5zarr run"
        )


def switch(path: str) -> None:
    hdf5, directory = ctypes.PyDLL(path), os.fsencode(PLUGIN_DIRECTORY)
    first = ctypes.create_string_buffer(len(directory) + 2)
    hdf5.H5PLget(0, first, ctypes.c_size_t(len(first)))
    if (first.value != directory and hdf5.H5PLprepend(directory) < 0) or hdf5[READ_AGAIN]() < 0:
        raise RuntimeError(f"cannot switch {path} to the connector: {last_error(path)}")
