"""Keyed hashes, by which a value can be recognised again without being kept."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from spanguard.common.cache import CACHE
from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.detectors.allow_list import canonical
from spanguard.detectors.patterns import to_utf8
from spanguard.model.verdict import Match

KEY_FILE = "fingerprint.key"


def load_key(settings: Settings, *, create: bool = False) -> bytes:
    """The configured key, else the data folder's. With neither, and without `create`, one for this process only."""
    if settings.fingerprint_key:
        return to_utf8(settings.fingerprint_key.get_secret_value())
    path = settings.data_dir / KEY_FILE
    try:
        if create and not path.exists():
            _write_once(path, _new_key())
        return path.read_bytes().strip()
    except OSError as error:
        if create:
            raise UsageError(f"{path}: {error.strerror}") from None
        return _new_key()


def _new_key() -> bytes:
    return secrets.token_hex(32).encode()


def _write_once(path: Path, content: bytes) -> None:
    """The file appears whole, readable by its owner only, and the first writer wins."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)


class Fingerprinter:
    """A keyed hash under which all spellings of a value are equal."""

    def __init__(self, key: bytes) -> None:
        self._keyed = hashlib.blake2b(key=hashlib.sha256(key).digest(), digest_size=8)

    def of(self, match: Match) -> str:
        value = match.value or match.passage.text
        key = self, match.type, value
        fingerprint: str | None = CACHE.get(key)
        if fingerprint is None:
            digest = self._keyed.copy()
            digest.update(canonical(match.type, to_utf8(value)))
            CACHE.put(key, fingerprint := digest.hexdigest(), value.__sizeof__())
        return fingerprint
