import shutil

import pyarrow.parquet as pq
import pytest
import yaml

from robo_assets.exports.licenses import hub_license
from robo_assets.sources.lerobot.license import dataset_license
from robo_assets_tests.exported import export
from robo_assets_tests.lab import tree
from robo_assets_tests.lerobot_datasets import EPISODE_LIST, Written, write_episodes

V3 = ["lerobot_v3"]
MIT = (
    "MIT License\n\nCopyright (c) 2026 A lab\n\nPermission is hereby granted, free of charge, to "
    "any person [...] OR OTHER DEALINGS IN THE\nSOFTWARE.\n"
)


@pytest.mark.parametrize("seeds", [(3, 5), (6, 7, 8)], ids=["deleted", "recorded over"])
def test_episodes_whose_raw_files_are_gone_leave_only_with_prune(lab, seeds):
    write_episodes(lab.raw / "lerobot/pick", (3, 4, 5))
    [exported] = export(lab, formats=V3)
    before = tree(exported.root)
    write_episodes(lab.raw / "lerobot/pick", seeds)
    assert "lerobot/pick#1" in lab.build().found("export_only_copy")[0].cause
    assert tree(exported.root) == before
    [exported] = export(lab, formats=V3, prune=True)
    assert len(exported.rows) == sum(seeds)


def test_a_raw_video_that_breaks_does_not_take_its_good_copy_along(lab):
    dataset = Written(lab)
    export(lab, formats=V3)
    dataset.video(1).write_bytes(b"broken")
    assert lab.build().found("export_only_copy")
    lab.home.exclusions_file.write_text("episode_id,reason\nlerobot/ada/blocks#1,lost\n")
    assert len(export(lab, formats=V3)[0].sources) == 1


def test_a_moved_dataset_and_a_narrower_query_lose_nothing(lab):
    dataset = Written(lab)
    export(lab, formats=V3)
    shutil.move(dataset.folder, dataset.folder.with_name("cubes"))
    export(lab, 'where = "episode_index = 1"', V3)
    assert "0 episodes came, 1 went and 1 stayed" in lab.built.found("episodes_changed")[0].cause


def test_weights_are_left_behind_only_on_request(lab):
    Written(lab, cameras=("image",))
    weights = 'weights = [{ where = "episode_index = 0", weight = 3 }]\n'
    lab.configure(f'[sets.s]\nexport = ["lerobot_v3"]\n{weights}')
    assert "without_weights = true" in lab.build().found("weights_not_exported")[0].remedy
    [exported] = export(lab, f"{weights}without_weights = true", V3)
    assert "has weights" in (exported.root / "README.md").read_text()


def test_v21_refuses_an_episode_whose_float32_clock_its_reader_would(lab):
    Written(lab, lengths=(3300, 4), fps=3, cameras=())
    lab.configure('[sets.s]\ncameras = {}\nexport = ["lerobot_v21", "lerobot_v3"]')
    assert lab.build().outcomes["lerobot_v21/s"] == "built"
    Written(lab, lengths=(3300, 6200), fps=3, cameras=())
    built = lab.build(prune=True)
    assert "#1." in built.found("episode_too_long")[0].cause
    assert built.outcomes["lerobot_v3/s"] == "built"


def test_each_episode_has_its_quantiles(lab):
    Written(lab)
    [exported] = export(lab, formats=V3)
    entry = pq.read_table(exported.root / EPISODE_LIST).to_pylist()[1]
    assert entry["stats/frame_index/q50"] == [3.5]
    assert len(entry["stats/action/q01"]) == 6
    assert len(entry["stats/observation.images.image/q99"]) == 3


@pytest.mark.parametrize(
    ("card", "file", "stated", "claimed"),
    [
        ("license:\n- mit\n- cc-by-nc-4.0", "", "mit, cc-by-nc-4.0", "other"),
        ("license: [MIT]  # ours", "", "mit", "mit"),
        ("license:\ntask_categories:\n- robotics", "", None, None),
        ("license: 'Proprietary: ours'", "", "proprietary: ours", "other"),
        ("license: mit\n\tbroken: [", "", "unknown", None),
        ("license: cc-by-nc-4.0", MIT, "cc-by-nc-4.0, mit", "other"),
        ("license: mit", "Attribution-NonCommercial 4.0", "mit, other", "other"),
        ("license: cc-by-4.0", "Attribution-NonCommercial 4.0", "cc-by-4.0, other", "other"),
        ("license: cc-by-nc-4.0", "Attribution-NonCommercial 4.0", "cc-by-nc-4.0", "cc-by-nc-4.0"),
        ("tags: []", MIT, "mit", "mit"),
        ("tags: []", MIT + "Not for commercial use.", "other", "other"),
    ],
)
def test_a_card_claims_only_a_licence_that_holds_for_all(tmp_path, card, file, stated, claimed):
    (tmp_path / "README.md").write_text(f"---\n{card}\n---\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "LICENSE").write_text(file)
    assert (dataset_license(tmp_path), hub_license([stated])) == (stated, claimed)


def test_the_front_matter_is_yaml_whatever_the_sources_say(lab):
    for name, licence in (("a", "mit"), ("b", '"Ours: internal"')):
        (Written(lab, name).folder / "README.md").write_text(f"---\nlicense: {licence}\n---\n")
    card = (export(lab, formats=V3)[0].root / "README.md").read_text()
    assert yaml.safe_load(card.split("---\n")[1])["license"] == "other"
