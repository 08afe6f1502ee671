"""Drafting an audit slice from a clone's history."""

import datetime
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from sota_bench.core.digests import slug
from sota_bench.core.flaw_classes import checked_class, flaw_class
from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry
from sota_bench.core.units import DRAFT
from sota_bench.cvss import severity_band, vector_score
from sota_bench.formats.history import advisories, placing, suggestions
from sota_bench.formats.history.advisories import Advisory
from sota_bench.formats.history.changelogs import in_changelogs
from sota_bench.formats.history.flaws import Flaw, flaws_of
from sota_bench.formats.history.osv import in_osv
from sota_bench.formats.history.placing import Found, Tree, ranked_places
from sota_bench.formats.history.storing import rows_so_far, store_drafts
from sota_bench.source.places import Place
from sota_bench.storage.commits import History, Renames
from sota_bench.storage.files import StrPath
from sota_bench.storage.git import is_shallow
from sota_bench.storage.repositories import remember_clone, repo_key

_ABSENT = (
    "the code that its fix changed is not at the audited commit; to draft it at another commit, "
    "give --commit and --name"
)


@dataclass(frozen=True)
class HistoryImport:
    """What `import_history` did. `skipped` says, by id, why an advisory has no new row."""

    slice: str
    commit: str
    rows: list[BenchEntry]
    skipped: dict[str, str]


def _advisories(
    history: History, repo: str, osv: StrPath | None, table: StrPath | None
) -> list[Advisory]:
    listed = advisories.in_table(table, history) if table else []
    mentions = advisories.Mentions(name for each in listed if not each.commits for name in each.ids)
    named = [*in_changelogs(history, repo, mentions), *advisories.in_messages(history, mentions)]
    advisories.drop_stale_commits(history, named)
    ids = {name for each in (*listed, *named) for name in each.ids}
    recorded = in_osv(Path(osv), history, repo, ids) if osv else []
    found = advisories.joined([*listed, *recorded, *named])
    stated = {name: each.cwes for each in listed for name in each.ids if each.cwes}
    for each in found:
        each.dates += [history.commits[sha].date for sha in each.commits + each.reverted]
        each.reverted += [sha for sha in each.commits if sha in history.reverted]
        each.commits = [sha for sha in each.commits if sha not in history.reverted]
        each.cwes = next((stated[name] for name in each.ids if name in stated), each.cwes)
    return found


def _why_unwanted(advisory: Advisory, vertical: str, since: datetime.date | None) -> str | None:
    if advisory.withdrawn:
        return "it was withdrawn"
    if advisory.dependency and not advisory.commits:
        return "it is named only where a dependency is upgraded"
    if advisory.cwes and not any(map(flaw_class(vertical).holds, advisory.cwes)):
        return f"it is {', '.join(advisory.cwes)}, which is not of the class {vertical}"
    if since and min(advisory.dates, default="9") < str(since):
        return f"it was public before {since}"
    return None


def _present(
    history: History, tree: Tree, flaws: Sequence[Flaw], skipped: dict[str, str]
) -> dict[Flaw, Found]:
    before, present = history.ancestors(tree.sha), {}
    tree.preload(flaws)
    for flaw in flaws:
        if any(fix.sha in before or history.main[fix.landed] in before for fix in flaw.fixes):
            skipped[flaw.advisory.id] = "it is fixed already at the audited commit"
        elif found := [(*each, places) for each in flaw.edits if (places := tree.flawed(*each))]:
            present[flaw] = found
        else:
            skipped[flaw.advisory.id] = _ABSENT
    return present


def _notes(flaw: Flaw, others: Sequence[Flaw]) -> Iterator[str]:
    advisory, own = flaw.advisory, {fix.sha for fix in flaw.fixes}
    yield "Drafted from the repository's history."
    if not advisory.cwes:
        yield "No CWE is known: check that it is of this class."
    if aliases := [name for name in advisory.ids if name != advisory.id]:
        yield f"Also known as {', '.join(aliases)}."
    if rest := [sha[:10] for sha in advisory.commits if sha not in own]:
        yield f"Its merges, backports, tests and docs: {', '.join(rest)}."
    sharing = (o.advisory.id for o in others if o is not flaw and own & {f.sha for f in o.fixes})
    if shared := ", ".join(sharing):
        yield f"It shares a commit with {shared}, so some locations may be theirs."


def _start(own: Sequence[Place], taken: set[tuple[str, int]]) -> tuple[str, int]:
    """A row's own line, which no other row of the tree has. It is in a location if one is free."""
    lines = ((each.path, line) for each in own for line in range(each.first, each.last + 1))
    beyond = ((own[0].path, line) for line in count(own[0].last))
    taken.add(start := next(each for each in chain(lines, beyond) if each not in taken))
    return start


def _id_suffix(repo: str) -> str:
    """It is added to an advisory's id if another repository of the slice has that id already."""
    return f"@{repo.replace('/', '-')}"


def _rows(
    renames: Renames,
    tree: Tree,
    present: dict[Flaw, Found],
    taken: set[tuple[str, int]],
    ids: Collection[str],
    **shared: str,
) -> Iterator[BenchEntry]:
    """`taken` has the lines at which the tree's rows start, and `ids` the slice's ids."""
    history, suffix = renames.history, _id_suffix(shared["repo"])
    last = max(flaw.fixes[-1].landed for flaw in present)
    fixed = Tree(renames, history.main[last])
    fixed.preload(present)
    graph = suggestions.call_graph(tree.files)
    for flaw in sorted(present, key=lambda each: (each.fixes[0].landed, each.advisory.id)):
        advisory, own = flaw.advisory, ranked_places(present[flaw])
        (file, line), vector = _start(own, taken), next(iter(advisory.vectors), None)
        extra = suggestions.cwe_suggestion(history, advisory)
        extra |= suggestions.place_suggestions(graph, tree, flaw, own)
        when_fixed = [(fix, edit, fixed.fixed(fix, edit)) for fix, edit, _ in present[flaw]]
        ends = (each.last for each in own if each.overlaps(Place(file, line, line)))
        yield sparse_row(
            finding_id=advisory.id + suffix if advisory.id in ids else advisory.id,
            task="audit",
            ground_truth="undecidable",
            verified_state=DRAFT,
            variant="advisory",
            file=file,
            line=line,
            end_line=next(ends, None),
            places=list(map(str, own)),
            fix_commits=[fix.sha for fix in flaw.fixes],
            fixed_commit=fixed.sha,
            fixed_places=list(map(str, ranked_places(when_fixed))),
            cwe=advisory.cwes,
            fp_killer=[*advisory.summaries, history.commits[flaw.fixes[0].sha].subject][0],
            expected_cvss_vector=vector,
            expected_cvss_band=vector and severity_band(vector_score(vector)),
            public_url=next(iter(advisory.urls), None),
            evidence_date=min(advisory.dates),
            notes=" ".join(_notes(flaw, list(present))),
            extra=extra or None,
            **shared,
        )


def _audited(history: History, commit: str | None, earlier: Sequence[BenchEntry]) -> str | None:
    """The commit that was asked for, or that the slice has already."""
    if not (commit := commit or next((row.commit_sha for row in earlier), None)):
        return None
    if not (sha := history.resolve([commit]).get(commit)):
        raise ValueError(f"{history.clone} has no commit {commit!r:.80} on a branch or tag")
    if other := next((row for row in earlier if row.commit_sha != sha), None):
        where = f"{other.repo} at {other.commit_sha:.12}"
        raise ValueError(
            f"the slice has {where}; give another commit a slice of its own with --name"
        )
    return sha


def _best_tree(renames: Renames, flaws: Sequence[Flaw], vertical: str) -> Tree:
    """The tree with most flaws. Those whose words suggest another class only break ties."""
    weights = {}
    for flaw in flaws:
        cwes = suggestions.cwe_suggestion(renames.history, flaw.advisory).get("suggested_cwe")
        may_be_of_class = not cwes or any(map(flaw_class(vertical).overlaps, cwes))
        weights[flaw] = len(flaws) if may_be_of_class else 1
    return placing.tree_with_most_flaws(renames, weights)


def _nothing_found(clone: Path, skipped: dict[str, str]) -> ValueError:
    if not skipped:
        hint = "give your fixes with --table or --osv"
        return ValueError(f"no commit or changelog in {clone} names a GHSA or a CVE; {hint}")
    lines = (f"  {name}: {why}" for name, why in sorted(skipped.items()))
    return ValueError("\n".join(["no flaw is left to draft, so nothing was stored:", *lines]))


def import_history(
    clone: StrPath,
    repo: str,
    workspace: StrPath = ".",
    *,
    osv: StrPath | None = None,
    table: StrPath | None = None,
    commit: str | None = None,
    branch: str = "HEAD",
    vertical: str = "authz",
    since: datetime.date | None = None,
    name: str | None = None,
) -> HistoryImport:
    """Draft an audit slice from a repository's own fixes. docs/history.md gives the rules.

    The clone is only read, and nothing is fetched. Drafts are not scored until a review confirms
    them. Importing again adds the flaws that the slice lacks.

    Args:
        clone: A git repository with its whole history.
        repo: Its name, as OWNER/NAME.
        workspace: Where the slice is stored, under datasets/imported/.
        osv: A JSON file or a folder of OSV records. Commits and changelogs are read in any case.
        table: A CSV or xlsx file with `fix_commit`, `id` and `cwe`, as one more source of fixes.
        commit: The commit to audit. By default, the one at which most flaws are present.
        branch: The branch that the fixes have reached.
        vertical: The class of flaw to audit: "authz", "injection", "xss", "ssrf", "traversal",
            "decode", a CWE such as "CWE-89" with its descendants, or "other" for any.
        since: Leave out the flaws that were public before this date.
        name: The slice, which may hold several repositories. By default history-OWNER-NAME.

    Returns:
        The slice's name, the audited commit, the new rows, and what was skipped and why.
    """
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)+", repo):
        raise ValueError(f"write --repo as OWNER/NAME, with no path, not {repo!r:.80}")
    if name is not None and (not name or slug(name) != name):
        raise ValueError(f"write --name with only letters, digits, - and _, not {name!r:.80}")
    name = name or slug(f"history-{repo.replace('/', '-')}")
    vertical = checked_class("vertical", vertical)
    clone, workspace = Path(clone).expanduser(), Path(workspace)
    history, stored = History(clone, branch), rows_so_far(workspace, name, vertical)
    if is_shallow(clone):
        warnings.warn(f"{clone} is shallow; run git fetch --unshallow for all fixes", stacklevel=2)
    earlier = [row for row in stored if repo_key(row.repo) == repo_key(repo)]
    sha, wanted, skipped = _audited(history, commit, earlier), [], dict[str, str]()
    known = {row.finding_id.removesuffix(_id_suffix(row.repo)) for row in earlier}
    for each in _advisories(history, repo, osv, table):
        why = "the slice has it already" if known.intersection(each.ids) else None
        if why := why or _why_unwanted(each, vertical, since):
            skipped[each.id] = why
        else:
            wanted.append(each)
    flaws, unusable = flaws_of(history, wanted)
    skipped |= unusable
    rows = []
    if flaws:
        renames = placing.renames_for(history, flaws, sha)
        tree = Tree(renames, sha) if sha else _best_tree(renames, flaws, vertical)
        if present := _present(history, tree, flaws, skipped):
            sha, repo = tree.sha, earlier[0].repo if earlier else repo
            taken = {(row.file, row.line) for row in earlier}
            shared = {"repo": repo, "group": repo, "commit_sha": sha, "vertical": vertical}
            ids = {row.finding_id for row in stored}
            rows = list(_rows(renames, tree, present, taken, ids, **shared))
    if not (sha and (rows or earlier)):
        raise _nothing_found(clone, skipped)
    store_drafts(workspace, name, rows)
    remember_clone(workspace, repo, clone)
    return HistoryImport(name, sha, rows, dict(sorted(skipped.items())))
