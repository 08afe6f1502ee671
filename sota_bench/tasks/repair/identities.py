"""Finding a case's required tests again in a later run."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable

from sota_bench.core.digests import digest
from sota_bench.tasks.repair.pytest_run import Tested


def short_id(test: str) -> str:
    """A short digest, which a record holds in place of the id of a baseline test."""
    return digest(test)[:8]


def bare_id(test: str) -> str:
    """The id with a digest in place of its parameters, which may quote the project's data."""
    return re.sub(r"(?s)\[.*", lambda _: f"[{short_id(test)}]", test)


def by_recorded_id(tests: Iterable[str]) -> dict[str, str]:
    return {form(test): test for test in tests for form in (short_id, bare_id)}


def _others(tested: Tested, known: Collection[str]) -> dict[tuple[str, int], str]:
    """The other tests with parameters, by their function and their place within it."""
    places, counts = {}, Counter[str]()
    for test in tested.statuses:
        function, bracket, _ = test.partition("[")
        if bracket and test not in known:
            counts[function] += 1
            places[function, counts[function]] = test
    return places


def new_names(
    required: Collection[str], tested: Tested, run_true_fix: Callable[[], Tested]
) -> dict[str, str]:
    """What the required tests that have renamed themselves are called in this run.

    A parameter such as today's date renames its test. The true fix's run tells that from a test
    that the patch took away: the old name is missing there too, and a new one passes.
    """
    known = set(required)
    absent = [test for test in dict.fromkeys(required) if test not in tested.statuses]
    if not (absent and (others := _others(tested, known))):
        return {}
    control, names = run_true_fix(), {}
    there = by_recorded_id(control.statuses) | {test: test for test in control.statuses}
    known.update(there[test] for test in absent if test in there)
    new = {at: t for at, t in _others(control, known).items() if control.statuses[t] == "passed"}
    for old in (test for test in absent if test not in there):
        # A short id does not tell its function.
        fitting = (at for at in new if at[0] == old.partition("[")[0] or "::" not in old)
        if place := next(fitting, None):
            names[old] = others.get(place, new.pop(place))
    return names
