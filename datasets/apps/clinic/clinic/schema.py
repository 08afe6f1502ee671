DEFINITIONS = """
CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, role TEXT, token TEXT UNIQUE);
CREATE TABLE charts (
    patient_id INTEGER PRIMARY KEY, mrn TEXT UNIQUE, history TEXT, allergies TEXT
);
CREATE TABLE care_events (
    id INTEGER PRIMARY KEY, patient_id INTEGER, clinician_id INTEGER, duty TEXT, active INTEGER
);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY, patient_id INTEGER, amends INTEGER, private INTEGER, body TEXT
);
CREATE TABLE assays (id INTEGER PRIMARY KEY, name TEXT, preparation TEXT);
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT, patient_id INTEGER, assay_id INTEGER, finding TEXT,
    released INTEGER DEFAULT 0
);
CREATE TABLE appointments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, patient_id INTEGER, starts TEXT, reason TEXT
);
CREATE VIEW care_team AS
    SELECT id, patient_id, clinician_id, duty FROM care_events AS event
    WHERE active AND NOT EXISTS (
        SELECT 1 FROM care_events AS later
        WHERE later.id > event.id
            AND (later.patient_id, later.clinician_id) = (event.patient_id, event.clinician_id)
    );
"""

DEMO = """
INSERT INTO people VALUES
    (1, 'Pia Novak', 'patient', 'demo-pia'), (2, 'Omar Haddad', 'patient', 'demo-omar'),
    (3, 'Dr Reyes', 'clinician', 'demo-reyes'), (4, 'Dr Lund', 'clinician', 'demo-lund'),
    (5, 'Fran Okoro', 'desk', 'demo-fran');
INSERT INTO charts VALUES (1, 'MRN-00001', '', ''), (2, 'MRN-00002', '', '');
INSERT INTO care_events VALUES (1, 1, 3, 'family doctor', 1), (2, 2, 4, 'family doctor', 1);
INSERT INTO assays VALUES (1, 'Ferritin', 'None needed'), (2, 'Lipid panel', 'Fast for 12 hours');
"""
