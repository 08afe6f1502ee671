from collections.abc import Callable
from typing import Any

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.context import CallNext, ServerRequestContext
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from . import commands
from .service import Service


def me() -> str:
    return get_access_token().client_id


def send(ctx: Context, action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(ctx.request_context.lifespan_context, *arguments)
    except (PermissionError, LookupError) as problem:
        raise ToolError(str(problem)) from problem


async def answer_key(ctx: Context, assignment: int) -> dict[str, Any]:
    return send(ctx, Service.handle, commands.ReadAnswerKey(me(), assignment))


async def handed_in(ctx: Context, course: str, author: str = "") -> dict[str, Any]:
    return send(ctx, Service.handle, commands.ListFiles(me(), course, author))


async def read_submission(ctx: Context, submission: int) -> dict[str, Any]:
    return send(ctx, Service.handle, commands.ReadSubmission(me(), submission))


async def mark_submission(ctx: Context, submission: int, mark: int) -> dict[str, Any]:
    return send(ctx, Service.handle, commands.Mark(me(), submission, mark))


async def regrade(ctx: Context, submission: int, mark: int) -> dict[str, Any]:
    return send(ctx, Service.handle, commands.Regrade(me(), submission, mark))


async def delete_submission(ctx: Context, submission: int) -> dict[str, Any]:
    return send(ctx, Service.handle, commands.DeleteSubmission(me(), submission))


async def release_marks(ctx: Context, course: str, assignment: int) -> dict[str, Any]:
    return send(ctx, Service.handle, commands.ReleaseMarks(me(), course, assignment))


async def queue_export(ctx: Context, course: str) -> dict[str, Any]:
    return send(ctx, Service.enqueue, commands.ExportSheet(me(), course))


async def job_result(ctx: Context, job: int) -> dict[str, Any]:
    return send(ctx, Service.collect, me(), job)


TOOLS = {
    answer_key: commands.ReadAnswerKey,
    handed_in: commands.ListFiles,
    read_submission: commands.ReadSubmission,
    mark_submission: commands.Mark,
    regrade: commands.Regrade,
    delete_submission: commands.DeleteSubmission,
    release_marks: commands.ReleaseMarks,
    queue_export: commands.ExportSheet,
    job_result: commands.ExportSheet,
}


async def by_audience(ctx: ServerRequestContext, call_next: CallNext) -> Any:
    reply = await call_next(ctx)
    if ctx.method == "tools/list":
        held = [role for (name, _), role in ctx.lifespan_context.book.roles.items() if name == me()]
        shown = {fn.__name__ for fn, kind in TOOLS.items() if max(held, default=0) >= kind.audience}
        reply["tools"] = [tool for tool in reply["tools"] if tool["name"] in shown]
    return reply
