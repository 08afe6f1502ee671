"""Advisories and their commits: from commit messages and tables, and joined by their ids."""

import datetime
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields

from sota_bench.core.cells import as_list
from sota_bench.findings import cwe_ids, field_cwes
from sota_bench.formats.tables import rows_of_table
from sota_bench.storage.commits import Commit, History
from sota_bench.storage.files import StrPath, reading

_ID = re.compile(r"(?<![a-z0-9])(GHSA(?:-[a-z0-9]{4}){3}|CVE-\d{4}-\d{4,})(?![a-z0-9])", re.I)
_SIDE_BY_SIDE = re.compile(rf"{_ID.pattern}[\s(/\[,:=-]{{1,4}}{_ID.pattern}", re.I)
_URL = re.compile(r"https://[\w./?=-]+\w")
_REVERT = re.compile(r"^This reverts commit ([0-9a-f]{40,64})", re.MULTILINE)
_COLUMNS = {"fix_commit", "id", "aliases", "cwe", "file", "evidence_date", "url", "summary"}


@dataclass
class Advisory:
    """What one source, or all of them, say of a flaw. In each list the best comes first."""

    ids: list[str]
    commits: list[str] = field(default_factory=list)
    cwes: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    vectors: list[str] = field(default_factory=list)
    #: The flawed files, where the user has named them.
    files: list[str] = field(default_factory=list)
    #: The commits that a record names and the clone lacks.
    missing: list[str] = field(default_factory=list)
    reverted: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        """A GHSA before a CVE, and that before any other."""
        return min(self.ids, key=lambda name: (name[:5] != "GHSA-", name[:4] != "CVE-"))


def standard_id(name: str) -> str:
    prefix, _, rest = name.partition("-")
    return f"{prefix.upper()}-{rest.lower()}" if _ID.fullmatch(name) else name


def ids_in(text: str) -> list[str]:
    return list(map(standard_id, _ID.findall(text)))


def _reverted(history: History) -> set[str]:
    """The reverts, and what they took back for good."""
    reverts, undone = set[str](), set[str]()
    for commit in history.commits.values():
        if commit.message.startswith(("Revert", "Reapply")) and (
            old := _REVERT.findall(commit.message)
        ):
            reverts.add(commit.sha)
            if commit.sha not in undone and commit.sha in history.landed:
                undone.update(old)
    return reverts | undone


def _telling(commit: Commit) -> str:
    """A merge into a fix's branch brings other people's changes."""
    if len(commit.parents) > 1 and " into " in commit.subject:
        return commit.subject.partition(" into ")[0] + commit.message.strip()[len(commit.subject) :]
    return commit.message


def in_messages(history: History, others: Iterable[str] = ()) -> Iterator[Advisory]:
    """One for each GHSA, CVE or one of the `others` that a commit names."""
    own = "|".join(re.escape(name) for name in others if not _ID.fullmatch(name))
    named = re.compile(rf"(?<![\w-])(?:{own})(?![\w-])") if own else None
    reverted = _reverted(history)
    for commit in history.commits.values():
        text = _telling(commit)
        found = [*map(standard_id, _ID.findall(text)), *(named.findall(text) if named else ())]
        ids = list(dict.fromkeys(found))
        are_aliases = len(ids) == 2 and ids[0][:3] != ids[1][:3] and _SIDE_BY_SIDE.search(text)
        for names in [ids] if are_aliases else [[name] for name in ids]:
            cwes = list(cwe_ids(text)) if names == ids else []
            urls = [
                u for u in _URL.findall(text) if u.lower().endswith(tuple(map(str.lower, names)))
            ]
            advisory = Advisory(names, cwes=cwes, urls=urls)
            (advisory.reverted if commit.sha in reverted else advisory.commits).append(commit.sha)
            yield advisory


def as_date(column: str, cell: str) -> str:
    try:
        return datetime.datetime.fromisoformat(cell).date().isoformat()
    except ValueError:
        raise ValueError(f"write {column} as YYYY-MM-DD, not {cell!r:.80}") from None


def _of_row(cells: Mapping[str, str], history: History, known: Mapping[str, str]) -> Advisory:
    given = as_list(cells.get("fix_commit", ""))
    if missing := [name for name in given if name not in known]:
        raise ValueError(f"{history.clone} lacks {missing[0]!r:.80}; fetch all history")
    commits = [known[name] for name in given]
    if not (name := cells.get("id") or "".join(commits)[:10]):
        raise ValueError("give a fix_commit, or the id that its commits name")
    if "cwe" in cells and not field_cwes(as_list(cells["cwe"])):
        raise ValueError(f"write a cwe as CWE-862, not {cells['cwe']!r:.80}")
    files = (each.strip().replace("\\", "/") for each in re.split(r"[;\n]", cells.get("file", "")))
    return Advisory(
        list(map(standard_id, [name, *as_list(cells.get("aliases", ""))])),
        commits,
        list(field_cwes(as_list(cells.get("cwe", "")))),
        dates=[as_date(key, cells[key]) for key in cells.keys() & {"evidence_date"}],
        summaries=[cells[key] for key in cells.keys() & {"summary"}],
        urls=[cells[key] for key in cells.keys() & {"url"}],
        files=[each.removeprefix("./") for each in files if each],
    )


def in_table(path: StrPath, history: History) -> list[Advisory]:
    found = []
    with reading(path) as file:
        if not (rows := list(rows_of_table(path, file, ["fix_commit", "cwe"]))):
            raise ValueError("the table has no row under its header")
        known = history.resolve(c for _, row in rows for c in as_list(row.get("fix_commit", "")))
        for number, cells in rows:
            try:
                found.append(_of_row(cells, history, known))
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
    if ignored := {name for _, cells in rows for name in cells} - _COLUMNS:
        warnings.warn(f"{path}: ignored the columns {', '.join(sorted(ignored))}", stacklevel=2)
    return found


def joined(records: Iterable[Advisory]) -> list[Advisory]:
    """One for all the records that share an id. Earlier records count first."""
    records, groups = list(records), dict[str, set[str]]()
    for record in records:
        ids = set(record.ids).union(*(groups.get(name, ()) for name in record.ids))
        groups |= dict.fromkeys(ids, ids)
    found: dict[str, Advisory] = {}
    for record in records:
        whole = found.setdefault(min(groups[record.ids[0]]), Advisory([]))
        for part in (each.name for each in fields(Advisory)):
            setattr(whole, part, list(dict.fromkeys(getattr(whole, part) + getattr(record, part))))
    return list(found.values())
