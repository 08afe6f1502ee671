from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.mcpserver import Context

from . import commands
from .state import Hub, Record, fetch


def acting(ctx: Context) -> tuple[Hub, str]:
    return ctx.request_context.lifespan_context, get_access_token().client_id


async def service_report(ctx: Context, home_id: str) -> Record:
    """Give a home's address and the state of its doors."""
    return commands.report(*acting(ctx), home_id)


async def show_lock(ctx: Context, lock_id: str) -> Record:
    """Give a lock's state and keypad code."""
    return commands.lock(*acting(ctx), lock_id)


async def turn_lock(ctx: Context, lock_id: str, bolt: commands.Bolt) -> None:
    """Lock or unlock a door."""
    commands.turn(*acting(ctx), lock_id, bolt)


async def remove_lock(ctx: Context, lock_id: str) -> None:
    """Take a lock off the hub for good."""
    commands.unpair(*acting(ctx), lock_id)


async def show_pass(ctx: Context, pass_id: str) -> Record:
    """Give a guest pass with its door code."""
    return fetch(ctx.request_context.lifespan_context, "pass", pass_id)


async def passes_held(ctx: Context, guest: str = "") -> list[Record]:
    """List a guest's current passes."""
    return commands.wallet(*acting(ctx), guest)


async def watch_clips(ctx: Context, camera_id: str) -> list[str]:
    """Give what a camera has recorded."""
    return commands.clips(*acting(ctx), camera_id)


async def run_scene(ctx: Context, scene_id: str) -> None:
    """Carry out a scene's steps."""
    commands.play(*acting(ctx), scene_id)


LOCK_TOOLS = (show_lock, turn_lock, remove_lock, show_pass, passes_held)
TOOLS = (*LOCK_TOOLS, watch_clips, run_scene, service_report)
