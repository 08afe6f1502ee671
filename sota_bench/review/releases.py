"""The reviews of a release's slices."""

from collections.abc import Mapping
from pathlib import Path

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.release import open_release
from sota_bench.release.file import located, read_release
from sota_bench.review.review import Review
from sota_bench.review.unmatched import UnmatchedReview
from sota_bench.runs.modules import importing_from
from sota_bench.storage.files import StrPath
from sota_bench.storage.tables import Columns, using_columns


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
    """A review for each of a release's slices, or for `dataset` alone.

    Args:
        release_file: With None the embedded default is opened, and with "" no release at all.
        dataset: One slice.
        call: Whether to call systems for what their journals lack.
        workspace: Where runs and reviews are kept. By default the release file's folder.
        repos: Your clones by OWNER/NAME, from which code and fixes are shown.
        unmatched: Review the release's findings that match no known flaw, and not the rows.
        columns: Our name for each of your columns. It adds to those of the release file.

    Returns:
        The reviews, in the release's order.
    """
    if release_file == "":
        if unmatched:
            raise ValueError("unmatched findings come from a release's runs; name its file")
        return [Review(dataset or "", workspace or ".", repos=repos, columns=columns)]
    with using_columns(columns):
        if unmatched and dataset and not call:  # a slice of drafts has runs, but no release yet
            path, folder = located(release_file, workspace)
            with importing_from(folder):
                return [UnmatchedReview(dataset, folder, read_release(path, repos=repos))]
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
    with importing_from(review.workspace), using_columns(review._columns):
        settings = read_release(Path(release_file), repos=review._clones.mapped)
        return UnmatchedReview(review._disk.path, review.workspace, settings, review.pending())
