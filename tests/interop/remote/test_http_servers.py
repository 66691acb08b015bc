"""Web servers that are small, slow or odd."""

import ctypes
import gzip
import re
import select
import signal
import socket
import subprocess
import sys
import threading
import time

import h5py
import numpy as np
import pytest
from harness import PLUGIN, store_file
from places import serve_file, web_server
from s3_server import Hangup, MockServer, Reply, die_with_parent
from stores import read_group

VALUES = np.arange(128 * 1024).reshape(128, 1024)


def write(path, options):
    with store_file(path, "w", options) as file:
        file.create_dataset("a", data=VALUES, chunks=(1, 1024))
    assert read_group(path)["a"].shape == VALUES.shape


@pytest.fixture
def chunked(site):
    write(site / "a.zarr", "chunks=exact")
    return site


def assert_reads(server):
    with h5py.File(f"{server}/a.zarr") as file:
        assert np.array_equal(file["a"][:], VALUES)


@pytest.mark.parametrize("coding", ["aws-chunked", "UTF-8"])
def test_a_false_encoding_is_ignored_and_a_true_one_decoded(chunked, coding):
    def serve(path, request):
        reply = serve_file(path, request)
        if path.match("c/?/0"):
            return Reply(200, gzip.compress(reply.body, 1), {"content-encoding": "gzip"})
        return Reply(reply.status, reply.body, reply.headers | {"content-encoding": coding})

    with web_server(chunked, serve) as server:
        assert_reads(server.url)


def misread(path, request):
    request.headers["range"] = request.headers["range"].replace("=-", "=0-")
    return serve_file(path, request)


@pytest.mark.parametrize(
    "answer",
    [serve_file, misread, *(lambda *_, status=status: Reply(status) for status in (400, 416, 501))],
    ids=["ignored", "misread", "400", "416", "501"],
)
def test_a_shard_is_not_fetched_whole_for_want_of_suffix_ranges(site, answer):
    def serve(path, request):
        is_suffix = request.headers.get("range", "").startswith("bytes=-")
        return (answer if is_suffix else serve_file)(path, request)

    values = np.arange(1 << 19)
    with store_file(site / "a.zarr", "w", "chunks=shard") as file:
        for name in "ab":
            file.create_dataset(name, data=values, chunks=(1024,))
    assert read_group(site / "a.zarr")["a"].shards == values.shape
    with web_server(site, serve) as server, h5py.File(f"{server.url}/a.zarr") as file:
        before = bytes_read()
        assert file["a"][70_000] == file["b"][70_000] == 70_000
        assert bytes_read() - before < values.nbytes / 4
    assert {request.status for request in server.requests if "/b/c" in request.target} == {206}


def bytes_read():
    stats = (ctypes.c_uint64 * 6)()
    ctypes.CDLL(str(PLUGIN)).H5zarr_get_stats(stats, ctypes.c_size_t(ctypes.sizeof(stats)))
    return stats[2]


def reset():
    raise Hangup


@pytest.mark.parametrize("turn_away", [lambda: Reply(503), lambda: Reply(429), reset])
def test_a_server_that_takes_two_requests_at_once_gets_few_more(chunked, turn_away):
    places = threading.Semaphore(2)

    def serve(path, request):
        if not places.acquire(blocking=False):
            return turn_away()
        time.sleep(0.003)
        places.release()
        return serve_file(path, request)

    with web_server(chunked, serve) as server:
        assert_reads(server.url)
    assert len(server.requests) < 3 * len(VALUES)


def test_connections_that_a_full_backlog_drops_are_done_without(chunked, monkeypatch):
    def stop_accepting():
        server.listener.shutdown()
        server.listener.socket.listen(0)

    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setenv("VOL_ZARR_TIMEOUT", "60")
    with web_server(chunked) as server, h5py.File(f"{server.url}/a.zarr") as file:
        server.call(stop_accepting)
        with socket.create_connection(("127.0.0.1", server.port)):
            assert np.array_equal(file["a"][:], VALUES)
    assert len({request.connection for request in server.requests}) == 1


INTERRUPTED = """
import h5py, signal, sys, threading
def attempt(work):
    try:
        print(work(), flush=True)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
attempt(lambda: h5py.File(sys.argv[1] + "/silent.zarr"))
array = h5py.File(sys.argv[1] + "/a.zarr")["a"]
attempt(lambda: array[1:].sum())
signal.signal(signal.SIGINT, lambda *_: print("noted", flush=True))
attempt(lambda: array[1:].sum())
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=threading.Event().wait, daemon=True).start()
attempt(lambda: array[0].sum())
"""


def test_ctrl_c_ends_a_read_unless_the_program_handles_it(chunked, monkeypatch):
    def answer(request):
        if re.search("silent|/c/[07]/", request.target):
            server.waiting.release()
            (server.released if "/c/7/" in request.target else threading.Event()).wait()
        return serve_file(chunked / request.target[1:], request)

    def usual_signals():
        die_with_parent()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def interrupt():
        assert server.call(lambda: server.waiting.acquire(timeout=60))
        program.send_signal(signal.SIGINT)

    monkeypatch.setenv("VOL_ZARR_TIMEOUT", "60")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    server = MockServer(answer)
    server.waiting, server.released = threading.Semaphore(0), threading.Event()
    command = [sys.executable, "-c", INTERRUPTED, server.url]
    pipes = {"stdout": subprocess.PIPE, "bufsize": 0, "preexec_fn": usual_signals}
    with server, subprocess.Popen(command, **pipes) as program:
        for _ in range(2):
            interrupt()
            assert program.stdout.readline() == b"interrupted\n"
        interrupt()
        server.call(lambda: server.released.set())
        assert program.stdout.readline() == b"noted\n"
        assert int(program.stdout.readline()) == VALUES[1:].sum()
        interrupt()
        # Beside other threads, only a signal that finds the reader asleep is seen.
        while not select.select([program.stdout], [], [], 2)[0]:
            program.send_signal(signal.SIGINT)
        assert program.stdout.readline() == b"interrupted\n"
    assert sum("/c/0/" in request.target for request in server.requests) == 1
    assert sum("/c/7/" in request.target for request in server.requests) == 2
    assert sum("silent" in request.target for request in server.requests) == 1
