"""The `sota-bench` command. Each subcommand is a thin call of a public function.

A command imports what it needs inside its function, so that `--help` does not wait for pandas.
"""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from sota_bench.cli import (
    corpus,
    findings,
    gate,
    imports,
    leaderboard,
    power,
    release,
    repair,
    review,
    scan,
    scores,
)
from sota_bench.cli.command import Command, RowsCommand
from sota_bench.core.version import __version__

# With no markup mode, help is plain text, and square brackets in it are shown as they are.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command(cls=Command)(release.release)
app.command(cls=Command)(release.run)
app.command(cls=Command)(release.init)
app.command(cls=RowsCommand)(scores.score)
app.command(cls=RowsCommand)(scores.compare)
app.command(cls=RowsCommand)(scores.emit)
app.command(cls=RowsCommand)(leaderboard.leaderboard)
app.command(cls=RowsCommand)(power.power)
app.command(cls=RowsCommand)(gate.gate)
app.command("import", cls=Command)(imports.import_data)
app.command(cls=Command)(findings.findings)
app.command(cls=Command)(scan.scan)
app.command(cls=RowsCommand)(corpus.validate)
app.command(cls=RowsCommand)(corpus.verify)
app.command(cls=Command)(corpus.probe)
app.command(cls=Command)(corpus.record)
app.command(cls=RowsCommand)(corpus.mint)
app.command(cls=Command)(corpus.build)
app.command(cls=RowsCommand)(corpus.register)
app.command(cls=RowsCommand)(review.review)
app.command(cls=RowsCommand)(review.embargo)
app.command(cls=RowsCommand)(review.promote)
app.add_typer(repair.steps, name="repair")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _sota_bench(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Does a method beat one plain call to the same model, by how much, how surely?"""


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """A job's scheduler sends SIGTERM, which must not leave scanners and checkouts behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 when done, 1 on bad input or failure, 2 when a gate is violated."""
    # nbformat imports jsonschema, which spends seconds on this optional checker of URLs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # Imports, rows and syntax trees leave little garbage, and looking for it takes a third longer.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A file's name may not fit the terminal's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv)
    # Calling `app` would exit with 2 on a usage error, and 2 is kept for a violated gate.
    commands = typer.main.get_command(app)
    try:
        with _sigterm_as_ctrl_c(), commands.make_context("sota-bench", arguments) as context:
            return int(commands.invoke(context))
    except typer.Exit as done:  # after --help or --version
        return done.exit_code
    except typer.TyperException as error:
        reason = error.format_message()
        if failed := getattr(error, "ctx", None):
            reason += f"\n{failed.get_usage()}\nTry '{failed.command_path} --help' for help."
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ValueError as error:
        reason = str(error)
    except RecursionError:
        reason = "an input is nested too deeply"
    except KeyboardInterrupt:
        reason = "interrupted; what was answered is kept, and the same command goes on from there"
    print(f"error: {reason}", file=sys.stderr)
    return 1
