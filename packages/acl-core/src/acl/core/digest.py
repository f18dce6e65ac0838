"""Short names for data, where keeping or comparing the data would cost too much."""

from __future__ import annotations

try:
    from _blake2 import blake2b  # the same function as hashlib's, which also spends 5 ms and 3 MB on loading OpenSSL
except ImportError:
    from hashlib import blake2b


def digest(*parts: bytes) -> bytes:
    return blake2b(b"".join(parts), digest_size=16).digest()
