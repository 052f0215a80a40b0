# A run as a Slurm job. The folder is on the cluster's shared /home, and its name is the job's.

# Slurm forgets a job some minutes after its end, so the id is also kept in the folder.
job_ids() {
  squeue --noheader --states all --user "$(id -un)" --name "${run##*/}" --format %F | sort -un
}

# A submission whose answer was lost is found again by its name. Arguments: sbatch's own.
submit() {
  mkdir -p "$node" && (
    flock -w 10 9 || exit
    [ ! -e "$run/identity" ] && [ ! -e "$run/cancelled" ] || exit 0
    set -o pipefail
    id=$(job_ids) || exit
    if [ -z "$id" ]; then
      set -- "$(command -v sbatch)" --parsable --hold --no-requeue --job-name "${run##*/}" \
        --output "$node/log" --error "$node/log" "$@" "$run/batch"
      id=$(. "$run/env" && "$@" 9>&-) || exit 3
    fi
    printf %s "${id%%[!0-9]*}" > "$run/identity.new" && mv "$run/identity.new" "$run/identity"
  ) 9>> "$run/lock"
}

# Prints the job's id, a dash if there is only the folder, or nothing.
recorded_job() {
  [ ! -d "$run" ] || cat "$run/identity" 2> /dev/null || echo -
}

# Arguments: ID
release() {
  has_identity "$1" || return 0
  local reasons
  reasons=$(squeue --noheader --states PENDING --name "${run##*/}" --format '%F %r') || return
  case $'\n'$reasons in *$'\n'"$1 JobHeldUser"*) scontrol release "$1" ;; esac
}

# Prints STATE|EXIT|NODES|REASON for the job, or for each task of an array. Arguments: ID
job_status() {
  local known
  known=$(job_ids) || return
  if grep -qx "$1" <<< "$known"; then
    scontrol --oneliner show job "$1" | while read -r line; do
      for key in JobState ExitCode NodeList Reason; do
        [[ $line =~ \ $key=([^ ]*) ]] && printf %s "${BASH_REMATCH[1]}"
        printf '|'
      done
      echo
    done
  elif known=$(sacct --noheader --parsable2 --allocations --jobs "$1" --name "${run##*/}" \
    --format State,ExitCode,NodeList,Reason 2> /dev/null) && [ -n "$known" ]; then
    echo "$known"
  elif [ -e "$node/exit" ]; then
    echo "ENDED|$(cat "$node/exit")||"
  fi
}

# Prints the names of the logs of the nodes after the first.
other_logs() {
  ls "$node/logs" 2> /dev/null
  return 0
}

# Arguments: NAME LINES BYTES
job_log() {
  if [ "$1" = batch ]; then show_tail "$node/log" "$2" "$3"; else show_tail "$node/logs/$1" "$2" "$3"; fi
}

# Arguments: NAME OFFSET BYTES
job_log_from() {
  if [ "$1" = batch ]; then show_from "$node/log" "$2" "$3"; else show_from "$node/logs/$1" "$2" "$3"; fi
}

active_jobs() {
  squeue --noheader --user "$(id -un)" --name "${run##*/}" --format %F
}

cancel() {
  [ -d "$run" ] || return 0
  (flock -w 10 9 && touch "$run/cancelled" && active=$(active_jobs) &&
    { [ -z "$active" ] || scancel $active; }) 9>> "$run/lock" || return
  while finish_cancel || return; [ -d "$run" ] && [ "$SECONDS" -lt 4 ]; do sleep 0.2; done
}

# The folder goes only when Slurm shows that the job has ended.
finish_cancel() {
  [ -e "$run/cancelled" ] || return 0
  local active
  active=$(active_jobs) || return
  [ -n "$active" ] || rm -rf "$run" "$run".??????
}

# Prints NODE|PARTITION|STATE.
partitions() {
  sinfo --noheader --Node --format '%N|%P|%T'
}

# The batch script of a command or a recipe.
batch() {
  . "$run/settings"
  scontrol show hostnames "$SLURM_JOB_NODELIST" > "$run/hosts" && mkdir -p "$node/logs" || return
  export NNODES=$SLURM_JOB_NUM_NODES NODE_RANK=0 MASTER_ADDR=$(head -n 1 "$run/hosts")
  local each=(srun --nodes "$NNODES" --ntasks "$NNODES" --ntasks-per-node 1 --kill-on-bad-exit=1
    --cpu-bind none "$BASH" "$run/stoker.sh" task "${node##*/}")
  if [ -s "$run/setup" ]; then "${each[@]}" set_up; fi &&
    if [ "$launcher" = every-node ]; then "${each[@]}" launch; else (task launch); fi
  local code=$?
  echo "$code:0" > "$node/exit"
  return "$code"
}

task() {
  export NODE_RANK=${SLURM_NODEID:-0}
  [ "$NODE_RANK" = 0 ] || exec >> "$node/logs/$SLURMD_NODENAME" 2>&1
  if [ "$1" = set_up ]; then set_up; else exec "$BASH" "$run/launch"; fi
}
