import ctypes
from typing import NamedTuple

from ._loader import loader


class Stats(NamedTuple):
    """H5zarr_stats_t of H5VLzarr.h"""

    requests: int
    retries: int
    bytes_read: int
    bytes_written: int
    cache_hits: int
    cache_misses: int


def stats() -> Stats:
    """The totals of this process, over all its HDF5 libraries."""
    totals = (ctypes.c_uint64 * len(Stats._fields))()
    loader().vol_zarr_total_stats(totals, ctypes.c_size_t(ctypes.sizeof(totals)))
    return Stats(*totals)
