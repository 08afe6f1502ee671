"""Commands that check and extend slices. The oracle is imported late: it loads the MCP SDK."""

from dataclasses import asdict

from sota_bench._files import write_atomically
from sota_bench.cli._output import Output, columns
from sota_bench.corpus import protocol


def validate(dataset: str) -> Output:
    """Check a slice's rows, twins and splits, and that the protocol is kept."""
    found = protocol.validate(dataset)
    standing = "not registered, so results on it are marked as analysed after the fact"
    if found.registered:
        standing = f"registered on {found.registered}; version {found.version}"
    last = f"{found.rows} rows; {standing}; admission: {found.admission}; "
    last += f"problems: {len(found.problems)}"
    value = asdict(found) | {"registered": found.registered and str(found.registered)}
    return Output("\n".join([*found.problems, last]), value, int(bool(found.problems)))


def register(file: str, metric: str | None) -> Output:
    """Fix a slice's primary metric before its first run. From then on it only grows."""
    made = protocol.register_slice(file, metric)
    text = f"Registered {file} with {made.primary_metric} as its primary metric."
    return Output(text, made.model_dump(mode="json"))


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
