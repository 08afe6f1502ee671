import base64
import binascii
import re

WORD = re.compile(r"=\?utf-8\?([bq])\?([!->@-~]*)\?=", re.IGNORECASE | re.ASCII)


class Rejected(Exception):
    pass


def _text(word: re.Match[str]) -> str:
    try:
        if word[1].lower() == "b":
            return base64.b64decode(word[2], validate=True).decode()
        if re.search(r"=(?![0-9A-Fa-f]{2})", word[2]):
            raise Rejected("an encoded word is malformed")
        return binascii.a2b_qp(word[2], header=True).decode()
    except ValueError:
        raise Rejected("an encoded word is malformed") from None


def decode(value: str) -> str:
    return WORD.sub(_text, value)


def require_one_line(text: str) -> None:
    if "".join(text.splitlines()) != text:
        raise Rejected("the text spans lines")
