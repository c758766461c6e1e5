"""The console's web application."""

from typing import Any

from aiohttp import web


def create_app(backend: Any) -> web.Application:
    return web.Application()
