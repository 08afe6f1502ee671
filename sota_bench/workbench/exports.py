"""Tables, figures and the methods paragraph for a paper, as files beside the report."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow  # type: ignore[import-untyped, unused-ignore]
import pyarrow.csv  # type: ignore[import-untyped, unused-ignore]

from sota_bench.release.methods import methods_paragraph
from sota_bench.release.results import Release, SliceResult
from sota_bench.storage.files import write_atomically
from sota_bench.storage.tables import as_text_in_csv
from sota_bench.tasks.repair.evaluation import NO_PATCH
from sota_bench.text.titles import metric_title
from sota_bench.workbench import calibration, decision, drifts, frames
from sota_bench.workbench.markup import Table, latex_text, markdown_text, paper_table

#: The only text that a shared report has of each row. Any other, even a note or a column of the
#: user's own, may quote code or a reply.
_SHAREABLE = {
    *("slice", "model", "system", "finding_id", "pair_id", "group"),
    *("outcome", "twins", "predicted_label", "predicted_cvss_band", "ground_truth"),
    *("task", "split", "family", "vertical", "variant", "cwe", "owasp_labels", "evidence_date"),
    *("expected_cvss_band", "expected_cvss_vector", "repo", "commit_sha", "file", "public_url"),
}
#: In the table of answers, these would be the user's own.
_SHAREABLE_ELSEWHERE = {"method", "row", "case", "truth"}
_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float")


def _shareable(table: str, frame: pd.DataFrame) -> pd.DataFrame:
    texts = _SHAREABLE if table == "answers" else _SHAREABLE | _SHAREABLE_ELSEWHERE

    def is_kept(name: str) -> bool:
        is_number = pd.api.types.infer_dtype(values := frame[name]) in _NUMBERS
        return name in texts or (is_number and values.count() > 0)

    return frame[[name for name in map(str, frame) if is_kept(name)]]


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with numbers and texts alone, none of which a spreadsheet would run."""

    def guarded(values: pd.Series) -> pd.Series:
        kind = pd.api.types.infer_dtype(values)
        if kind in _NUMBERS or not values.count():
            return values
        if kind == "string":  # most texts start with a letter, and need no closer look
            doubtful = values.str.match(r"\W", na=False)
            return values.mask(doubtful, values[doubtful].map(as_text_in_csv))
        return values.map(lambda value: str(as_text_in_csv(value)), na_action="ignore")

    return pd.DataFrame({as_text_in_csv(name): guarded(values) for name, values in frame.items()})


def _failed_repairs(answers: pd.DataFrame) -> pd.DataFrame:
    """Why each patch that did not fix its case failed."""
    failed = answers[answers["headline"] & (answers["task"] == "repair") & (answers["correct"] < 1)]
    table = failed[["slice", "finding_id", "system", "repeat", "outcome", "reason"]]
    table = table.replace({"outcome": {"unanswered": NO_PATCH.outcome}})
    return table.rename(columns={"finding_id": "case", "repeat": "run"}).reset_index(drop=True)


def _differences(result: SliceResult) -> pd.DataFrame:
    """The rows on which a method and naive were right in different shares of their runs."""
    names = {"ground_truth": "truth", "finding_id": "row", "fp_killer": "deciding_check"}
    answers = result.answers[["slice", "system", "correct", "group", "family", *names]]
    answers = answers[result.answers["headline"]].rename(columns=names)
    right = answers.groupby(["row", "system"], sort=False)["correct"].mean().unstack()
    rows = answers.drop_duplicates("row").set_index("row", drop=False)
    table = pd.concat(
        rows.assign(method=name, naive_right=right[result.naive_of(name)], method_right=right[name])
        for name in result.comparisons
    )
    columns = ["slice", "method", "truth", "naive_right", "method_right", "group", "family"]
    differs = table["naive_right"] != table["method_right"]
    return table.loc[differs, [*columns, "row", "deciding_check"]].reset_index(drop=True)


def _rankings(release: Release) -> pd.DataFrame:
    """The ranks on each slice that has more than two systems."""
    return pd.DataFrame(
        {"slice": name, "metric": metric_title(result.primary_metric), **standing}
        for name, result in release.slices.items()
        if result.is_ranked
        for standing in result.leaderboard._records()
    )


def _history(frame: pd.DataFrame) -> Table:
    """A block for each series. Marks become numbered notes, so that the table fits a page."""
    frame = frame.sort_values(["slice", "method"], kind="stable")
    marks: list[list[str]] = [text.split(", ") if text else [] for text in frame["marks"]]
    numbers = {mark: n for n, mark in enumerate(dict.fromkeys(chain.from_iterable(marks)), 1)}
    frame = frame.assign(
        method=frame["method"]
        + [f" against {n}" if n else "" for n in frame["fixed_reference"].fillna("")],
        marks=[", ".join(str(numbers[mark]) for mark in each) for each in marks],
    )
    table = paper_table(
        frame.drop(columns=["basis", "fixed_reference", "with_method"]),
        ("slice", "method", "metric"),
    )
    key = "; ".join(f"{number}, {mark}" for mark, number in numbers.items())
    return replace(table, notes=[*[f"Marks: {key}."] * bool(key), *table.notes])


def _for_paper(name: str, frame: pd.DataFrame, release: Release) -> Table:
    match name:
        case "deltas":
            return paper_table(frame, ("slice", "method"))
        case "scores":
            # Reviewers of a paper expect these two, which the report leaves out.
            added = frames.scores(release, ["accuracy", "mcc"]).drop(columns=["slice", "system"])
            return paper_table(frame.drop(columns="unanswered").join(added))
        case "calibration":
            by_metric = frame.sort_values(["slice", "metric"], kind="stable")
            return paper_table(by_metric, ("slice", "metric"), "{:z.3f}".format)
        case "costs" | "ranking":
            return paper_table(frame, ("slice", "metric"))
        case "history":
            return _history(frame)
    return paper_table(frame)


def _write_answers(answers: pd.DataFrame, file: Path) -> None:
    """Arrow writes a long table many times as fast as pandas."""
    table = pyarrow.Table.from_pandas(_without_formulas(answers), preserve_index=False)
    pyarrow.csv.write_csv(table, file)


def write_tables(release: Release, folder: Path) -> None:
    """Write every table as CSV, and all but the two long ones as LaTeX and Markdown too."""
    answers = release.answers()
    summaries = {
        "deltas": frames.deltas(release),
        "scores": frames.scores(release),
        "calibration": calibration.errors(release),
        "history": frames.history(release),
        "costs": frames.costs(release),
        "noise": decision.noise_and_price(release),
        "coverage": drifts.coverage(release),
        "ranking": _rankings(release),
    }
    details = {
        "repairs": _failed_repairs(answers),
        "differences": pd.concat(map(_differences, release.slices.values()), ignore_index=True),
    }
    if release.settings.shared:
        details = {name: _shareable(name, frame) for name, frame in details.items()}
        answers = _shareable("answers", answers)
    for name, frame in (summaries | details).items():
        if frame.empty:
            continue
        # With this line ending, a cell that holds a lone carriage return is quoted too.
        text = _without_formulas(frame).to_csv(index=False, lineterminator="\r\n")
        write_atomically(folder / f"{name}.csv", text)
        if name != "differences":
            shown = _for_paper(name, frame, release)
            write_atomically(folder / f"{name}.tex", shown.latex())
            write_atomically(folder / f"{name}.md", shown.markdown())
    _write_answers(answers, folder / "answers.csv")


def write_methods(release: Release, folder: Path) -> None:
    paragraph = methods_paragraph(release)
    write_atomically(folder / "methods.md", markdown_text(paragraph) + "\n")
    write_atomically(folder / "methods.tex", latex_text(paragraph) + "\n")
