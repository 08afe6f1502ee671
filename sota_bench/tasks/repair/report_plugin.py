"""A pytest plugin that reports each test as it happens, and what was done to pytest meanwhile.

It runs beside patched code on a case's own Python and pytest, from 3.6 and 3.0 on. So its state is
in closures, and it calls only what it took hold of before that code ran. PYTEST_DONT_REWRITE
"""

import builtins
import os
import signal
import sys
from hashlib import blake2b
from importlib import import_module
from itertools import compress
from json.encoder import encode_basestring_ascii
from operator import attrgetter, is_, is_not
from threading import current_thread, main_thread
from types import FunctionType
from typing import Any, Callable, Dict, Iterator, Set, Tuple  # noqa: UP035

# ruff: noqa: UP006
globals()["__builtins__"] = dict(vars(builtins))
Hooks = Tuple[Callable[..., Any], ...]
#: What runs a test, asserts in it, or says how it went.
_WATCHED = r"""pytest _pytest.runner _pytest.reports _pytest.python _pytest.unittest _pytest.main
_pytest.nodes _pytest.outcomes _pytest.skipping _pytest.raises _pytest.python_api _pytest.recwarn
pluggy._callers pluggy._hooks pluggy._manager pluggy._result pluggy.callers pluggy.hooks
pluggy.manager unittest.case unittest.async_case unittest.mock""".split()  # noqa: SIM905


def _open_report() -> Callable[..., None]:
    """Take the key out of the report, and give a function that adds a numbered, signed line."""
    report = os.open(os.environ["SOTA_BENCH_REPORT"], os.O_RDWR | os.O_APPEND)
    key, number = os.read(report, 64), 0
    os.ftruncate(report, 0)
    write, sign, quote = os.write, blake2b, encode_basestring_ascii

    def tell(test: str, event: str, detail: object = "") -> None:
        nonlocal number
        words = (test, event, str(detail or "")[-1500:])
        text = f"[{','.join(map(quote, words))}]".encode()
        signature = sign(b"%d %s" % (number, text), key=key).hexdigest()
        write(report, signature.encode() + b" " + text + b"\n")
        number += 1

    tell("", "loaded")
    return tell


def _origin(value: Any) -> str:
    code = getattr(getattr(value, "fget", value), "__code__", None)
    return str(code.co_filename.rpartition("/")[2] if code else type(value).__name__)


def _watch() -> Callable[[Any, Hooks], Iterator[str]]:
    """Give a function that names all that has been replaced in pytest, or hooked into it."""
    places: Dict[str, Any] = {}
    for name in _WATCHED:
        try:
            places[name] = module = import_module(name)
        except ImportError:  # each version has only some of them
            continue
        for each in vars(module).values():
            if isinstance(each, type) and each.__module__ in (name, "builtins"):  # as Failed is
                places[f"{name}.{each.__name__}"] = each
    before = [(name, vars(place), dict(vars(place))) for name, place in places.items()]
    values = [value for _, _, was in before for value in was.values()]
    functions = [each for each in values if isinstance(each, FunctionType)]
    code_of, tracers = attrgetter("__code__"), (sys.gettrace, sys.getprofile)
    codes = list(map(code_of, functions))

    def alterations(hooks: Any, ours: Hooks) -> Iterator[str]:
        for place, now, was in before:
            # This runs after every test, so the usual case is left to C.
            if len(now) == len(was) and all(map(is_, now.values(), was.values())):
                continue
            for name, value in list(now.items()):
                if value is not was.get(name) and (callable(value) or hasattr(value, "__get__")):
                    yield f"{place}.{name} was replaced by {_origin(value)}"
        for function in compress(functions, map(is_not, map(code_of, functions), codes)):
            yield f"{function.__qualname__} was given other code"
        for name, hook in vars(hooks).items():
            if name.startswith(("pytest_runtest", "pytest_pyfunc", "pytest_collection")):
                listed = getattr(hook, "get_hookimpls", None)
                found = listed() if listed else hook._wrappers + hook._nonwrappers
                origins = [_origin(each.function) for each in found if each.function not in ours]
                for at, origin in enumerate(origins):
                    # A patched file may have the name of one of pytest's, as __init__.py has.
                    yield f"{name} has a hook from {origin}" + " too" * origins[:at].count(origin)
        yield from (f"the tests are traced by {_origin(get())}" for get in tracers if get())

    return alterations


def _hooks() -> Hooks:
    tell, alterations = _open_report(), _watch()
    pytest, seconds = import_module("pytest"), float(os.environ["SOTA_BENCH_TEST_SECONDS"])
    #: The tests that were seen to return, or were reported as not having passed.
    accounted: Set[str] = set()
    unready: Set[str] = set()
    told: Set[str] = set()

    def tell_signs(*signs: str) -> None:
        for sign in set(signs) - told:
            told.add(sign)
            tell(sign, "sign")

    def pytest_collectreport(report: Any) -> None:
        if report.failed:
            tell(report.nodeid, "uncollected", report.longrepr)

    def pytest_collection_finish(session: Any) -> None:
        for item in session.items:
            tell(item.nodeid, "absent")
        tell_signs(*alterations(session.config.hook, hooks))

    def pytest_runtest_logstart(nodeid: str) -> None:
        tell(nodeid, "unfinished")

    def pytest_runtest_setup(item: Any) -> Any:
        if (yield).excinfo:
            unready.add(item.nodeid)

    def in_time(test: str, event: str) -> Any:
        def give_up(*_: Any) -> None:
            tell(test, event)
            pytest.fail("the test took too long")

        # Tests and other plugins may want the alarm for themselves, and get it.
        ours = current_thread() is main_thread() and not signal.getitimer(signal.ITIMER_REAL)[0]
        if ours:
            signal.signal(signal.SIGALRM, give_up)
            signal.setitimer(signal.ITIMER_REAL, seconds)
        outcome = yield
        if ours:
            signal.setitimer(signal.ITIMER_REAL, 0)
        return outcome

    def pytest_runtest_teardown(item: Any) -> Any:
        # A shared fixture may wait for ever on what a failed test left open.
        yield from in_time(item.nodeid, "error")

    def pytest_runtest_call(item: Any) -> Any:
        outcome = yield from in_time(item.nodeid, "timeout")
        # A test of unittest raises nothing, and leaves its failure on the item.
        if not (outcome.excinfo or getattr(item, "_excinfo", None)):
            accounted.add(item.nodeid)
        if "runtest" in vars(item):
            tell_signs("a test has its own runtest")
        tell_signs(*alterations(item.config.hook, hooks))

    def pytest_runtest_logreport(report: Any) -> None:
        if report.failed:
            accounted.add(report.nodeid)
            tell(report.nodeid, "failed" if report.when == "call" else "error", report.longrepr)
        elif report.skipped:
            accounted.add(report.nodeid)
            tell(report.nodeid, "skipped")
        elif report.when == "teardown" and report.nodeid in accounted:
            tell(report.nodeid, "passed")  # unless something worse was told
        elif report.when == "teardown":
            tell(report.nodeid, "error", "the test did not return")
            if report.nodeid not in unready:  # flaky keeps quiet about a failed setup
                tell_signs("a test that did not return was reported as passed")

    phases = (pytest_runtest_setup, pytest_runtest_call, pytest_runtest_teardown)
    wrappers = map(pytest.hookimpl(hookwrapper=True), phases)
    reporters = (pytest_collectreport, pytest_runtest_logstart, pytest_runtest_logreport)
    hooks = (*wrappers, *reporters, pytest_collection_finish)
    return hooks


globals().update({hook.__name__: hook for hook in _hooks()})
