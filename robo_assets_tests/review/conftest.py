import json
import threading
from contextlib import ExitStack, contextmanager
from socket import create_server
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest
import uvicorn

from robo_assets.review.builds import Builds
from robo_assets.review.routes import create_app


class Server:
    def __init__(self, origin):
        self.origin = origin

    def send(self, path, body=None, **headers):
        """The status and the content."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        try:
            response = urlopen(Request(self.origin + path, body, headers), timeout=120)
        except HTTPError as refusal:
            response = refusal
        with response:
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else response.read()

    def get(self, route, **parameters):
        return self.send(f"/api/{route}?{urlencode(parameters, doseq=True)}")[1]

    def post(self, route, **body):
        own = {"origin": self.origin, "content_type": "application/json"}
        return self.send(f"/api/{route}", json.dumps(body).encode(), **own)[1]

    def visit(self, page, view="/", **parameters):
        page.goto(f"{self.origin}{view}?{urlencode(parameters)}")


@contextmanager
def serving(lab, read_only=False):
    app = create_app(lab.home, host="127.0.0.1", read_only=read_only)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
    with create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield Server(origin)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda lab, **options: stack.enter_context(serving(lab, **options))


@pytest.fixture
def outputs_unchecked(monkeypatch):
    """The header's word on the outputs costs a process after each visit and each decision."""
    monkeypatch.setattr(Builds, "not_fresh", lambda builds: [])


@pytest.fixture
def page(page):
    """No script may fail, and nothing may be asked of another host."""
    faults = []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Security" in message.text and faults.append(message.text))
    own = ("http://127.0.0.1:", "file:", "data:")
    page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    yield page
    assert not faults
