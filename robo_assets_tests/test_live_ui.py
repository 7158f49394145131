"""The real UI and daemon, driven as a lab would: by clicking, and by copying files in."""

import json
import os
import re
import shutil
import signal
import socket
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import dagster as dg
import duckdb
import psutil
import pytest
from playwright.sync_api import TimeoutError as TimedOut

from robo_assets.config.loading import load_config
from robo_assets.defs.instance import open_instance
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests import recordings

PATIENCE_SECONDS = 180
SETTLE_SECONDS = 5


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


def copy_slowly(source, target):
    """In halves, with pauses, keeping old mtimes."""
    for path in sorted(path for path in source.rglob("*") if path.is_file()):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        content = path.read_bytes()
        for part in (content[: len(content) // 2], content):
            copy.write_bytes(part)
            os.utime(copy, (1e9, 1e9))
            time.sleep(0.6)


@pytest.mark.slow
def test_a_click_and_a_slow_copy_each_build_once(lab, page, tmp_path):
    general = f"settle_seconds = {SETTLE_SECONDS}\nsensor_interval_seconds = 2\n"
    review_port = free_port()
    lab.configure(f"{general}review_port = {review_port}\n{recordings.SMALL}")
    recordings.yor(lab, "fold/ep_1", 1)
    with lab.spawn("build") as build:
        assert build.wait() == 0
    SampleEpisode(ticks=12, height=48, width=64, seed=7).write(tmp_path / "wipe/ep_1")
    notebook = duckdb.connect(lab.home.catalog_file, read_only=True)

    def builds(task):
        return lab.sql("SELECT run_id FROM materializations WHERE partition_key = ?", task)

    with running_ui(lab, tmp_path / "ui.log") as (ui, port):
        until(lambda: listens(review_port))
        servers = [
            connection.laddr.ip
            for process in psutil.Process(ui.pid).children(recursive=True)
            for connection in process.net_connections("tcp")
            if connection.status == psutil.CONN_LISTEN
        ]
        assert set(servers) == {"127.0.0.1"}
        with urlopen(
            f"http://127.0.0.1:{review_port}/api/ids?output=yor_patch_dataset/fold"
        ) as ids:
            assert json.load(ids) == ["yor/fold/ep_1"]
        assert "already running" in lab.cli("ui").stderr

        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.goto(
            f"http://127.0.0.1:{port}/assets/yor_patch_dataset?view=partitions&partition=fold"
        )
        link = f"http://127.0.0.1:{review_port}/?output=yor_patch_dataset%2Ffold"
        page.locator(f"a[href='{link}']").first.wait_for()
        page.get_by_text("[Show Markdown]").click()
        page.locator("img[src^='data:image/jpeg']").wait_for()
        page.get_by_role("button", name="Close").click()
        page.get_by_role("button", name="Materialize").first.click()
        page.get_by_role("button", name="Launch").click()
        until(lambda: len(builds("fold")) == 2)
        page.close()

        copy_slowly(tmp_path / "wipe", lab.raw / "yor/wipe")
        until(lambda: builds("wipe"))
        time.sleep(2 * SETTLE_SECONDS)  # for a second run to show itself

    assert (len(builds("fold")), len(builds("wipe"))) == (2, 1)
    assert lab.sql("SELECT count(*) FROM findings WHERE severity != 'info'") == [(0,)]
    meta = json.loads((lab.out / "yor_patch_dataset/wipe/meta.json").read_text())
    assert (meta["episodes"], meta["seq_lengths"]) == (["ep_1"], [4])
    query = "SELECT DISTINCT source_path FROM lineage WHERE partition_key = 'wipe' ORDER BY 1"
    named = json.loads(lab.cli("sql", query, "--format", "json").stdout)
    raw_files = sorted(str(path.relative_to(lab.root)) for path in lab.raw.glob("yor/wipe/*/*"))
    assert [row["source_path"] for row in named] == raw_files
    assert notebook.sql("SELECT count(*) FROM episodes").fetchall() == [(1,)]
    with open_instance(load_config(lab.home)) as instance:
        assert [run.is_success for run in instance.get_runs() if "mark" not in run.job_name] == [
            True
        ] * 3


class Browser:
    def __init__(self, page, port):
        self.page, self._address = page, f"http://127.0.0.1:{port}"
        page.set_viewport_size({"width": 1280, "height": 800})
        page.set_default_timeout(60_000)

    def open(self, path):
        self.page.goto(self._address + path)

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def shows(self, path, text):
        """Loads the page again until it shows the text, and gives that element."""

        def look():
            self.open(path)
            with suppress(TimedOut):
                (found := self.page.get_by_text(text).first).wait_for(timeout=6000)
                return found

        return until(look)

    def shows_whole(self, path, text):
        box = self.shows(path, text).bounding_box()
        assert box["x"] + box["width"] <= 1280 and box["width"] > 200


def graph_of(group):
    return f"/locations/robo_assets.definitions/asset-groups/{group}/lineage"


def page_of(asset, key):
    return f"/assets/{asset}?view=partitions&partition={key}"


@pytest.mark.slow
def test_one_click_builds_a_new_home_and_the_users_asset_without_sensors(lab, page, tmp_path):
    recordings.everything(lab)
    shutil.rmtree(lab.raw / "keygrip")  # an asset without partitions must not stand in the way
    shutil.copy(Path(__file__).parents[1] / "examples/action_range.py", lab.root)
    lab.configure('definitions = "action_range.py"\n' + recordings.SMALL)
    log = tmp_path / "ui.log"
    with running_ui(lab, log, "--no-sensors") as (_, port):
        browser = Browser(page, port)
        browser.shows("/assets/raw/yor", "<task>/ep_*/")
        browser.open("/asset-groups")
        browser.click("Materialize all")
        browser.click("Launch backfill")
        page.get_by_text("Created backfill").wait_for()
        page.goto("about:blank")
        with open_instance(load_config(lab.home)) as instance:
            until(lambda: instance.get_backfills()[0].status.name != "REQUESTED", 2)
            assert instance.get_backfills()[0].status.name == "COMPLETED_SUCCESS"
            assert len(instance.get_runs()) == 9
        browser.shows(page_of("gen_shards", "Jar023"), "Materialized (2)")
    rows = json.loads(lab.cli("status", "--format", "json").stdout)
    assert [row["state"] for row in rows] == ["fresh"] * 11
    assert len(log.read_text().splitlines()) == 2, log.read_text()


def test_the_ui_tells_of_a_quarantine_a_break_and_a_mend(lab, page, tmp_path):
    lab.configure("settle_seconds = 1\nsensor_interval_seconds = 2\n" + recordings.SMALL)
    for number in (1, 2, 3):
        recordings.yor(lab, f"fold/ep_{number}", number, broken=number == 2)
    recordings.yor(lab, "wipe/ep_1", 2, broken=True)
    recordings.yor(lab, "gone/ep_1", 1)
    recordings.strip_task(lab, "push", (3, 3))
    assert lab.cli("build").exit_code == 1
    shutil.rmtree(lab.raw / "yor/gone")
    files = [lab.raw / "yor/fold/ep_3/odin.mp4", lab.raw / "strips/push-1.png"]
    whole = {path: path.read_bytes() for path in files}
    fold, push = page_of("yor_patch_dataset", "fold"), page_of("frame_shards", "push")
    with running_ui(lab, tmp_path / "ui.log") as (_, port):
        browser = Browser(page, port)
        browser.shows(graph_of("yor"), "0 / 2 Passed")
        browser.shows(fold, "Failed (2)")
        browser.shows(page_of("yor_patch_dataset", "gone"), "orphaned")

        for path, content in whole.items():
            path.write_bytes(content[: len(content) // 2])
        browser.shows_whole(fold, re.compile("^raw/yor/fold/ep_3/odin.mp4: .* Copy"))
        browser.shows_whole(push, re.compile("^raw/strips/push-1.png: .* Copy it again"))
        browser.shows(graph_of("strips"), "1 failed")

        for path, content in whole.items():
            path.write_bytes(content)
        browser.shows(fold, "Materialized (1)")
        with open_instance(load_config(lab.home)) as instance:
            instance.wipe_assets([dg.AssetKey("frame_shards")])
        browser.shows(graph_of("strips"), "2 / 2 Passed")
        browser.shows(push, "Materialized (1)")
