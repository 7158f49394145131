"""Going through many episodes in Chromium: the list, the marks, the history and the player."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from robo_assets.review import browsing
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written, set_column
from robo_assets_tests.review.test_page import SIZE, at_step, numbers_on_screen, showing

pytestmark = pytest.mark.usefixtures("outputs_unchecked")

TASKS = [f"Task {letter}" for letter in "ABCDEFGH"]


def episode(number):
    return f"lerobot/phospho#{number}"


def listed(page):
    return page.locator(".episode code")


@pytest.fixture(scope="module")
def _eight(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("eight") / "home")
    dataset = SampleDataset(lengths=range(20, 28), tasks=TASKS, robot_type="koch", **SIZE)
    dataset.write(lab.raw / "lerobot/phospho")
    lab.build()
    return lab


@pytest.fixture
def eight(_eight, lab):
    return _eight.copy_to(lab)


def test_words_facets_and_the_table_find_episodes(eight, serve, page, monkeypatch):
    monkeypatch.setattr(browsing, "_MOST_VALUES", 7)
    serve(eight).visit(page, sort="recorded")
    tasks = page.get_by_label("task", exact=True)
    tasks.get_by_role("button", name="Show all 8").click()
    expect(tasks.locator(".value .clipped")).to_have_text(TASKS)
    for typed, count in (
        ("phospho", "8 episodes"),
        ("it's 100%", "0 episodes"),
        ("TASK #3", "1 episode"),
    ):
        page.get_by_label("Search").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_have_text(count)
    page.get_by_role("link", name="Clear the filter").click()
    page.get_by_role("link", name="Table").click()
    page.get_by_role("link", name="Steps").click()
    expect(listed(page)).to_have_text([episode(n) for n in reversed(range(8))])
    page.get_by_role("link", name="Steps").click()
    expect(listed(page)).to_have_text([episode(n) for n in range(8)])


def test_a_thumbnail_is_of_the_chosen_camera_and_follows_the_mouse(eight, serve, page):
    server = serve(eight)
    server.visit(page, sort="recorded")
    page.get_by_label("Camera of the thumbnails").select_option("image2")
    picture = page.locator(".thumbnail img[src*='name=image2']").first
    picture.hover(position={"x": picture.bounding_box()["width"] - 3, "y": 50})
    page.locator(".thumbnail img[src$='name=image2&share=1']").wait_for()
    assert server.send(f"/api/thumbnail?id={episode(0).replace('#', '%23')}&name=top")[0] == 404


def test_the_queue_the_marks_and_undo_outlast_a_reload(eight, serve, page):
    serve(eight).visit(page, status="ok", sort="recorded")
    listed(page).first.click()
    showing(page, episode(0))
    page.keyboard.press("Enter")
    showing(page, episode(1))
    page.keyboard.press("n")
    showing(page, episode(2))
    page.get_by_role("button", name="Exclude…").click()
    page.keyboard.type("blurred\n")
    expect(page.locator("#reason")).to_have_text("blurred")
    page.reload()
    expect(page.locator(".top .soft").last).to_have_text("3 of 8")
    showing(page, episode(2))
    page.keyboard.press("Escape")
    expect(page.locator(":focus code")).to_have_text(episode(3))
    expect(page.locator("#seen")).to_have_text("1 seen")
    page.keyboard.press("u")
    expect(page.locator("#count")).to_have_text("8 episodes")
    page.get_by_role("button", name="Resume").click()
    showing(page, episode(1))


def test_escape_returns_to_the_episodes_own_page(lab, serve, page):
    SampleDataset(version="v3.0", lengths=[2] * 63, cameras=()).write(lab.raw / "lerobot/phospho")
    lab.build("lerobot_episodes")
    server = serve(lab)
    server.visit(page, "/episode", id=episode(61), sort="recorded")
    showing(page, episode(61))
    page.keyboard.press("Escape")
    expect(page.locator(":focus code")).to_have_text(episode(61))
    page.get_by_text("Page 2 of 2").wait_for()

    server.visit(page, "/episode", id=episode(61), sort="recorded", review="not seen")
    page.get_by_text("62 of 63").wait_for()
    server.post("mark", episodes=dict([*server.get("contents").items()][:2]), is_seen=True)
    page.keyboard.press("Escape")
    expect(page.locator(":focus code")).to_have_text(episode(61))
    page.get_by_text("Page 1 of 2").wait_for()


def test_the_list_shows_what_others_decide_and_another_server_can_undo_it(eight, serve, page):
    first, second = serve(eight), serve(eight)
    second.visit(page)
    listed(page).first.wait_for()
    first.post("decide", kind="exclude", episode_ids=[episode(1)], reason="<b>", done="Excluded")
    first.post("decide", kind="edit", episode_ids=[episode(2)], labels=["a=b"], done="Labelled")
    expect(page.locator(".episode.excluded .why")).to_have_text("<b>")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".entry b")).to_have_text(["Labelled", "Excluded"])
    page.get_by_role("button", name="Undo: Excluded").click()
    expect(page.locator(".entry .tag")).to_have_text(["undone"])
    assert (eight.sql("FROM exclusions"), eight.sql("SELECT count(*) FROM edits")) == ([], [(1,)])


def test_a_mark_is_of_the_recording_and_not_of_its_id(eight, serve):
    server = serve(eight)
    contents = server.get("contents")
    server.post("mark", episodes={episode(0): contents[episode(0)], episode(1): "x"}, is_seen=True)
    assert server.get("ids", review="seen") == [episode(0)]
    assert set(eight.status().values()) == {"fresh"}


def test_only_a_trim_that_leaves_out_every_jump_deals_with_the_warning(lab, serve):
    written = Written(lab, lengths=(200, 200))
    actions = np.sin(np.arange(200)[:, None] / 40 + np.arange(6)) * 50
    actions[20:, 0] += 90
    actions[150:, 0] += 70
    set_column(written.data(1), "action", actions.tolist())
    lab.build()
    server, name = serve(lab), "lerobot/ada/blocks#1"
    for kept, is_dealt_with in (
        (["30:200"], False),
        (["140:157"], False),  # too short for the check to see its jump
        (["30:150", "150:200"], False),
        (["30:140"], True),
    ):
        lab.cli("edit", name, *(f"--keep={steps}" for steps in kept))
        server.get("checked")
        assert server.get("ids").index(name) == is_dealt_with
        [finding] = server.get("episode", id=name)["findings"]
        assert (finding["rule"], finding["is_trimmed"]) == ("action_jump", is_dealt_with)


def test_a_finding_leads_to_its_frame_and_one_nan_hides_no_other_value(lab, serve, page):
    written = Written(lab, lengths=(30, 30))
    actions = np.arange(180.0).reshape(30, 6)
    actions[17, 2] = np.nan
    set_column(written.data(1), "action", actions.tolist())
    lab.build()
    serve(lab).visit(page, "/findings")
    page.get_by_role("link", name="Go to its frame").first.click()
    at_step(page, 17)
    page.keyboard.press("Home")
    at_step(page, 0)
    page.locator(".mark.error").click()
    at_step(page, 17)
    expect(page.locator(".plots .action-value")).to_have_text(
        ["102", "103", "none", "105", "106", "107"]
    )


def test_the_player_loops_through_the_kept_steps_and_asks_again_for_pictures(eight, serve, page):
    eight.cli("edit", episode(0), "--keep", "2:5", "--keep", "14:17")
    page.route("**/api/frames*", lambda route: route.abort())
    serve(eight).visit(page, "/episode", id=episode(0), step=3)
    page.get_by_text("The pictures did not come").wait_for()
    page.unroute_all()
    page.get_by_text("Keeps 2:5").wait_for()
    at_step(page, 3)
    expect(page.get_by_text("The pictures did not come")).to_have_count(0)
    page.get_by_label("Speed").select_option("0.25")
    steps = page.evaluate(
        """() => new Promise((resolve) => {
            const steps = [];
            const note = () => steps.push(Number(document.querySelector("#step b").textContent));
            new MutationObserver(() => note() > 14 && resolve(steps))
                .observe(document.getElementById("step"), { childList: true });
            document.querySelector(".play").click();
        })"""
    )
    assert set(steps) == {2, 3, 4, 14, 15, 16}

    page.keyboard.press("End")
    page.keyboard.press("z")
    expect(page.locator("#zoom")).to_have_text("Steps 10 to 19")
    plot = page.locator(".u-over").first
    plot.click(position={"x": plot.bounding_box()["width"] * 0.25, "y": 9})
    at_step(page, 12)
    assert numbers_on_screen(page) == [12, 12]
    page.locator(".cameras figure").last.click()
    expect(page.locator(".cameras figcaption:visible")).to_have_text(["image2"])


def test_a_finger_that_scrolls_or_scrubs_saves_nothing_by_accident(eight, serve, chromium):
    size = {"width": 390, "height": 700}
    with chromium.new_context(viewport=size, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        fingers = context.new_cdp_session(page)

        def swipe(selector, across, down):
            box = page.locator(selector).first.bounding_box()
            x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
            for part, kind in enumerate(["touchStart", *["touchMove"] * 4, "touchEnd"]):
                point = {"x": x + across * part / 4, "y": y + down * part / 4}
                points = [] if kind == "touchEnd" else [point]
                fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
                page.wait_for_timeout(40)

        serve(eight).visit(page, "/episode", id=episode(0), step=3)
        showing(page, episode(0))
        for place in (".u-over", ".track", ".handle.to"):
            swipe(place, 4, -60)
        assert page.evaluate("scrollY") > 0 and page.locator("#step b").inner_text() == "3"
        expect(page.locator(".cameras")).to_be_in_viewport(ratio=1)
        swipe(".handle.from", 80, 0)
        save = page.get_by_role("button", name="Save the trim")
        save.wait_for()
        assert not eight.home.edits_file.exists()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        swipe(".handle.to", -80, 0)
        page.get_by_role("button", name="Loop").tap()
        page.get_by_role("button", name="Seen, next").tap()
        page.get_by_text("Save the trim or cancel it first").wait_for()
        shown = re.search(r"(\d+):(\d+)", page.locator("#kept b").inner_text())
        save.tap()
        page.get_by_text(f"Trimmed to {shown[0]}").wait_for()
        assert 0 < int(shown[1]) < int(shown[2]) < 20
        assert f",{shown[1]},{shown[2]}," in eight.home.edits_file.read_text()


def test_undo_takes_back_a_trim_that_was_made_before_its_picture_came(eight, serve, page):
    page.route("**/api/frames*", lambda route: None)
    serve(eight).visit(page, "/episode", id=episode(0), step=5)
    page.get_by_role("button", name="Start here").wait_for()
    page.keyboard.press("[")
    page.keyboard.press("u")
    page.get_by_text("Undone. Trimmed to 5:20").wait_for()


def test_an_undo_spares_later_decisions_and_typed_lines(eight, serve):
    server, typed = serve(eight), eight.home.exclusions_file

    def decide(kind):
        return server.post("decide", kind=kind, episode_ids=[episode(1)], reason="x", seen=seen)

    seen = {episode(1): {"content_hash": server.get("contents")[episode(1)], "exclusion": "x"}}
    typed.write_text(f"episode_id,reason\n{episode(4)},typed\n")
    first, *later = (decide(kind)["undo"] for kind in ("exclude", "include", "exclude"))
    assert "Undo that one first" in str(server.post("undo", token=first))
    typed.write_text(typed.read_text().replace("typed", "reworded"))
    for token in (*reversed(later), first):
        assert server.post("undo", token=token) is None
    assert eight.sql("SELECT episode_id, reason FROM exclusions") == [(episode(4), "reworded")]


def test_a_camera_whose_frames_fit_no_steps_shows_none_of_them(lab, serve):
    folder = recordings.yor(lab, "fold/ep_1", 1)
    (folder / "wrist_left_index.csv").write_text("frame\n")
    lab.build()
    server = serve(lab)
    recording = server.get("recording", id="yor/fold/ep_1")
    asked = {"id": "yor/fold/ep_1", "version": recording["version"], "start": 2}
    shown = [list(server.get("frames", camera=camera, **asked)[0]) for camera in range(3)]
    assert shown == [["picture"], ["note"], ["picture"]]
