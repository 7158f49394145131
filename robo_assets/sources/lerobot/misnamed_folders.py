"""Points out a folder that a dataset lacks while one of nearly that name lies beside it."""

from collections.abc import Container, Sequence
from pathlib import Path

from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import printable
from robo_assets.formats.lerobot.lists import ListedEpisode
from robo_assets.storage.namesakes import find_namesake


def misnamed_folders(
    dataset: Path, episodes: Sequence[ListedEpisode], files: Container[str]
) -> list[Finding]:
    """Among the folders of the episodes' files. `files` are those that could be read."""
    listed = {span.file for episode in episodes for span in episode.videos.values()}
    listed |= {episode.data_file or "data/*" for episode in episodes}
    lacking = {name.rpartition("/")[0] for name in listed if name not in files}
    if not lacking:
        return []
    folders = {name.rpartition("/")[0] for name in listed}
    in_use = {dataset / part for name in folders for part in (Path(name), *Path(name).parents)}
    found = (misnamed_folder(dataset / name, in_use) for name in sorted(lacking))
    return list(dict.fromkeys(filter(None, found)))


def misnamed_folder(folder: Path, in_use: Container[Path] = ()) -> Finding | None:
    """The other folder is never read in its place, as only its name speaks for it."""
    if not (namesake := find_namesake(folder, in_use)):
        return None
    missing, found = printable(namesake.missing.name), printable(namesake.found.name)
    cause = f"There is no folder {missing}, but {found} lies beside it."
    remedy = f"If {found} is meant, rename it to {missing}."
    if namesake.found in in_use:
        cause += " That one is read under its own name."
        remedy = f"If they are one and the same, take {missing} out of the metadata."
    return warning("folder_misnamed", namesake.missing, cause, remedy)
