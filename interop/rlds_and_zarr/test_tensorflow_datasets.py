"""tensorflow-datasets reads our RLDS, and we read what it writes."""

import json

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
import zarr

tfds.core.utils.gcs_utils._is_gcs_disabled = True
F = tfds.features
STEPS = 5


def episodes_of(folder, split="train"):
    """In the order of their shards, each with its steps stacked."""
    in_order = tfds.ReadConfig(interleave_cycle_length=1)
    dataset = tfds.builder_from_directory(folder).as_dataset(split=split, read_config=in_order)
    return [
        episode | {"steps": tf.nest.map_structure(lambda *rows: np.stack(rows), *episode["steps"])}
        for episode in tfds.as_numpy(dataset)
    ]


def test_bridge_comes_out_with_the_very_numbers_and_pixels(real, export):
    source = real / "rlds/bridge_dataset/1.0.0"
    out = export(source, "rlds", "--recorded-fps", "5", "--task", "Unnamed.")
    pairs = list(zip(episodes_of(source), episodes_of(out), strict=True))
    assert len(pairs) == 25
    for number, (theirs, ours) in enumerate(pairs):
        for key in ("action", "observation", "reward", "discount", "language_embedding"):
            np.testing.assert_equal(ours["steps"][key], theirs["steps"][key])
        spoken = theirs["steps"]["language_instruction"][0] or b"Unnamed."
        assert set(ours["steps"]["language_instruction"]) == {spoken}
        assert ours["steps"]["is_last"].tolist() == [False] * 9 + [True]
        fields = ours["episode_metadata"]
        assert fields["episode_id"] == theirs["episode_metadata"]["episode_id"]
        assert fields["source_episode_id"].decode() == f"rlds/bridge_dataset/1.0.0/train#{number}"


def test_trainers_find_an_export_by_its_name_and_its_held_out_share_as_val(real, export, tmp_path):
    flags = "--recorded-fps", "10", "--task", "Push.", "--validation-share", "0.3"
    config = '[sets.export]\nimage_format = "png"'
    out = export(real / "zarr/pusht.zarr", "rlds", *flags, config=config, out=tmp_path / "t/1.0.0")
    builder = tfds.builder("t", data_dir=tmp_path)
    assert builder.info.metadata["robo_assets"]["fps"] == 10
    both = episodes_of(out) + episodes_of(out.with_name("1.0.0_validation"), "val")
    assert builder.info.splits["train"].num_examples < len(both) == 10
    store = zarr.open(real / "zarr/pusht.zarr", "r")
    starts = [0, *store["meta/episode_ends"]]
    for episode in both:
        number = int(episode["episode_metadata"]["source_episode_id"].partition(b"#")[2])
        rows, steps = slice(*starts[number : number + 2]), episode["steps"]
        np.testing.assert_equal(steps["observation"]["img"], store["data/img"][rows])
        np.testing.assert_equal(steps["keypoint"], store["data/keypoint"][rows])
        np.testing.assert_equal(steps["action"], store["data/action"][rows])


def test_the_real_so_100_set_has_what_octo_and_openvla_take_without_decoding(real, export):
    out = export(real / "raw/lerobot/phospho", "rlds", "--where", "episode_index = 0")
    undecoded = {"steps": tfds.decode.SkipDecoding()}
    [episode] = tfds.builder_from_directory(out).as_dataset(split="train", decoders=undecoded)
    steps, [decoded] = episode["steps"], episodes_of(out)
    np.testing.assert_equal(steps["action"].numpy(), np.float32(decoded["steps"]["action_float64"]))
    assert steps["observation"]["state"].dtype == tf.float32
    assert tf.io.decode_image(steps["observation"]["main"][0]).shape == (240, 320, 3)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """By tensorflow-datasets' own builder, with RT-1's action and a feature of every kind."""
    random = np.random.default_rng(0)

    def step(number):
        return {
            "action": {
                "world_vector": random.random(3, np.float32),
                "open_gripper": number % 2 == 0,
                "terminate_episode": np.float32(number == STEPS - 1),
            },
            "observation": {
                "robot_state": random.random(4).astype(np.float32),
                "image": random.integers(256, size=(24, 32, 3), dtype=np.uint8),
                "plain_image": random.integers(256, size=(24, 32, 3), dtype=np.uint8),
                "depth": random.integers(65_536, size=(24, 32, 1), dtype=np.uint16),
                "float_depth": random.random((24, 32, 1), np.float32),
                "natural_language_instruction": "Öffne die Tür." if number < 2 else "Go in.",
            },
            "stamp": np.float64(1.75e9 + number / 3),
            "count": np.uint64(2**64 - 1 - number),
            "matrix": random.random((2, 3), np.float32),
            "label": number % 2,
            "touches": list(range(number)),
            "pair": [number, -number],
            "reward": np.float32(number),
            "is_last": number == STEPS - 1,
        }

    steps = {
        "action": {
            "world_vector": F.Tensor(shape=(3,), dtype=np.float32),
            "open_gripper": np.bool_,
            "terminate_episode": np.float32,
        },
        "observation": {
            "robot_state": F.Tensor(shape=(4,), dtype=np.float32, encoding="bytes"),
            "image": F.Image(shape=(None, None, 3)),
            "plain_image": F.Tensor(shape=(24, 32, 3), dtype=np.uint8, encoding="zlib"),
            "depth": F.Image(shape=(24, 32, 1), dtype=np.uint16),
            "float_depth": F.Image(shape=(24, 32, 1), dtype=np.float32),
            "natural_language_instruction": np.str_,
        },
        "stamp": F.Tensor(shape=(), dtype=np.float64, encoding="zlib"),
        "count": np.uint64,
        "matrix": F.Tensor(shape=(2, 3), dtype=np.float32),
        "label": F.ClassLabel(num_classes=2),
        "touches": F.Sequence(np.int32),
        "pair": F.Sequence(np.int32, length=2),
        "reward": F.Scalar(np.float32),
        "is_last": np.bool_,
    }
    fields = {"success": np.bool_, "notes": F.Sequence(F.Text()), "scale": np.float32}
    episodes = [
        {
            "steps": [step(number) for number in range(STEPS)],
            "episode_metadata": {"success": key != 1, "notes": ["a", "b"][:key], "scale": 0.5},
        }
        for key in range(3)
    ]
    builder = tfds.dataset_builders.store_as_tfds_dataset(
        name="every_kind",
        version="1.0.0",
        features=F.FeaturesDict({"steps": F.Dataset(steps), "episode_metadata": fields}),
        split_datasets={"train": list(enumerate(episodes))},
        data_dir=tmp_path_factory.mktemp("written"),
        disable_shuffling=True,
    )
    return builder.data_dir, [episodes[0], episodes[2]]


def stacked(episode, *keys):
    """At the steps that have an action."""
    values = episode["steps"][:-1]
    for key in keys:
        values = [value[key] for value in values]
    return np.array(values)


def test_what_it_writes_in_every_kind_of_feature_comes_back_to_it(written, export):
    folder, succeeded = written
    out = export(
        folder, "rlds", "--recorded-fps", "3", config='[sets.export]\nimage_format = "png"'
    )
    for theirs, ours in zip(succeeded, episodes_of(out), strict=True):
        steps = ours["steps"]
        parts = stacked(theirs, "action", "world_vector"), stacked(theirs, "action", "open_gripper")
        np.testing.assert_equal(steps["action"], np.column_stack(parts))
        observed = steps["observation"] | {"robot_state": steps["observation"]["state"]}
        for name in ("robot_state", "image", "plain_image", "depth", "float_depth"):
            np.testing.assert_equal(observed[name], stacked(theirs, "observation", name))
        for name in ("stamp", "count", "matrix", "label", "pair"):
            np.testing.assert_equal(steps[name], stacked(theirs, name))
        assert list(map(json.loads, steps["touches"])) == [[], [0], [0, 1], [0, 1, 2]]
        assert steps["reward"].tolist() == [0, 1, 2, 3 + 4]
        spoken = [text.decode() for text in steps["language_instruction"]]
        assert spoken == ["Öffne die Tür."] * 2 + ["Go in."] * 2
        fields = ours["episode_metadata"]
        assert (fields["success"], fields["scale"]) == (True, 0.5)
        assert json.loads(fields["other_fields"]) == {"notes": theirs["episode_metadata"]["notes"]}
