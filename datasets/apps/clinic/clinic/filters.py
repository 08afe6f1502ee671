"""Which rows of each table a viewer sees. `:me` is bound to the viewer's id."""

EVERY_ROW = "1"
NO_ROW = "0"
OWN = "patient_id = :me"
ON_PANEL = "patient_id IN (SELECT patient_id FROM care_team WHERE clinician_id = :me)"


def predicate(role: str, table: str) -> str:
    match table, role:
        case "assays", _:
            return EVERY_ROW
        case "appointments" | "care_team" | "care_events", "desk":
            return EVERY_ROW
        case "charts" | "appointments" | "care_team", "patient":
            return OWN
        case "notes", "patient":
            return f"{OWN} AND NOT private"
        case "results", "patient":
            return f"{OWN} AND released"
        case "charts" | "appointments" | "care_team" | "notes" | "results", "clinician":
            return ON_PANEL
    return NO_ROW
