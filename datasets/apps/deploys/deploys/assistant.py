from mcp.server import MCPServer
from mcp.server.auth.settings import AuthSettings

from .db import Record
from .oauth import Issuer, current_actor, scope_middleware
from .pipeline import Pipeline
from .projects import Projects


def mcp_server(issuer: Issuer, projects: Projects, pipeline: Pipeline) -> MCPServer:
    auth = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
    mcp = MCPServer("deploys", token_verifier=issuer, auth=auth, middleware=[scope_middleware])

    @mcp.tool()
    async def show_environment(environment_id: int) -> Record:
        """Show an environment's configuration and current release."""
        return projects.view(current_actor(), environment_id)

    @mcp.tool()
    async def release_version(environment_id: int, version: str, requested_by: str = "") -> Record:
        """Release a version to an environment."""
        return projects.release(current_actor(), environment_id, version, requested_by)

    @mcp.tool()
    async def copy_config(source_id: int, target_id: int) -> Record:
        """Replace the target environment's configuration with the source's."""
        return projects.copy_config(current_actor(), source_id, target_id)

    @mcp.tool()
    async def delete_environment(environment_id: int) -> Record:
        """Delete an environment with its builds."""
        return pipeline.tear_down(current_actor(), environment_id)

    @mcp.tool()
    async def search_logs(text: str, started_by: str = "") -> list[Record]:
        """Find build logs that contain a text."""
        return pipeline.search(current_actor(), text, started_by)

    @mcp.resource("deploys://builds/{build_id}/log")
    async def build_log(build_id: int) -> str:
        """The output of one build."""
        return pipeline.log(current_actor(), build_id)

    @mcp.tool()
    async def list_secrets(environment_id: int) -> list[str]:
        """Name an environment's secrets."""
        return pipeline.secret_names(current_actor(), environment_id)

    @mcp.tool()
    async def reveal_secret(environment_id: int, name: str) -> Record:
        """Show the value of a secret."""
        return pipeline.reveal(current_actor(), environment_id, name)

    @mcp.tool()
    async def render_manifest(environment_id: int) -> Record:
        """Render what an environment runs with: version, configuration and secrets."""
        return await pipeline.manifest(current_actor(), environment_id)

    return mcp
