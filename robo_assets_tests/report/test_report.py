import base64
import shutil

import cv2
import numpy as np
import pytest

from robo_assets.report.charts import histogram, traces
from robo_assets.samples.clips import write_episode
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import draw, read_number
from robo_assets.samples.video import write_video
from robo_assets.samples.yor import SampleEpisode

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
