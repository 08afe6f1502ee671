"""Commands that check and extend slices. The oracle is imported late: it loads the MCP SDK."""

from collections import Counter
from dataclasses import asdict

from sota_bench._files import write_atomically
from sota_bench.cli._output import Output, columns
from sota_bench.corpus.validation import problems_in
from sota_bench.formats import read_slice


def validate(dataset: str) -> Output:
    """Check a slice's rows, twins, splits and vectors."""
    rows = read_slice(dataset)
    problems = problems_in(rows)
    labels = ", ".join(f"{n} {k}" for k, n in Counter(row.ground_truth for row in rows).items())
    text = "\n".join([*problems, f"{len(rows)} rows ({labels}); problems: {len(problems)}"])
    return Output(text, {"rows": len(rows), "problems": problems}, int(bool(problems)))


def verify(dataset: str, evidence: str | None, timeout: float) -> Output:
    """Prove every label by running its code."""
    from sota_bench.corpus import building, verification

    found = verification.verify(dataset, timeout=timeout)
    if evidence:
        write_atomically(evidence, building.evidence_text(found.proofs))
    lines = [f"{name}: {why}" for name, why in found.failed.items()]
    text = "\n".join([*lines, f"{found.proven} of {len(found.proofs)} labels are proven."])
    value = {"proven": found.proven, "failed": list(found.failed), "reasons": found.failed}
    return Output(text, value, int(bool(found.failed)))


def probe(file: str, url: str, timeout: float) -> Output:
    """Point the oracle at your own app on loopback, as a diagnostic."""
    from sota_bench.corpus.verification import probe_app

    proofs = probe_app(file, url, timeout=timeout)
    text = columns([[name, each.label, each.reason] for name, each in proofs.items()])
    undecided = any(each.label == "inconclusive" for each in proofs.values())
    return Output(text, {name: asdict(each) for name, each in proofs.items()}, int(undecided))


def mint(dataset: str, seed: int) -> Output:
    """Write an equivalent slice with other names, order and decoys, and prove it again."""
    from sota_bench.corpus import minting

    path = minting.mint(dataset, seed)
    text = (
        f"Wrote {path}, with every label proven again.\n"
        f'For the memorization probe, list "{path.stem}" beside its parent in a release\'s slices.'
    )
    return Output(text, {"slice": path.stem, "path": str(path)})


def build(name: str) -> Output:
    """Prove the new cases in datasets/apps, and append them to their slice."""
    from sota_bench.corpus.building import build_slice

    added = [row.finding_id for row in build_slice(name)]
    return Output(f"Added {len(added)} proven rows to {name}.", {"added": added})
