"""The set `all` keeps one group of episodes that agree, where a named set would fail."""

import json
import shutil

import pytest

from robo_assets import SO100Dataset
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

    lab.configure("[so100.sets.all]\n" + finding.remedy.partition("[so100.sets.all], ")[2])
    assert not lab.build().found("set_group_changed")
    assert datasets(lab) == ["ticks"]
    lab.configure("")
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
def test_the_index_of_a_release_keeps_its_group_its_bytes_and_its_cache(tmp_path):
    lab = unpacked(ARCHIVES[1], tmp_path)
    folder = lab.out / "so100_index/all"
    files = [folder / "index.json", folder / "stats.json"]
    before = [file.read_bytes() for file in files]
    Written(lab, "new", units="radians", lengths=(60,), seed=77)
    assert lab.build("so100_index").found("set_group_left_out")
    assert [file.read_bytes() for file in files] == before
    assert SO100Dataset.open(folder, episode_ends=True).cache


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
