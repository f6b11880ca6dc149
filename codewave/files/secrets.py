"""Which files hold secrets: variables for deployment, private keys and credentials."""

import os
from pathlib import Path

from codewave.base.patterns import lazy_pattern

_NAMES = lazy_pattern(
    r"\.env(?:rc)?(?:[._~-].*)?|.+\.env|\.dev\.vars(?:\..*)?"
    r"|id_(?:rsa|dsa|ecdsa|ed25519).*|.+\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx)"
    r"|[._]netrc|\.(?:npmrc|pypirc|pgpass|my\.cnf|htpasswd|git-credentials|vault-token|s3cfg|boto)"
    r"|\.?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini))?|kubeconfig"
    r"|(?:client_secret|service[-_]?account|.*_credentials).*\.json|.+\.(?:tfvars|tfstate)(?:\.\w+)?"
)
_PLACES = lazy_pattern(
    r"/\.(?:ssh|aws|azure|gnupg|kube|password-store|config/(?:gh|gcloud))/"
    r"|/\.(?:docker/config\.json|codex/auth\.json|git/config)\Z"
)
_PUBLIC = lazy_pattern(r"[._-](?:example|sample|template|dist)(?:\.|\Z)|\.pub\Z")
# A key has no fixed name, but rarely has the ending of another kind of file.
_MAY_BE_A_KEY = lazy_pattern(r"\.?[^.]*|.*key.*\.(?:txt|asc|bak)")
_KEY_START = lazy_pattern(rb"\s*-----BEGIN [A-Z ]*PRIVATE KEY")
_MAX_PEM_BYTES = 1_000_000


def has_secret_name(path: Path) -> bool:
    name = path.name.casefold()
    return not _PUBLIC.search(name) and bool(_NAMES.fullmatch(name) or _PLACES.search(str(path).casefold()))


def is_secret(path: Path) -> bool:
    """Does not follow a link to its name. May look into the file, so call it in a thread."""
    if not has_secret_name(path):
        return bool(_MAY_BE_A_KEY.fullmatch(path.name) and _KEY_START.match(_start(path, 100)))
    if path.suffix == ".pem":  # Certificates are public, and every virtual environment has some.
        text = _start(path, _MAX_PEM_BYTES)
        return b"PRIVATE KEY" in text or b"BEGIN CERTIFICATE" not in text or len(text) == _MAX_PEM_BYTES
    return not os.path.isdir(path)  # `.env` is also a usual name for a virtual environment.


def _start(path: Path, size: int) -> bytes:
    try:
        if not os.path.isfile(path):  # Opening a pipe would block.
            return b""
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""
