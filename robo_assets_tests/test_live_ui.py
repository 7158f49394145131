"""The real UI and daemon, driven as a lab would: by clicking, and by copying files in."""

import json
import os
import signal
import socket
import time
from contextlib import contextmanager, suppress

import duckdb
import psutil

from robo_assets.config.loading import load_config
from robo_assets.defs.instance import open_instance
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests import recordings

PATIENCE_SECONDS = 240
SETTLE_SECONDS = 5


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.5)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_ui(lab, log):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with open(log, "w") as output:
        ui = lab.spawn("ui", "--port", port, stdout=output, stderr=output, start_new_session=True)
    try:
        until(lambda: ui.poll() is not None or listens(port))
        assert ui.poll() is None, log.read_text()
        yield ui, port
        ui.terminate()
        ui.wait(PATIENCE_SECONDS)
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


def test_a_click_and_a_slow_copy_each_build_once(lab, page, tmp_path):
    general = f"settle_seconds = {SETTLE_SECONDS}\nsensor_interval_seconds = 2\n"
    lab.configure(general + recordings.SMALL)
    recordings.yor(lab, "fold/ep_1", 1)
    with lab.spawn("build") as build:
        assert build.wait() == 0
    SampleEpisode(ticks=12, height=48, width=64, seed=7).write(tmp_path / "wipe/ep_1")
    notebook = duckdb.connect(lab.home.catalog_file, read_only=True)

    def builds(task):
        return lab.sql("SELECT run_id FROM materializations WHERE partition_key = ?", task)

    with running_ui(lab, tmp_path / "ui.log") as (ui, port):
        servers = [
            connection.laddr.ip
            for process in psutil.Process(ui.pid).children(recursive=True)
            for connection in process.net_connections("tcp")
            if connection.status == psutil.CONN_LISTEN
        ]
        assert set(servers) == {"127.0.0.1"}
        assert "already running" in lab.cli("ui").stderr

        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.goto(
            f"http://127.0.0.1:{port}/assets/yor_patch_dataset?view=partitions&partition=fold"
        )
        page.get_by_text("[Show Markdown]").click()
        page.locator("img[src^='data:image/jpeg']").wait_for()
        page.get_by_role("button", name="Close").click()
        page.get_by_role("button", name="Materialize").first.click()
        page.get_by_role("button", name="Launch 1 run").click()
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
        assert [run.is_success for run in instance.get_runs()] == [True] * 3
