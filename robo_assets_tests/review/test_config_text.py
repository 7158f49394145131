"""Changing a table in the text of the config."""

import pytest

from robo_assets.review.config_text import ConfigText

TEXT = """# Ours.
[sets.mugs]  # for the paper
where   = '''task = "# [x]"
'''  # why
size = [  # small
  96, 128,
]
fps = 10

[[sets.mugs.convert]]
units = "same"  # checked

[[sets.mugs.convert]]
scale = 2

# About the next.
[sets."mugs-2"]
cameras.scene = "top\""""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_changes_keep_comments_order_and_line_ends(line_end):
    text = ConfigText(TEXT.replace("\n", line_end))
    text.put(("sets", "mugs", "where"), "task = '\"é\" \\'")
    text.put(("sets", "mugs", "size"), [48, 64])
    text.remove(("sets", "mugs", "fps"))
    text.put(("sets", "mugs", "export"), ["zarr"])
    text.put(("sets", "mugs", "convert"), [{"units": "same"}, {"offset": 1}])
    text.put(("sets", "mugs-2", "cameras"), {"wrist": ["a b"]})
    expected = r"""# Ours.
[sets.mugs]  # for the paper
where   = "task = '\"é\" \\'"  # why
# small
size = [48, 64]
export = ["zarr"]

[[sets.mugs.convert]]
units = "same"  # checked


[[sets.mugs.convert]]
offset = 1

# About the next.
[sets."mugs-2"]
cameras = {wrist = ["a b"]}
"""
    assert str(text) == expected.replace("\n", line_end)


def test_a_removed_table_leaves_its_comments_and_its_neighbours():
    text = ConfigText(TEXT)
    text.remove(("sets", "mugs"))
    comments = ["# Ours.", "# for the paper", "# why", "# small", "# checked", "# About the next."]
    lines = [line for line in str(text).splitlines() if line]
    assert lines == [*comments, '[sets."mugs-2"]', 'cameras.scene = "top"']
