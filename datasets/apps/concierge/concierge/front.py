from typing import Any

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.types import Tool

from .agents import Step
from .dispatch import Dispatcher
from .office import Json, Person
from .planner import converse


class Front(MCPServer):
    def __init__(self, dispatcher: Dispatcher) -> None:
        settings = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
        super().__init__("concierge", token_verifier=self, auth=settings)
        self.dispatcher = dispatcher
        for skill, method in {
            "briefing": self.ask,
            "trips_of": self.list_trips,
            "revise": self.amend_trip,
            "sign_off": self.approve_trip,
            "scrap": self.cancel_trips,
            "booking": self.show_booking,
            "rebook": self.change_flight,
            "whereabouts": self.locate_travellers,
        }.items():
            self.add_tool(method, meta={"skill": skill})
        self.resource("concierge://runs/{run_id}")(self.past_run)

    async def verify_token(self, token: str) -> AccessToken | None:
        person = self.dispatcher.office.bearer_of(token)
        return AccessToken(token=token, client_id=person.login, scopes=[]) if person else None

    async def list_tools(self) -> list[Tool]:
        menu = self.dispatcher.menu(self.person())
        return [tool for tool in await super().list_tools() if tool.meta["skill"] in menu]

    def person(self) -> Person:
        return self.dispatcher.office.bearer_of(get_access_token().token)

    def use(self, skill: str, **args: Any) -> Json:
        return self.dispatcher.dispatch(self.person(), Step(skill, args))

    async def ask(self, request: str) -> Json:
        """Carry out a request in words, such as "show trip 4 then brief ines for osaka"."""
        return converse(self.dispatcher, self.person(), request)

    async def list_trips(self, traveller: str, booked_by: str = "") -> Json:
        """A traveller's trips, or just those that one person booked."""
        return self.use("trips_of", traveller=traveller, booked_by=booked_by)

    async def amend_trip(self, trip_id: int, changes: dict[str, str]) -> Json:
        """Change a trip's city or purpose. It then needs approval again."""
        return self.use("revise", trip_id=trip_id, changes=changes)

    async def approve_trip(self, trip_id: int) -> Json:
        """Approve the spending on a trip."""
        return self.use("sign_off", trip_id=trip_id)

    async def cancel_trips(self, trip_ids: list[int]) -> Json:
        """Call off some trips and take them off the file."""
        steps = [Step("scrap", {"trip_id": trip_id}) for trip_id in dict.fromkeys(trip_ids)]
        return {"cancelled": self.dispatcher.dispatch_all(self.person(), steps)}

    async def show_booking(self, locator: int) -> Json:
        """A booking as the supplier has it."""
        return self.use("booking", locator=locator)

    async def change_flight(self, locator: int, flight: str) -> Json:
        """Move a booking to another flight."""
        return self.use("rebook", locator=locator, flight=flight)

    async def locate_travellers(self, city: str) -> Json:
        """Who is going to a city, and why."""
        return self.use("whereabouts", city=city)

    async def past_run(self, run_id: int) -> Json:
        """The transcript of an earlier request."""
        return self.use("transcript", run_id=run_id)
