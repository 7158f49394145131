import h5py
import numpy as np
import pytest

from robo_assets.samples import hdf5 as samples
from robo_assets_tests.episode_tables import numbers, signals, table_episodes

ASSET = "hdf5_episodes"


def errors(built):
    return [finding for finding in built.findings if finding.severity == "error"]


def put(name, value):
    def change(group):
        new = value(group[name][()]) if callable(value) else value
        del group[name]
        if new is not None:
            group[name] = new

    return change


def test_each_bad_file_is_quarantined_with_its_own_reason(lab):
    folder = lab.raw / "hdf5/x"
    good = samples.write_aloha(folder / "good.hdf5", cameras=["top"])
    (folder / "cut.hdf5").write_bytes(good.read_bytes()[:5000])
    (folder / "empty.hdf5").touch()
    (folder / "text.h5").write_text("hello")
    (folder / "pointer.h5").write_text("version https://git-lfs.github.com/spec/v1\n")
    (folder / "link.h5").symlink_to("nowhere")
    with h5py.File(folder / "weights.h5", "w") as file:
        file["layer"] = [1]
    with h5py.File(folder / "none.h5", "w") as file:
        file.create_group("data")
    assert {finding.episode_id: finding.rule for finding in errors(lab.build())} == {
        "hdf5/x/cut.hdf5": "hdf5_truncated",
        "hdf5/x/empty.hdf5": "file_empty",
        "hdf5/x/text.h5": "hdf5_damaged",
        "hdf5/x/pointer.h5": "lfs_pointer",
        "hdf5/x/link.h5": "broken_link",
        "hdf5/x/weights.h5": "hdf5_layout_unknown",
        "hdf5/x/none.h5": "not_demos",
    }
    assert list(table_episodes(lab, ASSET)) == ["hdf5/x/good.hdf5"]
    assert lab.sql("SELECT count(*) FROM episodes WHERE status = 'quarantined'") == [(7,)]


@pytest.mark.parametrize(
    ("change", "rule", "cause"),
    [
        (put("actions", None), "demo_without_actions", "no numeric `actions`"),
        (put("actions", np.zeros((0, 7))), "demo_without_actions", "empty"),
        (put("actions", lambda rows: rows * 1e300), "not_finite", "first at step 0"),
        (put("obs/robot0_eef_pos", lambda rows: rows[:9]), "rows_missing", "9 rows of obs/robot0"),
        (put("actions", h5py.ExternalLink("other.h5", "a")), "hdf5_not_contained", "another file"),
    ],
)
def test_a_bad_demo_costs_only_itself(lab, change, rule, cause):
    with h5py.File(samples.write_robomimic(lab.raw / "hdf5/lift.hdf5"), "a") as file:
        change(file["data/demo_0"])
    [finding] = errors(lab.build())
    assert (finding.rule, finding.path) == (rule, "raw/hdf5/lift.hdf5")
    assert finding.cause.startswith("demo_0: ") and cause in finding.cause
    assert list(table_episodes(lab, ASSET)) == ["hdf5/lift.hdf5#demo_1"]


def blank_from(column):
    def change(rows):
        rows[5, column:] = 0
        return rows

    return change


@pytest.mark.parametrize(
    ("jpeg", "value", "rule", "cause"),
    [
        (False, lambda rows: rows[:9], "rows_missing", "12 actions, but 9 rows"),
        (False, lambda rows: rows[..., :2], "camera_unusable", "(12, 96, 128, 2)"),
        (False, h5py.SoftLink("/nowhere"), "camera_unusable", "no array"),
        (False, h5py.ExternalLink("other.h5", "a"), "hdf5_not_contained", "another file"),
        (True, blank_from(0), "image_unreadable", "Frame 5 of observations/images/top holds no"),
        (True, blank_from(1500), "image_unreadable", "cut off"),
    ],
)
def test_a_bad_camera_leaves_the_others_to_a_set(lab, jpeg, value, rule, cause):
    path = samples.write_aloha(lab.raw / "hdf5/x/0.h5", cameras=["top", "wrist"], jpeg=jpeg)
    with h5py.File(path, "a") as file:
        put("observations/images/top", value)(file)
    [finding] = errors(lab.build())
    assert (finding.rule, finding.camera) == (rule, "top") and cause in finding.cause
    assert lab.sql("SELECT status FROM episodes") == [("quarantined",)]
    [episode] = table_episodes(lab, ASSET).values()
    assert episode.broken_cameras == {"top": finding.cause}
    assert [(t.name, numbers(t)) for t in episode.cameras] == [("wrist", list(range(12)))]


def test_a_damaged_chunk_breaks_only_its_camera(lab):
    path = samples.write_robomimic(lab.raw / "hdf5/lift.hdf5")
    with h5py.File(path) as file:
        chunk = file["data/demo_1/obs/agentview_image"].id.get_chunk_info(2)
    with open(path, "r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))
    [finding] = errors(lab.build())
    assert (finding.rule, finding.camera) == ("hdf5_damaged", "agentview")
    assert [len(episode.cameras) for episode in table_episodes(lab, ASSET).values()] == [2, 1]


def test_surplus_rows_a_column_of_nan_and_a_tiny_grid_keep_the_episode(lab):
    with h5py.File(samples.write_aloha(lab.raw / "hdf5/x/0.h5", cameras=["top"]), "a") as file:
        put("action", lambda rows: rows[:11])(file)
        put("observations/effort", lambda rows: rows * np.nan)(file)
        file["observations/images/top_depth"] = np.zeros((12, 4, 4), np.uint16)
    built = lab.build()
    assert not errors(built) and built.found("signal_lengths_differ")
    [episode] = table_episodes(lab, ASSET).values()
    assert np.isnan(signals(episode)["observation.effort"]).all()
    assert episode.signals["extra.observations.images.top_depth"].shape == (4, 4)
    assert {len(rows) for rows in signals(episode).values()} == {11}
    assert numbers(episode.cameras[0]) == list(range(11))


def test_a_misspelt_state_lists_what_there_is(lab):
    samples.write_libero(lab.raw / "hdf5/bowl.hdf5", demos=[0])
    lab.configure('[hdf5.files."*"]\nstate = ["obs/joints"]')
    [finding] = errors(lab.build())
    assert "no numeric obs/joints" in finding.cause and "joint_states" in finding.cause
