"""Points an episode's streams to what its transforms have stored."""

from collections.abc import Sequence

from msgspec.structs import replace

from robo_assets.episode.grippers import as_deltas
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stamped, Stream
from robo_assets.readers.computed import computed_locator
from robo_assets.sets.conversion import described
from robo_assets.sets.index import feature_key
from robo_assets.sets.joints import names_as_read
from robo_assets.sets.user_transforms.code import Code
from robo_assets.sets.user_transforms.job import Stored

_NO_LONGER_TRUE = "perhaps no longer true after the set's `transforms`"


def with_stored(episode: Episode, codes: Sequence[Code], stored: Stored, path: str) -> Episode:
    recorded = episode.signals
    names = {key: STATE if key == feature_key(STATE) else key for key in stored.columns}
    computed = {name: _stream(name, episode, stored, path) for name in names.values()}
    replaced = [recorded[name] for name in computed if name in recorded]
    changes = [*episode.changes, *_conversions(replaced), *_sentences(episode, codes, stored)]
    episode = replace(episode.with_signals((recorded | computed).values()), changes=changes)
    # GR00T's file tells where each slice of the recorded vectors lies, and what its values are.
    if "modality" in episode.dataset_fields and computed.keys() & {STATE, ACTION}:
        modality = dict(episode.dataset_fields["modality"])
        gone = [f"modality.json's {name}" for name in computed if modality.pop(name, None)]
        fields = episode.dataset_fields | {"modality": modality}
        episode = replace(episode.leaving_out(gone, _NO_LONGER_TRUE), dataset_fields=fields)
    return episode


def _stream(name: str, episode: Episode, stored: Stored, path: str) -> Stream:
    key, recorded = feature_key(name), episode.signals
    column, old = stored.columns[key], recorded.get(name)
    origin = old or recorded.get(STATE) or recorded[ACTION]
    stream = Stream(
        name=name,
        data=computed_locator(path, key, stored.num_steps, origin),
        kind="tensor" if len(column.shape) > 1 else "vector",
        dtype=column.dtype,
        shape=column.shape,
        names=column.names,
        control=column.control,
        content_hash=stored.file and stored.file[1],
    )
    if old and isinstance(old.clock, Stamped):
        seconds = [old.clock.seconds[old.position(step)] for step in range(stored.num_steps)]
        stream = replace(stream, clock=Stamped(seconds))
    meaning = stream.shape, column.names, stream.control
    if old and meaning == (old.shape, list(names_as_read(old)), old.control):
        return replace(stream, parts=old.parts, absolute_parts=old.absolute_parts)
    return as_deltas(stream) if stream.control == "delta" else stream


def _conversions(replaced: Sequence[Stream]) -> list[str]:
    """The card tells of `convert` by the streams that have one, and these no longer do."""
    names = {stream.name: names_as_read(stream) for stream in replaced}
    sentence = described(Episode(streams=replaced), names)
    return [f"Converted before the transforms ran. {sentence}"] if sentence else []


def _sentences(episode: Episode, codes: Sequence[Code], stored: Stored) -> list[str]:
    known, sentences = set(map(feature_key, episode.signals)), []
    for code, keys in zip(codes, stored.keys, strict=True):
        done = [f"{'replaces' if key in known else 'adds'} {key}" for key in keys]
        deeds = ", ".join(done) or "changes nothing"
        data = f", data files {code.data_hash[:12]}" if code.data_hash else ""
        sentences.append(f"The transform {code.name} (code {code.hash[:12]}{data}) {deeds}.")
        known.update(keys)
    return sentences
