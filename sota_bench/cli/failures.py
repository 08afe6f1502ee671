"""Putting failures before a command's result."""

import warnings
from collections.abc import Callable
from typing import Any

from sota_bench.cli.output import Output
from sota_bench.runs.unanswered import FailureWarning


def led_by_failures(command: Callable[..., Output]) -> Callable[..., Output]:
    """The command, with each `FailureWarning` of the files that it read at the top of its text."""

    def run(**arguments: Any) -> Output:
        leading, show = dict[str, tuple[Any, ...]](), warnings.showwarning

        def hold(message: Warning | str, *details: Any) -> None:
            if isinstance(message, FailureWarning):
                leading[str(message)] = details
            else:
                show(message, *details)

        warnings.showwarning = hold  # type: ignore[assignment]
        try:
            output = command(**arguments)
        except ValueError:
            for message, details in leading.items():
                show(message, *details)
            raise
        finally:
            warnings.showwarning = show
        return output._replace(text="\n".join([*leading, output.text]))

    return run
