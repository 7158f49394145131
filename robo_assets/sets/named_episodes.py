"""The episodes that a set's conditions name by id. Each is followed as an exclusion is."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import some
from robo_assets.core.recipe import Recipe, Request
from robo_assets.sets import id_meanings
from robo_assets.sets.id_history import IdHistory
from robo_assets.sets.id_literals import IdLiteral, conditions, id_literals, with_literals
from robo_assets.sets.id_meanings import Meanings, after_build, only_added_or_removed
from robo_assets.table.following import Follower, Present, Whereabouts, find_present, listed_in


class NamedEpisodes:
    def __init__(
        self, request: Request[Any], sources: Sequence[Recipe[Any]], folder: Path, where: str
    ) -> None:
        self._request, self._home, self._folder = request, request.scope.home, folder
        parents = [parent for source in sources for parent in request.upstream[source.asset]]
        self._tables = [parent.manifest for parent in parents if parent.manifest]
        self._namespaces = tuple({f"{one.scope.namespace}/" for one in parents if one.scope})
        self.findings: list[Finding] = []
        self.in_doubt: set[str] = set()  # each has a named id, and is not the recording meant
        self._present_ids: dict[IdLiteral, str] = {}

        table = msgspec.to_builtins(request.scope.settings.sets.get(request.name)) or {}
        own = conditions(table | {"where": where})
        literals = list(dict.fromkeys(one for condition in own for one in id_literals(condition)))
        path = id_meanings.meanings_file(request)
        if not literals and not path.exists():
            return
        assets = [source.asset for source in sources]
        self._history = IdHistory(self._home, assets, {one.episode_id for one in literals})
        self._ids = {row.episode_id for table in self._tables for row in table.episodes}
        kept = id_meanings.read_meanings(path)
        meanings = self._meanings(kept, id_meanings.bare_ids(own))
        if meanings != kept and not request.is_trial:
            id_meanings.keep_meanings(path, meanings)
        self._follow(literals, meanings)

    def as_now(self, condition: str) -> str:
        """With the id that each named episode has now."""
        return with_literals(
            condition, lambda literal: IdLiteral(self._present_ids.get(literal, literal.episode_id))
        )

    def _meanings(self, kept: Meanings | None, mentions: Counter[str]) -> Meanings:
        config, previous = self._home.config_file, self._request.previous
        saved_at = config.stat().st_mtime if config.exists() else math.inf
        last_build = previous.materialization_id if previous else ""
        before = kept or self._by_past_builds(saved_at, last_build)
        if before.guessed_after != last_build:
            before = msgspec.structs.replace(before, guessed=[])
        if Counter(before.mentions) != mentions:
            before = self._still_meant(before, mentions)

        def could_be_known(name: str) -> bool:
            """An id that no build had when it was last looked for is not looked for again."""
            is_new = name not in before.mentions and name.startswith(self._namespaces)
            return is_new or name in self._ids

        build = id_meanings.present_build(self._request, mentions)
        meanings = after_build(before, build, self._history, saved_at, could_be_known)
        meanings.guessed_after = last_build if meanings.guessed else ""
        unread = {name for name, content in meanings.hashes.items() if not content}
        for name, episode in self._present(unread).items():
            content = episode.trajectory_hash
            if name in unread and content and self._history.ids_of(content) == {name}:
                meanings.hashes[name] = content  # it has been mended
        return meanings

    def _by_past_builds(self, saved_at: float, last_build: str) -> Meanings:
        """Releases up to 1.1.0 kept no meanings, but their manifests have the conditions."""
        meanings = Meanings()
        for build in id_meanings.past_builds(self._request):
            if not only_added_or_removed(Counter(meanings.mentions), build.mentions):
                meanings = Meanings()
            meanings = after_build(meanings, build, self._history, saved_at)
        meanings.guessed_after = last_build
        return meanings

    def _still_meant(self, before: Meanings, mentions: Counter[str]) -> Meanings:
        """For conditions that were edited. An id that has moved could now be meant either way."""
        earlier = Counter(before.mentions)
        named = {name: IdLiteral(name, content) for name, content in before.hashes.items()}
        found = self._whereabouts(named.values())
        now = {name: found[literal] for name, literal in named.items()}
        moved = {
            name for name, one in now.items() if one.episode_id != name or one.outcome == "taken"
        }
        if not (unclear := sorted(moved & mentions.keys())):
            return before
        followed = {name: one.episode_id for name, one in now.items() if one.outcome == "found"}
        if mentions == Counter(followed[name] for name in earlier.elements() if name in followed):
            hashes = {new: before.hashes[old] for old, new in followed.items()}
            return Meanings(mentions=dict(mentions), hashes=hashes)
        involved = moved | {followed[name] for name in moved & followed.keys()}
        if only_added_or_removed(earlier, mentions) and involved.isdisjoint(mentions - earlier):
            return before
        present = self._present(set(unclear))
        as_then = [named[name] for name in unclear]
        as_now = [
            IdLiteral(name, present[name].trajectory_hash) for name in unclear if name in present
        ]
        if not as_now:  # no other episode has any of them
            return before
        raise BadInput(
            "set_ids_unclear",
            self._folder,
            f"The set's ids were edited after its episodes were renumbered, so {some(unclear)} "
            "could mean what had the id before, or what has it now.",
            f"For the former, write {_listed(as_then)}. For the latter, write {_listed(as_now)}.",
        )

    def _present(self, ids: set[str], hashes: Iterable[str | None] = ()) -> dict[str, Present]:
        wanted = set(filter(None, hashes))
        return find_present(self._home, listed_in(self._tables if ids else ()), ids, wanted)

    def _whereabouts(self, literals: Iterable[IdLiteral]) -> dict[IdLiteral, Whereabouts]:
        hashes = {literal: literal.trajectory_hash for literal in literals}
        ids = {literal.episode_id for literal in hashes}
        present = self._present(ids, hashes.values())
        if set(hashes.values()) - {None, *(one.trajectory_hash for one in present.values())}:
            hashes = {one: old and self._history.renewed(old) for one, old in hashes.items()}
            present = self._present(ids, hashes.values())
        listed = {literal.episode_id: content for literal, content in hashes.items()}
        follower = Follower(self._home, listed, present)
        found = {}
        for literal, content in hashes.items():
            name = literal.episode_id
            if content:
                found[literal] = follower.follow(name, content)
            elif name in present and present[name].trajectory_hash:
                found[literal] = Whereabouts("taken", name)
            else:  # it still cannot be read, or is gone
                found[literal] = Whereabouts("found" if name in present else "unknown", name)
        return found

    def _follow(self, literals: Sequence[IdLiteral], meanings: Meanings) -> None:
        meant = {literal: literal for literal in literals if literal.trajectory_hash}
        for name, content in meanings.hashes.items():
            meant[IdLiteral(name)] = IdLiteral(name, content)
        whereabouts = self._whereabouts(meant.values())
        found = {one.episode_id for one in whereabouts.values() if one.outcome == "found"}
        present = self._present({literal.episode_id for literal in meant})
        moves = []
        for literal, recording in meant.items():
            name, now = literal.episode_id, whereabouts[recording]
            if now.outcome == "found":
                self._present_ids[literal] = now.episode_id
                if now.episode_id != name:
                    moves.append(f"{name} is now {now.episode_id}")
                continue
            if now.outcome == "taken" or name in found:
                self._present_ids[literal] = f"{name}~"  # which no episode has
            elif name in present:
                self.in_doubt.add(name)
            self.findings.append(self._missing(name, now, present.get(name)))
        if moves:
            cause = f"The set follows the episodes that it names by id: {some(moves)}."
            self.findings.append(info("set_id_followed", self._folder, cause, ""))
        if unknown := [one.episode_id for one in literals if one not in meant and self._is_id(one)]:
            cause = f"The set names {some(unknown)}, and no episode has ever had such an id."
            self.findings.append(warning("set_id_missing", self._folder, cause, "Mend the id."))
        if meanings.guessed:
            taken = [IdLiteral(name, meanings.hashes[name]) for name in meanings.guessed]
            self.findings.append(self._guessed(taken))

    def _is_id(self, literal: IdLiteral) -> bool:
        """Rather than a pattern, or a dataset's name."""
        text = literal.episode_id
        is_part = "%" in text or any(text in episode_id for episode_id in self._ids)
        return text.startswith(self._namespaces) and not is_part

    def _missing(self, name: str, now: Whereabouts, holder: Present | None) -> Finding:
        cause = f"The recording that the set names as {name} is gone, or cannot be read."
        if now.holders:
            cause = (
                f"The recording that the set names as {name} cannot be told from its copies: "
                f"{some(now.holders)}."
            )
        if name in self.in_doubt:
            cause += " What now has that id is left out."
        elif holder:
            cause += " Another episode has moved to that id, and is not taken for it."
        remedy = "Take the id out of the set's conditions."
        if holder and holder.trajectory_hash:
            remedy += f" To mean what has it now, write {IdLiteral(name, holder.trajectory_hash)}."
        return warning("set_id_missing", self._folder, cause, remedy)

    def _guessed(self, taken: Sequence[IdLiteral]) -> Finding:
        cause = (
            f"More than one recording has had the id {some([one.episode_id for one in taken])}. "
            "The set means the one that had it when the config was last saved."
        )
        remedy = (
            f"If that is right, you can say so by writing {_listed(taken)}. If not, choose the "
            "episodes on the review page, and save the set again."
        )
        return warning("set_id_guessed", self._folder, cause, remedy)


def _listed(literals: Iterable[IdLiteral]) -> str:
    return ", ".join(map(str, literals))
