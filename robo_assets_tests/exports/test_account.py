"""All that was recorded reaches each export, or is named with its reason."""

import json
import shutil
from dataclasses import dataclass

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robo_assets import RobotDataset
from robo_assets.episode import left_out
from robo_assets.pipelines import registered_exports
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests.accounted import STEPS, add_column, add_fields, aloha, printed, robomimic
from robo_assets_tests.exported import FORMATS, export
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written

DTYPES = ["float32", "float64", "int8", "uint16", "int64", "bool", "str"]
NAMES = ["action_base", "observation_mask", "force", "index_2", "image_time", "wé [x]", "a.b"]
FATES = {
    "kept": None,
    "ignored": left_out.IGNORED,
    "in one episode": left_out.NOT_SHARED,
    "private": left_out.PRIVATE_PATH,
}


@dataclass
class Extra:
    name: str
    dtype: str
    shape: tuple
    fate: str

    def values(self, episode):
        if self.fate == "private":
            return np.array([f"/home/ada/run/{step}.png" for step in range(STEPS)])
        if self.dtype == "str":
            return np.array([f"phase {step // 4} of {episode}" for step in range(STEPS)])
        numbers = np.random.default_rng(episode).uniform(1, 100, (STEPS, *self.shape))
        if self.dtype == "int64":
            return numbers.astype(np.int64) + 1_750_000_000_000_000_001
        return numbers > 50 if self.dtype == "bool" else numbers.astype(self.dtype)

    def is_in(self, episode):
        return episode == 0 or self.fate != "in one episode"


extras = st.lists(
    st.builds(
        Extra,
        st.sampled_from(NAMES),
        st.sampled_from(DTYPES),
        st.sampled_from([(), (3,), (2, 3), (2, 1, 2)]),
        st.sampled_from(["kept", *FATES]),
    ),
    min_size=3,
    max_size=6,
    unique_by=lambda extra: extra.name,
)
fields = st.fixed_dictionaries(
    {"folder": st.just("C:\\Users\\ada")},
    optional={
        "operator": st.sampled_from(["ada", "/camera/color"]),
        "grade": st.integers(0, 5),
        "weights": st.just([0.5, 1.5]),
    },
)


def write_hdf5(lab, opened, group, extras, fields):
    for episode in range(2):
        with opened(lab, f"set/{episode}.hdf5", seed=episode) as file:
            file[group].attrs.update(fields)
            for extra in (extra for extra in extras if extra.is_in(episode)):
                values = extra.values(episode)
                file[group][extra.name] = (
                    np.char.encode(values) if values.dtype.kind == "U" else values
                )
    return "hdf5", "extra."


def write_lerobot(lab, version, extras, fields):
    for episode in range(2):
        written = Written(lab, f"set/{episode}", lengths=(STEPS,), seed=episode, version=version)
        add_fields(written, **fields)
        for extra in (extra for extra in extras if extra.is_in(episode)):
            values = extra.values(episode)
            rows = list(values) if values.ndim < 3 else values.tolist()
            add_column(written, extra.name, lambda *_, rows=rows: rows)
    return "lerobot", ""


WRITERS = {
    "aloha": lambda lab, *more: write_hdf5(lab, aloha, "/", *more),
    "robomimic": lambda lab, *more: write_hdf5(lab, robomimic, "data/demo_0", *more),
    "v2.1": lambda lab, *more: write_lerobot(lab, "v2.1", *more),
    "v3.0": lambda lab, *more: write_lerobot(lab, "v3.0", *more),
}


READ_BACK = ["rlds", "zarr"]


def test_the_properties_cover_every_export():
    assert {*FORMATS, *READ_BACK} == set(registered_exports())


@pytest.mark.parametrize(("layout", "name"), [("aloha", "rlds"), ("v3.0", "zarr")])
@settings(max_examples=3)
@given(extras=extras, fields=fields)
def test_each_stream_and_field_is_read_back_as_it_was_or_named(
    tmp_path_factory, layout, name, extras, fields
):
    lab, back = (Lab.create(tmp_path_factory.mktemp("account") / "home") for _ in range(2))
    source, prefix = WRITERS[layout](lab, extras, fields)
    ignored = json.dumps([extra.name for extra in extras if extra.fate == "ignored"])
    lab.configure(
        f'[sets.s]\nexport = ["{name}"]\ntask = "fold"\nrecorded_fps = 50\n'
        f'[{source}.files."*"]\nignore = {ignored}'
    )
    lab.build(name)
    card = (lab.out / name / "s/README.md").read_text().replace("\\", "").splitlines()
    shutil.copytree(lab.out / name / "s", back.raw / name / "s")
    [exported] = export(back, formats=["lerobot_v3"])
    for extra in extras:
        key = prefix + extra.name
        if reason := FATES[extra.fate]:
            assert any(extra.name in line and reason in line for line in card)
            assert key not in exported.info["features"]
        else:
            values = np.concatenate([extra.values(0), extra.values(1)])
            assert exported.column(key) == values.tolist()
    for entry in exported.entries:
        assert entry.items() >= {key: fields[key] for key in fields.keys() - {"folder"}}.items()
        assert "folder" not in entry


@pytest.mark.parametrize("layout", WRITERS)
@settings(max_examples=4)
@given(extras=extras, fields=fields)
def test_each_stream_and_field_is_exported_as_it_was_or_named(
    tmp_path_factory, layout, extras, fields
):
    lab = Lab.create(tmp_path_factory.mktemp("account") / "home")
    source, prefix = WRITERS[layout](lab, extras, fields)
    ignored = [extra.name for extra in extras if extra.fate == "ignored"]
    config = (
        f'task = "fold"\nrecorded_fps = 50\n[{source}.files."*"]\nignore = {json.dumps(ignored)}'
    )
    for exported in export(lab, config):
        features = exported.info["features"]
        reasons = {extra.name: FATES[extra.fate] for extra in extras} | {"folder": FATES["private"]}
        for name, reason in reasons.items():
            for text in (printed(lab), exported.card):
                lines = [line for line in text.splitlines() if name in line]
                assert not reason or any(reason in line for line in lines), (name, text)
            assert (prefix + name in features) == (not reason)
        for extra in (extra for extra in extras if extra.fate == "kept"):
            key, values = prefix + extra.name, np.concatenate([extra.values(0), extra.values(1)])
            assert exported.column(key) == values.tolist()
            assert features[key]["shape"] == list(values.shape[1:] or [1])
            if source == "hdf5" or values.ndim < 3:  # nested lists of Python's have no small types
                assert features[key]["dtype"] == extra.dtype.replace("str", "string")
        for entry in exported.entries:
            assert entry.items() >= {key: fields[key] for key in fields.keys() - {"folder"}}.items()
            assert "folder" not in entry


def test_no_array_of_unknown_meaning_becomes_a_policys_input_or_output(lab):
    with aloha(lab) as file:
        file["action_base"] = file["observations/tactile"] = np.ones((STEPS, 2, 2), "f4")
        file["timestamp"] = 1e9 + np.arange(STEPS) / 50
    [exported] = export(lab, 'task = "fold"', ["lerobot_v3"])
    features = exported.info["features"]
    assert {key for key in features if key.startswith(("observation", "action"))} == {
        "action",
        *(f"observation.{key}" for key in ("state", "velocity", "effort", "images.cam_high")),
    }
    assert exported.column("extra.timestamp")[1] == 1e9 + 0.02
    assert np.shape(exported.json("meta/stats.json")["extra.action_base"]["mean"]) == (2, 2)
    sample = RobotDataset.open(lab.out / "sets/s", chunk_size=1)[0]
    assert sample["extra.observations.tactile"].shape == (2, 2)


def test_rewards_are_kept_and_next_obs_only_where_it_is_no_duplicate(lab):
    with robomimic(lab) as file:
        demo = file["data/demo_0"]
        for key in ("robot0_eef_pos", "agentview_image"):
            demo[f"next_obs/{key}"] = np.roll(demo[f"obs/{key}"], -1, axis=0)
        demo["next_obs/robot0_eef_pos"][-1] = [0.5, 0.25, 2]
        demo["next_obs/robot0_eef_quat"] = demo["obs/robot0_eef_quat"][:] + 1
    [exported] = export(lab, formats=["lerobot_v3"])
    assert exported.column("next.reward") == exported.column("next.done") == [0] * 11 + [1]
    assert [key for key in exported.info["features"] if "next_obs" in key] == [
        "extra.next_obs.robot0_eef_quat"
    ]
    assert f"next_obs/robot0_eef_pos, num_samples: {left_out.DUPLICATE}" in exported.card
    assert exported.entries[0]["source.final/next_obs/robot0_eef_pos"] == [0.5, 0.25, 2]
    assert f"next_obs/agentview_image: {left_out.NEXT_OBSERVATION}" in exported.card
    assert (
        exported.entries[0]["mask"] == ["valid"]
        and "control_freq" in exported.entries[0]["env_args"]
    )


def test_what_no_column_can_hold_is_a_field_or_is_named(lab):
    with aloha(lab) as file:
        file["intrinsics"], file["audio"] = np.eye(3), np.ones(48_000, "i2")
        file["events"] = np.zeros(STEPS, [("code", "i4"), ("level", "f4")])
        file["observations/qpos"].attrs["unit"] = "rad"
    [exported] = export(lab, 'task = "fold"', ["lerobot_v21"])
    assert exported.entries[0]["intrinsics"] == np.eye(3).tolist()
    assert exported.entries[0]["observations/qpos/unit"] == "rad"
    assert f"audio: {left_out.NOT_BY_STEP}" in exported.card
    assert f"events: {left_out.UNFIT_TYPE}" in exported.card
    assert len(lab.built.found("columns_left_out")) == 2
    export(lab, 'task = "fold"\nignore = ["audio", "events", "observation.eff*", "typo"]')
    assert f"{left_out.IGNORED}: audio, events, observations/effort" in printed(lab)
    assert not lab.built.found("columns_left_out")
    assert "'typo' matches no column" in lab.built.found("glob_unmatched")[0].cause


def test_fields_of_several_types_become_json_and_the_card_says_so(lab):
    for name, note in (("a", "good"), ("b", 3)):
        add_fields(Written(lab, name, seed=len(str(note))), note=note)
    v3, v21 = export(lab)
    assert [entry["note"] for entry in v3.entries] == ['"good"', '"good"', "3", "3"]
    assert [entry["note"] for entry in v21.entries] == ["good", "good", 3, 3]
    assert "note: as JSON text" in v3.card


def test_a_yor_log_keeps_its_further_columns(lab):
    folder = lab.raw / "yor/fold/ep_0001"
    SampleEpisode().write(folder)
    header, *rows = (log := folder / "robot_data.csv").read_text().splitlines()
    rows = [f"{row},{2**60 + at},{at / 4 or ''},lap {at}" for at, row in enumerate(rows)]
    log.write_text("\n".join([f"{header},stamp,volts,note", *rows, ""]))
    [exported] = export(lab, formats=["lerobot_v3"])
    assert [exported.column(f"extra.{name}")[1] for name in ("stamp", "volts", "note")] == [
        2**60 + 1,
        0.25,
        "lap 1",
    ]
    assert np.isnan(exported.column("extra.volts")[0])


def test_real_isaac_lab_demos_are_accounted_for(lab, shared):
    shutil.copytree(
        shared / "real/hdf5/isaac_stack", lab.raw / "hdf5/stack", copy_function=shutil.copyfile
    )
    [exported] = export(lab, "recorded_fps = 20\ncameras = {}", ["lerobot_v3"])
    with h5py.File(lab.raw / "hdf5/stack/generated_dataset_small.hdf5") as file:
        names = []
        file["data/demo_0"].visit(names.append)
        arrays = {
            name: node[()] for name in names if hasattr(node := file["data/demo_0"][name], "shape")
        }
    keys = {"actions": "action", "obs/joint_pos": "observation.state"}
    for name, values in arrays.items():
        key = keys.get(name, f"extra.{name.replace('/', '.')}")
        kept = exported.entries[0][name] if len(values) == 1 else exported.column(key, 0)
        assert kept == values.tolist(), name
    assert len(arrays) == 30 and "16 episodes: marked as failed" in exported.card
