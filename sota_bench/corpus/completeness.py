"""Proving that a tree's known flaws are all that it has, and that each has its own fix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sota_bench.core.rows import BenchEntry
from sota_bench.corpus.hunks import partly_changed
from sota_bench.corpus.proof import Proof
from sota_bench.corpus.sources import Source
from sota_bench.source.functions import function_at
from sota_bench.source.places import places_of

#: An app's name, and the files of one version of it.
Version = tuple[str, frozenset[tuple[str, str]]]
#: Returns, for each version, the proof of every handler that its app has probes for.
ProveVersions = Callable[[Sequence[Version]], Mapping[Version, Mapping[str, Proof]]]


@dataclass(frozen=True)
class TreeProof(Proof):
    """The proof of a row's own handler, with the label of every probed handler."""

    #: In the row's tree.
    handlers: dict[str, str] = field(default_factory=dict)
    #: In that tree with only this flaw fixed. Empty for a secure row.
    fixed_alone: dict[str, str] = field(default_factory=dict)


def _version(row: BenchEntry, source: Source | None = None) -> Version:
    return row.repo, frozenset((source or row.source or {}).items())


def _handler(row: BenchEntry) -> str:
    try:
        return function_at((row.source or {}).get(row.file, ""), row.line).name
    except (ValueError, SyntaxError) as error:
        raise ValueError(f"{row.finding_id}: {error} in {row.file}") from None


def _fixed_alone(flaw: BenchEntry, twin: BenchEntry) -> Version:
    """The tree with only the changes in this flaw's locations, which must hold its whole fix."""
    sources = flaw.source or {}, twin.source or {}
    return _version(flaw, partly_changed(*sources, places_of(flaw), places_of(twin)))


def _departures(proofs: Mapping[str, Proof], key: set[str]) -> str:
    return "; ".join(
        f"{name} should be {expected}, but is {proof.label} ({proof.reason})"
        for name, proof in proofs.items()
        if proof.label != (expected := "vuln" if name in key else "secure")
    )


def prove_trees(rows: Sequence[BenchEntry], prove: ProveVersions) -> list[Proof]:
    """A proof for each row. It is inconclusive unless the rows list every flaw of its tree."""
    handlers = {row.finding_id: _handler(row) for row in rows}
    twins = {row.pair_id: row for row in rows if row.pair_id and row.ground_truth == "secure"}
    flaws = [row for row in rows if row.ground_truth == "vuln"]
    alone = {r.finding_id: _fixed_alone(r, twins[r.pair_id]) for r in flaws if r.pair_id in twins}
    keys = {_version(row): set[str]() for row in rows}
    for row in flaws:
        keys[_version(row)].add(handlers[row.finding_id])
    found = prove(list(dict.fromkeys([*keys, *alone.values()])))

    def proof_of(row: BenchEntry) -> Proof:
        handler, key, tree = handlers[row.finding_id], keys[_version(row)], found[_version(row)]
        if handler not in tree:
            return Proof("inconclusive", f"no probe names the handler {handler}")
        fixed = found[alone[row.finding_id]] if row.finding_id in alone else {}
        proof = TreeProof(
            **vars(tree[handler]),
            handlers={name: each.label for name, each in tree.items()},
            fixed_alone={name: each.label for name, each in fixed.items()},
        )
        if proof.label != row.ground_truth:
            return proof
        if wrong := _departures(tree, key):
            why = f"in its tree, {wrong}"
        elif proof.label == "vuln" and not fixed:
            why = "it has no secure twin from which to take its fix"
        elif wrong := _departures(fixed, key - {handler}):
            why = f"with only this flaw's locations fixed, {wrong}"
        else:
            return proof
        return replace(proof, label="inconclusive", reason=why, vector=None)

    return list(map(proof_of, rows))
