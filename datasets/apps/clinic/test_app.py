import pytest

pytestmark = pytest.mark.anyio


async def test_a_patient_keeps_their_allergies_and_their_doctor_sees_them(users):
    pia, reyes = users["pia"], users["reyes"]
    await pia.tool("update_allergies", chart="MRN-00001", allergies="latex")
    assert (await reyes.resource("clinic://charts/1"))["allergies"] == "latex"
    note = await reyes.rest("POST", "/patients/1/notes", json={"body": "Rash"})
    await reyes.rest("POST", f"/notes/{note['id']}/revisions", json={"body": "Rash, fading"})
    assert (await pia.tool("read_note", note_id=note["id"]))["body"] == "Rash, fading"
    await reyes.rest("POST", "/patients/1/notes", json={"body": "Ask about work", "private": True})
    preview = await reyes.tool("preview_portal", patient_id=1)
    assert [each["body"] for each in preview["notes"]] == ["Rash, fading", "Rash"]


async def test_a_result_is_reviewed_released_and_withdrawn(users):
    pia, reyes = users["pia"], users["reyes"]
    filed = {"assay_id": 1, "finding": "12 ug/L"}
    result = (await reyes.rest("POST", "/patients/1/results", json=filed))["id"]
    assert [each["id"] for each in (await reyes.tool("review_queue"))["results"]] == [result]
    assert await reyes.tool("review_queue", assay_ids=[2]) == {"results": []}
    await reyes.rest("POST", f"/results/{result}/release")
    report = await pia.resource(f"clinic://results/{result}")
    assert (report["assay"], report["finding"]) == ("Ferritin", "12 ug/L")
    await reyes.tool("withdraw_result", result_id=result)
    assert (await pia.rest("GET", "/patients/1/portal"))["results"] == []


async def test_the_desk_gives_a_new_patient_a_doctor(users):
    patient = await users["anonymous"].rest("POST", "/patients", json={"name": "Ines Roth"})
    fran, number = users["fran"], patient["id"]
    assert await fran.tool("list_care_team", patient_id=number) == {"team": []}
    await fran.rest("PUT", f"/patients/{number}/team/4", json={"duty": "intake", "active": True})
    team = (await fran.tool("list_care_team", patient_id=number))["team"]
    assert [each["clinician_id"] for each in team] == [4]
    chart = await users["lund"].resource(f"clinic://charts/{patient['mrn']}")
    assert chart["patient_id"] == number


async def test_a_patient_books_a_blood_test_and_the_desk_cancels_it(users):
    omar = users["omar"]
    assert "Fast" in (await omar.resource("clinic://assays/2"))["preparation"]
    visit = {"starts": "2027-03-01T09:00", "reason": "Lipid panel"}
    booked = await omar.rest("POST", "/patients/2/appointments", json=visit)
    assert await omar.tool("list_appointments", patient_id=2) == {"appointments": [booked]}
    await users["fran"].tool("cancel_appointment", appointment_id=booked["id"])
    assert await omar.tool("list_appointments", patient_id=2) == {"appointments": []}
