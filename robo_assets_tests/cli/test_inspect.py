import json
import tomllib

import h5py
import numpy as np

from robo_assets.samples.scene import draw
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests.accounted import STEPS, aloha
from robo_assets_tests.exported import Exported
from robo_assets_tests.lab import tree
from robo_assets_tests.lerobot_datasets import Written, write_episodes


def rows_of(lab, *words):
    done = lab.cli("inspect", *words, "--format", "json", home=False)
    assert done.exit_code == 0, done.stderr
    return {(row.pop("recording"), row.pop("stream")): row for row in json.loads(done.stdout)}


def test_it_says_what_each_stream_becomes_and_writes_nothing(lab):
    with aloha(lab) as file:
        file["tactile"], file["audio"] = np.ones((STEPS, 4, 4), "f4"), np.ones(9000, "i2")
    Written(lab)
    SampleEpisode().write(lab.raw / "yor/wipe/ep_0001")
    before = tree(lab.root)
    rows = rows_of(lab, lab.raw / "hdf5", lab.raw / "lerobot", lab.raw / "yor")
    assert rows["fold/episode_0.hdf5", "tactile"] == {
        "kind": "tensor",
        "dtype": "float32",
        "shape": [4, 4],
        "count": STEPS,
        "rate": 50,
        "becomes": "extra.tactile",
    }
    assert rows["fold/episode_0.hdf5", "observations/qpos"]["becomes"] == "observation.state"
    assert rows["fold/episode_0.hdf5", "audio"]["becomes"].startswith("left out, as without a row")
    assert rows["ada/blocks", "observation.images.image2"]["kind"] == "image"
    assert rows["wipe", "odin"]["becomes"] == "observation.images.odin"
    assert tree(lab.root) == before


def test_its_output_is_a_config_that_names_each_question(lab):
    for number in range(3):
        aloha(lab, f'a "b"\n/episode_{number}.hdf5', mobile=True, seed=number).close()
    draft = lab.cli("inspect", lab.raw / "hdf5", home=False).stdout
    assert tomllib.loads(draft) == {"hdf5": {"files": {'a "b"\n/*': {}}}}
    assert "and 2 files like it: 3 episodes" in draft
    assert "\n# fps = …\n" in draft and '\n# task = "…"\n' in draft


def test_the_draft_for_an_unknown_layout_exports_once_it_is_completed(lab, tmp_path):
    (folder := lab.raw / "bench").mkdir()
    with h5py.File(folder / "day1.h5", "w") as file:
        file["ep_0/cmd"] = file["ep_0/robot/joints"] = np.linspace(1, 2, 3 * STEPS).reshape(-1, 3)
        file["ep_0/front"] = np.stack([draw(step, 48, 64) for step in range(STEPS)])
    assert rows_of(lab, folder)["bench/day1.h5", "cmd"]["becomes"] == "unknown"
    (config := tmp_path / "c.toml").write_text(lab.cli("inspect", folder, home=False).stdout)
    assert rows_of(lab, folder, "--config", config)["bench/day1.h5", "cmd"]["becomes"] == "action"
    words = "--config", config, "--recorded-fps", 10, "--task", "push", "--to", "lerobot_v3"
    assert (
        lab.cli("export", folder, *words, "--out-dir", tmp_path / "out", home=False).exit_code == 0
    )
    assert Exported(tmp_path / "out").shown(0, "front") == list(range(STEPS))


def test_a_broken_file_is_named_and_the_others_are_shown(lab):
    aloha(lab).close()
    (lab.raw / "hdf5/cut.hdf5").write_text("no HDF5")
    done = lab.cli("inspect", lab.raw / "hdf5", home=False)
    assert done.exit_code == 1 and "cut.hdf5: It is not an HDF5 file" in done.stderr
    assert "observations/qpos" in done.stdout


def exported_ids(lab, out, *folders):
    done = lab.cli("export", *folders, "--to", "lerobot_v3", "--out-dir", out, home=False)
    assert done.exit_code == 0, done.stderr
    return sorted(name.removeprefix("lerobot/") for name in Exported(out).sources)


def test_a_datasets_name_does_not_depend_on_the_other_folders(lab, tmp_path):
    names = ["ada/pick", "grace/day1/lift", "eve/pick"]
    ada, _, eve = (write_episodes(tmp_path / name, [6 + at]) for at, name in enumerate(names))
    assert exported_ids(lab, tmp_path / "a", ada) == ["pick#0"]
    assert exported_ids(lab, tmp_path / "b", ada, tmp_path / "grace") == ["day1/lift#0", "pick#0"]
    assert exported_ids(lab, tmp_path / "c", ada, eve) == ["ada/pick#0", "eve/pick#0"]
    # A name that an export has given stays.
    assert exported_ids(lab, tmp_path / "b", ada, tmp_path / "grace", eve) == [
        "day1/lift#0",
        "eve/pick#0",
        "pick#0",
    ]
