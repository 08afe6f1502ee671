from collections.abc import Callable
from functools import wraps
from typing import Any

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver.exceptions import ToolError

from .books import Problem, Record
from .claims import Claims
from .policy import Policy
from .staff import Person, Staff
from .wallet import Wallet


def assistant(staff: Staff, policy: Policy, claims: Claims, wallet: Wallet) -> MCPServer:
    settings = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
    mcp = MCPServer("expenses", token_verifier=staff, auth=settings)

    def me() -> Person:
        return staff.person(get_access_token().client_id)

    def served(tool: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(tool)
        async def call(**arguments: Any) -> Any:
            try:
                policy.admit(me(), tool.__name__)
                return await tool(**arguments)
            except Problem as problem:
                raise ToolError(str(problem)) from problem

        return call

    @mcp.tool(description="Show one claim.")
    @served
    async def show_claim(claim_id: int) -> Record:
        return claims.fetch(me(), "read", claim_id)

    @mcp.tool(description="List the claims that a person filed.")
    @served
    async def find_claims(claimant: str) -> list[Record]:
        return claims.matching(me(), claimant=claimant)

    @mcp.tool(description="Screen a claim for likely duplicates.")
    @served
    async def review_claim(claim_id: int) -> Record:
        return await claims.review(me(), claim_id)

    @mcp.tool(description="Approve several pending claims, all of them or none.")
    @served
    async def approve_claims(claim_ids: list[int]) -> list[Record]:
        return claims.approve_batch(me(), claim_ids)

    @mcp.tool(description="Pay out an approved claim.")
    @served
    async def pay_claim(claim_id: int) -> Record:
        return claims.pay(claim_id)

    @mcp.tool(description="Withdraw a pending claim, which deletes it.")
    @served
    async def withdraw_claim(claim_id: int) -> Record:
        return claims.discard(claims.fetch(me(), "withdraw", claim_id))

    @mcp.tool(description="Itemize and add up the claims against a cost centre.")
    @served
    async def spend_report(centre: str) -> Record:
        return claims.report(me(), centre)

    @mcp.tool(description="Set the bank details (iban, bic) that claims are paid to.")
    @served
    async def set_payout_account(details: dict[str, str]) -> Record:
        bank = {field: details.get(field, "") for field in ("iban", "bic")}
        return staff.save_account({"login": me().login, **bank})

    @mcp.tool(description="Show a corporate card with its charges.")
    @served
    async def card_statement(card_id: int) -> Record:
        return wallet.statement(me(), card_id)

    @mcp.tool(description="Freeze a corporate card.")
    @served
    async def freeze_card(card_id: int) -> Record:
        return wallet.update(me(), card_id, frozen=True)

    return mcp
