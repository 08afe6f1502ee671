"""The case.json and manifest.json files of the SAST Benchmark (anshumanbh/sast-benchmark)."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field, StrictBool
from pydantic.alias_generators import to_camel

from sota_bench.core.cwe import SAST_CLASSES
from sota_bench.storage.files import StrPath
from sota_bench.storage.git import HASH
from sota_bench.storage.settings import Name, Settings, read_json


def _shaped(pattern: str, meaning: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"write {meaning}, not {text!r:.80}")
        return text

    return AfterValidator(check)


Sha = Annotated[
    str, _shaped(f"(?i){HASH}", "7 or more digits of a commit's hash"), AfterValidator(str.lower)
]
Repository = Annotated[str, _shaped(r"[\w.-]+/[\w.-]+", "OWNER/NAME")]
Address = Annotated[str, _shaped(r"[A-Za-z][\w+.-]*:\S+", "an address")]
Class = Annotated[str, _shaped("|".join(SAST_CLASSES), f"one of {', '.join(SAST_CLASSES)}")]
Severity = Literal["low", "medium", "high", "critical"]


class _Closed(Settings):
    model_config = ConfigDict(alias_generator=to_camel)


class _Cvss(_Closed):
    version: str
    vector_string: str
    score: float = Field(ge=0, le=10, strict=True)


class _Package(_Closed):
    ecosystem: str
    name: str
    vulnerable_range: str = ""
    patched_versions: str = ""


class _Advisory(_Closed):
    title: str
    severity: Severity
    published_at: AwareDatetime
    description: str
    cwe_ids: list[Annotated[str, _shaped(r"CWE-\d+", "a CWE such as CWE-79")]]
    cvss: _Cvss | None = None
    affected_packages: list[_Package] = []


class _Commit(_Closed):
    sha: Sha
    authored_at: AwareDatetime
    subject: str


class _Timeline(_Closed):
    baseline_commit: Sha
    introducing_commits: list[_Commit] = Field(min_length=1)
    vulnerable_head: Sha
    fix_commit: Sha | None = None
    notes: str = ""


class _Outcome(_Closed):
    vulnerability_class: Class
    minimum_severity: Severity
    expected_paths: list[Annotated[str, _shaped(r".*[^/\\]", "the path of a file")]]
    description: str


class Check(_Closed):
    name: str
    passed: StrictBool = Field(alias="pass")
    details: str
    ancestor: Sha | None = None
    descendant: Sha | None = None


class _Verification(_Closed):
    status: Literal["pass", "unverified"]
    confidence: Literal["high", "medium", "low"]
    checks: list[Check]


class AdvisoryCase(_Closed):
    """A case with the fields that a scan needs."""

    schema_version: Literal["1.0.0"] = "1.0.0"
    id: Name
    advisory_url: Address | None = None
    repository: Repository
    advisory: _Advisory | None = None
    timeline: _Timeline
    expected_outcome: _Outcome
    verification: _Verification | None = None

    @property
    def paths(self) -> list[str]:
        written = self.expected_outcome.expected_paths
        return list(dict.fromkeys(re.sub(r"^\.?/", "", p.replace("\\", "/")) for p in written))

    @property
    def safe_commit(self) -> str:
        return self.timeline.fix_commit or self.timeline.baseline_commit


class CompleteCase(AdvisoryCase):
    """A case with all the fields that the published schema requires."""

    schema_version: Literal["1.0.0"] = Field()
    id: Annotated[str, _shaped("GHSA(-[a-z0-9]{4}){3}", "an id such as GHSA-aaaa-bbbb-cccc")]
    advisory_url: Address = Field()
    advisory: _Advisory = Field()
    verification: _Verification = Field()


class Listed(_Closed):
    id: str
    severity: str
    title: str
    vulnerability_class: str
    baseline_commit: str
    vulnerable_head: str
    verification_status: str
    confidence: str


class Manifest(_Closed):
    name: str = ""
    schema_version: Literal["1.0.0"] = "1.0.0"
    generated_at: AwareDatetime | None = None
    repositories: list[str] | None = None
    case_count: int
    cases: list[Listed]


def case_files(folder: StrPath) -> list[Path]:
    """Each case.json, given the folder of cases or the folder that holds cases/."""
    for pattern in ("cases/*/case.json", "*/case.json"):
        if files := sorted(Path(folder).glob(pattern)):
            return files
    raise ValueError(f"found no <id>/case.json in {folder}; name the folder that holds the cases")


def read_cases(folder: StrPath, only: Sequence[str] = ()) -> list[AdvisoryCase]:
    files = case_files(folder)
    wanted = {name.casefold() for name in only}
    if unknown := wanted - {file.parent.name.casefold() for file in files}:
        names = ", ".join(name for name in only if name.casefold() in unknown)
        raise ValueError(f"{files[0].parents[1]} has no case named {names}")
    cases: dict[str, AdvisoryCase] = {}
    for file in files:
        if not wanted or file.parent.name.casefold() in wanted:
            if (case := read_json(file, AdvisoryCase)).id in cases:
                raise ValueError(f"id: another case is {case.id} too; keep one (in {file})")
            cases[case.id] = case
    return list(cases.values())
