def claim(name: str) -> str | None:
    return None if name.lower() == "admin" else name.lower()
