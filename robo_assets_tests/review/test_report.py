import base64
import json
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from robo_assets.checks.camera_skew import check_skew
from robo_assets.checks.clock_gaps import check_clock
from robo_assets.checks.dead_state import check_state
from robo_assets.checks.lengths import length_outliers
from robo_assets.checks.result import QualityResult
from robo_assets.core.manifest import EpisodeRow
from robo_assets.review.summaries import tables
from robo_assets.review.summaries.charts import histogram, traces
from robo_assets.samples.clips import write_episode
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import draw, joints, read_number
from robo_assets.samples.strips import write_task
from robo_assets.samples.video import write_video
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests import recordings
from robo_assets_tests.checks.cameras import assess
from robo_assets_tests.lab import Lab
from robo_assets_tests.review.answers import answers_in

MARKUP = "<img src=x onerror=\"document.title='run'\"><!--<script>$name"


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
    page.wait_for_selector("#all-outputs td")
    assert not complaints


def answers(lab):
    return answers_in(report(lab, lab.root / "report.html"))


def picture(uri):
    jpeg = np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8)
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def thumbnails(within):
    """(the frame that the caption names, the picture)."""
    figures = within.locator(".film figure").evaluate_all(
        "all => all.map(one => [one.textContent, one.firstChild.src])"
    )
    return [(int(caption.split()[-1]), picture(uri)) for caption, uri in figures]


def cells(table, title):
    place = [column["title"] for column in table["columns"]].index(title)
    return [row[place] for row in table["rows"]]


def column(page, table, number):
    return page.locator(f"#all-{table} td:nth-child({number})").all_inner_texts()


@pytest.fixture(scope="module")
def demo_report(demo_home, tmp_path_factory):
    return report(demo_home, tmp_path_factory.mktemp("report") / "demo.html")


def test_demo_page_agrees_with_the_catalog_and_the_recordings(page, demo_home, demo_report):
    visit(page, demo_report)
    [(usable,)] = demo_home.sql("SELECT count(*) FROM episodes WHERE status = 'ok'")
    assert page.locator(".tiles dd").first.inner_text() == f"{usable:,}"
    flows = " ".join(page.locator("[id^=source-] .flow").all_text_contents())
    assert all(asset in flows for (asset,) in demo_home.sql("SELECT asset FROM files"))
    assert "Not shown" not in page.text_content("#overview") + page.text_content("#findings")
    assert page.locator("a:not([href^='#'])").count() == 0

    sources = set()
    for card in page.locator(".close-up").all():
        source = card.locator(".heading code").text_content().partition("/")[0]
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
    first_page = column(page, "episodes", 5)
    table.get_by_label("Next page").click()
    assert first_page + column(page, "episodes", 5) == [str(frames) for (frames,) in longest]
    table.get_by_role("searchbox").fill("FOLD_towel 0003")
    assert column(page, "episodes", 1) == ["yor/fold_towel/ep_0003"]


@pytest.mark.usefixtures("outputs_unchecked")
def test_review_page_has_the_same_views_with_links(page, demo_home, demo_report, serve):
    def shown(within):
        texts = page.locator(within).locator(".tiles, .bars, .plots, td").all_text_contents()
        return [text.replace("Go to its frame", "") for text in texts]

    visit(page, demo_report)
    in_report = {name: shown(f"#{name}") for name in answers_in(demo_report)}
    server = serve(demo_home, read_only=True)
    page.set_viewport_size({"width": 360, "height": 740})
    for name, texts in in_report.items():
        server.visit(page, f"/{name}")
        page.locator("h2").wait_for()
        assert texts and shown("main") == texts
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="Findings").click()
    page.locator("#rule-frames_mismatch-error").get_by_text("Review its episodes").click()
    expect(page.locator("#count")).to_have_text("1 episode", timeout=60_000)


def test_finding_shows_the_camera_and_frame_that_it_names(lab):
    episode = SampleEpisode(ticks=30, height=48, width=64).write(lab.raw / "yor/task/ep_1")
    frames = (draw(number, 48, 64) * np.uint8(number != 14) for number in range(30))
    write_video(episode / "wrist_right.mp4", frames)
    lab.build()
    [example] = (e for e in answers(lab)["findings"]["examples"] if e["rule"] == "black_camera")
    [film] = example["preview"]["films"]
    black = [one["position"] for one in film["thumbnails"] if picture(one["uri"]).max() < 24]
    assert (film["camera"], black) == ("wrist_right", [14])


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
    assert page.locator("#rule-black_camera-warning .text > code").all_inner_texts() == [
        "raw/yor/task/ep_3/wrist_right.mp4",
        "raw/yor/task/ep_4/odin.mp4",
    ]
    page.get_by_role("button", name="List all 6").click()
    assert column(page, "findings", 2) == ["black camera"] * 6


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
def test_strip_cut_after_a_good_build_comes_first_and_shows_no_picture(lab, built_again, status):
    write_task(lab.raw / "strips", "push", (3, 4))
    write_episode(lab.raw / "keygrip/wipe/a", 9, height=48, width=48)
    lab.build()
    lab.cli("exclude", "keygrip/wipe/a", "--reason", "Blurred.")
    strip = lab.raw / "strips/push-1.png"
    strip.write_bytes(strip.read_bytes()[:2000])
    if built_again:
        lab.build()
    found = answers(lab)
    assert cells(found["table"], "Status") == [status, "ok", "excluded"]
    assert cells(found["table"], "Reason")[0].startswith("raw/strips/push-1.png")
    close_ups = [one for source in found["overview"]["sources"] for one in source["close_ups"]]
    assert [one["episode_id"] for one in close_ups] == ["strips/push-0.png"]
    examples = [one for one in found["findings"]["examples"] if one["rule"].startswith("png")]
    assert [one["preview"]["films"] for one in examples] == [[]] * built_again


def hold_for_a_cut_video(lab, config=""):
    lab.configure(f"settle_seconds = 0\n{config}{recordings.SMALL}")
    recordings.yor(lab, "fold/ep_1", 1)
    video = recordings.yor(lab, "fold/ep_3", 3) / "odin.mp4"
    lab.build()
    video.write_bytes(video.read_bytes()[:2000])
    assert lab.build(automatic=True).outcomes["yor_patch_dataset/fold"] == "held"


def test_bad_video_counts_once_though_a_set_reads_it_too(lab):
    hold_for_a_cut_video(lab, '[sets.s]\nwhere = "true"\n')
    assert lab.sql("SELECT count(*) FROM findings WHERE rule = 'video_cut_off'") == [(2,)]
    found = answers(lab)
    assert cells(found["findings"]["all"], "Kind").count("video_cut_off") == 1
    assert found["overview"]["findings"]["error"] == 1


def test_hold_is_not_called_a_failure(lab):
    hold_for_a_cut_video(lab)
    found = answers(lab)
    assert "A change to fold is held (video_cut_off)." in cells(found["table"], "Reason")
    assert "failed" not in json.dumps(found)


@pytest.mark.parametrize("width", [390, 800])
def test_nothing_is_off_a_narrow_screen(page, demo_report, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, demo_report)
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    beyond = page.locator("td, th, p, code, img, nav a").evaluate_all(
        "all => all.filter(one => one.getBoundingClientRect().right > innerWidth).length"
    )
    assert beyond == 0
    assert (
        page.locator("#all-findings td.sentence-cell").first.bounding_box()["width"] > 0.8 * width
    )


@pytest.mark.parametrize("storage", ["video", "image"])
def test_episode_inside_a_shared_file_shows_its_own_frames(lab, storage):
    SampleDataset(version="v3.0", lengths=(14, 10, 12), storage=storage).write(
        lab.raw / "lerobot/a"
    )
    lab.build()
    [source] = answers(lab)["overview"]["sources"]
    [close_up] = (one for one in source["close_ups"] if one["episode_id"] == "lerobot/a#2")
    shown = [one for film in close_up["preview"]["films"] for one in film["thumbnails"]]
    assert {read_number(picture(one["uri"])) - one["position"] for one in shown} == {24}


def test_markup_in_names_stays_text(tmp_path, page):
    lab = Lab.create(tmp_path / MARKUP)
    write_episode(lab.raw / "keygrip" / MARKUP / MARKUP, 9, height=48, width=48)
    SampleDataset(tasks=(f"</script></title>{MARKUP}",)).write(lab.raw / "lerobot/a")
    lab.build()
    visit(page, report(lab, tmp_path / "report.html"))
    assert (page.title(), page.inner_text("#home")) == (f"{MARKUP} · robo-assets report", MARKUP)
    assert page.locator("script").count() == 1
    assert page.locator("[onerror]").count() == 0
    assert set(column(page, "episodes", 2)) == {MARKUP, f"</script></title>{MARKUP}"}
    assert page.locator("#source-keygrip .name").get_attribute("title") == MARKUP


def test_report_runs_no_script_but_its_own(chromium, demo_report, tmp_path):
    changed = tmp_path / "changed.html"
    added = "<script>document.title = 'run'</script></main>"
    changed.write_text(demo_report.read_text().replace("</main>", added))
    with chromium.new_page() as page:  # the fixture would take the refusal for a fault
        page.goto(changed.as_uri())
        page.wait_for_selector("#all-outputs td")
        assert page.title() == "home · robo-assets report"


def test_table_that_is_cut_short_says_so(page, lab, monkeypatch):
    SampleDataset(lengths=(5, 6, 7)).write(lab.raw / "lerobot/a")
    lab.build()
    monkeypatch.setattr(tables, "MOST_ROWS", 2)
    visit(page, report(lab, lab.root / "report.html"))
    assert len(column(page, "episodes", 1)) == 2
    assert "Only the first 2 are here." in page.inner_text("#all-episodes")


def test_raw_data_that_is_gone_or_damaged_is_a_note_on_the_page(demo_home, tmp_path):
    home = shutil.copytree(demo_home.root, tmp_path / "home", ignore=shutil.ignore_patterns("out"))
    shutil.rmtree(home / "raw/lerobot")
    for file in (home / "raw").rglob("*.*"):
        file.write_bytes(file.read_bytes()[:100])
    written = report(type(demo_home)(home), tmp_path / "report.html")
    found = answers_in(written)
    close_ups = [one for source in found["overview"]["sources"] for one in source["close_ups"]]
    notes = [note for one in close_ups for note in one["preview"]["notes"]]
    for source in ("mimicgen", "keygrip", "yor", "strips"):
        assert any(note.startswith(f"raw/{source}/") for note in notes)
    assert str(tmp_path) not in written.read_text() + json.dumps(found)


def test_report_replaces_an_earlier_report(lab, page):
    assert lab.cli("report").stdout == f"{lab.root / 'report.html'}\n"
    page.goto((lab.root / "report.html").as_uri())
    page.get_by_text("No episode has been read yet").wait_for()
    write_episode(lab.raw / "keygrip/wipe/first", 12, height=48, width=48)
    lab.build()
    assert cells(answers(lab)["table"], "Episode") == ["keygrip/wipe/first"]


@pytest.mark.parametrize("content", ["", "<!doctype html>\n<p>My own robo-assets report</p>"])
def test_report_leaves_any_other_file_alone(lab, content):
    (lab.root / "report.html").write_text(content)
    result = lab.cli("report")
    assert result.exit_code == 1
    assert "is not an earlier report" in result.stderr
    assert (lab.root / "report.html").read_text() == content


def test_histogram_counts_every_value_and_is_not_flattened_by_one():
    chart = histogram("Length", "", np.r_[np.arange(1000.0), 1e9])
    assert sum(chart.counts) == 1001
    assert chart.beyond
    assert max(chart.counts) <= 100


def test_plot_of_many_long_dimensions_keeps_the_named_one_and_its_spike():
    actions = np.outer(np.linspace(0, 1, 50_000), np.arange(20.0))
    actions[31_111, 0] = -0.5
    shown = traces(actions, [f"joint_{n}" for n in range(20)], named_in="In it, joint_0 leaps.")
    assert [trace.name for trace in shown[:2]] == ["joint_0", "joint_13"]
    assert ",100" in shown[0].points
    assert len(shown[0].points.split()) <= 200
