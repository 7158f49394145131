"""A fact is stated by the file, given by the user, or the convention of a known recorder."""

import json

import h5py
import numpy as np
import pytest

from robo_assets.samples import hdf5 as samples
from robo_assets.samples.scene import draw
from robo_assets_tests.accounted import (
    STEPS,
    add_column,
    aloha,
    encoded,
    printed,
    refusal,
    robomimic,
    store_encoded,
)
from robo_assets_tests.exported import Exported, export
from robo_assets_tests.lerobot_datasets import Written, set_column

V3 = ["lerobot_v3"]
TASK = 'task = "fold"\n'
JPEGS = [encoded(draw(step, 48, 64), "JPEG") for step in range(STEPS)]


def has_true_colours(exported, camera):
    return np.abs(exported.pictures(0, camera)[5].astype(int) - draw(5, 48, 64)).mean() < 8


def test_a_convention_is_applied_where_the_marks_are_and_is_told(lab):
    aloha(lab, jpeg=True).close()
    [exported] = export(lab, TASK, V3)
    assert exported.info["fps"] == 50 and has_true_colours(exported, "cam_high")
    for text in (printed(lab), exported.card):
        assert (
            "fold: The rate is 50 fps, as in ALOHA's" in text
            and "Red and blue are put back" in text
        )
    [exported] = export(lab, f"{TASK}recorded_fps = 25", V3)
    assert exported.info["fps"] == 25 and "The rate is 50" not in exported.card


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FPS", 30),
        ("frame_rate", "30"),
        ("control_freq", [30.0]),
        ("record_hz", 30),
        ("dt", 1 / 30),
    ],
)
def test_a_stated_rate_is_used_under_its_common_spellings(lab, name, value):
    with aloha(lab) as file:
        file.attrs.update({name: value, "language_instruction": "Fold it."})
    lab.configure("[sets.s]\nrecorded_fps = 10")
    lab.build("training_set")
    index = json.loads((lab.out / "sets/s/index.json").read_text())
    assert (index["fps"], index["tasks"], index["robot_type"]) == (30, ["Fold it."], None)


def test_one_message_asks_for_all_that_is_missing_and_the_flags_answer_it(lab, tmp_path):
    with aloha(lab, cameras=[], mobile=True) as file:
        store_encoded(file, "observations/images/cam_high", JPEGS)
    words = ["export", lab.raw / "hdf5", "--to", "lerobot_v3", "--out-dir", tmp_path / "out"]
    refused = lab.cli(*words, "--fps", 30, home=False)
    [question] = [line for line in refused.stderr.splitlines() if line.startswith("error")]
    assert all(part in question for part in ("--recorded-fps N", "--task", '"fold/*".bgr = …'))
    (config := tmp_path / "c.toml").write_text('[hdf5.files."fold/*"]\nbgr = false')
    done = lab.cli(*words, "--recorded-fps", 30, "--task", "fold", "--config", config, home=False)
    assert done.exit_code == 0, done.stderr
    exported = Exported(tmp_path / "out")
    assert (exported.info["fps"], len(exported.rows)) == (30, STEPS)
    assert has_true_colours(exported, "cam_high")


def test_jpeg_pictures_of_a_robomimic_file_are_ordinary(lab):
    with robomimic(lab, cameras=[]) as file:
        store_encoded(file, "data/demo_0/obs/agentview_image", JPEGS)
    assert has_true_colours(export(lab, formats=V3)[0], "agentview")


def test_robomimics_groups_alone_give_no_rate(lab):
    with robomimic(lab) as file:
        del file["data"].attrs["env_args"], file["data/demo_0"].attrs["model_file"]
    assert "no rate for 1 episode" in refusal(lab, TASK)


def test_a_clock_that_contradicts_the_rate_is_asked_about(lab):
    with aloha(lab) as file:
        file["observations/timestamp"] = 1_750_000_000_000 + 33 * np.arange(STEPS)
    assert "usual rate is 50. Its observations/timestamp runs at 30.3" in refusal(lab, TASK)
    with aloha(lab) as file:
        file.attrs.update(fps=50, frequency=30)
    assert "It states 50 by fps and 30 by frequency" in refusal(lab, TASK)


def test_absolute_poses_under_control_delta_are_asked_about(lab):
    with robomimic(lab) as file:
        demo = file["data/demo_0"]
        demo["actions"][:, :3] = demo["obs/robot0_eef_pos"][:] + 0.002
    assert "the values are poses or positions" in (question := refusal(lab))
    assert 'files."lift.hdf5".control = "…"' in question
    [exported] = export(lab, '[hdf5.files."lift.hdf5"]\ncontrol = "absolute"', V3)
    assert "Actions are absolute" in exported.card


def test_deltas_of_an_so_arm_are_asked_about(lab):
    written = Written(lab, lengths=(30,))
    deltas = np.diff(written.sample.state(0), axis=0, append=written.sample.state(0)[-1:])
    set_column(written.data(0), "action", deltas.tolist())
    assert 'files."ada/blocks".control = "…"' in refusal(lab)
    [exported] = export(lab, '[lerobot.files."ada/blocks"]\ncontrol = "delta"', V3)
    assert "Actions are deltas" in exported.card


def test_an_array_at_another_rate_is_aligned_only_as_the_user_says(lab):
    with aloha(lab, cameras=[]) as file:
        file["force"] = np.arange(10 * STEPS) / 10
        file["observations/images/cam_high"] = np.stack(
            [draw(at, 48, 64) for at in range(2 * STEPS)]
        )
    mapping = f'{TASK}[hdf5.files."*"]\ncolumns = {{ force = "force" }}\n'
    question = refusal(lab, mapping)
    line = 'rows_per_step = { "force" = 10, "observations/images/cam_high" = 2 }'
    assert question.endswith(line) and question.count("rows_per_step") == 1
    mapping += line
    [exported] = export(lab, mapping, V3)
    assert exported.column("force") == list(range(STEPS))
    assert exported.shown(0, "cam_high") == list(range(0, 2 * STEPS, 2))
    assert "force has 10 rows to a step" in exported.card
    assert "That leaves out 9 of every 10 rows." in exported.card


@pytest.mark.parametrize(("pairing", "moved"), [("before", 0), ("after", 1)])
def test_a_mix_with_liberos_pairing_must_choose_one(lab, pairing, moved):
    samples.write_libero(lab.raw / "hdf5/a.hdf5", demos=[0])
    samples.write_libero(lab.raw / "hdf5/b.hdf5", demos=[0], seed=1)
    config = '\n[hdf5.files."b.hdf5"]\npairing = "before"'
    assert 'pairing = "before"' in refusal(lab, config)
    [exported] = export(lab, f'pairing = "{pairing}"{config}', V3)
    with h5py.File(lab.raw / f"hdf5/{'ab'[moved]}.hdf5") as file:
        actions = file["data/demo_0/actions"][:].astype("f4").tolist()
    seen, acted = (range(11), range(1, 12)) if pairing == "before" else (range(1, 12), range(11))
    assert exported.shown(moved, "agentview") == list(seen)
    assert exported.column("action", moved) == [actions[step] for step in acted]
    assert exported.column("next.reward", moved) == [0] * 10 + [1]
    assert exported.shown(1 - moved, "agentview") == list(range(12))
    assert exported.entries[0].get("pairing") == (pairing if pairing == "after" else None)


def test_lerobot_takes_the_shared_mapping_keys(lab):
    written = Written(lab, cameras=("image", "image2", "broken"))
    written.video(0, "broken").write_bytes(b"nothing")
    add_column(written, "ft", lambda _, length: [1.5] * length)
    mapping = """[lerobot.files."ada"]
        action = "next_state"
        cameras = { scene = "image2" }
        columns = { "observation.wrench" = "ft" }
        task = "Stack."
        license = "mit"
    """
    [exported] = export(lab, mapping, V3)
    assert exported.column("action", 0) == written.sample.state(0)[1:].tolist()
    assert exported.column("extra.action", 0) == written.sample.action(0)[:-1].tolist()
    assert exported.shown(0, "scene") == list(range(5)) and exported.texts() == {0: "Stack."}
    assert exported.column("observation.wrench")[0] == 1.5 and "license: mit" in exported.card
    assert lab.sql("SELECT DISTINCT cameras, task, status FROM episodes") == [
        (["scene"], "Stack.", "ok")
    ]


def test_another_mapping_keeps_a_lerobot_episodes_side_exclusion_and_edit(lab):
    written = Written(lab, lengths=(6,) * 8)
    add_column(
        written, "qpos", lambda episode, length: written.sample.state(episode).tolist()[::-1]
    )
    lab.build("lerobot_episodes")
    assert lab.cli("exclude", "lerobot/ada/blocks#0", "--reason", "bad").exit_code == 0
    assert lab.cli("edit", "lerobot/ada/blocks#1", "--keep", "1:4").exit_code == 0
    sides = []
    for mapping in ("", '[lerobot.files."*"]\nstate = ["qpos"]\ncontrol = "absolute"', ""):
        lab.configure(f"[sets.s]\nvalidation_share = 0.5\n{mapping}")
        built = lab.build("training_set")
        assert not [one for one in built.findings if one.rule.startswith(("edit_o", "exclusion_"))]
        query = "SELECT episode_id, split, num_steps, reason FROM set_episodes WHERE set_name = 's'"
        sides.append(sorted(lab.sql(query)))
    assert sides[0] == sides[1] == sides[2]
    assert sides[1][0][3] == "excluded" and sides[1][1][2] == 3
