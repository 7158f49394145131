"""Several kept ranges and subtasks on the timeline, in Chromium."""

import pytest
from playwright.sync_api import expect

from robo_assets.catalog.edits import read_edits
from robo_assets.samples.lerobot import SampleDataset

EPISODE = "lerobot/ada#0"

expect.set_options(timeout=60_000)


@pytest.fixture
def server(lab, serve, outputs_unchecked):
    SampleDataset(lengths=(80,), height=96, width=128).write(lab.raw / "lerobot/ada")
    lab.build("lerobot_episodes")
    return serve(lab)


def drag(page, start, end, across):
    """From one step to another, at the height of an element."""
    box = page.locator(across).bounding_box()
    page.mouse.move(box["x"] + start / 80 * box["width"], box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + end / 80 * box["width"], box["y"] + 5, steps=3)
    page.mouse.up()


def test_ranges_and_subtasks_are_made_changed_deleted_and_undone(lab, server, page):
    def saved(notice, words):
        page.locator(".notice", has_text=notice).wait_for()
        assert str(read_edits(lab.home)[EPISODE]) == words

    def press_at(step, key):
        drag(page, 10, step + 0.5, ".track")
        page.keyboard.press(key)

    def write(text):
        page.get_by_label("What is done").fill(text)
        page.keyboard.press("Enter")

    server.visit(page, "/episode", id=EPISODE, step=0)
    page.get_by_role("button", name="Cut here").wait_for()
    press_at(20, "c")
    saved("Trimmed to 0:20, 20:80", "keep 0:20, 20:")
    press_at(40, "[")
    saved("Trimmed to 0:20, 40:80", "keep 0:20, 40:")
    press_at(59, "]")
    saved("Trimmed to 0:20, 40:60", "keep 0:20, 40:60")
    drag(page, 19.7, 50, ".track")  # the first range's end stops at the second
    saved("Trimmed to 0:40, 40:60", "keep 0:40, 40:60")
    page.keyboard.press("u")
    saved("Undone", "keep 0:20, 40:60")
    page.get_by_label("Remove the range 0:20").wait_for()

    press_at(14, "m")
    write("reach; <b>")
    saved("Marked the subtask 0:15", "keep 0:20, 40:60; subtask 0:15 'reach; <b>'")
    drag(page, 50, 12, ".subtasks")
    write("grasp")
    expect(page.locator("dialog .problem")).to_contain_text("overlaps 0:15")
    page.get_by_label("From", exact=True).fill("15")
    page.keyboard.press("Enter")
    page.get_by_label("Subtask 15:50 grasp").click()
    page.get_by_label("To", exact=True).fill("55")
    write("grasp the cup")
    both = "subtask 0:15 'reach; <b>'; subtask 15:55 'grasp the cup'"
    saved("Marked the subtask 15:55", f"keep 0:20, 40:60; {both}")
    page.get_by_label("Subtask 0:15").click()
    page.get_by_role("button", name="Delete").click()
    saved("Removed the subtask 0:15", "keep 0:20, 40:60; subtask 15:55 'grasp the cup'")
    page.keyboard.press("u")
    page.get_by_label("Subtask 0:15").wait_for()
    page.get_by_label("Remove the range 0:20").click()
    saved("Removed the range 0:20", f"keep 40:60; {both}")

    lab.cli("edit", EPISODE, "--keep", "0:5", "--keep", "40:60")
    page.keyboard.press("w")
    saved("has the ranges 0:5, 40:60. It was changed elsewhere", f"keep 0:5, 40:60; {both}")
    server.visit(page)
    expect(page.locator(".episode .tag.edited")).to_have_text(["keeps 0:5, 40:60", "2 subtasks"])


def test_a_subtask_that_was_not_shown_is_neither_replaced_nor_removed(lab, server):
    def mark(first_step, end_step, text, **seen):
        subtasks = [{"first_step": first_step, "end_step": end_step, "text": text}]
        return server.post("decide", kind="edit", episode_ids=[EPISODE], subtasks=subtasks, **seen)

    lab.cli("edit", EPISODE, "--subtask", "0:20", "reach")
    assert "has the subtask 0:20 'reach'" in mark(0, 20, "grasp")["error"]
    assert "has the subtask 0:20 'reach'" in mark(0, 20, "")["error"]
    assert "overlap" in mark(10, 30, "grasp")["error"]
    assert mark(20, 30, "grasp")["count"] == 1
    mark(0, 20, "approach", seen=server.get("episodes")["decided"])
    assert lab.sql("SELECT text FROM subtasks ORDER BY first_step") == [("approach",), ("grasp",)]
