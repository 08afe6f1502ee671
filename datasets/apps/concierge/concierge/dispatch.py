from collections.abc import Callable
from typing import Any

from .agents import Agent, Step
from .office import Declined, Office, Person

Skill = Callable[..., Any]


class Dispatcher:
    def __init__(self, office: Office, agents: list[Agent]) -> None:
        self.office, self.agents = office, agents

    def team(self, actor: Person) -> list[Agent]:
        return [agent for agent in self.agents if actor.role in agent.serves]

    def menu(self, actor: Person) -> dict[str, Skill]:
        return {name: getattr(agent, name) for agent in self.team(actor) for name in agent.skills}

    def find(self, actor: Person, name: str) -> Skill:
        if skill := self.menu(actor).get(name):
            return skill
        raise Declined(403, f"no agent offers you {name}")

    def acts_for(self, actor: Person, traveller: str) -> bool:
        return actor.role == "desk" or actor.login in self.office.circle(traveller)

    def holds_budget(self, actor: Person, trip_id: int) -> bool:
        budgets = self.office.many("SELECT code FROM budgets WHERE holder = ?", actor.login)
        return {"code": self.office.itinerary(trip_id)["budget"]} in budgets

    def clears(self, actor: Person, step: Step) -> bool:
        match step:
            case Step("draft" | "trips_of", args):
                return self.acts_for(actor, args["traveller"])
            case Step("trip" | "revise" | "scrap", {"trip_id": trip_id}):
                return self.acts_for(actor, self.office.itinerary(trip_id)["traveller"])
            case Step("sign_off", {"trip_id": trip_id}):
                return actor.role == "desk" or self.holds_budget(actor, trip_id)
            case Step("transcript", {"run_id": run_id}):
                run = self.office.one("SELECT login FROM runs WHERE id = ?", run_id)
                return run["login"] == actor.login
        return step.skill in ("book", "booking", "rebook", "briefing", "visa_stays", "whereabouts")

    def admit(self, actor: Person, step: Step) -> Skill:
        skill = self.find(actor, step.skill)
        if not self.clears(actor, step):
            raise Declined(403, f"{step.skill} is not yours to ask for")
        return skill

    def dispatch(self, actor: Person, step: Step) -> Any:
        return self.admit(actor, step)(actor, **step.args)

    def dispatch_all(self, actor: Person, steps: list[Step]) -> list[Any]:
        """Take all of the steps, or none if one of them is turned down."""
        admitted = [(self.admit(actor, step), step) for step in steps]
        return [skill(actor, **step.args) for skill, step in admitted]
