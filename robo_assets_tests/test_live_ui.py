"""The real UI and daemon, driven as a lab would: by clicking, and by copying files in."""

import json
import os
import shutil
import time
from pathlib import Path
from urllib.request import urlopen

import duckdb
import psutil
import pytest

from robo_assets.config.loading import load_config
from robo_assets.defs.instance import open_instance
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests import recordings
from robo_assets_tests.live_ui import (
    PATIENCE_SECONDS,
    Browser,
    free_port,
    listens,
    page_of,
    running_ui,
    until,
)

SETTLE_SECONDS = 5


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
        runs = instance.get_runs()
    assert all(run.is_success for run in runs)
    assert sum(run.job_name != "check_status" for run in runs) == 3


@pytest.mark.slow
def test_one_click_builds_a_new_home_and_the_users_asset_without_sensors(lab, page, tmp_path):
    recordings.everything(lab)
    shutil.rmtree(lab.raw / "keygrip")  # an asset without partitions must not stand in the way
    shutil.copy(Path(__file__).parents[1] / "examples/action_range.py", lab.root)
    lab.configure('definitions = "action_range.py"\n' + recordings.SMALL)
    assert lab.cli("allow").exit_code == 0
    log = tmp_path / "ui.log"
    with running_ui(lab, log, "--no-sensors") as (_, port):
        browser = Browser(page, port)
        browser.shows("/assets/raw/yor", "<task>/ep_*/")
        browser.open("/asset-groups")
        browser.click("Materialize all")
        browser.click("Launch backfill")
        page.get_by_text("Created backfill").wait_for()
        browser.leave()
        with open_instance(load_config(lab.home)) as instance:
            until(lambda: instance.get_backfills()[0].status.name != "REQUESTED", 2)
            assert instance.get_backfills()[0].status.name == "COMPLETED_SUCCESS"
            assert sum(run.job_name != "check_status" for run in instance.get_runs()) == 9
        browser.shows(page_of("gen_shards", "Jar023"), "Materialized (2)")
    rows = json.loads(lab.cli("status", "--format", "json").stdout)
    assert [row["state"] for row in rows] == ["fresh"] * 11
    assert len(log.read_text().splitlines()) == 2, log.read_text()
