"""Files that a scanner wrote elsewhere, as its answers."""

import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sota_bench.core.capabilities import TakesScanners
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import Context
from sota_bench.formats.cwe_map import read_cwe_map
from sota_bench.formats.run_folder import skip
from sota_bench.formats.scanner_answers import answers_by_row, tree_target
from sota_bench.formats.scanner_fields import Scan
from sota_bench.formats.scanner_output import check_scan, read_scan_file
from sota_bench.grading import RecordedRun
from sota_bench.slices.validation import sharing
from sota_bench.source.files import read_all
from sota_bench.source.paths import PathIndex
from sota_bench.storage.files import StrPath
from sota_bench.storage.repositories import files_at_hand, is_same_commit, repo_key

#: The rows of each tree, by the id of its target.
Trees = Mapping[Hashable, Sequence[BenchEntry]]


def _words(text: str) -> str:
    """Equal for `acme/shop`, `Acme_Shop` and `acme__shop`, with a hyphen around each word."""
    return re.sub(r"[\W_]+", "-", f"-{text.lower()}-")


def _file_name(rows: Sequence[BenchEntry]) -> str:
    """A file name that fits this tree and no other, to suggest in messages."""
    if (row := rows[0]).source:
        return f"{row.finding_id}.sarif"
    return f"{repo_key(row.repo).rpartition('/')[2]}-{row.commit_sha[:10]}.sarif"


def _fit(file: Path, scan: Scan, rows: Sequence[BenchEntry]) -> tuple[bool, bool, int, bool]:
    """The signs that a file is about this tree, from the strongest to the weakest."""
    stem, row = _words(file.stem), rows[0]
    repo = repo_key(row.repo).split("/")
    names = map(_words, filter(None, ["/".join(repo[-2:]), repo[-1], row.group]))
    return (
        any(file.stem == each.finding_id for each in rows),
        any(is_same_commit(word, row.commit_sha) for word in stem.split("-")),
        max((len(name) for name in names if name in stem), default=0),
        any(is_same_commit(each, row.commit_sha) for each in scan.revisions),
    )


def _files_by_tree(scans: Mapping[Path, Scan], trees: Trees) -> dict[Hashable, list[Path]]:
    found, strays = defaultdict(list), []
    for file, scan in scans.items():
        fits = {tree: _fit(file, scan, rows) for tree, rows in trees.items()}
        best = max(fits.values())
        tree, *others = (tree for tree, fit in fits.items() if fit == best)
        if not any(best):
            strays.append(file)
        elif others:
            names = " or ".join(_file_name(trees[each]) for each in (tree, others[0]))
            raise ValueError(f"{file} fits several trees of the slice; name it such as {names}")
        else:
            found[tree].append(file)
    if not found and len(trees) == 1:
        return dict.fromkeys(trees, strays)
    if not found:
        names = ", ".join(map(_file_name, list(trees.values())[:3]))
        raise ValueError(
            f"the slice has {len(trees)} trees, and {strays[0]} is not named after any of them; "
            f"give a folder with a file for each, named such as {names}"
        )
    for file in strays:
        skip(file, "its name has no repository or commit of the slice")
    return found


def _letters(code: str) -> str:
    """Only the letters and digits, since scanners change the spacing and encoding of a quote."""
    return re.sub(r"\W", "", code, flags=re.ASCII)


def _misquotes(region: Any, lines: list[str]) -> bool:
    """Whether a snippet differs from its lines. It may hold less than those lines, or more."""
    match region:
        case {"snippet": {"text": str(snippet)}, "startLine": int(first)}:
            last = region["endLine"] if type(region.get("endLine")) is int else first
            quoted, own = _letters(snippet), list(map(_letters, lines[first - 1 : last]))
            return not (quoted in "".join(own) or (any(own) and all(x in quoted for x in own)))
    return False


def signs_of_another_commit(
    scan: Scan, commit: str, files: Mapping[str, str] | None
) -> Iterator[str]:
    """A clause for each kind of sign. Without the commit's `files`, only its hash is compared."""
    if commit and scan.revisions and not any(is_same_commit(commit, r) for r in scan.revisions):
        yield f"its revisionId is {scan.revisions[0]!r:.70}"
    if not files:
        return
    index, named = PathIndex(files), {each.path for each in scan.findings if each.path}
    paths = sorted(named & index.paths)
    lines = {path: re.split(r"\r\n?|\n", text) for path, text in read_all(files, paths).items()}
    signs = {
        "files that the tree lacks": {path for path in named if not index.fitting(path)},
        "lines past the end of their files": {
            f"{each.path}:{each.line}"
            for each in scan.findings
            if each.path in lines and (each.line or 0) > len(lines[each.path])
        },
        "snippets that differ from the code": {
            f"{path}:{region['startLine']}"
            for written, region in scan.quoted
            if len(fitting := index.fitting(written)) == 1
            and (path := fitting[0]) in lines
            and _misquotes(region, lines[path])
        },
    }
    for what, places in signs.items():
        if places:
            yield f"it has {what} ({len(places)}, such as {min(places)!r:.120})"


def _check_against_tree(file: Path, scan: Scan, row: BenchEntry, context: Context) -> None:
    """Resolve the scan's paths, and remark on it if it seems to be of another commit."""
    files: Mapping[str, str] | None = row.source
    with suppress(ValueError):  # grading reports that the source is not available
        if not files and context.call:
            files = context.files(row.repo, row.commit_sha)
        files = files or files_at_hand(context, row.repo, row.commit_sha)
    if files:
        scan.findings = PathIndex(files).resolved(scan.findings)
    if signs := list(signs_of_another_commit(scan, row.commit_sha, files)):
        scan.note("other_commit")
        wanted = f"{row.repo} at {row.commit_sha[:10]}" if row.commit_sha else "the rows' source"
        warnings.warn(
            f"{file} seems not to be a scan of {wanted}: {'; '.join(signs)}", stacklevel=2
        )


def scanner_runs(
    source: Path,
    files: Sequence[Path],
    rows: Sequence[BenchEntry],
    task: TakesScanners,
    context: Context,
    cwe_map: StrPath | None,
) -> list[RecordedRun]:
    """The repeats in `source`, which is one file or the folder of these files.

    Several files about one tree are its repeats. A tree with no file is left unanswered.
    """
    trees = sharing(rows, lambda row: tree_target(row).target_id)
    scans, cwes = {file: read_scan_file(file) for file in files}, read_cwe_map(cwe_map)
    by_tree = _files_by_tree(scans, trees)
    if lacking := [_file_name(rows) for tree, rows in trees.items() if tree not in by_tree]:
        warnings.warn(
            f"{source} has no file for {len(lacking)} of {len(trees)} trees, which are left "
            f"unanswered; add one such as {lacking[0]}",
            stacklevel=2,
        )
    if len(most := max(by_tree.values(), key=len)) > 1:
        several = f"{', '.join(file.name for file in most)} in {source} are about the same tree"
        advice = "If they are parts of one scan, merge them into one file"
        if any(len(each) < len(most) for each in by_tree.values()):
            raise ValueError(f"{several}, but other trees have fewer repeats. {advice}")
        warnings.warn(f"{several}, so they are read as repeats. {advice}", stacklevel=2)
    runs = []
    for repeat in zip(*by_tree.values(), strict=True):
        answered, failures = [], dict[str, dict[str, str]]()
        for tree, file in zip(by_tree, repeat, strict=True):
            try:
                check_scan(scan := scans[file], file)
            except ValueError as error:
                if len(files) == 1:
                    raise
                warnings.warn(f"a tree is left unanswered: {error}", stacklevel=2)
                failure = {"error": f"ScanError: {error}"}
                failures |= {row.finding_id: failure for row in trees[tree]}
            else:
                _check_against_tree(file, scan, trees[tree][0], context)
                answered.append((trees[tree], scan.to_dict()))
        runs.append(RecordedRun(answers_by_row(answered, task, cwes, str(source)), failures))
    return runs
