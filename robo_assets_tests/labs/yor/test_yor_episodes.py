import numpy as np
import pytest

from robo_assets.core.errors import UsageError
from robo_assets.samples.yor import ACTION_COLUMNS, START_NS, SampleEpisode
from robo_assets_tests.episode_tables import numbers, signals, table_episodes
from robo_assets_tests.exported import Exported
from robo_assets_tests.yor_recordings import Dataset, edit_table, set_column

ASSET, PATCH = "yor_episodes", "yor_patch_dataset"
SET = "[sets.all]\n"


def record(folder, **options):
    return SampleEpisode(ticks=12, height=48, width=64, **options).write(folder)


def test_it_is_built_only_while_there_is_a_set(lab):
    record(lab.raw / "yor/fold/ep_1")
    assert lab.build().outcomes == {f"{PATCH}/fold": "built"}
    lab.configure(SET)
    assert lab.build().outcomes[f"{ASSET}/fold"] == "built"
    assert lab.sql("SELECT count(*) FROM episodes") == [(1,)]
    lab.configure("")
    lab.build()
    assert not list(lab.out.glob(f"{ASSET}/*/episodes.parquet"))


def test_it_agrees_with_the_patch_dataset(lab):
    log = record(lab.raw / "yor/fold/ep_1") / "robot_data.csv"
    set_column(log, "left_hand_qpos_3", {0: "", 4: "inf", 5: "x"})
    edit_table(log, lambda rows: [row.pop("lift") for row in rows])
    lab.configure('[yor]\nstride = 1\nzero_columns = ["*"]\nfill_blanks = true\n' + SET)
    lab.build()
    [episode] = table_episodes(lab, ASSET).values()
    assert list(episode.signals) == ["action"] and (episode.task, episode.fps) == ("fold", 30)
    assert np.allclose(episode.signals["action"].clock.seconds, np.arange(12) / 30)
    assert np.array_equal(
        signals(episode)["action"], Dataset.at(lab.out / PATCH / "fold").actions[0]
    )
    parts = episode.signals["action"].parts
    assert [ACTION_COLUMNS[start] for start, _ in parts.values()][2:5] == [
        "left_hand_qpos_0",
        "right_hand_qpos_0",
        "lift",
    ]
    ours, theirs = (lab.manifest(asset, "fold") for asset in (ASSET, PATCH))
    assert {one.message for one in ours.findings} == {one.message for one in theirs.findings}
    log_hash = next(file[2] for file in theirs.inputs[0].files if file[0].endswith(log.name))
    assert ours.episodes[0].facts == theirs.episodes[0].facts | {"trajectory_hash": log_hash}


def test_no_made_up_action_and_no_far_picture_reaches_an_export(lab):
    folders = [record(lab.raw / f"yor/fold/ep_{seed}", seed=seed) for seed in range(4)]
    set_column(folders[0] / "robot_data.csv", "lift", {4: ""})
    edit_table(folders[1] / "robot_data.csv", lambda rows: [row.pop("lift") for row in rows])
    late = {row: START_NS + 10**9 + row * 10**9 // 30 for row in range(12)}
    set_column(folders[2] / "wrist_left_index.csv", "img_recv_ts_ns", late)
    lab.configure(SET + 'export = ["lerobot_v3"]')
    lab.build("lerobot_v3")
    assert Exported(lab.out / "lerobot_v3/all").sources == ["yor/fold/ep_3"]


def test_a_camera_that_is_short_or_missing_costs_only_itself(lab):
    (record(lab.raw / "yor/fold/ep_1", frames={"odin": 7}) / "wrist_right.mp4").unlink()
    lab.configure(SET)
    errors = {(f.camera, f.rule) for f in lab.build(ASSET).findings if f.severity == "error"}
    assert errors == {("odin", "frames_mismatch"), ("wrist_right", "file_missing")}
    [episode] = table_episodes(lab, ASSET).values()
    assert list(episode.broken_cameras) == ["odin", "wrist_right"]
    assert [numbers(track) for track in episode.cameras] == [list(range(12))]
    assert lab.sql("SELECT status FROM episodes") == [("quarantined",)]
    lab.configure("[yor]\nframe_tolerance = 5\n" + SET)
    lab.build(ASSET)
    assert list(table_episodes(lab, ASSET)["yor/fold/ep_1"].broken_cameras) == ["wrist_right"]


def test_one_tick_has_no_rate(lab):
    SampleEpisode(ticks=1).write(lab.raw / "yor/fold/ep_1")
    lab.configure(SET)
    assert lab.build(ASSET).found("rate_unknown") and not table_episodes(lab, ASSET)


def test_only_takes_tasks_at_any_depth_and_single_episodes(lab):
    for seed, name in enumerate(["lab/may/fold/ep_1", "cups/ep_1", "cups/ep_2", "wipe/ep_1"]):
        record(lab.raw / "yor" / name, seed=seed)
    lab.configure('[yor]\nonly = ["lab", "cups/ep_2"]\n' + SET)
    assert set(lab.build().outcomes.values()) == {"built"}
    tasks = {name: episode.task for name, episode in table_episodes(lab, ASSET).items()}
    assert tasks == {"yor/cups/ep_2": "cups", "yor/lab/may/fold/ep_1": "fold"}
    assert Dataset.at(lab.out / PATCH / "cups").meta["episodes"] == ["ep_2"]
    lab.configure('[yor]\nonly = ["lab"]\n' + SET)
    lab.build()
    assert list(table_episodes(lab, ASSET)) == ["yor/lab/may/fold/ep_1"]
    assert (lab.out / PATCH / "cups/meta.json").exists()
    lab.configure('[yor]\nonly = ["../elsewhere"]')
    with pytest.raises(UsageError, match="paths below raw"):
        lab.build()


def test_task_names_the_episodes_that_lie_directly_in_raw(lab):
    record(lab.raw / "yor/ep_1")
    lab.configure('[yor]\ntask = "fold"\nout = "patch"\n' + SET)
    lab.build()
    assert table_episodes(lab, ASSET)["yor/ep_1"].task == "fold"
    assert not list((lab.root / "patch").rglob("episodes.parquet"))


def test_the_command_takes_a_single_episode(lab, tmp_path):
    folders = [record(tmp_path / f"fold/ep_{seed}", seed=seed) for seed in range(2)]
    out = tmp_path / "out"
    words = ["export", folders[1], "--to", "lerobot_v3", "--out-dir", out, "--workers", 1]
    done = lab.cli(*words, home=False)
    assert done.exit_code == 0 and "warning" not in done.stderr, done.stderr
    assert Exported(out).sources == ["yor/fold/ep_1"]
    assert sorted(path.name for path in out.glob("[!.]*")) == [
        "README.md",
        "data",
        "meta",
        "videos",
    ]
