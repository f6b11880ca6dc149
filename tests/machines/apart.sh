#!/usr/bin/env bash
# Installs sshd and Slurm from Debian, and runs a command where it can start them: as root, with only loopback,
# and with process ids of its own, so that nothing outlives it.
set -euo pipefail
[ "$(id -u)" = 0 ] || exec sudo --preserve-env=PATH "$0" "$@"
export PATH=$PATH:/usr/sbin

packages=(slurmctld slurmd slurmdbd slurm-client munge mariadb-server openssh-server openssh-client rsync iproute2 procps)
if [ "$(dpkg-query -W -f='${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed)" != ${#packages[@]} ]; then
  # Debian would start these servers for the whole machine.
  if [ ! -e /usr/sbin/policy-rc.d ]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
  fi
  apt-get update -qq -o Acquire::Retries=3
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300 \
    --no-install-recommends "${packages[@]}" >/dev/null
fi

# Slurm's daemons resolve no name while 127.0.0.1 is the only address. Bash stays, to reap orphans.
unshare --net --uts --pid --fork --kill-child --mount-proc bash -c '
  ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost && "$@"; exit' apart "$@"
