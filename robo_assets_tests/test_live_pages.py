"""What the pages of the real Dagster UI say after each kind of trouble.

Starting a UI takes long, so these tests share one. Each has recordings of its own, and leaves the
config as it found it. Where the page is what matters, `Daemon` launches the run in this process.
"""

import re
import shutil
from contextlib import contextmanager

import dagster as dg
import pytest

from robo_assets.config.loading import load_config
from robo_assets.defs.instance import open_instance
from robo_assets.pipelines import PIPELINES
from robo_assets_tests import recordings
from robo_assets_tests.daemon import Daemon
from robo_assets_tests.lab import Lab
from robo_assets_tests.live_ui import Browser, page_of, running_ui, until

pytestmark = [
    pytest.mark.dagster,
    # Dagster cannot close a run's event loop in the thread in which Playwright's is running.
    pytest.mark.filterwarnings("ignore:coroutine 'BaseEventLoop.shutdown_asyncgens'"),
]
CONFIG = f"""
settle_seconds = 0
sensor_interval_seconds = 2
[sets.folding]
where = "task = 'fold'"
[sets.blocks]
where = "source = 'lerobot'"
export = ["lerobot_v3"]
{recordings.SMALL}"""
YOR = "yor_patch_dataset"
FRESH = "Nothing that it is built from has changed."
FAILED_BANNER = re.compile(r"Run\s+\w{8}\s+failed")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("live") / "home")
    lab.configure(CONFIG)
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.strip_task(lab, "push", (3, 3))
    recordings.campaign(lab)
    recordings.dataset(lab, "ada/blocks", 1)
    lab.build()
    return lab


@pytest.fixture(scope="module")
def log(lab):
    return lab.root.parent / "ui.log"


@pytest.fixture(scope="module")
def browser(lab, log, chromium):
    with running_ui(lab, log) as (_, port), chromium.new_context() as context:
        browser = Browser(context.new_page(), port)
        for pipeline in PIPELINES:
            browser.stop_sensor(f"{pipeline.name}_sensor")
        yield browser


@pytest.fixture(autouse=True)
def daemon(lab, browser, monkeypatch):
    monkeypatch.setenv("ROBO_ASSETS_HOME", str(lab.root))
    with open_instance(load_config(lab.home)) as instance:
        yield Daemon(lab, instance, monkeypatch)
    browser.leave()
    lab.configure(CONFIG)


@contextmanager
def sensor_on(browser, name):
    browser.start_sensor(name)
    yield
    browser.stop_sensor(name)


def assert_fresh(browser, asset, key):
    browser.shows(page_of(asset, key), FRESH)
    assert not FAILED_BANNER.search(browser.text) and "Unsynced" not in browser.text


def test_a_run_is_watched_to_its_end_and_its_page_loads_again(browser, daemon):
    browser.open(page_of(YOR, "fold"))
    browser.click("Materialize")
    browser.click("Launch 1 run")
    browser.sees("Launched run")
    run_page = f"/runs/{daemon.instance.get_runs(limit=1)[0].run_id}"
    for _ in ("live", "afterwards"):
        browser.shows(run_page, "RUN_SUCCESS")
        browser.sees("Succeeded (1)")
        assert "Executing (0)" in browser.text and "GraphQL error" not in browser.text


def test_build_publishes_a_held_change_and_leaves_no_red(lab, browser, daemon):
    with sensor_on(browser, "strips_sensor"):
        lab.configure(CONFIG.replace("shard_size = 4", "shard_size = 2"))
        until(lambda: daemon.observed("frame_shards", "push")["state"] == "held")
        browser.shows(page_of("frame_shards", "push"), "shard_size 4 → 2")
        assert lab.cli("build", "frame_shards").exit_code == 0
        assert_fresh(browser, "frame_shards", "push")
    runs = daemon.instance.get_runs(dg.RunsFilter(job_name="build_frame_shards"))
    assert runs and not any(run.is_failure for run in runs)


def test_a_mended_video_and_a_reverted_setting_leave_no_word_of_themselves(lab, browser, daemon):
    recordings.yor(lab, "mend/ep_1", 1)
    video = recordings.yor(lab, "mend/ep_3", 3) / "odin.mp4"
    lab.build(YOR, keys=["mend"])
    whole = video.read_bytes()
    video.write_bytes(whole[: len(whole) // 2])
    lab.build(YOR, keys=["mend"], automatic=True)
    daemon.observe("yor")
    cut_off = re.compile("^raw/yor/mend/ep_3/odin.mp4: The file is cut off.* Copy")
    browser.shows_whole(page_of(YOR, "mend"), cut_off)

    video.write_bytes(whole)
    lab.configure(CONFIG.replace("[yor]", "[yor]\nstride = 1"))
    daemon.observe("yor")
    assert "stride 3 → 1" in daemon.observed(YOR, "mend")["why"]
    lab.configure(CONFIG)
    daemon.observe("yor")
    assert_fresh(browser, YOR, "mend")
    assert "cut off" not in browser.text and "→" not in browser.text


def test_the_files_that_a_stalled_copy_lacks_are_named_and_its_set_is_stale(lab, browser, daemon):
    episode = recordings.yor(lab, "fold/ep_4", 4)
    lacking = sorted(episode.iterdir())[2:]
    for path in lacking:
        path.unlink()
    daemon.observe("yor")
    why = browser.shows(page_of(YOR, "fold"), "raw/yor/fold/ep_4: It lacks").inner_text()
    assert [path.name for path in lacking if path.name not in why] == []
    assert lab.status()["training_set/folding"] == "stale"
    browser.shows("/assets/training_set?view=checks&checkDetail=up_to_date", "It is stale.")
    assert daemon.shown()["training_set/folding"][1]["up_to_date"] == "FAILED"
    shutil.rmtree(episode)


def test_a_target_that_a_lower_n_keep_removes_leaves_the_list(lab, browser, daemon):
    assert len(daemon.keys("gen_shards")) == 2
    lab.configure(CONFIG.replace("n_keep = 4", "n_keep = 1"))
    assert daemon.materialize("selection", "default").success
    assert daemon.backfill("gen_shards").success
    [kept] = daemon.keys("gen_shards")
    assert_fresh(browser, "gen_shards", kept)
    assert "Materialized (1)" in browser.text and "Missing (0)" in browser.text


def test_a_new_task_whose_only_episode_is_broken_leads_to_the_file(lab, browser, daemon):
    episode = recordings.yor(lab, "wipe/ep_1", 2, broken=True)
    assert lab.cli("build", YOR, "--partition", "wipe").exit_code == 1
    browser.shows(page_of(YOR, "wipe"), FAILED_BANNER)
    browser.page.get_by_text("View logs").click()
    browser.sees(re.compile("wipe is failed: .* raw/yor/wipe/ep_1/odin.mp4: .* Copy the video"))
    assert daemon.shown()[f"{YOR}/wipe"][0] == "FAILED"
    shutil.rmtree(episode.parent)


def test_a_quarantine_and_an_orphan_are_told_with_file_and_remedy(lab, browser, daemon):
    recordings.yor(lab, "stack/ep_1", 1)
    recordings.yor(lab, "stack/ep_2", 2, broken=True)
    gone = recordings.yor(lab, "gone/ep_1", 1)
    lab.build(YOR, keys=["stack", "gone"])
    shutil.rmtree(gone.parent)
    daemon.observe("yor")
    browser.shows_whole(page_of(YOR, "stack"), re.compile("raw/yor/stack/ep_2/odin.mp4: .* Copy"))
    browser.shows_whole(page_of(YOR, "gone"), re.compile("built from raw/yor/gone/.* Put back"))


def test_a_mistyped_key_in_the_launchpad_fails_its_run(browser, daemon):
    run = daemon.materialize("frame_shards", "push", partitions=["psuh"])
    browser.shows(f"/runs/{run.run_id}", "There is no partition 'psuh'. Did you mean 'push'?")
    browser.sees("RUN_FAILURE")


def test_an_export_whose_set_is_stale_does_not_become_fresh(lab, browser, daemon):
    lab.configure(CONFIG.replace("'lerobot'", "'lerobot' AND num_frames > 4"))
    assert not daemon.materialize("lerobot_v3", "blocks").success
    browser.shows(page_of("lerobot_v3", "blocks"), "training_set must be built first")
    assert re.search(r"state\s+stale", browser.text) and FAILED_BANNER.search(browser.text)


def test_a_typo_in_the_config_pauses_a_sensor_without_a_stack_trace(lab, log, browser):
    lab.configure(CONFIG.replace("shard_size", "shard_sise"))
    with sensor_on(browser, "strips_sensor"):
        until(lambda: "shard_sise" in log.read_text())
        sensor_page = "/locations/robo_assets.definitions/sensors/strips_sensor"
        browser.comes_to_show(sensor_page, re.compile("Nothing is built until.*shard_sise"))
    assert "Traceback" not in log.read_text()
    assert log.read_text().count("strips_sensor - Nothing is built") == 1
