"""Adding apps' cases to their slice, once the oracle has proven them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from sota_bench.core.digests import digest
from sota_bench.core.records import row_record
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import code_target
from sota_bench.core.units import live_rows
from sota_bench.corpus.cases import audit_rows, case_rows, read_cases
from sota_bench.corpus.ledger import append_rows
from sota_bench.corpus.proof import Proof
from sota_bench.corpus.verification import verify_rows
from sota_bench.cvss import severity_band, vector_score
from sota_bench.formats import read_slice
from sota_bench.slices.lineage import REVIEWED, latest_ids
from sota_bench.storage.files import StrPath, append_atomically, jsonl_text
from sota_bench.storage.registry import Registration, find_slice, register

EVIDENCE_VERSION = 1


def _case_key(row: BenchEntry) -> tuple[str, str, str]:
    return row.repo, row.variant, row.ground_truth


def _as_authored(row: BenchEntry) -> BenchEntry:
    """A row without what building adds to it."""
    unrated = replace(row, expected_cvss_band=None, expected_cvss_vector=None)
    return replace(unrated, finding_id="", supersedes=None)


def _finished(row: BenchEntry, proof: Proof, supersedes: str | None) -> BenchEntry:
    rated = replace(
        row,
        expected_cvss_vector=proof.vector,
        expected_cvss_band=severity_band(vector_score(proof.vector) if proof.vector else 0),
        supersedes=supersedes,
    )
    return replace(rated, finding_id=f"{row.vertical}-{digest(row_record(rated))[:12]}")


def evidence_text(proofs: Mapping[str, Proof]) -> str:
    return jsonl_text(
        {"format_version": EVIDENCE_VERSION, "finding_id": name, **asdict(proof)}
        for name, proof in proofs.items()
    )


def _authored_rows(name: str, folder: Path) -> list[BenchEntry]:
    rows: list[BenchEntry] = []
    for app in sorted(file.parent for file in folder.glob("*/cases.toml")):
        cases = read_cases(app)
        if cases.slice == name:
            rows += case_rows(app)
        if cases.audit and cases.audit.slice == name:
            rows += audit_rows(app)
    if not rows:
        raise ValueError(f'no cases.toml under {folder} says slice = "{name}"')
    if len({row.task for row in rows}) > 1:
        raise ValueError(f"a slice has one task, so [audit] cannot use {name} (in {folder})")
    return rows


def _registration(rows: Sequence[BenchEntry]) -> Registration:
    """An audit gets the lowest `cap` that lets every flaw be found, since the apps are small."""
    flaws = Counter(row.repo for row in rows if row.places and row.ground_truth == "vuln")
    if not flaws:
        return Registration.today("pair_correct")
    return Registration.today("recall", cap=max(flaws.values()), complete_key=True)


def build_slice(name: str, workspace: StrPath = ".") -> list[BenchEntry]:
    """Append the new and changed cases in datasets/apps that name this slice, and return them.

    A changed case supersedes its old row. Nothing is written unless every one is proven.
    """
    datasets = Path(workspace, "datasets")
    authored = _authored_rows(name, datasets / "apps")
    path = datasets / f"{name}.jsonl"
    existing = read_slice(path) if path.exists() else []
    built = live_rows([row for row in existing if row.verified_state != REVIEWED])
    present, latest = {_case_key(row): row for row in built}, latest_ids(existing)
    older = {key: latest.get(row.finding_id, row.finding_id) for key, row in present.items()}
    unchanged = list(map(_as_authored, present.values()))
    changed = [row for row in authored if _as_authored(row) not in unchanged]
    # A case that was renamed takes the place of its old rows too.
    named = {_case_key(row) for row in authored}
    for row in changed:
        for key, old in present.items():
            if key not in named and code_target(old) == code_target(row):
                older[_case_key(row)] = older[key]
    # The rows of one tree are proven together, and all of its old rows must be superseded.
    trees = {row.repo for row in changed if row.places}
    replaced = {older.get(key) for key in named}
    for key, old in present.items():
        if old.repo in trees and older[key] not in replaced:
            raise ValueError(
                f"nothing was added: {name} can only grow, so {old.variant} must stay among the "
                f"flaws of {old.repo}; restore it, or give [audit] another slice"
            )
    together = [row for row in authored if row.repo in trees]
    verified = verify_rows(together or changed, datasets)
    if verified.failed:
        reasons = "".join(f"\n  {name}: {why}" for name, why in verified.failed.items())
        raise ValueError(f"nothing was added, because these cases are not proven:{reasons}")
    proofs = [verified.proofs[row.finding_id] for row in changed]
    rows = [
        _finished(row, proof, older.get(_case_key(row)))
        for row, proof in zip(changed, proofs, strict=True)
    ]
    if rows:
        register(path, _registration(rows))
        append_rows(find_slice(name, Path(workspace)), rows, Path(workspace))
        by_id = {row.finding_id: proof for row, proof in zip(rows, proofs, strict=True)}
        append_atomically(datasets / "evidence" / path.name, evidence_text(by_id))
    return rows
