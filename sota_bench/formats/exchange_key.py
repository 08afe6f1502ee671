"""The workspace's private key, from which emitted targets get their ids."""

import hmac
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from sota_bench.storage.files import ignore_in_git, json_text, write_atomically
from sota_bench.storage.settings import Settings, read_json

KEY_FILE = Path(".sota_bench", "key.json")
KEYED_ID = re.compile(r"k-[0-9a-f]{24}")


class Key(Settings):
    format_version: Literal[1]
    secret: str = Field(pattern=r"^[0-9a-f]{64}$", repr=False)

    def id_for(self, target_id: str) -> str:
        return "k-" + hmac.digest(self.secret.encode(), target_id.encode(), "sha256").hex()[:24]


def stored_key(workspace: Path) -> Key | None:
    return read_json(file, Key) if (file := workspace / KEY_FILE).exists() else None


def key_of(workspace: Path) -> Key:
    """The key, which is made at first use in a folder that other users and git do not read."""
    if not (file := workspace / KEY_FILE).exists():
        ignore_in_git(file.parent)
        new = Key(format_version=1, secret=secrets.token_hex(32))
        with suppress(FileExistsError):  # another process was first
            write_atomically(file, json_text(new.model_dump()), replace=False)
    return read_json(file, Key)
