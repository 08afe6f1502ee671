"""What all commands share: how their arguments are read, and how their result is printed."""

import json
import sys
import warnings
from collections.abc import Iterable
from contextlib import redirect_stdout
from typing import Annotated, Any, NamedTuple

from typer import Option, Typer
from typer.core import TyperCommand, TyperOption
from typer.main import get_command


class Output(NamedTuple):
    """What a command prints for people, what it prints with --json, and its exit status."""

    text: str
    value: Any
    status: int = 0


def text_table(rows: list[list[Any]]) -> str:
    """The rows as lines of text, with their columns aligned."""
    from sota_bench.text.display import cell_text

    cells = [list(map(cell_text, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


_shared = Typer(add_completion=False)


@_shared.command()
def _shared_options(
    as_json: Annotated[bool, Option("--json", help="Print one JSON value.")] = False,
    column: Annotated[
        tuple[str, ...],
        Option(
            metavar="THEIRS=OURS",
            help="Our name for a column of yours, such as func=code. May be repeated.",
        ),
    ] = (),
) -> None:
    """Typer makes options only from a signature. The classes below add these to commands."""


_JSON, _COLUMN = get_command(_shared).params


def _warn(message: Warning | str) -> None:
    print(f"warning: {message}", file=sys.stderr)


class Command(TyperCommand):
    """A command that takes --json, and whose function returns an `Output`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(_JSON)
        self.short_help = self.help  # or the list of commands cuts it short

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Let an option with a metavar such as `ID...` take several values, as in `--only A B`.

        Typer takes one value for each flag, so the flag is repeated. It would also take the next
        flag for a value that was left out, so that is refused here.
        """
        options = [each for each in self.get_params(ctx) if isinstance(each, TyperOption)]
        by_flag = {flag: option for option in options for flag in option.opts}
        spelled_out, option, needs_value = list[str](), None, False
        for arg in args:
            if option and needs_value:
                if arg.partition("=")[0] in by_flag:
                    ctx.fail(f"Option {spelled_out[-1]!r} requires an argument.")
                needs_value = False
            elif arg.startswith("-"):
                option = by_flag.get(arg)
                needs_value = option is not None and not option.is_flag
            elif option and (option.metavar or "").endswith("..."):
                spelled_out.append(option.opts[0])
            spelled_out.append(arg)
        return super().parse_args(ctx, spelled_out)

    def invoke(self, ctx: Any) -> int:
        """Call the command's function, print its output, and return its exit status."""
        from sota_bench.storage.scratch import clear_abandoned

        clear_abandoned()
        as_json, seen, failures = ctx.params.pop("as_json"), set[str](), list[str]()

        def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
            from sota_bench.runs.unanswered import FailureWarning

            if str(message) in seen:  # a command may read the same file twice
                return
            seen.add(str(message))
            # Many failed answers are told before the result. In JSON they stay warnings.
            if isinstance(message, FailureWarning) and not as_json:
                failures.append(str(message))
            else:
                _warn(message)

        # Standard output is for the result alone, whatever a user's system prints.
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.showwarning = show_warning
            try:
                output: Output = super().invoke(ctx)
            except ValueError:
                for failure in failures:
                    _warn(failure)
                raise
        if as_json:  # the keys stay unsorted, since their order can be the point of a drift target
            print(json.dumps(output.value, indent=2, allow_nan=False), flush=True)
        else:
            print(*failures, output.text, sep="\n", flush=True)
        return output.status


def _column_names(flags: Iterable[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for flag in flags:
        theirs, _, ours = flag.rpartition("=")
        if not (theirs and ours):
            raise ValueError(f"--column takes THEIRS=OURS, such as func=code, not {flag!r}")
        if columns.setdefault(theirs, ours) != ours:
            raise ValueError(f"--column gives {theirs} two meanings; rename it in one file")
    return columns


class RowsCommand(Command):
    """A command that reads labelled rows, and so also takes --column."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(_COLUMN)

    def invoke(self, ctx: Any) -> int:
        from sota_bench.storage.tables import using_columns

        with using_columns(_column_names(ctx.params.pop("column"))):
            return super().invoke(ctx)
