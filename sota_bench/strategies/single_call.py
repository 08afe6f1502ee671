"""Strategies of one call. They share the question, and differ in the proof that they ask for."""

from sota_bench.core.forms import (
    LINE,
    PLAIN_VERDICT,
    choice,
    finding_form,
    record,
    several,
    text,
    verdict_form,
)
from sota_bench.core.targets import Target
from sota_bench.runs.models.adapter import ModelAdapter
from sota_bench.strategies.asking import reply_to

_TRACED_FINDING = finding_form(
    harmful_operation=text("The statement that does the harm"),
    execution=several(
        record(line=LINE, values=text("The values that matter once this line has run"))
    ),
)
PROVEN_FINDING = finding_form(
    harmful_operation=text("The statement that does the harm"),
    impact=text("What an attacker gains by it"),
    needed_state=text("The values for which that statement is harmful"),
    entry_state=text("The inputs and state on entry, all within an attacker's reach"),
    execution=several(
        record(
            line=LINE,
            kind=choice("assignment", "branch"),
            before=text("The values that matter before this line"),
            after=text("The values after it, or why the branch goes this way for those values"),
        )
    ),
)
PROOF = (
    "Report a flaw only if you can show that it is reachable. Name the harmful statement and "
    "the state that makes it harmful. Give a state on entry that an attacker can bring about. "
    "Then follow the program through every assignment and branch on the way, and show that "
    "each branch goes as you say. Leave out a flaw whose execution does not end in that state."
)


def with_code(target: Target, instruction: str = "") -> str:
    if not target.input.get("files"):
        raise ValueError("the target has no source to show")
    return "\n\n".join(filter(None, [target.task, target.code, instruction]))


def naive(target: Target, model: ModelAdapter) -> str:
    """One plain call."""
    return reply_to(model, with_code(target), PLAIN_VERDICT)


def limited_justification(target: Target, model: ModelAdapter) -> str:
    """Each finding comes with an execution that reaches the harm."""
    instruction = (
        "Report a flaw only if you can give one concrete execution of the program, from the "
        "function's entry to the harmful statement, with the values that matter along the way."
    )
    return reply_to(model, with_code(target, instruction), verdict_form(_TRACED_FINDING))


def extensive_justification(target: Target, model: ModelAdapter) -> str:
    """Each finding comes with a proof that the harm can be reached."""
    return reply_to(model, with_code(target, PROOF), verdict_form(PROVEN_FINDING))


def sibling_guard(target: Target, model: ModelAdapter) -> str:
    """The function's checks are compared with those of its siblings."""
    instruction = (
        "First list the siblings: other routes, tools or functions that reach the same data or "
        "action. Note the checks that each passes through, in helpers and middleware too, and "
        "whose identity and which object each check is about. Do the same for the function in "
        "question. A check that the siblings make and it lacks, or makes on something else, is a "
        "flaw unless the code gives a reason why it is not needed there."
    )
    checks = several(text("A check, and what it is made on"))
    form = verdict_form(
        finding_form(),
        siblings=several(record(name=text("The sibling"), checks=checks)),
        own_checks=checks,
    )
    return reply_to(model, with_code(target, instruction), form)
