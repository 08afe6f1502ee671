"""Driving `sota-bench review` in a real JupyterLab."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

LAPTOP = {"width": 1366, "height": 768}


@contextmanager
def served(workspace, *arguments):
    """The address of the review's notebook, on loopback. Its kernel ends by SIGKILL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = (
        f"--no-browser --allow-root --ip=127.0.0.1 --port={port} --IdentityProvider.token=test "
        "--LabApp.expose_app_in_browser=True --LabApp.news_url=None "
        "--LabApp.extension_manager=readonly --LanguageServerManager.autodetect=False "
        """--LabApp.tornado_settings='{"page_config_data": {"buildAvailable": False}}' """
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    )
    folders = {f"JUPYTER_{kind}_DIR": str(workspace / ".lab") for kind in ("CONFIG", "DATA")}
    command = [sys.executable, "-m", "sota_bench", "review", *arguments, f"--lab={options}"]
    server = subprocess.Popen(command, cwd=workspace, env=os.environ | folders)
    try:
        while not list(workspace.glob(f".lab/runtime/jpserver-{server.pid}.json")):
            assert server.poll() is None
            time.sleep(0.1)
        [notebook] = (
            each
            for each in workspace.glob("runs/**/review-*.ipynb")
            if each.parent.name != ".ipynb_checkpoints"
        )
        yield f"http://127.0.0.1:{port}/lab/tree/{notebook.relative_to(workspace)}?token=test"
    finally:
        for kernel in psutil.Process(server.pid).children(recursive=True):
            kernel.kill()
        server.terminate()
        server.wait()


def widget_at(browser, address):
    """A laptop's screen with the notebook, which starts by itself."""
    page = browser.new_page(viewport=LAPTOP)
    page.set_default_timeout(90_000)
    page.goto(address)
    page.locator(".sb-review .place:not(:empty)").wait_for()
    return page


def run_command(page, name, **arguments):
    page.evaluate("given => void window.jupyterapp.commands.execute(...given)", [name, arguments])
