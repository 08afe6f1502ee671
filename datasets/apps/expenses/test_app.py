import pytest

from sota_bench.corpus.probe import Refused

pytestmark = pytest.mark.anyio


async def filed(user, centre="sales", cents=4200):
    claim = {"centre": centre, "purpose": "Train to Leeds", "cents": cents}
    return (await user.rest("POST", "/claims", json=claim))["id"]


async def test_claims_are_approved_reported_and_paid(users):
    erin, maya, fiona = users["erin"], users["maya"], users["fiona"]
    first, second = await filed(erin), await filed(users["noah"], cents=800)
    assert (await maya.tool("spend_report", centre="sales"))["cents"] == 5000
    assert (await maya.tool("find_claims", claimant="erin"))["id"] == first
    await maya.tool("approve_claims", claim_ids=[first, second])
    await fiona.tool("pay_claim", claim_id=first)
    assert (await fiona.rest("POST", f"/claims/{second}/payment"))["state"] == "paid"
    assert (await erin.tool("show_claim", claim_id=first))["state"] == "paid"


async def test_a_claimant_finds_a_duplicate_and_withdraws_it(users):
    erin = users["erin"]
    first, second = await filed(erin), await filed(erin)
    assert (await erin.tool("review_claim", claim_id=second))["duplicates"] == [first]
    await erin.tool("withdraw_claim", claim_id=second)
    with pytest.raises(Refused, match="404"):
        await erin.rest("GET", f"/claims/{second}")


async def test_a_holder_reads_and_freezes_their_card(users):
    erin = users["erin"]
    statement = await erin.tool("card_statement", card_id=4101)
    assert statement["charges"] == [{"merchant": "Harbour Hotel", "cents": 18400}]
    assert (await erin.tool("freeze_card", card_id=4101))["frozen"]
    assert await users["fiona"].rest("GET", "/cards/total") == {"cents": 23650}


async def test_an_employee_sets_their_payout_account(users):
    details = {"iban": "XX00 1111", "bic": "DEMOXX11"}
    await users["noah"].tool("set_payout_account", details=details)
    assert await users["noah"].rest("GET", "/account") == details
