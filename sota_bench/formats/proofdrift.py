"""ProofDrift Bench's pairs, controls and corpus, as slices of the drift task."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import RECORD_FILE, record_text
from sota_bench.formats.imports import store_import
from sota_bench.slices.validation import problems_in
from sota_bench.storage.files import StrPath
from sota_bench.storage.settings import read_json

NAME, CORPUS = "proofdrift", "proofdrift-corpus"
_CREDIT = "Cases and labels from ProofDrift Bench (WahuVN/proofdrift-bench, Apache-2.0)."


class _Expected(BaseModel):
    findings: list[str] = []
    decisions: list[str] = []
    minimum_evidence: list[str] = []
    ground_truth_reason: str = ""

    def key(self) -> dict[str, Any]:
        return {
            "expected_findings": self.findings,
            "expected_decisions": self.decisions or None,
            "required_evidence": self.minimum_evidence or None,
            "fp_killer": self.ground_truth_reason,
        }


class _OfPair(_Expected):
    baseline_flagged: Literal[False] = False
    mutated_flagged: Literal[True] = True
    finding: str


class _OfControl(_Expected):
    flagged: Literal[False] = False


class _Drift(BaseModel):
    id: str
    drift_class: str
    attack_type: str
    split: str

    def kind(self) -> dict[str, Any]:
        return {"family": self.drift_class, "variant": self.attack_type, "split": self.split}


class _Pair(_Drift):
    baseline_input: dict[str, Any]
    mutated_input: dict[str, Any]
    changed_paths: list[str]
    expected: _OfPair


class _Control(_Drift):
    input: dict[str, Any]
    expected: _OfControl


class _Pairs(BaseModel):
    pairs: list[_Pair] = Field(min_length=1)


class _Controls(BaseModel):
    controls: list[_Control]


class _Case(BaseModel):
    id: str
    category: str
    benign: bool
    input: dict[str, Any]
    expected: _Expected


def _row(source: str, flagged: bool, given: dict[str, Any], **fields: Any) -> BenchEntry:
    """A row whose id is ProofDrift's target id, so that answers to its `emit` can be scored."""
    code = hashlib.sha256(f"proofdrift-bench-v3\0{source}".encode()).hexdigest()
    # These three would give a corpus case's label away.
    record = {name: value for name, value in given.items() if name != "variant"}
    if isinstance(artifact := record.get("artifact"), dict):
        hidden = {"name": f"artifact-{code[:8]}"} if "name" in artifact else {}
        hidden |= {"source": "local"} if artifact.get("source") == "synthetic" else {}
        record["artifact"] = artifact | hidden
    return sparse_row(
        finding_id=f"target-{code[:24]}",
        ground_truth="vuln" if flagged else "secure",
        task="drift",
        file=RECORD_FILE,
        source={RECORD_FILE: record_text(record)},
        notes=source,
        **fields,
    )


def _drift_rows(folder: Path) -> Iterator[BenchEntry]:
    pairs, controls = folder / "drift_pairs.json", folder / "hard_controls.json"
    for pair in read_json(pairs, _Pairs).pairs if pairs.is_file() else ():
        shared = pair.kind() | {"pair_id": pair.id, "changed_paths": pair.changed_paths}
        key = pair.expected.key() | {"expected_findings": [pair.expected.finding]}
        yield _row(f"pair/{pair.id}/mutated", True, pair.mutated_input, **shared, **key)
        key = _Expected(ground_truth_reason=pair.expected.ground_truth_reason).key()
        yield _row(f"pair/{pair.id}/baseline", False, pair.baseline_input, **shared, **key)
    for each in read_json(controls, _Controls).controls if controls.is_file() else ():
        yield _row(f"control/{each.id}", False, each.input, **each.kind(), **each.expected.key())


def _corpus_rows(folder: Path) -> Iterator[BenchEntry]:
    for case in (read_json(file, _Case) for file in sorted(folder.glob("[!.]*.json"))):
        # The cases of a category are near copies of each other.
        kind = {"family": case.category, "group": case.category}
        yield _row(f"corpus/{case.id}", not case.benign, case.input, **kind, **case.expected.key())


def import_proofdrift(path: StrPath, workspace: StrPath = ".") -> dict[str, list[BenchEntry]]:
    """Register the pairs and controls of that tool's folder as one slice, its corpus as another."""
    folder = Path(path)
    found = {NAME: list(_drift_rows(folder)), CORPUS: list(_corpus_rows(folder / "corpus"))}
    if not (slices := {name: rows for name, rows in found.items() if rows}):
        raise ValueError(
            f"{folder} is no folder with drift_pairs.json, hard_controls.json or corpus/"
        )
    for rows in slices.values():
        if repeated := [n for n, count in Counter(row.notes for row in rows).items() if count > 1]:
            raise ValueError(f"{repeated[0]} is in {folder} twice; keep one")
        for problem in problems_in(rows):
            raise ValueError(f"{problem} (in {folder})")
    for name, rows in slices.items():
        store_import(workspace, name, rows, credit=_CREDIT)
    return slices
