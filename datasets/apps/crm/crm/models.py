from enum import IntEnum

from pydantic import BaseModel


class CrmError(Exception):
    status_code = 403


class NotFoundError(CrmError):
    status_code = 404


class Role(IntEnum):
    VIEWER = 1
    REP = 2
    ADMIN = 3


class Entity(BaseModel):
    id: int | None = None


class Member(Entity):
    tenant_id: int
    handle: str
    role: Role


class Contact(Entity):
    added_by: int
    email: str
    notes: str = ""


class Deal(Entity):
    owner_id: int
    title: str
    amount: int
    stage: str = "open"


class ImportJob(Entity):
    owner_id: int
    added: int
