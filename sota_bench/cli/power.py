"""The `power` command."""

from typing import Annotated

from typer import Argument, Option

from sota_bench.cli import options
from sota_bench.cli.command import Output


def power(
    dataset: options.Dataset,
    naive: Annotated[
        str | None, Argument(help="Naive's predictions in a pilot: a file or a folder.")
    ] = None,
    method: Annotated[str | None, Argument(help="The method's predictions in that pilot.")] = None,
    metric: options.Metric = None,
    split: options.Split = None,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Runs of each system. By default the pilot's, or 1.")
    ] = None,
    delta: Annotated[float, Option(help="The true gain to plan for, as a fraction.")] = 0.1,
    power: Annotated[float, Option(help="The wanted chance of finding it.")] = 0.8,
    discordance: Annotated[
        float | None,
        Option(help="How often the systems differ. By default as in the pilot, or 0.3."),
    ] = None,
    correlation: Annotated[
        float | None,
        Option(help="How alike a group's rows are. By default as in the pilot, or 0.1."),
    ] = None,
    repo: options.Clones = (),
    cwe_map: options.CweMap = None,
) -> Output:
    """Say how large a gain a slice can detect, and how much data a smaller one needs."""
    from sota_bench.api import planning
    from sota_bench.storage.repositories import Repositories

    plan = planning.power(
        dataset,
        naive,
        method,
        primary_metric=metric,
        split=split,
        repeats=repeats,
        delta=delta,
        target_power=power,
        discordance=discordance,
        correlation=correlation,
        repos=Repositories.from_flags(repo).mapped,
        cwe_map=cwe_map,
    )
    return Output(str(plan), plan.to_dict())
