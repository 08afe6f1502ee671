"""Advisories and their commits: from commit messages and tables, and joined by their ids."""

import datetime
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from sota_bench.core.rows import as_list
from sota_bench.findings import cwe_ids, field_cwes
from sota_bench.formats.imports import as_date, read_rows
from sota_bench.storage.commits import Commit, History
from sota_bench.storage.files import StrPath

_ID = re.compile(r"(?<![a-z0-9])(GHSA(?:-[a-z0-9]{4}){3}|CVE-\d{4}-\d{4,})(?![a-z0-9])", re.I)
_SIDE_BY_SIDE = re.compile(rf"{_ID.pattern}[\s(/\[\],:=`-]{{1,4}}{_ID.pattern}", re.I)
_ANOTHER_FLAW = re.compile(rf"\b(for|of|to|in|like|after)\W+{_ID.pattern}", re.I)
_URL = re.compile(r"https://[\w./?=-]+\w")
_UPGRADES_DEPENDENCY = re.compile(
    r"""\(deps(-dev)?\): | \b(bump|upgrad|updat|pinn)\w*+
    (?!\W+(the\W)?(changelog|docs?|release|version)\b)  # these are the project's own
    ( (?<=bump) | (?<=bumped) | .{0,80}?(\bdependenc|(\bto|\bversion|>=)\W{1,4}v?\d+\.\d) )""",
    re.VERBOSE | re.IGNORECASE,
)
_LONG_BEFORE = datetime.timedelta(days=365)
_COLUMNS = {"fix_commit", "id", "aliases", "cwe", "file", "evidence_date", "url", "summary"}


class Words(NamedTuple):
    """A text about a flaw, with the name of its source for the reviewer."""

    source: str
    text: str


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
    #: The texts from which a CWE may be suggested.
    words: list[Words] = field(default_factory=list)
    #: The flawed files, where the user has named them.
    files: list[str] = field(default_factory=list)
    #: The commits that a record names and the clone lacks.
    missing: list[str] = field(default_factory=list)
    #: The commits and changelogs that name it as the reason to upgrade a dependency.
    dependency: list[str] = field(default_factory=list)
    reverted: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        """Its GHSA, or else its CVE, or else its first id."""
        return min(self.ids, key=lambda name: (name[:5] != "GHSA-", name[:4] != "CVE-"))

    def is_named_in(self, text: str) -> bool:
        return any(name.lower() in text.lower() for name in self.ids)


def standard_id(name: str) -> str:
    prefix, _, rest = name.partition("-")
    return f"{prefix.upper()}-{rest.lower()}" if _ID.fullmatch(name) else name


def upgrades_dependency(line: str) -> bool:
    return bool(_UPGRADES_DEPENDENCY.search(line))


class Mentions:
    """Finds the GHSAs and CVEs in a text, and the `others`, such as a team's own tickets."""

    def __init__(self, others: Iterable[str] = ()) -> None:
        own = "|".join(re.escape(name) for name in others if not _ID.fullmatch(name))
        self._own = re.compile(rf"(?<![\w-])(?:{own})(?![\w-])") if own else None

    def ids_in(self, text: str) -> list[str]:
        own = self._own.findall(text) if self._own else ()
        return list(dict.fromkeys([*map(standard_id, _ID.findall(text)), *own]))

    def advisories_in(self, text: str, *, is_entry: bool = False) -> Iterator[Advisory]:
        """The advisories that a text names. Its CWEs count only if there is just one.

        A GHSA and a CVE are one advisory if they stand side by side. In a changelog's entry they
        also are if they stand apart, unless it refers to one, as in "a bypass of CVE-…".
        """
        ids = self.ids_in(text)
        are_aliases = (len(ids) == 2 and ids[0][:3] != ids[1][:3]) and (
            _SIDE_BY_SIDE.search(text) or (is_entry and not _ANOTHER_FLAW.search(text))
        )
        for names in [ids] if are_aliases else [[name] for name in ids]:
            endings = tuple(map(str.lower, names))
            urls = [url for url in _URL.findall(text) if url.lower().endswith(endings)]
            yield Advisory(names, cwes=list(cwe_ids(text)) if names == ids else [], urls=urls)


def _own_message(commit: Commit) -> str:
    """The message without the branch that a merge goes into, since that merge is not its fix."""
    if len(commit.parents) > 1 and " into " in commit.subject:
        return commit.subject.partition(" into ")[0] + commit.message.strip()[len(commit.subject) :]
    return commit.message


def in_messages(history: History, mentions: Mentions) -> Iterator[Advisory]:
    """A record for each advisory that each commit's message names."""
    for sha, commit in history.commits.items():
        if not (ids := mentions.ids_in(text := _own_message(commit))):
            continue
        by_line = {line: set(mentions.ids_in(line)) for line in text.splitlines()}
        for advisory in mentions.advisories_in(text):
            lines = [line for line, named in by_line.items() if named.intersection(advisory.ids)]
            if sha in history.reverts:
                advisory.reverted.append(sha)
            elif upgrades_dependency(commit.subject) or all(map(upgrades_dependency, lines)):
                advisory.dependency.append(sha)
            else:
                advisory.commits.append(sha)
                if advisory.ids != ids:  # the other lines may be another's
                    advisory.words.append(Words(f"commit {sha:.10}", " ".join(lines)))
            yield advisory


def _of_row(cells: Mapping[str, str], history: History) -> Advisory:
    known = history.resolve(given := as_list(cells.get("fix_commit", "")))
    if missing := [name for name in given if name not in known]:
        raise ValueError(f"{history.clone} lacks {missing[0]!r:.80}; fetch all history")
    commits = [known[name] for name in given]
    if not (name := cells.get("id") or "".join(commits)[:10]):
        raise ValueError("give a fix_commit, or the id that its commits name")
    if not (cwes := field_cwes(as_list(cells.get("cwe", "")))) and "cwe" in cells:
        raise ValueError(f"write a cwe as CWE-862, not {cells['cwe']!r:.80}")
    files = (each.strip().replace("\\", "/") for each in re.split(r"[;\n]", cells.get("file", "")))
    return Advisory(
        list(map(standard_id, [name, *as_list(cells.get("aliases", ""))])),
        commits,
        list(cwes),
        dates=[as_date(key, cells[key]) for key in cells.keys() & {"evidence_date"}],
        summaries=[cells[key] for key in cells.keys() & {"summary"}],
        words=[Words("the table", cells[key]) for key in cells.keys() & {"summary"}],
        urls=[cells[key] for key in cells.keys() & {"url"}],
        files=[each.removeprefix("./") for each in files if each],
    )


def in_table(path: StrPath, history: History) -> list[Advisory]:
    rows = read_rows(path, ["fix_commit", "cwe"], lambda cells: (cells, _of_row(cells, history)))
    if ignored := {name for cells, _ in rows for name in cells} - _COLUMNS:
        warnings.warn(f"{path}: ignored the columns {', '.join(sorted(ignored))}", stacklevel=2)
    return [advisory for _, advisory in rows]


def drop_stale_commits(history: History, records: Sequence[Advisory]) -> None:
    """Drop the commits that were made long before the first one that names their advisory.

    A project that began as a fork has used its numbers twice, so a changelog's `#7` may lead to an
    old commit.
    """
    naming = defaultdict(list)
    for record in records:
        for commit in map(history.commits.__getitem__, record.commits):
            for name in filter(commit.message.__contains__, record.ids):
                naming[name].append(commit.day)
    for record in records:
        if days := [day for name in record.ids for day in naming[name]]:
            since = min(days) - _LONG_BEFORE
            record.commits = [sha for sha in record.commits if history.commits[sha].day > since]


def joined(records: Iterable[Advisory]) -> list[Advisory]:
    """Join the records that share an id. What an earlier record says comes first."""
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
