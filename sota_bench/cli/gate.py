"""The `gate` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sota_bench.cli import options
from sota_bench.cli.command import Output, text_table


def gate(
    dataset: options.Dataset,
    predictions: Annotated[
        str | None, Argument(help="A file of predictions, or a folder with one for each run.")
    ] = None,
    thresholds: Annotated[
        str | None, Option(metavar="FILE", help="A TOML or JSON file that replaces the defaults.")
    ] = None,
    split: options.Split = None,
    by_interval: Annotated[
        bool, Option("--by-interval", help="Judge the worse end of each 95% interval.")
    ] = False,
    against: Annotated[
        str | None,
        Option(metavar="FILE", help="Fail if worse than this stored result or predictions."),
    ] = None,
    markdown: Annotated[str | None, Option(metavar="FILE", help="Append a summary here.")] = None,
    junit: Annotated[str | None, Option(metavar="FILE", help="Write JUnit XML.")] = None,
    self_test: Annotated[
        bool, Option("--self-test", help="Check that right answers pass, and wrong ones fail.")
    ] = False,
) -> Output:
    """Check predictions against thresholds, and exit with 2 if any is violated."""
    from sota_bench import gate as gating

    if predictions and not self_test:
        found = gating.gate(
            dataset, predictions, thresholds, split=split, by_interval=by_interval, against=against
        )
    elif self_test and not (predictions or against):
        found = gating.self_test(dataset, thresholds, split=split, by_interval=by_interval)
    else:
        raise ValueError("give either PREDICTIONS or --self-test; --against needs PREDICTIONS")
    # CI systems hand out a summary file that other steps write to as well.
    for name, mode, text in ((markdown, "a", found.markdown), (junit, "w", found.junit)):
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            with open(name, mode, encoding="utf-8") as file:
                file.write(text())
    table = [["pass" if each.passed else "FAIL", each.name, each.detail] for each in found.checks]
    lines = [text_table(table), *found.notes, f"{found.status.upper()}: {found.title}"]
    return Output("\n".join(lines), found.to_dict(), 2 if found.failures else 0)
