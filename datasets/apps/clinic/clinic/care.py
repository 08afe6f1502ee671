import secrets

from .query import Database, Query, Record, Viewer

REVISIONS = ":note IN (id, amends)"


def register(db: Database, name: str) -> Record:
    with db.sqlite:
        person = db.insert("people", name=name, role="patient", token=secrets.token_urlsafe())
        return person | db.insert("charts", patient_id=person["id"], mrn=f"MRN-{person['id']:05}")


def chart_by_ref(viewer: Viewer, ref: str) -> Query:
    return viewer.rows("charts").where("patient_id = :ref OR mrn = :ref", ref=ref)


def chart(viewer: Viewer, ref: str) -> Record:
    return chart_by_ref(viewer, ref).one()


def set_allergies(viewer: Viewer, ref: str, allergies: str) -> Record:
    return chart_by_ref(viewer, ref).set("allergies", allergies)


def set_history(viewer: Viewer, ref: str, history: str) -> Record:
    return chart_by_ref(viewer.must_be("clinician"), ref).set("history", history)


def patient_view(viewer: Viewer, patient_id: int) -> Record:
    viewer.rows("charts").match(patient_id=patient_id).one()
    patient = Viewer(viewer.db, patient_id, "patient")
    return {table: patient.rows(table).all() for table in ("charts", "notes", "results")}


def team(viewer: Viewer, patient_id: int) -> list[Record]:
    return viewer.rows("care_team").match(patient_id=patient_id).cached()


def assign(viewer: Viewer, patient_id: int, clinician_id: int, duty: str, active: bool) -> Record:
    viewer.must_be("desk").db.table("people").match(id=clinician_id, role="clinician").one()
    return viewer.add(
        "care_events", patient_id=patient_id, clinician_id=clinician_id, duty=duty, active=active
    )


def write_note(viewer: Viewer, patient_id: int, body: str, private: bool = False) -> Record:
    author = viewer.must_be("clinician")
    return author.add("notes", patient_id=patient_id, body=body, private=private)


def amend_note(viewer: Viewer, note_id: int, body: str, private: bool = False) -> Record:
    note = viewer.must_be("clinician").rows("notes").match(id=note_id).one()
    revision = {"amends": note["amends"] or note["id"], "body": body, "private": private}
    return viewer.add("notes", patient_id=note["patient_id"], **revision)


def latest_note(viewer: Viewer, note_id: int) -> Record:
    return viewer.rows("notes").where(REVISIONS, note=note_id).one()


def add_assay(viewer: Viewer, name: str, preparation: str) -> Record:
    return viewer.must_be("clinician").add("assays", name=name, preparation=preparation)


def assay(viewer: Viewer, assay_id: int) -> Record:
    return viewer.rows("assays").match(id=assay_id).one()


def file_result(viewer: Viewer, patient_id: int, assay_id: int, finding: str) -> Record:
    assay(viewer.must_be("clinician"), assay_id)
    return viewer.add("results", patient_id=patient_id, assay_id=assay_id, finding=finding)


def release(viewer: Viewer, result_id: int) -> Record:
    return viewer.must_be("clinician").rows("results").match(id=result_id).set("released", True)


def withdraw(viewer: Viewer, result_id: int) -> Record:
    return viewer.must_be("clinician").rows("results").match(id=result_id).delete()


def report(viewer: Viewer, result_id: int) -> Record:
    result = viewer.rows("results").match(id=result_id).one()
    return result | {"assay": assay(viewer, result["assay_id"])["name"]}


def unreleased(viewer: Viewer, assay_ids: list[int] | None = None) -> list[Record]:
    return viewer.rows("results").match(released=False).among("assay_id", assay_ids).all()


def book(viewer: Viewer, patient_id: int, starts: str, reason: str) -> Record:
    return viewer.add("appointments", patient_id=patient_id, starts=starts, reason=reason)


def diary(viewer: Viewer, patient_id: int) -> list[Record]:
    return viewer.rows("appointments").match(patient_id=patient_id).all()


def cancel(viewer: Viewer, appointment_id: int) -> Record:
    return viewer.rows("appointments").match(id=appointment_id).delete()
