"""A new workspace."""

import shutil
from importlib.resources import files
from pathlib import Path

from sota_bench.storage.files import StrPath
from sota_bench.storage.layout import EMBEDDED, ignore_runs


def init_workspace(folder: StrPath) -> list[Path]:
    """Add the notebooks and a commented release file. Gives the new files; others are kept.

    Args:
        folder: The workspace, which is made if need be.

    Returns:
        The files that were written.

    Example:
        >>> init_workspace("mine")[0].name
        'release.toml'
    """
    wanted = {Path(folder, "release.toml"): Path(str(files(__package__) / "template.toml"))}
    for notebook in sorted((EMBEDDED / "notebooks").glob("*.ipynb")):
        wanted[Path(folder, "notebooks", notebook.name)] = notebook
    Path(folder, "notebooks").mkdir(parents=True, exist_ok=True)
    ignore_runs(Path(folder))
    return [shutil.copyfile(old, new) for new, old in wanted.items() if not new.exists()]
