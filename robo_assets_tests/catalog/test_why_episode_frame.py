"""`why --episode --frame`, against what the outputs themselves hold."""

import shutil

import av
import pyarrow.parquet as pq
import pytest

from robo_assets import RobotDataset
from robo_assets.samples.scene import read_number
from robo_assets_tests.catalog.conftest import Asking
from robo_assets_tests.lerobot_datasets import write_episodes

CAMERA = "observation.images.image"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    lab = Asking.create(tmp_path_factory.mktemp("exported") / "home")
    write_episodes(lab.raw / "lerobot/my pick", (4, 5, 6, 7, 8, 9))
    lab.configure('[sets.mine]\nexport = ["lerobot_v3", "lerobot_v21"]\nvalidation_share = 0.5\n')
    lab.build("lerobot_episodes")
    lab.do("edit", "--query", "FROM episodes", "--keep", "1:")
    lab.build()
    lab.do("snapshot", "create", "paper")
    return lab


def number_at(path, frame):
    with av.open(path) as video:
        return [read_number(one.to_ndarray(format="rgb24")) for one in video.decode()][frame]


@pytest.mark.parametrize("name", ["lerobot_v3/mine", "lerobot_v21/mine_validation"])
def test_each_episode_of_an_export_leads_to_its_own_raw_frame(exported, name):
    folder = exported.out / name
    rows = [row for row in pq.read_table(folder / "data").to_pylist() if row["frame_index"] == 2]
    assert 1 < len(rows) < 6
    for row in rows:
        words = "--episode", row["episode_index"], "--frame", 2
        found = {one["stream"]: one for one in exported.rows("why", folder, *words)}
        action, picture = found["action"], found[CAMERA]
        raw = pq.read_table(exported.root / action["source_path"])
        assert (action["source_frame"], raw["action"][3].as_py()) == (3, row["action"])
        shown = number_at(exported.root / picture["output_path"], picture["output_frame"])
        assert shown == number_at(exported.root / picture["source_path"], 3)
        assert exported.rows("why", picture["output_path"], *words) == [picture]


def test_a_snapshot_a_copy_and_a_data_file_give_the_same_answer(exported, tmp_path):
    words = "--episode", 1, "--frame-index", 3, "--stream", "action"
    [row] = exported.rows("why", "out/lerobot_v3/mine", *words)
    copy = shutil.copytree(exported.out / "lerobot_v3/mine", tmp_path / "copy")
    for place in (exported.root / "snapshots/paper/lerobot_v3/mine", copy, row["output_path"]):
        assert exported.rows("why", place, *words) == [row]
    next((copy / "data").rglob("*.parquet")).write_bytes(b"other rows")
    assert "is not the folder of an export" in exported.refusal("why", copy, *words)


def test_a_set_counts_as_its_loader_does(exported):
    dataset = RobotDataset.open(exported.out / "sets/mine", episode_ends=True)
    sample = dataset[len(dataset) - 1]
    words = "--episode", int(sample["episode_index"]), "--frame", int(sample["frame_index"])
    [row] = exported.rows("why", "out/sets/mine", *words, "--stream", "action")
    raw = pq.read_table(exported.root / row["source_path"])["action"]
    assert raw[row["source_frame"]].as_py() == sample["action"][0].tolist()


def test_a_patch_policy_dataset_numbers_its_episodes_by_their_files(folding):
    rows = folding.rows("why", "out/yor_patch_dataset/fold", "--episode", 1, "--frame", 1)
    assert rows == folding.rows("why", folding.episode_file(1), "--frame", 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("out/lerobot_v3/mine --episode 6", "so no episode 6"),
        ("out/lerobot_v3/mine --episode 0 --frame 8", "so no frame 8"),
        ("out/lerobot_v3/mine --episode -1", "so no episode -1"),
        ("out/lerobot_v3/mine --frame-index 1", "needs --episode"),
        ("out/lerobot_v21/mine/data/chunk-000/episode_000000.parquet --episode 1", "not hold"),
        ("out/so100_index/all --episode 0", "names no one episode"),
    ],
)
def test_what_names_no_frame_is_refused(exported, words, cause):
    assert cause in exported.refusal("why", *words.split())
