import json
import os
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from robo_assets import RobotDataset, SO100Dataset
from robo_assets.exports.frame_cache.jobs import WriteFrames
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.loaders import CacheWarning, SampleError
from robo_assets.samples.hdf5 import write_robomimic
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.lerobot_datasets import set_column
from robo_assets_tests.loaders.sets import SIZE, all_shown, number_in, write
from robo_assets_tests.videos import overwrite, packet_spans, stream_copy

pytestmark = pytest.mark.filterwarnings("error::robo_assets.loaders.CacheWarning")

TWO = SampleDataset(lengths=(6, 5), gop=4)
LOSSLESS = '[sets.s]\ncache = "lossless"\n'
KINDS = {  # the config, the assets of the index and the cache, and their folders
    "general": (LOSSLESS, "training_set", "frame_cache", "sets/s", "frame_cache/s"),
    "so100": (
        SIZE + '[so100.sets.s]\ncache = "lossless"\n',
        "so100_index",
        "so100_frame_cache",
        "so100_index/s",
        "so100_index/s/frame_cache",
    ),
}


class CachedSet:
    def __init__(self, lab, kind="general", sample=TWO):
        self.lab, self.raw = lab, write(lab, sample)
        self.config, self.index_asset, self.asset, *folders = KINDS[kind]
        self.index, self.folder = (lab.out / folder for folder in folders)
        self._dataset = SO100Dataset if kind == "so100" else RobotDataset
        lab.configure(self.config)

    def build(self):
        """Gives the number of tracks that were decoded."""
        built = self.lab.build(self.asset)
        assert built.outcomes[f"{self.asset}/s"] in ("built", "fresh"), built.findings
        return sum(isinstance(call.job, WriteFrames) for call in built.calls)

    def open(self, folder=None, **options):
        options = {"episode_ends": True, "chunk_size": 3, "split": "all"} | options
        return self._dataset.open(folder or self.index, **options)

    def file_of(self, episode, camera=0):
        episodes = json.loads((self.folder / "cache.json").read_text())["episodes"]
        return self.folder / f"{episodes[f'lerobot/lab/set#{episode}'][1][camera][0]}.frames"


@pytest.fixture
def cached(lab):
    built = CachedSet(lab)
    assert built.build() == 4
    return built


def assert_same_samples(ours, theirs):
    assert ours.cache and not theirs.cache
    for sample, expected in zip(ours, theirs, strict=True):
        assert sample.keys() == expected.keys()
        for key, value in expected.items():
            if isinstance(value, torch.Tensor):
                assert sample[key].dtype == value.dtype and torch.equal(sample[key], value), key
            else:
                assert sample[key] == value


def assert_as_without_cache(folder, **options):
    options |= {"episode_ends": True, "chunk_size": 3}
    opened = (RobotDataset.open(folder, cache=cache, **options) for cache in (True, False))
    assert_same_samples(*opened)


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("mix") / "home")
    one = SampleDataset(cameras=("top",), lengths=(7, 6), noise=0.02)
    write(lab, replace(one, version="v2.0", codec="av1"), "av1")
    write(lab, replace(one, version="v3.0", gop=5, b_frames=2, seed=2), "packed")
    write(lab, replace(one, version="v3.0", storage="image", seed=4), "images")
    write(lab, replace(one, height=96, width=128, seed=6), "larger")
    for seed in range(2):
        SampleEpisode(ticks=9, height=48, width=48, seed=seed).write(lab.raw / f"yor/t/ep_{seed}")
    untimed = lab.raw / "yor/t/ep_1/odin.mp4"
    stream_copy(untimed.rename(lab.root / "timed.mp4"), untimed, format="h264")
    write_robomimic(lab.raw / "hdf5/lift.hdf5")
    lab.configure(
        """
        [sets.lerobot]
        where = "source = 'lerobot'"
        size = [48, 80]
        cache = "lossless"
        variants.lossy = { cache = "jpeg" }
        variants.slow = { fps = 15, convert = [{ scale = 2 }] }
        [sets.hdf5]
        where = "source = 'hdf5'"
        cache = "lossless"
        [sets.yor]
        where = "source = 'yor'"
        size = [30, 41]
        cache = "lossless"
        """
    )
    assert set(lab.build("frame_cache").outcomes.values()) == {"built"}
    assert lab.manifest("frame_cache", "yor").summary["episodes"] == 2
    return lab


@pytest.mark.parametrize("folder", ["sets/lerobot", "slow/sets/lerobot", "sets/yor", "sets/hdf5"])
@pytest.mark.parametrize("options", [{}, {"uint8": True, "observation_offsets": [-2, 0]}])
def test_lossless_gives_exactly_the_samples_of_the_raw_files(mix, folder, options):
    assert_as_without_cache(mix.out / folder, **options)


def test_jpeg_records_the_error_that_it_has(mix):
    lossy, exact = (
        RobotDataset.open(mix.out / "lossy/sets/lerobot", episode_ends=True, uint8=True, cache=on)
        for on in (True, False)
    )
    ours, theirs = ([s["observation.images.top"] for s in dataset] for dataset in (lossy, exact))
    assert [number_in(picture[..., 8:72]) for picture in ours] == [*range(13)] * 4
    errors = (torch.stack(ours).double() - torch.stack(theirs)).square().mean((1, 2, 3))
    overall, worst = (
        round(10 * np.log10(255**2 / float(e)), 1) for e in (errors.mean(), max(errors))
    )
    summary = mix.manifest("frame_cache", "lossy:lerobot").summary
    assert (summary["psnr_db"], summary["worst_frame_psnr_db"]) == (overall, worst)
    assert (lossy.cache.psnr_db.overall, lossy.cache.psnr_db.worst_frame) == (overall, worst)
    assert 30 < worst < overall


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_pickled_copy_reads_it_in_a_worker_and_keeps_no_file_open(cached):
    dataset = pickle.loads(pickle.dumps(cached.open(uint8=True)))
    [batch] = DataLoader(dataset, len(dataset), num_workers=1)
    assert list(map(number_in, batch[CAMERAS[1]])) == all_shown(dataset) == list(range(11))
    links = (os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd"))
    assert [link for link in links if link.startswith((str(cached.raw), str(cached.folder)))] == []


def test_further_columns_are_cached_in_their_types(lab):
    one = SampleDataset(lengths=(3,), cameras=())
    cached = CachedSet(lab, sample=one)
    info = json.loads((cached.raw / "meta/info.json").read_text())
    for name, dtype, values in [
        ("done", "bool", [False, False, True]),
        ("note", "string", [*"abc"]),
    ]:
        set_column(cached.raw / one.data_file(0), name, values)
        info["features"][name] = {"dtype": dtype, "shape": [1], "names": None}
    (cached.raw / "meta/info.json").write_text(json.dumps(info))
    lab.configure(LOSSLESS + "cameras = {}")
    cached.build()
    assert [sample["note"] for sample in cached.open()] == [*"abc"]
    assert_as_without_cache(cached.index)


@pytest.mark.parametrize("kind", KINDS)
def test_new_episode_in_a_packed_video_decodes_only_itself_and_curation_nothing(lab, kind):
    sample = replace(TWO, version="v3.0", lengths=(8, 4))
    cached = CachedSet(lab, kind, sample)
    lab.build(cached.index_asset)
    assert lab.cli("edit", "lerobot/lab/set#0", "--keep", "2:5", "--task", "Wave.").exit_code == 0
    assert cached.build() == 4
    assert all_shown(cached.open()) == [2, 3, 4, *range(8, 12)]
    assert_same_samples(cached.open(), cached.open(cache=False))
    assert lab.cli("edit", "lerobot/lab/set#0", "--undo").exit_code == 0
    assert cached.build() == 0
    assert lab.cli("exclude", "lerobot/lab/set#1", "--reason", "dropped").exit_code == 0
    assert cached.build() == 0
    write(lab, replace(sample, lengths=(8, 4, 3)))
    assert cached.build() == 2
    assert all_shown(cached.open()) == [*range(8), 12, 13, 14]
    assert len(list(cached.folder.glob("*.frames"))) == 4


def test_trim_idle_and_a_lower_rate_decode_nothing(cached):
    cached.lab.configure(LOSSLESS + "trim_idle = true\nfps = 15")
    assert cached.build() == 0
    assert all_shown(cached.open()) == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("kind", KINDS)
def test_asking_for_a_cache_leaves_the_set_fresh_and_a_dry_run_tells_its_size(lab, kind):
    cached = CachedSet(lab, kind)
    lab.configure(cached.config.replace('cache = "lossless"', ""))
    lab.build(cached.index_asset)
    before = tree(cached.index)
    assert cached.open().cache is None
    lab.configure(cached.config)
    assert lab.status()[f"{cached.index_asset}/s"] == "fresh"
    assert "Would write about 89." in lab.cli("build", cached.asset, "--dry-run").stdout
    with pytest.warns(CacheWarning, match=f"{cached.folder}: There is no frame cache.*build"):
        assert all_shown(cached.open()) == list(range(11))
    cached.build()
    assert tree(cached.index).items() >= before.items()


@pytest.mark.parametrize("kind", KINDS)
def test_other_footage_under_the_same_name_is_never_served_from_the_cache(lab, kind):
    cached = CachedSet(lab, kind)
    cached.build()
    other = replace(TWO, lengths=(20, 5))
    other_folder = other.write(lab.root / "other")
    for camera in TWO.cameras:
        shutil.copyfile(*(at / TWO.video_file(1, camera) for at in (other_folder, cached.raw)))
    with pytest.raises(SampleError, match="changed since it was indexed"):
        cached.open()[6]
    lab.build(cached.index_asset)
    with pytest.warns(CacheWarning, match="stale or incomplete for 1 of 2 episodes.*build"):
        assert all_shown(cached.open()) == [*range(6), *range(20, 25)]
    assert cached.build() == 2
    assert all_shown(cached.open()) == [*range(6), *range(20, 25)]


def test_rows_that_are_cached_under_another_rule_are_not_served(cached):
    cached.lab.configure(LOSSLESS + "convert = [{ scale = 2 }]")
    cached.lab.build("training_set")
    with pytest.warns(CacheWarning, match="2 of 2 episodes"):
        assert np.array_equal(cached.open()[0]["action"], TWO.action(0)[:3] * 2)


def test_only_the_cached_size_is_served(cached):
    assert cached.open(size=(48, 64)).cache
    with pytest.warns(CacheWarning, match="are 48x64, and the `size` option asks for 24x32"):
        assert cached.open(size=(24, 32))[0][CAMERAS[0]].shape == (3, 24, 32)
    cached.lab.configure(LOSSLESS + "size = [96, 128]")
    cached.lab.build("training_set")
    with pytest.warns(CacheWarning, match="stale"):
        assert cached.open()[0][CAMERAS[0]].shape == (3, 96, 128)


def test_damage_is_an_error_that_verify_and_build_mend(cached):
    file, dataset = cached.file_of(0), cached.open()
    sound, times = file.read_bytes(), (0, file.stat().st_mtime_ns)
    for damaged in (
        sound[:-1],
        cached.file_of(1).read_bytes(),
        sound[: 5 * 24] + sound[4 * 24 : 5 * 24] + sound[6 * 24 :],  # another frame's table row
        sound[: 5 * 24] + b"\xff" * 24 + sound[6 * 24 :],
        bytes(len(sound)),
        sound[:-20] + bytes([sound[-20] ^ 1]) + sound[-19:],
    ):
        file.write_bytes(damaged)
        with pytest.raises(SampleError, match=f"frame 5 of .*#0. {file}: .*robo-assets verify"):
            dataset[5]
    os.utime(file, ns=times)
    assert file.name in cached.lab.cli("verify").output
    assert cached.build() == 1
    assert all_shown(dataset) == list(range(11))
    [rows] = cached.folder.glob("*.rows")
    rows.write_bytes(rows.read_bytes()[:-1] + b"?")
    with pytest.raises(SampleError, match=f"{rows}: Its record 1 is not as it was built"):
        cached.open()[6]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('",0,5,"', '",-1,5,"', "stale or incomplete for 1 of 2"),
        ('"episodes":{', '"episodes":', "cache.json: It cannot be read"),
        ('"format_version":1', '"format_version":2', "Upgrade"),
    ],
)
def test_changed_cache_index_gives_no_other_frames(cached, old, new, said):
    path = cached.folder / "cache.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.warns(CacheWarning, match=said):
        assert all_shown(cached.open()) == list(range(11))


def test_frames_that_do_not_decode_are_told_of_unless_a_trim_cuts_them_off(lab):
    sample = SampleDataset(lengths=(9,), gop=4)
    cached = CachedSet(lab, sample=sample)
    lab.configure(f'{cached.config}\n[lerobot]\ncheck_frames = "keyframes"')
    video = cached.raw / sample.video_file(0, "image")
    start, stop = packet_spans(video)[7]
    overwrite(video, start + 5, b"\xff" * (stop - start - 5))
    [lost] = lab.build("frame_cache").found("frames_not_cached")
    assert lost.cause.startswith("1 frame from frame 7 on")
    assert lost.path == lab.home.relative(video)
    dataset = cached.open()
    assert [number_in(dataset[n][CAMERAS[0]]) for n in (6, 8)] == [6, 8]
    with pytest.raises(SampleError, match=f"frame 7 of .*{video}"):
        dataset[7]
    lab.cli("edit", "lerobot/lab/set#0", "--keep", "0:7")
    assert lab.build("frame_cache").found("frames_not_cached") == []


@pytest.mark.parametrize("kind", KINDS)
def test_copies_share_their_files_and_excluding_all_withdraws_the_cache(lab, kind):
    cached = CachedSet(lab, kind)
    write(lab, TWO, "lab/copy")
    assert cached.build() == 4
    assert all_shown(cached.open()) == [*range(11)] * 2
    assert lab.cli("exclude", "--query", "FROM episodes", "--reason", "all").exit_code == 0
    lab.build(cached.asset)
    assert tree(cached.folder) == {}


def test_rebuild_does_not_stop_an_open_dataset(cached):
    dataset = cached.open()
    cached.lab.cli("exclude", "lerobot/lab/set#0", "--reason", "dropped")
    cached.build()
    with pytest.warns(CacheWarning, match="lost files since the dataset was opened"):
        assert all_shown(dataset) == list(range(11))


def test_snapshot_and_copy_have_a_cache_of_their_own(cached, tmp_path):
    assert cached.lab.cli("snapshot", "create", "first").exit_code == 0
    shutil.move(cached.folder, tmp_path / "fast")
    frozen = cached.open(cached.lab.root / "snapshots/first/sets/s")
    assert frozen.cache.folder == cached.lab.root / "snapshots/first/frame_cache/s"
    assert_same_samples(frozen, cached.open(cache=False))
    assert_same_samples(cached.open(cache=tmp_path / "fast"), cached.open(cache=False))


def test_lineage_leads_from_a_cached_frame_to_the_raw_one(lab):
    sample = replace(TWO, version="v3.0")
    cached = CachedSet(lab, sample=sample)
    cached.build()
    file = lab.home.relative(cached.file_of(1))
    query = "SELECT * EXCLUDE (materialization_id, output_path, source_topic) FROM frame_lineage"
    video = f"raw/lerobot/lab/set/{sample.video_file(1, 'image')}"
    assert lab.sql(f"{query} WHERE output_path = ? ORDER BY ALL", file) == [
        (CAMERAS[0], frame, "lerobot/lab/set#1", video, 6 + frame) for frame in range(5)
    ]
    assert "lerobot/lab/set#1" in lab.cli("why", cached.file_of(1), "--frame", "2").stdout
    held = lab.cli("impact", "lerobot/lab/set#1", "--format", "csv").stdout
    assert file in held and cached.file_of(0).name not in held


def test_slow_set_says_so_until_it_has_a_cache(lab):
    write(lab, SampleDataset(lengths=(40,), gop=40), "long")
    write(lab, TWO, "short")
    lab.configure(LOSSLESS + "[sets.slow]\n[sets.quick]\nwhere = \"dataset = 'short'\"")
    notes = lab.build("training_set", "so100_index").found("slow_to_read")
    assert sorted(note.path for note in notes) == ["out/sets/slow", "out/so100_index/all"]
    assert all("keyframes are over 30 frames apart in 1 episode." in n.cause for n in notes)
    assert any('`cache = "lossless"` or "jpeg" under [sets.slow]' in n.remedy for n in notes)


def test_a_jpeg_cache_is_not_served_for_a_lossless_one_unless_it_is_frozen(lab):
    cached = CachedSet(lab)
    lab.configure(LOSSLESS.replace("lossless", "jpeg"))
    cached.build()
    assert lab.cli("snapshot", "create", "then").exit_code == 0
    lab.configure(LOSSLESS)
    with pytest.warns(CacheWarning, match="holds jpeg pictures"):
        assert cached.open().cache is None
    (index,) = lab.home.snapshots.rglob("sets/s/index.json")
    assert RobotDataset.open(index.parent, chunk_size=1).cache
