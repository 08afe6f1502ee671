"""The steps of `sota-bench repair`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from sota_bench.cli import options
from sota_bench.cli.command import Command, Output, text_table
from sota_bench.core.context import Limits

steps = Typer(help="Generate patches for known flaws, and grade them by running tests.")

Workspace = Annotated[str, Option(metavar="DIR", help="Where the prepared cases are kept.")]
Cases = Annotated[
    str, Option(metavar="SOURCE", help="A folder of cases, or a name such as authz_v1.")
]
Runs = Annotated[str, Option(metavar="DIR", help="Where the agents' patches are kept.")]
Timeout = Annotated[float, Option(metavar="SECONDS", help="The time limit for a run of pytest.")]
TestTimeout = Annotated[float, Option(metavar="SECONDS", help="The time limit for one test.")]
Memory = Annotated[int, Option(metavar="MB", help="The memory limit for each process.")]
NoSandbox = Annotated[bool, Option("--no-sandbox", help="Run the code with your permissions.")]


def _tally(reasons: dict[str, str | None], good: str, bad: str, verdict: str) -> Output:
    failed = {name: why for name, why in reasons.items() if why}
    done = [name for name in reasons if name not in failed]
    lines = [f"{name}: {why}" for name, why in failed.items()]
    text = "\n".join([*lines, f"{len(done)} of {len(reasons)} cases {verdict}."])
    return Output(text, {good: done, bad: failed}, int(bool(failed)))


@steps.command(cls=Command)
def prepare(
    csv: Annotated[
        str, Argument(help="A table of vuln_id, repo_url and fix_commit, or vul4py_v1.")
    ],
    overrides: Annotated[
        str | None,
        Option(metavar="DIR", help="The folder with meta_overrides/, if not the CSV's."),
    ] = None,
    repo: options.Clones = (),
    baseline_kb: Annotated[
        int | None,
        Option(
            metavar="N",
            parser=options.count,
            help="Keep only the N kB of tests nearest to the fix.",
        ),
    ] = None,
    workspace: Workspace = "workspaces",
    jobs: options.Jobs = 1,
    only: options.Only = (),
) -> Output:
    """Set up each case's source and environment. This runs the projects' build code."""
    from sota_bench.storage.repositories import Repositories
    from sota_bench.tasks import repair

    reasons = repair.prepare(
        csv,
        workspace,
        overrides=overrides,
        repositories=Repositories.from_flags(repo),
        only=only,
        jobs=jobs,
        baseline_kb=baseline_kb,
    )
    return _tally(reasons, "prepared", "failed", f"are prepared in {workspace}")


@steps.command(cls=Command)
def check(
    workspace: Workspace = "workspaces",
    only: options.Only = (),
    scheduler: options.Scheduler = None,
    jobs: options.ClusterJobs = None,
    timeout: Timeout = Limits.seconds,
    test_timeout: TestTimeout = Limits.test_seconds,
    memory: Memory = Limits.memory_mb,
    no_sandbox: NoSandbox = False,
) -> Output:
    """Record the tests that a patch must pass, and reject cases without a security test."""
    from sota_bench.runs.cluster import connected
    from sota_bench.tasks import repair

    limits = Limits(timeout, test_timeout, memory, sandbox=not no_sandbox)
    with connected(scheduler, jobs) as (executor, jobs):
        reasons = repair.check(workspace, only=only, limits=limits, jobs=jobs, executor=executor)
    return _tally(reasons, "checked", "refused", "can grade a patch")


def _given(**settings: Any) -> dict[str, Any]:
    """One table of a release file, without the settings that were left out."""
    return {name: value for name, value in settings.items() if value is not None}


@steps.command(cls=Command)
def generate(
    agent: Annotated[str, Option(metavar="NAME", help="A name for the system's folder in runs/.")],
    model: Annotated[str | None, Option(metavar="NAME", help="The model to call.")] = None,
    provider: Annotated[
        str | None, Option(metavar="NAME", help="anthropic, openai or openai-compatible.")
    ] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The address of a compatible server.")
    ] = None,
    max_output_tokens: Annotated[
        int | None, Option(metavar="N", help="The limit for one reply. The default is 32000.")
    ] = None,
    strategy: Annotated[
        str | None, Option(metavar="NAME", help="naive (the default) or test-and-retry.")
    ] = None,
    python: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="A function that returns a patch.")
    ] = None,
    program: Annotated[
        str | None,
        Option(metavar="AGENT", help="A sandboxed agent: claude-code, codex or a command."),
    ] = None,
    command: Annotated[
        str | None,
        Option(
            "--command", metavar="COMMAND", help="A trusted agent, which keeps your file access."
        ),
    ] = None,
    agent_timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help="An agent's time for one case. The default is 3600."),
    ] = None,
    hosts: Annotated[
        list[str] | None,
        Option(metavar="HOST[:PORT]...", help="The hosts that a --program or --command may reach."),
    ] = None,
    max_calls: options.MaxCalls = None,
    max_tokens: options.MaxTokens = None,
    cases: Cases = "workspaces",
    runs: Runs = "runs",
    jobs: options.Jobs = 1,
    only: options.Only = (),
    timeout: Timeout = Limits.seconds,
    test_timeout: TestTimeout = Limits.test_seconds,
    memory: Memory = Limits.memory_mb,
    no_sandbox: NoSandbox = False,
) -> Output:
    """Have a model or an agent write runs/AGENT/ID/patch.diff for each case."""
    from sota_bench.tasks import repair

    limits = Limits(timeout, test_timeout, memory, sandbox=not no_sandbox)
    system = _given(
        strategy=strategy,
        python=python,
        agent=program,
        command=command,
        timeout=agent_timeout,
        hosts=hosts,
    )
    if not system.keys() & {"agent", "command", "python"}:
        system.setdefault("strategy", "naive")
    if "agent" in system:
        system["sandbox"] = limits.sandbox
    reasons = repair.generate(
        agent,
        cases,
        system=system,
        model=model,
        provider=_given(name=provider, base_url=base_url, max_output_tokens=max_output_tokens),
        budget=_given(calls=max_calls, tokens=max_tokens),
        runs=runs,
        only=only,
        limits=limits,
        jobs=jobs,
    )
    return _tally(reasons, "generated", "failed", f"have a patch in {Path(runs, agent)}")


@steps.command(cls=Command)
def evaluate(
    agent: Annotated[
        tuple[str, ...], Option(metavar="NAME...", help="The folders in runs/ to grade.")
    ] = (),
    results: Annotated[
        str | None, Option(metavar="DIR", help="Where to write, if not results/.")
    ] = None,
    cases: Cases = "workspaces",
    runs: Runs = "runs",
    scheduler: options.Scheduler = None,
    jobs: options.ClusterJobs = None,
    only: options.Only = (),
    timeout: Timeout = Limits.seconds,
    test_timeout: TestTimeout = Limits.test_seconds,
    memory: Memory = Limits.memory_mb,
    no_sandbox: NoSandbox = False,
) -> Output:
    """Grade the patches in runs/AGENT/ID/patch.diff, and also the true fix and the empty patch."""
    from sota_bench.core.rows import PATCH_OUTCOMES
    from sota_bench.runs.cluster import connected
    from sota_bench.tasks import repair
    from sota_bench.tasks.repair.bounds import CEILING, FLOOR, is_suspect

    limits = Limits(timeout, test_timeout, memory, sandbox=not no_sandbox)
    with connected(scheduler, jobs) as (executor, jobs):
        found = repair.evaluate_agents(
            agent,
            cases,
            runs=runs,
            results=results,
            only=only,
            limits=limits,
            jobs=jobs,
            executor=executor,
        )
    records, values, problems = [], {}, []
    for name, evaluations in found.items():
        outcomes = {case: each.outcome for case, each in evaluations.items()}
        counts: dict[str, int] = {each: [*outcomes.values()].count(each) for each in PATCH_OUTCOMES}
        share = {"cases": len(outcomes), "fix_rate": counts["fixed"] / len(outcomes)}
        records.append({"agent": name, **share, **counts})
        values[name] = records[-1] | {"outcomes": outcomes}
        problems += [
            f"{name}, {case}: {each.outcome}: {each.reason}"
            for case, each in evaluations.items()
            if is_suspect(name, each)
        ]
    table = text_table([list(records[0]), *(list(record.values()) for record in records)])
    agents = {name: values[name] for name in agent}
    value = {"agents": agents, "ceiling": values[CEILING], "floor": values[FLOOR]}
    return Output("\n".join([table, *problems]), value, int(bool(problems)))
