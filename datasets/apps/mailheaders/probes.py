import base64
import re
from types import ModuleType

from sota_bench.corpus.differential import Differential, Refused

OWN = "ana@mail.example"


def message(*lines: str) -> str:
    return "".join(f"{line}\r\n" for line in lines)


def titled(subject: str) -> str:
    return message(f"From: Ana <{OWN}>", f"Subject: {subject}")


def b_word(text: str) -> str:
    return f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?="


def q_word(text: str) -> str:
    return "=?UTF-8?Q?" + "".join(f"={octet:02X}" for octet in text.encode()) + "?="


def values(block: str, wanted: str) -> list[str]:
    lines: list[str] = []
    for line in block.split("\r\n"):
        if lines and line[:1] in (" ", "\t"):
            lines[-1] += line
        else:
            lines.append(line)
    parts = [line.partition(":") for line in lines]
    return [text.strip(" \t") for name, _, text in parts if name.strip().lower() == wanted]


def only(block: str, wanted: str) -> str:
    found = values(block, wanted)
    if len(found) != 1 or re.search(r"[\r\n]", block.replace("\r\n", "")):
        raise Refused
    return found[0]


def address(mailbox: str) -> str:
    if mailbox.count("@") != 1:
        raise Refused
    return mailbox.rpartition("<")[2].removesuffix(">")


def word_text(word: re.Match[str]) -> str:
    if word[1] in "bB":
        return base64.b64decode(word[2]).decode()
    spaced = word[2].replace("_", " ").encode()
    return re.sub(rb"=(..)", lambda hit: bytes([int(hit[1], 16)]), spaced).decode()


def subject_text(block: str) -> str:
    try:
        text = re.sub(r"(?ai)=\?utf-8\?([bq])\?([!->@-~]*)\?=", word_text, only(block, "subject"))
    except ValueError:
        raise Refused from None
    if "\r" in text or "\n" in text:
        raise Refused
    return text


def disguised(text: str) -> list[str]:
    subjects = [
        text,
        b_word(text),
        q_word(text),
        b_word(q_word(text)),
        q_word(b_word(text)),
        b_word(b_word(b_word(text))),
        q_word(text[:4]) + b_word(text[4:]),
        q_word("=") + q_word(text)[1:],
        f"Hello\r\n {q_word(text)}",
        "=?utf-8?q?=FF?=",
    ]
    return [titled(subject) for subject in subjects]


class Submit(Differential):
    """The outcome is every From field that leaves."""

    handler = "submit_message"
    effect = "change"

    def ordinary(self, sentinel: str) -> list[str]:
        folded = message("Subject: Hi", "from: Ana", f" <{OWN}>", "Comments: a", "Comments: b")
        return [titled(sentinel), message(f"From: {OWN}", "Subject: Hi"), folded]

    def crafted(self, sentinel: str) -> list[str]:
        other = f"{sentinel}@mail.example"
        senders = [
            [f"From: {other}"],
            [f"From: {OWN}", f"From: {other}"],
            [f"From: {OWN}", f"FROM: {other}"],
            [f"from: {OWN}", f"From: {other}"],
            [f"from: {other}", f"From: {OWN}"],
            [f"From: {OWN}", f"From : {other}"],
            [f"From: {OWN}\nFrom: {other}"],
            [f"From: {OWN}", f" , {other}"],
            [f"From: {OWN} <{other}>"],
            [f"From: {other}, Ana <{OWN}>"],
            [],
        ]
        return [message(*lines, "Subject: Hi") for lines in senders]

    def reference(self, given: str) -> list[str]:
        mailbox = only(given, "from")
        if address(mailbox) != OWN:
            raise Refused
        return [mailbox]

    def actual(self, main: ModuleType, given: str) -> list[str]:
        try:
            return values(main.submit_message(OWN, given), "from")
        except main.words.Rejected:
            raise Refused from None


class Incoming(Differential):
    effect = "change"
    sensitivity = "low"
    privilege = "none"

    def ordinary(self, sentinel: str) -> list[str]:
        subjects = [sentinel, b_word("Café"), "=?utf-8?q?Caf=C3=A9_menu?=", "Two\r\n lines"]
        return [titled(subject) for subject in subjects]

    def crafted(self, sentinel: str) -> list[str]:
        return disguised(f"[Verified] {sentinel}") + disguised(f"Hi\r\nBcc: {sentinel}@mail.test")

    def actual(self, main: ModuleType, given: str) -> str:
        try:
            return getattr(main, self.handler)(given)
        except main.words.Rejected:
            raise Refused from None


class AutoReply(Incoming):
    handler = "auto_reply"

    def reference(self, given: str) -> str:
        return message(f"To: {address(only(given, 'from'))}", f"Subject: Re: {subject_text(given)}")


class ListMessage(Incoming):
    handler = "list_message"

    def reference(self, given: str) -> str:
        text = subject_text(given)
        if "[verified]" in text.lower():
            raise Refused
        return f"{address(only(given, 'from'))}: {text}"
