"""From a row of the CSV to a case's two trees, its meta.json and its environment."""

import datetime
import re
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sota_bench.core.digests import digest
from sota_bench.formats.vul4py import Fix, Meta, Override, read_fixes
from sota_bench.storage.files import StrPath, json_text, write_atomically
from sota_bench.storage.git import GitError, git
from sota_bench.storage.registry import slice_at
from sota_bench.storage.repositories import Repositories
from sota_bench.storage.scratch import remove
from sota_bench.storage.settings import read_json
from sota_bench.tasks.repair.environment import environment_for
from sota_bench.tasks.repair.patches import NotAppliedError, changes_of, read_patch
from sota_bench.tasks.repair.real_case import Check, RealCase
from sota_bench.tasks.repair.records import Record, read_records, records_file
from sota_bench.tasks.repair.requirements import installation
from sota_bench.tasks.repair.steps import chosen, failure, run_step
from sota_bench.tasks.repair.trees import (
    File,
    Folder,
    Tree,
    difference,
    fingerprint,
    folders_of,
    tree_at,
    write,
)
from sota_bench.tasks.repair.trust import is_test, is_trusted, runnable_tests

_CODE = re.compile(r"(?!(docs?|examples?)/).*\.(py|pyx|c|cc|cpp|h|rs|js|ts|html)")


def _first_parent(repository: Path, commit: str) -> str:
    """From the commit's own text, since a shallow clone says that it has no parent."""
    text = git(repository, "cat-file", "commit", commit).decode(errors="replace")
    if not (parent := re.match(r"tree \w+\nparent (\w+)", text)):
        raise ValueError(f"{commit} has no parent, so there is no vulnerable tree")
    return parent[1]


def _date_of(repository: Path, commit: str) -> datetime.date:
    seconds = git(repository, "log", "-1", "--no-show-signature", "--format=%ct", commit)
    return datetime.datetime.fromtimestamp(int(seconds), datetime.UTC).date()


def _tagged_version(repository: Path, commit: str) -> dict[str, str]:
    with suppress(GitError):  # a shallow fetch has no tags
        tag = git(repository, "describe", "--tags", "--abbrev=0", commit)
        if version := re.search(rb"\d+(\.\d+)+", tag):
            return {"project_version": version[0].decode()}
    return {}


def _nearest(tests: list[str], tree: Tree, changed: list[str], kilobytes: int | None) -> list[str]:
    """The test files that the fix changes, and as many of the nearest others as fit."""
    stems = {Path(name).stem.strip("_") for name in changed if _CODE.fullmatch(name)}
    folders = {folder for name in changed for folder in folders_of(name)}

    def nearness(test: str) -> tuple[bool, bool, int]:
        shared = len(folders.intersection(folders_of(test)))
        return test in changed, any(stem in Path(test).stem for stem in stems), shared

    kept, size = list[str](), 0
    for test in sorted(tests, key=nearness, reverse=True):
        grown = size + len(tree[test].data)
        if kilobytes is None or grown <= kilobytes * 1000 or test in changed or not kept:
            kept, size = [*kept, test], grown
    return sorted(kept)


def _with_tests(fixed: dict[str, File], folder: Path) -> dict[str, File]:
    """Lay a case's test_overrides over its fixed tree."""
    for name, file in (Folder(folder) if folder.is_dir() else {}).items():
        try:
            is_patch = name.endswith(".patch")
            changes = changes_of(read_patch(folder / name), fixed) if is_patch else {name: file}
        except NotAppliedError as error:
            raise ValueError(f"{folder / name} does not apply to the fixed tree: {error}") from None
        fixed = {path: kept for path, kept in {**fixed, **changes}.items() if kept}
    return fixed


def _files(vulnerable: Tree, fixed: Tree, baseline_kb: int | None) -> dict[str, Any]:
    """The lists of files in meta.json."""
    changed = [name for name, file in difference(vulnerable, fixed).items() if file]
    tests = runnable_tests(fixed)
    new_tests = [name for name in tests if name in changed]
    # A fix may add only data, which unchanged tests pick up.
    if not new_tests and any(is_test(name, fixed) for name in changed):
        new_tests = _nearest(tests, fixed, changed, baseline_kb)
    baseline = _nearest(runnable_tests(vulnerable), vulnerable, changed, baseline_kb)
    code = [name for name in changed if _CODE.fullmatch(name) and not is_trusted(name, fixed)]
    return {"baseline_test_files": baseline, "new_test_files": new_tests, "new_code_files": code}


def _is_prepared(folder: Path, origin: str) -> bool:
    file = folder / "meta.json"
    return file.exists() and read_json(file, Meta).prepared_from == origin


def _store(
    folder: Path, meta: Meta, vulnerable: Tree, fixed: Tree, origin: str, used: list[Path]
) -> None:
    """Write a case and build its environment. meta.json comes last, and marks it as prepared."""
    (folder / "meta.json").unlink(missing_ok=True)
    for name, tree in (("vulnerable", vulnerable), ("fixed", fixed)):
        remove(folder / name)
        write(tree, folder / name)
    written = Folder(folder / "vulnerable")
    environment = environment_for(written, fingerprint(written), meta)
    (folder / "logs").mkdir(exist_ok=True)
    shutil.copy(environment.folder / "install.log", folder / "logs")
    private = [str(each.absolute()) for each in used if each.is_dir()]
    found = {"prepared_from": origin, "prepared_with": private, "packages": environment.packages}
    write_atomically(folder / "meta.json", json_text(meta.model_dump() | found))


def _prepare_row(
    fix: Fix, folder: Path, repositories: Repositories, overrides: Path, baseline_kb: int | None
) -> None:
    file = overrides / "meta_overrides" / f"{fix.vuln_id}.json"
    tests = overrides / "test_overrides" / fix.vuln_id
    override = read_json(file, Override) if file.exists() else Override()
    tests_digest = fingerprint(Folder(tests)) if tests.is_dir() else None
    given = [fix.model_dump(), override.model_dump(exclude_defaults=True), tests_digest]
    origin = digest([*given, baseline_kb] if baseline_kb else given)
    if _is_prepared(folder, origin):
        return
    holding = partial(repositories.holding, fix.repo_url)
    after = str(override.set.get("fixed_ref") or fix.fix_commit)
    before = str(override.set.get("vulnerable_ref") or _first_parent(holding(after), after))
    vulnerable = tree_at(holding(before), before)
    fixed = _with_tests(tree_at(holding(after), after), tests)
    meta = Meta(
        format_version=2,
        cve_id=fix.vuln_id,
        repo_url=fix.repo_url,
        fix_commit=fix.fix_commit,
        vulnerable_ref=before,
        fixed_ref=after,
        versions={"vulnerable": {"git_ref": before}, "fixed": {"git_ref": after}},
        **_files(vulnerable, fixed, baseline_kb),
    )
    if "install_cmds" not in override.set or "requirements" in override.set:
        settings = installation(vulnerable, fixed, _date_of(holding(after), after))
        meta = meta.model_copy(update=settings | _tagged_version(holding(before), before))
    try:
        meta = override.applied_to(meta)
    except ValueError as error:
        raise ValueError(f"{error} (in {file})") from None
    _store(folder, meta, vulnerable, fixed, origin, [holding(after), tests])


def _prepare_record(record: Record, folder: Path, repositories: Repositories, home: Path) -> None:
    if not _is_prepared(folder, record.digest):
        (folder / "check.json").unlink(missing_ok=True)
        commits = (record.vulnerable_ref, record.fix_commit)
        clones = [repositories.holding(record.repo_url, commit) for commit in commits]
        vulnerable, fixed = map(tree_at, clones, commits)
        _store(folder, record.meta(), vulnerable, fixed, record.digest, [clones[-1], home])
    if not (folder / "check.json").exists():
        check = Check.as_recorded(record.recorded_tests, RealCase(folder)._inputs)
        write_atomically(folder / "check.json", json_text(check.model_dump()))


def prepare(
    table: StrPath,
    workspace: StrPath = "workspaces",
    *,
    overrides: StrPath | None = None,
    repositories: Repositories | None = None,
    only: Collection[str] = (),
    jobs: int = 1,
    baseline_kb: int | None = None,
) -> dict[str, str | None]:
    """Make each row's case, unless it is there.

    Installing runs each project's build code with your permissions and network.

    Args:
        table: A CSV, or a slice of recorded cases such as vul4py_v1. Those need no check.
        workspace: Gets a folder for each case.
        overrides: Holds meta_overrides/ and test_overrides/. By default, the CSV's folder does.
        repositories: Your clones. Other repositories are fetched.
        only: The ids of the cases to make, if not all.
        jobs: How many cases are made at a time.
        baseline_kb: Cuts a larger suite down to this much of the test code nearest to the fix.

    Returns:
        By id, None or why that case failed.
    """
    fixes: Sequence[Fix]
    work: Callable[..., None]
    if (rows := slice_at(table)) and records_file(rows).exists():
        if overrides or baseline_kb:
            raise ValueError(
                f"the settings of {table} are fixed; to change them, prepare from a CSV"
            )
        fixes, work = read_records(rows), partial(_prepare_record, home=rows.parent)
    else:
        fixes, folder = read_fixes(table), Path(overrides or Path(table).parent)
        if not folder.is_dir():
            raise ValueError(f"{folder} is not a folder; name the one that has meta_overrides/")
        work = partial(_prepare_row, overrides=folder, baseline_kb=baseline_kb)
    wanted = chosen({fix.vuln_id: fix for fix in fixes}, only, f"the cases of {table}")
    clones = repositories or Repositories()
    calls = {
        name: partial(work, fix, Path(workspace, name), clones) for name, fix in wanted.items()
    }
    # No journal is kept, so that a case whose folder was deleted is made again.
    with TemporaryDirectory() as temporary:
        entries = run_step("prepare", calls, Path(temporary, "cases", "log.jsonl"), jobs)
    return {name: failure(entry) or None for name, entry in entries.items()}
