import hmac

from .events import Rejected, load

MANAGED = {"acme": ("acme-eu", "acme-us"), "globex": ("globex-main",)}


def require_manager(partner: str, account: object) -> None:
    if account not in MANAGED.get(partner, ()):
        raise Rejected("not your account")


def admit(partner: str, body: bytes) -> None:
    require_manager(partner, load(body, dict).get("account"))


def signed_lines(key: bytes, length: int, tag: str, stream: bytes) -> list[bytes]:
    if not 0 <= length <= len(stream):
        raise Rejected("the delivery is cut short")
    delivery = stream[:length]
    expected = hmac.new(key, delivery, "sha256").hexdigest()
    if not hmac.compare_digest(expected.encode(), tag.encode()):
        raise Rejected("the signature does not match")
    return delivery.splitlines()
