"""All that a page may show of some rows: their fields, code, questions and answers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target
from sota_bench.core.units import Unit
from sota_bench.release.jobs import Work
from sota_bench.release.results import Release
from sota_bench.review.code import Code, carried
from sota_bench.source.places import places_of
from sota_bench.storage.git import GitError
from sota_bench.storage.repositories import Repositories
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem
from sota_bench.workbench.explorer import labels
from sota_bench.workbench.explorer.replies import Replies
from sota_bench.workbench.explorer.texts import Paths, Pool
from sota_bench.workbench.frames import primary_slice
from sota_bench.workbench.listing import Excerpt, shown_files

#: The limit on commits, and on files, that are read with git. Each takes milliseconds.
_MOST_LOOK_UPS = 200


class Rows:
    """Some units of the primary slice, given by their rows' ids. Nothing is fetched for them."""

    def __init__(self, release: Release, units: Sequence[Sequence[str]]) -> None:
        settings, workspace = release.settings, release.workspace
        self._selection = selection = primary_slice(release).selection
        self.units = [tuple(map(selection.grader.row, unit)) for unit in units]
        rows = [row for unit in self.units for row in unit]
        self.own_columns = labels.own_columns(rows, shared=settings.shared)
        self._by_file = len(units) < 2 or len({row.file for row in rows}) > 1
        clones = Repositories.of_workspace(workspace, settings.repos)
        self.pool = Pool(Paths([workspace, selection.slice.path.parent, *clones.mapped.values()]))
        self._code, self._is_shared = Code(clones), settings.shared
        self._commits, self._files = set[tuple[str, str]](), dict[tuple[str, str, str], str]()

        self._setup = Work(settings, workspace, call=False).setup(selection)
        self._quoted = {each.name for each in selection.systems if self._is_quoted(each)}
        questions = ((row.finding_id, self._question(row)) for row in rows if self._quoted)
        targets = {name: question.target_id for name, question in questions if question}
        self.replies = {
            name: Replies(release, name, rows, targets if name in self._quoted else {}, self.pool)
            for name in primary_slice(release).systems
        }

    def _question(self, row: BenchEntry) -> Target | None:
        with suppress(KeyError, ValueError):
            return self._setup.task.question(row, self._selection.targets[row.finding_id])
        return None

    def _is_quoted(self, system: BaseSystem) -> bool:
        """Whether its journals are shown. A scanner's are not: one reply covers a whole tree."""
        row = self._selection.rows[0]
        if (
            self._is_shared
            or isinstance(system, RecordedSystem)
            or not (usual := self._question(row))
        ):
            return False
        own = system.question(row, self._selection.targets[row.finding_id], self._setup)
        return own.target_id == usual.target_id

    def question(self, row: BenchEntry) -> str:
        """What the plain call is asked about a row, unless all answers were recorded elsewhere."""
        return question.task if self._quoted and (question := self._question(row)) else ""

    def _at_commit(self, row: BenchEntry) -> Mapping[str, str]:
        """The files of the row's locations, from a clone or the cache."""
        if len(self._commits) < _MOST_LOOK_UPS:
            self._commits.add((row.repo, row.commit_sha))
        paths = [row.file, *(each.path for each in places_of(row))]
        keys = {path: (row.repo, row.commit_sha, path) for path in paths}
        for path, key in keys.items():
            if key[:2] in self._commits and len(self._files) < _MOST_LOOK_UPS:
                with suppress(KeyError, GitError):
                    self._files[key] = self._files.get(key) or self._code.files(row)[path]
        return {path: self._files[key] for path, key in keys.items() if key in self._files}

    def _from_task(self, row: BenchEntry) -> Mapping[str, str]:
        """The code of a row that its task made, such as a repair case."""
        question = self._question(row) if self._selection.everything.is_derived else None
        if question and "commit" not in question.input:
            with suppress(ValueError, OSError):
                given = self._setup.task.show(question, self._setup, True)
                return dict(given.input.get("files", {}))
        return {}

    def code(self, unit: Unit) -> list[dict[str, Excerpt]]:
        """Each row's files, or none in a report that is to be shared."""
        if self._is_shared:
            return [{} for _ in unit]
        trees = [carried(row) or self._at_commit(row) or self._from_task(row) for row in unit]
        return shown_files(unit, trees)

    def records(self, unit: Unit) -> Iterator[dict[str, Any]]:
        """Each row as the explorer's script reads it. Its texts and answers go into the pool."""
        for row, files in zip(unit, self.code(unit), strict=True):
            yield {
                "names": labels.names_of(row, self.own_columns, by_file=self._by_file),
                "cells": labels.cells(row, self.own_columns),
                "files": [[path, self.pool.add_code(x.text), *x[1:]] for path, x in files.items()],
                "places": [place for place in places_of(row) if place.path in files],
                "answers": [list(map(self.pool.add, x.of(row))) for x in self.replies.values()],
            }
