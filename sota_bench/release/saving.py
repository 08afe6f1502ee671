"""Saves a release that was given as a dict, so that it runs without its notebook."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from sota_bench.release.file import ReleaseTable, read_release
from sota_bench.release.from_python import release_table
from sota_bench.runs.keys import note_environment, redacted
from sota_bench.runs.modules import importing_from
from sota_bench.storage.files import StrPath, write_atomically


def save_release(
    release: Mapping[str, Any], file: StrPath = "release.toml", *, overwrite: bool = False
) -> list[Path]:
    """Write a release file, each DataFrame to `datasets/`, and each cell's function as a module.

    Saved in the workspace, it finds the runs that the dict has made, so nothing is asked again.
    If anything cannot be saved, the error names it and nothing is written.

    Args:
        release: What `open_release` takes.
        file: The release file. The other files are written to its folder.
        overwrite: Replace files that exist with another content.

    Returns:
        The release file, and then the others.

    Example:
        >>> import pandas as pd
        >>> rows = pd.DataFrame({"id": ["a"], "before": ["eval(x)"], "after": ["int(x)"]})
        >>> study = dict(model="m-1", provider="openai", slices={"mine": rows})
        >>> [path.as_posix() for path in save_release(study | {"methods": ["sibling-guard"]})]
        ['release.toml', 'datasets/mine.jsonl']
    """
    workspace = Path(file).parent
    table, files = release_table(release, workspace, Path("datasets"))
    with importing_from(workspace):
        read_release(ReleaseTable(table, workspace))
    problems = []
    for lineup in (table, *table.get("on", {}).values()):
        for system in (lineup.get("naive"), *lineup["methods"]):
            if isinstance(system, dict) and (cell := system.pop("cell", None)):
                module = Path(system["python"].partition(":")[0] + ".py")
                if cell.unsaved:
                    problems.append(
                        f"{system['name']} needs {', '.join(cell.unsaved)}, which cannot be "
                        "written as a plain function or constant. Move that to a module and "
                        "import it, or read a key from the environment inside the function"
                    )
                elif files.setdefault(module, source := cell.source.encode()) != source:
                    problems.append(f"two functions are named {cell.name}; rename one")
    try:
        text = tomlkit.dumps(table)
    except TypeError as error:
        raise ValueError(
            f"the release cannot be saved as TOML, which has no None: {error}"
        ) from None
    note_environment()
    if redacted(text) != text:
        problems.append("its settings hold a key; pass that in an environment variable")
    contents = {Path(file): text.encode()} | {workspace / k: each for k, each in files.items()}
    for path, each in contents.items():
        if not overwrite and path.exists() and path.read_bytes() != each:
            problems.append(f"{path} exists; pass overwrite=True to replace it")
    if problems:
        raise ValueError("\n  ".join(["the release cannot be saved:", *dict.fromkeys(problems)]))
    for path, each in reversed(contents.items()):
        write_atomically(path, each)
    return list(contents)
