"""The strict reader of JSONL slices."""

import os

from sota_bench.core.records import numbered_entries
from sota_bench.core.rows import BenchEntry
from sota_bench.storage.files import StrPath, json_lines, reading


def load_dataset(path: StrPath) -> list[BenchEntry]:
    """Read a JSONL slice of whole rows, in file order. `load_slice` also takes tables.

    Args:
        path: The file, or a registered slice's name.

    Returns:
        The rows. An error starts with its line's number.

    Example:
        >>> len(load_dataset("decode_v1"))
        40
    """
    if not os.path.exists(path):
        from sota_bench.storage.registry import slice_at

        path = slice_at(path) or path
    with reading(path) as file:
        return numbered_entries(json_lines(file))
