"""What guessing earns on average."""

from collections.abc import Callable, Hashable, Sequence
from itertools import product

from sota_bench.core.chance import TWIN_MATCHING
from sota_bench.core.metrics import Tally, mean_tally
from sota_bench.core.rows import PREDICTED_LABELS, Prediction
from sota_bench.core.units import Unit, is_pair
from sota_bench.tasks.verdict.grounds import has_key
from sota_bench.tasks.verdict.tallies import unit_tally

#: By name, the equally likely labels that it gives to a unit of so many rows.
_GUESSES: dict[str, Callable[[int], list[tuple[str, ...]]]] = {
    "flag-all": lambda rows: [("vuln",) * rows],
    "flag-none": lambda rows: [("secure",) * rows],
    "coin-toss": lambda rows: list(product(sorted(PREDICTED_LABELS), repeat=rows)),
    # It flags a row if it has seen one much like it.
    TWIN_MATCHING: lambda rows: (
        [("vuln", "secure"), ("secure", "vuln")] if rows == 2 else [("secure",)]
    ),
}


def _earned(unit: Unit, labels: Sequence[str]) -> Tally:
    given = zip((row.finding_id for row in unit), labels, strict=True)
    return unit_tally(unit, {name: Prediction(name, label) for name, label in given})


def expected_tallies(units: Sequence[Unit]) -> dict[str, list[Tally]]:
    """A guess looks at nothing, so one unit stands for all that have its labels."""
    shapes: list[Hashable] = [
        tuple([(row.ground_truth, has_key(row)) for row in unit]) for unit in units
    ]
    samples, found = dict(zip(shapes, units, strict=True)), {}
    for name, guess in _GUESSES.items():
        if name != TWIN_MATCHING or any(map(is_pair, samples.values())):
            means = {
                shape: mean_tally([_earned(unit, labels) for labels in guess(len(unit))])
                for shape, unit in samples.items()
            }
            found[name] = list(map(means.__getitem__, shapes))
    return found
