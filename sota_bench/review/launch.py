"""Opening a review: with its release's runs, clones and columns, and in JupyterLab."""

import filecmp
import sys
import warnings
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.digests import slug
from sota_bench.core.units import scored_rows
from sota_bench.formats import read_slice
from sota_bench.release import open_release
from sota_bench.release.file import located, read_release
from sota_bench.release.settings import ReleaseFile
from sota_bench.review.review import Review
from sota_bench.review.unmatched import UnmatchedReview
from sota_bench.runs.modules import importing_from
from sota_bench.storage.files import StrPath
from sota_bench.storage.notebooks import is_changed
from sota_bench.storage.registry import EMBEDDED, find_slice, slice_at
from sota_bench.storage.repositories import Repositories
from sota_bench.storage.tables import Columns, columns_in_force, using_columns

_NOTEBOOK = Path("notebooks", "05_labeling.ipynb")


def _settings(file: StrPath, workspace: Path, repos: Mapping[str, StrPath] | None) -> ReleaseFile:
    with importing_from(workspace):
        return read_release(Path(file), repos=repos)


def open_reviews(
    release_file: StrPath | None,
    dataset: StrPath | None = None,
    *,
    call: bool = False,
    workspace: StrPath | None = None,
    repos: Mapping[str, StrPath] | None = None,
    unmatched: bool = False,
    columns: Columns | None = None,
) -> list[Review]:
    """A review for each of a release's slices, in its order, or for `dataset` alone.

    Args:
        release_file: With None the default release is opened, and with "" no release at all.
        dataset: One slice.
        call: Whether to call systems for what their journals lack.
        workspace: Where runs and reviews are kept. By default the release file's folder.
        repos: Your clones by OWNER/NAME, from which code and fixes are shown.
        unmatched: Review the release's findings that match no known flaw, and not the rows.
        columns: Our name for each of your columns. It adds to those of the release file.
    """
    if release_file == "":
        if unmatched:
            raise ValueError("unmatched findings come from a release's runs; name its file")
        return [Review(dataset or "", workspace or ".", repos=repos, columns=columns)]
    with using_columns(columns):
        if unmatched and dataset and not call:  # a slice of drafts has runs, but no release yet
            path, folder = located(release_file, workspace)
            return [UnmatchedReview(dataset, folder, _settings(str(path), folder, repos))]
        release = open_release(release_file, call=call, workspace=workspace, repos=repos)
        selections = (each.selection for each in release.slices.values())
        labelled = (each for each in selections if not each.everything.is_derived)
        chosen = (each for each in labelled if isinstance(each.task, ListsFlaws) or not unmatched)
        wanted = [dataset] if dataset else [each.slice.path.resolve() for each in chosen]
        if unmatched:
            return [UnmatchedReview(each, release.workspace, release.settings) for each in wanted]
        return [Review(each, release.workspace, release) for each in wanted]


def unmatched_after(review: Review, release_file: StrPath) -> Review:
    """The sample of an audit's unmatched findings, as it will be once the review is applied."""
    with using_columns(review.columns):
        settings = _settings(release_file, review.workspace, review.code.clones.mapped)
        return UnmatchedReview(review.disk.path, review.workspace, settings, review.pending())


def _workspace_of(file: Path) -> Path:
    return Path.cwd() if file.parent == EMBEDDED.resolve() else file.parent


def _lists(file: Path, settings: ReleaseFile, dataset: Path) -> bool:
    paths = (slice_at(each, _workspace_of(file)) for each in settings.slices)
    return dataset in {path.resolve() for path in paths if path}


def _newest_release(dataset: Path) -> Path | None:
    """Of the release files that list the slice, the newest in this folder, or else the default."""
    for files in (sorted(Path().glob("*.toml")), [EMBEDDED / "release.toml"]):
        dates = {}
        for file in map(Path.resolve, files):
            with suppress(ValueError):  # any other kind of TOML file
                if _lists(file, settings := _settings(file, _workspace_of(file), None), dataset):
                    dates[file] = settings.date
        if dates:
            return max(dates, key=dates.__getitem__)
    return None


def opened(
    dataset: str,
    release_file: str | None,
    repos: Mapping[str, Path],
    unmatched: bool = False,
    with_runs: bool = True,
) -> tuple[Review, dict[str, Any]]:
    """The review that a command names, and the notebook's parameters that open it again.

    Only reference detectors, which cost nothing, are called for its runs.
    """
    path = find_slice(dataset).path.resolve()
    file = Path(release_file).resolve() if release_file else _newest_release(path)
    workspace = _workspace_of(file) if file else Path.cwd()
    settings = _settings(file, workspace, repos) if file else None
    if unmatched and not file:
        raise ValueError(f"no release file here lists {dataset}; name one with --release")
    if with_runs and file and settings and not _lists(file, settings, path):
        raise ValueError(f"{release_file} does not list {dataset} among its slices")
    clones = Repositories.of_workspace(workspace, settings.repos).mapped if settings else repos
    with using_columns(settings.columns if settings else {}):
        rows, columns = read_slice(path), columns_in_force()
    is_audit = isinstance(rows.task, ListsFlaws)
    optional = {
        "repos": {repo: str(clone) for repo, clone in clones.items()},
        "columns": columns,
        "unmatched": unmatched,
        "findings_from": file and is_audit and not unmatched and str(file),
    }
    parameters = {"dataset": str(path), "workspace": str(workspace), "call_systems": False}
    parameters |= {name: value for name, value in optional.items() if value}
    if settings and (unmatched or (with_runs and scored_rows(rows))):
        call = not (settings.uses_a_model or is_audit)
        try:
            [review] = open_reviews(
                file, path, call=call, workspace=workspace, repos=clones, unmatched=unmatched
            )
            return review, parameters | {"release_file": str(file)}
        except ValueError as error:
            if unmatched:
                raise
            if not is_audit:  # no run orders an audit's queue
                warnings.warn(f"the queue is in random order, since {error}", stacklevel=2)
    return Review(path, workspace, repos=clones, columns=columns), parameters | {"release_file": ""}


def _start_on_opening(copy: Path) -> None:
    """Give our notebook an output that runs it, and trust it as `jupyter trust` would."""
    import nbformat
    from nbformat.sign import NotebookNotary

    notebook = nbformat.read(copy, as_version=4)
    starter = Path(__file__).with_name("starter.html").read_text(encoding="utf-8")
    for cell in (cell for cell in notebook.cells if cell.source.startswith("show_widget(")):
        cell.outputs = [nbformat.v4.new_output("display_data", {"text/html": starter})]
    nbformat.write(notebook, copy)
    with closing((notary := NotebookNotary()).store):
        notary.sign(nbformat.read(copy, as_version=4))


def lab_command(review: Review, parameters: dict[str, Any]) -> list[str]:
    """Write the labeling notebook with these parameters. Returns the command that opens it."""
    import papermill

    ours, own = EMBEDDED / _NOTEBOOK, review.workspace / _NOTEBOOK
    name = f"review-{slug(review.title)}-{slug(parameters['reviewer'])}.ipynb"
    # A notebook on unmatched findings is as private as the decisions on them.
    copy = (review.disk.logs.folder if review.known else review.workspace / "runs").resolve() / name
    copy.parent.mkdir(parents=True, exist_ok=True)
    # A workspace's older notebook would ignore these, and open the wrong review.
    is_plain = parameters.keys().isdisjoint({"unmatched", "columns"})
    source = own if own.exists() and is_changed(own) and is_plain else ours
    papermill.execute_notebook(source, copy, parameters, kernel_name="python3", prepare_only=True)
    if filecmp.cmp(source, ours, shallow=False):
        _start_on_opening(copy)
    root = f"--ServerApp.root_dir={review.workspace.resolve()}"
    return [sys.executable, "-m", "jupyterlab", root, str(copy)]
