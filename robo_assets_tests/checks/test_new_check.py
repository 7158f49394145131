"""A check takes one file, and one line in the registry."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from robo_assets import checks
from robo_assets.checks import registry
from robo_assets.samples.hdf5 import write_aloha
from robo_assets.samples.mimicgen import write_campaign
from robo_assets_tests import recordings


@pytest.fixture
def register_toy(monkeypatch):
    """It is as if toy/peaks.py lay in robo_assets/checks."""
    monkeypatch.setattr(checks, "__path__", [*checks.__path__, str(Path(__file__).parent / "toy")])
    return lambda: monkeypatch.setattr(registry, "CHECKS", [*registry.CHECKS, "peaks"])


def test_a_toy_check_gives_every_source_its_measure_and_its_findings(lab, register_toy):
    register_toy()
    lab.configure(recordings.SMALL + "[sets.folds]\nwhere = \"source = 'yor'\"")
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.dataset(lab, "ada/blocks", 1)
    recordings.png_episode(lab, "grip/a", 1)
    recordings.strip_task(lab, "push", (3,))
    write_campaign(lab.raw / "mimicgen", workers=1, demos=1, frames=4, picture_size=48)
    write_aloha(lab.raw / "hdf5/fold/episode_0.hdf5", steps=4, size=(48, 64))
    with_signals = ["lerobot_episodes", "hdf5_episodes", "episode_times"]
    with_signals += ["yor_episodes", "yor_patch_dataset"]
    assets = [*with_signals, "clip_cache", "frame_shards"]
    built = dict(key.split("/", 1) for key in lab.build(*assets).outcomes)

    for asset in assets:
        manifest = lab.manifest(asset, built[asset])
        episode = manifest.episodes[0]
        found = [
            finding
            for finding in manifest.findings
            if (finding.rule, finding.episode_id) == ("peak_value", episode.episode_id)
        ]
        cameras = {*episode.facts["cameras"], *([None] if asset in with_signals else [])}
        assert {finding.camera for finding in found} == cameras, asset
        assert episode.facts["peak"] == max(finding.measure for finding in found), asset


def test_a_toy_check_is_declared_to_the_rules_and_the_catalog(lab, register_toy):
    before = registry.checks_version()
    register_toy()
    listed = json.loads(lab.cli("rules", "quality", "--format", "json").stdout)
    assert (listed[0]["rule"], listed[-1]["rule"]) == ("black_camera", "peak_value")
    assert registry.measures()[-1].name == "peak"
    assert registry.checks_version() != before


def test_a_new_check_of_pictures_does_not_reuse_what_earlier_builds_saw(lab, register_toy):
    folder = recordings.dataset(lab, "ada/blocks", 1)
    lab.build("lerobot_episodes")
    register_toy()
    folder.rename(folder.with_name("cubes"))
    assert any(found.camera for found in lab.build("lerobot_episodes").found("peak_value"))


def test_no_check_loads_numpy_when_it_is_imported():
    code = (
        "import sys; from robo_assets.checks import registry, runner; registry.all_checks(); "
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_generated_demos_have_signatures(lab):
    write_campaign(lab.raw / "mimicgen", workers=1, demos=2, frames=40)
    lab.build("episode_times")
    assert lab.sql("SELECT count(signature) FROM stored.episodes") == [(2,)]
