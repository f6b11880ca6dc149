#!/bin/sh
# Drives real ACP agents, where they can reach nothing but the scripted model. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../../.."

if ! command -v bwrap >/dev/null; then
  echo "The real agents need Linux and bubblewrap, for a network namespace. Install bubblewrap." >&2
  exit 1
fi

# About 1.5 GB, so it is kept until the pinned versions change. Node comes along: one adapter needs version 22.
pins=tests/interop/agents/package.json
cache=${XDG_CACHE_HOME:-$HOME/.cache}/codewave-interop
mkdir -p "$cache"
(
  flock 9
  if ! cmp -s "$pins" "$cache/installed"; then
    rm -rf "$cache/installed" "$cache/node_modules" "$cache/bin"
    cp "$pins" "$cache"
    (cd "$cache" && npm install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error)
    # OpenCode's install script would do this, and run the program too.
    mkdir "$cache/bin"
    ln -s "../node_modules/opencode-linux-$(node -p process.arch)/bin/opencode" "$cache/bin"
    cp "$pins" "$cache/installed"
  fi
) 9>"$cache/lock"

exec env -i PATH="$cache/bin:$cache/node_modules/.bin:$PATH" LANG=C.UTF-8 \
  bwrap --dev-bind / / --unshare-net --unshare-pid --proc /proc --die-with-parent \
  .venv/bin/pytest -q tests/interop/agents/real_agents.py "$@"
