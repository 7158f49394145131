import json
import os
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from robo_assets.samples.scene import draw
from robo_assets_tests.exported import (
    FORMATS,
    Exported,
    decoded,
    export,
    keep,
    methods,
    videos_written,
)
from robo_assets_tests.lab import tree
from robo_assets_tests.lerobot_datasets import EPISODE_LIST, Written, set_column, write_episodes


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"version": "v2.0", "gop": 250, "b_frames": 2}, {"copied": 3}),
        ({"version": "v3.0"}, {"remuxed": 3}),
        ({"version": "v3.0", "codec": "av1"}, {"remuxed": 3}),
        ({"version": "v3.0", "gop": 6, "b_frames": 2}, {"remuxed": 3}),
        ({"version": "v3.0", "gop": 250}, {"remuxed": 1, "encoded (cut)": 2}),
        ({"version": "v2.1", "codec": "vp9"}, {"encoded (codec)": 3}),
        ({"version": "v3.0", "storage": "image"}, {"encoded (source)": 3}),
    ],
)
def test_each_row_keeps_its_frame_and_only_what_must_be_is_encoded(lab, settings, expected):
    dataset = Written(lab, lengths=(6, 12, 6), cameras=("image",), **settings)
    for exported in export(lab):
        for episode in range(3):
            assert exported.shown(episode) == list(dataset.sample.numbers(episode))
            assert np.array_equal(
                exported.column("action", episode), dataset.sample.action(episode)
            )
        assert exported.column("index") == list(range(24))
        if not any(method.startswith("encoded") for method in expected):
            source, start = decoded(dataset.video(1)), 6 * (settings["version"] == "v3.0")
            assert np.array_equal(
                exported.pictures(1, "image"), [source[start + n] for n in range(12)]
            )
    assert methods(lab) == methods(lab, "lerobot_v21") == expected


@pytest.mark.parametrize("settings", [{"gop": 250, "b_frames": 2}, {"gop": 5, "codec": "av1"}])
def test_no_frame_of_an_excluded_episode_is_in_any_file(lab, settings):
    Written(lab, version="v3.0", lengths=(7, 7, 7), cameras=("image",), **settings)
    lab.home.exclusions_file.write_text("episode_id,reason\nlerobot/ada/blocks#1,a face\n")
    for exported in export(lab):
        assert exported.held() == {*range(7), *range(14, 21)}


def test_trimmed_off_frames_stay_only_on_request(lab):
    Written(lab, lengths=(30,), cameras=("image",), gop=250, b_frames=3)
    keep(lab, {0: "24,28"})
    for exported in export(lab):
        assert exported.held() == {24, 25, 26, 27}
    [exported] = export(lab, "exact_cuts = false", ["lerobot_v3"])
    assert (exported.shown(0), methods(lab)) == ([24, 25, 26, 27], {"remuxed": 1})
    assert lab.built.found("trimmed_frames_kept")
    spare = len(exported.held()) - 4
    assert f"They keep {spare} frames" in (exported.root / "README.md").read_text()


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_excluding_encodes_nothing_and_adding_encodes_only_that(lab, version):
    Written(lab, version=version, gop=1, lengths=(4, 4, 4), cameras=("image",))
    export(lab, "size = [24, 32]", ["lerobot_v3"])
    lab.cli("exclude", "lerobot/ada/blocks#0", "--reason", "dropped")
    assert lab.status()["training_set/s"] == "stale"
    [exported] = export(lab, "size = [24, 32]", ["lerobot_v3"])
    assert (videos_written(lab), len(exported.sources)) == (0, 2)
    Written(lab, version=version, gop=1, lengths=(4, 4, 4, 6), cameras=("image",))
    [exported] = export(lab, "size = [24, 32]", ["lerobot_v3"])
    assert (videos_written(lab), len(exported.sources)) == (1, 3)
    assert len(list(exported.root.rglob("*.mp4"))) == 1


def test_a_round_trip_loses_no_value(lab):
    dataset = Written(lab, version="v2.0", lengths=(6,), tasks=("Lift.", "Drop."))
    further = {
        "next.done": [False] * 5 + [True],
        "note": list("abcdef"),
        "force": [[0.1, 1e-9]] * 6,
    }
    for name, values in (further | {"task_index": [0, 0, 0, 1, 1, 1]}).items():
        set_column(dataset.data(0), name, values)
    original = pq.read_table(dataset.data(0)).to_pylist()
    video = dataset.video(0).read_bytes()
    [first] = export(lab, formats=["lerobot_v3"])
    shutil.rmtree(dataset.folder)
    shutil.copytree(first.root, dataset.folder)
    [last] = export(lab, formats=["lerobot_v21"])
    assert [{name: row[name] for name in original[0]} for row in last.rows] == original
    assert last.video(0, "image")[0].read_bytes() == video
    assert last.info["features"]["action"]["names"] == first.info["features"]["action"]["names"]


def test_a_column_that_only_some_have_is_named(lab):
    set_column(Written(lab).data(0), "reward", [1.0] * 6)
    assert "reward" not in export(lab)[0].rows[0]
    assert "reward" in lab.built.found("columns_left_out")[0].cause


def test_the_held_out_share_is_a_dataset_with_the_trainings_statistics(lab):
    write_episodes(lab.raw / "lerobot/pick", range(3, 9))
    for train in export(lab, "validation_share = 0.5"):
        held_out = Exported(train.root.with_name("s_validation"))
        assert len({*train.sources, *held_out.sources}) == 6 > len(train.sources)
        assert held_out.json("meta/stats.json") == train.json("meta/stats.json")
        mean = np.mean(train.column("action"), axis=0)
        np.testing.assert_allclose(train.json("meta/stats.json")["action"]["mean"], mean)
        assert set(held_out.column("episode_index")) == set(range(len(held_out.sources)))
    lab.configure('[sets.s]\nexport = ["lerobot_v3", "lerobot_v21"]')
    assert "validation_share = 0.5" in lab.build().found("held_out_moves")[0].remedy
    export(lab, "validation_share = 0")
    assert os.listdir(lab.out / "lerobot_v3") == ["s"]


def test_an_export_stands_alone_and_shares_no_file_with_the_raw_data(lab):
    dataset = Written(lab)
    raw = tree(lab.raw)
    _, exported = export(lab)
    exported.video(0, "image")[0].write_bytes(b"overwritten")
    assert tree(lab.raw) == raw
    shutil.rmtree(dataset.folder)
    assert exported.shown(1) == list(range(6, 14))
    assert lab.build().outcomes["lerobot_v21/s"] == "orphaned"


def test_an_uneven_clock_is_told_with_its_worst_distance(lab):
    dataset = Written(lab, lengths=(31,))
    set_column(dataset.data(0), "timestamp", np.arange(31) / 29)
    assert export(lab)[0].shown(0) == list(range(31))
    assert "34.5 ms, in lerobot/ada/blocks#0" in lab.built.found("clock_evened")[0].cause


def test_the_card_names_sources_licences_and_the_query_as_text(lab):
    dataset = Written(lab, "<b>|x", cameras=())
    (dataset.folder / "README.md").write_text("---\ntags:\n- a\nlicense: cc-by-4.0\n---\n")
    exported, _ = export(lab, "cameras = {}\nwhere = \"task <> '```'\"")
    card = (exported.root / "README.md").read_text()
    assert card.startswith("---\nlicense: cc-by-4.0\n")
    assert r"| \<b\>\|x | lerobot | 2 | cc-by-4.0 |" in card and "\n    task <> '```'\n" in card


def test_footage_that_no_episode_claims_is_never_exported(lab):
    dataset = Written(lab, version="v3.0", lengths=(6,), cameras=("image",))
    dataset.film(0, (draw(number, 48, 64) for number in [99, 98, *range(6)]), gop=250)
    for side, frame in (("from", 2), ("to", 8)):
        column = f"videos/observation.images.image/{side}_timestamp"
        set_column(dataset.folder / EPISODE_LIST, column, [frame / 30])
    for exported in export(lab):
        assert (exported.shown(0), exported.held()) == (list(range(6)), set(range(6)))


@pytest.mark.parametrize("name", FORMATS)
def test_further_columns_get_true_statistics_or_none(lab, name):
    dataset = Written(lab, lengths=(4, 4))
    for episode in (0, 1):
        set_column(dataset.data(episode), "reward", [1.0, 0, 0, np.nan if episode else 0])
        set_column(dataset.data(episode), "clock", (1.75e9 + episode + np.arange(4) / 4).tolist())
    [exported] = export(lab, formats=[name])
    assert "#1" in lab.built.found("column_not_finite")[0].remedy
    stats = json.loads((exported.root / "meta/stats.json").read_text())
    assert "reward" not in stats
    assert (stats["clock"]["min"], stats["clock"]["max"]) == ([1.75e9], [1.75e9 + 1.75])
    assert stats["clock"]["std"] == pytest.approx([np.std(np.arange(8) / 4)])


def test_an_export_never_feeds_its_own_set(lab):
    Written(lab)
    [exported] = export(lab, formats=["lerobot_v3"])
    (lab.raw / "lerobot/merged").symlink_to(exported.root)
    assert "merged" in lab.build("lerobot_v3").found("export_in_own_set")[0].cause
    assert len(Exported(exported.root).sources) == 2


def test_av1_is_refused_below_its_smallest_size(lab):
    Written(lab)
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]\ncodec = "av1"\nsize = [8, 8]')
    assert "16 pixels" in lab.build("lerobot_v3").found("export_video")[0].cause


def test_pictures_in_a_packed_table_are_encoded_once(lab):
    for lengths in ((4, 4), (4, 4, 6)):
        Written(lab, version="v3.0", storage="image", lengths=lengths, cameras=("image",))
        export(lab, f"exact_cuts = {str(len(lengths) == 3).lower()}", ["lerobot_v3"])
    assert videos_written(lab) == 1


@pytest.mark.parametrize("keep_to", [18, 24])
def test_picture_statistics_leave_out_trimmed_frames_that_the_file_keeps(lab, keep_to):
    dataset = Written(lab, lengths=(30,), cameras=("image",), gop=10)
    greys = [40 if 13 <= step < keep_to else 60 for step in range(30)]
    dataset.film(0, [np.full((48, 64, 3), grey, np.uint8) for grey in greys])
    lab.home.edits_file.write_text(
        f"episode_id,keep_from,keep_to,task,labels\nlerobot/ada/blocks#0,13,{keep_to},,\n"
    )
    export(lab, "exact_cuts = false", ["lerobot_v3"])
    stats = json.loads((lab.out / "lerobot_v3/s/meta/stats.json").read_text())
    assert lab.built.found("trimmed_frames_kept")
    np.testing.assert_allclose(stats["observation.images.image"]["max"], 40 / 255, atol=0.02)


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("out", ["exports", "exports/july"])
def test_pointing_out_elsewhere_leaves_the_old_export(lab, out, share):
    write_episodes(lab.raw / "lerobot/pick", range(3, 9))
    table = f'[sets.s]\nexport = ["lerobot_v3"]\nvalidation_share = {share}\nout = '
    lab.configure(f'{table}"exports/june"')
    lab.build("lerobot_v3")
    before = tree(lab.root / "exports")
    lab.configure(f'{table}"{out}"')
    assert "june" in lab.build("lerobot_v3").found("output_moved")[0].message
    assert tree(lab.root / "exports").items() >= before.items()


@pytest.mark.parametrize("linked", ["folder", "files"])
def test_not_even_replace_takes_raw_files_that_are_reached_by_a_link(lab, tmp_path, linked):
    write_episodes(tmp_path / "data/pick", (3, 4)), write_episodes(tmp_path / "data/lift", (5, 6))
    if linked == "folder":
        shutil.rmtree(lab.raw / "lerobot", ignore_errors=True)
        (lab.raw / "lerobot").symlink_to(tmp_path / "data")
    else:
        shutil.copytree(
            tmp_path / "data", lab.raw / "lerobot", copy_function=os.symlink, dirs_exist_ok=True
        )
    before = tree(tmp_path / "data")
    out = json.dumps(str(tmp_path / "data/lift"))
    lab.configure(f'[sets.s]\nexport = ["lerobot_v21"]\nwhere = "dataset = \'pick\'"\nout = {out}')
    (refusal,) = lab.build("lerobot_v21", replace=True).found("foreign_file")
    assert "belongs to lerobot_episodes lift" in refusal.cause
    assert tree(tmp_path / "data") == before
