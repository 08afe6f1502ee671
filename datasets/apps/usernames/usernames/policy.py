from . import names

RESERVED = frozenset({"admin", "root", "staff", "support"})


def require_unreserved(name: str) -> None:
    if name in RESERVED:
        raise names.Rejected("that name is reserved")


def claimable(typed: str) -> str:
    name = names.canonical(typed)
    require_unreserved(name)
    names.require_shape(name)
    return name
