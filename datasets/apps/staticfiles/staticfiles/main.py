from dataclasses import dataclass

from . import access, paths
from .tree import Tree, media_type


@dataclass(frozen=True)
class Response:
    media_type: str
    body: str


def serve_file(tree: Tree, target: str) -> Response:
    name = paths.decode(target)
    path = paths.resolve(paths.with_index(name))
    access.require_published(path)
    return Response(media_type(path), tree.read(path))


def list_folder(tree: Tree, target: str) -> Response:
    folder = paths.locate(target)
    access.require_published(folder)
    return Response("text/plain", "\n".join(tree.names(folder)))


def preview_file(tree: Tree, link: str) -> Response:
    if not link.startswith("/share/"):
        raise access.Rejected("not a share link")
    path = paths.locate(paths.decode(link.removeprefix("/share/")))
    access.require_published(path)
    return Response("text/plain", tree.read(path).partition("\n")[0])
