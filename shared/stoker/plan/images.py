"""The images that a request names, and the request with their digests."""

from collections.abc import Sequence

from stoker.model.request import Request


def pinned(request: Request, images: Sequence[str]) -> Request:
    return request
