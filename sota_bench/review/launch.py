"""Finding a slice's release, and opening its labeling notebook."""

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
from sota_bench.release.file import read_release
from sota_bench.release.settings import ReleaseFile
from sota_bench.review.releases import open_reviews
from sota_bench.review.review import Review
from sota_bench.runs.modules import importing_from
from sota_bench.storage.notebooks import is_changed
from sota_bench.storage.registry import EMBEDDED, find_slice, slice_at
from sota_bench.storage.repositories import Repositories
from sota_bench.storage.tables import columns_in_force, using_columns

NOTEBOOK = "05_labeling.ipynb"


def _lists(file: Path, dataset: str) -> ReleaseFile | None:
    folder = Path() if file.parent == EMBEDDED else file.parent
    with importing_from(folder):
        settings = read_release(file)
    paths = {path.resolve() for each in settings.slices if (path := slice_at(each, folder))}
    return settings if find_slice(dataset).path.resolve() in paths else None


def _newest_release(dataset: str) -> tuple[Path, ReleaseFile] | None:
    for files in (sorted(Path().glob("*.toml")), [EMBEDDED / "release.toml"]):
        found = []
        for file in files:
            with suppress(ValueError):  # any other kind of TOML file
                if settings := _lists(file, dataset):
                    found.append((file, settings))
        if found:
            return max(found, key=lambda each: each[1].date)
    return None


def _release_for(dataset: str, release_file: str | None) -> tuple[Path, ReleaseFile] | None:
    if not release_file:
        return _newest_release(dataset)
    if not (settings := _lists(Path(release_file), dataset)):
        raise ValueError(f"{release_file} does not list {dataset} among its slices")
    return Path(release_file), settings


def _workspace_of(release_file: Path) -> Path:
    folder = release_file.resolve().parent
    return Path.cwd() if folder == EMBEDDED.resolve() else folder


def without_runs(dataset: str, release_file: str | None, repos: Mapping[str, Path]) -> Review:
    """With the folder, clones and columns of the named release file, or of the newest one."""
    path = find_slice(dataset).path.resolve()
    if release_file:
        with importing_from((file := Path(release_file)).parent):
            settings, workspace = read_release(file), _workspace_of(file)
    elif found := _newest_release(dataset):
        settings, workspace = found[1], Path()
    else:
        return Review(dataset, repos=repos)
    clones = Repositories.of_workspace(workspace, settings.repos).mapped
    return Review(path, workspace, repos={**clones, **repos}, columns=settings.columns)


def opened(
    dataset: str, release_file: str | None, repos: Mapping[str, Path], unmatched: bool = False
) -> tuple[Review, dict[str, Any]]:
    """The review in the current folder, and the notebook's parameters that open it again.

    Only reference detectors, which cost nothing, are called for it.
    """
    path, clones = str(find_slice(dataset).path.resolve()), {k: str(v) for k, v in repos.items()}
    parameters: dict[str, Any] = {"dataset": path, "workspace": str(Path.cwd())}
    parameters |= {"call_systems": False} | ({"unmatched": True} if unmatched else {})
    found = _release_for(dataset, release_file)
    with using_columns(found[1].columns if found else {}):
        rows, columns = read_slice(path), columns_in_force()
    is_audit = isinstance(rows.task, ListsFlaws)
    parameters |= {"columns": columns} if columns else {}
    if found:
        file, call = found[0].resolve(), not (found[1].uses_a_model or is_audit)
        workspace = _workspace_of(file)
        parameters["workspace"] = str(workspace)
        named = Repositories.of_workspace(workspace, found[1].repos | clones).mapped
        clones = {repo: str(clone) for repo, clone in named.items()}
        parameters |= {"findings_from": str(file)} if is_audit and not unmatched else {}
    parameters |= {"repos": clones} if clones else {}
    if unmatched and not found:
        raise ValueError(f"no release file here lists {dataset}; name one with --release")
    if found and (unmatched or scored_rows(rows)):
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
    review = Review(path, parameters["workspace"], repos=clones, columns=columns)
    return review, parameters | {"release_file": ""}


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
    """Write the labeling notebook with these parameters. Gives the command that opens it."""
    import papermill

    own = review.workspace / "notebooks" / NOTEBOOK
    name = f"review-{slug(review._title)}-{slug(parameters['reviewer'])}.ipynb"
    copy = review._notebook_folder.resolve() / name
    copy.parent.mkdir(parents=True, exist_ok=True)
    # A workspace's older notebook would ignore these, and open the wrong review.
    is_plain = parameters.keys().isdisjoint({"unmatched", "columns"})
    ours = EMBEDDED / "notebooks" / NOTEBOOK
    source = own if own.exists() and is_changed(own) and is_plain else ours
    papermill.execute_notebook(source, copy, parameters, kernel_name="python3", prepare_only=True)
    if filecmp.cmp(source, ours, shallow=False):
        _start_on_opening(copy)
    return [
        sys.executable,
        "-m",
        "jupyterlab",
        f"--ServerApp.root_dir={review.workspace.resolve()}",
        str(copy),
    ]
