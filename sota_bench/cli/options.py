"""The arguments and options that several commands take."""

import datetime
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

_TABLE = "A JSONL, JSON, CSV, xlsx or Parquet file"


def iso_date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise BadParameter(f"{text!r} is not a date of the form YYYY-MM-DD.") from None


def count(text: str | int) -> int:
    if not (str(text).isdecimal() and int(text)):
        raise BadParameter(f"give a whole number of 1 or more, not {text!r}")
    return int(text)


Dataset = Annotated[str, Argument(help=f"{_TABLE} of labelled rows, or a registered slice's name.")]
Predictions = Annotated[
    str, Argument(help=f"{_TABLE} of answers, or for an audit a scanner's output.")
]
Runs = Annotated[
    str, Argument(help="A file of predictions, or a folder with a file for each repeat.")
]
Split = Annotated[str | None, Option(metavar="NAME", help="Only the rows of this split.")]
Metric = Annotated[
    str | None, Option(metavar="NAME", help="The metric that decides, in place of the slice's own.")
]
Half = Annotated[Literal[1, 2] | None, Option(help="Only this half. No half has both twins.")]
Clones = Annotated[
    tuple[str, ...],
    Option(metavar="OWNER/NAME=PATH", help="A local clone, which is only read. May be repeated."),
]
OpenclawClone = Annotated[
    str | None, Option(metavar="PATH", help="Short for --repo openclaw/openclaw=PATH.")
]
ScannerFormat = Annotated[
    Literal["auto", "sarif", "simple", "semgrep", "gitlab"],
    Option(help="The format of the scanner's output. With auto, it is detected from the content."),
]
CweMap = Annotated[
    str | None,
    Option(metavar="FILE", help="A table of rule and cwe, for a scanner that names no CWEs."),
]
Only = Annotated[tuple[str, ...], Option(metavar="ID...", help="Only these cases.")]
Jobs = Annotated[int, Option(metavar="N", parser=count, help="Cases at a time.")]
ClusterJobs = Annotated[
    int | None,
    Option(metavar="N", parser=count, help="How many at a time: 1, or a cluster's threads."),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask cluster's scheduler.")]
MaxCalls = Annotated[int | None, Option(metavar="N", help="Stop before exceeding this many calls.")]
MaxTokens = Annotated[
    int | None, Option(metavar="N", help="Stop before exceeding this many tokens, in and out.")
]
