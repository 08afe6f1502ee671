"""Unpublished findings: kept outside the tracked tree, looked for inside it, and promoted."""

import datetime
import html
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sota_bench.core.digests import digest
from sota_bench.core.records import row_record
from sota_bench.core.rows import BenchEntry
from sota_bench.corpus.ledger import append_rows
from sota_bench.formats import read_slice
from sota_bench.storage.files import StrPath, jsonl_text, write_atomically
from sota_bench.storage.git import git
from sota_bench.storage.layout import vault_folder
from sota_bench.storage.registry import find_slice

_SHORTEST_KEY = 8
_ADVISORY = re.compile(r"GHSA(?:-\w{4}){3}|CVE-\d{4}-\d+")
_OUTPUTS = ("reports", "baselines", "reviews")


def _listed(folder: Path, *arguments: str) -> list[str] | None:
    """The entries that git prints, or None outside a repository."""
    if not shutil.which("git") or not any((p / ".git").exists() for p in (folder, *folder.parents)):
        return None
    return os.fsdecode(git(folder, *arguments)).rstrip("\n\0").split("\0")


def _folder(workspace: Path) -> Path:
    vault = vault_folder()
    if os.environ.get("SOTA_BENCH_VAULT") and not vault.is_dir():
        raise ValueError(f"SOTA_BENCH_VAULT names {vault}, which is not a folder; create it first")
    tree = _listed(workspace.resolve(), "rev-parse", "--show-toplevel") if vault.exists() else None
    if tree and vault.is_relative_to(Path(tree[0]).resolve()):
        raise ValueError(f"the embargo folder {vault} is in the repository; set SOTA_BENCH_VAULT")
    return vault


def _held(workspace: Path) -> dict[Path, list[BenchEntry]]:
    return {file: list(read_slice(file)) for file in sorted(_folder(workspace).glob("*.jsonl"))}


def embargo(rows_file: StrPath, workspace: StrPath = ".") -> list[Path]:
    """Copy a file's rows into the vault, a file for each. Returns those files."""
    return hold(read_slice(rows_file), workspace)


def held_rows(workspace: Path) -> list[BenchEntry]:
    return [row for rows in _held(workspace).values() for row in rows]


def hold(rows: Sequence[BenchEntry], workspace: StrPath) -> list[Path]:
    if any(len(row.finding_id) < _SHORTEST_KEY for row in rows):
        raise ValueError(
            f"ids need at least {_SHORTEST_KEY} characters, so that a search can find leaks"
        )
    _folder(Path(workspace)).mkdir(mode=0o700, parents=True, exist_ok=True)
    vault = _folder(Path(workspace))
    files = {vault / f"{digest(row.finding_id)[:12]}.jsonl": row for row in rows}
    for file, row in files.items():
        write_atomically(file, jsonl_text([row_record(replace(row, embargo=row.embargo or True))]))
    return list(files)


def promote(
    finding_id: str, dataset: StrPath, date: datetime.date, url: str, workspace: StrPath = "."
) -> Path:
    """Move a row and its twin from the vault to a slice, dated by their published advisory.

    Returns the file that now holds them.
    """
    if date > datetime.date.today():
        raise ValueError(f"{date} is in the future; promote a row once its advisory is public")
    if not url.startswith(("https://", "http://")):
        raise ValueError(f"give the advisory's public address, not {url!r}")
    held = _held(Path(workspace))
    by_id = {row.finding_id: row for rows in held.values() for row in rows}
    if (named := by_id.get(finding_id)) is None:
        raise ValueError(f"the embargo folder {_folder(Path(workspace))} has no row with that id")
    moving = {
        name: replace(
            row, embargo=None, verified_public=True, evidence_date=str(date), public_url=url
        )
        for name, row in by_id.items()
        if row is named or (row.pair_id and row.pair_id == named.pair_id)
    }
    found = append_rows(find_slice(dataset, Path(workspace)), [*moving.values()], Path(workspace))
    for file, rows in held.items():
        if not (staying := [row for row in rows if row.finding_id not in moving]):
            file.unlink()
        elif staying != rows:
            write_atomically(file, jsonl_text(map(row_record, staying)))
    return found.path


def _keys(row: BenchEntry) -> Iterator[tuple[str, str]]:
    advisories = _ADVISORY.findall(f"{row.finding_id} {row.public_url} {row.notes}")
    keys = [("id", row.finding_id), ("deciding check", row.fp_killer)]
    for what, key in (*keys, *(("advisory id", each) for each in advisories)):
        if len(key) >= _SHORTEST_KEY:
            in_json = [json.dumps(key, ensure_ascii=only)[1:-1] for only in (True, False)]
            in_json += [form.replace("<", "\\u003c") for form in in_json]  # within a script
            in_page = (html.escape(key, quote=quotes) for quotes in (True, False))
            yield from ((what, form) for form in {key, key.replace('"', '""'), *in_json, *in_page})


def _tracked(workspace: Path) -> list[Path]:
    """What git tracks or would add, in the whole repository."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", ":/")
    return [workspace / name for name in _listed(workspace.resolve(), *listing) or []]


def leaks(
    workspace: Path, rows: Sequence[BenchEntry] = (), reports: Iterable[Path] = ()
) -> list[str]:
    """A message for each file that reveals an embargoed row. It never quotes the secret."""
    held = {f"the embargo folder's {file.name}": each for file, each in _held(workspace).items()}
    held["a slice"] = [row for row in rows if row.embargo]
    keys = {
        form.lower().encode(): f"the {what} of an embargoed row in {where}"
        for where, each in held.items()
        for row in each
        for what, form in _keys(row)
    }
    if not keys:
        return []
    pattern = re.compile(b"(?:%b)(?![a-z0-9])" % b"|".join(map(re.escape, keys)))
    folders = (*(workspace / name for name in _OUTPUTS), *reports)
    found = []
    for file in sorted({*_tracked(workspace), *(f for each in folders for f in each.glob("**/*"))}):
        if match := pattern.search(os.fsencode(file.name).lower()):
            found.append(f"a file name in {file.parent} contains {keys[match[0]]}")
        elif file.is_file() and (match := pattern.search(text := file.read_bytes().lower())):
            line = text.count(b"\n", 0, match.start()) + 1
            found.append(f"{file}, line {line}, contains {keys[match[0]]}")
    return found
