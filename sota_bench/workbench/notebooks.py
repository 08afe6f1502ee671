"""Executing a release's notebooks with papermill."""

import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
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
from sota_bench.storage.files import write_atomically
from sota_bench.storage.notebooks import is_changed
from sota_bench.storage.registry import EMBEDDED
from sota_bench.tasks.audit.task import AuditTask
from sota_bench.tasks.drift.task import DriftTask
from sota_bench.tasks.repair.task import RepairTask
from sota_bench.tasks.verdict.task import VerdictTask
from sota_bench.workbench.decision import is_own_audit, replaces_summary
from sota_bench.workbench.layout import Executed, tags_of

_OURS = EMBEDDED / "notebooks"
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
        options.append("--HistoryManager.hist_file=:memory:")  # not among the user's own commands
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


def _numbered(workspace: Path) -> list[Path]:
    """Ours, unless the workspace has a changed one of the same name."""
    ours, theirs = ((root / "notebooks").glob("[0-9]*.ipynb") for root in (EMBEDDED, workspace))
    found = {notebook.name: notebook for notebook in (*ours, *filter(is_changed, theirs))}
    return [found[name] for name in sorted(found)]


def _slices_for(notebook: Path, release: Release) -> Sequence[str | None]:
    """The slices to run it on. If it takes no `slice_name`, it runs once, with None."""
    if notebook == _OURS / "05_labeling.ipynb" and not (release.workspace / "reviews").exists():
        return []  # it would read every slice again, and show nothing
    names = [
        name
        for name in dict.fromkeys([release.primary[0], *release.slices])
        if isinstance(release.slices[name].selection.task, _TASKS_OF.get(notebook.name, object))
    ]
    if notebook == _OURS / "09_leaderboard.ipynb":  # it has nothing to say of two systems
        names = [name for name in names if release.slices[name].is_ranked]
    cells = nbformat.read(notebook, as_version=4).cells
    given = (cell.source for cell in cells if "parameters" in tags_of(cell))
    return names if re.search(r"(?m)^slice_name\b", "\n".join(given)) else [None] * bool(names)


def _for_report(executed: Executed, notebook: Path, release: Release) -> Executed:
    """The report on a user's own audit opens with the page for choosing a system."""
    if notebook == _OURS / "00_summary.ipynb" and replaces_summary(release):
        return Executed([cell for cell in executed.cells if "appendix" in tags_of(cell)])
    is_page = (notebook.name, executed.slice) == (_DECISION, release.primary[0])
    return executed._replace(opens=is_page and is_own_audit(release))


def _parameters(file: str | None, workspace: Path, name: str | None) -> dict[str, Any]:
    """A notebook's parameters. `file` is the release file's path within the workspace."""
    file = file and (workspace / file).as_posix()
    given = {"release_file": file, "call_systems": False, "workspace": workspace.as_posix()}
    return given | {"slice_name": name} if name else given


class Runner:
    """Runs a report's notebooks in kernels, which `stack` shuts down.

    Our notebooks share a kernel, which starts at once. Each of the user's gets its own.
    """

    def __init__(self, workspace: Path, stack: ExitStack) -> None:
        self._workspace, self._stack = workspace, stack
        self._folder = Path(stack.enter_context(TemporaryDirectory()))
        #: Where the kernels find the release, so that it is graded only once.
        self.measured = self._folder / "answers.parquet"
        self._shared = self._kernel("shared")
        self._running: list[tuple[Path, str | None, str, Future[NotebookNode]]] = []

    def _kernel(self, name: str) -> tuple[_Kernel, Executor]:
        """A new kernel, and the queue of its notebooks."""
        # Sockets in a folder of our own cannot be taken by another kernel, as ports can.
        sockets = {"transport": "ipc", "ip": str(self._folder / name)} if os.name == "posix" else {}
        kernel = _Kernel(connection_file=str(self._folder / f"{name}.json"), **sockets)
        environment = os.environ | {MEASURED: str(self.measured)}
        kernel.start_kernel(cwd=str(self._workspace), env=environment)
        self._stack.callback(kernel.shutdown_kernel, now=True)
        self._stack.callback(kernel.connection.stop_channels)
        self._stack.callback((queue := ThreadPoolExecutor(1)).shutdown, cancel_futures=True)
        return kernel, queue

    def start(self, release: Release, file: str | None) -> None:
        """Start all notebooks in the background."""
        for number, notebook in enumerate(_numbered(release.workspace)):
            if not (names := _slices_for(notebook, release)):
                continue
            kernel, queue = self._shared if notebook.parent == _OURS else self._kernel(str(number))
            for name in names:
                suffix = f"--{slug(name)}" if name and name != names[0] else ""
                future = queue.submit(_execute, notebook, kernel, _parameters(file, Path(), name))
                self._running.append((notebook, name, f"{notebook.stem}{suffix}.ipynb", future))

    def finish(
        self, release: Release, file: str | None, folder: Path, home: Path
    ) -> Iterator[Executed]:
        """Wait for each notebook, and save a copy in `folder`.

        `home` is the path from a copy's final folder to the workspace, so that it runs again there.
        """
        progress = tqdm(self._running, desc="Rendering", unit="notebook", disable=None, leave=False)
        for notebook, name, copy, future in progress:
            lines = [f"{key} = {value!r}" for key, value in _parameters(file, home, name).items()]
            for cell in (executed := future.result()).cells:
                if "injected-parameters" in tags_of(cell):
                    cell.source = "\n".join(lines)
            write_atomically(folder / copy, nbformat.writes(executed) + "\n")
            yield _for_report(Executed(executed.cells, name), notebook, release)
