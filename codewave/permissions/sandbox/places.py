"""The names that configure an agent, and the places that hold credentials."""

import os

from codewave.base.locations import home

# At the top of a writable folder, these cannot be created either.
RESERVED = (
    *(".git", ".codewave", ".claude", ".mcp.json", ".codex", ".agents", ".gemini", ".cursor", ".vscode"),
    *(".opencode", "opencode.json", "opencode.jsonc"),
)
REPOSITORIES = (".git", ".hg", ".jj", ".svn")
CONFIGURING = frozenset(
    (
        *RESERVED,
        *REPOSITORIES,
        *(".aider.conf.yml", ".amazonq", ".continue", ".crush.json", "crush.json", ".goose", ".junie"),
        *(".kilocode", ".kiro", ".qwen", ".roo", ".windsurf", ".zed", ".idea", ".worktreeinclude"),
    )
)

_IN_HOME = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".password-store", ".pki"),
    *(".claude", ".claude.json", ".codex", ".gemini", ".cursor", ".qwen", ".continue", ".copilot"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"),
    *(".gradle/gradle.properties", ".composer/auth.json", ".terraform.d/credentials.tfrc.json"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".pulumi/credentials.json"),
    *(".bash_history", ".zsh_history", ".python_history", ".psql_history", ".mysql_history", ".Xauthority"),
    *(".mozilla", ".thunderbird", "Library/Keychains", "Library/Cookies"),
)
_IN_CONFIG = (
    *("gh", "glab-cli", "hub", "gcloud", "doctl", "op", "rclone", "sops", "github-copilot", "opencode"),
    *("git/credentials", "containers/auth.json", "pypoetry/auth.toml", "composer/auth.json", "goose"),
    *("google-chrome", "chromium", "BraveSoftware", "microsoft-edge"),
)
_IN_DATA = ("keyrings", "kwalletd", "opencode", "fish/fish_history", "uv/credentials")
_IN_RUNTIME = ("containers/auth.json", "keyring", "gvfs")
# Root owns these, so it needs no capability to read them.
_OF_ROOT = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")
_OF_THE_SYSTEM = ("/run/secrets", "/run/credentials", "/run/initctl")
_NAMED_BY = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GNUPGHOME", "KUBECONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR", "PASSWORD_STORE_DIR", "NETRC", "XAUTHORITY"),
)


def credentials() -> list[str]:
    """Those that exist."""
    own, variable = str(home()), os.environ.get
    below = (
        (own, _IN_HOME),
        (variable("XDG_CONFIG_HOME") or f"{own}/.config", _IN_CONFIG),
        (variable("XDG_DATA_HOME") or f"{own}/.local/share", _IN_DATA),
        (variable("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}", _IN_RUNTIME),
        (variable("CARGO_HOME") or f"{own}/.cargo", ("credentials", "credentials.toml")),
    )
    paths = [f"{folder}/{name}" for folder, names in below if os.path.isdir(folder) for name in names]
    paths += [path for name in _NAMED_BY for path in variable(name, "").split(":") if os.path.isabs(path)]
    paths += _OF_THE_SYSTEM + (_OF_ROOT if os.getuid() == 0 else ())
    return [path for path in paths if os.access(path, os.F_OK)]
