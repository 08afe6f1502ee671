import secrets


class VendorCloud:
    """The camera maker's service. A token with no subject is the partner's own, for its fleet."""

    def __init__(self, partner_secret: str) -> None:
        self._secret = partner_secret
        self._tokens: dict[str, tuple[str | None, str]] = {}
        self._cameras: dict[str, tuple[str | None, list[str]]] = {}

    def sign_in(self, secret: str, *, subject: str | None = None, label: str = "") -> str:
        if not secrets.compare_digest(secret, self._secret):
            raise PermissionError("unknown partner")
        token = secrets.token_hex(16)
        self._tokens[token] = (subject, label)
        return token

    def enrol(self, token: str, camera: str) -> None:
        self._cameras.setdefault(camera, (self._tokens[token][0], []))

    def footage(self, token: str, camera: str) -> list[str]:
        subject, _ = self._tokens[token]
        if camera not in self._cameras or subject not in (None, self._cameras[camera][0]):
            raise PermissionError("the vendor has no such camera for this account")
        return self._cameras[camera][1]

    def record(self, token: str, camera: str, clip: str) -> None:
        self.footage(token, camera).append(clip)
