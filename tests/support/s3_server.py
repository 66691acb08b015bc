"""MinIO on loopback, behind a proxy that counts, delays and injects faults.

    python s3_server.py [--delay SECONDS] [--fail FRACTION] -- COMMAND...

runs a command with the AWS variables set, and with an empty bucket named "test".
"""

import argparse
import contextlib
import ctypes
import functools
import gc
import http.client
import multiprocessing
import os
import random
import re
import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import botocore.config
import botocore.session
import cloudpickle

BUCKET = "test"
KEY_ID = "loopback-key"
SECRET = "loopback-secret"


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)  # names are in lower case


@dataclass
class Request:
    method: str
    target: str
    headers: dict  # names are in lower case
    body: bytes
    connection: int
    status: int | None = None

    @property
    def line(self):
        return f"{self.method} {unquote(self.target)}"

    def __repr__(self):
        return f"<{self.line} {self.status}>"


class Hangup(Exception):
    """Raised by a handler to send `partial`, and then reset the connection or fall silent."""

    def __init__(self, partial=b"", silent=False):
        self.partial, self.silent = partial, silent


def read_headers(stream):
    lines = iter(lambda: stream.readline().decode("latin-1").strip(), "")
    pairs = (line.split(":", 1) for line in lines)
    return {name.lower(): value.strip() for name, value in pairs}


def read_body(stream, headers):
    if headers.pop("transfer-encoding", "") != "chunked":
        return stream.read(int(headers.get("content-length", 0)))
    pieces = []
    while size := int(stream.readline().split(b";")[0], 16):
        pieces.append(stream.read(size + 2)[:-2])
    read_headers(stream)
    return b"".join(pieces)


def encode(first_line, headers, body):
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1") + body


def encode_reply(reply, method="GET"):
    headers = dict(reply.headers)
    if method != "HEAD" and "transfer-encoding" not in headers:
        headers["content-length"] = len(reply.body)
    reason = http.client.responses.get(reply.status, "Unknown")
    return encode(f"HTTP/1.1 {reply.status} {reason}", headers, reply.body)


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        try:
            while line := self.rfile.readline().decode("latin-1"):
                self.serve(*line.split()[:2])
        except Hangup as hangup:
            self.wfile.write(hangup.partial)
            if hangup.silent:
                self.rfile.read()
            elif not hangup.partial:
                self.request.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
                self.request.close()

    def serve(self, method, target):
        headers = read_headers(self.rfile)
        if headers.pop("expect", None):
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = read_body(self.rfile, headers)
        # The client was killed. A server behind the proxy would wait for the rest, and a mock
        # would store a part.
        if len(body) < int(headers.get("content-length", 0)):
            raise Hangup
        request = Request(method, target, headers, body, self.client_address[1])
        self.server.requests.append(request)
        try:
            reply = self.server.answer(request)
        finally:
            request.body = body[:4096]
        request.status = reply.status
        self.wfile.write(encode_reply(reply, method))


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


def die_with_parent(prctl=ctypes.CDLL(None).prctl):  # noqa: B008
    prctl(1, signal.SIGKILL)


def this_server():
    return MockServer.serving


class MockServer:
    """Serves `answer(request) -> Reply` on loopback, within a `with` block.

    It runs in a forked process, because h5py holds the interpreter's lock while it waits for a
    reply. So what `answer` changes is not seen here, but `requests` is.
    """

    serving = None

    def __init__(self, answer, tls=None):
        self.listener = Listener(("127.0.0.1", 0), Connection)
        if tls:
            self.listener.socket = tls.wrap_socket(self.listener.socket, server_side=True)
        self.listener.answer = answer
        self.listener.requests = []
        self.port = self.listener.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        self.pipe, far_end = multiprocessing.Pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.process = os.fork()
        if self.process == 0:
            try:
                self.serve(far_end)
            finally:
                os._exit(1)
        far_end.close()
        self.listener.socket.close()
        return self

    def __exit__(self, *exception):
        try:
            self.listener.requests = self.requests
        finally:
            os.kill(self.process, signal.SIGKILL)
            os.waitpid(self.process, 0)
            self.pipe.close()
            self.process = None

    def __reduce__(self):
        return this_server, ()

    def serve(self, pipe):
        die_with_parent()
        gc.freeze()  # the parent's open files are not ours to close
        MockServer.serving = self
        threading.Thread(target=self.listener.serve_forever, daemon=True).start()
        while True:
            pipe.send(cloudpickle.loads(pipe.recv_bytes())())

    def call(self, function):
        """Runs a function in the server's process, and gives its result."""
        if not self.process:
            return function()
        self.pipe.send_bytes(cloudpickle.dumps(function))
        return self.pipe.recv()

    @property
    def requests(self):
        return self.call(lambda: self.listener.requests[:])


# A fault takes the request and a function that forwards it to MinIO, and gives the reply.


def refuse(status, code="InternalError", message="injected", headers=None):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    return lambda request, forward: Reply(status, body, headers or {})


def reset(request, forward):
    raise Hangup


def stall(request, forward):
    raise Hangup(silent=True)


def lose_reply(request, forward):
    forward(request)
    raise Hangup


def cut_short(request, forward):
    reply = forward(request)
    raise Hangup(encode_reply(reply, request.method)[: -1 - len(reply.body) // 2])


PASSING_FAULTS = [
    *(refuse(status) for status in (429, 500, 502, 504)),
    refuse(503, "SlowDown"),
    reset,
    lose_reply,
    cut_short,
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Proxy(MockServer):
    """Delays requests and injects faults, on their way to the server at `upstream_port`."""

    def __init__(self, delay=0.0):
        super().__init__(self.answer)
        self.delay_seconds = delay
        self.rules = []
        self.lock = threading.Lock()
        self.upstreams = []

    @property
    def delay(self):
        return self.call(lambda: self.delay_seconds)

    @delay.setter
    def delay(self, seconds):
        self.call(lambda: setattr(self, "delay_seconds", seconds))

    def inject(self, fault, pattern="", times=1):
        """Applies a fault to the next requests whose "METHOD /target" matches. None is all."""
        self.call(lambda: self.rules.append([re.compile(pattern), fault, times]))

    def fail_at_random(self, fraction, seed=0):
        chance = random.Random(seed)

        def fault(request, forward):
            if chance.random() < fraction:
                return chance.choice(PASSING_FAULTS)(request, forward)
            return forward(request)

        self.inject(fault, times=None)

    def require_overlap(self, pattern, count):
        """Holds matching requests until `count` are in flight, or else refuses them."""

        def install():
            barrier = threading.Barrier(count, timeout=10)

            def hold(request, forward):
                try:
                    barrier.wait()
                except threading.BrokenBarrierError:
                    return refuse(400, "NotInParallel")(request, forward)
                return forward(request)

            self.inject(hold, pattern, count)

        self.call(install)

    def reset(self):
        """Forgets the requests, the faults and the delay."""

        def forget():
            self.listener.requests.clear()
            self.rules.clear()
            self.delay_seconds = 0.0

        self.call(forget)

    def take_fault(self, request):
        with self.lock:
            for rule in self.rules:
                pattern, fault, times = rule
                if times != 0 and pattern.search(request.line):
                    rule[2] = times and times - 1
                    return fault
        return None

    def answer(self, request):
        if self.delay_seconds:
            time.sleep(self.delay_seconds)
        fault = self.take_fault(request)
        return fault(request, self.forward) if fault else self.forward(request)

    def forward(self, request):
        try:
            upstream, stream = self.upstreams.pop()
            reused = True
        except IndexError:
            upstream = socket.create_connection(("127.0.0.1", self.upstream_port))
            stream, reused = upstream.makefile("rb"), False
        headers = dict(request.headers)
        if request.body:
            headers["content-length"] = len(request.body)
        # MinIO refuses some requests before it has read them.
        with contextlib.suppress(ConnectionError):
            upstream.sendall(
                encode(f"{request.method} {request.target} HTTP/1.1", headers, request.body)
            )
        try:
            status = int(stream.readline().split()[1])
        except (IndexError, ConnectionError):
            stream.close()
            upstream.close()
            if reused:
                return self.forward(request)
            raise ConnectionResetError from None
        headers = read_headers(stream)
        body = b"" if request.method == "HEAD" else read_body(stream, headers)
        if headers.pop("connection", "") == "close":
            stream.close()
            upstream.close()
        else:
            self.upstreams.append((upstream, stream))
        return Reply(status, body, headers)


class S3Server(Proxy):
    """The proxy, with MinIO behind it. `client` goes straight to MinIO."""

    def __init__(self, delay=0.0):
        super().__init__(delay)
        self.session = botocore.session.Session(session_vars={"profile": (None, None, None, None)})

    def __enter__(self):
        parent = os.environ.get("VOL_ZARR_MINIO_DIR")
        self.directory = tempfile.mkdtemp(prefix="vol-zarr-minio-", dir=parent)
        self.start_minio()
        return super().__enter__()

    def __exit__(self, *exception):
        self.minio.kill()
        self.minio.wait()
        shutil.rmtree(self.directory, ignore_errors=True)
        super().__exit__()

    def start_minio(self):
        self.upstream_port = free_port()
        self.minio_url = f"http://127.0.0.1:{self.upstream_port}"
        program = Path(sys.prefix) / "bin" / "minio"
        settings = {
            "HOME": self.directory,
            "GOGC": "400",
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_DOMAIN": "s3.localhost",
            "MINIO_DRIVE_SYNC": "off",
            "MINIO_API_ODIRECT": "off",
        }
        log = Path(self.directory) / "log"
        with log.open("w") as output:
            self.minio = subprocess.Popen(
                [program, "server", "--address", f"127.0.0.1:{self.upstream_port}", "data"],
                cwd=self.directory,
                env=settings,
                stdout=output,
                stderr=output,
                preexec_fn=die_with_parent,
            )
        deadline = time.monotonic() + 120
        while not self.is_ready():
            if self.minio.poll() is not None or time.monotonic() > deadline:
                self.minio.kill()
                raise RuntimeError(f"MinIO did not start:\n{log.read_text()}")
            time.sleep(0.05)
        self.new_client("s3").create_bucket(Bucket=BUCKET)

    @functools.cached_property
    def client(self):
        return self.new_client("s3")

    def new_client(self, service):
        return self.session.create_client(
            service,
            region_name="us-east-1",
            endpoint_url=self.minio_url,
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
            config=botocore.config.Config(proxies={}),
        )

    def is_ready(self):
        try:
            probe = Request(
                "GET", "/minio/health/cluster", {"host": "127.0.0.1", "connection": "close"}, b"", 0
            )
            return self.forward(probe).status == 200
        except OSError:
            return False

    def environment(self):
        """Variables that lead a client here and nowhere else. Unset other AWS_ ones."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "*",
        }


def main():
    parser = argparse.ArgumentParser(description="Runs a command beside MinIO.")
    parser.add_argument("--delay", type=float, default=0.0, help="seconds added to each request")
    parser.add_argument("--fail", type=float, default=0.0, help="fraction of requests that fail")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    with S3Server(arguments.delay) as server:
        if arguments.fail:
            server.fail_at_random(arguments.fail)
        status = subprocess.call(arguments.command, env=os.environ | server.environment())
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    # Functions of __main__ cannot be sent to the server's process by name.
    import s3_server

    sys.exit(s3_server.main())
