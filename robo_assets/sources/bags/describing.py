"""Describes a bag's episodes by its mapping, and accounts for every topic that it has."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from robo_assets.core.advice import under
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.limits import MAX_VALUES, is_rate
from robo_assets.core.manifest import FILE_STARTS, RECORDING_HASH, TRAJECTORY_HASH, Fact
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.formats.bags.decoding import Definitions, used_definitions
from robo_assets.formats.bags.fields import NOT_DATA, Path, is_naming, members, parsed_path
from robo_assets.sources.bags.alignment import Alignment
from robo_assets.sources.bags.cameras import cameras_of, keep_decodable
from robo_assets.sources.bags.clocks import set_times
from robo_assets.sources.bags.holding import ask_whether_held
from robo_assets.sources.bags.markers import Marker, Take
from robo_assets.sources.bags.references import require_topic, resolved
from robo_assets.sources.bags.scanning import BagLog, TopicLog
from robo_assets.sources.bags.settings import BagMapping
from robo_assets.sources.bags.signals import Signals
from robo_assets.sources.bags.splitting import Part, parts_of, takes_between_gaps
from robo_assets.sources.bags.streams import EpisodeStreams
from robo_assets.sources.bags.tracks import SECOND, Track
from robo_assets.table.mapping import ITS_TABLE, NEXT_STATE, with_control
from robo_assets.table.success import SUCCESS

_NEARLY_WHOLE = 0.02


class BagEpisode(NamedTuple):
    part: str  # its number, if the bag may hold several
    episode: Episode | None
    facts: dict[str, Fact]
    findings: list[Finding]


def require_mapping(path: str, mapping: BagMapping) -> None:
    if not mapping.action or (mapping.action == NEXT_STATE and not mapping.state):
        cause = "No mapping says which of its topics are the state and the action."
        remedy = f"`robo-assets inspect` drafts one from the bags. It goes {under('bags.files')}."
        raise BadInput("bag_unmapped", path, cause, remedy)


class MappedBag:
    """Raises BadInput where the bag and its mapping do not fit."""

    def __init__(self, bag: BagLog, mapping: BagMapping, definitions: Definitions) -> None:
        self._bag, self._mapping, self._path = bag, mapping, bag.paths[0]
        self._signals = Signals(bag, mapping)
        for text in mapping.hold or ():
            require_topic(bag, text)
        self._cameras = list(cameras_of(bag, mapping))
        rule, task = mapping.episodes, mapping.task_topic
        self._marker = self._marker_of(rule.topic) if rule and rule.topic else None
        self._task = self._marker_of(task) if task else None
        tracks = [*(camera.track for camera in self._cameras), *self._signals.tracks]
        markers = [marker.track for marker in (self._marker, self._task) if marker]
        self._used = {track.topic: track.log for track in (*tracks, *markers)}
        self._definitions = used_definitions(
            definitions, [log.connection for log in self._used.values()]
        )

        self._changes = [*self._signals.changes]
        self._changes += set_times([*tracks, *markers], mapping.clock, self._path)
        for camera in self._cameras:
            self._changes += keep_decodable(camera.track)
        self._alignment = self._aligned(tracks)

    def episodes(self) -> Iterator[BagEpisode]:
        rule = self._mapping.episodes
        parts = parts_of(self._alignment, self._takes(), are_marked=bool(self._marker))
        for number, part in enumerate(parts):
            facts: dict[str, Fact] = {RECORDING_HASH: digest(self._bag.start_identity, part.take)}
            facts[FILE_STARTS] = " ".join(self._bag.file_starts)
            name = ""
            if rule or len(parts) > 1:
                name, facts["episode_index"] = str(number), number
            if not len(part.steps):
                yield BagEpisode(name, None, facts, part.findings)
                continue
            # Decisions follow this hash. Edits count steps, so it must change just when they do.
            facts[TRAJECTORY_HASH] = digest(self._bag.identity, part.steps.tolist())
            episode, doubts = self._episode(part, is_alone=not rule)
            yield BagEpisode(name, episode, facts, [*part.findings, *doubts])

    def _takes(self) -> list[Take]:
        if not (rule := self._mapping.episodes):
            return [Take()]
        if self._marker:
            self._changes.append(f"Only the times that {rule.topic} marks as episodes are used.")
            return self._marker.takes(rule)
        action = self._signals.by_name.get(ACTION) or self._signals.by_name[STATE]
        steady = [value.track for value in action.values if not value.track.holds]
        return takes_between_gaps(
            list(set(steady)) or [self._alignment.lead], _in_ns(rule.gap_s) or 0
        )

    def _marker_of(self, text: str) -> Marker:
        return Marker(resolved(self._bag, text), self._path)

    def _aligned(self, tracks: list[Track]) -> Alignment:
        mapping, steady = self._mapping, [track for track in tracks if not track.holds]
        if not steady:
            cause = "Every mapped topic seems to be published only on change, so none sets steps."
            remedy = f"Map a camera. Or, if they come steadily, add this line {ITS_TABLE}.hold = []"
            raise BadInput("bag_dropout", self._path, cause, remedy)
        if not steady[0].period_ns:
            cause = f"{steady[0].name} has only one message, and the steps follow it."
            raise BadInput("bag_dropout", self._path, cause, "Map another, or exclude the bag.")
        lead, rate = steady[0], SECOND / steady[0].period_ns
        is_nearly_whole = abs(round(rate) - rate) <= _NEARLY_WHOLE * rate
        fps = mapping.fps or (float(round(rate)) if is_nearly_whole else round(rate, 2))
        if not is_rate(fps):
            cause = f"{lead.name} has {rate:.3g} messages a second, which is no rate for steps."
            raise BadInput("bag_dropout", self._path, cause, f"Add this line {ITS_TABLE}.fps = …")
        alignment = Alignment(tracks, lead, fps, _in_ns(mapping.max_age_s), self._path)
        timing = f"follow {lead.topic}" if alignment.lead_stride else "are evenly spaced"
        self._changes.append(
            f"The steps {timing} at {fps:g} fps, while all topics run. Each takes the latest "
            "message of every topic."
        )
        if held := list(dict.fromkeys(one.name for one in tracks if one.is_known_to_hold)):
            self._changes.append(
                f"The last value holds for {', '.join(held)}, as published only on change."
            )
        return alignment

    def _episode(self, part: Part, *, is_alone: bool) -> tuple[Episode, list[Finding]]:
        mapping, steps = self._mapping, part.steps
        streams = EpisodeStreams(self._bag, self._alignment, steps, self._definitions)
        signals = {}
        for name, signal in self._signals.by_name.items():
            if len(steps) * len(signal.values) > MAX_VALUES:
                cause = f"Its {name} has over {MAX_VALUES:,} numbers in all."
                raise BadInput("bag_too_long", self._path, cause, "Leave that out of the mapping.")
            tracks = self._signals.tracks
            signals[name] = streams.signal(name, signal, tracks, is_order_free=not mapping.joints)
        changes = [*self._changes, "The numbers of the state and the action become float32."]
        if mapping.action == NEXT_STATE:
            signals[ACTION] = replace(signals[STATE], name=ACTION, first=1, control="absolute")
            changes.append("Each step's action is the next state, so the last row is no step.")
            steps = steps[:-1]
        elif self._signals.by_name[ACTION].is_joint_positions:
            signals[ACTION] = replace(signals[ACTION], control="absolute")
        if part.is_split:
            changes.append("Dropouts split a recording into several episodes, and none is filled.")
        timings = {track: streams.timing(track) for track in self._alignment.tracks}
        changes += (
            f"Some steps repeat a picture of {camera.track.topic}, which has none of their own."
            for camera in self._cameras
            if timings[camera.track].repeats
        )
        tasks = self._task.tasks(steps) if self._task else []
        lacks = {} if tasks else {"task": "The bag does not say its task."}
        if mapping.state is None:
            lacks["state"] = "The mapping names none. Name its topics, or [] for none."
        silent = [
            track
            for track, timing in timings.items()
            if track.may_have_died
            and timing.worst_age_ms * 1e6 > self._alignment.sure_age_ns(track)
        ]
        question, doubts = ask_whether_held(silent, self._alignment.tracks, self._path)
        lacks |= question
        episode = Episode(
            task=tasks[0][1] if tasks else "",
            task_changes=tasks[1:],
            fps=self._alignment.fps,
            num_steps=len(steps),
            streams=[
                *signals.values(),
                *(streams.camera(one, len(steps)) for one in self._cameras),
            ],
            metadata=self._metadata(is_alone=is_alone),
            lacks=lacks | {k: text for one in self._cameras for k, text in one.lacks.items()},
            left_out=self._left_out(),
            conventions={k: text for one in self._cameras for k, text in one.conventions.items()},
            changes=changes,
            topics=list(timings.values()),
        )
        return with_control(episode, mapping), doubts

    def _metadata(self, *, is_alone: bool) -> dict[str, Any]:
        """A bag's `success` is an episode's own only if the bag has no others."""
        fields = {}
        for name, value in self._bag.metadata.items():
            if name.rpartition("/")[2] == SUCCESS:
                fields[SUCCESS if is_alone else f"bag/{SUCCESS}"] = value
            elif not self._mapping.ignores(name):
                fields[name] = value
        return fields

    def _left_out(self) -> dict[str, str]:
        names = [topic for topic in self._bag.topics if topic not in self._used]
        names += (name for log in self._used.values() for name in _unused_fields(log))
        reasons = dict.fromkeys(names, left_out.NOT_MAPPED)
        reasons |= dict.fromkeys(self._signals.unchosen_joints, left_out.NOT_AMONG_JOINTS)
        reasons |= dict.fromkeys(self._bag.attachments, left_out.OUTSIDE_EPISODES)
        ignored = (name for name in (*reasons, *self._bag.metadata) if self._ignores(name))
        return reasons | dict.fromkeys(ignored, left_out.IGNORED)

    def _ignores(self, name: str) -> bool:
        return self._mapping.ignores(name.lstrip("/"))


def _in_ns(seconds: float | None) -> float | None:
    return seconds and seconds * SECOND


def _unused_fields(log: TopicLog) -> Iterator[str]:
    """Those that hold something, beside the ones that are taken, as `velocity` may."""
    is_whole_text = "" in log.fields and str in log.fields[""].types
    if log.fields and not is_whole_text:
        paths = [parsed_path(field) for field in log.fields]
        yield from _beside(log.first_fields, paths, log.connection.topic)


def _beside(node: Any, paths: Sequence[Path], prefix: str) -> Iterator[str]:
    """A path that ends at `node` takes all of its numbers, and none of its texts."""
    if isinstance(node, list) and node:
        paths = [path[1:] if path and isinstance(path[0], int) else path for path in paths]
        yield from _beside(node[0], paths, prefix)
        return
    fields = members(node) or {}
    for name, value in fields.items():
        below = [path[1:] for path in paths if path[:1] == (name,)]
        below += [()] if () in paths and not isinstance(value, str) else []
        if name in ("joints", "points"):  # which a path may leave out
            below += [path for path in paths if path and path[0] not in fields]
        if name in NOT_DATA or is_naming(name, value):
            continue
        if below:
            yield from _beside(value, below, f"{prefix}.{name}")
        elif not hasattr(value, "__len__") or len(value):
            yield f"{prefix}.{name}"
