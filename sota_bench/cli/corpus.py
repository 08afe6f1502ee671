"""Commands that check and extend slices."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sota_bench.cli import options
from sota_bench.cli.command import Output, text_table
from sota_bench.cli.scan import repositories

if TYPE_CHECKING:
    from sota_bench.storage.repositories import Repositories


Timeout = Annotated[float, Option(metavar="SECONDS", help="The time limit for each handler.")]


def _unchecked(counts: dict[str, int], unit: str) -> list[str]:
    names = ", ".join(f"{repo} ({count})" for repo, count in counts.items())
    line = f"The commits of {sum(counts.values())} {unit} are unchecked. Give --repo for: {names}"
    return [line] if counts else []


def _validate_cases(folder: str, clones: "Repositories", strict: bool) -> Output:
    from sota_bench.tasks.scan import validate_cases

    found = validate_cases(folder, repositories=clones, strict=strict)
    last = f"{found.cases} cases; problems: {len(found.problems)}"
    text = "\n".join([*found.problems, *_unchecked(found.unchecked, "cases"), last])
    return Output(text, asdict(found), int(bool(found.problems)))


def _validate_slice(dataset: str, clones: "Repositories") -> Output:
    from sota_bench.corpus import protocol
    from sota_bench.corpus.places import place_problems
    from sota_bench.formats import read_slice

    found = protocol.validate(dataset)
    misplaced, unchecked = place_problems(read_slice(dataset), clones)
    problems = found.problems + misplaced
    standing = "not registered, so results on it are marked as analysed after the fact"
    if found.registered:
        standing = f"registered on {found.registered}; version {found.version}"
    marks = f"headroom check: {found.admission} (by recall alone: {found.recall_admission})"
    last = f"{found.rows} rows; {standing}; {marks}; problems: {len(problems)}"
    value = asdict(found) | {"registered": found.registered and str(found.registered)}
    value |= {"problems": problems} | ({"unchecked": unchecked} if clones.mapped else {})
    text = "\n".join([*problems, *_unchecked(unchecked, "rows"), last])
    return Output(text, value, int(bool(problems)))


def validate(
    dataset: Annotated[
        str | None,
        Argument(help="A file of rows, a registered slice, or a folder of cases (cases/)."),
    ] = None,
    repo: options.Clones = (),
    openclaw_repo: options.OpenclawClone = None,
    strict: Annotated[
        bool, Option("--strict", help="Require each case's evidence to be complete.")
    ] = False,
    output_dir: Annotated[
        str | None,
        Option("--output-dir", "--cases-dir", metavar="DIR", help="Another way to name the cases."),
    ] = None,
) -> Output:
    """Check labelled rows or a folder of cases. With --repo, check their commits too."""
    from sota_bench.storage.registry import registered_slices

    clones = repositories(repo, openclaw_repo)
    if dataset and output_dir:
        raise ValueError(f"name {dataset} or {output_dir}, not both")
    if not dataset or (Path(dataset).is_dir() and dataset not in registered_slices(Path())):
        return _validate_cases(dataset or output_dir or "cases", clones, strict)
    if strict:
        warnings.warn("--strict is only for folders of cases; rows get every check", stacklevel=2)
    return _validate_slice(dataset, clones)


def register(
    file: Annotated[str, Argument(help="A file of labelled rows.")],
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The default is pair_correct for twin pairs, recall if all rows are flaws, "
            "and otherwise youden_j.",
        ),
    ] = None,
) -> Output:
    """Record a data set's rows and primary metric. After that, rows can only be added."""
    from sota_bench.corpus import protocol

    made = protocol.register_slice(file, metric)
    text = f"Registered {file} with {made.primary_metric} as its primary metric."
    return Output(text, made.model_dump(mode="json"))


def verify(
    dataset: options.Dataset,
    evidence: Annotated[
        str | None, Option(metavar="FILE", help="Save every attempt as JSONL.")
    ] = None,
    timeout: Timeout = 30,
) -> Output:
    """Prove every label by running its code."""
    from sota_bench.corpus import building, verification
    from sota_bench.storage.files import write_atomically

    found = verification.verify(dataset, timeout=timeout)
    if evidence:
        write_atomically(evidence, building.evidence_text(found.proofs))
    lines = [f"{name}: {why}" for name, why in found.failed.items()]
    text = "\n".join([*lines, f"{found.proven} of {len(found.proofs)} labels are proven."])
    value = {"proven": found.proven, "failed": list(found.failed), "reasons": found.failed}
    return Output(text, value, int(bool(found.failed)))


def probe(
    file: Annotated[str, Argument(help="A Python file of probes.")],
    url: Annotated[str | None, Argument(help="The app's address, on loopback.")] = None,
    stdio: Annotated[
        str | None,
        Option(metavar="COMMAND", help="The command that starts an MCP server on stdio."),
    ] = None,
    fail_on_flaw: Annotated[
        bool, Option("--fail-on-flaw", help="Exit with 2 if a handler is vulnerable.")
    ] = False,
    timeout: Timeout = 30,
) -> Output:
    """Test the authorization of your own MCP server, on loopback or stdio."""
    from sota_bench.corpus.served import probe_app

    proofs = probe_app(file, url, timeout=timeout, stdio=stdio)
    text = text_table([[name, each.label, each.reason] for name, each in proofs.items()])
    labels = {each.label for each in proofs.values()}
    status = 2 if fail_on_flaw and "vuln" in labels else int("inconclusive" in labels)
    return Output(text, {name: asdict(each) for name, each in proofs.items()}, status)


def record(
    cases: Annotated[str, Argument(help="A slice such as authz_v1, or a workspace.")],
    jobs: options.Jobs = 1,
) -> Output:
    """Grade the true fix and the empty patch of each repair case, and store the grades."""
    from sota_bench.formats.slices import split_task
    from sota_bench.tasks.repair import bounds, load_cases

    name = Path(split_task(cases)[0]).stem
    path = bounds.record_bounds(name, load_cases(cases), Path(), jobs)
    return Output(f"Wrote {path}.", {"path": str(path)})


def mint(
    dataset: options.Dataset,
    seed: Annotated[int, Option(help="The same seed gives the same copy.")],
) -> Output:
    """Write a disguised copy of a data set, to test whether a model has memorized it."""
    from sota_bench.corpus import minting

    path = minting.mint(dataset, seed)
    text = (
        f"Wrote {path}, with every label proven again.\n"
        f'To test for memorization, list both "{path.stem}" and the original in a release.'
    )
    return Output(text, {"slice": path.stem, "path": str(path)})


def build(
    name: Annotated[str, Argument(help="The slice's name, as in the apps' cases.toml.")],
) -> Output:
    """Prove the new cases in datasets/apps, and append them to their slice."""
    from sota_bench.corpus.building import build_slice

    added = [row.finding_id for row in build_slice(name)]
    return Output(f"Added {len(added)} proven rows to {name}.", {"added": added})
