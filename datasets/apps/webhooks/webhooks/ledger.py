from .events import Event


class Ledger:
    def __init__(self) -> None:
        self.balances: dict[str, int] = {}

    def book(self, events: list[Event]) -> None:
        for account, amount in events:
            self.balances[account] = self.balances.get(account, 0) + amount
