"""Executing a release's notebooks with papermill."""

import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode
from tqdm.auto import tqdm

from sota_bench.core.digests import slug
from sota_bench.release.handover import MEASURED
from sota_bench.release.results import Release
from sota_bench.storage.files import StrPath
from sota_bench.storage.notebooks import is_changed
from sota_bench.storage.registry import EMBEDDED
from sota_bench.tasks.audit.task import AuditTask
from sota_bench.tasks.drift.task import DriftTask
from sota_bench.tasks.repair.task import RepairTask
from sota_bench.tasks.verdict.task import VerdictTask
from sota_bench.workbench.decision import is_own_audit, replaces_summary
from sota_bench.workbench.layout import Executed, appendix_of

_LABELING = EMBEDDED / "notebooks" / "05_labeling.ipynb"
_LEADERBOARD = EMBEDDED / "notebooks" / "09_leaderboard.ipynb"
_SUMMARY = EMBEDDED / "notebooks" / "00_summary.ipynb"
_DECISION = "08_repositories.ipynb"
#: The notebooks that run only for some tasks. All others run for every task.
_TASKS_OF: dict[str, tuple[type, ...]] = {
    "02_calibration.ipynb": (VerdictTask, AuditTask),
    "04_audit.ipynb": (VerdictTask,),
    "05_labeling.ipynb": (VerdictTask, AuditTask),
    "06_repair.ipynb": (RepairTask,),
    "07_drift.ipynb": (DriftTask,),
    _DECISION: (AuditTask,),
}
_START = (
    "import gc; gc.set_threshold(100_000);"  # as in our commands
    # Altair imports jsonschema, which spends over a second on this optional checker of URLs.
    "import sys; sys.modules['rfc3987_syntax'] = None;"
    # The slowest imports of our notebooks, while the release is still being measured.
    "import altair, sota_bench.workbench.show, sklearn.linear_model;"
    # Or it would check each part of a chart against the whole schema.
    "altair.utils.schemapi.disable_debug_mode()"
)


class _Connection(AsyncKernelClient):
    """It stays open from one notebook to the next, since opening it takes a fifth of a second."""

    _is_open = False

    def start_channels(self, *args: Any, **options: Any) -> None:
        if not self._is_open:
            super().start_channels(*args, **options)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        if not self._is_open:
            await super().wait_for_ready(timeout)
            self._is_open = True


class _Kernel(KernelManager):
    """Our own interpreter, whatever kernel a notebook was saved with or is installed as python3."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        options = [f"--IPKernelApp.exec_lines={_START}", "--log-level=CRITICAL"]
        return KernelSpec(argv=[*launch, *options], language="python")

    def client(self, **options: Any) -> Any:
        return self.connection

    @cached_property
    def connection(self) -> _Connection:
        connection = _Connection(parent=self, connection_file=self.connection_file)
        connection.load_connection_file()
        return connection


def _failure(notebook: Path, source: str, name: str, value: str) -> ValueError:
    cell = source.strip().partition("\n")[0]
    return ValueError(f"{notebook} failed in the cell that starts `{cell}`: {name}: {value}")


def _execute(notebook: Path, kernel: _Kernel, parameters: dict[str, Any]) -> NotebookNode:
    import papermill

    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        # papermill's own reading, writing and `cwd` change the folder of the whole process.
        executed: NotebookNode = papermill.execute_notebook(
            nbformat.read(notebook, as_version=4),
            None,
            parameters,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            km=kernel,
        )
    except papermill.PapermillExecutionError as error:
        raise _failure(notebook, error.source, error.ename, error.evalue) from None
    except Exception as error:
        raise ValueError(f"{notebook} could not be run: {error}") from None
    # papermill takes sys.exit() for a good end, though the cells after it never ran.
    for cell in executed.cells:
        for output in cell.get("outputs", ()):
            if output.get("ename") == "SystemExit":
                raise _failure(notebook, cell.source, output.ename, output.evalue)
    executed.metadata.papermill.input_path = notebook.name
    return executed


@dataclass(frozen=True)
class Rendering:
    """Where the executed notebooks go. `home` is the workspace, as seen from their last place."""

    file: StrPath | None
    folder: Path
    home: Path

    def run(self, notebook: Path, kernel: _Kernel, name: str | None, copy: str) -> Executed:
        file = self.file and Path(self.file).as_posix()
        parameters: dict[str, Any] = {"release_file": file, "call_systems": False}
        parameters |= {"slice_name": name} if name else {}
        executed = _execute(notebook, kernel, parameters | {"workspace": "."})
        # So that the copy runs again where it lies.
        parameters["release_file"] = file and (self.home / file).as_posix()
        parameters["workspace"] = self.home.as_posix()
        for cell in executed.cells:
            if "injected-parameters" in cell.metadata.get("tags", ()):
                cell.source = "\n".join(f"{key} = {value!r}" for key, value in parameters.items())
        nbformat.write(executed, self.folder / copy)
        return Executed(executed, name)


def _numbered(workspace: Path) -> list[Path]:
    """Ours, unless the workspace has a changed one of the same name."""
    ours, theirs = ((root / "notebooks").glob("[0-9]*.ipynb") for root in (EMBEDDED, workspace))
    found = {notebook.name: notebook for notebook in (*ours, *filter(is_changed, theirs))}
    return [found[name] for name in sorted(found)]


def _slices_for(notebook: Path, release: Release) -> Sequence[str | None]:
    """Those that it is about, if it takes a `slice_name`. Else None, for one run."""
    if notebook == _LABELING and not (release.workspace / "reviews").exists():
        return []  # it would read every slice again, and show nothing
    names = [
        name
        for name in dict.fromkeys([release.primary[0], *release.slices])
        if isinstance(release.slices[name].selection.task, _TASKS_OF.get(notebook.name, object))
    ]
    if notebook == _LEADERBOARD:  # it has nothing to say of two systems
        names = [name for name in names if release.slices[name].is_ranked]
    cells = nbformat.read(notebook, as_version=4).cells
    given = (cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ()))
    return names if re.search(r"(?m)^slice_name\b", "\n".join(given)) else [None] * bool(names)


def _placed(executed: Executed, notebook: Path, release: Release) -> Executed:
    """The report on a user's own audit opens with the page for choosing a system."""
    if not is_own_audit(release):
        return executed
    if notebook == _SUMMARY and replaces_summary(release):
        return appendix_of(executed)
    return executed._replace(
        opens=(notebook.name, executed.slice) == (_DECISION, release.primary[0])
    )


class Kernels:
    """Our notebooks share a kernel, which starts at once. Each of the user's gets its own."""

    def __init__(self, workspace: Path, folder: Path, stack: ExitStack) -> None:
        self._workspace, self._folder, self._stack = workspace, folder, stack
        #: Where the kernels find the release, so that it is graded only once.
        self.measured = folder / "answers.parquet"
        self._shared = self._started("shared")

    def _started(self, name: str) -> tuple[_Kernel, Executor]:
        """A kernel, and the queue of its notebooks."""
        # Sockets in a folder of our own cannot be taken by another kernel, as ports can.
        sockets = {"transport": "ipc", "ip": str(self._folder / name)} if os.name == "posix" else {}
        kernel = _Kernel(connection_file=str(self._folder / f"{name}.json"), **sockets)
        kernel.start_kernel(
            cwd=str(self._workspace), env=os.environ | {MEASURED: str(self.measured)}
        )
        self._stack.callback(kernel.shutdown_kernel, now=True)
        self._stack.callback(kernel.connection.stop_channels)
        self._stack.callback((in_turn := ThreadPoolExecutor(1)).shutdown, cancel_futures=True)
        return kernel, in_turn

    def start_all(self, release: Release, rendering: Rendering) -> list[Future[Executed]]:
        rendering.folder.mkdir(parents=True)
        running = []

        def run(notebook: Path, kernel: _Kernel, name: str | None, copy: str) -> Executed:
            return _placed(rendering.run(notebook, kernel, name, copy), notebook, release)

        for number, notebook in enumerate(_numbered(release.workspace)):
            if not (names := _slices_for(notebook, release)):
                continue
            is_ours = notebook.parent == EMBEDDED / "notebooks"
            kernel, in_turn = self._shared if is_ours else self._started(str(number))
            for name in names:
                suffix = f"--{slug(name)}" if name and name != names[0] else ""
                copy = f"{notebook.stem}{suffix}.ipynb"
                running.append(in_turn.submit(run, notebook, kernel, name, copy))
        return running


@contextmanager
def kernels_for(workspace: Path) -> Iterator[Kernels]:
    with TemporaryDirectory() as folder, ExitStack() as stack:
        yield Kernels(workspace, Path(folder), stack)


def finished(running: list[Future[Executed]]) -> list[Executed]:
    shown = tqdm(running, desc="Rendering", unit="notebook", disable=None, leave=False)
    return [future.result() for future in shown]
