from . import archive, review
from .shelf import Shelf


def upload_bundle(shelf: Shelf, user: str, bundle: bytes) -> None:
    shelf.put(user, *archive.split(bundle))


def fetch_entry(shelf: Shelf, user: str, name: str) -> bytes:
    return shelf.read(user, name)


def unpack_bundle(bundle: bytes) -> dict[str, bytes]:
    index, data = archive.split(bundle)
    review.require_quota(sum(entry.size for entry in index))
    return archive.by_name(archive.contents(index, data))


def install_bundle(approved: dict[str, str], bundle: bytes) -> dict[str, bytes]:
    index, data = archive.split(bundle)
    review.require_quota(sum(entry.size for entry in index))
    files = archive.by_name(archive.contents(index, data))
    for name, content in files.items():
        review.require_approved(approved, name, content)
    return files
