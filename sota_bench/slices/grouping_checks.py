"""Mistakes in a table that its schema allows, but that change its groups, twins or metric."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from sota_bench.core.capabilities import Classifies
from sota_bench.core.cells import NOT_GIVEN, column_name
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import task_for
from sota_bench.core.units import scored_rows
from sota_bench.text.plurals import counted

Rows = Sequence[BenchEntry]
#: What people type for "none" or "as above".
_PLACEHOLDERS = {*filter(None, NOT_GIVEN), "none", "None", "#N/A", "?"}
_PLACEHOLDERS |= {'"', "''", "〃", "ditto", "same"}
_LIKE = {
    "group": r"(groups?|grp|cluster|app(lication)?|project|repo(sitory)?)(_?(id|name|no|url))?",
    "pair_id": r"(pairs?|twins?)(_?(id|name|no|number))?",
}
_TOO_SURE = "so the interval may be far too narrow"
_LEFT_OUT = "pair_correct leaves them out"


def _some(rows: Rows) -> str:
    return f"{counted(len(rows), 'row')}, such as {rows[0].finding_id!r:.60}"


def _spelling(name: str) -> str:
    """A name without its case, its punctuation, and the ".0" that pandas adds to a number."""
    return " ".join(re.findall(r"\d+|[^\W\d_]+", name.casefold().removesuffix(".0"))) or name


def _of_groups(rows: Rows) -> Iterator[str]:
    names = dict.fromkeys(filter(None, [row.group for row in rows]))
    if names and (blank := [row for row in rows if not row.group]):
        yield (
            f"`group` is blank on {_some(blank)}, as merged cells are exported. Each counts as a "
            f"group of its own, {_TOO_SURE}; fill it in on every row."
        )
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(_spelling(name), name)) != name:
            yield f"{other!r:.60} and {name!r:.60} count as two groups; if one, spell them alike."
            break


def _of_twins(rows: Rows, dataset: Rows) -> Iterator[str]:
    if not (paired := [row for row in rows if row.pair_id]):
        return
    pairs = pd.factorize(np.array([row.pair_id for row in paired], object))[0]
    sizes, firsts = np.bincount(pairs), np.unique(pairs, return_index=True)[1]
    lasts = np.argsort(pairs, kind="stable")[sizes.cumsum() - 1]
    ones, others = ([paired[at] for at in each[sizes == 2].tolist()] for each in (firsts, lasts))
    twins = zip(ones, others, strict=True)
    if apart := [one for one, other in twins if one.group and other.group not in (one.group, None)]:
        yield f"the twin is in another group for {_some(apart)}; give both the same group."
    lone = [paired[at] for at in firsts[sizes == 1].tolist()]
    alike = [a for a, b in zip(ones, others, strict=True) if a.ground_truth == b.ground_truth]
    # A twin that is set aside, or a label that a review has corrected, is no mistake.
    times = Counter(row.pair_id for row in dataset) if lone or alike else Counter()
    if lone := [row for row in lone if times[row.pair_id] == 1]:
        yield f"no other row has the `pair_id` of {_some(lone)}. {_LEFT_OUT}; give both twins one."
    if alike := [row for row in alike if times[row.pair_id] == 2]:
        yield f"the twin has the same label for {_some(alike)}. {_LEFT_OUT}; check the `pair_id`."
    if single := [row for row in rows if not row.pair_id and row.ground_truth == "vuln"]:
        yield f"there is a flaw but no `pair_id` on {_some(single)}. {_LEFT_OUT}."


def _of_placeholders(rows: Rows) -> Iterator[str]:
    for field in _LIKE:
        if found := _PLACEHOLDERS.intersection(map(attrgetter(field), rows)):
            yield f"{min(found)!r} under `{field}` is read as a name, which ties its rows together."


def _ties_units(rows: Rows, value_of: Callable[[BenchEntry], Any]) -> bool:
    given = {row.pair_id or row.finding_id: str(value) for row in rows if (value := value_of(row))}
    return 1 < len(set(given.values())) < len(given)


def _of_columns(rows: Rows) -> Iterator[str]:
    """Find a column that seems to hold the groups or the pairs under another name."""
    own = dict.fromkeys(name for row in rows if row.extra for name in row.extra)
    readers = {name: lambda row, name=name: (row.extra or {}).get(name) for name in own}
    for field, pattern in _LIKE.items():
        if any(map(attrgetter(field), rows)):
            continue
        for name, reader in (readers | {"repo": attrgetter("repo")}).items():
            if re.fullmatch(pattern, column_name(name)) and _ties_units(rows, reader):
                yield (
                    f"rows that share `{name}` have no `{field}`, and are taken as independent, "
                    f"{_TOO_SURE}. To tie them, copy it to a column `{field}`."
                )
                break


def check_grouping(dataset: Rows) -> list[str]:
    """A sentence for each kind of mistake, with a row that shows it and the remedy."""
    rows = scored_rows(dataset)
    found = [*_of_groups(rows), *_of_placeholders(rows), *_of_columns(rows)]
    if isinstance(task_for(dataset), Classifies):
        found += _of_twins(rows, dataset)
        found += {
            "vuln": ["no row is secure, so false alarms are not measured."],
            "secure": ["no row is vulnerable, so missed flaws are not measured."],
        }.get(" ".join({row.ground_truth for row in rows}), [])
    return found


def warn_of_grouping(dataset: Rows, name: str) -> None:
    for mistake in check_grouping(dataset):
        warnings.warn(f"{name}: {mistake}", stacklevel=1)  # one place, so that each is shown once
