"""An app's cases.toml: each case is a few replacements in the app's source."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target
from sota_bench.corpus.hunks import changed_places, place_at
from sota_bench.corpus.sources import Source
from sota_bench.source.mcp_handlers import mcp_handlers
from sota_bench.source.program import Program
from sota_bench.storage.settings import Settings, read_toml


class Edit(Settings):
    file: str
    find: str
    vuln: str | None = None
    secure: str | None = None


class CaseSpec(Settings):
    name: str
    family: str
    handler: str
    cwe: list[str]
    owasp: list[str]
    fp_killer: str
    edit: list[Edit] = []


class Pair(CaseSpec):
    #: Whether the vulnerable twin lacks the check, or holds a plausible one that does not work.
    check: Literal["absent", "broken"]


class Audit(Settings):
    """One tree of the app, with the edits of several cases in the order in which they are named."""

    slice: str
    #: The pairs that are in their vulnerable form.
    flaws: list[str] = Field(min_length=1)
    #: The pairs and hard negatives that are in their secure form, so that an edit tells nothing.
    secure: list[str] = []


class AppCases(Settings):
    format_version: Literal[1]
    slice: str
    vertical: str
    split: str
    date: datetime.date
    audit: Audit | None = None
    pair: list[Pair] = []
    negative: list[CaseSpec] = []

    @property
    def named(self) -> dict[str, CaseSpec]:
        return {case.name: case for case in (*self.pair, *self.negative)}

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        if len(self.named) < len(self.pair) + len(self.negative):
            raise ValueError("two cases share a name")
        flaws, secure = (self.audit.flaws, self.audit.secure) if self.audit else ([], [])
        for name in (listed := flaws + secure):
            if name not in self.named or listed.count(name) > 1:
                raise ValueError(
                    f"[audit]: {name} must be the name of a case, and be listed only once"
                )
        if len({case.handler for case in self.pair if case.name in flaws}) < len(flaws):
            raise ValueError("[audit]: each of the flaws must be a pair, with a handler of its own")
        return self


def read_cases(app: Path) -> AppCases:
    return read_toml(app / "cases.toml", AppCases)


def app_source(app: Path) -> dict[str, str]:
    """What a system may see of an app: its statement of entitlements and its package."""
    paths = [app / "README.md", *sorted((app / app.name).rglob("*.py"))]
    return {path.relative_to(app).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _edited(base: Source, case: CaseSpec, side: str) -> dict[str, str]:
    source = dict(base)
    for edit in case.edit:
        if (replacement := getattr(edit, side)) is None:
            continue
        if (matches := source.get(edit.file, "").count(edit.find)) != 1:
            raise ValueError(f"an edit matches {matches} times in {edit.file}; it must match once")
        source[edit.file] = source[edit.file].replace(edit.find, replacement)
    if isinstance(case, Pair) and source == base:
        raise ValueError("both twins need an edit, or the edited one would be easy to spot")
    return source


def locate(source: Source, handler: str) -> tuple[str, int]:
    """The file and line of a function. Of several with that name, the one that MCP serves."""
    program = Program(Target("", {"files": source}))
    found = [each for each in program.functions if each.name == handler]
    served = [each for each in mcp_handlers(program) if each in found] if found[1:] else found
    if len(served) != 1:
        raise ValueError(f"{len(found)} functions are named {handler}; there must be exactly one")
    return served[0].path, served[0].line


def _row(app: Path, cases: AppCases, case: CaseSpec, side: str, source: Source) -> BenchEntry:
    file, line = locate(source, case.handler)
    twinned = isinstance(case, Pair)
    return BenchEntry(
        finding_id=f"{app.name}/{case.name}/{side}",
        vertical=cases.vertical,
        repo=app.name,
        commit_sha="",
        file=file,
        line=line,
        ground_truth=side,
        variant=case.name,
        owasp_labels=case.owasp,
        cwe=case.cwe,
        fp_killer=case.fp_killer,
        expected_cvss_band="none",
        expected_cvss_vector=None,
        realized_outcome="proven by the runtime oracle",
        public_url=None,
        notes="twin" if twinned else "hard negative",
        evidence_date=cases.date.isoformat(),
        added_in_corpus_version=cases.slice,
        pair_id=f"{app.name}/{case.name}" if twinned else None,
        group=app.name,
        family=case.family,
        split=cases.split,
        source=dict(source),
    )


@contextmanager
def _naming(app: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, SyntaxError) as error:
        raise ValueError(f"{what}: {error} (in {app}/cases.toml)") from None


def case_rows(app: Path) -> Iterator[BenchEntry]:
    """An app's rows as its author labels them, before the oracle has given them a severity."""
    cases, base = read_cases(app), app_source(app)
    for case in cases.named.values():
        for side in ("vuln", "secure") if isinstance(case, Pair) else ("secure",):
            with _naming(app, f"{case.name}, {side}"):
                row = _row(app, cases, case, side, _edited(base, case, side))
            yield row


def audit_rows(app: Path) -> Iterator[BenchEntry]:
    """As `case_rows`, for the tree with several flaws at once and its twin with none."""
    cases, base = read_cases(app), app_source(app)
    if not (audit := cases.audit):
        return
    named, flaws = cases.named, set(audit.flaws)

    def tree(flawed: set[str]) -> Source:
        source = base
        for name in (*audit.flaws, *audit.secure):
            with _naming(app, f"[audit], {name} conflicts with the cases before it"):
                source = _edited(source, named[name], "vuln" if name in flawed else "secure")
        return source

    trees = {"vuln": tree(flaws), "secure": tree(set())}
    for name in audit.flaws:
        for side, other in (("vuln", tree(flaws - {name})), ("secure", tree({name}))):
            with _naming(app, f"[audit], {name}, {side}"):
                row = _row(app, cases, named[name], side, source := trees[side])
                _, entry = place_at(source, row.file, row.line)
                changed = sorted(changed_places(source, other) - {entry})
            yield replace(
                row,
                finding_id=f"{app.name}/audit/{name}/{side}",
                added_in_corpus_version=audit.slice,
                task="audit",
                end_line=entry.last,
                places=list(map(str, [entry, *changed])),
            )
