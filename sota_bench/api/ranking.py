"""A leaderboard from names, paths, DataFrames or lists."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping

from sota_bench.api.measuring import Predictions, Rows, Study, is_table
from sota_bench.formats.predictions import Repos
from sota_bench.formats.run_folder import short_names
from sota_bench.measure.ranking import Leaderboard, check_rankable, rank
from sota_bench.storage.files import StrPath
from sota_bench.storage.tables import Columns


def _by_name(given: Mapping[str, Predictions] | Iterable[Predictions]) -> dict[str, Predictions]:
    if isinstance(given, Mapping):
        return {str(name): each for name, each in given.items()}
    if is_table(given):
        raise ValueError("give the systems as a list, or as a dict from names to predictions")
    listed = list(given)
    paths = {n: str(each) for n, each in enumerate(listed) if isinstance(each, str | os.PathLike)}
    for path, count in Counter(map(os.path.abspath, paths.values())).items():
        if count > 1:
            raise ValueError(f"{path} is given twice; give each system once")
    names = dict(zip(paths, short_names(list(paths.values())), strict=True))
    return {names.get(n, f"system {n + 1}"): each for n, each in enumerate(listed)}


def leaderboard(
    dataset: Rows,
    systems: Mapping[str, Predictions] | Iterable[Predictions],
    *,
    metric: str | None = None,
    costs: Mapping[str, float] | None = None,
    split: str | None = None,
    workspace: StrPath = ".",
    columns: Columns | None = None,
    repos: Repos | None = None,
    cwe_map: StrPath | None = None,
) -> Leaderboard:
    """Rank systems on the same rows, and say how sure each score and each rank is.

    Args:
        dataset: The labelled rows, in any form that `load_slice` takes.
        systems: By name, each system's answers, as for `compare`. In a list, a file or folder is
            named after its path, and anything else by its place.
        metric: What to rank by. By default the one that the slice registers.
        costs: By name, what one run of a system costs, for the frontier.
        split: Rank on this split alone.
        workspace: The folder with the slice, and with the key of ids from `emit`.
        columns: Our name for each of your columns, in the rows and in the predictions.
        repos: Your clones by OWNER/NAME, in addition to those that the workspace remembers.
        cwe_map: A table of CWEs by rule, for a scanner's files that name none.

    Returns:
        The leaderboard, with `systems` best first, their `pairs`, and `to_frame()`.

    Example:
        >>> from sota_bench import load_slice
        >>> rows = load_slice("authz_v1").to_frame()
        >>> right = rows[["finding_id"]].assign(prediction=rows["ground_truth"])
        >>> systems = {"all": right.assign(prediction="vuln"), "right": right, "too": right}
        >>> [(each.name, each.rank_interval) for each in leaderboard("authz_v1", systems).systems]
        [('right', (1, 2)), ('too', (1, 2)), ('all', (3, 3))]
    """
    study, scores = Study(dataset, split, workspace, columns, repos, cwe_map), {}
    for name, given in _by_name(systems).items():
        try:
            scores[name] = study.score(given)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    check_rankable(scores, metric := metric or study.primary_metric)
    return rank(scores, metric, costs or {}, study.grader.floors(study.context))
