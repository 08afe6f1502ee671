from urllib.parse import parse_qsl


def fields(query: str) -> list[tuple[str, str]]:
    return parse_qsl(query, keep_blank_values=True)


def crumbs(cookies: str) -> list[tuple[str, str]]:
    parts = [part.partition("=") for part in cookies.split(";")]
    return [(name.strip(), value.strip()) for name, _, value in parts]
