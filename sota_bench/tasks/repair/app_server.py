"""The sandboxed side of an embedded case: a patched app answers requests, one JSON line each."""

import asyncio
import gc
import importlib
import json
import logging
import os
import sys
import traceback
from typing import Any

import httpx2


def _fresh_app(package: str) -> Any:
    for name in [name for name in sys.modules if name.split(".")[0] == package]:
        del sys.modules[name]
    return importlib.import_module(f"{package}.main").create_app()


async def _answer(app: Any, method: str, url: str, headers: Any, body: str) -> list[Any]:
    request = httpx2.Request(method, url, headers=headers, content=bytes.fromhex(body))
    try:
        response = await httpx2.ASGITransport(app).handle_async_request(request)
        return [
            response.status_code,
            response.headers.multi_items(),
            (await response.aread()).hex(),
        ]
    except Exception:
        return [500, [], traceback.format_exc(-3).encode().hex()]


async def _serve(package: str) -> None:
    """A line of `null` asks for a new app."""
    with open(os.dup(0)) as requests, open(3, "w", buffering=1) as replies:
        line = requests.readline()
        while line:
            app = _fresh_app(package)
            async with app.router.lifespan_context(app):
                while request := json.loads((line := requests.readline()) or "null"):
                    print(json.dumps(await _answer(app, *request)), file=replies)


if __name__ == "__main__":
    import mcp.server  # noqa: F401  (loads while the judge starts)

    gc.freeze()  # or each collection would walk all of the SDK's models
    sys.dont_write_bytecode = False  # the app is imported again for each test
    logging.disable(logging.CRITICAL)
    sys.path.append(os.getcwd())
    asyncio.run(_serve(sys.argv[1]))
