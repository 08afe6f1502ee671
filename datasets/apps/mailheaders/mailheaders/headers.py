import re

from .words import Rejected

Fields = list[tuple[str, str]]

SINGLE = ("from", "subject")
FIELD = re.compile(r"([A-Za-z][A-Za-z0-9-]*):([^\r\n]*)")
MAILBOX = re.compile(r"[^<>@,]*<([\w.+-]+@[\w.-]+)>|([\w.+-]+@[\w.-]+)", re.ASCII)


def parse(block: str) -> Fields:
    fields = []
    for line in re.sub(r"\r\n(?=[ \t])", "", block).removesuffix("\r\n").split("\r\n"):
        if not (found := FIELD.fullmatch(line)):
            raise Rejected("a header line is malformed")
        fields.append((found[1], found[2].strip(" \t")))
    names = [name.lower() for name, _ in fields]
    if any(names.count(name) != 1 for name in SINGLE):
        raise Rejected("a message has one From and one Subject")
    return fields


def value(fields: Fields, wanted: str) -> str:
    return next(text for name, text in fields if name.lower() == wanted)


def sender(fields: Fields) -> str:
    if not (found := MAILBOX.fullmatch(value(fields, "from"))):
        raise Rejected("the sender is malformed")
    return found[1] or found[2]
