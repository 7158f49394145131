"""Drafts a bag's mapping from its topics' types and names. Nothing is read by it until the user
has put it in a config."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from robo_assets.episode.camera_roles import is_on_the_arm
from robo_assets.formats.bags.fields import FieldError, Values, members, parsed_path, values_at
from robo_assets.sources.bags.scanning import BagLog, TopicLog
from robo_assets.table.inspection import Suggestion
from robo_assets.table.mapping import NEXT_STATE

_COMMAND = re.compile(r"command|cmd|target|goal|desired|action|leader|master|teleop|setpoint", re.I)
_GRIPPER = re.compile(r"gripper", re.IGNORECASE)
_MARKER = re.compile(r"record|episode", re.IGNORECASE)
_TASK = re.compile(r"task|instruction|prompt|language", re.IGNORECASE)
_TRANSPORT = re.compile(r"/(compressed|compressedDepth|theora|h264)$")
_NO_NAME = re.compile(r"(image|img|video)(_\w+)?|compressed\w*|raw|data|colou?r|rgb|h26\d", re.I)
_JOINT_FIELDS = ("position", "positions")


class _Topic(NamedTuple):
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
    state = [one for one in topics if one.joint_field and not _is_command(one)]
    draft = dict(_vectors(topics, state)) | dict(_cameras(topics))
    if not draft.get("cameras"):
        draft["fps"] = Suggestion(30, "No camera sets the rate of the steps, so choose one.")
    texts = [one for one in topics if _is_text(one.values("")) and _TASK.search(one.name)]
    if texts:
        why = f"{texts[0].name} holds text, and is named like a task."
        draft["task"] = Suggestion({"topic": texts[0].name}, why)
    else:
        why = (
            "No topic tells the task, so it is only the folder's name. Write the instruction as "
            "`task`, or give `--task`."
        )
        draft["task"] = Suggestion({"folder": True}, why, is_placeholder=True)
    for one in topics:
        if _MARKER.search(one.name) and not _TASK.search(one.name) and _is_marker(one):
            why = f"{one.name} is named like a marker of episodes."
            draft["episodes"] = Suggestion({"topic": one.name}, why)
    return draft


def _vectors(topics: Sequence[_Topic], state: list[_Topic]) -> Iterator[tuple[str, Suggestion]]:
    # A topic that only repeats the joints of a fuller or a faster one adds nothing.
    joints: set[str] = set()
    for one in sorted(state, key=lambda one: (-len(_joints(one)), -one.log.count)):
        is_beside = any(_namespace(one) != _namespace(other) != "" for other in state)
        if joints >= set(_joints(one)) and not (is_beside and _namespace(one)):
            state.remove(one)
        joints.update(_joints(one))
    if not state:
        yield "state", Suggestion(["…"], "No topic has the positions of joints. Name the state's.")
    else:
        why = "These have the positions of joints, and are not named like commands."
        yield "state", Suggestion([one.reference(one.joint_field) for one in state], why)
    commands = [one for one in topics if _is_command(one) and _command_field(one) is not None]
    of_joints = [one for one in commands if one.joint_field or one.kind.endswith("MultiArray")]
    if of_joints:  # a twist or a pose beside them is rather what they were computed from
        commands = [one for one in commands if one in of_joints or _GRIPPER.search(one.name)]
    if commands:
        references = [one.reference(_command_field(one)) for one in commands]
        yield "action", Suggestion(references, "These hold numbers, and are named like commands.")
    elif state:
        why = "No topic is named like a command, so the robot may have been moved by hand."
        yield "action", Suggestion(NEXT_STATE, why)
    else:
        yield "action", Suggestion(["…"], "No topic is named like a command. Name the action's.")


def _cameras(topics: Sequence[_Topic]) -> Iterator[tuple[str, Suggestion]]:
    """Of the forms in which image_transport offers one camera, it takes that with most pictures."""
    forms: dict[tuple[str, bool], _Topic] = {}
    for one in sorted(topics, key=lambda one: one.log.count):
        if one.log.image and len(one.log.image.data):
            forms[_TRANSPORT.sub("", one.name), bool(one.log.image.depth)] = one
    named: dict[str, dict[str, str]] = {"cameras": {}, "depth": {}}
    for (base, is_depth), one in sorted(
        forms.items(), key=lambda item: (is_on_the_arm(item[0][0]), item[0])
    ):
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
    return topic.values(topic.joint_field or "").keys


def _namespace(topic: _Topic) -> str:
    return topic.name.strip("/").rpartition("/")[0]


def _is_command(topic: _Topic) -> bool:
    is_of_an_action_server = "/_action/" in topic.name
    is_named = bool(_COMMAND.search(topic.name)) or topic.kind == "JointTrajectory"
    return is_named and not is_of_an_action_server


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
