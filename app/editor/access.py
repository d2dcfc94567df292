"""Access control: a random token in the path of every URL.

A cookie would not serve, since browsers send it to every port of a host. The token is
HMAC(renewal_key, nonce), with a new nonce for each server run. An open page knows the renewal key
and never sends it, so it can derive the token of a restarted server from the public nonce, whereas
a program that listened on the port in the meantime has only seen expired tokens.
"""

import hmac
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from platformdirs import user_state_path

from cocut.models.atomic_write import write_atomically

SECRET_BYTES = 32


@dataclass(frozen=True)
class Credentials:
    renewal_key: str
    nonce: str = field(default_factory=lambda: secrets.token_hex(SECRET_BYTES))

    @classmethod
    def create(cls, output_directory: Path, port: int) -> Self:
        """The renewal key is the same for each run of this user with these arguments."""
        scope = b"%d %s" % (port, os.fsencode(output_directory.resolve()))
        return cls(hmac.digest(_load_user_secret(), scope, "sha256").hex())

    @property
    def token(self) -> str:
        return hmac.digest(self.renewal_key.encode(), self.nonce.encode(), "sha256").hex()

    def is_authorized(self, url_path: str) -> bool:
        return hmac.compare_digest(url_path.split("/")[1].encode(), self.token.encode())


def _load_user_secret() -> bytes:
    path = user_state_path("cocut", appauthor=False) / "editor-secret"
    if not path.exists() or path.stat().st_size != SECRET_BYTES:
        with write_atomically(path) as temporary_path:
            temporary_path.touch(0o600, exist_ok=False)
            temporary_path.write_bytes(secrets.token_bytes(SECRET_BYTES))
    return path.read_bytes()
