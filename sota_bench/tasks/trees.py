"""What grading needs to know of a row's tree. A commit's tree is read once, and kept in runs/."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target, id_of
from sota_bench.core.task import Context
from sota_bench.findings import Finding
from sota_bench.runs.runner import Calls, Job
from sota_bench.source.paths import PathIndex, file_name, is_absolute, paths_to_index
from sota_bench.source.places import Place
from sota_bench.source.remarks import path_remark
from sota_bench.storage.checkout import version_of
from sota_bench.storage.layout import run_file, system_folder
from sota_bench.storage.repositories import files_at_hand

#: Gives a commit's files, from its repository and its hash.
Files = Callable[[str, str], Mapping[str, str]]
#: Raise it when a listing would hold something else, so that nothing stored is reused.
_VERSION = "1"


def tree_of(row: BenchEntry) -> Hashable:
    """A key that is equal for rows that share a tree."""
    return frozenset(row.source.items()) if row.source else (row.repo, row.commit_sha)


def journalled(
    name: str,
    version: str,
    targets: Mapping[str, Target],
    read: Callable[[Files, Target], Any],
    context: Context,
) -> dict[str, Any]:
    """What `read` gives, by target id. It is called only if `context.call`, and then is stored."""
    if not (targets and context.slice):
        return {}
    journal = run_file(system_folder(context.workspace, context.slice, f"({name})"), version, 1)
    header = {"system": name, "slice": context.slice, "repeat": 1}
    calls = Calls(partial(read, context.files))
    job = Job(journal, header, targets, lambda _: nullcontext(calls))
    entries = (job.do() if context.call else job.read()).entries
    return {key: entry["answer"] for key, entry in entries.items() if "answer" in entry}


def from_commits(
    name: str,
    versions: Sequence[str],
    targets: Iterable[Target],
    read: Callable[[Files, Target], Any],
    context: Context,
) -> dict[str, Any]:
    """As `journalled`, or else from a clone or the cache. An unavailable commit is left out.

    `versions` starts with today's. The earlier ones serve a stored release whose source is gone.
    """
    wanted = {each.target_id: each for each in targets}
    found = journalled(name, versions[0], wanted, read, context)
    for key in wanted.keys() - found.keys():
        with suppress(ValueError):
            found[key] = read(partial(files_at_hand, context), wanted[key])
    for version in versions[1:]:
        if wanted.keys() - found.keys():
            found = journalled(name, version, wanted, read, replace(context, call=False)) or found
    return found


class Listing(NamedTuple):
    """A tree's paths, or those that matter, and the number of each kind of gap in it."""

    files: PathIndex
    gaps: Mapping[str, int]

    def remark_on(self, places: Sequence[Place]) -> dict[str, int]:
        """The remark on a missed flaw, if none of its files is in the tree."""
        is_absent = places and self.files.paths.isdisjoint(place.path for place in places)
        return {"no_such_file": 1} if is_absent else {}


def _listed(files: Mapping[str, str], names: Collection[str]) -> dict[str, Any]:
    gaps = {kind: len(paths) for kind, paths in version_of(files).gaps.items()}
    return {"paths": paths_to_index(files, names), "gaps": gaps}


def _listed_commit(files: Files, target: Target) -> dict[str, Any]:
    seen = target.input
    return _listed(files(seen["repo"], seen["commit"]), set(seen["names"]))


def paths_in(findings: Sequence[Finding]) -> set[str]:
    return {each.path for each in (*findings, *getattr(findings, "unranked", ())) if each.path}


def listings(
    wanted: Iterable[tuple[BenchEntry, Iterable[str]]], context: Context
) -> dict[str, Listing]:
    """By row, as much of its tree as bears on the given paths, if the tree is available."""
    found, commits = {}, {}
    for row, paths in wanted:
        names = set(map(file_name, paths))
        if row.source:
            found[row.finding_id] = _listed(row.source, names)
        else:
            seen = {"repo": row.repo, "commit": row.commit_sha, "names": sorted(names)}
            commits[row.finding_id] = Target(id_of(seen), seen)
    stored = from_commits("trees", [_VERSION], commits.values(), _listed_commit, context)
    found |= {name: stored[t.target_id] for name, t in commits.items() if t.target_id in stored}
    return {name: Listing(PathIndex(each["paths"]), each["gaps"]) for name, each in found.items()}


def resolved(
    findings: Sequence[Finding], listing: Listing | None, known: Iterable[str]
) -> list[Finding]:
    """Without a listing, only an absolute path is resolved, and to one of the `known` files."""
    if listing:
        return listing.files.resolved(findings)
    index = PathIndex(set(known))
    return [index.resolved([f])[0] if is_absolute(f.path or "") else f for f in findings]


def remarks_on(
    findings: Sequence[Finding], listing: Listing | None, known: Collection[str]
) -> dict[str, int]:
    """Count what `source.remarks` reports about a tree and the resolved findings on it."""
    counts = Counter(
        no_path=sum(not each.path for each in findings),
        no_line=sum(bool(each.path and not each.line) for each in findings),
    )
    if listing:
        counts.update(filter(None, (path_remark(each, listing.files) for each in findings)))
        counts.update(listing.gaps)
    else:
        counts["unchecked"] = sum(each.path not in known for each in findings if each.path)
    return {"findings": len(findings), **+counts}
