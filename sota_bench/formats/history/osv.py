"""Advisories in the OSV schema (https://ossf.github.io/osv-schema/), as JSON."""

import datetime
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, StringConstraints
from tqdm.auto import tqdm

from sota_bench.cvss import vector_score
from sota_bench.findings import field_cwes
from sota_bench.formats.history.advisories import Advisory, Words, standard_id
from sota_bench.storage.commits import History
from sota_bench.storage.files import MOST_SETTINGS, parse_json, reading
from sota_bench.storage.git import HASH
from sota_bench.storage.settings import Name, validated

_T = TypeVar("_T")
_List = Annotated[list[_T], BeforeValidator(lambda given: [] if given is None else given)]
_Type = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]
_COMMIT = re.compile(
    rf"""(?: /commits?/                                    # GitHub, GitLab and their like
          | /(?:commit|patch|diff)\b[^?]*\?(?:.*[&;])?id=  # cgit
          | \ba=(?:commit|commitdiff|patch)[&;](?:.*[&;])?h=  # gitweb
          | /\+/ | kernel\.org/(?:\w+/c|linus)/           # Gitiles, and the kernel's short links
        ) ({HASH})\b""",
    re.VERBOSE,
)


class _Range(BaseModel):
    type: _Type
    repo: str = ""
    events: _List[dict[str, Any]] = []


class _Severity(BaseModel):
    score: str


class _Affected(BaseModel):
    severity: _List[_Severity] = []
    ranges: _List[_Range] = []


class _Reference(BaseModel):
    type: _Type = "WEB"
    url: str


class _Record(BaseModel):
    """The fields that we use."""

    id: Name
    aliases: _List[Name] = []
    published: datetime.datetime | None = None
    withdrawn: str | None = None
    summary: str | None = None
    details: str | None = None
    severity: _List[_Severity] = []
    affected: _List[_Affected] = []
    references: _List[_Reference] = []
    database_specific: dict[str, Any] | None = None

    @property
    def ids(self) -> list[str]:
        # A withdrawn duplicate has the aliases of the advisory that is still valid.
        return list(map(standard_id, [self.id, *([] if self.withdrawn else self.aliases)]))

    @property
    def ranges(self) -> list[_Range]:
        return [each for package in self.affected for each in package.ranges if each.type == "GIT"]

    def linked(self, *types: str) -> list[str]:
        """The commits that its references of these types link to."""
        links = (each.url for each in self.references if each.type in types)
        return [found[1] for found in map(_COMMIT.search, links) if found]

    def events(self, kind: str) -> list[str]:
        """The commits at which its git ranges are `introduced` or `fixed`."""
        return [str(event[kind]) for each in self.ranges for event in each.events if kind in event]

    @property
    def fixes(self) -> list[str]:
        """All commits that may be its fix. GitHub's database links a fix as WEB."""
        return [*self.linked("FIX", "WEB"), *self.events("fixed")]

    @property
    def introducing(self) -> list[str]:
        return [*self.linked("INTRODUCED"), *self.events("introduced")]

    def names(self, repo: str) -> bool:
        addresses = [*(each.url for each in self.references), *(each.repo for each in self.ranges)]
        pattern = re.compile(rf"[/:]{re.escape(repo)}(\.git)?(/|$)", re.IGNORECASE)
        return any(map(pattern.search, addresses))


def _values(text: str) -> Iterator[Any]:
    """The JSON values of a file, to which several pages may have been appended."""
    decoder, rest = json.JSONDecoder(), text.strip()
    with suppress(ValueError):  # `parse_json` names the fault
        while (first := decoder.raw_decode(rest))[1] < len(rest):
            yield first[0]
            rest = rest[first[1] :].lstrip()
    yield parse_json(rest, first_line=text.rstrip().count("\n") - rest.count("\n") + 1)


def _records_in(value: Any, pages: list[bool]) -> Iterator[_Record]:
    """Read a record, a reply of the API, or a list. `pages` records if each has a next page."""
    if isinstance(value, dict) and value.keys() <= {"vulns", "next_page_token"}:
        pages.append(bool(value.get("next_page_token")))
        value = value.get("vulns") or []
    if not isinstance(value, list):
        yield validated(_Record, value)
        return
    for number, item in enumerate(value, 1):
        try:
            yield from _records_in(item, pages)
        except ValueError as error:
            raise ValueError(f"item {number}: {error}") from None


def _records(path: Path) -> list[_Record]:
    files = sorted(path.glob("**/*.json")) if path.is_dir() else [path]
    if not files or files[0].suffix in (".yaml", ".yml", ".zip"):
        raise ValueError(f"{path} is no JSON file and holds none; give OSV records as *.json")
    records, pages = list[_Record](), list[bool]()
    for each in tqdm(files, desc="Reading OSV", unit="file", disable=None, leave=False):
        with reading(each, MOST_SETTINGS) as file:
            for value in _values(file.read()):
                records += _records_in(value, pages)
    if pages and all(pages):
        advice = "send its next_page_token as page_token, and save all pages in one folder"
        warnings.warn(f"{path} lacks the last page of OSV's reply; {advice}", stacklevel=2)
    elif not records:
        warnings.warn(f"{path} holds no OSV record; check the package's name", stacklevel=2)
    return records


def _vectors(record: _Record) -> Iterator[str]:
    for each in [*record.severity, *(s for package in record.affected for s in package.severity)]:
        with suppress(ValueError):  # such as a distribution's own rating
            vector_score(each.score)
            yield each.score


def _fixes(record: _Record, aliases: list[_Record], known: dict[str, str]) -> list[str]:
    """A record's fixes in the clone. `aliases` are all records of its flaw.

    A WEB link may be to any commit, so it counts only where no record links a FIX. A range often
    ends at the release that followed the fix, so it counts last.
    """

    def in_clone(names: Iterable[str]) -> list[str]:
        return [known[name] for name in names if name in known]

    links = [name for each in aliases for name in each.linked("FIX")]
    introducing = in_clone(name for each in aliases for name in each.introducing)
    others = [sha for sha in in_clone(record.linked("WEB")) if sha not in introducing]
    return (in_clone(links) if links else others) or in_clone(record.events("fixed"))


def in_osv(path: Path, history: History, repo: str, named: Collection[str]) -> list[Advisory]:
    """The records that name the repository, one of its commits, or one of the `named` ids."""
    records, by_id = _records(path), defaultdict(list)
    known = history.resolve(name for each in records for name in each.fixes + each.introducing)
    for each in records:
        for name in each.ids:
            by_id[name].append(each)
    found = []
    for each in records:
        fixes = _fixes(each, [other for name in each.ids for other in by_id[name]], known)
        if fixes or each.names(repo) or any(name in named for name in each.ids):
            advisory = Advisory(each.ids, fixes, vectors=list(_vectors(each)))
            advisory.missing = [name for name in each.fixes if name not in known]
            advisory.cwes += field_cwes((each.database_specific or {}).get("cwe_ids"))
            advisory.urls += [link.url for link in each.references if link.type == "ADVISORY"]
            texts = filter(None, [" ".join(advisory.cwes), each.summary or each.details])
            advisory.words += [Words(f"the advisory {each.id}", text) for text in texts]
            advisory.summaries += filter(None, [each.summary])
            advisory.withdrawn += filter(None, [each.withdrawn])
            if each.published and each.published.year > 1970:  # Go writes year 1 for "not yet"
                advisory.dates.append(each.published.date().isoformat())
            found.append(advisory)
    if records and not found:
        raise ValueError(f"none of the {len(records)} records in {path} is about {repo}")
    return found
