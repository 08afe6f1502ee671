"""The tables and the methods paragraph for a paper, as files in the report's folder."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow  # type: ignore[import-untyped, unused-ignore]
import pyarrow.csv  # type: ignore[import-untyped, unused-ignore]

from sota_bench.release.methods import methods_paragraph
from sota_bench.release.results import Release
from sota_bench.storage.files import write_atomically
from sota_bench.storage.tables import as_text_in_csv
from sota_bench.tasks.repair.evaluation import NO_PATCH
from sota_bench.text.titles import metric_title
from sota_bench.workbench import calibration, decision, frames
from sota_bench.workbench.markup import Table, latex_text, markdown_text, paper_table

#: The only text that a shared report has of each row. Any other, even a note or a column of the
#: user's own, may quote code or a reply.
_SHAREABLE = {
    *("slice", "model", "system", "finding_id", "pair_id", "group"),
    *("outcome", "twins", "predicted_label", "predicted_cvss_band", "ground_truth"),
    *("task", "split", "family", "vertical", "variant", "cwe", "owasp_labels", "evidence_date"),
    *("expected_cvss_band", "expected_cvss_vector", "repo", "commit_sha", "file", "public_url"),
}
_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float")


def _is_shareable(column: pd.Series) -> bool:
    is_number = pd.api.types.infer_dtype(column) in _NUMBERS
    return column.name in _SHAREABLE or (is_number and column.count() > 0)


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with numbers and texts alone, none of which a spreadsheet would run."""

    def guarded(values: pd.Series) -> pd.Series:
        kind = pd.api.types.infer_dtype(values)
        if kind in _NUMBERS or values.isna().all():
            return values
        texts = values if kind == "string" else values.map(str, na_action="ignore")
        # Most cells start with a letter or a bracket, and need no closer look.
        if not (doubtful := texts.str.match(r"[^\w\[]", na=False)).any():
            return texts
        return texts.mask(doubtful, values[doubtful].map(lambda each: str(as_text_in_csv(each))))

    columns = {as_text_in_csv(name): guarded(values) for name, values in frame.items()}
    return pd.DataFrame(columns, copy=False)


def _failed_repairs(answers: pd.DataFrame) -> pd.DataFrame:
    """Why each patch that did not fix its case failed."""
    failed = answers[answers["headline"] & (answers["task"] == "repair") & (answers["correct"] < 1)]
    table = failed.filter(["slice", "finding_id", "system", "repeat", "outcome", "reason"])
    table = table.replace({"outcome": {"unanswered": NO_PATCH.outcome}})
    return table.rename(columns={"finding_id": "case", "repeat": "run"}).reset_index(drop=True)


def _differences(release: Release, answers: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """For each method, the rows on which it and naive were right in different shares of runs."""
    names = {"ground_truth": "truth", "finding_id": "row", "fp_killer": "deciding_check"}
    columns = ["slice", "method", "truth", "naive_right", "method_right", "group", "family"]
    counted = answers.filter(["slice", "system", "correct", "group", "family", *names])
    for name, result in release.slices.items():
        lines = counted[answers["headline"] & (answers["slice"] == name)].rename(columns=names)
        right = lines.groupby(["row", "system"], sort=False)["correct"].mean().unstack()
        rows = lines.drop_duplicates("row").set_index("row", drop=False)
        for method, naive in ((each, result.naive_of(each)) for each in result.comparisons):
            table = rows.assign(method=method, naive_right=right[naive], method_right=right[method])
            differs = table["naive_right"] != table["method_right"]
            yield table[differs].filter([*columns, "row", "deciding_check"])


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


def write_tables(release: Release, folder: Path) -> None:
    """Write every table as CSV, and all but the two long ones as LaTeX and Markdown too."""
    answers = release.answers()
    if release.settings.shared:
        answers = answers[[name for name, column in answers.items() if _is_shareable(column)]]
    tables = {
        "deltas": frames.deltas(release),
        "scores": frames.scores(release),
        "calibration": calibration.errors(release),
        "history": frames.history(release).drop(columns="beats_chance"),
        "costs": frames.costs(release),
        "coverage": frames.coverage(release),
        "ranking": _rankings(release),
        "repairs": _failed_repairs(answers),
        "differences": pd.concat(_differences(release, answers), ignore_index=True),
    }
    if decision.is_own_audit(release):
        noise = decision.precision(release, decision.pool(release))
        tables["noise"] = noise.join(decision.prices(release)).reset_index()
    for name, frame in tables.items():
        if frame.empty:
            continue
        # With this line ending, a cell that holds a lone carriage return is quoted too.
        text = _without_formulas(frame).to_csv(index=False, lineterminator="\r\n")
        write_atomically(folder / f"{name}.csv", text)
        if name != "differences":
            shown = _for_paper(name, frame, release)
            write_atomically(folder / f"{name}.tex", shown.latex())
            write_atomically(folder / f"{name}.md", shown.markdown())
    # Arrow writes a long table many times as fast as pandas.
    table = pyarrow.Table.from_pandas(_without_formulas(answers), preserve_index=False)
    pyarrow.csv.write_csv(table, folder / "answers.csv")


def write_methods(release: Release, folder: Path) -> None:
    """Write the methods paragraph as Markdown and LaTeX."""
    paragraph = methods_paragraph(release)
    write_atomically(folder / "methods.md", markdown_text(paragraph) + "\n")
    write_atomically(folder / "methods.tex", latex_text(paragraph) + "\n")
