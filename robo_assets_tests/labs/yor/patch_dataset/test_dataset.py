import shutil
import subprocess
import sys
import tracemalloc

import numpy as np

from robo_assets.build.planning.inventory import Inventory
from robo_assets.labs.yor.layout import CAMERAS, EPISODE_FILES
from robo_assets.labs.yor.patch_dataset.convert import assemble_episode, convert_camera
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.pipelines import YOR
from robo_assets.samples.scene import read_number
from robo_assets.samples.yor import ACTION_COLUMNS, SampleEpisode, write_sample
from robo_assets_tests.lab import tree
from robo_assets_tests.yor_recordings import ASSET, Dataset, set_column

FOLD = f"{ASSET}/fold"


def test_dataset_holds_each_kept_ticks_frames_and_action(lab, add, dataset):
    add("ep_2", ticks=13)
    add("ep_10", ticks=7, seed=1)
    assert lab.build(ASSET).findings == []
    built = dataset()
    assert built.meta == {
        "action_columns": ACTION_COLUMNS,
        "action_dim": 58,
        "views": 3,
        "view_names": ["odin", "wrist_left", "wrist_right"],
        "img_size": 56,
        "stride": 3,
        "episodes": ["ep_10", "ep_2"],
        "seq_lengths": [3, 5],
    }
    assert built.lengths == [3, 5]
    assert built.observations[1].numpy().dtype == np.uint8
    assert built.observations[1].shape == (5, 3, 56, 56, 3)
    assert built.shown(1, 0) == built.shown(1, 1) == [0, 3, 6, 9, 12]
    assert built.shown(1, 2) == [0, 2, 5, 8, 11]
    expected = np.zeros((2, 5, 58), np.float32)
    expected[0, :3] = SampleEpisode(ticks=7, seed=1).actions()[::3]
    expected[1] = SampleEpisode(ticks=13).actions()[::3]
    np.testing.assert_allclose(built.actions.numpy(), expected, atol=1e-6, strict=True)


def test_lineage_names_the_frame_in_each_picture_and_all_six_files(lab, add, dataset):
    set_column(add() / "robot_data.csv", "frame_idx", {3: 4, 6: 5})
    lab.build(ASSET)
    assert dataset().shown(0, 0) == [0, 4, 5, 9, 12]
    for view, camera in enumerate(CAMERAS):
        rows = lab.sql(
            "SELECT source_path, source_frame FROM frame_lineage WHERE stream = ? "
            "ORDER BY output_frame",
            camera.view,
        )
        video = f"raw/yor/fold/ep_1/{camera.video}"
        assert rows == [(video, number) for number in dataset().shown(0, view)]
    behind = lab.sql("SELECT source_path FROM lineage WHERE output_path LIKE '%episode_00000.pth'")
    assert sorted(behind) == sorted((f"raw/yor/fold/ep_1/{name}",) for name in EPISODE_FILES)


def test_new_episode_decodes_only_itself_though_it_renumbers_the_rest(lab, add, dataset):
    add("ep_2")
    lab.build(ASSET)
    add("ep_1", ticks=7, seed=1)
    built = lab.build(ASSET)
    assert {call.job.episode.name for call in built.calls} == {"ep_1"}
    assert built.found("renumbered")
    assert dataset().lengths == [3, 5]
    incremental = tree(lab.out)
    lab.build(ASSET, force=True)
    assert tree(lab.out) == incremental


def test_renamed_and_copied_episodes_are_not_decoded_again(lab, add, dataset):
    episode = add()
    set_column(episode / "robot_data.csv", "frame_idx", {3: 3.5})
    lab.build(ASSET)
    shutil.copytree(episode, episode.with_name("ep_3"))
    episode.rename(episode.with_name("ep_2"))
    built = lab.build(ASSET)
    assert built.calls == []
    assert dataset().meta["episodes"] == ["ep_2", "ep_3"]
    logs = [found.path for found in built.found("frame_number_fraction")]
    assert logs == [f"raw/yor/fold/ep_{n}/robot_data.csv" for n in (2, 3)]


def test_append_beside_a_quarantined_episode_is_not_held_but_mending_it_is(lab, add):
    broken = add("ep_1") / "odin.mp4"
    whole = broken.read_bytes()
    broken.write_bytes(whole[:100])
    add("ep_2", seed=1)
    lab.build(ASSET)
    add("ep_3", ticks=7, seed=1)
    assert lab.status()[FOLD] == "stale"
    broken.write_bytes(whole)
    assert lab.status()[FOLD] == "held"


def test_excluded_episode_leaves_the_dataset_even_if_broken(lab, add, dataset):
    (add("ep_1") / "odin.mp4").unlink()
    add("ep_2", seed=1)
    add("ep_3", ticks=7, seed=1)
    lab.home.exclusions_file.write_text("episode_id,reason\nyor/fold/ep_1,a\nyor/fold/ep_2,b\n")
    assert lab.build(ASSET).findings == []
    assert dataset().meta["episodes"] == ["ep_3"]
    episodes = lab.manifest(ASSET, "fold").episodes
    assert [(one.status, one.reason, one.num_frames) for one in episodes] == [
        ("excluded", "a", None),
        ("excluded", "b", None),
        ("ok", None, 7),
    ]


def test_task_setting_reads_and_writes_the_scripts_own_folders(lab, add):
    add()
    lab.configure('[yor]\nimg_size = 56\ntask = "mine"\nraw = "raw/yor/fold"\nout = "set"\n')
    assert lab.build(ASSET).outcomes == {f"{ASSET}/mine": "built"}
    assert Dataset.at(lab.root / "set").shown(0, 0) == [0, 3, 6, 9, 12]


def test_pictures_show_the_three_views(lab, add):
    add()
    lab.build(ASSET)
    scope = Inventory.of(lab.home).scope(ASSET, "")
    pictures = YOR.recipes[0].pictures(scope, lab.manifest(ASSET, "fold"))
    assert list(map(read_number, pictures)) == [6, 6, 5]


def test_sample_has_two_tasks_and_just_one_thing_wrong(lab):
    write_sample(lab.raw / "yor")
    built = lab.build(ASSET)
    assert list(built.outcomes.values()) == ["built", "built"]
    wrong = [(found.rule, found.path) for found in built.findings if found.severity != "info"]
    assert wrong == [("frames_mismatch", "raw/yor/fold_towel/ep_0002/odin.mp4")]


def test_memory_does_not_hold_an_episodes_pictures(recorded, tmp_path):
    settings = YorSettings(stride=1, img_size=224)

    def peak(episode):
        tracemalloc.start()
        cameras = [convert_camera(episode, camera, settings, None, tmp_path) for camera in CAMERAS]
        assemble_episode(episode, cameras, settings, None, tmp_path)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    short, long = recorded(7, 1), recorded(70, 0)
    peak(short)  # pays for the imports
    assert peak(long) - peak(short) < 2 * 224 * 224 * 3


def test_recipe_loads_no_heavy_library():
    check = "import sys, robo_assets.pipelines; print({'numpy', 'av', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_odd_names_serve_for_a_task_and_an_episode(lab, add, dataset):
    name, task = "ep_ 'a' [1] * é", '折り "x", 50%' + "n" * 200
    add(name, task=task)
    assert lab.build(ASSET).findings == []
    assert dataset(task).meta["episodes"] == [name]
    assert list(lab.status().values()) == ["fresh"]
