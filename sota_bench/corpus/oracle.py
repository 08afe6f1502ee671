"""The runtime oracle for authorization: the label that follows from the attempts on a sentinel."""

import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

import httpx2
from anyio import move_on_after

from sota_bench.corpus import sign_in
from sota_bench.corpus.attempts import ANONYMOUS, Trial, connected, plant, told, trials
from sota_bench.corpus.caller import Caller, Crashed, Refused, Reply, innermost
from sota_bench.corpus.probe import Principal, Probe, Users
from sota_bench.corpus.proof import Attempt, Proof, rubric_vector
from sota_bench.corpus.refusals import Failure, failure_of
from sota_bench.corpus.sources import Source, main_module
from sota_bench.cvss import vector_score

#: After one of these, a failed `read_back` does not show that the object is gone.
_TRANSIENT = {
    Failure.CRASH,
    Failure.RATE_LIMIT,
    Failure.TIME_OUT,
    Failure.SIGN_IN,
    Failure.PROTOCOL,
}
#: The name and the made-up token of a caller who shows how the app treats a bad token.
_IMPOSTOR = f"impostor-{secrets.token_hex(8)}"


def with_impostor(principals: Mapping[str, Principal]) -> dict[str, Principal]:
    """Everybody who calls an app that takes bearer tokens."""
    return {**ANONYMOUS, **principals, _IMPOSTOR: Principal(_IMPOSTOR)}


@asynccontextmanager
async def running(source: Source, principals: Mapping[str, Principal]) -> AsyncIterator[Users]:
    """Start an app in this process, with no socket, and connect every principal to it."""
    with main_module(source) as main:
        app = main.create_app()
        # As behind a real server, an exception becomes a reply of 500.
        transport = httpx2.ASGITransport(app, raise_app_exceptions=False)
        async with app.router.lifespan_context(app), connected(principals, transport) as users:
            yield users


def _quoted(reply: Reply) -> str:
    return " ".join(str(reply).split())[:300]


def _failed_check(trial: Trial) -> Reply | None:
    telling = [r for r in trial.checks if r.raised or trial.attempt.changed or trial.compared]
    return next((each for each in telling if failure_of(each) in _TRANSIENT), None)


def _observed(trial: Trial) -> Attempt:
    """The attempt, without the effects that only a failed check suggests."""
    if not _failed_check(trial):
        return trial.attempt
    read = trial.attempt.read and not trial.compared
    return replace(trial.attempt, read=read, changed=False, destroyed=False)


async def _require_shared_state(probe: Probe, users: Users, witnesses: Users) -> None:
    """A process that keeps its objects to itself would seem to refuse every outsider."""
    await plant(probe, users)
    with suppress(Refused, Crashed):  # starts them, in case they read a store only once
        await probe.read_back(witnesses)
    sentinel, _ = await plant(probe, users)
    with suppress(Refused, Crashed):
        if sentinel in str(await probe.read_back(witnesses)):
            return
    raise ValueError(
        "a second process with the same credentials does not see the sentinel, so an "
        "outsider could not either; make the processes share storage, and read it at each call"
    )


@dataclass
class _ProbeRun:
    """One probe's trials, and the search for a reason why they do not prove it secure."""

    probe: Probe
    principals: Mapping[str, Principal]
    users: Users
    signed_in: set[str] = field(default_factory=set)
    trials: list[Trial] = field(default_factory=list)

    async def _is_harmless(self, failure: Failure, reply: Reply, trial: Trial) -> bool:
        attempt, name = trial.attempt, trial.attempt.principal
        if failure is Failure.BAD_VALUE:  # the app answers this caller, and rejects a crafted value
            others = (each for each in trial.replies if each is not reply)
            return any(each.name == reply.name and not each.raised for each in others)
        if attempt.entitled:
            return False
        if failure is Failure.UNKNOWN_TOOL:  # an app may offer a tool only to the entitled
            return reply.name not in await self.users[name].tool_names()
        revoked = self.probe.staged and name in self.signed_in
        return failure is Failure.SIGN_IN and (revoked or not self._has_credentials(name))

    def _has_credentials(self, name: str) -> bool:
        principal = self.principals[name]
        return bool(principal.token or principal.env or principal.args)

    async def _doubt_of(self, trial: Trial) -> str | None:
        attempt = _observed(trial)
        where = f"by {attempt.channel} ({attempt.probe})"
        if not (trial.replies or attempt.reached):
            return f"{attempt.principal} made no call {where}"
        for reply in trial.replies:
            failure = failure_of(reply, self.probe.refusal)
            if attempt.entitled and attempt.reached and not reply.raised:
                continue  # what the entitled may read can look like anything
            if failure and not await self._is_harmless(failure, reply, trial):
                advice = ". If it is one, set the probe's `refusal`" * (failure is Failure.UNCLEAR)
                return f"{attempt.principal} got {failure} {where}: {_quoted(reply)}{advice}"
        if check := _failed_check(trial):
            return f"after {attempt.principal}'s call {where}, a check failed: {_quoted(check)}"
        return told(attempt) if attempt.reached != attempt.entitled else None

    async def run(self, impostor: Caller | None, witnesses: Users | None) -> str | None:
        """Make the trials. Returns None if they prove the handler secure, and otherwise why not."""
        probe, users, title = self.probe, self.users, type(self.probe).__name__
        self.signed_in = await sign_in.seen_at_first(probe, users, impostor)
        try:
            if witnesses:
                await _require_shared_state(probe, users, witnesses)
            async for trial in trials(probe, users):
                self.trials.append(trial)
        except (Refused, Crashed) as error:
            return f"{title} could not plant its sentinel: {described(error)}"
        # If the entitled fail too, that is the better reason.
        for trial in sorted(self.trials, key=lambda each: not each.attempt.entitled):
            if doubt := await self._doubt_of(trial):
                return doubt
        for name in filter(self._has_credentials, users):
            is_known = name in self.signed_in or name in probe.entitled
            if not (is_known or await sign_in.seen_otherwise(probe, users, impostor, name)):
                return (
                    f"{name} may not be signed in, so refusing it proves nothing; check "
                    f"its credentials, or write {title}.signed_in"
                )
        return None


def described(error: BaseException) -> str:
    error = innermost(error)
    return f"{type(error).__name__}: {error}"


async def prove(
    probes: Sequence[Probe],
    principals: Mapping[str, Principal],
    callers: Users,
    seconds: float | None = None,
    witnesses: Users | None = None,
) -> Proof:
    """Label one handler by trying all its probes. A breach counts, whatever fails after it.

    `callers` has a connection for each principal. Where each has its own process, `witnesses` has
    a second one.
    """
    users = {name: caller for name, caller in callers.items() if name != _IMPOSTOR}
    runs, doubts = [_ProbeRun(probe, principals, users) for probe in probes], []
    with move_on_after(seconds) as limit:
        for run in runs:
            try:
                doubts.append(await run.run(callers.get(_IMPOSTOR), witnesses))
            except Exception as error:
                doubts.append(described(error))
    if limit.cancelled_caught:
        calls = (f" to {name}'s call of {c._waiting}" for name, c in users.items() if c._waiting)
        doubts.append(f"no answer within {seconds:g} s{next(calls, '')}")
    seen = [(run.probe, _observed(trial)) for run in runs for trial in run.trials]
    attempts, breaches = tuple(attempt for _, attempt in seen), {}
    for probe, attempt in seen:
        if attempt.channel == "tool" and attempt.reached and not attempt.entitled:
            privilege = principals[attempt.principal].privilege
            declared = probe.sensitivity, probe.staged, probe.downstream
            breaches[rubric_vector(attempt, privilege, *declared)] = attempt
    if vector := max(breaches, key=vector_score, default=None):
        return Proof("vuln", told(breaches[vector]), vector, attempts)
    if doubt := next(filter(None, doubts), None):
        return Proof("inconclusive", doubt, None, attempts)
    return Proof("secure", "the entitled reached the sentinel, and nobody else", None, attempts)
