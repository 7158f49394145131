"""The files of a v3.0 dataset whose list of episodes lacks chunk and file numbers."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from string import Formatter
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.lerobot.info import DatasetInfo
from robo_assets.storage.listing import walk

Entry = Mapping[str, Any]
Numbers = dict[str, int]  # by the template's field


def listed_numbers(template: str, entry: Entry, prefix: str) -> dict[str, Any]:
    """What the entry has for each number that the template needs. A blank is None."""
    listed = {}
    for field in ("chunk_index", "file_index"):
        if f"{{{field}" in template:
            value = entry.get(f"{prefix}/{field}", entry.get(f"{prefix}_{field}"))
            listed[field] = None if isinstance(value, float) and math.isnan(value) else value
    return listed


def lacks_numbers(template: str, entry: Entry, prefix: str) -> bool:
    return None in listed_numbers(template, entry, prefix).values()


def only_video(
    dataset: AnyPath, info: DatasetInfo, key: str, entries: Mapping[int, Entry]
) -> Numbers:
    """The numbers of the one video that holds all episodes of this camera.

    `entries` are by episode. Raises BadInput if there is, or may have been, another video.
    """
    prefix = f"videos/{key}"
    found = _numbers_of_videos(dataset, info, key)
    listed = [listed_numbers(info.video_path, entry, prefix) for entry in entries.values()]
    # A camera without any video is reported as such, under the name that its first would have.
    numbers = found[0] if found else dict.fromkeys(listed[0], 0)
    if len(found) > 1:
        doubt = f"there are {len(found):,} videos to choose from"
    elif not found:
        return numbers
    elif any(one[field] not in (None, numbers[field]) for one in listed for field in one):
        doubt = "other entries name a video that is not there"
    elif _times_start_again([entries[index] for index in sorted(entries)], prefix):
        doubt = "its times start again, so there was more than the one video that is there"
    elif info.total_episodes != len(entries) and (min(entries) > 0 or any(numbers.values())):
        doubt = "the one video that is there may be that of episodes which the list lacks"
    else:
        return numbers
    cause = f"The list of episodes lacks the file numbers of {key}, and {doubt}."
    columns = " and ".join(f"`{prefix}/{field}`" for field in numbers)
    remedy = f"Give each entry {columns}, or copy the dataset again."
    raise BadInput("lerobot_metadata", os.path.join(dataset, "meta/episodes"), cause, remedy)


def _times_start_again(entries: Sequence[Entry], prefix: str) -> bool:
    starts = [entry.get(f"{prefix}/from_timestamp") for entry in entries]
    known = [start for start in starts if isinstance(start, int | float)]
    return any(later <= earlier for earlier, later in pairwise(known))


def _numbers_of_videos(dataset: AnyPath, info: DatasetInfo, key: str) -> list[Numbers]:
    """Of each file that the template can name for this camera, whether or not it can be read."""
    pattern, fields = "", []
    for text, field, _, _ in Formatter().parse(os.path.normpath(info.video_path)):
        pattern += re.escape(text)
        if field == "video_key":
            pattern += re.escape(key)
        elif field:
            pattern += "([0-9]+)"
            fields.append(field)
    found = []
    for folder, listing in walk(os.fspath(dataset)):
        for name in (*listing.files, *listing.broken):
            path = os.path.relpath(os.path.join(folder, name), dataset)
            if match := re.fullmatch(pattern, path):
                numbers = dict(zip(fields, map(int, match.groups()), strict=True))
                numbers.pop("episode_index", None)
                if numbers not in found:
                    found.append(numbers)
    return found
