"""Real servers on the loopback address."""

import ctypes
import fcntl
import json
import os
import select
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
from s3fs import S3FileSystem

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@contextmanager
def s3_server(tmp_path, monkeypatch):
    """A real S3 server on the loopback address, with the bucket `videos`."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    keys = {"accessKey": "dummy", "secretKey": "dummy"}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "weed").mkdir()
    flags = "-dir=weed -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3"
    flags += " -s3.port.iceberg=0 -s3.config=s3.json -master.volumeSizeLimitMB=8 -volume.max=60"
    command = ["weed", "server", *flags.split(), *(f"-{k}={v}" for k, v in ports.items())]
    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                    break
                time.sleep(0.1)
            files = S3FileSystem(skip_instance_cache=True)
            files.mkdir("videos")
            yield files
        finally:
            server.kill()


@contextmanager
def webhook(status=200):
    """Its address, and the list of the messages that it gets."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hush", messages
        finally:
            server.shutdown()


@contextmanager
def failing_link(url, budget):
    """The address of a relay to `url`, which goes away once it has passed on so many bytes."""
    left = [budget]

    class Relay(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as far:
                other = {self.request: far, far: self.request}
                while left[0] > 0:
                    for end in select.select(other, [], [], 0.1)[0]:
                        if not (data := end.recv(2**16)):
                            return
                        left[0] -= len(data)
                        other[end].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextmanager
def dask_cluster():
    """A client of two worker processes, with a thread each and no dashboard."""
    from distributed import Client, LocalCluster

    health_checks = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # served regardless
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=health_checks,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def in_own_network(function, *arguments):
    """For what listens on every interface. Here there is none but a loopback of its own."""

    def run():
        if sys.platform != "linux" or ctypes.CDLL(None).unshare(CLONE_NEWNET):  # for this thread
            pytest.skip("no network namespace can be made here")
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        return function(*arguments)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()
