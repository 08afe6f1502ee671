"""How the drafts of `import history` agree with the checked rows of authz_history_v1.

Run: python benchmarks/history_agreement.py OWNER/NAME=CLONE ... [--table]

Each clone is imported from its own history alone, at the commit that the importer chooses.
docs/history.md explains the columns. "Other drafts" are advisories that the slice does not hold.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sota_bench.core.rows import BenchEntry
from sota_bench.formats import read_slice
from sota_bench.formats.history import HistoryImport, import_history
from sota_bench.source.places import Place, parse_place, places_of
from sota_bench.storage.diffs import renamed_between
from sota_bench.storage.git import git
from sota_bench.storage.repositories import Repositories

#: By column, the count and what it is a part of.
SHARES = {
    "Checked rows found": ("found", "rows"),
    "Checked locations covered": ("covered", "checked"),
    "With suggestions": ("reached", "checked"),
    "Drafted locations on a checked one": ("drafted_right", "drafted"),
    "Suggestions on a checked one": ("suggested_right", "suggested"),
}
COLUMNS = ("Repository", *SHARES, "Suggestions for each draft", "Other drafts")


@cache
def line_numbers(clone: Path, old: str, new: str) -> dict[int, int]:
    """By git's own diff of two blobs, and so not by the importer's matching."""
    patch = git(clone, "diff", "--no-ext-diff", "--no-color", "-U1000000", old, new)
    if not patch:
        return {n: n for n in range(1, git(clone, "cat-file", "blob", old).count(b"\n") + 2)}
    numbers, before, after = {}, 0, 0
    for line in patch.partition(b"\n@@")[2].split(b"\n")[1:]:
        before, after = before + (line[:1] in (b" ", b"-")), after + (line[:1] in (b" ", b"+"))
        if line[:1] == b" ":
            numbers[before] = after
    return numbers


def moved(clone: Path, row: BenchEntry, commit: str) -> Iterator[set[tuple[str, int]]]:
    """For each of a row's places, the lines of it that another commit has."""
    renamed = renamed_between(clone, row.commit_sha, commit, (p.path for p in places_of(row)))
    for place in places_of(row):
        path = renamed.get(place.path, place.path)
        try:
            numbers = line_numbers(clone, f"{row.commit_sha}:{place.path}", f"{commit}:{path}")
        except ValueError:  # the file is not there
            numbers = {}
        yield {(path, numbers[n]) for _, n in lines_of(place) if n in numbers}


def lines_of(place: Place) -> set[tuple[str, int]]:
    return {(place.path, line) for line in range(place.first, place.last + 1)}


def touching(places: list[set[tuple[str, int]]], others: list[set[tuple[str, int]]]) -> int:
    return sum(any(place & other for other in others) for place in places)


def draft_of(row: BenchEntry, found: HistoryImport) -> BenchEntry | None:
    def names(draft: BenchEntry) -> str:
        return draft.finding_id + draft.notes.partition("known as ")[2].partition(". ")[0]

    return next((each for each in found.rows if row.finding_id in names(each)), None)


def agreement(clone: Path, row: BenchEntry, draft: BenchEntry) -> dict[str, int]:
    checked = list(moved(clone, row, draft.commit_sha))
    drafted = list(map(lines_of, places_of(draft)))
    suggestions = (draft.extra or {}).get("suggested_places", ())
    suggested = [lines_of(parse_place(each["place"])) for each in suggestions]
    return {
        "found": 1,
        "checked": len(checked),
        "covered": touching(checked, drafted),
        "reached": touching(checked, drafted + suggested),
        "drafted": len(drafted),
        "drafted_right": touching(drafted, checked),
        "suggested": len(suggested),
        "suggested_right": touching(suggested, checked),
    }


def measure(repo: str, clone: Path, given: argparse.Namespace) -> Counter[str]:
    if not (rows := [row for row in read_slice("authz_history_v1") if row.repo == repo]):
        sys.exit(f"authz_history_v1 has no row of {repo}")
    with TemporaryDirectory() as workspace:
        table = Path(workspace, "fixes.csv")
        lines = (f"{row.finding_id},{' '.join(row.fix_commits or ())}\n" for row in rows)
        table.write_text("".join(["id,fix_commit\n", *lines]))
        commit = rows[0].commit_sha if given.at_checked else None
        found = import_history(
            clone, repo, workspace, commit=commit, table=table if given.table else None
        )
    counts = Counter(rows=len(rows), drafts=len(found.rows))
    for row in rows:
        if draft := draft_of(row, found):
            counts.update(said := agreement(clone, row, draft))
        if given.verbose:
            why = found.skipped.get(row.finding_id, "the history does not name it")
            print(
                row.finding_id, (said, draft.places, draft.extra) if draft else why, file=sys.stderr
            )
    return counts


def show(name: str, counts: Counter[str]) -> None:
    shares = (f"{counts[part]} of {counts[whole]}" for part, whole in SHARES.values())
    each = f"{counts['suggested'] / max(counts['found'], 1):.1f}"
    others = str(counts["drafts"] - counts["found"])
    print(f"| {' | '.join([name, *shares, each, others])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", metavar="OWNER/NAME=CLONE")
    parser.add_argument("--table", action="store_true", help="also give the rows' fix commits")
    parser.add_argument("--at-checked", action="store_true", help="audit the rows' own commit")
    parser.add_argument("--verbose", action="store_true", help="print each draft's places")
    given, total = parser.parse_args(), Counter[str]()
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for repo, clone in Repositories.from_flags(given.clones).mapped.items():
        show(repo, counts := measure(repo, clone, given))
        total += counts
    show("All", total)


if __name__ == "__main__":
    main()
