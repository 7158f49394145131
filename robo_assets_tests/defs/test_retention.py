"""Dagster's own state stays bounded."""

import dagster as dg

from robo_assets.defs import retention, tags
from robo_assets_tests import recordings


def test_old_runs_go_and_the_ui_still_agrees(lab, daemon):
    lab.configure("keep_runs = 2\n" + recordings.SMALL)
    recordings.yor(lab, "wipe/ep_1", 9)
    recordings.yor(lab, "torn/ep_1", 8, broken=True)
    counts = []
    for number in range(8):
        recordings.yor(lab, f"fold/ep_{number}", number)
        daemon.settle("yor")
        counts.append(daemon.instance.get_runs_count())
    assert counts[-1] == counts[-3] < 8
    assert lab.cli("gc").exit_code == 0
    daemon.assert_agrees_with_status()
    assert daemon.settle("yor") == []
    shards = {path.name.split(".")[0] for path in lab.home.records.glob("dagster/history/runs/*")}
    assert shards <= {"index", *daemon.instance.get_run_ids()}
    query = "SELECT count(*) FROM materializations WHERE partition_key = 'fold'"
    assert lab.sql(query) == [(8,)]


def test_the_run_that_last_changed_an_upstream_stays(lab, daemon):
    lab.configure('keep_runs = 1\n[sets.s]\nexport = ["lerobot_v3"]')
    recordings.dataset(lab, "a", 1)
    assert lab.cli("build", "lerobot_v3").exit_code == 0
    assert daemon.materialize("training_set", "s").success
    assert lab.cli("gc").exit_code == 0
    assert daemon.unsynced("lerobot_v3", "s") == []


def test_builds_drop_old_runs_but_never_a_users_own(lab, daemon):
    @dg.job
    def mine():
        dg.op(name="step")(lambda: None)()

    run_id = mine.execute_in_process(instance=daemon.instance).run_id
    lab.configure("keep_runs = 1\n" + recordings.SMALL)
    for number in range(4):
        recordings.yor(lab, f"fold/ep_{number}", number)
        assert lab.cli("build").exit_code == 0
    assert daemon.instance.get_run_ids()[2:] == [run_id]


def test_without_keep_runs_only_the_runs_of_sensors_go(lab, daemon, monkeypatch):
    monkeypatch.setattr(retention, "_AUTOMATIC_RUNS_KEPT", 1)

    def finished(run_tags, **fields):
        run = dg.DagsterRun("job", tags=run_tags, status=dg.DagsterRunStatus.SUCCESS, **fields)
        return daemon.instance.add_run(run).run_id

    ours = {tags.ASSET: "yor_patch_dataset"}
    sensed = finished(ours | {tags.AUTOMATIC: "true"})
    finished({tags.CHECKS: "true", tags.AUTOMATIC: "true"})
    finished({"robo-assets/marks": "stale", tags.AUTOMATIC: "true"})
    launched = {
        finished(ours | {tags.COMMAND: "build"}),
        finished(ours | {"dagster/backfill": "abc"}),
        finished(ours | {tags.AUTOMATIC: "true"}, parent_run_id=sensed, root_run_id=sensed),
        finished({}, asset_selection={dg.AssetKey("yor_patch_dataset")}),
        finished(ours),
    }
    assert lab.cli("gc").exit_code == 0
    assert set(daemon.instance.get_run_ids()) == launched


def test_a_cursor_does_not_grow_with_the_home(lab, daemon):
    sizes = []
    for tasks in (1, 20):
        for number in range(tasks):
            recordings.yor(lab, f"task_{number}/ep_1", 1)
        lab.build()
        daemon.settle("yor")
        sizes.append(len(daemon.cursors["yor_sensor"]))
    assert sizes[0] == sizes[1]


def test_a_cursor_of_1_0_0_is_passed_over(lab, daemon):
    recordings.yor(lab, "fold/ep_1", 1)
    daemon.cursors["yor_sensor"] = '{"next": "yor_patch_dataset/fold"}'
    assert daemon.settle("yor") == ["yor_patch_dataset/fold"]
