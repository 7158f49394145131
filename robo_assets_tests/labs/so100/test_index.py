import json
import re
import shutil

import numpy as np
import pytest

from robo_assets.core.errors import TransientError, UsageError
from robo_assets.labs.so100.cameras import choose_cameras
from robo_assets.samples.scene import draw
from robo_assets.sets.tallies import TallyRows
from robo_assets.storage.file_hash import hash_file
from robo_assets_tests.lab import tree
from robo_assets_tests.lerobot_datasets import (
    Written,
    read_index,
    read_stats,
    set_column,
)


def held(lab, name="all"):
    return [(one.dataset, one.episode_index) for one in read_index(lab, name).episodes]


def assert_statistics_of(stats, frames):
    values = np.concatenate(frames).astype(np.float64)
    expected = {"mean": values.mean(0), "std": values.std(0), "count": [len(values)]}
    expected |= {"min": values.min(0), "max": values.max(0)}
    expected |= {f"q{n:02}": np.quantile(values, n / 100, axis=0) for n in (1, 10, 50, 90, 99)}
    assert stats.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(stats[name], value, rtol=1e-12, atol=1e-12, err_msg=name)


def test_without_a_dataset_there_is_no_set(lab):
    (lab.raw / "lerobot").mkdir()
    assert lab.build("so100_index").outcomes == {}


def test_the_index_has_the_scripts_keys_and_each_files_hash(lab):
    Written(lab, tasks=("Lift.", "Drop."))
    lab.build()
    plain = json.loads((lab.out / "so100_index/all/index.json").read_text())
    assert plain["tasks"] == ["Lift.", "Drop."]
    assert plain["summary"].items() >= {"episodes": 2, "total_frames": 14}.items()
    second = {"dataset": "ada/blocks", "episode_index": 1, "task": "Drop.", "task_index": 1}
    assert plain["episodes"][1].items() >= (second | {"num_frames": 8}).items()
    index = read_index(lab)
    assert (index.fps, index.height, index.width, len(index.files)) == (30, 480, 640, 6)
    for file in index.files:
        assert file.hash == hash_file(lab.raw / "lerobot" / file.path)
        assert file.clock == (pytest.approx((0, 1 / 30)) if file.path.endswith("mp4") else None)


def test_all_counts_what_it_leaves_out_by_reason(lab):
    Written(lab).video(1).unlink()
    Written(lab, "koch", robot_type="koch")
    Written(lab, "slow", fps=15)
    Written(lab, "one_eye", cameras=("image",))
    set_column(Written(lab, "two_arms", lengths=(3,)).data(0), "action", [[0.0] * 12] * 3)
    twins = Written(lab, "twins", lengths=(2,), cameras=("top",))
    twins.edit_info(features=twins.info()["features"] | {"top": {"dtype": "video"}})
    shutil.copytree(twins.video(0, "top").parent, twins.folder / "videos/chunk-000/top")
    causes = {found.cause for found in lab.build().found("episodes_left_out")}
    assert held(lab) == [("ada/blocks", 0)]
    assert causes == {
        "Left out 1 episode of ada/blocks: quarantined.",
        "Left out 2 episodes of koch: robot type 'koch', which is not an SO arm.",
        "Left out 2 episodes of slow: 15 fps, not 30.",
        "Left out 2 episodes of one_eye: fewer than two cameras.",
        "Left out 1 episode of twins: two cameras with the same name.",
        "Left out 1 episode of two_arms: 6 state and 12 action dimensions, not 6 and 6.",
    }


def test_sets_have_their_own_settings_and_editing_one_leaves_the_others_fresh(lab):
    Written(lab, tasks=("Lift it's lid.", "Drop."))
    Written(lab, "slow", fps=15, robot_type=None)
    config = """
        [so100]
        height = 96
        [so100.sets.lids]
        where = "task LIKE '%it''s lid%' AND list_contains(cameras, 'image') -- a comment"
        [so100.sets.slow]
        fps = 15
        robot_types = [""]
        width = 128
    """
    lab.configure(config)
    lab.build()
    assert (held(lab, "lids"), held(lab, "slow")) == (
        [("ada/blocks", 0)],
        [("slow", 0), ("slow", 1)],
    )
    slow = read_index(lab, "slow")
    assert (slow.fps, slow.height, slow.width) == (15, 96, 128)
    lab.configure(config.replace("128", "100"))
    assert [key for key, state in lab.status().items() if state != "fresh"] == ["so100_index/slow"]


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("fsp = 30", '"fsp" not found'),
        ("fps =", "syntax error"),
        ("fps", "DOUBLE, not true or false"),
        ("true; SELECT 1", "cannot be used"),
        ("task = 3", "Conversion Error"),
        ("EXISTS (FROM read_text('{config}'))", "disabled"),
    ],
)
def test_a_bad_where_fails_only_its_set_with_a_message(lab, where, words):
    Written(lab, lengths=(2,))
    lab.configure(f'[so100.sets.bad]\nwhere = "{where.format(config=lab.home.config_file)}"')
    built = lab.build("so100_index")
    assert (built.outcomes["so100_index/all"], built.outcomes["so100_index/bad"]) == (
        "built",
        "failed",
    )
    assert words in built.found("where_invalid")[0].cause


@pytest.mark.parametrize("other", [{"fps": 15}, {"robot_type": "koch"}, {"cameras": ["top"]}])
def test_a_home_without_so_arms_builds_without_failure(lab, other):
    Written(lab, **other)
    assert lab.cli("build").exit_code == 0
    assert set(lab.status().values()) == {"fresh"} and not (lab.out / "so100_index").exists()
    if "robot_type" in other:
        assert "so100_index/all" not in lab.status()
        lab.build("so100_index")
    assert lab.sql("SELECT count(reason) FROM set_episodes") == [(2,)]
    assert "warning" not in lab.cli("snapshot", "create", "a").stderr
    Written(lab, "grace/arm", seed=7)
    lab.build()
    assert (lab.out / "so100_index/all/index.json").exists()


def test_the_index_comes_with_a_homes_first_so_arm(lab):
    Written(lab, robot_type="koch")
    lab.build()
    lab.configure('[lerobot.files."*"]\nrobot_type = "so101"')
    assert lab.build().outcomes["so100_index/all"] == "built"
    assert (lab.out / "so100_index/all/index.json").exists()


def test_an_empty_set_fails_and_says_why(lab):
    Written(lab, fps=15)
    lab.configure("[so100]\nheight = 240")
    assert "15 fps, not 30 (2)" in lab.build().found("set_empty")[0].cause
    assert not (lab.out / "so100_index/all/index.json").exists()


@pytest.mark.parametrize(
    "config",
    [
        "[so100]\nheight = 0",
        "[so100.sets.a]\nvalidation_share = 1",
        "[so100.sets.a]\nwere = 'true'",
        "[so100.sets.'../a']",
        "[so100.cameras]\na = ['top']",
        "[so100.cameras]\na = ['top', 'observation.images.top']",
    ],
)
def test_senseless_settings_are_usage_errors(lab, config):
    lab.configure(config)
    with pytest.raises(UsageError, match="so100"):
        lab.build()


def test_quantiles_of_a_big_and_a_small_dataset_are_those_of_their_frames(lab):
    big = Written(lab, "big", version="v3.0", lengths=(70, 50))
    small = Written(lab, "small", lengths=(4,), seed=9)
    lab.build()
    for feature, of in (("observation.state", "state"), ("action", "action")):
        frames = [getattr(d.sample, of)(e) for d, e in ((big, 0), (big, 1), (small, 0))]
        assert_statistics_of(read_stats(lab)[feature], frames)


def test_statistics_omit_rows_that_have_no_frame(lab):
    dataset = Written(lab, lengths=(8,))
    dataset.film(0, (draw(number, 48, 64) for number in range(7)))
    lab.build()
    assert_statistics_of(read_stats(lab)["action"], [dataset.sample.action(0)[:7]])


def test_the_split_is_stable_as_data_grows_and_statistics_are_of_training_episodes(lab):
    lab.configure("[so100]\nvalidation_share = 0.3")
    Written(lab, version="v3.0", lengths=(2,) * 20)
    lab.build()
    before = [episode.split for episode in read_index(lab).episodes]
    dataset = Written(lab, version="v3.0", lengths=(2,) * 60)
    lab.build()
    splits = [episode.split for episode in read_index(lab).episodes]
    assert splits[:20] == before and 10 <= splits.count("validation") <= 26
    training = [dataset.sample.action(e) for e, split in enumerate(splits) if split == "train"]
    assert_statistics_of(read_stats(lab)["action"], training)
    held_out = [f"lerobot/ada/blocks#{e}" for e, split in enumerate(splits) if split != "train"]
    assert lab.manifest("so100_index", "all").memory["validation"] == held_out


def test_units_that_may_differ_show_wheres_that_separate_them(lab):
    Written(lab, "a")
    turned = Written(lab, "b", lengths=(3,))
    set_column(turned.data(0), "action", lambda rows: [[*row[:4], 150.0, row[5]] for row in rows])
    [mixed] = lab.build().found("mixed_joint_units")
    first, second = re.findall(r'where = ".*?"', mixed.remedy)
    lab.configure(f"[so100.sets.one]\n{first}\n[so100.sets.two]\n{second}")
    lab.build()
    assert (held(lab, "one"), held(lab, "two")) == ([("a", 0), ("a", 1)], [("b", 0)])


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        ("image2 image3 image", "image image2"),
        ("image2 top", "top image2"),
        ("image side wrist", "image wrist"),
        ("wrist front", "front wrist"),
        ("gripper laptop top", "top gripper"),
        ("secondary_0 main", "main secondary_0"),
        ("phone laptop", "laptop phone"),
        ("front front_depth side", "front side"),
        ("depth phone wrist", "phone wrist"),
        ("top top_depth", "top top_depth"),
        ("wrist_right wrist_left", "wrist_left wrist_right"),
    ],
)
def test_cameras_are_mapped_by_their_names_and_not_by_their_order(names, chosen):
    assert choose_cameras(names.split()) == choose_cameras(names.split()[::-1]) == chosen.split()


def test_the_config_overrides_the_camera_mapping_and_the_index_records_it(lab):
    dataset = Written(lab, cameras=("main", "secondary_0"))
    lab.configure("""
        [so100.cameras]
        "ada/*" = ["secondary_0", "main"]
        "adda/blocks" = ["a", "b"]
        [so100.sets.typo.cameras]
        "ada/blocks" = ["mian", "secondary_0"]
    """)
    built = lab.build()
    index = read_index(lab)
    assert index.datasets["ada/blocks"].cameras == {
        "observation.images.image": "observation.images.secondary_0",
        "observation.images.image2": "observation.images.main",
    }
    first = index.files[index.episodes[0].footage[0].file]
    assert lab.raw / "lerobot" / first.path == dataset.video(0, "secondary_0")
    assert built.found("camera_unknown")[0].remedy == "Did you mean 'main'?"
    assert built.found("cameras_unused")[0].remedy == "Did you mean 'ada/blocks'?"


def test_an_exclusion_changes_the_index_alone_and_the_last_withdraws_it(lab):
    dataset = Written(lab)
    lab.build()
    assert lab.cli("exclude", "lerobot/ada/blocks#0", "--reason", "dropped it").exit_code == 0
    assert lab.build().outcomes["lerobot_episodes/ada/blocks"] == "fresh"
    assert held(lab) == [("ada/blocks", 1)]
    assert_statistics_of(read_stats(lab)["action"], [dataset.sample.action(1)])
    lab.cli("exclude", "lerobot/ada/blocks#1", "--reason", "that too")
    lab.build()
    assert not tree(lab.out / "so100_index")


def test_a_new_dataset_reads_only_itself_and_one_that_is_pruned_is_left_out(lab):
    first = Written(lab)
    lab.build()
    second = Written(lab, "new", seed=5)
    assert {call.base.is_relative_to(second.folder) for call in lab.build().calls} == {True}
    shutil.rmtree(first.folder)
    lab.build(prune=True)
    assert held(lab) == [("new", 0), ("new", 1)]


def test_build_says_what_each_set_took_and_which_camera_became_which(lab):
    Written(lab, cameras=("front", "wrist")).video(1, "front").write_bytes(b"")
    Written(lab, "koch", robot_type="koch", seed=5)
    assert lab.cli("build", "so100_index", "--workers", "1").stdout.splitlines()[-5:-1] == [
        "The set all took 1 episode (6 frames), and left out 3.",
        "  2 of koch: robot type 'koch', which is not an SO arm",
        "  1 of ada/blocks: quarantined",
        "  in ada/blocks, image is front and image2 is wrist",
    ]


def test_a_user_who_never_asked_for_it_hears_nothing_of_it_even_in_a_strict_build(lab):
    Written(lab)
    Written(lab, "other", units="radians", lengths=(3,), seed=5)
    done = lab.cli("build", "--strict", "--workers", "1")
    assert done.exit_code == 0
    assert not re.search("so100|The set|Findings", done.stdout + done.stderr)
    assert held(lab) == [("ada/blocks", 0), ("ada/blocks", 1)]
    assert "so100_index" in lab.cli("status").stdout
    assert "set_group_left_out" in lab.cli("findings").stdout

    assert lab.cli("build", "so100_index", "--strict").exit_code == 1
    lab.configure("[so100]\nheight = 24")
    done = lab.cli("build", "--workers", "1")
    assert "The set all took" in done.stdout and "[set_group_left_out]" in done.stderr


def test_a_joint_with_flat_quantiles_is_named(lab):
    dataset = Written(lab, lengths=(150,))
    action = dataset.sample.action(0)
    action[:, 4], action[70, 4] = 12.5, 13.5
    set_column(dataset.data(0), "action", action.tolist())
    [flat] = lab.build().found("flat_quantiles")
    assert "In action, q01 equals q99 for wrist_roll.pos (12.5)." in flat.cause


def test_a_copy_whose_video_was_encoded_again_is_a_duplicate(lab):
    Written(lab), Written(lab, "reencoded", lengths=(6,), codec="av1")
    [twice] = lab.build().found("duplicate_in_set")
    assert twice.episode_id == "lerobot/reencoded#0"
    query = "SELECT count(DISTINCT content_hash), list_sort(list(episode_id)) FROM duplicates"
    assert lab.sql(query) == [(2, ["lerobot/ada/blocks#0", "lerobot/reencoded#0"])]


def test_a_named_set_records_its_own_settings(lab):
    Written(lab)
    for name, height in (("first", 240), ("second", 120)):
        lab.configure(f'[so100.sets.paper]\nwhere = "num_frames > 6"\nheight = {height}')
        lab.build()
        lab.cli("snapshot", "create", name)
    query = "SELECT settings ->> 'where' FROM materializations WHERE partition_key = 'paper'"
    assert lab.sql(query) == [("num_frames > 6",)] * 2
    changes = json.loads(lab.cli("snapshot", "diff", "first", "second", "--format", "json").stdout)
    settings = [
        (row["name"], row["old"], row["new"]) for row in changes if row["kind"] == "setting"
    ]
    assert settings == [("height", "240", "120")]


def test_lineage_names_the_files_that_each_output_stands_on(lab):
    dataset = Written(lab, cameras=("front", "side", "wrist"))
    lab.build()
    query = "SELECT source_path FROM lineage WHERE output_path LIKE ? AND episode_id LIKE '%#1'"
    index, stats = (
        {lab.root / p for (p,) in lab.sql(query, f"%/{n}.json")} for n in ("index", "stats")
    )
    assert index == {dataset.data(1), dataset.video(1, "front"), dataset.video(1, "wrist")}
    assert stats == {dataset.data(1)}


def test_convert_writes_the_two_files_straight_into_its_folder(lab, tmp_path):
    dataset, out = Written(lab), tmp_path / "converted"
    arguments = ["--data-root", dataset.folder, "--out-dir", out, "--where", "num_frames > 6"]
    result = lab.cli("convert", "so100", *arguments, "--workers", "1", home=False)
    assert result.exit_code == 0, result.stderr
    assert {path.name for path in out.iterdir()} == {".robo-assets", "index.json", "stats.json"}
    index = json.loads((out / "index.json").read_text())
    assert [(one["dataset"], one["episode_index"]) for one in index["episodes"]] == [(".", 1)]
    assert (out / index["data_root"]).resolve() == dataset.folder


def test_statistics_are_never_taken_from_a_file_that_changed_after_its_check(lab, tmp_path):
    dataset = Written(lab)
    [job] = [call.job for call in lab.build().calls if isinstance(call.job, TallyRows)]
    set_column(dataset.data(1), "action", [[0.0] * 6] * 8)
    with pytest.raises(TransientError, match=r"episode_000001\.parquet: It has changed"):
        job.run(tmp_path, ())
