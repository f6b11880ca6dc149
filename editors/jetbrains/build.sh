#!/bin/sh
# Compiles the plug-in against the IDE in the folder $1, and packs codewave-tasks.zip in $2 or beside this file.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
ide=${1:-}
zip=${2:-$here}/codewave-tasks.zip

case $ide in "~/"*) ide=$HOME/${ide#"~/"} ;; esac
[ ! -d "$ide/Contents/lib" ] || ide=$ide/Contents
if [ -z "$ide" ] || ! ls "$ide"/lib/*.jar >/dev/null 2>&1; then
  echo "Name the folder of an installed JetBrains IDE, which holds lib/*.jar: make jetbrains IDE=PATH" >&2
  exit 1
fi

# The IDE's own compiler can read its classes, however new they are.
if [ -x "$ide/jbr/bin/javac" ]; then
  set -- "$ide/jbr/bin/javac"
elif [ -x "$ide/jbr/Contents/Home/bin/javac" ]; then
  set -- "$ide/jbr/Contents/Home/bin/javac"
elif command -v javac >/dev/null; then
  set -- javac --release 8
else
  echo "This IDE has no javac. Install a JDK that is as new as the IDE's own Java." >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/classes" "$work/codewave-tasks/lib"
"$@" -proc:none -encoding UTF-8 -Xlint:-options -classpath "$ide/lib/*:$ide/lib/modules/*" -d "$work/classes" \
  "$here"/src/codewave/*/*.java
# An IDE's Java has no `jar`.
python3 -m zipfile --create "$work/codewave-tasks/lib/codewave-tasks.jar" "$work"/classes/* "$here"/resources/*
python3 -m zipfile --create "$zip" "$work/codewave-tasks"
echo "Built $zip. Install it under Settings | Plugins | Install Plugin from Disk."
