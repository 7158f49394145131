"""Searching the pictures from the page, and saving what is found as a set."""

import tomllib

import pytest
from playwright.sync_api import expect

from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.review.test_page import SIZE, at_step, showing
from robo_assets_tests.stand_in_model import turn_search_on

pytestmark = pytest.mark.usefixtures("outputs_unchecked")


def test_a_search_opens_its_best_frame_and_becomes_a_set_of_those_very_episodes(
    lab, serve, page, monkeypatch
):
    SampleDataset(lengths=(20, 20, 20), **SIZE).write(lab.raw / "lerobot/ada")
    turn_search_on(lab, monkeypatch)
    lab.build("embeddings")
    server = serve(lab)
    [[best, hit]] = server.get("episodes", pictures="43", top=1)["hits"].items()
    assert (best, hit["step"]) == ("lerobot/ada#2", 3)
    assert len(server.get("ids", pictures="43", top=1, where="episode_index < 2")) == 1

    server.visit(page)
    page.get_by_label("Search").fill("43")
    page.get_by_role("button", name="In pictures").click()
    expect(page.locator(".episode code").first).to_have_text(best)
    page.locator(".episode > a").first.click()
    showing(page, best)
    at_step(page, 3)
    page.get_by_role("link", name="Find similar").click()
    expect(page.get_by_text("most like")).to_contain_text(best)

    server.visit(page, pictures="43", top=1)
    expect(page.locator("#count")).to_have_text("1 episode")
    page.get_by_role("button", name="Save as a set").click()
    expect(page.get_by_text("keeps to these very recordings")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("found")
    expect(page.locator("#verdict")).to_have_text("No conflicts")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_text("This set has not been built").wait_for()
    assert best in tomllib.loads(lab.home.config_file.read_text())["sets"]["found"]["where"]
    lab.build("training_set")
    assert lab.sql("SELECT episode_id FROM set_episodes WHERE reason IS NULL") == [(best,)]


def test_a_search_that_is_not_on_says_how_to_turn_it_on(lab, serve):
    SampleDataset(lengths=(3,)).write(lab.raw / "lerobot/ada")
    lab.build()
    server = serve(lab)
    assert not server.get("home")["searches_pictures"]
    status, answer = server.send("/api/episodes?pictures=a+sink")[:2]
    assert status == 400 and "Add the table [search]" in str(answer)
