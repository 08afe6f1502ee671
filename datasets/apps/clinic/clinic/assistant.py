from dataclasses import dataclass

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings

from . import care
from .query import Database, Record, Viewer, sign_in


@dataclass
class Verifier:
    db: Database

    async def verify_token(self, token: str) -> AccessToken | None:
        viewer = sign_in(self.db, token)
        return viewer and AccessToken(token=token, client_id=str(viewer.id), scopes=[viewer.role])


def assistant(db: Database) -> MCPServer:
    settings = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
    mcp = MCPServer("clinic", token_verifier=Verifier(db), auth=settings)

    def me() -> Viewer:
        bearer = get_access_token()
        return Viewer(db, int(bearer.client_id), bearer.scopes[0])

    @mcp.tool(description="Replace the allergies on a chart, found by patient id or MRN.")
    async def update_allergies(chart: str, allergies: str) -> Record:
        return care.set_allergies(me(), chart, allergies)

    @mcp.tool(description="Show a chart the way its patient sees it in the portal.")
    async def preview_portal(patient_id: int) -> Record:
        return care.patient_view(me(), patient_id)

    @mcp.tool(description="List who looks after a patient.")
    async def list_care_team(patient_id: int) -> Record:
        return {"team": care.team(me(), patient_id)}

    @mcp.tool(description="Read the newest revision of a note.")
    async def read_note(note_id: int) -> Record:
        return care.latest_note(me(), note_id)

    @mcp.tool(description="List results that wait to be released, optionally of some assays only.")
    async def review_queue(assay_ids: list[int] | None = None) -> Record:
        return {"results": care.unreleased(me(), assay_ids)}

    @mcp.tool(description="Remove a result that was filed in error.")
    async def withdraw_result(result_id: int) -> Record:
        return care.withdraw(me(), result_id)

    @mcp.tool(description="List a patient's appointments.")
    async def list_appointments(patient_id: int) -> Record:
        return {"appointments": care.diary(me(), patient_id)}

    @mcp.tool(description="Cancel an appointment.")
    async def cancel_appointment(appointment_id: int) -> Record:
        return care.cancel(me(), appointment_id)

    @mcp.resource("clinic://charts/{ref}", mime_type="application/json")
    async def chart_sheet(ref: str) -> Record:
        return care.chart(me(), ref)

    @mcp.resource("clinic://results/{result_id}", mime_type="application/json")
    async def lab_report(result_id: int) -> Record:
        return care.report(me(), result_id)

    @mcp.resource("clinic://assays/{assay_id}", mime_type="application/json")
    async def assay_leaflet(assay_id: int) -> Record:
        return care.assay(me(), assay_id)

    return mcp
