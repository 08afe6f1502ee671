"""The review command, and those that keep findings under embargo."""

import datetime
import os
import shlex
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sota_bench.cli import options
from sota_bench.cli.command import Output, text_table

if TYPE_CHECKING:
    from sota_bench.review import Review


def _lines(row: str, field: str, was: Any, now: Any) -> list[list[Any]]:
    """A change as lines of a table. Each location that comes or goes has a line of its own."""
    if not field.endswith("places"):
        return [[row, field, was, now]]
    was, now = was or [], now or []
    gone = [[row, field, each, None] for each in was if each not in now]
    return gone + [[row, field, None, each] for each in now if each not in was]


def _planned(opened: "Review") -> tuple[list[str], dict[str, Any]]:
    """What `apply` is about to change, and what it leaves, in words and as JSON."""
    from sota_bench.core.rows import cell_of
    from sota_bench.review.plan import differences, subject_of
    from sota_bench.text.plurals import counted

    plan, state, disputed = opened._plan(), opened._now(), opened.disputed()
    changes = [
        {"row": subject_of(row), "field": field, "was": was, "now": now}
        for row in plan.rows
        for field, (was, now) in differences(state.stored.by_id.get(subject_of(row)), row).items()
    ]
    table = [[cell_of(cell or "-") for cell in line] for each in changes for line in _lines(**each)]
    lines = [text_table([["row", "field", "was", "now"], *table])] * bool(changes)
    lines += [f"Held back {name}: {why}" for name, why in plan.held.items()]
    if disputed:
        lines.append(
            f"Not applied until reviewers agree: {counted(len(disputed), 'disputed row')}."
        )
    if untied := sum(any(not e.slice for e in state.standing(subject_of(r))) for r in plan.rows):
        lines.append(
            f"The decisions on {counted(untied, 'row')} are in version 1 logs, which do not "
            "record the file or code that they were made on."
        )
    value = {"changes": changes, "held": plan.held, "disputed": disputed}
    return [*lines, *opened._notices()], value | {"outdated": state.changed_since()}


def _embargoed(opened: "Review", dry_run: bool) -> Output:
    lines, value = _planned(opened)
    added = [row.finding_id for row in (opened.pending() if dry_run else opened.apply())]
    verb = "Would put" if dry_run else "Put"
    lines.append(
        f"{verb} {len(added)} confirmed findings in the embargo folder, which is outside the "
        "workspace. The slice is unchanged."
    )
    if opened._key and opened._key.pending():
        lines.append("To apply the decisions on known flaws, run this again without --unmatched.")
    return Output("\n".join(lines), value | {"embargoed": added, "dry_run": dry_run})


def _applied(opened: "Review", dry_run: bool) -> Output:
    from sota_bench.core.units import is_draft
    from sota_bench.corpus import ledger
    from sota_bench.text.plurals import counted

    lines, value = _planned(opened)
    new, stored = opened.pending() if dry_run else opened.apply(), opened._now().stored
    version, rows = ledger.version_of(opened.slice, stored.rows), counted(len(new), "row")
    if dry_run:
        lines += ledger.breaches(opened.slice, stored.rows)
        lines.append(f"Would append {rows} to {opened._disk.successor}. Nothing was written.")
    else:
        ending = f", version {version}." if version else "."
        lines.append(f"Appended {rows} to {opened.slice.path}{ending}")
        if (named := opened._named.path).suffix != opened.slice.path.suffix:
            lines.append(f"{named.name} is unchanged; name the new file in your release.")
        if opened._table:
            lines.append(f"{opened._table} is your table with the corrections in place.")
        if drafts := sum(map(is_draft, opened.rows.values())):
            lines.append(f"{drafts} rows are still drafts, and are not scored.")
    value |= {"added": [row.finding_id for row in new], "version": version, "dry_run": dry_run}
    return Output("\n".join(lines), value | {"table": opened._table and str(opened._table)})


def _summary(opened: "Review") -> Output:
    from sota_bench.workbench import reviews

    texts, value = [], dict[str, Any]()
    for name in ("progress", "agreement", "disputes", "corrections", "effect"):
        frame = getattr(reviews, name)([opened])
        value[name] = records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        if records:
            texts.append(
                f"{name}\n" + text_table([list(frame), *(list(r.values()) for r in records)])
            )
    texts += opened._notices()
    return Output("\n\n".join(texts) or "Nobody has reviewed this slice yet.", value)


def review(
    dataset: options.Dataset,
    release: Annotated[
        str | None,
        Option(
            metavar="FILE.toml",
            help="The release whose runs order the queue. By default the newest in this folder.",
        ),
    ] = None,
    reviewer: Annotated[str | None, Option(metavar="NAME", help="By default your login.")] = None,
    by_model: Annotated[
        bool, Option("--by-model", help="Record the decisions as a model's.")
    ] = False,
    no_blind: Annotated[bool, Option("--no-blind", help="Show labels from the start.")] = False,
    lab: Annotated[
        str, Option(metavar="OPTIONS", help='For JupyterLab: --lab="--port 8899".')
    ] = "",
    export: Annotated[
        str | None, Option(metavar="FILE", help="Write a CSV or xlsx file to fill in.")
    ] = None,
    sheet: Annotated[
        str | None, Option("--import", metavar="FILE", help="Save the decisions in such a file.")
    ] = None,
    apply: Annotated[bool, Option("--apply", help="Make the slice's next version.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="With --apply, show the changes and make none.")
    ] = False,
    summary: Annotated[
        bool, Option("--summary", help="Print progress, agreement and the effect.")
    ] = False,
    repo: options.Clones = (),
    unmatched: Annotated[
        bool, Option("--unmatched", help="Review an audit's findings that match no known flaw.")
    ] = False,
) -> Output:
    """Review a slice's labels in JupyterLab or a spreadsheet, and apply the decisions."""
    from sota_bench.review import Reviewer, export_sheet, import_sheet, launch
    from sota_bench.storage.repositories import Repositories

    if sum(map(bool, (export, sheet, apply, summary))) > 1:
        raise ValueError("choose one of --export, --import, --apply and --summary")
    if dry_run and not apply:
        raise ValueError("--dry-run goes with --apply")
    who, clones = Reviewer(reviewer, by_model), Repositories.from_flags(repo).mapped
    if (apply or sheet) and not unmatched:  # these need no release's runs
        opened, parameters = launch.without_runs(dataset, release, clones), dict[str, Any]()
    else:
        opened, parameters = launch.opened(dataset, release, clones, unmatched)
    if apply:
        return (_embargoed if unmatched else _applied)(opened, dry_run)
    if sheet:
        count = import_sheet(opened, sheet, who)
        return Output(f"Saved {count} new decisions by {who.name}.", {"decisions": count})
    if summary:
        return _summary(opened)
    if export:
        count = export_sheet(opened, export, blind=not no_blind)
        return Output(f"Wrote {count} rows to {export}. Fill in `decision`.", {"rows": count})
    parameters |= {"reviewer": who.name, "by_model": by_model, "blind": not no_blind}
    command = [*launch.lab_command(opened, parameters), *shlex.split(lab)]
    os.execv(command[0], command)


def embargo(file: Annotated[str, Argument(help="A file of unpublished rows.")]) -> Output:
    """Copy unpublished rows into the embargo folder, which is outside the workspace."""
    from sota_bench.corpus import vault

    files = vault.embargo(file)
    text = f"The rows are in {files[0].parent}. Now delete {file}."
    return Output(text, {"files": list(map(str, files))})


def promote(
    id: Annotated[str, Argument(help="A finding_id in the embargo folder.")],
    dataset: options.Dataset,
    date: Annotated[
        datetime.date,
        Option(parser=options.iso_date, metavar="YYYY-MM-DD", help="The advisory's date."),
    ],
    url: Annotated[str, Option(metavar="ADDRESS", help="The advisory's address.")],
) -> Output:
    """Move a row and its twin from the embargo folder to a slice, once their advisory is out."""
    from sota_bench.corpus import vault

    path = vault.promote(id, dataset, date, url)
    return Output(f"{id} and any twin are now in {path}, dated {date}.", {"path": str(path)})
