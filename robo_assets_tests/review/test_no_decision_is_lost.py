"""The review page in Chromium, on a view that is out of date or has not loaded yet."""

from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import Error, expect

from robo_assets.review import browsing
from robo_assets_tests.lerobot_datasets import write_episodes

FIRST, SECOND, THIRD = (f"lerobot/pick#{number}" for number in range(3))
EXCLUSIONS = "SELECT episode_id, reason FROM exclusions ORDER BY 1"
EDITS = "SELECT episode_id, keep_from, task, labels FROM edits ORDER BY 1"

expect.set_options(timeout=60_000)


@pytest.fixture
def server(lab, serve, outputs_unchecked):
    write_episodes(lab.raw / "lerobot/pick", (3, 4, 5))
    lab.build("lerobot_episodes")
    return serve(lab)


@contextmanager
def slow(page, route):
    """The server's answers to that route arrive only when the block ends."""
    held = []
    page.route(f"**/api/{route}*", lambda request: held.append(request))
    yield
    page.unroute_all()
    for request in held:
        with suppress(Error):  # the page has given it up
            request.continue_()


def open_list(server, page):
    server.visit(page, sort="recorded")
    page.locator(".episode").first.wait_for()


def refusal(page):
    """Takes the message away, so that the next one can be told from it."""
    notice = page.locator(".notice.error")
    text = notice.inner_text()
    notice.get_by_role("button").click()
    return text


def test_a_list_overwrites_no_decision_that_it_did_not_show(lab, server, page, monkeypatch):
    def select_all():
        page.get_by_role("button", name="Select all").click()
        page.get_by_text("3 selected").wait_for()

    monkeypatch.setattr(browsing, "PAGE", 2)
    lab.cli("exclude", FIRST, "--reason", "dark")
    open_list(server, page)
    lab.cli("exclude", SECOND, "--reason", "the mug falls")
    select_all()
    page.keyboard.press("i")
    page.locator("dialog").get_by_role("button", name="Include").click()
    assert "the mug falls" in refusal(page)
    assert lab.sql(EXCLUSIONS) == [(FIRST, "dark"), (SECOND, "the mug falls")]

    expect(page.locator(".episode.excluded")).to_have_count(2)
    lab.cli("edit", THIRD, "--label", "by=ada")  # on the list's second page
    select_all()
    page.keyboard.type("lby=lin\n")
    assert "by=ada" in refusal(page)
    assert lab.sql(EDITS) == [(THIRD, None, None, {"by": "ada"})]

    page.get_by_role("link", name="by=ada").wait_for()
    select_all()
    page.keyboard.press("i")
    page.locator("dialog").get_by_role("button", name="Include").click()
    page.get_by_text("Included: 2 episodes").wait_for()
    assert lab.sql(EXCLUSIONS) == []


def test_a_reason_typed_while_the_episode_loads_is_no_row_of_shortcuts(lab, server, page):
    with slow(page, "recording"):
        server.visit(page, "/episode", id=FIRST, sort="recorded")
        page.get_by_text("Loading…").wait_for()
        page.keyboard.type("xto")
    page.locator("aside h4").first.wait_for()
    page.keyboard.type("o fast\n")
    page.locator(".notice.ok", has_text="lerobot/pick").wait_for()
    assert (lab.sql(EXCLUSIONS), lab.sql(EDITS)) == ([(FIRST, "too fast")], [])


def test_keys_before_the_side_panel_has_loaded_replace_nothing(lab, server, page):
    lab.cli("edit", THIRD, "--task", "Stack it", "--keep", "1:", "--label", "success=false")
    with slow(page, "episode?"):
        server.visit(page, "/episode", id=THIRD, sort="recorded")
        page.locator(".track").wait_for()
        page.keyboard.type("r\n")
        page.locator(".notice").first.wait_for()
        for keys, kept in (("w", "1:"), ("s", "success=false"), ("rLift it\n", "Stack it")):
            page.locator("main:not([aria-busy])").wait_for()
            page.keyboard.type(keys)
            assert kept in refusal(page)
    expect(page.locator(".title h3")).to_have_text("Stack it")
    assert lab.sql(EDITS) == [(THIRD, 1, "Stack it", {"success": "false"})]


def test_a_key_for_the_next_episode_never_lands_on_this_one(lab, server, page):
    with slow(page, "ids"):
        server.visit(page, "/episode", id=FIRST, sort="recorded")
        page.locator("aside h4").first.wait_for()
        page.keyboard.type("sfxbl")
    expect(page.locator(".title code")).to_have_text(SECOND)
    page.keyboard.type("urred\n")
    page.get_by_text("Excluded: ").wait_for()
    assert lab.sql(EDITS) == [(FIRST, None, None, {"success": "true"})]
    assert lab.sql(EXCLUSIONS) == [(SECOND, "blurred")]


def test_text_typed_on_a_list_that_is_not_ready_undoes_and_deletes_nothing(lab, server, page):
    lab.cli("edit", FIRST, "--task", "Stack it")
    with slow(page, "episodes"):
        server.visit(page, sort="recorded")
        page.get_by_text("Loading…").wait_for()
        page.keyboard.type("/tr")
    page.locator(".episode").first.wait_for()
    page.keyboard.type("ue")
    expect(page.get_by_label("Search")).to_have_value("true")
    page.get_by_label("Search").blur()

    with slow(page, "contents"):
        page.keyboard.type("axbl")
    page.get_by_text("Exclude 3 episodes").wait_for()
    page.keyboard.type("urred\n")
    expect(page.locator(".episode.excluded")).to_have_count(3)
    page.keyboard.type("xunsure\n")  # with nothing selected
    page.keyboard.press("a")
    page.get_by_text("3 selected").wait_for()
    page.keyboard.type("r\n")
    assert lab.sql("SELECT reason FROM exclusions") == [("blurred",)] * 3
    assert lab.sql(EDITS) == [(FIRST, None, "Stack it", {})]
