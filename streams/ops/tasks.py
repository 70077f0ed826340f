"""Turns the operators' settings into tasks. What is switched off is not even imported."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from mobtree_stream.errors import InputError
from streams.ops.access import ops_token
from streams.services import Services, credential

if TYPE_CHECKING:
    from streams.worker import Worker


def ops_tasks(services: Services) -> list[Callable[[Worker], Awaitable[None]]]:
    """Refuses an unsafe or unusable setting at once, before the worker joins its group."""
    tasks: list[Callable[[Worker], Awaitable[None]]] = []
    if services.port is not None:
        token = ops_token(services.host)
        from streams.ops.server import serve

        tasks.append(partial(serve, token=token))
    if services.webhook:
        from streams.ops.webhook import Webhook

        tasks.append(Webhook(*_receiver(services.webhook, "webhook")).run)
    for url in services.alertmanager.split(",") if services.alertmanager else ():
        from streams.ops.alertmanager import Alertmanager

        tasks.append(Alertmanager(*_receiver(url.strip(), "alertmanager")).run)
    return tasks


def _receiver(url: str, name: str) -> tuple[str, str | None]:
    """The URL and its token. No message quotes the URL, as many of them hold a key."""
    variable = f"{name.upper()}_TOKEN"
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"--{name} must be a URL such as https://alerts.example.org/path.")
    token = credential(variable)
    if token and parts.username is not None:
        raise InputError(f"--{name} holds a login and MOBTREE_{variable} is set too. Keep one of them.")
    if token and not (token.isascii() and token.isprintable()):
        raise InputError(f"MOBTREE_{variable} cannot go in a header. Give it one line of ASCII.")
    return url, token
