"""A dataset's lists of tasks and of subtasks, and the columns whose numbers point into them."""

import json
from collections.abc import Mapping

import numpy as np

from robo_assets.exports.steps import Columns
from robo_assets.sets.index import SetIndex

TASKS = "tasks"
_NO_TEXT = -1

Numbers = Mapping[str, Mapping[str, int]]  # by list, and then by text


def text_numbers(index: SetIndex) -> Numbers:
    """The set's tasks come first, and so keep their numbers. GR00T's annotations follow them."""
    texts = {TASKS: dict.fromkeys(index.tasks)}
    for stream in (stream for member in index.episodes for stream in member.episode.streams):
        if stream.text_list:
            texts.setdefault(stream.text_list, {}).update(dict.fromkeys(stream.texts.values()))
    for subtasks in filter(None, (member.subtasks for member in index.episodes)):
        own = (one.text for one in (*subtasks.marks, *subtasks.recorded))
        texts[TASKS].update(dict.fromkeys(["", *own]))
    return {name: {text: at for at, text in enumerate(own)} for name, own in texts.items()}


def numbered(signals: Columns, index: SetIndex, numbers: Numbers) -> Columns:
    """With each text of such a column as its number, and each list of texts as JSON."""
    columns = dict(signals)
    for name, feature in index.features.items():
        if feature.text_list:
            own = numbers[feature.text_list]
            rows = [[own.get(text, _NO_TEXT) for text in row] for row in signals[name]]
            columns[name] = np.array(rows, np.int64)
        elif feature.has_several_texts:
            lists = signals[name].reshape(-1, *feature.shape).tolist()
            columns[name] = np.array(
                [[json.dumps(own, ensure_ascii=False)] for own in lists], object
            )
    return columns
