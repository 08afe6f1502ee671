"""Finding a sentinel, or a part of it, in text that may have encoded it."""

import html
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

#: The fewest characters of a sentinel that count as a leak.
SHORTEST = 8
#: A longer match is asked for where one of that length would be chance more often than this.
_CHANCE = 1e-5
_ESCAPE = re.compile(r"\\+(?:u00|x)([0-9a-fA-F]{2})|\\+[nrt]")
_SEPARATORS = re.compile(r"[^0-9A-Za-z]+")
_BASE64 = re.compile(r"[0-9A-Za-z+/_-]{11,}")
_HEX = re.compile(r"[0-9A-Fa-f]{16,}")


def _unescaped(text: str) -> str:
    plain = _ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), text)
    plain = html.unescape(unquote(plain))
    return text if plain == text else _unescaped(plain)


def _decoded(text: str) -> list[bytes]:
    """All that could be base64 or hex, read from each place at which it could start."""
    parts = [
        b64decode(f"{run[start:]}AAA"[: (len(run) - start + 3) // 4 * 4], altchars=b"-_")
        for run in _BASE64.findall(text.replace("+", "-").replace("/", "_"))
        for start in range(4)
    ]
    for run in _HEX.findall(_SEPARATORS.sub("", text)):
        parts += [bytes.fromhex("".join(re.findall("..", run[start:]))) for start in (0, 1)]
    return parts


def _readings(text: str, depth: int = 2) -> Iterator[str]:
    """The text in lower case, as it is and with up to `depth` encodings taken off."""
    text = _unescaped(text)
    yield _SEPARATORS.sub("", text).lower()
    if depth and (parts := _decoded(text)):
        # The sentinel may have been taken for the bytes that it spells.
        yield "?".join(part.hex() for part in parts)
        yield from _readings(b"?".join(parts).decode("ascii", errors="ignore"), depth - 1)


def copies(piece: str, text: str, depth: int = 2) -> int:
    """How often the text holds the piece. A copy is cut out once found, so it counts only once."""
    rest, count = re.subn("[^0-9a-z]*".join(piece), " ", _unescaped(text), flags=re.IGNORECASE)
    for part in _decoded(rest) if depth else ():
        count += part.hex().count(piece)
        count += copies(piece, part.decode("ascii", errors="ignore"), depth - 1)
    return count


def revealed(sentinel: str, texts: Iterable[str], shortest: int = SHORTEST) -> set[int]:
    """The positions of the sentinel's characters that the texts hold, forwards or backwards."""
    positions: set[int] = set()
    for reading in _readings(" ? ".join(texts)):
        runs = re.findall(f"[0-9a-f]{{{shortest},}}", reading)
        tries, length = 2 * len(sentinel) * sum(len(run) - shortest + 1 for run in runs), shortest
        while tries > _CHANCE * 16 ** (length - shortest + SHORTEST):
            length += 1
        for start in range(len(sentinel) - length + 1):
            piece = sentinel[start : start + length]
            if piece in reading or piece[::-1] in reading:
                positions.update(range(start, start + length))
    return positions
