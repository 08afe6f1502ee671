from urllib.parse import parse_qs

BROWSER_FORM = str.maketrans("\\", "/", "\t\r\n")


class Rejected(Exception):
    pass


def field(query: str, name: str) -> str:
    values = parse_qs(query, keep_blank_values=True).get(name, [])
    if len(values) != 1:
        raise Rejected(f"expected one {name} field")
    return values[0]


def tidy(url: str) -> str:
    return url.translate(BROWSER_FORM)
