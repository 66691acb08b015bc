"""The part of a row's work that no library can avoid, done on every core and nothing else."""

import ctypes
import math
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, product
from pathlib import Path

import numpy as np

POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t
PAGE, WINDOW, STRETCH = 4096, 128 << 10, 8 << 20


def on_every_core(work, items, make_state):
    own = threading.local()

    def start():
        own.state = make_state()

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)), initializer=start)
    return lambda: list(pool.map(lambda item: work(own.state, item), items))


def function(library, name, result, *arguments):
    found = ctypes.CDLL(f"{sys.prefix}/lib/lib{library}.so")[name]
    found.restype, found.argtypes = result, arguments
    return found


class Zstd:
    """Level 1."""

    def __init__(self):
        buffers = (POINTER, POINTER, SIZE, POINTER, SIZE)
        self.new_encoder = function("zstd", "ZSTD_createCCtx", POINTER)
        self.new_decoder = function("zstd", "ZSTD_createDCtx", POINTER)
        self.compress = function("zstd", "ZSTD_compressCCtx", SIZE, *buffers, ctypes.c_int)
        self.decompress = function("zstd", "ZSTD_decompressDCtx", SIZE, *buffers)

    def encode(self, encoder, piece, into):
        return self.compress(encoder, into, len(into), piece, len(piece), 1)

    def decode(self, decoder, encoded, into):
        assert self.decompress(decoder, into, len(into), encoded, len(encoded)) == len(into)


class Deflate:
    """Level 4."""

    def __init__(self):
        buffers = (POINTER, POINTER, SIZE, POINTER, SIZE)
        allocate = function("deflate", "libdeflate_alloc_compressor", POINTER, ctypes.c_int)
        self.new_encoder = lambda: allocate(4)
        self.new_decoder = function("deflate", "libdeflate_alloc_decompressor", POINTER)
        self.compress = function("deflate", "libdeflate_zlib_compress", SIZE, *buffers)
        self.decompress = function(
            "deflate", "libdeflate_zlib_decompress", ctypes.c_int, *buffers, POINTER
        )

    def encode(self, encoder, piece, into):
        return self.compress(encoder, piece, len(piece), into, len(into))

    def decode(self, decoder, encoded, into):
        assert self.decompress(decoder, encoded, len(encoded), into, len(into), None) == 0


def cut(array, chunks):
    """Zarr pads the chunks at an edge."""
    corners = product(*map(range, [0] * array.ndim, array.shape, chunks))
    parts = (array[tuple(map(slice, at, np.add(at, chunks)))] for at in corners)
    return [np.pad(p, [(0, n) for n in np.subtract(chunks, p.shape)]).tobytes() for p in parts]


def byte_planes(fields):
    """What shuffling makes of each field. Blosc compresses each plane by itself."""
    planes = (field.view("u1").reshape(-1, field.itemsize).T for field in fields)
    return [plane.tobytes() for of_field in planes for plane in of_field]


def encoding(codec, pieces, keep=lambda encoded, size: None):
    def encode(state, piece):
        encoder, into = state
        size = codec.encode(encoder, piece, into)
        assert 0 < size <= len(into)
        return keep(into, size)

    def make_state():
        return codec.new_encoder(), ctypes.create_string_buffer(2 * len(pieces[0]) + 1024)

    return on_every_core(encode, pieces, make_state)


def decoding(codec, pieces):
    size = len(pieces[0])
    return on_every_core(
        lambda state, encoded: codec.decode(state[0], encoded, state[1]),
        encoding(codec, pieces, ctypes.string_at)(),
        lambda: (codec.new_decoder(), ctypes.create_string_buffer(size)),
    )


def stretches(path):
    """The files of a store, cut so that the cores share even one."""
    files = [name for name in (Path(path), *Path(path).rglob("*")) if name.is_file()]
    sizes = {name: name.stat().st_size for name in files}
    return [
        (name, start, min(STRETCH, size - start))
        for name, size in sizes.items()
        for start in range(0, size, STRETCH)
    ]


def read_stretch(into, name, start):
    with open(name, "rb", buffering=0) as file:
        os.preadv(file.fileno(), into, start)


def reading(path):
    """Every byte passes through a window that stays in the processor's cache."""

    def read(window, stretch):
        name, start, size = stretch
        read_stretch([window] * math.ceil(size / len(window)), name, start)

    return on_every_core(read, stretches(path), lambda: page_aligned(WINDOW))


def filling(path):
    """Every byte goes straight to new memory, which the kernel must clear first."""
    parts = stretches(path)
    *places, total = accumulate((size + -size % PAGE for _, _, size in parts), initial=0)
    memory = []

    def read(_, item):
        (name, start, size), place = item
        read_stretch([memory[0][place : place + size]], name, start)

    read_all = on_every_core(read, list(zip(parts, places, strict=True)), lambda: None)

    def run():
        memory.append(page_aligned(total))
        read_all()
        return memory.pop()

    return run


def page_aligned(size):
    """Some processors copy slowly to just past the start of a page, where NumPy's arrays lie."""
    block = np.empty(size + PAGE, "u1")
    return block[-block.ctypes.data % PAGE :][:size]
