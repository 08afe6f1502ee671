"""Commands that start a workspace and run its release."""

import datetime
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sota_bench.cli import options
from sota_bench.cli.command import Output, text_table

if TYPE_CHECKING:
    from sota_bench.measure.plan import Plan


File = Annotated[
    str | None, Argument(help="By default this folder's release.toml, or else our sample.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate the cost and power; call nothing.")]
MaxCost = Annotated[
    float | None, Option(metavar="X", help="Stop before exceeding this cost, by the file's prices.")
]
Model = Annotated[
    str | None, Option(metavar="NAME", help="Run the file's systems on this model, as of today.")
]
ModelCutoff = Annotated[
    datetime.date | None,
    Option(metavar="DATE", parser=options.iso_date, help="The end of that model's training data."),
]

_JSON_ONLY = {"journal", "own_cause", "other_cause", "causes", "expected"}
_ESTIMATED = (
    "Tokens are estimated, and replies cost extra.\n`calls`, `input_tokens` and `input_cost` hold "
    "if the model takes no further step, such as checking a finding."
)


def init(
    folder: Annotated[str, Argument(help="The workspace, which is made if need be.")],
) -> Output:
    """Make a workspace with the notebooks and a commented release file."""
    from sota_bench.release import init_workspace

    written = list(map(str, init_workspace(folder)))
    lines = [f"Wrote {name}" for name in written] or ["Every file is there already, and was kept."]
    next_step = f"Next: sota-bench release {Path(folder, 'release.toml')}"
    return Output("\n".join([*lines, next_step]), {"written": written})


def _release_arguments(
    file: str | None,
    repo: tuple[str, ...],
    model: str | None,
    cutoff: datetime.date | None,
    **limits: float | None,
) -> dict[str, Any]:
    """The arguments that every function on a release takes."""
    from sota_bench.release.new_model import on_model
    from sota_bench.storage.repositories import Repositories

    if cutoff is not None and model is None:
        raise ValueError("--model-cutoff needs --model; for the file's own, set `model_cutoff`")
    if not file and Path("release.toml").is_file():
        file = "release.toml"
    budget = {name: limit for name, limit in limits.items() if limit is not None}
    given = file if model is None else on_model(file, model, cutoff)
    return {"file": given, "budget": budget, "repos": Repositories.from_flags(repo).mapped}


def _power_table(plans: dict[tuple[str, str], "Plan"]) -> str:
    from sota_bench.measure.inference import DEFAULT_ALPHA
    from sota_bench.measure.plan import DEFAULT_DELTA, DEFAULT_POWER

    rows: list[list[Any]] = [
        ["slice", "method", "metric", "groups", "detectable_delta", "groups_needed", "basis"]
    ]
    for (name, method), each in plans.items():
        detected = each.in_words(each.detectable_delta) if each.detectable_delta else "none"
        basis = f"stored runs on {each.pilot_rows} rows" if each.pilot_rows else ""
        assumed = ", ".join(f"{key} {getattr(each, key):g}" for key in each.assumed)
        basis = "; ".join(filter(None, [basis, assumed and f"assumed {assumed}"]))
        rows.append([name, method, each.metric, each.n_groups, detected, each.groups_needed, basis])
    lines = [
        f"\n{text_table(rows)}",
        f"`detectable_delta` is the smallest gain that is found {DEFAULT_POWER:.0%} of the time. "
        f"A gain of {DEFAULT_DELTA * 100:g} points takes `groups_needed` projects.",
    ]
    if (alpha := min(each.alpha for each in plans.values())) < DEFAULT_ALPHA:
        lines.append(f"Slices other than the primary one are tested at Holm's level, {alpha:.2g}.")
    lines += [f"{name}: {each}" for (name, _), each in plans.items() if each.scope == "these"]
    return "\n".join([*lines, "`sota-bench power` plans for other deltas, and for repeats."])


def run(
    file: File = None,
    dry_run: DryRun = False,
    max_calls: options.MaxCalls = None,
    max_tokens: options.MaxTokens = None,
    max_cost: MaxCost = None,
    repo: options.Clones = (),
    system: Annotated[
        tuple[str, ...], Option(metavar="NAME", help="Only this system. May be repeated.")
    ] = (),
    sample: Annotated[
        int | None, Option(metavar="N", help="Only N twin pairs or single rows of a slice.")
    ] = None,
    half: options.Half = None,
    model: Model = None,
    model_cutoff: ModelCutoff = None,
) -> Output:
    """Ask a release's systems for the answers that are not stored yet, with no report."""
    from sota_bench.release import run_systems
    from sota_bench.release.planning import release_plans

    limits = {"calls": max_calls, "tokens": max_tokens, "cost": max_cost}
    given = _release_arguments(file, repo, model, model_cutoff, **limits)
    found = run_systems(dry_run=dry_run, systems=system, sample=sample, half=half, **given)
    filled = {key for record in found.runs for key in record if record[key] is not None}
    if not any(record.get("refusal_rate") for record in found.runs):
        filled.discard("refusal_rate")
    keys = [key for record in found.runs[:1] for key in record if key in filled - _JSON_ONLY]
    table = text_table([keys, *([record[key] for key in keys] for record in found.runs)])
    value = asdict(found)
    lines = [*found.leading_failures, table or "No system here is called.", *found.notes]
    if dry_run:
        has_prompts = any(each["calls"] for each in found.runs)
        lines.append("Nothing was called." + f" {_ESTIMATED}" * has_prompts)
        plans = release_plans(given["file"], repos=given["repos"])
        lines += [_power_table(plans)] if plans else []
        value["power"] = [{"slice": k, "method": m} | v.to_dict() for (k, m), v in plans.items()]
    if found.stopped:
        print(f"error: {found.stopped}", file=sys.stderr)
    return Output("\n".join(lines), value, int(bool(found.stopped)))


def release(
    file: File = None,
    dry_run: DryRun = False,
    max_calls: options.MaxCalls = None,
    max_tokens: options.MaxTokens = None,
    max_cost: MaxCost = None,
    repo: options.Clones = (),
    out: Annotated[
        str | None, Option(metavar="DIR", help="Where reports go, in place of reports/.")
    ] = None,
    no_report: Annotated[
        bool, Option("--no-report", help="Write no report, and print the whole result.")
    ] = False,
    model: Model = None,
    model_cutoff: ModelCutoff = None,
) -> Output:
    """Run and compare the systems of a release file, store the results, and write a report."""
    from sota_bench.release.sentences import ranking, short_notes
    from sota_bench.release.storing import pin_release
    from sota_bench.release.summary import summary

    if dry_run:
        others = max_calls, max_tokens, max_cost, repo
        return run(file, dry_run, *others, model=model, model_cutoff=model_cutoff)
    limits = {"calls": max_calls, "tokens": max_tokens, "cost": max_cost}
    given = _release_arguments(file, repo, model, model_cutoff, **limits)
    if no_report:
        measured, page = pin_release(**given), None
        found = summary(measured)
        notes = [*found["secondary"], *found["failure_notes"], *found["caveats"]]
    else:
        from sota_bench.workbench.publish import run_release  # Jupyter takes a while to load

        measured, page = run_release(out=out, **given)
        found, notes = summary(measured), short_notes(measured)
    lines = list(found["leading_failures"])
    if measured.slices[measured.primary[0]].has_many_systems:
        lines.append(ranking(measured))
    lines += [*filter(None, [found["headline"], found["trend"]]), *(f"  - {x}" for x in notes)]
    text = "\n".join([*lines, f"Report: {page or 'not written'}"])
    return Output(text, found | {"report": page and str(page)})
