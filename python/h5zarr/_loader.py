"""The calls into the plugin, which has a connector for each HDF5 library in the process."""

import ctypes
import os
from functools import cache
from itertools import count, takewhile
from typing import Any

from ._paths import PLUGIN

hid_t = ctypes.c_int64


@cache
def loader() -> ctypes.PyDLL:
    library = ctypes.PyDLL(PLUGIN)
    library.vol_zarr_hdf5_path.restype = ctypes.c_char_p
    library.vol_zarr_function.restype = ctypes.c_void_p
    return library


def loaded_hdf5() -> list[str]:
    paths = (loader().vol_zarr_hdf5_path(ctypes.c_size_t(number)) for number in count())
    return [os.fsdecode(path) for path in takewhile(bool, paths)]


@cache
def connector_function(library: str, name: str, *arguments: Any) -> Any:
    """A function of H5VLzarr.h, for the HDF5 that a loaded library is or links."""
    refusal = ctypes.c_char_p()
    address = loader().vol_zarr_function(os.fsencode(library), name.encode(), ctypes.byref(refusal))
    if not address:
        raise RuntimeError(f"vol-zarr {os.fsdecode(refusal.value or b'')}")
    return ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(address)


class ErrorRecord(ctypes.Structure):
    """H5E_error2_t"""

    _fields_ = [
        ("identifiers", hid_t * 3),
        ("line", ctypes.c_uint),
        ("function", ctypes.c_char_p),
        ("file", ctypes.c_char_p),
        ("description", ctypes.c_char_p),
    ]


def last_error(library: str) -> str:
    """The innermost cause on this thread's error stack in that HDF5."""
    causes: list[bytes] = []

    def collect(number: int, record: Any, context: int) -> int:
        causes.append(record.contents.description or b"")
        return 0

    walker = ctypes.CFUNCTYPE(
        ctypes.c_int, ctypes.c_uint, ctypes.POINTER(ErrorRecord), ctypes.c_void_p
    )
    default_stack, upward = hid_t(0), 0
    ctypes.PyDLL(library).H5Ewalk2(default_stack, upward, walker(collect), None)
    return causes[0].decode(errors="replace") if causes else "HDF5 gives no cause"
