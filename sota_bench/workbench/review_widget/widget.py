"""The kernel's half of the widget: it answers each request of the page."""

from html import escape
from pathlib import Path
from typing import Any

import anywidget
from IPython.core.getipython import get_ipython
from IPython.display import display

from sota_bench.review import Review, Reviewer
from sota_bench.text.display import html_table
from sota_bench.workbench import reviews
from sota_bench.workbench.listing import VIEWER_SCRIPT, VIEWER_STYLE
from sota_bench.workbench.review_widget.fields import rating
from sota_bench.workbench.review_widget.session import Session

_ASSETS = Path(__file__).with_name("assets")
#: They share one scope, inside that of the code viewer.
_SCRIPTS = (
    *("words", "kernel", "keys", "selection", "opener", "code", "form", "places", "evidence"),
    *("bar", "views", "window", "widget"),
)
_SUMMARY = {
    "The delta before and after review": reviews.effect,
    "Progress": reviews.progress,
    "Agreement": reviews.agreement,
}


def _module() -> str:
    own = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return f"{VIEWER_SCRIPT}\nexport default (() => {{\n{own}\nreturn {{ render }};\n}})();"


def _summary(review: Review) -> str:
    frames, plan = {title: frame([review]) for title, frame in _SUMMARY.items()}, review._plan()
    lines = [
        f"Corrections to apply: {len(plan.rows)}. Rows to adjudicate: {len(review.disputed())}.",
        # Their ids would tell a blind reviewer too much.
        *[f"Held back: {len(plan.held)}. --apply --dry-run says why."] * bool(plan.held),
    ]
    return "".join(f"<p>{escape(line)}</p>" for line in lines) + "".join(
        f"<h4>{title}</h4>" + ("<p>Nothing yet.</p>" if frame.empty else html_table(frame))
        for title, frame in frames.items()
    )


class ReviewWidget(anywidget.AnyWidget):
    """Review a slice row by row. With `blind`, a row's label is shown once you have decided."""

    _esm = _module()
    _css = VIEWER_STYLE + (_ASSETS / "widget.css").read_text("utf-8")

    def __init__(self, review: Review, reviewer: Reviewer, *, blind: bool = True) -> None:
        super().__init__()
        self._opening = review._apart(), reviewer, blind
        #: Each tab of the browser has its own place in the queue.
        self._sessions: dict[str, Session] = {}
        self.on_msg(lambda _, request, __: self.send(self._answer(**request)))

    def _reply(self, session: Session, action: str, given: dict[str, Any]) -> dict[str, Any]:
        match action:
            case "rate":
                return {"rating": rating(**given)}
            case "file" | "find" | "paths":
                return {"found": getattr(session, action)(**given)}
            case "summary":
                return {"summary": _summary(session.review)}
            case "sync":
                session.sync()
                if session.version == given.get("version"):
                    return {}
                return {"card": session.card(), "choices": session.choices}
            case "move" | "go" | "filter" | "decide" | "undo" | "add" | "remove":
                receipt = getattr(session, action)(**given)
                return {"receipt": receipt, "card": session.card()}
        raise ValueError(f"the widget has no action {action!r}")

    def _answer(self, id: str, view: str, action: str, given: dict[str, Any]) -> dict[str, Any]:
        try:
            if view not in self._sessions:
                self._sessions[view] = Session(*self._opening)
            return {"id": id} | self._reply(self._sessions[view], action, given)
        except Exception as error:  # the page has to learn of any failure
            return {"id": id, "error": str(error), "problems": getattr(error, "problems", {})}


def is_interactive() -> bool:
    """Whether somebody is at the notebook, as nobody is under papermill."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent()["content"].get("allow_stdin"))


def show_widget(
    review: Review, reviewer: str | None = None, *, is_model: bool = False, blind: bool = True
) -> None:
    """Show the widget, unless nobody is there to use it."""
    if is_interactive():
        display(ReviewWidget(review, Reviewer(reviewer, is_model), blind=blind))
