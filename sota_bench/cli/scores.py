"""Commands that score and compare files of predictions."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sota_bench.cli import options
from sota_bench.cli.command import Output, text_table

if TYPE_CHECKING:
    from sota_bench.core.metrics import Metrics
    from sota_bench.core.task import Task
    from sota_bench.formats.slices import Slice
    from sota_bench.measure.comparison import Comparison


_COUNTS = ["tp", "fn", "fp", "tn"]
_CLASS_COLUMNS = [*_COUNTS, "recall", "fp_rate", "f1", "pair_correct"]


def compare(
    dataset: options.Dataset,
    naive: options.Runs,
    method: options.Runs,
    metric: options.Metric = None,
    figure: Annotated[
        str | None, Option(metavar="FILE", help="Draw the differences, as PDF, PNG or SVG.")
    ] = None,
    split: options.Split = None,
    repo: options.Clones = (),
    cwe_map: options.CweMap = None,
) -> Output:
    """Compare two systems' predictions, and say whether one is better."""
    from sota_bench.api import measuring
    from sota_bench.storage.repositories import Repositories

    everything, repos = measuring.load_slice(dataset), Repositories.from_flags(repo).mapped
    found = measuring.compare(
        everything, naive, method, primary_metric=metric, split=split, repos=repos, cwe_map=cwe_map
    )
    rows = everything.of_split(split)
    sides = {"naive": found.naive, "method": found.method}
    why = [f"{name}: {each}" for name, side in sides.items() for each in side.explanation]
    lines = _comparison_lines(found, rows, [naive, method], why)
    if rows.file.registration and metric not in (None, rows.primary_metric):
        lines.append(
            f"The registered metric is {rows.primary_metric}, so this one is chosen after the fact."
        )
    if figure:
        from sota_bench.workbench.figures import write_forest  # Altair takes a second

        write_forest(found, Path(figure))
        lines.append(f"Wrote {figure}.")
    return Output("\n".join(lines), found.to_dict() | ({"explanation": why} if why else {}))


def _comparison_lines(
    found: "Comparison", rows: "Slice", files: list[str], why: list[str]
) -> list[str]:
    from sota_bench.formats.run_folder import short_names
    from sota_bench.measure import wording
    from sota_bench.measure.comparison import Chance
    from sota_bench.text.display import cell_text

    keys = ["metric", "naive", "method", "delta", "low", "high", "verdict"]
    table = [[record[key] for key in keys] for record in found._records()]
    missing = [
        cell_text(each.mean["n_missing_predictions"]) for each in (found.naive, found.method)
    ]
    lines = [
        " ".join(wording.verdict_sentences(found, *short_names(files))),
        missing_floors(rows, found.chance != Chance()),
        wording.unanswered_sentence(found),
        *why,
        f"\n{text_table([keys, *table])}\n",
        "Unanswered rows, counted as wrong: naive {}, method {}.".format(*missing)
        if missing != ["0", "0"]
        else None,
    ]
    return list(filter(None, lines))


def missing_floors(rows: "Slice", has_floors: bool) -> str:
    """A note for an audit that has no floors, since their source code was not found."""
    from sota_bench.core.capabilities import ListsFlaws

    if has_floors or not isinstance(rows.task, ListsFlaws):
        return ""
    return (
        "These scores are not compared with chance, since that needs the source code of every "
        "repository. Name each clone with --repo OWNER/NAME=PATH."
    )


def score(
    dataset: options.Dataset,
    predictions: options.Predictions,
    by: Annotated[
        str, Option(metavar="FIELD", help="Also score each value of this column of the rows.")
    ] = "family",
    split: options.Split = None,
    repo: options.Clones = (),
    cwe_map: options.CweMap = None,
) -> Output:
    """Score one file of predictions."""
    from sota_bench.api.measuring import Study
    from sota_bench.api.scorecard import scorecard
    from sota_bench.measure.wording import NARROW_SCOPE, floors_sentence
    from sota_bench.storage.repositories import Repositories
    from sota_bench.text.display import cell_text

    study = Study(dataset, split, repos=Repositories.from_flags(repo).mapped, cwe_map=cwe_map)
    card, scores = scorecard(study, predictions, by)
    rows, why = study.rows, scores.explanation
    lines = [
        f"{name}: {f'{value:.4g}' if isinstance(value, float) else cell_text(value)}"
        for name, value in card.items()
        if _is_printed(name, value, rows.task)
    ]
    floors = {k.removeprefix("floor."): v for k, v in card.items() if k.startswith("floor.")}
    lines += [_class_table(card, by, rows), floors_sentence(floors, rows.primary_metric)]
    lines.append(missing_floors(rows, bool(floors)))
    if scores.scope == "these":
        lines.append(NARROW_SCOPE)
    text = "\n".join(filter(None, [f"{predictions} on {dataset}", *why, *lines]))
    return Output(text, {**card, "explanation": why} if why else card)


def _is_printed(name: str, value: float | None, task: "Task") -> bool:
    """Every result has a classifier's scores, such as VD-S. Only a classifier prints them."""
    from sota_bench.core.capabilities import Classifies

    if name in task.shown_metrics:
        return True
    if value is None or "." in name:
        return False
    if isinstance(task, Classifies) or name.startswith("n_") or name.endswith(("_low", "_high")):
        return True
    return name in task.metrics or (name in _COUNTS and "recall" in task.metrics)


def _class_table(card: "Metrics", by: str, rows: "Slice") -> str:
    from sota_bench.core.capabilities import Classifies

    classes: defaultdict[str, Metrics] = defaultdict(dict)
    for key, value in card.items():
        if key.startswith(f"{by}."):
            name, _, metric = key.removeprefix(f"{by}.").rpartition(".")
            classes[name][metric] = value
    shown = _CLASS_COLUMNS if isinstance(rows.task, Classifies) else [rows.primary_metric]
    table = [[name, *map(each.get, shown)] for name, each in classes.items()]
    return f"\n{text_table([[by, *shown], *table])}\n" if table else ""


def emit(
    dataset: options.Dataset, split: options.Split = None, half: options.Half = None
) -> Output:
    """Print what a system may see of each row as JSONL, under ids that hide the labels."""
    from sota_bench import exchange
    from sota_bench.storage.files import jsonl_text

    targets = list(map(asdict, exchange.emit(dataset, split=split, half=half)))
    return Output(jsonl_text(targets).rstrip("\n"), targets)
