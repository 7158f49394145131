import numpy as np
import pytest

from robo_assets import SO100Dataset
from robo_assets_tests.lerobot_datasets import Written, read_stats, set_column


def with_columns(lab, state, action):
    """Each of `state` and `action` maps a new column's name to its slice of the old one."""
    dataset = Written(lab, lengths=(6,))
    features = dataset.info()["features"]
    for old, new, values in (
        ("observation.state", state, dataset.sample.state(0)),
        ("action", action, dataset.sample.action(0)),
    ):
        set_column(dataset.data(0), old, None)
        del features[old]
        for name, part in new.items():
            set_column(dataset.data(0), name, values[:, part].tolist())
            features[name] = {"dtype": "float32", "shape": [values[:, part].shape[1]]}
    dataset.edit_info(features=features)
    return dataset


def assert_trains_on_them(lab, dataset):
    lab.build()
    sample = SO100Dataset.open(lab.out / "so100_index/all", chunk_size=6, episode_ends=True)[0]
    assert np.array_equal(sample["action"], dataset.sample.action(0))
    assert np.array_equal(sample["observation.state"], dataset.sample.state(0)[0])
    assert read_stats(lab)["action"]["max"] == dataset.sample.action(0).max(axis=0).tolist()


@pytest.mark.parametrize(
    ("state", "action"), [("state", "actions"), ("observation.state.joints", "action.joints")]
)
def test_other_names_are_recognised_and_told(lab, state, action):
    dataset = with_columns(lab, {state: slice(6)}, {action: slice(6)})
    assert_trains_on_them(lab, dataset)
    assert lab.sql("SELECT rule FROM findings") == [("columns_mapped",)]


def test_several_candidates_are_not_guessed_and_the_remedy_works(lab):
    parts = {"action.arm": slice(5), "action.gripper": slice(5, 6)}
    dataset = with_columns(lab, {"qpos": slice(6)}, parts)
    [absent] = lab.build().found("column_absent")
    assert 'file): "ada/blocks" = { state = ["…"], action = ["…"] }' in absent.remedy
    assert "qpos, action.arm, action.gripper" in absent.remedy
    choice = '{ state = ["qpos"], action = ["action.arm", "action.gripper"] }'
    lab.configure(f'[lerobot.columns]\n"ada/*" = {choice}')
    assert_trains_on_them(lab, dataset)
