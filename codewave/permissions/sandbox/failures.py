"""Tells the model when a failure may be the sandbox's doing, and what it can do then."""

import os
import re

from codewave.base.confinement import Confinement
from codewave.base.patterns import lazy_pattern

_TAIL_CHARACTERS = 20_000
_NAMED_FILES = 5
_NETWORK = lazy_pattern(
    r"network is unreachable|name resolution|(?:not|n't) resolve|name or service not known|getaddrinfo"
    r"|connection refused|(?:failed to|(?:not|n't)) connect|dial tcp|EAI_AGAIN|ENOTFOUND|ENETUNREACH"
    r"|ECONNREFUSED|dns error|failed to download|no matching distribution|unknownhost",
    re.IGNORECASE,
)
_WRITE = lazy_pattern(r"read-only file system|EROFS|resource busy|EBUSY", re.IGNORECASE)
_REFUSED = lazy_pattern(r"operation not permitted|EPERM|no new privileges|docker\.sock", re.IGNORECASE)
_READ = lazy_pattern(r"permission denied|EACCES", re.IGNORECASE)
_WAY_OUT = "If it must, run it again with unsandboxed=true, which asks the user."


def explain(output: str, confinement: Confinement) -> str:
    """Empty unless the failed command's output shows a sign of the sandbox."""
    output, causes = output[-_TAIL_CHARACTERS:], []
    names = [path for path in confinement.hidden if os.path.basename(path) in output]
    if not confinement.network and _NETWORK.search(output):
        causes.append("The sandbox has no network. If that is the cause, run it again with network=true.")
    if _WRITE.search(output):
        frozen = "".join(
            f" Nothing can be added to or removed from {folder}, since an agent's settings are a link there."
            for folder in confinement.frozen[:_NAMED_FILES]
        )
        causes.append(
            "The sandbox lets a command write only the project and $TMPDIR, and neither .git nor an agent's "
            f"settings.{frozen} {_WAY_OUT}"
        )
    elif _REFUSED.search(output):
        causes.append(f"The sandbox lets a command use no Unix socket and no privilege. {_WAY_OUT}")
    elif _READ.search(output) and not names:
        causes.append("The sandbox may be the cause: it hides credentials and grants no privilege.")
    elif output.startswith("bwrap: "):
        causes.append("The sandbox could not start. Run the command again.")
    return " ".join(causes)
