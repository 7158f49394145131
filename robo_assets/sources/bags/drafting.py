"""Drafts a bag's mapping from its topics' types and names. Nothing is read by it until the user
has put it in a config."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from robo_assets.core.names import some
from robo_assets.episode.camera_roles import is_on_the_arm
from robo_assets.formats.bags.fields import FieldError, Values, members, parsed_path, values_at
from robo_assets.sources.bags.scanning import BagLog, TopicLog
from robo_assets.table.inspection import Suggestion
from robo_assets.table.mapping import NEXT_STATE


def _words(*words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({'|'.join(words)})s?(?![a-z])", re.IGNORECASE)


_LEADER = _words("leader", "master")
_COMMAND = _words(
    "command", "commanded", "cmd", "target", "goal", "desired", "action", "teleop", "setpoint"
)
_SIDE = _words("left", "right", r"\d+")
_GRIPPER = re.compile(r"gripper|finger", re.IGNORECASE)
_MARKER = _words("record", "recording", "episode")
_NO_MARKER = _words("success", "failure", "failed", "result", "reward", "length", "time", "name")
_ONE_EDGE = _words("stop", "stopped", "end", "done", "discard")
_TASK = _words("task", "instruction", "prompt", "language")
_NO_TASK = _words("status", "state", "result", "id", "feedback")
_NO_CAMERA = _words("debug", "annotated", "overlay", "viz", "mask", "segmentation")
_TRANSPORT = re.compile(r"/(compressed|compressedDepth|theora|h264)$")
_NO_NAME = re.compile(r"(image|img|video)(_\w+)?|compressed\w*|raw|data|colou?r|rgb|h26\d", re.I)
_WIDEST_GRIPPER = 2
_RARER = 20  # a command that is sent so much less often than another is rather for homing
_JOINT_FIELDS = ("position", "positions")


@dataclass(frozen=True, eq=False)
class _Topic:
    name: str
    log: TopicLog

    def values(self, field: str) -> Values:
        with suppress(FieldError):
            return values_at(self.log.first_fields, parsed_path(field))
        return Values()

    @property
    def joint_field(self) -> str | None:
        """The field that has its joints' positions."""
        kinds = {field: self.values(field) for field in _JOINT_FIELDS}
        return next((f for f, own in kinds.items() if own.keys and "joints" in own.kind), None)

    @property
    def kind(self) -> str:
        return self.log.connection.type.replace(".", "/").rpartition("/")[2]

    def reference(self, field: str | None) -> str:
        return f"{self.name}.{field}" if field else self.name


def drafted_mapping(bag: BagLog) -> dict[str, Suggestion]:
    topics = [_Topic(name, log) for name, log in sorted(bag.topics.items()) if log.first_fields]
    draft = {"state": _state(topics)}
    draft["action"] = _action(topics, has_state=draft["state"].is_chosen)
    draft |= _cameras(topics)
    if "cameras" not in draft:
        draft["fps"] = Suggestion(30, "No camera sets the rate of the steps, so choose one.")
    return draft | {"task": _task(topics)} | dict(_episodes(topics))


def _state(topics: Sequence[_Topic]) -> Suggestion:
    """Drivers publish one arm's joints several times over, and two arms may share their names."""
    measured = [one for one in topics if one.joint_field and not _is_command(one)]
    chosen, seen = [], defaultdict[tuple[str, ...], set[str]](set)
    for one in sorted(
        measured,
        key=lambda one: (-len(_joints(one)), not one.name.endswith("/joint_states"), len(one.name)),
    ):
        if not set(_joints(one)) <= seen[_side(one)] | seen[()]:
            chosen.append(one)
            seen[_side(one)].update(_joints(one))
    if not chosen:
        return Suggestion(
            ["…"], "No topic has the positions of joints. Name the state's.", is_chosen=False
        )
    why = "These have the positions of joints, and are not named like commands."
    references = [one.reference(one.joint_field) for one in measured if one in chosen]
    return Suggestion(references, why + _passed_over(measured, chosen))


def _action(topics: Sequence[_Topic], *, has_state: bool) -> Suggestion:
    named = [one for one in topics if _is_command(one)]
    commands = [one for one in named if _command_field(one) is not None]
    sides = dict.fromkeys(map(_side, commands))
    chosen = [one for side in sides for one in _one_arms([c for c in commands if _side(c) == side])]
    plans = [one for one in named if one.kind == "JointTrajectory" and one not in commands]
    if plans and not any(_width(one) > _WIDEST_GRIPPER for one in chosen):
        why = (
            f"{plans[0].name} has plans of several points, and no command for each step. Take "
            'each plan\'s goal, as here, or write "next_state".'
        )
        return Suggestion([f"{plans[0].name}.points[-1].positions"], why, is_chosen=False)
    if chosen:
        references = [one.reference(_command_field(one)) for one in commands if one in chosen]
        why = "These hold numbers, and are named like commands."
        return Suggestion(references, why + _passed_over(named, chosen))
    if has_state and not named:
        why = "No topic is named like a command, so the robot may have been moved by hand."
        return Suggestion(NEXT_STATE, why)
    why = "No topic that is named like a command holds plain numbers. Name the action's."
    return Suggestion(["…"], why + _passed_over(named, []), is_chosen=False)


def _one_arms(commands: Sequence[_Topic]) -> list[_Topic]:
    """Of rival commands to one arm, that which is sent throughout and is nearest to its joints."""
    arms = [one for one in commands if _width(one) > _WIDEST_GRIPPER]
    most = max((one.log.count for one in arms), default=0)

    def rank(one: _Topic) -> tuple[bool, ...]:
        is_of_joints = bool(one.joint_field) or one.kind.endswith(("MultiArray", "GroupCommand"))
        return one.log.count < most / _RARER, not is_of_joints, bool(_LEADER.search(one.name))

    chosen = sorted(arms, key=rank)[:1]
    joints = {joint for one in chosen for joint in _joints(one)}
    for one in sorted(commands, key=rank):
        if one.joint_field and joints:
            is_further = joints.isdisjoint(_joints(one))
        else:
            is_further = one not in arms and not any(map(_GRIPPER.search, joints))
        if is_further:
            chosen.append(one)
            joints.update(_joints(one))
    return chosen


def _task(topics: Sequence[_Topic]) -> Suggestion:
    texts = [one for one in topics if _is_text(one.values("")) and _TASK.search(one.name)]
    if chosen := [one for one in texts if not _NO_TASK.search(one.name)][:1]:
        why = f"{chosen[0].name} holds text, and is named like a task."
        return Suggestion({"topic": chosen[0].name}, why + _passed_over(texts, chosen))
    why = (
        "No topic tells the task, so it is only the folder's name. Write the instruction as "
        "`task`, or give `--task`."
    )
    return Suggestion({"folder": True}, why, is_placeholder=True)


def _episodes(topics: Sequence[_Topic]) -> Iterator[tuple[str, Suggestion]]:
    named = [one for one in topics if _MARKER.search(one.name) and _is_marker(one)]
    markers = [one for one in named if not (_NO_MARKER.search(one.name) or _TASK.search(one.name))]
    if len(markers) == 1 and not _ONE_EDGE.search(markers[0].name):
        why = f"{markers[0].name} is named like a marker of episodes."
        yield "episodes", Suggestion({"topic": markers[0].name}, why + _passed_over(named, markers))
    elif markers:
        why = (
            f"{some([one.name for one in markers])} may mark episodes, but only one topic can. "
            "Without this line, each bag is one episode."
        )
        yield "episodes", Suggestion({"topic": "…"}, why, is_chosen=False)


def _passed_over(candidates: Sequence[_Topic], chosen: Sequence[_Topic]) -> str:
    others = [one.name for one in candidates if one not in chosen]
    return f" Passed over: {some(others, 8)}." if others else ""


def _cameras(topics: Sequence[_Topic]) -> Iterator[tuple[str, Suggestion]]:
    """Of the forms in which image_transport offers one camera, it takes that with most pictures."""
    forms: dict[tuple[str, bool], _Topic] = {}
    for one in sorted(topics, key=lambda one: one.log.count):
        if one.log.image and len(one.log.image.data) and not _NO_CAMERA.search(one.name):
            forms[_TRANSPORT.sub("", one.name), bool(one.log.image.depth)] = one
    named: dict[str, dict[str, str]] = {"cameras": {}, "depth": {}}
    most = max((one.log.count for one in forms.values()), default=0)

    def rank(form: tuple[str, bool]) -> tuple[object, ...]:
        """The steps follow the first."""
        return forms[form].log.count < 0.4 * most, is_on_the_arm(form[0]), form

    for base, is_depth in sorted(forms, key=rank):
        one = forms[base, is_depth]
        words = [word for word in base.split("/") if word and not _NO_NAME.fullmatch(word)]
        name = re.sub(r"\W+", "_", "_".join(dict.fromkeys(words)), flags=re.ASCII)[-56:] or "camera"
        name += "_depth" * (is_depth and "depth" not in name.lower())
        while any(name in own for own in named.values()):
            name += "_2"
        named["depth" if is_depth else "cameras"][name] = one.name
    if named["cameras"]:
        why = "These hold pictures. The steps follow the first, at its rate unless `fps` is given."
        yield "cameras", Suggestion(named["cameras"], why)
    if named["depth"]:
        yield "depth", Suggestion(named["depth"], "These hold depth maps.")


def _joints(topic: _Topic) -> Sequence[str]:
    return topic.values(topic.joint_field).keys if topic.joint_field else ()


def _width(command: _Topic) -> int:
    return len(command.values(_command_field(command) or "").keys)


def _side(topic: _Topic) -> tuple[str, ...]:
    return tuple(_SIDE.findall(topic.name.lower()))


def _is_command(topic: _Topic) -> bool:
    is_of_an_action_server = "/_action/" in topic.name
    is_named = _COMMAND.search(topic.name) or (_LEADER.search(topic.name) and topic.joint_field)
    return bool(is_named or topic.kind == "JointTrajectory") and not (
        is_of_an_action_server or topic.log.image
    )


def _command_field(topic: _Topic) -> str | None:
    """None if it has no numbers."""
    fields = members(topic.log.first_fields) or {}
    field = topic.joint_field or next((f for f in ("data", "twist", "pose") if f in fields), "")
    values = topic.values(field).values
    return field if values and not topic.log.image and _are_numbers(values) else None


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _is_text(found: Values) -> bool:
    return len(found.values) == 1 and isinstance(found.values[0], str)


def _is_marker(topic: _Topic) -> bool:
    return topic.kind == "Empty" or len(topic.values("").values) == 1
