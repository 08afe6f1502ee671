"""The kernel's half of the widget: it answers each request of the page."""

from html import escape
from pathlib import Path
from typing import Any

import anywidget
from IPython.display import display

from sota_bench.review import Review, Reviewer
from sota_bench.review.launch import unmatched_after
from sota_bench.storage.files import StrPath
from sota_bench.text.display import html_table
from sota_bench.workbench import reviews
from sota_bench.workbench.controls import is_interactive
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
    "The gain before and after review": reviews.effect,
    "Progress": reviews.progress,
    "Agreement": reviews.agreement,
}


def _module() -> str:
    own = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return f"{VIEWER_SCRIPT}\nexport default (() => {{\n{own}\nreturn {{ render }};\n}})();"


def _summary(review: Review) -> str:
    # Whoever chooses a flaw's locations should not see which system they help.
    hidden = reviews.effect if review.now().stored.is_audit else None
    frames = {title: frame([review]) for title, frame in _SUMMARY.items() if frame is not hidden}
    plan = review.plan()
    lines = [
        f"Corrections to apply: {len(plan.rows)}. Disputed rows: {len(review.disputed())}.",
        # Their ids would tell a blind reviewer too much.
        *[f"Held back: {len(plan.held)}. To see why, use --apply --dry-run."] * bool(plan.held),
    ]
    return "".join(f"<p>{escape(line)}</p>" for line in lines) + "".join(
        f"<h4>{title}</h4>" + ("<p>Nothing yet.</p>" if frame.empty else html_table(frame))
        for title, frame in frames.items()
    )


class ReviewWidget(anywidget.AnyWidget):
    """Review a slice row by row. With `blind`, a row's label is shown once you have decided.

    `findings_from` is a release file. The sample of its unmatched findings then follows the rows.
    """

    _esm = _module()
    _css = VIEWER_STYLE + (_ASSETS / "widget.css").read_text("utf-8")

    def __init__(
        self,
        review: Review,
        reviewer: Reviewer,
        *,
        blind: bool = True,
        findings_from: StrPath | None = None,
    ) -> None:
        super().__init__()
        self._opening = review.reopened(), reviewer, blind
        self._findings_from = findings_from
        #: Each tab of the browser has its own position in the queue.
        self._sessions: dict[str, Session] = {}
        self.on_msg(lambda _, request, __: self.send(self._answer(**request)))

    def _switched(self, session: Session) -> Session:
        """The sample is drawn anew each time, since it depends on the decisions on the rows."""
        review, reviewer, blind = self._opening
        if self._findings_from and session.review is review:
            review = unmatched_after(review, self._findings_from)
        if not review.rows:
            raise ValueError("no unmatched finding is left to review")
        return Session(review, reviewer, blind)

    def _card(self, session: Session) -> dict[str, Any]:
        return session.card() | {"can_switch": bool(self._findings_from)}

    def _reply(self, view: str, action: str, given: dict[str, Any]) -> dict[str, Any]:
        session = self._sessions[view]
        match action:
            case "switch":
                self._sessions[view] = session = self._switched(session)
                return {"card": self._card(session)}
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
                return {"card": self._card(session), "choices": session.choices}
            case "move" | "go" | "filter" | "decide" | "undo" | "add" | "remove":
                receipt = getattr(session, action)(**given)
                return {"receipt": receipt, "card": self._card(session)}
        raise ValueError(f"the widget has no action {action!r}")

    def _answer(self, id: str, view: str, action: str, given: dict[str, Any]) -> dict[str, Any]:
        try:
            if view not in self._sessions:
                self._sessions[view] = Session(*self._opening)
            return {"id": id} | self._reply(view, action, given)
        except Exception as error:  # the page has to learn of any failure
            return {"id": id, "error": str(error), "problems": getattr(error, "problems", {})}


def show_widget(
    review: Review,
    reviewer: str | None = None,
    *,
    is_model: bool = False,
    blind: bool = True,
    findings_from: StrPath | None = None,
) -> None:
    """Show the widget, unless nobody is there to use it."""
    if is_interactive():
        who = Reviewer(reviewer, is_model)
        display(ReviewWidget(review, who, blind=blind, findings_from=findings_from))
