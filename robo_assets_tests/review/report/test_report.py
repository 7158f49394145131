import base64
import shutil

import cv2
import numpy as np
import pytest

from robo_assets.checks.camera_skew import check_skew
from robo_assets.checks.clock_gaps import check_clock
from robo_assets.checks.dead_state import check_state
from robo_assets.checks.lengths import length_outliers
from robo_assets.checks.result import QualityResult
from robo_assets.core.manifest import EpisodeRow
from robo_assets.review.report.charts import histogram, traces
from robo_assets.samples.clips import write_episode
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import draw, joints, read_number
from robo_assets.samples.strips import write_task
from robo_assets.samples.video import write_video
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests import recordings
from robo_assets_tests.checks.cameras import assess

MARKUP = "<img src=x onerror=\"document.title='run'\"><script>"


def report(lab, output):
    result = lab.cli("report", "--output", output)
    assert (result.exit_code, result.stdout) == (0, f"{output}\n"), result.stderr
    return output


def visit(page, path):
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda sent: sent.url == path.as_uri() or complaints.append(sent.url))
    page.goto(path.as_uri())
    page.wait_for_selector("#all-episodes td")
    assert not complaints


def thumbnails(within):
    """(the frame that the caption names, the picture)."""
    figures = within.locator(".film figure").evaluate_all(
        "all => all.map(one => [one.textContent, one.firstChild.src])"
    )
    for caption, uri in figures:
        jpeg = np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8)
        yield int(caption.split()[-1]), cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def column(page, table, number):
    return page.locator(f"#all-{table} td:nth-child({number})").all_inner_texts()


@pytest.fixture(scope="module")
def demo_report(demo_home, tmp_path_factory):
    return report(demo_home, tmp_path_factory.mktemp("report") / "demo.html")


def test_demo_page_agrees_with_the_catalog_and_the_recordings(page, demo_home, demo_report):
    visit(page, demo_report)
    [(usable,)] = demo_home.sql("SELECT count(*) FROM episodes WHERE status = 'ok'")
    assert page.inner_text("#usable") == f"{usable:,}"
    flows = " ".join(page.locator("[id^=source-] .flow").all_inner_texts())
    assert all(asset in flows for (asset,) in demo_home.sql("SELECT asset FROM files"))
    assert "Not shown" not in page.inner_text("body")

    sources = set()
    for card in page.locator(".close-up").all():
        source = card.locator(".heading code").inner_text().partition("/")[0]
        sources.add(source)
        offsets = {read_number(picture) - named for named, picture in thumbnails(card)}
        # Sample strips and LeRobot datasets number their pictures on through the episodes.
        assert len(offsets) == 1 if source in ("strips", "lerobot") else offsets == {0}
        assert bool(card.locator("polyline").count()) == (source != "keygrip")
    assert len(sources) == 5


def test_episodes_are_searched_sorted_and_paged(page, demo_home, demo_report):
    visit(page, demo_report)
    table = page.locator("#all-episodes")
    assert column(page, "episodes", 3)[0] == "quarantined"
    table.get_by_role("button", name="Frames").click()
    longest = demo_home.sql("SELECT num_frames FROM episodes ORDER BY 1 DESC NULLS LAST LIMIT 30")
    first_page = column(page, "episodes", 4)
    table.get_by_label("Next page").click()
    assert first_page + column(page, "episodes", 4) == [str(frames) for (frames,) in longest]
    table.get_by_role("searchbox").fill("FOLD_towel 0003")
    assert column(page, "episodes", 1) == ["yor/fold_towel/ep_0003"]


def test_finding_shows_the_camera_and_frame_that_it_names(lab, page):
    episode = SampleEpisode(ticks=30, height=48, width=64).write(lab.raw / "yor/task/ep_1")
    frames = (draw(number, 48, 64) * np.uint8(number != 14) for number in range(30))
    write_video(episode / "wrist_right.mp4", frames)
    lab.build()
    visit(page, report(lab, lab.root / "report.html"))
    rule = page.locator("#rule-black_camera-warning")
    assert rule.locator("h4").inner_text() == "wrist_right"
    assert [named for named, picture in thumbnails(rule) if picture.max() < 24] == [14]


def test_rule_shows_its_worst_findings_among_the_episodes_in_use(lab, page):
    # (episode, camera, black frames of 30); the alphabet would give the first two.
    spells = [(1, "odin", 6), (1, "wrist_left", 9), (2, "odin", 30), (3, "odin", 3)]
    spells += [(3, "wrist_right", 30), (4, "odin", 21)]
    for number in range(1, 5):
        SampleEpisode(ticks=30, height=48, width=64, seed=number).write(
            lab.raw / f"yor/task/ep_{number}"
        )
    for number, camera, black in spells:
        frames = (draw(frame, 48, 64) * np.uint8(frame >= black) for frame in range(30))
        write_video(lab.raw / f"yor/task/ep_{number}/{camera}.mp4", frames)
    lab.configure("[yor]\nimg_size = 32\n")
    lab.build()
    lab.cli("exclude", "yor/task/ep_2", "--reason", "Black.")
    visit(page, report(lab, lab.root / "report.html"))
    assert page.locator("#rule-black_camera-warning code").all_inner_texts() == [
        "raw/yor/task/ep_3/wrist_right.mp4",
        "raw/yor/task/ep_4/odin.mp4",
    ]


def test_the_graver_of_two_findings_has_the_larger_measure():
    def stalled(ticks):
        return check_clock("a", np.delete(np.arange(900) / 30, range(9, 9 + ticks)))

    def dropping(every):
        return check_clock("a", np.delete(np.arange(900) / 30, range(3, 890, every)))

    def frozen(frames):
        return assess([draw(max(number, frames), 48, 64) for number in range(30)], fps=2)

    def outlier(length):
        rows = [EpisodeRow("", "", "", "a", n, None) for n in (*[1000] * 5, length)]
        return QualityResult(findings=length_outliers(rows))

    moving = joints(range(90))
    pairs = [  # the milder first
        (stalled(27), stalled(300)),
        (dropping(9), dropping(4)),
        (check_skew("a", [900]), check_skew("a", [1200])),
        (frozen(9), frozen(20)),
        (outlier(250), outlier(9000)),
        (outlier(4000), outlier(90)),
        (
            check_state("a", moving * [0, 1, 1, 1, 1, 1], moving),
            check_state("a", 0 * moving, moving),
        ),
    ]
    for mild, grave in ((a.findings[0], b.findings[0]) for a, b in pairs):
        assert mild.rule == grave.rule and mild.measure < grave.measure


@pytest.mark.parametrize(("built_again", "status"), [(True, "broken"), (False, "changed")])
def test_strip_cut_after_a_good_build_comes_first_and_shows_no_picture(
    lab, page, built_again, status
):
    write_task(lab.raw / "strips", "push", (3, 4))
    write_episode(lab.raw / "keygrip/wipe/a", 9, height=48, width=48)
    lab.build()
    lab.cli("exclude", "keygrip/wipe/a", "--reason", "Blurred.")
    strip = lab.raw / "strips/push-1.png"
    strip.write_bytes(strip.read_bytes()[:2000])
    if built_again:
        lab.build()
    visit(page, report(lab, lab.root / "report.html"))
    assert column(page, "episodes", 3) == [status, "ok", "excluded"]
    assert (
        page.locator("#all-episodes .note").first.inner_text().startswith("raw/strips/push-1.png")
    )
    assert page.locator(".close-up .heading code").all_inner_texts() == ["strips/push-0.png"]
    assert page.locator("[id^=rule-png] img").count() == 0
    assert page.locator("[id^=rule-png]").count() == built_again


def hold_for_a_cut_video(lab, config=""):
    lab.configure(f"settle_seconds = 0\n{config}{recordings.SMALL}")
    recordings.yor(lab, "fold/ep_1", 1)
    video = recordings.yor(lab, "fold/ep_3", 3) / "odin.mp4"
    lab.build()
    video.write_bytes(video.read_bytes()[:2000])
    assert lab.build(automatic=True).outcomes["yor_patch_dataset/fold"] == "held"


def test_bad_video_counts_once_though_a_set_reads_it_too(lab, page):
    hold_for_a_cut_video(lab, '[sets.s]\nwhere = "true"\n')
    assert lab.sql("SELECT count(*) FROM findings WHERE rule = 'video_cut_off'") == [(2,)]
    visit(page, report(lab, lab.root / "report.html"))
    assert column(page, "findings", 2).count("video_cut_off") == 1
    assert "of them 1 error," in page.inner_text("body")


def test_hold_is_not_called_a_failure(lab, page):
    hold_for_a_cut_video(lab)
    visit(page, report(lab, lab.root / "report.html"))
    assert "A change to fold is held (video_cut_off)." in page.inner_text("#all-episodes")
    assert "failed" not in page.inner_text("body")


@pytest.mark.parametrize("width", [390, 800])
def test_nothing_is_off_a_narrow_screen(page, demo_report, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, demo_report)
    page.wait_for_selector("#all-findings td")
    beyond = page.locator("td, th, p, code, img, nav a").evaluate_all(
        "all => all.filter(one => one.getBoundingClientRect().right > innerWidth).length"
    )
    assert beyond == 0
    assert page.locator("#all-findings td.text").first.bounding_box()["width"] > 0.8 * width


@pytest.mark.parametrize("storage", ["video", "image"])
def test_episode_inside_a_shared_file_shows_its_own_frames(lab, page, storage):
    SampleDataset(version="v3.0", lengths=(14, 10, 12), storage=storage).write(
        lab.raw / "lerobot/a"
    )
    lab.build()
    visit(page, report(lab, lab.root / "report.html"))
    card = page.locator(".close-up", has_text="lerobot/a#2")
    assert {read_number(picture) - named for named, picture in thumbnails(card)} == {24}


def test_markup_in_names_stays_text(lab, page):
    write_episode(lab.raw / "keygrip" / MARKUP / MARKUP, 9, height=48, width=48)
    SampleDataset(tasks=(f"</script></title>{MARKUP}",)).write(lab.raw / "lerobot/a")
    lab.build()
    visit(page, report(lab, lab.root / "report.html"))
    assert page.locator("script").count() == 1
    assert page.locator("[onerror]").count() == 0
    assert set(column(page, "episodes", 2)) == {MARKUP, f"</script></title>{MARKUP}"}
    assert page.locator("#source-keygrip .name").get_attribute("title") == MARKUP


def test_raw_data_that_is_gone_or_damaged_is_a_note_on_the_page(demo_home, tmp_path):
    home = shutil.copytree(demo_home.root, tmp_path / "home", ignore=shutil.ignore_patterns("out"))
    shutil.rmtree(home / "raw/lerobot")
    for file in (home / "raw").rglob("*.*"):
        file.write_bytes(file.read_bytes()[:100])
    text = report(type(demo_home)(home), tmp_path / "report.html").read_text()
    for source in ("mimicgen", "keygrip", "yor", "strips"):
        assert f"Not shown. raw/{source}/" in text
    assert str(tmp_path) not in text


def test_report_replaces_an_earlier_report(lab):
    assert lab.cli("report").stdout == f"{lab.root / 'report.html'}\n"
    assert "No episode has been read yet" in (lab.root / "report.html").read_text()
    write_episode(lab.raw / "keygrip/wipe/first", 12, height=48, width=48)
    lab.build()
    assert "keygrip/wipe/first" in report(lab, lab.root / "report.html").read_text()


@pytest.mark.parametrize("content", ["", "<!doctype html>\n<p>My own robo-assets report</p>"])
def test_report_leaves_any_other_file_alone(lab, content):
    (lab.root / "report.html").write_text(content)
    result = lab.cli("report")
    assert result.exit_code == 1
    assert "is not an earlier report" in result.stderr
    assert (lab.root / "report.html").read_text() == content


def test_histogram_counts_every_value_and_is_not_flattened_by_one():
    chart = histogram("Length", "", np.r_[np.arange(1000.0), 1e9])
    assert sum(each.count for each in chart.bins) == 1001
    assert chart.beyond
    assert max(each.count for each in chart.bins) <= 100


def test_plot_of_many_long_dimensions_keeps_the_named_one_and_its_spike():
    actions = np.outer(np.linspace(0, 1, 50_000), np.arange(20.0))
    actions[31_111, 0] = -0.5
    shown = traces(actions, [f"joint_{n}" for n in range(20)], named_in="In it, joint_0 leaps.")
    assert [trace.name for trace in shown[:2]] == ["joint_0", "joint_13"]
    assert ",100" in shown[0].points
    assert len(shown[0].points.split()) <= 200
