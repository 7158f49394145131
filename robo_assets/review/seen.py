"""What the page showed of an episode. A decision may overwrite that, and nothing else."""

from collections.abc import Iterable, Mapping

from duckdb import DuckDBPyConnection
from msgspec import Struct

from robo_assets.catalog.queries import ask, listed
from robo_assets.core.edit import Edit, Ends, Subtask
from robo_assets.core.errors import UsageError


class Seen(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Which recording an id stands for, and what has been decided on it."""

    content_hash: str | None = None
    exclusion: str | None = None  # its reason
    ranges: tuple[Ends, ...] = ()
    wording: str | None = None
    labels: dict[str, str] = {}
    subtasks: tuple[Subtask, ...] = ()

    @property
    def parts(self) -> dict[str, str]:
        """As `Edit.parts`, and "exclusion"."""
        edit = Edit(kept=self.ranges, task=self.wording, labels=self.labels, subtasks=self.subtasks)
        parts = edit.parts
        if self.exclusion is not None:
            parts["exclusion"] = f"an exclusion with the reason {self.exclusion!r}"
        return parts


def as_now(catalog: DuckDBPyConnection, episode_ids: Iterable[str]) -> dict[str, Seen]:
    query = f"""
        SELECT episode_id, content_hash, exclusion, d.ranges, d.task, d.labels, d.subtasks
        FROM episodes e
        LEFT JOIN (FROM edits WHERE NOT is_outdated) d USING (episode_id)
        LEFT JOIN (
            SELECT episode_id, min(reason) AS exclusion FROM exclusions GROUP BY episode_id
        ) USING (episode_id)
        WHERE episode_id IN {listed("ids")}
    """
    rows = ask(catalog, query, ids=list(episode_ids)).rows
    return {
        episode_id: Seen(
            content_hash,
            exclusion,
            tuple((steps["first_step"], steps["end_step"]) for steps in ranges or ()),
            wording,
            labels or {},
            tuple(Subtask(**subtask) for subtask in subtasks or ()),
        )
        for episode_id, content_hash, exclusion, ranges, wording, labels, subtasks in rows
    }


def require_same_recordings(now: Mapping[str, Seen], seen: Mapping[str, Seen]) -> None:
    """A build may have given an id to another recording."""
    for episode_id, shown in seen.items():
        if episode_id not in now or now[episode_id].content_hash != shown.content_hash:
            raise UsageError(
                f"{episode_id} is no longer the recording that this page showed, so nothing "
                "changed. Reload the page, and decide again."
            )


def require_parts_seen(
    now: Mapping[str, Seen], seen: Mapping[str, Seen], written: Mapping[str, str | None]
) -> None:
    """`written` has what each part becomes. Of an episode that `seen` lacks, none was seen."""
    for episode_id, state in sorted(now.items()):
        present, shown = state.parts, seen.get(episode_id, Seen()).parts
        for part, wanted in written.items():
            if present.get(part) not in (shown.get(part), wanted):
                has = f"has {present[part]}" if part in present else f"no longer has {shown[part]}"
                raise UsageError(
                    f"{episode_id} {has}. It was changed elsewhere, or this page had not loaded "
                    "that yet, so nothing was saved. Look at it as it is now, and decide again."
                )
