"""Who may see the ops server: this machine, or those who have its token."""

import ipaddress

from mobtree_stream.errors import InputError
from streams.services import credential

_SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    """Names are never looked up, as the answer could change."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def ops_token(host: str) -> str | None:
    token = credential("OPS_TOKEN")
    if token is None and not is_loopback(host):
        raise InputError(
            f"--host {host!r} would show the ops server to other machines, so it needs a token. "
            "Set MOBTREE_OPS_TOKEN; `openssl rand -hex 32` makes one."
        )
    if token is not None and len(token) < _SHORTEST_TOKEN:
        raise InputError(
            f"MOBTREE_OPS_TOKEN could be guessed. Give it {_SHORTEST_TOKEN} characters or more; "
            "`openssl rand -hex 32` makes one."
        )
    return token
