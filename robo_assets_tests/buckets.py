"""A real MinIO on loopback, and a proxy before it that logs requests and fails as told."""

import http.client
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import botocore.session

KEY, SECRET = "made-up-key", "made-up-secret-9f3a"
_INSTALLED = Path(__file__).parents[1] / ".venv/minio/bin"


def minio_program():
    return shutil.which("minio", path=_INSTALLED) or shutil.which("minio")


@contextmanager
def running_minio(folder):
    """Gives its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(folder)}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on"}
    settings |= {"MINIO_SCANNER_SPEED": "slowest", "PATH": "/usr/bin:/bin"}
    words = [minio_program(), "server", "--quiet", "--address", f"127.0.0.1:{port}"]
    with subprocess.Popen([*words, folder / "disk"], env=settings) as server:
        try:
            while not _is_ready(port):
                assert server.poll() is None, "MinIO has ended"
                time.sleep(0.05)
            yield port
        finally:
            server.kill()


def _is_ready(port):
    with suppress(OSError):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


def s3_client(port):
    return botocore.session.Session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=f"http://127.0.0.1:{port}",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
    )


class Request(NamedTuple):
    method: str
    target: str  # its path and query, unescaped
    range: str | None

    @property
    def is_listing(self):
        return "list-type=2" in self.target or "/api/" in self.target

    @property
    def is_download(self):
        return self.method == "GET" and not self.is_listing


class LoopbackServer:
    """`fault` sees each request first. It gives None, an HTTP status, "silence" or "cut"."""

    def __init__(self):
        self.requests, self.fault = [], lambda request: None
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner, self._server.handle_error = self, lambda *given: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, method, target, headers, body):
        """The status, the headers and the body."""
        raise NotImplementedError

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def _serve(self):
        owner, body = self.server.owner, self.rfile.read(int(self.headers["Content-Length"] or 0))
        owner.requests.append(
            request := Request(self.command, unquote(self.path), self.headers["Range"])
        )
        fault = owner.fault(request)
        if fault == "silence":
            owner._closing.wait()
            return
        if isinstance(fault, int):
            # As real stores do, it repeats what it was sent.
            status, headers, content = fault, {}, f"<Error>{self.headers}</Error>".encode()
        else:
            status, headers, content = owner.answer(self.command, self.path, self.headers, body)
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = fault == "cut"
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

    def log_message(self, *given):
        pass


class Bucket(LoopbackServer):
    """A new bucket. The product reaches it through `url`, and its own methods go past that."""

    def __init__(self, port, client, name):
        super().__init__()
        self._port, self.client, self.name = port, client, name
        self.uri, self.path = f"s3://{name}", f"/s3:/{name}"
        client.create_bucket(Bucket=name)

    @property
    def environment(self):
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        return keys | {"AWS_ENDPOINT_URL": self.url, "STORAGE_EMULATOR_HOST": self.url}

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def upload(self, folder, prefix):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())

    def tree(self, prefix):
        """As `lab.tree` gives it of a folder."""
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.name, Prefix=f"{prefix}/"
        )
        keys = [file["Key"] for page in pages for file in page.get("Contents", ())]
        contents = (self.client.get_object(Bucket=self.name, Key=key)["Body"] for key in keys)
        names = (key.removeprefix(f"{prefix}/") for key in keys)
        return {name: content.read() for name, content in zip(names, contents, strict=True)}

    def make_public(self):
        resources = [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources}
        policy = {"Version": "2012-10-17", "Statement": [rule]}
        self.client.put_bucket_policy(Bucket=self.name, Policy=json.dumps(policy))

    def answer(self, method, target, headers, body):
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        try:
            connection.request(method, target, body or None, dict(headers))
            answer = connection.getresponse()
            passed = {
                name: value for name, value in answer.getheaders() if name != "Transfer-Encoding"
            }
            return answer.status, passed, answer.read()
        finally:
            connection.close()
