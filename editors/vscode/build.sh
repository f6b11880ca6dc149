#!/bin/sh
# Builds codewave.vsix beside this file.
set -eu
cd "$(dirname "$0")"

if ! command -v npm >/dev/null; then
  echo "Building the extension needs Node.js 20 or newer, with npm." >&2
  exit 1
fi
if ! cmp -s package.json node_modules/.installed; then
  npm install --loglevel=error
  cp package.json node_modules/.installed
fi
npm run --silent bundle
npm run --silent package
