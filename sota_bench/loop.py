"""The loop in plain Python: ask two adapters, take the delta, pin it, and see how it moves."""

import warnings
from collections.abc import Callable, Iterable, Mapping

from sota_bench import scorer
from sota_bench.comparison import compare
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.runs.models.adapter import ModelAdapter
from sota_bench.slices.blinding import target_of
from sota_bench.slices.content_hash import fingerprint_dataset
from sota_bench.storage.pins import (
    DATASET_HASH_UNHASHED,
    FORMAT_VERSION,
    SCORER_VERSION_UNSET,
    DeltaResult,
    as_floats,
    delta_vs_baseline,
    load_baseline,
    pin_baseline,
    signed_delta,
)

__all__ = [
    "DATASET_HASH_UNHASHED",
    "FORMAT_VERSION",
    "SCORER_VERSION_UNSET",
    "DeltaResult",
    "PredictFn",
    "ScorerFn",
    "delta_vs_baseline",
    "fingerprint_dataset",
    "load_baseline",
    "pin_baseline",
    "run_delta",
    "run_pass",
    "signed_delta",
]

PredictFn = Callable[[BenchEntry, str], Prediction]
ScorerFn = Callable[[list[BenchEntry], list[Prediction]], Mapping[str, float]]


def run_pass(
    dataset: Iterable[BenchEntry],
    adapter: ModelAdapter,
    predict_fn: PredictFn,
    *,
    prompt_fn: Callable[[BenchEntry], str] | None = None,
) -> list[Prediction]:
    """Ask about each row that is not embargoed, by default with its blind target.

    A row whose call or parsing fails gets no prediction. If all fail, the first error is raised.
    """
    predictions, errors = [], []
    for entry in dataset:
        if entry.embargo:
            continue
        prompt = prompt_fn(entry) if prompt_fn else target_of(entry).prompt
        try:
            predictions.append(predict_fn(entry, adapter.run(prompt)))
        except Exception as error:
            errors.append(error)
    if errors and not predictions:
        raise errors[0]
    if errors:
        warnings.warn(f"{len(errors)} rows are unanswered; first: {errors[0]!r}", stacklevel=2)
    return predictions


def run_delta(
    dataset: Iterable[BenchEntry],
    naive_adapter: ModelAdapter,
    method_adapter: ModelAdapter,
    predict_fn: PredictFn,
    scorer_fn: ScorerFn,
    *,
    model_label: str = "unspecified",
    dataset_fingerprint: str = "",
    scorer_version: str = SCORER_VERSION_UNSET,
    prompt_fn: Callable[[BenchEntry], str] | None = None,
) -> DeltaResult:
    """Run both adapters over the rows, and take method minus naive.

    Args:
        dataset: The labelled rows.
        naive_adapter: The plain model.
        method_adapter: The method.
        predict_fn: Reads a reply, as `parse_reply` does.
        scorer_fn: Gives the metrics, as `sota_bench.scorer.scorer_fn` does.
        model_label: Names the model in the pin.
        dataset_fingerprint: Names the slice in the pin.
        scorer_version: That of a scorer of your own.
        prompt_fn: The prompt for a row, in place of its blind target's.

    Returns:
        What `pin_baseline` stores.

    Example:
        >>> from sota_bench import load_dataset
        >>> from sota_bench.adapters import StubAdapter, parse_reply
        >>> both = (StubAdapter({}, default=reply) for reply in ("secure", "vulnerable"))
        >>> result = run_delta(load_dataset("decode_v1"), *both, parse_reply, scorer.scorer_fn)
        >>> result.delta["recall"]
        1.0
    """
    dataset = list(dataset)
    compare(dataset, [], [])  # a slice that cannot be scored fails before any call is paid for
    naive = run_pass(dataset, naive_adapter, predict_fn, prompt_fn=prompt_fn)
    method = run_pass(dataset, method_adapter, predict_fn, prompt_fn=prompt_fn)
    naive_metrics = as_floats(scorer_fn(dataset, naive))
    method_metrics = as_floats(scorer_fn(dataset, method))
    if scorer_fn is scorer.scorer_fn and scorer_version == SCORER_VERSION_UNSET:
        scorer_version = scorer.SCORER_VERSION
    comparison = compare(dataset, naive, method)
    return DeltaResult(
        model_label,
        dataset_fingerprint,
        naive_metrics,
        method_metrics,
        signed_delta(method_metrics, naive_metrics),
        fingerprint_dataset(dataset),
        scorer_version,
        comparison.significance,
        details=comparison._pinned(),
    )
