"""A new wording of an episode's task, which must reach all that repeats the recorded one."""

import re

from msgspec.structs import replace

from robo_assets.episode import left_out
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats.lerobot.keys import PERSISTENT

_INSTRUCTION = r"((natural_)?language_|task_)?instruction"
# Of the last part of a name. DROID has three wordings, among which trainers sample.
_WORDING = re.compile(rf"({_INSTRUCTION}|task|task_description|language_raw|prompt)(_?\d+)?")
_EMBEDDING = re.compile(rf"({_INSTRUCTION}|(natural_)?language|lang|task)_emb(edding)?s?(_?\d+)?")
_NO_REPHRASINGS = f"A new wording of the task removes any rephrasings of it from {PERSISTENT}."


def with_wording(episode: Episode, task: str) -> Episode:
    """Its other wordings become this one, and its embeddings of the recorded one go."""
    episode = without_embeddings(episode)

    def reworded(stream: Stream) -> Stream:
        if stream.name == PERSISTENT:
            return replace(stream, wording=task)
        if not _is(_WORDING, stream.name):
            return stream
        if stream.text_list:
            return replace(stream, texts=dict.fromkeys(stream.texts, task))
        return replace(stream, wording=task) if stream.dtype == "string" else stream

    fields = {
        name: task
        for name, value in episode.metadata.items()
        if isinstance(value, str) and _is(_WORDING, name)
    }
    streams = list(map(reworded, episode.streams))
    names = [one.name for one in streams if one not in episode.streams and one.name != PERSISTENT]
    episode = replace(episode, streams=streams, metadata=episode.metadata | fields)
    notes = [f"A new wording of the task also replaces {name}." for name in (*names, *fields)]
    notes += [_NO_REPHRASINGS] * (PERSISTENT in episode.signals)
    return episode.with_task(task).noting(*notes)


def without_embeddings(episode: Episode) -> Episode:
    """Those of its task's text, which only the model that made them could make anew."""
    gone = [one for one in episode.signals.values() if _is(_EMBEDDING, one.name)]
    names = (" + ".join(one.recorded_as) or one.name for one in gone)
    episode = episode.leaving_out(names, left_out.REWORDED)
    return replace(episode, streams=[one for one in episode.streams if one not in gone])


def _is(pattern: re.Pattern[str], name: str) -> bool:
    name = name.lower()
    is_other = "subtask" in name or name.startswith("source.")
    return not is_other and bool(pattern.fullmatch(re.split(r"[./]", name)[-1]))
