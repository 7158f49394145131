"""An episode as `read` gives it: a mapping of streams, each read when it is indexed."""

from collections.abc import Iterator, Sequence

from robo_assets.api.display import episode_html
from robo_assets.api.samples import OpenFiles, Samples
from robo_assets.core.errors import did_you_mean
from robo_assets.core.findings import Finding
from robo_assets.episode import record
from robo_assets.sets.index import Member, camera_key, feature_key


class Episode:
    """One episode, with the steps that an export takes.

    In a notebook it displays its cameras and plots.

    `episode[key]` gives a stream's `Samples`, under the key that it has in a LeRobot export, such
    as "action", "observation.state" or "observation.images.front". Iterating gives the keys, as
    of a dict, but `len(episode)` counts the steps.

    Attributes:
        id: As an export of the same path would name it.
        source_id: In an export, the id of the raw episode. Else None.
        task: The text at its first step.
        task_changes: Each later step at which the task changes, with the new text.
        fps: Steps a second. None if the recording does not say.
        robot_type: None if the recording does not say.
        split: In its own dataset, if that has splits.
        metadata: Whatever else the recording says of it, under its own names.
        left_out: What was recorded and is no stream here, each with the reason.
        findings: What the checks found.
    """

    def __init__(
        self,
        episode: record.Episode,
        files: OpenFiles,
        findings: Sequence[Finding] = (),
        source_id: str | None = None,
    ) -> None:
        self.record = episode
        self.id, self.source_id = episode.id, source_id
        member = _whole(episode)
        self.task, self.task_changes = episode.task, tuple(member.episode.task_changes)
        self.fps, self.robot_type, self.split = episode.fps, episode.robot_type, episode.split
        self.metadata, self.left_out = dict(episode.metadata), dict(episode.left_out)
        self.findings = tuple(findings)
        self._num_steps = member.num_steps
        self._streams: dict[str, Samples] = {}
        for stream in (stream for stream in episode.streams if not stream.is_rendered):
            key = camera_key(stream.name) if stream.is_camera else feature_key(stream.name)
            self._streams[key] = Samples(key, stream, member, files)

    def __getitem__(self, key: str) -> Samples:
        if key in self._streams:
            return self._streams[key]
        if not isinstance(key, str):
            raise TypeError(f'Name a stream first, and then its steps: episode["action"][{key!r}].')
        if key in self.left_out:
            raise KeyError(f"{key} of {self.id} is left out, as {self.left_out[key]}.")
        raise KeyError(f"{self.id} has no stream {key!r}. {did_you_mean(key, self._streams)}")

    def __len__(self) -> int:
        return self._num_steps

    def __iter__(self) -> Iterator[str]:
        return iter(self._streams)

    def __contains__(self, key: object) -> bool:
        return key in self._streams

    def keys(self) -> list[str]:
        return list(self._streams)

    def items(self) -> list[tuple[str, Samples]]:
        return list(self._streams.items())

    def __repr__(self) -> str:
        rate = f" at {self.fps:g} fps" if self.fps else ""
        return f"<Episode {self.id}: {len(self):,} steps{rate}, {self.task!r}, {self.keys()}>"

    def _repr_html_(self) -> str:
        facts: dict[str, object] = {
            "task": self.task,
            "steps": f"{len(self):,}",
            "fps": self.fps or "not stated",
        }
        facts |= {"robot": self.robot_type, "exported from": self.source_id}
        return episode_html(self.id, [*facts.items(), *self.metadata.items()], self._streams)

    def _ipython_key_completions_(self) -> list[str]:
        return self.keys()


def _whole(episode: record.Episode) -> Member:
    """As a set takes it: the steps that every camera shows, with the rewards of all rows."""
    recorded = episode.num_steps or 0
    counts = [camera.count for camera in episode.cameras if camera.count]
    member = Member(episode, "", 0, span=(0, recorded + episode.final_rows))
    return member.taking(range(min([recorded, *counts])))
