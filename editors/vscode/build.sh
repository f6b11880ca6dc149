#!/bin/sh
# Builds codewave.vsix beside this file.
set -eu
cd "$(dirname "$0")"

if ! command -v npm >/dev/null; then
  echo "Building the extension needs Node.js 20 or newer, with npm." >&2
  exit 1
fi
if ! cat package.json package-lock.json | cmp -s - node_modules/.installed; then
  npm ci --loglevel=error
  cat package.json package-lock.json >node_modules/.installed
fi
npm run --silent bundle
npm run --silent package
