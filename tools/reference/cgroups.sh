# shellcheck shell=bash
# The cluster's cgroups, always beneath the caller's own. Sourced by `cluster`.

# Print the directory of this process's own cgroup in every hierarchy.
own_cgroups() {
  local controllers path hierarchy
  while IFS=: read -r _ controllers path; do
    hierarchy=${controllers#name=}
    hierarchy=/sys/fs/cgroup/${hierarchy:-unified}
    if [[ -d $hierarchy ]]; then echo "$hierarchy${path%/}"; fi
  done </proc/self/cgroup
}

make_cgroup() {
  local file
  mkdir "$1"
  for file in cpuset.cpus cpuset.mems; do  # a new cpuset is empty and accepts no process
    if [[ -f $1/$file ]]; then cat "${1%/*}/$file" >"$1/$file"; fi
  done
}

# The cluster's cgroups say exactly which processes are its own.
cmd_pids() {
  local cgroup
  cgroup=$(grep -s -m1 '^/sys/fs/cgroup/pids/' "$STATE/cgroups") || return 0
  find "$cgroup/${1:-}" -name cgroup.procs -exec cat {} + 2>/dev/null || true
}

# kill_processes [HOST]: succeeds once none is left.
kill_processes() {
  local pids
  mapfile -t pids < <(cmd_pids "$@")
  ((${#pids[@]})) || return 0
  kill -KILL "${pids[@]}"
  return 1
}

reaped() {
  local pid
  for pid; do [[ ! -e /proc/$pid ]] || return 1; done
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }
