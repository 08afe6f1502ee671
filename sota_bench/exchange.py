"""Blind targets for a detector that runs elsewhere."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

from sota_bench.core.targets import Target, require_inputs
from sota_bench.core.units import of_split, scored_rows
from sota_bench.formats import read_slice
from sota_bench.formats.exchange_key import key_of
from sota_bench.formats.slices import open_slice, refuse_only_drafts, split_task
from sota_bench.grading import has_pairs
from sota_bench.slices.blinding import blind
from sota_bench.slices.halves import half_of
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import find_slice
from sota_bench.storage.tables import Columns, Table, using_columns

_BOTH_TWINS = (
    "a system that sees all these targets can match twins, and so get 50% of the pairs with no "
    "skill. To keep twins apart, run it afresh on each of --half 1 and --half 2"
)


def emit(
    dataset: Table,
    *,
    split: str | None = None,
    workspace: StrPath = ".",
    columns: Columns | None = None,
    half: int | None = None,
) -> list[Target]:
    """A slice's targets. Their ids and order come from the workspace's private key.

    Args:
        dataset: A registered slice, a file of rows, or a DataFrame.
        split: Only the rows of this split.
        workspace: The folder with the key, which is made at first use.
        columns: Our name for each of yours, such as `{"func": "code", "target": "label"}`.
        half: 1 or 2, for only that half. Neither holds both twins of a pair, so a system that
            remembers nothing from one half to the next cannot compare them.

    Returns:
        The targets, for a system that runs elsewhere.

    Example:
        >>> len(emit("decode_v1"))
        40
    """
    with using_columns(columns):
        if isinstance(dataset, str | os.PathLike) and not split_task(dataset)[1]:
            # The stored rows, which need nothing to be prepared.
            everything = read_slice(find_slice(dataset, Path(workspace)).path)
        else:
            everything = open_slice(dataset, Path(workspace))
    refuse_only_drafts(everything)
    require_inputs(scored_rows(everything))
    rows, key = scored_rows(of_split(everything, split)), key_of(Path(workspace))
    targets = blind(everything)
    if half is None and has_pairs(rows):
        warnings.warn(_BOTH_TWINS, stacklevel=2)
    ids = {row.finding_id: key.id_for(targets[row.finding_id].target_id) for row in rows}
    keyed = {keyed: replace(targets[name], target_id=keyed) for name, keyed in ids.items()}
    return [keyed[name] for name in sorted(keyed if half is None else half_of(rows, ids, half))]
