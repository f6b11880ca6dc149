# What the other machine runs. It is sent over each new connection, and nothing of it is installed there.
# A job is a folder, named by its key. Making that folder is the one step that claims the job, so a
# request that is repeated starts nothing twice. Keep to bash 3.2.

jobs_folder=$HOME/.codewave/jobs
boot=$(cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.boottime 2>/dev/null | tr -cd 0-9)
(umask 077 && mkdir -p "$jobs_folder")

# MARK FUNCTION ARGUMENT...
answer() {
  "${@:2}" </dev/null 2>&1
  printf '\n%s %s\n' "$1" "$?"
}

# Sets `place` from a folder as the settings have it.
locate() {
  case $1 in
    '~' | '') place=$HOME ;;
    '~/'*) place=$HOME/${1#'~/'} ;;
    /*) place=$1 ;;
    *) place=$HOME/$1 ;;
  esac
}

# Sets `born` to what tells this process from a later one with its id, and fails if it has ended.
birth_of() {
  local stat
  born=-
  if [ -r /proc/self/stat ]; then
    read -r stat 2>/dev/null <"/proc/$1/stat" || return 1
    set -- ${stat##*) }
    born=${20}
    [ "$1" != Z ]
  else
    kill -0 "$1" 2>/dev/null
  fi
}

# KEY GROUP [KNOWN...]: the job's processes, by their group, their variable and their descent.
members() {
  local marked
  marked=$(grep -lsxz "CODEWAVE_TASK=$1" /proc/[0-9]*/environ | cut -d/ -f3)
  ps -A -o pid= -o ppid= -o pgid= -o stat= | awk -v group="$2" -v seeds="$(echo $marked "${@:3}")" '
    BEGIN { split(seeds, list); for (i in list) seed[list[i]] = 1 }
    $4 !~ /^Z/ { parent[$1] = $2; if ($3 == group || $1 in seed) found[$1] = 1 }
    END {
      do { more = 0; for (p in parent) if (!(p in found) && parent[p] in found) more = found[p] = 1 } while (more)
      for (p in found) print p
    }'
}

# KEY: sets `group`, which is only known to be the job's while its holder lives.
group_of() {
  local pid birth its_boot host
  group=none
  read -r pid birth its_boot host 2>/dev/null <"$jobs_folder/$1/holder" &&
    [ "$its_boot" = "${boot:--}" ] && birth_of "$pid" && [ "$born" = "$birth" ] &&
    { read -r group 2>/dev/null <"$jobs_folder/$1/group" || true; }
}

# LOG LIMIT: frees the middle of a log that nobody will read, where the file system can. No byte moves.
trim() {
  local size start=$(($2 / 10 + 1))
  while sleep 2 && size=$(wc -c <"$1"); do
    [ $((size - 2 * $2)) -le $start ] || fallocate -p -o $start -l $((size - 2 * $2 - start)) "$1"
  done
}

# LOG: opens descriptor 3 to it, and sets `copier`. With no pipe between, `>/dev/stderr` would empty the log.
# A write that the disk refuses is dropped, since the job would die of a closed pipe.
open_log() {
  exec 3> >(trap '' TERM; exec >>"$1" 2>/dev/null; until cat; do [ $? = 1 ] || break; done)
  copier=$!
}

# Waits until the log has all output, but not long for a process that has escaped with the pipe.
drain() {
  local round
  for ((round = 0; round < 60; round++)); do
    kill -0 $copier 2>/dev/null || return 0
    if [ $round -lt 20 ]; then sleep 0.002; else sleep 0.1; fi
  done
}

# KEY FOLDER COMMAND: sets `job`. It fails with 0 in `outcome` if an earlier request has claimed the job.
claim() {
  job=$jobs_folder/$1 outcome=1
  locate "$2"
  [ ! -d "$job" ] || { outcome=0; return 1; }
  [ -d "$place" ] || { echo "The folder $place does not exist there. Make it, or correct folder."; return 1; }
  [ -d "$jobs_folder" ] || mkdir -p -m 700 "$jobs_folder" || return
  mkdir "$job" || { [ ! -d "$job" ] || outcome=0; return 1; }
  : >"$job/log" && printf '%s\n' "$3" >"$job/command"
}

# KEY FOLDER COMMAND LIMIT
start() {
  local program
  for program in ps awk grep; do
    command -v $program >/dev/null || { echo "It lacks $program, which a stop needs. Install that."; return 1; }
  done
  claim "$@" || return $outcome
  (
    set -m
    hold "$1" "$4" </dev/null >/dev/null 2>&1 &
    birth_of $!
    echo "$! $born ${boot:--} $HOSTNAME" >"$job/holder"
  )
}

hold() {
  open_log "$job/log"
  set -m
  (cd "$place" && CODEWAVE_TASK=$1 exec "$BASH" "$job/command") >&3 2>&3 3>&- &
  local group=$! code left=
  exec 3>&-
  echo $group >"$job/group"
  trim "$job/log" "$2" &
  local trimming=$!
  set +m
  wait $group
  code=$?
  if kill -0 -- -$group || grep -qsxz "CODEWAVE_TASK=$1" /proc/[0-9]*/environ; then
    sleep 0.1 # A pipeline's last words may trail the shell.
    [ -z "$(members "$1" $group)" ] || left=left
  fi
  [ "$left" ] || drain
  local size=0
  [ ! -s "$job/log" ] || size=$(wc -c <"$job/log")
  echo "$code $((size)) $left" >"$job/exit"
  if [ "$left" ]; then
    while [ "$(members "$1" $group)" ]; do
      # The id of an empty group may go to a stranger.
      [ $group = none ] || kill -0 -- -$group || { group=none; echo none >"$job/group"; }
      sleep 2
    done
    drain
    : >"$job/gone"
  fi
  kill -- -$trimming
}

# KEY FOLDER COMMAND LIMIT OPTION...
submit() {
  claim "$@" || return $outcome
  {
    echo '#!/usr/bin/env bash'
    declare -f trim open_log drain batch
    printf 'batch %q %q %q\n' "$job" "$place" "$4"
  } >"$job/batch"
  local log=${job//%/%%}/log
  sbatch --parsable --no-requeue "${@:5}" --job-name="$1" --chdir="$place" --output="$log" --error="$log" \
    --open-mode=append "$job/batch" >"$job/id" 2>"$job/said"
  echo $? >"$job/submitted"
}

# JOB FOLDER LIMIT
batch() {
  local signalled= code size trimming
  trap 'signalled=signalled' TERM
  rm -f "$1/exit"
  : >"$1/started"
  trim "$1/log" "$3" >/dev/null 2>&1 &
  trimming=$!
  open_log "$1/log"
  (cd "$2" && exec bash "$1/command") </dev/null >&3 2>&3 3>&-
  code=$?
  exec 3>&-
  kill $trimming 2>/dev/null
  drain
  size=$(wc -c <"$1/log")
  echo "$code $((size)) $signalled" >"$1/exit"
  rm -f "$1/started"
  exit $code
}

# KEY: succeeds if no request has claimed the job, and then none can.
withdraw() { mkdir -p -m 700 "$jobs_folder" && mkdir "$jobs_folder/$1" 2>/dev/null; }

# KEY...: a line of `key|phase|Slurm's id|exit` for each, and then the sizes of the logs.
look() {
  local key phase id ending word pid birth its_boot host logs=()
  cd "$jobs_folder" 2>/dev/null
  for key; do
    phase=starting id= ending=
    if [ ! -d "$jobs_folder/$key" ]; then
      phase=missing
    elif read -r pid birth its_boot host 2>/dev/null <"$key/holder"; then
      if [ -e "$key/gone" ] || [ -e "$key/stopped" ]; then phase=gone
      elif group_of "$key"; then phase=running
      elif [ -s "$key/exit" ] && read -r ending <"$key/exit" && [ "${ending%left}" = "$ending" ]; then phase=gone
      elif [ "$its_boot" = "${boot:--}" ]; then [ "$(members "$key" none)" ] && phase=running || phase=gone
      elif [ "$host" = "$HOSTNAME" ]; then phase=restarted
      else phase="elsewhere $host"
      fi
    elif read -r word 2>/dev/null <"$key/submitted"; then
      phase=queued
      [ "$word" = 0 ] || phase=refused
      [ ! -e "$key/started" ] || phase=running
      while read -r word; do id=$word; done <"$key/id"
    fi
    read -r ending 2>/dev/null <"$key/exit" || ending=
    [ ! -s "$key/log" ] || logs[${#logs[@]}]=$key/log
    echo "$key|$phase|$id|$ending"
  done
  [ ${#logs[@]} = 0 ] || wc -c "${logs[@]}"
  return 0
}

# KEY FILE OFFSET COUNT
fetch() { tail -c +$(($3 + 1)) "$jobs_folder/$1/$2" | head -c "$4"; } 2>/dev/null

# KEY...: it goes on if the connection is lost.
stop() {
  local key
  for key; do (set -m; end_tree "$key" </dev/null >/dev/null 2>&1 &); done
}

end_tree() {
  local round left pid birth its_boot host
  # Another host's processes cannot be seen from here, which must not pass for their end.
  read -r pid birth its_boot host <"$jobs_folder/$1/holder" &&
    [ "$its_boot" != "${boot:--}" ] && [ "$host" != "$HOSTNAME" ] && return
  echo yes >"$jobs_folder/$1/stopping"
  group_of "$1" && [ ! -s "$jobs_folder/$1/group" ] && sleep 0.2 && group_of "$1"
  left=$(members "$1" "$group")
  kill -TERM $left
  kill -CONT $left
  for ((round = 0; round < 50 && ${#left}; round++)); do
    sleep 0.1
    left=$(members "$1" "$group" $left)
    [ $round -lt 8 ] || kill -KILL $left
  done
  [ "$left" ] || sleep 0.2 # The holder notes the exit code.
  echo $left >"$jobs_folder/$1/stopped"
}

# KEY: the addresses on which it listens, as Linux writes them.
listening() {
  group_of "$1"
  local pid sockets
  sockets=$(for pid in $(members "$1" "$group"); do ls -l "/proc/$pid/fd"; done 2>/dev/null |
    sed -n 's/.*socket:\[\([0-9]*\)\]$/\1/p')
  cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
    awk -v sockets=" $(echo $sockets) " '$4 == "0A" && index(sockets, " " $10 " ") { print $2 }'
} 2>/dev/null

# KEY...: an empty folder stays for a key that ends in a slash, since its request may yet arrive.
forget() {
  cd "$jobs_folder" && rm -rf -- "${@%/}" || return
  local key
  for key; do [ "${key%/}" = "$key" ] || mkdir "$key"; done
}

# PROGRAM ARGUMENT...: without the person's defaults, such as SQUEUE_PARTITION, which would hide a job.
unfiltered() (
  unset ${!SQUEUE_@} ${!SACCT_@} ${!SCANCEL_@}
  exec "$@"
)

queue() { unfiltered squeue --noheader --all --states=all --user="$(id -un)" --format='%i|%j|%T|%r'; }

accounts() { unfiltered sacct --noheader --parsable2 --allocations --jobs="$1" --format=JobIDRaw,JobName,State; }

# LINK FOLDER: gives rsync a way to the folder whose name no shell can misread, and prints the real one.
open_folder() {
  locate "$2"
  mkdir -p "$place" && cd "$place" && ln -sfn "$PWD" "$jobs_folder/$1" && pwd -P
}

# FOLDER NAME...: a letter for each (none, file, link, other), and then a hash for each file and link.
hashes() {
  local name hash=sha256sum files=() links=()
  command -v sha256sum >/dev/null || hash='shasum -a 256'
  cd "$1" || return
  for name in "${@:2}"; do
    if [ -L "$name" ]; then printf l; links[${#links[@]}]=./$name
    elif [ -f "$name" ] && [ -r "$name" ]; then printf f; files[${#files[@]}]=./$name
    elif [ -e "$name" ]; then printf o
    else printf n
    fi
  done
  echo
  [ ${#files[@]} = 0 ] || printf '%s\0' "${files[@]}" | xargs -0 $hash || return
  for name in "${links[@]}"; do readlink "$name" | $hash; done
}

# FOLDER NAME...
remove() { cd "$1" && printf '%s\0' "${@:2}" | xargs -0 rm -f --; }

# FOLDER PROGRAM...: what is amiss.
inspect() {
  local program
  for program in "${@:2}"; do command -v "$program" >/dev/null || echo "missing $program"; done
  [ -w "$jobs_folder" ] || echo "unwritable $jobs_folder"
  locate "$1"
  [ -d "$place" ] || echo "absent $place"
}
