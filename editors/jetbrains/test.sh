#!/bin/sh
# Builds the plug-in against the real platform classes, and drives it under Xvfb. Installs what is missing first.
set -eu
cd "$(dirname "$0")/../.."

packages="default-jdk ecj fonts-dejavu-core libgoogle-gson-java libguava-java libintellij-core-java
  libintellij-extensions-java libintellij-jps-model-java libintellij-utils-java libmockito-java xvfb xz-utils"
if ! command -v apt-get >/dev/null; then
  echo "These tests need Debian, whose packages hold the IntelliJ platform." >&2
  exit 1
fi
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
if [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' $packages 2>&1 | sort -u)" != installed ]; then
  $as_root apt-get update -qq -o Acquire::Retries=3
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -o Acquire::Retries=3 \
    -o DPkg::Lock::Timeout=300 --no-install-recommends $packages >/dev/null
fi
PATH=/usr/lib/jvm/default-java/bin:$PATH

recipe=editors/jetbrains/test/platform.sh
ide="${XDG_CACHE_HOME:-$HOME/.cache}/codewave-tests/intellij-$(cksum <$recipe | cut -d ' ' -f 1)"
[ -e "$ide/built" ] || as_root=$as_root $recipe "$ide"

rm -rf editors/jetbrains/screenshots
INTELLIJ=$ide exec .venv/bin/pytest -q editors/jetbrains/test "$@"
