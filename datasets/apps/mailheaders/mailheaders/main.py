from . import compose, headers, words

MARK = "[verified]"


def submit_message(own_address: str, block: str) -> str:
    fields = headers.parse(block)
    if headers.sender(fields) != own_address:
        raise words.Rejected("not your address")
    return compose.block(fields)


def auto_reply(block: str) -> str:
    fields = headers.parse(block)
    subject = headers.value(fields, "subject")
    words.require_one_line(words.decode(subject))
    return compose.reply(headers.sender(fields), subject)


def list_message(block: str) -> str:
    fields = headers.parse(block)
    subject = headers.value(fields, "subject")
    text = words.decode(subject)
    words.require_one_line(text)
    if MARK in text.lower():
        raise words.Rejected("the subject cannot be listed")
    return compose.inbox_line(headers.sender(fields), subject)
