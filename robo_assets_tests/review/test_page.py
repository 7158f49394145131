"""The review page in Chromium."""

from contextlib import suppress

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import Error, expect

from robo_assets import RobotDataset
from robo_assets.catalog.refresh import refresh
from robo_assets.review import raw_check
from robo_assets.samples import bags, hdf5, mimicgen, rlds, zarr
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import read_number
from robo_assets_tests import bag_recordings, recordings
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.lerobot_datasets import write_episodes

MARKUP = "<img src=x onerror=\"document.title='run'\"> it's"
SIZE = {"height": 96, "width": 128}

expect.set_options(timeout=60_000)


def numbers_on_screen(page):
    """From screenshots of the cameras, without the captions that lie over them."""
    numbers = []
    for canvas in page.locator(".cameras canvas").all():
        shot = canvas.screenshot()
        picture = cv2.imdecode(np.frombuffer(shot, np.uint8), cv2.IMREAD_COLOR)
        size = canvas.evaluate("canvas => [canvas.height, canvas.width]")
        numbers.append(read_number(picture, letterboxed_from=size))
    return numbers


def at_step(page, step):
    expect(page.locator("#step b")).to_have_text(str(step))


def showing(page, episode_id):
    expect(page.locator(".title code")).to_have_text(episode_id)
    page.locator("aside .finding, aside h4").first.wait_for()


def drag(page, handle, share):
    track = page.locator(".track").bounding_box()
    page.locator(handle).hover()
    page.mouse.down()
    page.mouse.move(track["x"] + share * track["width"], track["y"] + 5, steps=3)
    page.mouse.up()


@pytest.fixture(scope="module")
def every_source(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("review") / "home")
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.png_episode(lab, "grip/a", 1)
    recordings.strip_task(lab, "push", (3, 3))
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=2, frames=4, picture_size=96)
    packed = {"version": "v3.0", "lengths": (17, 25, 12), "gop": 30, "b_frames": 2}
    SampleDataset(**packed, **SIZE).write(lab.raw / "lerobot/packed")
    SampleDataset(storage="image", lengths=(5, 6), **SIZE).write(lab.raw / "lerobot/images")
    hdf5.write_aloha(lab.raw / "hdf5/fold/episode_0.hdf5", jpeg=True)
    hdf5.write_libero(lab.raw / "hdf5/bowl.hdf5")
    bags.arm_bag(frames=6).write(lab.raw / "bags/take")
    rlds.write_rlds(lab.raw / "rlds/wipe", {"train": [[rlds.arm_episode(6, 1)]]})
    zarr.write_replay_buffer(lab.raw / "zarr/push.zarr", [zarr.arm_episode(6, n) for n in (2, 3)])
    mapping = bag_recordings.CONFIG.replace("/front", "/front/image/compressed")
    lab.configure(recordings.SMALL + mapping + "[sets.packed]\nwhere = \"dataset = 'packed'\"\n")
    lab.build()
    return lab


@pytest.fixture(scope="module")
def _three(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("three") / "home")
    dataset = SampleDataset(lengths=(20, 80, 20), idle_steps={1: 50}, tasks=(MARKUP,), **SIZE)
    dataset.write(lab.raw / "lerobot/ada")
    lab.configure('[sets.mine]\nexport = ["lerobot_v3"]\n')
    lab.build()
    refresh(lab.home)
    return lab


@pytest.fixture
def three(_three, lab):
    """The middle episode is idle for its first 50 steps."""
    return _three.copy_to(lab)


@pytest.mark.usefixtures("outputs_unchecked")
@pytest.mark.parametrize("episode", ["rlds/wipe/train#0", "zarr/push.zarr#1"])
def test_an_episode_without_a_rate_shows_each_steps_own_picture(every_source, serve, page, episode):
    serve(every_source).visit(page, "/episode", id=episode, step=4)
    at_step(page, 4)
    assert numbers_on_screen(page) == [4]


@pytest.mark.usefixtures("outputs_unchecked")
def test_a_bags_timeline_has_each_topics_rate_offset_and_worst_age(every_source, serve, page):
    serve(every_source).visit(page, "/episode", id="bags/take", step=4)
    at_step(page, 4)
    assert numbers_on_screen(page) == [4]
    lanes = page.locator(".timeline .topic")
    expect(lanes).to_have_count(3)
    expect(lanes.first).to_have_text(
        "/front/image/compressed 30 Hz · offset 60 ms · worst age 0 ms"
    )


@pytest.mark.usefixtures("outputs_unchecked")
def test_the_screen_shows_each_steps_own_frame_for_every_source(every_source, serve, page):
    server = serve(every_source)
    demo = every_source.sql("SELECT min(episode_id) FROM episodes WHERE source = 'mimicgen'")[0][0]
    shown = {}
    for episode_id in (
        *("lerobot/packed#1", "lerobot/images#1", "yor/fold/ep_1", "keygrip/grip/a"),
        *("hdf5/fold/episode_0.hdf5", "hdf5/bowl.hdf5#demo_1", "strips/push-1.png", demo),
    ):
        server.visit(page, "/episode", id=episode_id, step=2)
        at_step(page, 2)
        shown[episode_id] = numbers_on_screen(page)
    assert shown == {
        "lerobot/packed#1": [19, 19],
        "lerobot/images#1": [7, 7],
        "yor/fold/ep_1": [2, 2, 1],  # the right wrist's frames come late
        "keygrip/grip/a": [2],
        "hdf5/fold/episode_0.hdf5": [2, 2, 2],
        "hdf5/bowl.hdf5#demo_1": [2, 2],
        "strips/push-1.png": [5],
        demo: [2],
    }


@pytest.mark.usefixtures("outputs_unchecked")
def test_playing_stepping_and_scrubbing_show_what_the_loader_gives(every_source, serve, page):
    dataset = RobotDataset.open(every_source.out / "sets/packed", episode_ends=True, uint8=True)

    def agrees(step):
        at_step(page, step)
        sample = dataset[17 + step]
        pictures = (sample[key].permute(1, 2, 0).numpy() for key in dataset.camera_keys)
        assert numbers_on_screen(page) == list(map(read_number, pictures))
        plot = page.locator(".plots figure", has_text="elbow_flex.pos")
        readings = plot.locator("figcaption span").all_inner_texts()
        wanted = sample["observation.state"][2].item(), sample["action"][0, 2].item()
        assert list(map(float, readings)) == pytest.approx(wanted, rel=0.01)

    serve(every_source).visit(page, "/episode", id="lerobot/packed#1")
    page.get_by_role("button", name="Loop").click()
    page.get_by_role("button", name="Play").wait_for()
    agrees(24)  # it plays to its own end, and no further
    page.keyboard.press("Shift+ArrowLeft")
    agrees(14)
    page.keyboard.press("ArrowRight")
    agrees(15)
    track = page.locator(".track")
    track.click(position={"x": track.bounding_box()["width"] * 3.5 / 25, "y": 9})
    agrees(3)
    page.wait_for_url("**step=3")
    page.keyboard.press("+")
    expect(page.get_by_label("Speed")).to_have_value("2")
    page.keyboard.press("Space")
    agrees(24)


def test_find_the_worst_episode_trim_it_and_see_the_export_change(three, serve, page):
    raw = tree(three.raw)
    serve(three).visit(page)
    expect(page.locator("#stale")).to_have_text("Up to date")
    expect(page.locator(".episode b.clipped").first).to_have_text(MARKUP)
    page.locator(".episode > a").first.click()
    showing(page, "lerobot/ada#1")
    expect(page.locator(".track .idle").first).to_have_attribute("title", "Idle: steps 0 to 49")
    drag(page, ".handle.from", 0.5)
    at_step(page, 40)
    drag(page, ".handle.to", 0.9)
    at_step(page, 71)
    page.get_by_role("link", name="Build · 3 stale").click()
    assert three.sql("SELECT keep_from, keep_to FROM edits") == [(40, 72)]
    page.get_by_role("button", name="Build now").click()
    expect(page.get_by_role("row").filter(has_text="lerobot_v3/mine")).to_contain_text("120 → 72")
    expect(page.locator("#stale")).to_have_text("Up to date")
    assert pq.read_table(three.out / "lerobot_v3/mine/data").num_rows == 72

    page.get_by_role("link", name="Episodes").click()
    page.locator(".episode > a", has_text="lerobot/ada#1").click()
    page.locator(".holder", has_text="lerobot_v3").locator("summary").click()
    page.locator(".holder[open] a", has_text="images.image2").click()
    page.get_by_role("link", name="lerobot/ada#1, step 40").click()
    at_step(page, 40)
    assert numbers_on_screen(page) == [60, 60]
    assert (page.title(), tree(three.raw)) == ("home · robo-assets review", raw)


@pytest.mark.usefixtures("outputs_unchecked")
def test_trace_takes_an_exports_episode_and_frame_index(three, serve, page):
    serve(three).visit(page, "/trace")
    page.get_by_label("File").fill("out/lerobot_v3/mine")
    expect(page.locator("datalist option").first).to_have_attribute("value", "out/lerobot_v3/mine")
    page.get_by_label("Episode").fill("1")
    page.get_by_label("Frame").fill("9")
    page.keyboard.press("Enter")
    page.wait_for_url("**episode=1&frame=9")
    expect(page.get_by_role("link", name="lerobot/ada#1, step 9")).to_have_count(4)
    page.get_by_role("link", name="lerobot/ada#1, step 9").first.click()
    at_step(page, 9)
    assert numbers_on_screen(page) == [29, 29]


@pytest.mark.usefixtures("outputs_unchecked")
def test_decisions_by_keyboard_move_on_and_can_be_undone(three, serve, page):
    def answer(key, text):
        page.keyboard.press(key)
        page.locator("dialog input").fill(text)
        page.keyboard.press("Enter")

    serve(three).visit(page)
    page.locator(".episode").first.wait_for()
    page.keyboard.press("Enter")
    showing(page, "lerobot/ada#1")
    page.keyboard.press("t")
    page.keyboard.press("f")
    showing(page, "lerobot/ada#0")
    answer("x", MARKUP)
    showing(page, "lerobot/ada#2")
    answer("r", "=Stack it")
    expect(page.locator(".title h3")).to_have_text("=Stack it")
    assert three.sql("SELECT episode_id, keep_from, task, labels FROM edits ORDER BY 1") == [
        ("lerobot/ada#1", 35, None, {"success": "false"}),
        ("lerobot/ada#2", None, "=Stack it", {}),
    ]
    assert three.sql("SELECT episode_id, reason FROM exclusions") == [("lerobot/ada#0", MARKUP)]
    for _ in range(3):
        page.keyboard.press("u")
    page.get_by_text("Undone. Labelled success=false").wait_for()
    assert three.sql("SELECT keep_from, task, labels FROM edits") == [(35, None, {})]
    assert three.sql("FROM exclusions") == []


@pytest.mark.usefixtures("outputs_unchecked")
def test_quick_hands_on_a_slow_server_decide_only_what_they_see(three, serve, page):
    held = []

    def release():
        page.unroute_all()
        while held:
            with suppress(Error):  # the page has given it up
                held.pop().continue_()

    three.cli("edit", "lerobot/ada#2", "--label", "success=false")
    page.route("**/api/recording*%230", lambda route: held.append(route))
    serve(three).visit(page, "/episode", id="lerobot/ada#1")
    showing(page, "lerobot/ada#1")
    three.cli("edit", "lerobot/ada#1", "--label", "success=false")
    page.keyboard.type("sf")
    page.get_by_text("Still loading, so that key did nothing.").or_(
        page.get_by_text("was changed elsewhere")
    ).first.wait_for()
    release()
    showing(page, "lerobot/ada#0")
    page.get_by_text("was changed elsewhere").wait_for()

    page.route("**/api/episode?*", lambda route: held.append(route))
    page.keyboard.press("n")
    expect(page.locator(".title code")).to_have_text("lerobot/ada#2")
    page.keyboard.type("rstack fruit\n")
    release()
    expect(page.locator(".title h3")).to_have_text("stack fruit")
    assert three.sql("SELECT episode_id[-1], task, labels FROM edits ORDER BY 1") == [
        ("1", None, {"success": "false"}),
        ("2", "stack fruit", {"success": "false"}),
    ]

    page.keyboard.press("Escape")
    page.locator(".episode").first.wait_for()
    page.route("**/api/decide", lambda route: held.append(route))
    page.keyboard.press("ArrowRight")
    page.keyboard.type("xbad\n")
    page.get_by_label("Search").click()
    release()
    page.locator(".episode.excluded").wait_for()
    page.keyboard.type("a in")
    expect(page.get_by_label("Search")).to_have_value("a in")


def test_a_selection_is_labelled_and_its_filter_becomes_a_set(three, serve, page):
    serve(three).visit(page)
    page.get_by_role("button", name="SQL").click()
    page.get_by_label("SQL condition").fill("num_frames <")
    page.keyboard.press("Enter")
    page.get_by_text("syntax error").wait_for()
    page.get_by_label("SQL condition").fill("num_frames < 50")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("2 episodes")
    page.get_by_role("button", name="Select all").click()
    page.get_by_role("button", name="Label…").click()
    page.locator("dialog input").fill(f"by={MARKUP}")
    page.keyboard.press("Enter")
    page.get_by_label("label", exact=True).get_by_role("link").click()
    page.locator(".value[aria-current]").wait_for()
    page.reload()  # the address holds the whole filter
    page.get_by_role("button", name="Save as a set…").click()
    page.get_by_label("Name").fill("mine")
    page.keyboard.press("Enter")
    page.get_by_text("already uses the name mine").wait_for()
    page.get_by_label("Name").fill("short")
    page.keyboard.press("Enter")
    page.get_by_text("This set has not been built").wait_for()
    three.build()
    page.reload()
    expect(page.locator(".tiles dd")).to_have_text(["2", "1.3 s", "40", "0", "1"])
    expect(page.locator(".ranges figure")).to_have_count(12)
    expect(page.locator(".bars .name")).to_have_text([MARKUP, "ada", "so100"])


@pytest.mark.usefixtures("outputs_unchecked")
def test_a_camera_that_fits_no_steps_shows_no_frame_in_a_steps_place(lab, serve, page):
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.yor(lab, "fold/ep_2", 2, broken=True)
    lab.build()
    serve(lab).visit(page, "/episode", id="yor/fold/ep_2", step=5)
    at_step(page, 5)
    odin = page.locator(".cameras figure").first
    expect(odin).to_contain_text("no picture for this step")
    assert not odin.locator("canvas").evaluate(
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    )
    expect(page.get_by_text("Its frames fit no steps, so none is shown.")).to_be_visible()


@pytest.mark.usefixtures("outputs_unchecked")
def test_a_list_that_comes_before_the_check_of_many_files_says_so(three, serve, page, monkeypatch):
    monkeypatch.setattr(raw_check, "FEW_FILES", 0)
    next(three.raw.rglob("episode_000001.parquet")).unlink()
    held = []
    page.route("**/api/checked*", lambda route: held.append(route))
    with page.expect_request("**/api/checked*"):
        serve(three).visit(page)
    expect(page.locator("#unchecked")).to_be_visible()
    expect(page.locator(".episode.ok")).to_have_count(3)
    held[0].continue_()
    expect(page.locator(".episode.changed")).to_have_count(1)
    expect(page.locator("#unchecked")).to_have_count(0)


def test_read_only_on_a_phone_offers_no_decision_and_fits(three, serve, page):
    page.set_viewport_size({"width": 360, "height": 740})
    server = serve(three, read_only=True)
    for view, parameters, ready in (
        ("/", {}, ".episode"),
        ("/set", {"name": "mine"}, ".tiles"),
        ("/trace", {"path": "out/sets/mine/index.json", "frame": 3}, "td"),
        ("/build", {}, "text=Every output is up to date."),
        ("/episode", {"id": "lerobot/ada#1"}, ".holder"),
    ):
        server.visit(page, view, **parameters)
        page.locator(ready).first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view
        assert page.locator(".decides:visible").count() == 0
    page.keyboard.press("f")
    page.get_by_text("This page is read-only.").wait_for()
    assert not three.home.edits_file.exists()


def test_empty_and_failed_states_say_what_to_do(lab, serve, page):
    server = serve(lab)
    server.visit(page)
    page.get_by_text("Put recordings in this home's raw/ folder").wait_for()
    server.visit(page, "/episode", id=MARKUP)
    page.get_by_text(f"This home has no episode {MARKUP}.").wait_for()
    lab.home.edits_file.write_text("episode_id,keep_from,keep_to,task,labels\na,soon,,,\n")
    server.visit(page)
    page.get_by_text("Line 2: 'soon' is not a step").wait_for()


@pytest.mark.usefixtures("outputs_unchecked")
def test_a_decision_is_refused_once_its_id_stands_for_another_recording(lab, serve, page):
    write_episodes(lab.raw / "lerobot/pick", (3, 4, 5))
    lab.build()
    serve(lab).visit(page, "/episode", id="lerobot/pick#1")
    showing(page, "lerobot/pick#1")
    write_episodes(lab.raw / "lerobot/pick", (4, 5, 6))
    lab.build()
    page.keyboard.press("f")
    page.get_by_text("no longer the recording that this page showed").wait_for()
    assert not lab.home.edits_file.exists()
