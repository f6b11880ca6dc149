#!/bin/sh
# Drives `codewave acp` with the official TypeScript SDK, which it installs into a temporary folder.
set -eu
cd "$(dirname "$0")/../.."

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cp tests/interop/*.ts tests/interop/*.json "$build"
(cd "$build" && npm install --ignore-scripts --no-audit --no-fund --loglevel=error && node_modules/.bin/tsc)

.venv/bin/python -m tests.interop.stage "$build/client.js"
