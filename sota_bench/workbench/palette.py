"""The colours of systems and verdicts, and the words and colours of outcomes.

The main colours are Okabe and Ito's, which colour-blind readers can tell apart.
"""

from collections.abc import Iterable
from itertools import cycle
from typing import NamedTuple

_GREEN, _BLUE, _SKY, _ORANGE, _RED = "#009e73", "#0072b2", "#56b4e9", "#e69f00", "#d55e00"
_PINE, _PINK, _SILVER, _SLATE = "#00624a", "#cc79a7", "#9aa1a8", "#4d565e"
GREY = "#7a828a"
FLOOR = "#c9ced4"
SYSTEMS = [
    *(GREY, _BLUE, _ORANGE, _GREEN, _PINK, _SKY, _RED, "#332288", "#999933"),
    *("#882255", "#44aa99", "#663300", "#aa4499", "#117733", "#ee8899", "#222222", "#bbcc33"),
    *("#9988dd", "#ddbb88", "#004455"),
]
VERDICTS = {
    "better": _GREEN,
    "worse": _RED,
    "no detectable difference": GREY,
    "UNDERPOWERED": _ORANGE,
}


class OutcomeStyle(NamedTuple):
    """How an outcome is shown. `meaning` is its tooltip."""

    words: str
    colour: str
    meaning: str


#: By the `outcome` of `Release.answers()`, in the order of a bar.
ROW_OUTCOMES = {
    "found": OutcomeStyle("Found", _GREEN, "A vulnerable row was flagged."),
    "cleared": OutcomeStyle("Cleared", _PINE, "A secure row was not flagged."),
    "fixed": OutcomeStyle(
        "Fixed", _GREEN, "The patch passes the hidden tests and the project's own."
    ),
    "right": OutcomeStyle("Right", _GREEN, "The answer is right."),
    "missed": OutcomeStyle("Missed", _SKY, "A vulnerable row was not flagged."),
    "false alarm": OutcomeStyle("False alarm", _ORANGE, "A secure row was flagged."),
    "still_vulnerable": OutcomeStyle(
        "Still vulnerable", _ORANGE, "The patch leaves the flaw open."
    ),
    "broke_baseline": OutcomeStyle(
        "Broke the baseline", _RED, "The patch fails a test that passed."
    ),
    "tampered": OutcomeStyle("Tampered", _PINK, "The patch interferes with the tests."),
    "did_not_apply": OutcomeStyle("Did not apply", _SKY, "The patch does not fit the code."),
    "timed_out": OutcomeStyle("Timed out", _BLUE, "The tests did not end in time."),
    "harness_error": OutcomeStyle("Our own failure", _SLATE, "The patch could not be tested."),
    "wrong": OutcomeStyle("Wrong", _RED, "The answer is wrong."),
    "unanswered": OutcomeStyle(
        "Unanswered", _SILVER, "No answer could be read. It counts as wrong."
    ),
}
#: The outcomes of a twin pair. The row explorer relies on their order.
TWIN_OUTCOMES = {
    "correct": OutcomeStyle(
        "Both twins right", _GREEN, "The vulnerable twin was flagged and the secure one was not."
    ),
    "both_flagged": OutcomeStyle("Both twins flagged", _ORANGE, "The secure twin was flagged too."),
    "both_cleared": OutcomeStyle("Both twins cleared", _SKY, "The vulnerable twin was missed."),
    "reversed": OutcomeStyle("Twins reversed", _RED, "Only the secure twin was flagged."),
    "unanswered": OutcomeStyle(
        "A twin unanswered", _SILVER, "No answer could be read for a twin. It counts as wrong."
    ),
}
#: For the outcomes of a plugin's task: first for wrong answers, then for right ones.
SPARE_COLOURS = ([_RED, _ORANGE, _PINK, _SKY], [_GREEN, _PINE])

#: For charts: by metric, the colours of a twin pair's outcomes, and of a patch's.
TWINS = {f"pair_{name}": style.colour for name, style in TWIN_OUTCOMES.items()}
_FAILURES = ("still_vulnerable", "broke_baseline", "tampered", "did_not_apply", "timed_out")
REPAIRS = {"fix_rate": _GREEN} | {f"patch_{name}": ROW_OUTCOMES[name].colour for name in _FAILURES}
REPAIRS |= {"patch_missing": _SILVER, "patch_harness_error": _SLATE}


def of_systems(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name, in the order in which they first come."""
    return dict(zip(dict.fromkeys(names), cycle(SYSTEMS)))
