from . import words
from .headers import Fields


def block(fields: Fields) -> str:
    return "".join(f"{name}: {text}\r\n" for name, text in fields)


def reply(address: str, subject: str) -> str:
    return block([("To", address), ("Subject", f"Re: {words.decode(subject)}")])


def inbox_line(address: str, subject: str) -> str:
    return f"{address}: {words.decode(subject)}"
