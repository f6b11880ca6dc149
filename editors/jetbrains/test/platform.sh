#!/bin/sh
# Makes the folder $1 look like an IDE's: its lib/ gets the real IntelliJ platform of 2018.3.
# Debian's jars lack tool windows and notifications, so those are compiled from its source package.
set -eu
ide=$1
jars=/usr/share/java
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Source entries for the machine's own mirrors, in a folder of ours, so that its apt settings stay as they are.
mkdir -p lists/partial cache parts
entries() {
  apt-get indextargets --format \
    'deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Identifier: Packages' 'Origin: Debian' 'Component: main' | sort -u
}
[ -n "$(entries)" ] || $as_root apt-get update -qq -o Acquire::Retries=3
entries >sources.list
private_apt() {
  apt-get -qq -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceList="$work/sources.list" \
    -o Dir::Etc::SourceParts="$work/parts" -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" "$@"
}
private_apt update
private_apt source --download-only intellij-community-idea
mkdir source lib
tar -xf intellij-community-idea_*.orig.tar.xz --strip-components=1 -C source

for jar in intellij-core intellij-extensions intellij-util-all intellij-jps-model-all intellij-java-compatibility \
  org.jetbrains.annotations-java8 org.jetbrains.annotations-common libtrove-intellij jdom2-intellij \
  picocontainer-1.3 log4j-1.2 gson guava; do
  cp "$jars/$jar.jar" lib/
done

# What needs Kotlin classes does not compile, and throws if it is called. The plug-in calls none of it.
platform=source/platform
ecj -8 -proc:none -proceedOnError -nowarn -encoding UTF-8 -classpath "$(printf '%s:' lib/*.jar)" -d classes \
  $platform/platform-api/src $platform/editor-ui-api/src $platform/projectModel-api/src >ecj.log 2>&1 || true
if [ ! -e classes/com/intellij/openapi/wm/ToolWindowFactory.class ]; then
  tail ecj.log >&2
  exit 1
fi
jar --create --file lib/platform-api.jar -C classes .
rm -rf "$ide"
mkdir -p "$ide"
mv lib "$ide/"
touch "$ide/built"
