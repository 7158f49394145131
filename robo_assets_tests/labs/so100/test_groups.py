"""The set `all` keeps one group of episodes that agree, where a named set would fail."""

import json
import shlex
import shutil

import pytest

from robo_assets import SO100Dataset
from robo_assets.loaders import LeftOutWarning
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets_tests.labs.so100.test_index import assert_statistics_of, held
from robo_assets_tests.lerobot_datasets import Written, read_stats, set_column
from robo_assets_tests.releases.test_released_homes import ARCHIVES, unpacked


def datasets(lab):
    return sorted({dataset for dataset, _ in held(lab)})


def test_all_takes_the_largest_group_and_its_remedy_changes_that(lab):
    Written(lab, "degrees", lengths=(4,))
    Written(lab, "ticks", units="ticks", lengths=(5,), seed=1)
    for seed, name in enumerate(("radians", "radians_too"), 2):
        Written(lab, name, units="radians", lengths=(3,), seed=seed)
    [finding] = lab.build().found("set_group_left_out")
    assert datasets(lab) == ["radians", "radians_too"]
    assert finding.cause.endswith("So it leaves out 2 episodes of degrees, ticks.")
    reasons = lab.sql("SELECT DISTINCT reason FROM set_episodes WHERE position IS NULL")
    assert reasons == [("with them the set would have different units",)]

    lab.configure("[so100]\n" + finding.remedy.partition("[so100], ")[2])
    assert not lab.build().found("set_group_changed")
    assert datasets(lab) == ["ticks"]
    lab.configure("[so100]")
    lab.build()
    assert datasets(lab) == ["ticks"]


def test_all_keeps_its_group_through_growth_and_a_rename_until_that_is_gone(lab):
    first = Written(lab, "a", units="radians", lengths=(4,))
    Written(lab, "b", lengths=(4,), seed=1)
    lab.build()
    assert datasets(lab) == ["a"]  # of two equals, the first by id

    renamed = first.folder.rename(first.folder.with_name("z"))
    Written(lab, "c", lengths=(9,), seed=2)
    lab.build(prune=True)
    assert datasets(lab) == ["z"]

    shutil.rmtree(renamed)
    assert lab.build(prune=True).found("set_group_changed")
    assert datasets(lab) == ["b", "c"]


@pytest.mark.filterwarnings("error::robo_assets.loaders.CacheWarning")
def test_the_index_of_a_release_keeps_its_bytes_and_then_its_group_and_its_cache(tmp_path):
    lab = unpacked(ARCHIVES[1], tmp_path)
    folder = lab.out / "so100_index/all"
    files = [folder / "index.json", folder / "stats.json"]
    before = [file.read_bytes() for file in files]
    lab.build("so100_index")
    assert [file.read_bytes() for file in files] == before

    Written(lab, "new", units="radians", lengths=(60,), seed=77)
    assert lab.build("so100_index", "so100_frame_cache").found("set_group_left_out")
    index = json.loads(files[0].read_bytes())
    reason = "with them the set would have different units"
    assert index.pop("left_out") == [{"episodes": 1, "datasets": ["new"], "reason": reason}]
    assert (index, files[1].read_bytes()) == (json.loads(before[0]), before[1])
    with pytest.warns(LeftOutWarning, match=f"leaves out 1 episode of new, as {reason}") as caught:
        assert SO100Dataset.open(folder, episode_ends=True).cache
    assert [one.category for one in caught].count(LeftOutWarning) == 1


def two_groups(lab):
    radians = Written(lab, "rad", units="radians", lengths=(6,))
    Written(lab, "deg", lengths=(4,), seed=1)
    return radians


def lines_of_index(lab, *flags):
    done = lab.cli("build", "--workers", "1", *flags)
    return [line for line in done.stderr.splitlines() if "so100_index" in line]


@pytest.mark.parametrize(
    ("file", "content", "rule"),
    [
        ("meta/info.json", "{", "set_group_broken"),
        ("data/chunk-000/episode_000000.parquet", "", "set_group_broken"),
        ("videos/chunk-000/observation.images.image/episode_000000.mp4", "", "set_group_broken"),
        ("meta/modality.json", '{"action": {"arm": {"start": 0, "end": 9}}}', "slice_invalid"),
    ],
)
def test_the_last_index_stands_while_its_group_is_broken(lab, file, content, rule):
    path = two_groups(lab).folder / file
    lab.build()
    sound = path.read_bytes() if path.exists() else b"{}"
    path.write_text(content)
    built = lab.build()
    assert built.outcomes["so100_index/all"] == "failed" and built.found(rule)
    assert datasets(lab) == ["rad"]
    path.write_bytes(sound)
    assert lab.build().outcomes["so100_index/all"] != "failed"
    assert datasets(lab) == ["rad"]


def test_one_line_tells_of_each_change_of_an_unasked_index(lab):
    two_groups(lab)
    assert lines_of_index(lab) == []
    lab.cli("exclude", "lerobot/rad#0", "--reason", "for now")
    [line] = lines_of_index(lab, "--strict")
    assert "It now holds 1 episode of deg" in line

    lab.cli("include", "lerobot/rad#0")
    [line] = lines_of_index(lab)
    assert "1 episode of rad, which it once held" in line and "under [so100], where" in line
    assert datasets(lab) == ["deg"]
    Written(lab, "more", lengths=(3,), seed=2)
    assert lines_of_index(lab) == []


def test_a_fault_does_not_decide_which_of_its_groups_a_mixed_index_keeps(lab):
    info = two_groups(lab).folder / "meta/info.json"
    lab.configure("[so100]\nwhere = \"joint_units IN ('radians', 'normalized_or_degrees')\"")
    lab.build()
    assert datasets(lab) == ["deg", "rad"]
    lab.configure("")
    sound = info.read_bytes()
    info.write_text("{")
    lab.build()
    info.write_bytes(sound)
    [dropped] = lab.build().found("set_group_dropped")
    assert "1 episode of deg" in dropped.cause and datasets(lab) == ["rad"]


def test_only_a_where_that_names_all_units_pools_them(lab):
    two_groups(lab)
    wheres = {
        "both": "'radians' = joint_units OR joint_units IN ('normalized_or_degrees')",
        "unequal": "joint_units != 'ticks'",
        "one": "joint_units = 'radians' OR fps = 30",
        "negated": "NOT (joint_units IN ('radians', 'normalized_or_degrees') AND fps = 1)",
    }
    lab.configure("".join(f'[so100.sets.{name}]\nwhere = "{wheres[name]}"\n' for name in wheres))
    built = lab.build()
    assert [name for name in wheres if built.outcomes[f"so100_index/{name}"] == "built"] == ["both"]
    assert len(built.found("set_mixed")) == 3


def test_convert_names_its_folder_and_the_flag_that_settles_it(lab, tmp_path):
    two_groups(lab)
    out = tmp_path / "converted"
    words = ["convert", "so100", "--data-root", lab.raw / "lerobot", "--out-dir", out]
    told = lab.cli(*words, "--workers", "1", home=False).stderr
    [line] = [line for line in told.splitlines() if line.endswith(" [set_mixed]")]
    assert line.startswith(f"error: {out}: ") and "[so100" not in line
    flag = shlex.split(line.removesuffix(" [set_mixed]").rpartition("write ")[2])
    assert lab.cli(*words, *flag, "--workers", "1", home=False).exit_code == 0


def test_one_episode_in_other_units_is_in_no_statistic(lab):
    dataset = Written(lab, lengths=(6, 7, 8))
    for column in ("action", "observation.state"):
        set_column(dataset.data(1), column, lambda rows: [[v / 57 for v in row] for row in rows])
    lab.build()
    assert [episode for _, episode in held(lab)] == [0, 2]
    assert_statistics_of(read_stats(lab)["action"], [*map(dataset.sample.action, (0, 2))])


def name_joints(dataset, names):
    features = dataset.info()["features"]
    for key in ("action", "observation.state"):
        features[key]["names"] = list(names)
    dataset.edit_info(features=features)


def reverse_joints(dataset):
    name_joints(dataset, reversed(JOINTS))


def overrun_a_slice(dataset):
    slices = {"action": {"arm": {"start": 0, "end": 9}}}
    (dataset.folder / "meta/modality.json").write_text(json.dumps(slices))


def command_in_radians(dataset):
    set_column(dataset.data(0), "action", lambda rows: [[v / 57 for v in row] for row in rows])


@pytest.mark.parametrize("spoil", [reverse_joints, overrun_a_slice, command_in_radians])
def test_what_fails_a_named_set_costs_all_only_that_dataset(lab, spoil):
    Written(lab, "named", lengths=(5,))
    name_joints(Written(lab, "numbered", lengths=(3,), seed=1), (f"m{n}" for n in range(6)))
    spoil(Written(lab, "odd", lengths=(4,), seed=2))
    lab.configure("[so100.sets.mine]")
    outcomes = lab.build().outcomes
    assert (outcomes["so100_index/mine"], datasets(lab)) == ("failed", ["named", "numbered"])
