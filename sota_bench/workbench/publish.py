"""Writing a release's report and pins: all of it, or none."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from sota_bench.core.digests import slug
from sota_bench.release import history
from sota_bench.release.file import Given, as_file, located, read_release, refuse_leaks
from sota_bench.release.handover import hand_over
from sota_bench.release.measure import measure
from sota_bench.release.results import Release
from sota_bench.release.summary import summary
from sota_bench.runs.modules import importing_from
from sota_bench.storage.files import StrPath, json_text, write_atomically
from sota_bench.workbench.notebooks import Runner

#: Files that a release may have written last time, and has no data for now.
_MADE_BY_US = re.compile(
    r"figures/(deltas|twin_outcomes|severities|history|against_references|repairs)\.(png|pdf)"
    r"|tables/(deltas|differences|costs|noise|ranking|repairs|coverage|calibration)\.(csv|tex|md)"
    r"|notebooks/0\d_(scoring|calibration|audit|labeling|repair|drift|repositories|leaderboard)"
    r"(--.+)?\.ipynb"
)


def _put_in_place(draft: Path, folder: Path) -> None:
    if folder.exists():
        for kept in filter(Path.is_file, folder.glob("**/*")):  # a user's own files in the report
            name = kept.relative_to(folder)
            if not ((draft / name).exists() or _MADE_BY_US.fullmatch(name.as_posix())):
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(kept, draft / name)
        folder.rename(draft.with_name("replaced"))
    draft.rename(folder)


@contextmanager
def _draft_in(reports: Path) -> Iterator[Path]:
    """A folder to write in. Those that killed releases have left are cleared first."""
    reports.mkdir(parents=True, exist_ok=True)
    for old in reports.glob(".draft-*/"):
        with suppress(OSError), FileLock(old / "lock", blocking=False):  # Timeout is an OSError
            shutil.rmtree(old)
    with (
        TemporaryDirectory(prefix=".draft-", dir=reports) as scratch,
        FileLock(Path(scratch, "lock")),
    ):
        yield Path(scratch, "report")


def run_release(
    file: Given = None,
    out: StrPath | None = None,
    *,
    workspace: StrPath | None = None,
    budget: Mapping[str, float] | None = None,
    repos: Mapping[str, StrPath] | None = None,
) -> tuple[Release, Path]:
    """Run, grade, compare, pin and render. Returns the release and its report's page.

    It takes a release file or a dict, as `open_release` does. `out` replaces `reports/`.
    """
    path, workspace = located(file, workspace)
    with ExitStack() as stack:
        with importing_from(workspace):
            settings = read_release(path, budget=budget, repos=repos)
            runner = Runner(workspace, stack)
            release = measure(settings, workspace, call=True)
            hand_over(release, path := as_file(path, settings.label), runner.measured)
        reports = Path(out) if out else workspace / "reports"
        folder = reports / f"{settings.date}-{slug(settings.label)}"
        draft = stack.enter_context(_draft_in(reports))
        named = os.path.relpath(path, workspace) if file else None
        runner.start(release, named)
        # These take seconds to import, which the notebooks need not wait for.
        from sota_bench.workbench import exports, figures, index, page

        write_atomically(draft / "summary.json", json_text(summary(release)))
        figures.write_figures(release, draft / "figures")
        exports.write_tables(release, draft / "tables")
        exports.write_methods(release, draft)
        home = Path(os.path.relpath(workspace.resolve(), (folder / "notebooks").resolve()))
        notebooks = runner.finish(release, named, draft / "notebooks", home)
        page.write_report(release, notebooks, draft / "report.html")
        refuse_leaks(workspace, (each.selection for each in release.slices.values()), reports)
        history.store(release)
        _put_in_place(draft, folder)
    index.write_index(reports, release)
    return release, folder / "report.html"
