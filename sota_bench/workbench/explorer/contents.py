"""The JSON of one slice's explorer: exact counts over all rows, and the rows that fit."""

from collections.abc import Iterator, Sequence
from typing import Any

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.rows import BenchEntry
from sota_bench.core.units import Unit, is_pair
from sota_bench.grading import units_of
from sota_bench.release.results import Release
from sota_bench.review.code import Code
from sota_bench.source.places import places_of
from sota_bench.storage.layout import run_file, system_folder
from sota_bench.storage.repositories import Repositories
from sota_bench.workbench.explorer import labels
from sota_bench.workbench.explorer.outcomes import Grid, Outcomes
from sota_bench.workbench.explorer.priority import by_priority
from sota_bench.workbench.explorer.questions import Questions
from sota_bench.workbench.explorer.replies import Disclosure, Replies
from sota_bench.workbench.explorer.sources import Sources
from sota_bench.workbench.explorer.texts import Paths, Pool, Texts, script_json
from sota_bench.workbench.explorer.transcripts import Transcripts
from sota_bench.workbench.listing import Excerpt

#: Bytes, for all the explorers of a release together.
BUDGET = 6_000_000
#: These bound the time that one takes to build.
MOST_ROWS, _MOST_ANSWERS = 3000, 40_000


def _share(release: Release, name: str) -> float:
    """Of the budget. A small slice needs less, and a very large one is sampled anyway."""
    sizes = {k: min(len(each.selection.rows), 500) + 50 for k, each in release.slices.items()}
    return sizes[name] / sum(sizes.values())


class Rows:
    """Makes the records of some units. Their texts and answers go into `pool`."""

    def __init__(self, release: Release, name: str, units: Sequence[Unit]) -> None:
        self._release, self._result = release, release.slices[name]
        selection, shared = self._result.selection, release.settings.shared
        clones = Repositories.of_workspace(release.workspace, release.settings.repos)
        self.pool, rows = Pool(), [row for unit in units for row in unit]
        self.paths = Paths(
            [release.workspace, selection.slice.path.parent, *clones.mapped.values()]
        )
        self.own = labels.own_columns(rows, shared=shared)
        self._has_one_file = len(units) > 1 and len({row.file for row in rows}) == 1
        self._texts, self._questions = Texts(self.pool, self.paths), Questions(release, selection)
        self._sources = None if shared else Sources(Code(clones), self._questions.files)
        self._replies = dict(zip(self._result.systems, self._replies_on(rows), strict=True))

    def _replies_on(self, rows: Sequence[BenchEntry]) -> Iterator[Replies]:
        selection, release = self._result.selection, self._release
        quotes = not isinstance(selection.task, ListsFlaws)
        embargoed = [each for row in selection.everything if row.embargo for each in places_of(row)]
        disclosure = Disclosure(quotes, quotes and not release.settings.shared, embargoed)
        systems = [] if release.settings.shared else selection.systems
        quoted = {each.name for each in systems if self._questions.is_asked_by_row(each)}
        asked = ((row.finding_id, self._questions.of(row)) for row in rows if quoted)
        targets = {name: question.target_id for name, question in asked if question}
        shown = [row.finding_id for row in rows]
        for name, answered in self._result.systems.items():
            own_name = release.settings.own_name(name)
            folder = system_folder(release.workspace, selection.slice.name, own_name)
            repeats = range(1, answered.repeats + 1) if name in quoted else ()
            journals = (run_file(folder, answered.origin.fingerprint, repeat) for repeat in repeats)
            transcripts = [Transcripts(journal, targets.values()) for journal in journals]
            own = targets if name in quoted else {}
            lines = answered.table[answered.table["finding_id"].isin(shown)]
            yield Replies(lines, disclosure, self._texts, own, transcripts)

    def code(self, unit: Unit) -> list[dict[str, Excerpt]]:
        """Each row's files, or none in a report that is to be shared."""
        return self._sources.of(unit) if self._sources else [{} for _ in unit]

    def question(self, row: BenchEntry) -> str:
        """What the plain call is asked about a row, unless all answers were recorded elsewhere."""
        is_asked = any(each.targets for each in self._replies.values())
        if is_asked and (question := self._questions.of(row)):
            return question.task
        return ""

    def reply(self, system: str, row: BenchEntry) -> str:
        """A system's own words on a row in its first run, if the page may quote them.

        Of a reply in JSON, those are the descriptions of its findings.
        """
        answer = self._replies[system].of(row)[0]
        notes = [self.pool[note] for *_, note in answer.get("findings", ()) if note]
        text = self.pool[answer.get("reply", 0)] or ""
        is_json = text.lstrip().startswith(("{", "[", "```")) or text in ("true", "false")
        return " ".join(notes) if is_json else text

    def of(self, unit: Unit) -> Iterator[dict[str, Any]]:
        for row, files in zip(unit, self.code(unit), strict=True):
            yield {
                "names": labels.names_of(row, self.own, by_file=not self._has_one_file),
                "cells": labels.cells(row, self.own),
                "files": [
                    [path, self._texts.add_code(x.text), *x[1:]] for path, x in files.items()
                ],
                "places": [place for place in places_of(row) if place.path in files],
                "answers": [
                    list(map(self.pool.add, each.of(row))) for each in self._replies.values()
                ],
            }


def _summary(grid: Grid, method: int, naive: int) -> dict[str, Any]:
    gain = grid.gain(method, naive)
    return {
        "kinds": [{"name": k.name, "right": k.right, **k.look._asdict()} for k in grid.kinds],
        "counts": grid.counts(),
        "total": len(grid.units),
        "gains": int((gain > 0).sum()),
        "losses": int((gain < 0).sum()),
    }


def _codes(grid: Grid, item: int) -> list[list[int]]:
    return [codes[:, item].tolist() for codes in grid.codes]


def contents(release: Release, name: str) -> str:
    result = release.slices[name]
    task, systems = result.selection.task, list(result.systems)
    primary = release.primary[1] if release.primary[1] in result.comparisons else None
    primary = primary or next(iter(result.comparisons))
    naive_of = {each: systems.index(result.naive_of(each)) for each in result.comparisons}
    compared = systems.index(primary), naive_of[primary]

    units = units_of(result.selection.rows)
    outcomes, metric = Outcomes.of(result, units), task.metrics.get(result.primary_metric)
    by_pair = bool(len(outcomes.pairs.units) and metric and metric.unit == "pair")
    runs = sum(each.repeats for each in result.systems.values())
    most = min(MOST_ROWS, _MOST_ANSWERS // runs) * len(units) // len(result.selection.rows)
    order = by_priority(outcomes, outcomes.pairs if by_pair else outcomes.rows, *compared, most)

    rows = Rows(release, name, [units[index] for index in order])
    room, pooled = BUDGET * _share(release, name), 0
    held: dict[int, str] = {}
    for index in order:
        record: dict[str, Any] = {"rows": list(rows.of(units[index]))}
        for place, row in enumerate(record["rows"], outcomes.starts[index]):
            row["codes"] = _codes(outcomes.rows, place)
        if is_pair(units[index]):
            record["codes"] = _codes(outcomes.pairs, int(outcomes.pairs.units.searchsorted(index)))
        room -= len(encoded := rows.paths.hidden_in_data(script_json(record))) + 1
        if held and rows.pool.size > room:
            break
        held[index], pooled = encoded, len(rows.pool)

    head = {
        "slice": name,
        "systems": [{"name": each, "naive": naive_of.get(each)} for each in systems],
        "method": compared[0],
        "view": "pairs" if by_pair else "rows",
        "views": {k: _summary(getattr(outcomes, k), *compared) for k in ("pairs", "rows")},
        "columns": [*labels.COLUMNS.items(), *([each, each] for each in rows.own)],
        "own": rows.own,
        "shared": release.settings.shared,
        "quotes": not isinstance(task, ListsFlaws),
        "scans": any("n_counted" in each.table for each in result.systems.values()),
    }
    listed = ",".join(held[index] for index in sorted(held))
    return f'{script_json(head)[:-1]},"pool":{rows.pool.json(pooled)},"units":[{listed}]}}'
