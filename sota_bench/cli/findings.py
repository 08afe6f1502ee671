"""The command that shows a scanner's output as we read it."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sota_bench.cli import options
from sota_bench.cli.command import Output, text_table

if TYPE_CHECKING:
    from sota_bench.findings import Finding


def _plain(text: str, width: int = 200) -> str:
    """A scanner quotes the code it scans, which must not get to steer a terminal."""
    text = text if len(text) <= width else f"{text[: width - 3]}..."
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _row(finding: "Finding") -> list[Any]:
    cwes, message = ", ".join(finding.cwes), " ".join(finding.message.split())
    path, rule = _plain(finding.path or ""), _plain(finding.rule)
    cells = [path, finding.line, rule, _plain(cwes), finding.severity, _plain(message, 80)]
    return [cell or "-" for cell in cells]


def findings(
    file: Annotated[str, Argument(help="A scanner's output.")],
    root: Annotated[
        str | None,
        Option(metavar="DIR", help="The folder that was scanned. Paths are given from it."),
    ] = None,
    format: options.ScannerFormat = "auto",
    cwe_map: options.CweMap = None,
) -> Output:
    """Show the active findings in a scanner's SARIF, Semgrep JSON, GitLab report or simple JSON."""
    from sota_bench.formats.cwe_map import read_cwe_map
    from sota_bench.formats.scanner_output import read_findings

    found = read_findings(file, root, format, cwe_map=read_cwe_map(cwe_map))
    header = ["path", "line", "rule", "cwes", "severity", "message"]
    table = text_table([header, *map(_row, found)]) + "\n" if found else ""
    return Output(f"{table}Active findings: {len(found)}", [each.to_dict() for each in found])
