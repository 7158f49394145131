"""A check that is only listed in `CHECKS` is applied to the episodes of every source."""

import numpy as np

from robo_assets.checks import signal_checks
from robo_assets.checks.result import QualityResult
from robo_assets.core.findings import warning
from robo_assets.episode.record import ACTION
from robo_assets.samples.hdf5 import write_aloha
from robo_assets.samples.mimicgen import write_campaign
from robo_assets_tests import recordings


def largest_command(episode, values):
    sizes = np.abs(values[ACTION]).max(axis=1)
    finding = warning("large_command", episode.signals[ACTION].path, "It is large.", "Look at it.")
    finding = finding.at_row(sizes.argmax()).measuring(sizes.max())
    return QualityResult({"largest_command": float(sizes.max())}, [finding])


def test_a_toy_check_gives_every_source_its_measure_and_its_finding(lab, monkeypatch):
    monkeypatch.setattr(signal_checks, "CHECKS", [*signal_checks.CHECKS, largest_command])
    lab.configure(recordings.SMALL)
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.dataset(lab, "ada/blocks", 1)
    recordings.campaign(lab, workers=1)
    write_aloha(lab.raw / "hdf5/fold/episode_0.hdf5", steps=4, size=(48, 64))
    lab.build()
    query = """
        SELECT DISTINCT source, measure = (facts ->> 'largest_command')::DOUBLE, first_row >= 0
        FROM episodes LEFT JOIN (FROM findings WHERE rule = 'large_command') USING (episode_id)
    """
    sources = ["hdf5", "lerobot", "mimicgen", "yor"]
    assert sorted(lab.sql(query)) == [(source, True, True) for source in sources]


def test_generated_demos_have_signatures(lab):
    write_campaign(lab.raw / "mimicgen", workers=1, demos=2, frames=40)
    lab.build("episode_times")
    assert lab.sql("SELECT count(*) FROM stored.signatures") == [(2,)]
