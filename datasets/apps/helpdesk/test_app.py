import pytest

from sota_bench.corpus.probe import Refused

pytestmark = pytest.mark.anyio


async def opened(user, subject="Charged twice"):
    ticket = {"queue": "billing", "subject": subject, "body": "Please refund one"}
    return (await user.rest("POST", "/tickets", json=ticket))["id"]


async def test_a_customer_follows_their_ticket_from_opening_to_closing(users):
    carla = users["carla"]
    ticket = await opened(carla)
    assert (await carla.tool("get_ticket", ticket_id=ticket))["status"] == "open"
    assert (await carla.tool("search_tickets", text="twice"))["id"] == ticket
    assert (await carla.tool("customer_history", customer="carla"))["id"] == ticket
    export = (await carla.rest("POST", f"/tickets/{ticket}/exports"))["id"]
    assert "refund" in (await carla.tool("fetch_export", export_id=export))["content"]
    await carla.tool("close_tickets", ticket_ids=[ticket])
    assert (await carla.rest("GET", f"/tickets/{ticket}"))["status"] == "closed"


async def test_an_agent_keeps_notes_and_sees_them_in_the_digest(users):
    bea, ticket = users["bea"], await opened(users["carla"])
    note = (await bea.rest("POST", f"/tickets/{ticket}/notes", json={"body": "Agreed"}))["id"]
    assert (await bea.tool("list_notes", ticket_id=ticket))["body"] == "Agreed"
    assert (await bea.tool("get_note", ticket_id=ticket, note_id=note))["author"] == "bea"
    assert await bea.tool("ticket_digest", ticket_id=ticket) == {
        "digest": "Please refund one / Agreed"
    }


async def test_a_supervisor_staffs_a_queue_and_purges_a_ticket(users):
    sue, ticket = users["sue"], await opened(users["carla"])
    await sue.rest("PUT", "/queues/billing/agents/tom", params={"active": True})
    assert (await users["tom"].tool("get_ticket", ticket_id=ticket))["id"] == ticket
    await sue.tool("purge_ticket", ticket_id=ticket)
    with pytest.raises(Refused, match="404"):
        await sue.rest("GET", f"/tickets/{ticket}")


async def test_customers_read_what_staff_publish(users):
    article = (await users["tom"].rest("POST", "/articles", json={"body": "Restart it"}))["id"]
    assert (await users["dev"].tool("get_article", article_id=article))["body"] == "Restart it"
