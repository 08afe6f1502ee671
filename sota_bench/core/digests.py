"""Hashes and safe names for JSON values and texts."""

import hashlib
import json
import re
from typing import Any

#: `json.dumps` would make one for every call.
_encode = json.JSONEncoder(sort_keys=True).encode


def digest(value: Any) -> str:
    """SHA-256, in hex, of a JSON value whatever the order of its keys."""
    return hashlib.sha256(_encode(value).encode()).hexdigest()


def slug(name: str) -> str:
    """A name as part of a path. A name that has to change gets a short hash, to stay unique."""
    safe = re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip(".-")
    return safe if safe == name else f"{safe[:40]}-{digest(name)[:6]}".lstrip("-")
