import json
import os
import re
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from robo_assets import RobotDataset
from robo_assets.build.engine.local import LocalEngine
from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.sensor_scan import Cursor, scan
from robo_assets.core.errors import BadInput
from robo_assets.pipelines import SETS
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.records import manifests
from robo_assets.samples import demo, rlds
from robo_assets.samples.bags import arm_bag
from robo_assets.samples.hdf5 import write_robomimic
from robo_assets.sets.user_transforms import EpisodeSignals, Signal, allowances
from robo_assets.sets.user_transforms.allowances import allowances_folder, code_of_home
from robo_assets.sets.user_transforms.job import RunTransforms
from robo_assets.sets.user_transforms.results import Misfit, checked_columns
from robo_assets_tests import recordings
from robo_assets_tests.exported import Exported, keep
from robo_assets_tests.lab import InlineEngine, Lab
from robo_assets_tests.lerobot_datasets import Written
from robo_assets_tests.review.conftest import serving
from robo_assets_tests.sets.test_sets import index

STATE, NAME = "observation.state", "lab.poses:Own"
SET = f'[sets.s]\ntransforms = ["{NAME}"]\n'
HOW_TO = Path(__file__).parents[2] / "docs/how-to/own-transform.md"
DOUBLED = '{"observation.twice": 2 * state}'


def write_code(folder, returned=DOUBLED, head=""):
    """Importing its package leaves a line in the file `imported`."""
    (folder / "lab").mkdir(parents=True, exist_ok=True)
    note = "with open(__file__.replace('lab/__init__.py', 'imported'), 'a') as file:\n"
    note += "    print(__import__('os').getpid(), file=file)\n"
    (folder / "lab/__init__.py").write_text(note)
    (folder / "lab/poses.py").write_text(
        f"import numpy as np{head}\n"
        "from robo_assets.sets.user_transforms import Signal\n"
        "class Own:\n"
        "    def __call__(self, episode):\n"
        "        state, action = episode.get('observation.state'), episode['action']\n"
        f"        return {returned}\n"
    )


def allowed(lab, returned=DOUBLED, settings="", head=""):
    write_code(lab.root, returned, head)
    lab.configure(SET + settings)
    assert lab.cli("allow", "--editing").exit_code == 0


def runs(built):
    return sum(isinstance(call.job, RunTransforms) for call in built.calls)


def read(lab, key="observation.twice", position=0):
    return EpisodeReader().signals(index(lab).episodes[position].episode)[key]


def traced(lab, path, *flags):
    rows = json.loads(lab.cli("why", path, *flags, "--format", "json").stdout)
    return {(row["stream"], row["source_path"], row["source_frame"]) for row in rows}


def test_the_how_tos_example_adds_a_pose_in_a_worker_process(lab):
    sample = Written(lab).sample
    write_code(lab.root)
    code, config = re.findall(r"(?s)```(?:python|toml)\n(.*?)```", HOW_TO.read_text())
    (lab.root / "lab/poses.py").write_text(code)
    lab.configure(config.replace("mugs", "s"))
    assert "lab/poses.py" in lab.cli("allow", "lab.poses:AddHandPose").stdout
    engine = LocalEngine(1)
    try:
        assert lab.build("training_set", engine=engine).outcomes["training_set/s"] == "built"
    finally:
        engine.close()
    [importer] = (lab.root / "imported").read_text().split()
    assert int(importer) != os.getpid() and not (lab.root / "lab/__pycache__").exists()
    assert index(lab).features["observation.hand_pose"].names == ["x", "y", "z", "pitch"]
    pitch = np.radians(sample.state(1)[:, 1:4].sum(axis=1))
    np.testing.assert_allclose(read(lab, "observation.hand_pose", 1)[:, 3], pitch, atol=1e-5)


def test_exports_the_cache_and_a_moved_snapshot_have_the_stored_values(lab, tmp_path):
    sample = Written(lab, version="v3.0", lengths=(6, 12), fps=30).sample
    keep(lab, {1: "2,12"})
    returned = """{
        "observation.state": Signal(state.cumsum(0)[:, :2], names=["a", "b"]),
        "extra.grid": np.arange(episode.num_steps)[:, None, None] * np.ones((2, 3), "int16"),
        "extra.is_late": np.arange(episode.num_steps) > 3,
    }"""
    settings = 'fps = 15\nconvert = [{ scale = 2 }]\ncache = "lossless"\n'
    allowed(lab, returned, settings + 'export = ["lerobot_v3", "lerobot_v21", "rlds", "zarr"]')
    assert set(lab.build().outcomes.values()) == {"built"}
    # It has seen the converted values of all steps, also of those that are cut or thinned out.
    sums = [(2 * sample.state(episode)).cumsum(0)[:, :2] for episode in (0, 1)]
    expected, steps = np.vstack([sums[0][::2], sums[1][2::2]]), [0, 2, 4, 2, 4, 6, 8, 10]
    stats = json.loads((lab.out / "sets/s/stats.json").read_text())[STATE]
    np.testing.assert_allclose(stats["mean"], expected.mean(axis=0), rtol=1e-6)
    for asset in ("lerobot_v3", "lerobot_v21"):
        exported = Exported(lab.out / asset / "s")
        np.testing.assert_array_equal(np.float32(exported.column(STATE)), expected)
        assert exported.column("extra.grid") == [[[step] * 3] * 2 for step in steps]
        assert exported.json("meta/info.json")["features"][STATE]["names"] == ["a", "b"]
    card = (lab.out / "zarr/s/README.md").read_text().replace("\\", "")
    assert re.search(rf"{NAME} \(code \w{{12}}\) replaces {STATE}, adds extra.grid", card)
    assert "State: every joint times 2" in card

    raw = "raw/lerobot/ada/blocks/data/chunk-000/file-000.parquet"
    rows = lab.out / "lerobot_v3/s/data/chunk-000/file-000.parquet"
    for path in (rows, lab.out / "sets/s/index.json"):
        assert traced(lab, path, "--frame", 4) > {(STATE, raw, 10), ("extra.grid", raw, 10)}
    assert lab.cli("verify").exit_code == 0

    def check(folder):
        dataset = RobotDataset.open(folder, chunk_size=1, episode_ends=True)
        np.testing.assert_array_equal([dataset[at][STATE] for at in range(8)], expected)
        assert [bool(dataset[at]["extra.is_late"]) for at in range(8)] == [s > 3 for s in steps]
        return dataset

    (lab.root / "imported").unlink()
    assert check(lab.out / "sets/s").cache
    assert lab.cli("snapshot", "create", "a", "training_set", "--with-raw").exit_code == 0
    moved = shutil.copytree(lab.root / "snapshots/a", tmp_path / "archive")
    assert lab.cli("verify", "--home", moved).exit_code == 0
    assert not (lab.root / "imported").exists()
    shutil.rmtree(lab.out), shutil.rmtree(lab.raw)
    check(moved / "sets/s")


@pytest.mark.parametrize("source", ["bags", "rlds", "hdf5", "yor"])
def test_a_new_action_is_traced_to_the_raw_rows_of_the_old(lab, source):
    if source == "bags":
        arm_bag().write(lab.raw / "bags/stack/take_0")
    elif source == "rlds":
        rlds.write_rlds(lab.raw / "rlds/wipe/1.0.0", {"train": [[rlds.arm_episode(12, 1)]]})
    elif source == "hdf5":
        write_robomimic(lab.raw / "hdf5/lift.hdf5", steps=12)
    else:
        recordings.yor(lab, "fold/ep_0", 1)
    sources = demo.CONFIG[demo.CONFIG.index("[bags.") :]
    settings = 'export = ["zarr"]\ncameras = {}\npairing = "after"\n' + sources
    lab.configure("[sets.s]\n" + settings)
    lab.build("training_set")
    old, places = read(lab, "action"), traced(lab, lab.out / "sets/s/index.json", "--frame", 5)
    allowed(lab, '{"action": Signal(-action, control=episode.control)}', settings)
    assert lab.build("zarr").outcomes["zarr/s"] == "built"
    np.testing.assert_array_equal(read(lab, "action"), -old)
    assert traced(lab, lab.out / "sets/s/index.json", "--frame", 5) == places


def test_only_new_episodes_and_changed_code_are_computed_again(lab):
    sample = Written(lab).sample
    (lab.root / "factors.py").write_text("FACTOR = 2")
    allowed(lab, '{"observation.twice": factors.FACTOR * state}', head=", factors")
    assert runs(lab.build("training_set")) == 2
    keep(lab, {0: "1,4"})
    recordings.dataset(lab, "eve/more", 7)
    (lab.root / "unrelated.py").write_text("")
    assert runs(lab.build("training_set")) == len(index(lab).episodes) - 2 > 0
    (lab.root / "factors.py").write_text("FACTOR = 3")
    assert f"the code of {NAME} changed" in lab.cli("status").stdout
    lab.build("training_set")
    np.testing.assert_array_equal(read(lab), 3 * sample.state(0))
    assert len(list((lab.out / "sets/s/transformed").iterdir())) == len(index(lab).episodes)
    next((lab.out / "sets/s/transformed").iterdir()).unlink()
    assert runs(lab.build("training_set")) == 1
    lab.configure("[sets.s]")
    lab.build("training_set")
    assert not (lab.out / "sets/s/transformed").exists()


def test_code_that_changes_during_a_build_is_not_stored_under_the_old_hash(lab):
    class Editing(InlineEngine):
        def submit(self, call, **limits):
            if isinstance(call.job, RunTransforms):
                write_code(lab.root, '{"observation.twice": 5 * state}')
            return super().submit(call, **limits)

    sample = Written(lab).sample
    allowed(lab)
    lab.build("training_set", engine=Editing())
    assert lab.status()["training_set/s"] == "fresh"
    np.testing.assert_array_equal(read(lab), 5 * sample.state(0))


def test_each_transform_sees_what_the_one_before_it_returned(lab, tmp_path, monkeypatch):
    sample = Written(lab).sample
    write_code(tmp_path / "installed", '{"observation.state": state + 1}')
    monkeypatch.syspath_prepend(tmp_path / "installed")
    lab.configure(f'[sets.s]\ntransforms = ["{NAME}", "{NAME}"]')
    assert lab.cli("allow").exit_code == 0 and not (tmp_path / "installed/imported").exists()
    lab.build("training_set")
    np.testing.assert_array_equal(read(lab, "state"), sample.state(0) + 1 + 1)
    assert index(lab).features["state"].names == index(lab).features["action"].names


def test_each_mistake_names_the_episode_and_the_class(lab):
    Written(lab, lengths=(6,))
    allowed(lab)
    mistakes = {
        "1 / 0": "raises ZeroDivisionError at lab/poses.py, line 6: division by zero",
        "__import__('sys').exit(3)": "raises SystemExit",
        "(": "raises SyntaxError",
        "episode['observation.stat']": "Did you mean 'observation.state'?",
        "state.fill(0)": "read-only",
        "state": "returns ndarray, and no dict",
        "{'x': state[1:]}": "in the shape (5, 6), for 6 steps",
        "{'x': ['a'] * 6}": "returns 'x' as <U1",
        "{'x': [[1], [1, 2]]}": "no array",
        "{'x': state[:, :0]}": "0 numbers a step",
        "{'a/b': state}": "cannot name a column",
        "{'timestamp': state}": "which is taken",
        "{'observation.images.top': state}": "which is taken",
        "{'state': state}": "The state is 'observation.state'",
        "{'observation.state': state * np.nan}": "NaN or infinity in 'observation.state'",
        "{'observation.state': np.full((6, 2), 1e300)}": "NaN or infinity",
        "{'x': Signal(state, names=['a'])}": "with the names ['a']",
        "{'action': action}": "whether it is absolute or a delta",
        "{}\nOwn = 1": "is no class of lab.poses",
        "{}\nclass Own: pass": "Give it a method __call__",
    }
    for returned, words in mistakes.items():
        write_code(lab.root, returned)
        [fault] = set(lab.build("training_set").found("transform_failed"))
        assert fault.cause.startswith(f"On lerobot/ada/blocks#0, {NAME} "), returned
        assert words in fault.message and fault.episode_id == "lerobot/ada/blocks#0"
        assert not (lab.out / "sets/s/index.json").exists()


def test_a_relative_action_keeps_its_joints():
    action = np.zeros((3, 2))
    episode = EpisodeSignals({"action": action}, {"action": []}, 3, 30, None, "relative")
    checked_columns({"action": Signal(2 * action, control="relative")}, episode, ())
    with pytest.raises(Misfit, match="other joints"):
        checked_columns({"action": Signal(action[:, 1:], control="relative")}, episode, ())


def test_new_deltas_are_not_thinned_out(lab):
    Written(lab, fps=30)
    allowed(lab, '{"action": Signal(action - state, control="delta")}', "fps = 15")
    built = lab.build("training_set")
    assert built.outcomes["training_set/s"] == "failed"
    assert any("delta" in one.cause for one in built.findings if one.severity == "error")


def test_a_wrong_name_says_what_is_allowed(lab):
    lab.configure('[sets.s]\ntransforms = ["lab/poses.py"]')
    assert 'by module and class, as "lab.poses:AddHandPose"' in lab.cli("build").stderr
    lab.configure("[sets.s]\ncrop = [0, 0, 8, 8]")
    assert "crop = { CAMERA = [top, left, height, width] }" in lab.cli("build").stderr
    lab.configure(SET)
    assert "needs lab/poses.py, which is neither beside" in lab.cli("allow").stderr
    assert f"Did you mean '{NAME}'?" in lab.cli("allow", "lab.poses:Owl").stderr


def test_nothing_is_imported_until_it_is_allowed_and_then_only_by_a_build(lab):
    Written(lab)
    write_code(lab.root)
    lab.configure(SET)

    def look():
        for words in ("status", "settings", "build --dry-run", "allow --dry-run", "findings"):
            lab.cli(*words.split())
        lab.cli("inspect", lab.raw, "--config", lab.home.config_file)
        scan(Inventory.of(lab.home), SETS, Cursor(), lambda partition: False)
        with serving(lab) as server:
            server.get("sets"), server.get("set", name="s")
            seen = server.get("set_form", name="s")["seen"]
            assert server.post("chosen", name="s", seen=seen)["count"]
            assert "conflicts" in server.post("conflicts", name="s", seen=seen)
            refusal = server.post("save", name="t", changes={"transforms": [NAME]})
        assert "transforms" in refusal["error"]
        assert not (lab.root / "imported").exists()

    refused = lab.cli("build", "training_set")
    assert refused.exit_code == 1 and f"run `robo-assets allow {NAME}`" in refused.stderr
    look()
    lab.cli("allow", NAME)
    assert list(allowances_folder().iterdir()) and lab.status()["training_set/s"] == "missing"
    look()
    assert lab.build("training_set").outcomes["training_set/s"] == "built"
    lab.configure(SET.replace("Own", "Other"))
    assert lab.build("training_set").found("transform_not_allowed")
    lab.configure(SET)
    assert "no longer allowed" in lab.cli("allow", "--revoke").stdout
    assert lab.build("training_set").found("transform_not_allowed")


def test_neither_a_copy_nor_code_that_lands_on_an_allowed_folder_runs(lab, tmp_path, monkeypatch):
    write_code(lab.root)
    lab.configure(SET)
    poses = lab.root / "lab/poses.py"

    def refusal(home=lab):
        try:
            code_of_home(home.home, NAME)
        except BadInput as refused:
            return refused.finding.message

    lab.cli("allow")
    assert not refusal() and "not allowed" in refusal(lab.copy_to(Lab(tmp_path / "copy")))
    for name in ("lab/poses.py", "lab/fast.so", "lab/old.pyc", "numpy.py"):
        with (lab.root / name).open("a") as file:
            file.write("#")
        assert f"changed since you allowed it to run, in {name}." in refusal()
        assert f"{name} (new or changed)" in lab.cli("allow").stdout and not refusal()

    lab.cli("allow", "--editing")
    poses.write_text("# unpacked")
    os.utime(poses, (1e9, 1e9))
    assert refusal()
    poses.write_text("# edited")
    assert not refusal()
    tomorrow = time.time() + 24 * 3600
    monkeypatch.setattr(allowances, "time", SimpleNamespace(time=lambda: tomorrow))
    assert not refusal()
    poses.write_text("# pulled")
    assert "--editing" in refusal()


def test_a_changed_data_file_makes_the_set_stale_however_it_is_read(lab, tmp_path, monkeypatch):
    sample = Written(lab, lengths=(6,)).sample
    monkeypatch.setenv("GAIN", str(tmp_path / "gain.txt"))
    (lab.root / "robots").mkdir()
    (lab.root / "lab").mkdir()
    # pyarrow opens files as a URDF's parser does, unseen by Python.
    head = """, os, pathlib, tempfile, pyarrow
HERE = pathlib.Path(__file__).parent
GAIN = float(open(os.environ["GAIN"]).read())
def unseen(path):
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
        open(file.name).close(), (HERE / "count").write_text(folder)
    return float(pyarrow.OSFile(str(path)).read())"""
    factor = 'unseen(HERE / "xa"[1:]) * unseen(HERE.parent / "robots" / f"{1 + 1}.urdf")'
    files = [tmp_path / "gain.txt", lab.root / "lab/a", lab.root / "robots/2.urdf"]
    for file in files:
        file.write_text("1")
    allowed(lab, f'{{"observation.twice": GAIN * {factor} * state}}', head=head)
    lab.build("training_set")
    for count, file in enumerate(files, 1):
        assert lab.status()["training_set/s"] == "fresh"
        file.write_text("2")
        assert f"{file.name} of {NAME} changed" in lab.cli("status").stdout
        assert runs(lab.build("training_set")) == 1
        np.testing.assert_array_equal(read(lab), 2**count * sample.state(0))


def test_only_the_config_can_name_even_an_allowed_transform(lab):
    dataset, sets = Written(lab), {"sets": {"s": {"transforms": [NAME]}}}
    allowed(lab)
    lab.configure('[sets.s]\nexport = ["zarr"]')
    dataset.edit_info(transforms=[NAME], **sets)
    lab.build("training_set", overrides=sets)  # as from the Launchpad

    *_, entry = manifests.entries(lab.home, "training_set")
    stored = manifests.read(entry.path, dict)
    entry.path.write_bytes(manifests.encode(stored | {"overrides": sets}))
    conversions = {"format_version": 2, "variants": {"sets": {"other": sets}}}
    (lab.home.records / "conversions.json").write_text(json.dumps(conversions))
    lab.build("training_set", force=True, reset_overrides=False)

    path = lab.out / "sets/s/index.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"transforms": [NAME]}))
    assert STATE in RobotDataset.open(path.parent, chunk_size=1)[0]
    assert not (lab.root / "imported").exists()


def test_an_export_runs_its_config_files_transform_and_a_download_of_it_does_not(lab, tmp_path):
    sample, project, out = Written(lab).sample, tmp_path / "project", tmp_path / "export"
    write_code(project)
    (config := project / "export.toml").write_text(SET)
    command = ["export", lab.raw, "--to", "lerobot_v3", "--out-dir", out, "--config", config]
    refused = lab.cli(*command, home=False)
    assert f"`robo-assets allow {NAME} --config {config}`" in refused.stderr
    assert refused.exit_code == 1 and not out.exists() and not (project / "imported").exists()
    lab.cli("allow", "--editing", "--config", config, home=False)
    assert lab.cli(*command, home=False).exit_code == 0
    np.testing.assert_array_equal(Exported(out).column("observation.twice", 1), 2 * sample.state(1))
    write_code(project, '{"observation.twice": 4 * state}')
    assert lab.cli("build", "--home", out).exit_code == 0
    np.testing.assert_array_equal(Exported(out).column("observation.twice", 1), 4 * sample.state(1))

    (project / "imported").unlink()
    download = shutil.copytree(out, tmp_path / "download")
    write_code(download / ".robo-assets")
    assert "not allowed to run" in lab.cli("build", "--force", "--home", download).stderr
    assert "stored settings never run code" in lab.cli("allow", "--home", download).stderr
    lab.cli("allow", "--revoke", "--config", config, home=False)
    assert "not allowed to run" in lab.cli("build", "--force", "--home", out).stderr
    assert not list(tmp_path.rglob("imported"))


def test_groots_slices_of_a_replaced_state_are_left_out_and_the_card_says_so(lab):
    Written(lab)
    slices = {"arm": {"start": 0, "end": 5}, "hand": {"start": 5, "end": 6}}
    modality = json.dumps({"state": slices, "action": slices})
    (lab.raw / "lerobot/ada/blocks/meta/modality.json").write_text(modality)
    allowed(lab, '{"observation.state": state[:, :3]}', 'export = ["lerobot_v21"]')
    lab.build("lerobot_v21")
    exported = Exported(lab.out / "lerobot_v21/s")
    written = exported.json("meta/modality.json")
    assert [(one["start"], one["end"]) for one in written["state"].values()] == [(0, 3)]
    assert list(written["action"]) == ["arm", "hand"]
    assert "modality.json's state" in (lab.out / "lerobot_v21/s/README.md").read_text()
