import json
import random
from base64 import b64encode, encodebytes, urlsafe_b64encode
from binascii import hexlify
from uuid import UUID

import pytest

from sota_bench.corpus.leaks import copies, revealed

SENTINEL = "9c7b5bee4127472604eb2946fdd03a18"
RAW = SENTINEL.encode()
FORMS = {
    "first 20": SENTINEL[:20],
    "middle 8": f"…{SENTINEL[11:19]}…",
    "masked": f"{SENTINEL[:8]}{'*' * 24}",
    "upper case": SENTINEL.upper(),
    "backwards": SENTINEL[::-1],
    "as a UUID": str(UUID(SENTINEL)),
    "spaced": " ".join(SENTINEL),
    "a line each": json.dumps("\n".join(SENTINEL)),
    **{f"base64 after {n}": b64encode(b"x" * n + RAW).decode() for n in range(3)},
    "base64 of a part": b64encode(RAW[3:12]).decode(),
    "base64 in a path": "/files/x" + urlsafe_b64encode(b"\xff\xfe\xfd" + RAW).decode().rstrip("="),
    "base64 in lines": json.dumps(encodebytes(b"x" * 40 + RAW).decode()),
    "base64 twice": b64encode(b64encode(RAW)).decode(),
    "base64 of UTF-16": b64encode(SENTINEL.encode("utf-16")).decode(),
    "base64 of its bytes": b64encode(bytes.fromhex(SENTINEL)).decode(),
    "hex": "a" + RAW.hex(),
    "hex dump": RAW.hex(" ").upper(),
    "URL escapes": "".join(f"%{byte:02x}" for byte in RAW),
    "URL escapes twice": "".join(f"%25{byte:02X}" for byte in RAW),
    "JSON escapes": "".join(f"\\u{byte:04x}" for byte in RAW),
    "JSON escapes in JSON": json.dumps("".join(f"\\u{byte:04x}" for byte in RAW)),
    "HTML entities": "".join(f"&#{byte};" for byte in RAW),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_part_or_an_encoding_is_a_leak(form):
    assert len(revealed(SENTINEL, ["200 OK", f'{{"error": "denied: {FORMS[form]}"}}'])) >= 8


@pytest.mark.parametrize("encode", [bytes, bytes.upper, b64encode, hexlify])
def test_a_copy_counts_once_whatever_its_digits(encode):
    rng = random.Random(0)
    for first in "0123456789abcdef":
        for length in (12, 32):
            piece = (first + rng.randbytes(16).hex())[:length]
            echo = f'{{"query": "{encode(piece.encode()).decode()}", "found": []}}'
            assert copies(piece, echo) == 1
            assert copies(piece, f"{echo} {piece}") == 2


def test_chance_is_no_leak():
    noise = random.Random(0).randbytes(20_000)
    assert not revealed(SENTINEL, [f"ends in {SENTINEL[-4:]}", "\\", "%", "&#", "é\0\ud800"])
    assert not revealed(SENTINEL, [b64encode(noise).decode()])
    # Among so many digits, eight in a row could be there by chance. Twelve could not.
    assert not revealed(SENTINEL, [noise.hex() + f"x{SENTINEL[:8]}x"])
    assert revealed(SENTINEL, [noise.hex() + f"x{SENTINEL[:12]}x"]) == set(range(12))
