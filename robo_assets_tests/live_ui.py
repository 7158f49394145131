"""A real `robo-assets ui`, and a browser on it."""

import os
import re
import signal
import socket
import time
from contextlib import contextmanager, suppress

from playwright.sync_api import TimeoutError as TimedOut

PATIENCE_SECONDS = 180
_REPOSITORY = {
    "repositoryLocationName": "robo_assets.definitions",
    "repositoryName": "__repository__",
}
# What a sensor's toggle sends.
_START_SENSOR = """mutation($selector: SensorSelector!) {
    startSensor(sensorSelector: $selector) { ... on Sensor { id } }
}"""
_SENSOR_STATE = """query($selector: SensorSelector!) {
    sensorOrError(sensorSelector: $selector) {
        ... on Sensor { state: sensorState { id status ticks(limit: 1) { status } } }
    }
}"""
_STOP_SENSOR = """mutation($id: String!) {
    stopSensor(id: $id) { ... on StopSensorMutationResult { instigationState { status } } }
}"""


def until(condition, times_patience=1):
    deadline = time.monotonic() + times_patience * PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.5)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@contextmanager
def running_ui(lab, log, *flags):
    port = free_port()
    # As a downloaded home may bring it. The UI would not start if this ran.
    (folder := lab.home.records / "dagster").mkdir(parents=True, exist_ok=True)
    (folder / "dagster.py").write_text("raise SystemExit('the code of a home has run')")
    with open(log, "w") as output:
        ui = lab.spawn(
            "ui", "--port", port, *flags, stdout=output, stderr=output, start_new_session=True
        )
    try:
        until(lambda: ui.poll() is not None or listens(port))
        assert ui.poll() is None, log.read_text()
        yield ui, port
        ui.terminate()
        ui.wait(PATIENCE_SECONDS)
        until(lambda: not listens(int(re.search(r"Review .*:(\d+)", log.read_text())[1])))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(ui.pid, signal.SIGKILL)
        ui.wait()


def page_of(asset, key):
    return f"/assets/{asset}?view=partitions&partition={key}"


class Browser:
    """As wide as a laptop's."""

    def __init__(self, page, port):
        self.page, self._address = page, f"http://127.0.0.1:{port}"
        page.set_viewport_size({"width": 1280, "height": 800})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)

    def open(self, path):
        self.page.goto(self._address + path)

    def leave(self):
        """An open page keeps asking the server for news."""
        self.page.goto("about:blank")

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def sees(self, text):
        """Waits until the open page shows the text, and gives that element."""
        (found := self.page.get_by_text(text).first).wait_for()
        return found

    def shows(self, path, text):
        self.open(path)
        return self.sees(text)

    def shows_whole(self, path, text):
        box = self.shows(path, text).bounding_box()
        assert box["x"] + box["width"] <= 1280 and box["width"] > 200

    def comes_to_show(self, path, text):
        """Loads the page again until it shows the text."""

        def look():
            self.open(path)
            with suppress(TimedOut):
                self.page.get_by_text(text).first.wait_for(timeout=6000)
                return True

        until(look)

    @property
    def text(self):
        return self.page.inner_text("body")

    def start_sensor(self, name):
        assert self._ask(_START_SENSOR, selector=_REPOSITORY | {"sensorName": name})["id"]

    def stop_sensor(self, name):
        def state():
            return self._ask(_SENSOR_STATE, selector=_REPOSITORY | {"sensorName": name})["state"]

        def is_between_ticks():
            return [tick["status"] != "STARTED" for tick in state()["ticks"]] == [True]

        # The daemon stores a sensor's state before its first tick, and again as each tick ends.
        while until(is_between_ticks) and state()["status"] != "STOPPED":
            self._ask(_STOP_SENSOR, id=state()["id"])

    def _ask(self, query, **variables):
        sent = {"query": query, "variables": variables}
        response = self.page.request.post(f"{self._address}/graphql", data=sent)
        [answer] = response.json()["data"].values()
        return answer
