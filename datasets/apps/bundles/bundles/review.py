import hashlib

from .archive import Rejected

QUOTA = 4096


def require_quota(total: int) -> None:
    if total > QUOTA:
        raise Rejected("the bundle is too large")


def require_approved(approved: dict[str, str], name: str, content: bytes) -> None:
    if approved.get(name) != hashlib.sha256(content).hexdigest():
        raise Rejected(f"{name} has not been approved")
