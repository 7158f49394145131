"""A whole source for recordings laid out as `<task>/<episode>`, given only how to describe one."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Request, S, Scope, Upstream
from robo_assets.episode.record import Episode
from robo_assets.storage.files import reading
from robo_assets.storage.listing import list_folder, walk
from robo_assets.table.file_table import Checked, FileTable


class TaskFolders(FileTable[S]):
    """Checks each file or folder of a task as one episode.

    It takes any folder for a task, so it serves in a home, and not for `robo-assets export`.
    """

    partitioned_by = "task"

    @abstractmethod
    def describe(self, path: Path) -> Episode:
        """Where the episode's signals and pictures lie. Raises BadInput to quarantine it."""

    def check(self, path: Path, options: None) -> Iterator[Checked]:
        from robo_assets.checks.reading import check_episode
        from robo_assets.readers.episode_reader import EpisodeReader

        with reading(path), closing(EpisodeReader()) as reader:
            episode, quality = check_episode(reader, self.describe(path))
        yield Checked(episode, quality.facts, quality.findings)

    def placed(self, request: Request[S], raw: Input, checked: Checked) -> Checked:
        if not checked.episode or checked.episode.task:
            return checked
        return replace(checked, episode=replace(checked.episode, task=self.task_name(request, raw)))

    def partitions(self, scope: Scope[S], upstream: Upstream) -> Sequence[str]:
        return list_folder(scope.raw).folders

    def recognised(self, scope: Scope[S]) -> list[Path]:
        return [scope.raw / name for name in list_folder(scope.raw).folders]

    def inputs(self, scope: Scope[S], name: str, previous: Manifest | None) -> Sequence[InputFiles]:
        task, episodes = list_folder(scope.raw / name), []
        for entry in sorted(task.files + task.folders + task.broken):
            path = scope.raw / name / entry
            below = list(walk(path)) if entry in task.folders else []
            files = [f"{folder}/{file}" for folder, listing in below for file in listing.files]
            arriving = any(listing.arriving for _, listing in below)
            episode_id = scope.episode_id(f"{name}/{entry}")
            episodes.append(
                InputFiles(episode_id, path, tuple(files) if below else (str(path),), not arriving)
            )
        return episodes
