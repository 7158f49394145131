"""How a mapping names a topic and a field of it: "/joint_states.position"."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.sources.bags.scanning import BagLog, TopicLog
from robo_assets.sources.bags.settings import BagMapping

CORRECT_IT = "Correct the mapping. `robo-assets inspect` lists the bag's topics."


class Reference(NamedTuple):
    text: str  # as the user wrote it
    log: TopicLog
    field: str

    @property
    def topic(self) -> str:
        return self.log.connection.topic


def field_of(reference: str, topic: str) -> str | None:
    """None if it is not of this topic. A leading slash does not count, as ROS adds one."""
    reference, topic = reference.lstrip("/"), topic.lstrip("/")
    if reference == topic:
        return ""
    return reference.removeprefix(f"{topic}.") if reference.startswith(f"{topic}.") else None


def followed_fields(mapping: BagMapping, topic: str) -> Collection[str] | None:
    """Those of this topic that the mapping names. None if it does not name the topic."""
    fields = {field_of(text, topic) for text in _signal_references(mapping)} - {None}
    cameras = (*(mapping.cameras or {}).values(), *(mapping.depth or {}).values())
    is_camera = any(field_of(text, topic) == "" for text in cameras)
    return sorted(map(str, fields)) if fields or is_camera else None


def require_topic(bag: BagLog, text: str) -> str:
    fitting = [topic for topic in bag.topics if field_of(text, topic) is not None]
    if not fitting:
        others = did_you_mean(text.partition(".")[0], list(bag.topics)) if bag.topics else ""
        cause = f"It has no topic for {text!r}. {others}".rstrip()
        raise BadInput("bag_topic_missing", bag.paths[0], cause, CORRECT_IT)
    return max(fitting, key=lambda own: (len(own.lstrip("/")), text.startswith(own)))


def resolved(bag: BagLog, text: str) -> Reference:
    """Raises BadInput unless the bag has messages of that topic, and they can be decoded."""
    log = bag.topics[topic := require_topic(bag, text)]
    if log.problem:
        raise BadInput.of(log.problem)
    if not log.count:
        remedy = "Nothing published it during the recording. Exclude the bag, or map another topic."
        raise BadInput("bag_topic_missing", bag.paths[0], f"{topic} has no message.", remedy)
    return Reference(text, log, field_of(text, topic) or "")


def _signal_references(mapping: BagMapping) -> Iterator[str]:
    yield from mapping.state or ()
    yield from mapping.action if isinstance(mapping.action, list) else ()
    yield from (mapping.columns or {}).values()
    if mapping.task_topic:
        yield mapping.task_topic
    if mapping.episodes and mapping.episodes.topic:
        yield mapping.episodes.topic
