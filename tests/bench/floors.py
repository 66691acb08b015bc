"""The part of a row's work that no library can avoid, done on every core and nothing else."""

import ctypes
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np


def on_every_core(work, items, make_state):
    own = threading.local()

    def start():
        own.state = make_state()

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)), initializer=start)
    return lambda: list(pool.map(lambda item: work(own.state, item), items))


def libzstd():
    library = ctypes.CDLL(f"{sys.prefix}/lib/libzstd.so")
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    library.ZSTD_createCCtx.restype = library.ZSTD_createDCtx.restype = pointer
    library.ZSTD_compressCCtx.restype = library.ZSTD_decompressDCtx.restype = size
    library.ZSTD_decompressDCtx.argtypes = [pointer, pointer, size, pointer, size]
    library.ZSTD_compressCCtx.argtypes = [pointer, pointer, size, pointer, size, ctypes.c_int]
    return library


def cut(array, chunks):
    corners = product(*map(range, [0] * array.ndim, array.shape, chunks))
    return [array[tuple(map(slice, at, np.add(at, chunks)))].tobytes() for at in corners]


def zstd_encoding(array, chunks, keep=lambda frame, size: None):
    zstd, pieces = libzstd(), cut(array, chunks)

    def encode(state, piece):
        context, frame = state
        size = zstd.ZSTD_compressCCtx(context, frame, len(frame), piece, len(piece), 1)
        assert size <= len(frame)
        return keep(frame, size)

    def make_state():
        return zstd.ZSTD_createCCtx(), ctypes.create_string_buffer(2 * len(pieces[0]) + 1024)

    return on_every_core(encode, pieces, make_state)


def zstd_decoding(array, chunks):
    zstd, size = libzstd(), int(np.prod(chunks)) * array.itemsize

    def decode(state, frame):
        assert zstd.ZSTD_decompressDCtx(*state, size, frame, len(frame)) <= size

    def make_state():
        return zstd.ZSTD_createDCtx(), ctypes.create_string_buffer(size)

    return on_every_core(decode, zstd_encoding(array, chunks, ctypes.string_at)(), make_state)


def reading(path):
    """Every file passes through a window that stays in the processor's cache."""

    def read(window, name):
        with open(name, "rb", buffering=0) as file:
            while file.readinto(window):
                pass

    files = [name for name in (Path(path), *Path(path).rglob("*")) if name.is_file()]
    return on_every_core(read, files, lambda: bytearray(256 << 10))
