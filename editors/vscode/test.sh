#!/bin/sh
# Checks the extension, and drives its package in a real editor. Installs what is missing first.
set -eu
cd "$(dirname "$0")"

version=4.114.0
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/codewave-tests/code-server-$version"

if [ -z "${CODE_SERVER:-}" ]; then
  CODE_SERVER="$prefix/bin/code-server"
  if [ ! -e "$prefix/installed" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "Install micromamba, or set CODE_SERVER to the path of code-server." >&2
      exit 1
    fi
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "code-server=$version"
    touch "$prefix/installed"
  fi
fi

if [ -z "${CHROMIUM:-}" ]; then
  if ! command -v chromium >/dev/null; then
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
      echo "Install chromium, or set CHROMIUM to its path." >&2
      exit 1
    fi
    apt-get update -qq -o Acquire::Retries=3
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300 \
      --no-install-recommends chromium fonts-dejavu-core >/dev/null
  fi
  CHROMIUM=$(command -v chromium)
fi

if grep -q '://' package-lock.json; then
  echo "package-lock.json holds an address. Run \`npm run lock\` in editors/vscode." >&2
  exit 1
fi
./build.sh
rm -rf screenshots
npm run --silent lint
export CODE_SERVER CHROMIUM
npm test --silent
