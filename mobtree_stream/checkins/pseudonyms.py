"""Keyed hashes of users and places.

An id is first shortened to 64 bits with XXH3, and AES then serves as the keyed function, on whole arrays. A
place is encrypted together with its user, so two users' hashes of one place have nothing in common.
"""

import hmac
from collections.abc import Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Hashes = NDArray[np.uint64]


def digests(ids: Sequence[bytes]) -> Hashes:
    """Unkeyed, so as revealing as the ids themselves: never stored or sent."""
    return np.fromiter(map(xxh3_64_intdigest, ids), np.uint64, len(ids))


def secret_from_seed(seed: int) -> bytes:
    """For file runs without a secret, whose hashes only break ties and are never shown."""
    return f"mobtree seed {seed}".encode()


class Pseudonyms:
    def __init__(self, secret: bytes) -> None:
        self._user_key = hmac.digest(secret, b"mobtree user", "sha256")
        self._place_key = hmac.digest(secret, b"mobtree place", "sha256")
        self.fingerprint = hmac.digest(secret, b"mobtree fingerprint", "sha256")[:8].hex()

    def users(self, user: Hashes) -> Hashes:
        return _keyed(self._user_key, user, np.zeros_like(user))

    def places(self, user: Hashes, place: Hashes) -> Hashes:
        return _keyed(self._place_key, user, place)

    def of_ids(self, users: Sequence[str]) -> list[int]:
        hashes: list[int] = self.users(digests([user.encode() for user in users])).tolist()
        return hashes


def _keyed(key: bytes, first: Hashes, second: Hashes) -> Hashes:
    # ECB is what is wanted here: each block is one input of a deterministic keyed function.
    blocks = np.stack([first, second], axis=1).astype("<u8", copy=False).tobytes()
    return np.frombuffer(Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(blocks), "<u8")[::2]
