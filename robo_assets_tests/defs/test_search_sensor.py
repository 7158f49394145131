from robo_assets.api.searching import Search
from robo_assets_tests import recordings
from robo_assets_tests.stand_in_model import turn_search_on


def test_the_sensors_embed_a_new_recording(lab, daemon, monkeypatch):
    turn_search_on(lab, monkeypatch)
    recordings.dataset(lab, "ada/blocks", 1)
    daemon.settle("lerobot", "search")
    assert lab.status()["embeddings/all_episodes"] == "fresh"
    results = Search(lab.home).by_text("2")
    assert results.hits and not results.unsearched
