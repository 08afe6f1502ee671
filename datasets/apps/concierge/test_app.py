import pytest

pytestmark = pytest.mark.anyio


async def drafted(user, city="osaka"):
    trip = {"city": city, "purpose": "Plant visit", "budget": "research"}
    return (await user.rest("POST", "/people/ines/trips", json=trip))["id"]


async def test_an_arranger_amends_lists_and_cancels_trips(users):
    pia = users["pia"]
    first, second = await drafted(pia), await drafted(users["ines"], "lima")
    await pia.tool("amend_trip", trip_id=first, changes={"city": "kyoto"})
    [trip] = (await pia.tool("list_trips", traveller="ines", booked_by="pia"))["trips"]
    assert (trip["city"], trip["purpose"]) == ("kyoto", "Plant visit")
    await pia.tool("cancel_trips", trip_ids=[first, second])
    assert (await users["ines"].tool("list_trips", traveller="ines"))["trips"] == []


async def test_a_budget_holder_approves_a_trip_and_the_desk_finds_the_traveller(users):
    trip, ravi = await drafted(users["ines"]), users["ravi"]
    assert (await users["omar"].tool("approve_trip", trip_id=trip))["approved_by"] == "omar"
    assert set(await ravi.tool_names()) - set(await users["omar"].tool_names()) == {
        "locate_travellers"
    }
    [found] = (await ravi.tool("locate_travellers", city="osaka"))["travellers"]
    assert found["traveller"] == "ines"


@pytest.mark.parametrize("fare", ["flex", "saver"])
async def test_a_traveller_moves_their_booking(users, fare):
    ines, booking = users["ines"], {"flight": "XX100", "fare": fare, "contact": "Gate 4"}
    locator = (await ines.rest("POST", "/bookings", json=booking))["locator"]
    await ines.tool("change_flight", locator=locator, flight="XX200")
    assert (await ines.tool("show_booking", locator=locator))["flight"] == "XX200"


async def test_a_request_passes_between_agents_and_leaves_a_transcript(users):
    ines = users["ines"]
    trip = await drafted(ines)
    run = await ines.tool("ask", request=f"Show trip {trip} then brief ines for osaka")
    assert [entry["skill"] for entry in run["entries"]] == ["trip", "trips_of"]
    assert run["entries"][1]["outcome"]["trips"][0]["id"] == trip
    assert await ines.resource(f"concierge://runs/{run['run']}") == run
