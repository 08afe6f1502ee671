import pytest

pytestmark = pytest.mark.anyio


async def test_colleagues_share_a_contact_until_an_admin_erases_it(users):
    ada, raj, sam = users["ada"], users["raj"], users["sam"]
    contact = (await raj.rest("POST", "/contacts", json={"email": "kim@example.com"}))["id"]
    await sam.tool("annotate_contact", contact_id=contact, notes="Prefers mornings")
    card = await ada.tool("show_contact", contact_id=contact)
    assert (card["handle"], card["notes"]) == ("raj", "Prefers mornings")
    assert "erase_contact" in await ada.tool_names()
    await ada.tool("erase_contact", contact_id=contact)
    assert await raj.rest("GET", "/contacts") == []


async def test_an_import_adds_pages_of_contacts_and_reports_the_rest(users):
    raj = users["raj"]
    lines = [f"lead{number}@example.com" for number in range(60)]
    job = await raj.rest("POST", "/imports", json={"lines": [*lines, "call Kim"]})
    assert await raj.tool("import_errors", import_id=job["id"]) == {"rejected": ["call Kim"]}
    first = await raj.tool("browse_contacts")
    second = await raj.tool("browse_contacts", cursor=first["next"])
    assert [each["email"] for each in first["contacts"] + second["contacts"]] == lines


async def test_a_rep_works_their_deals_and_the_forecast_follows(users):
    ada, raj = users["ada"], users["raj"]
    deals = [
        (await raj.rest("POST", "/deals", json={"title": title, "amount": 100}))["id"]
        for title in ("Pilot", "Rollout")
    ]
    assert (await raj.tool("forecast"))["total"] == 200
    await raj.tool("update_deal", deal_id=deals[1], changes={"amount": 400})
    assert await raj.tool("move_deals", deal_ids=deals, stage="won") == {"moved": 2}
    assert (await raj.tool("forecast"))["total"] == 0
    assert await ada.tool("forecast", stage="won") == {"total": 500, "deals": ["Pilot", "Rollout"]}
    assert [each["id"] for each in (await ada.tool("list_deals", owner_id=2))["deals"]] == deals


async def test_a_founder_signs_up_and_invites_a_rep(users):
    guest = users["anonymous"]
    key = await guest.rest("POST", "/signup", json={"name": "Nimbus", "handle": "noor"})
    founder = {"Authorization": f"Bearer {key}"}
    key = await guest.rest("POST", "/members", json={"handle": "eli", "role": 2}, headers=founder)
    rep = {"Authorization": f"Bearer {key}"}
    deal = await guest.rest("POST", "/deals", json={"title": "First", "amount": 10}, headers=rep)
    assert await guest.rest("GET", "/deals", headers=founder) == [deal]
