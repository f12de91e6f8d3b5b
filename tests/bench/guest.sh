# shellcheck shell=bash
# Measures a profiler of the whole machine, from inside a guest. Prints readings, one JSON object a
# line, for tests/bench/guest.py. While the clock runs it starts no process, which a profiler would
# have to look at.

set -euo pipefail
cgroups=/sys/fs/cgroup
# Longer than any profiler holds a sample.
drain_seconds=7
exec {never}<> <(:)

pause() {
    read -rt "$1" -u "$never" || true
}

# enter CGROUP COMMAND...: starts it in the background.
enter() {
    mkdir "$cgroups/$1"
    (echo "$BASHPID" >"$cgroups/$1/cgroup.procs" && exec "${@:2}") >"/tmp/$1.log" 2>&1 &
    disown
}

end() {
    echo 1 >"$cgroups/$1/cgroup.kill"
    until rmdir "$cgroups/$1" 2>/dev/null; do pause 0.1; done
}

# total KEY FILE...: sets `sum` to that of the numbers after KEY. A file may have gone.
total() {
    local file key value
    sum=0
    for file in "${@:2}"; do
        while read -r key value _; do
            [[ $key != "$1" ]] || sum=$((sum + value))
        done 2>/dev/null <"$file" || true
    done
}

# of_profiler KEY FILE: the same, in /proc/PID/FILE of each of the profiler's processes.
of_profiler() {
    local pid files=()
    # shellcheck disable=SC2206 # FILE may be a pattern
    while read -r pid; do files+=(/proc/$pid/$2); done <$cgroups/profiler/cgroup.procs
    total "$1" "${files[@]}"
}

read_memory() {
    of_profiler Pss: smaps_rollup && printf '{"pss": %d' $((sum * 1024))
    total kernel $cgroups/profiler/memory.stat && printf ', "kernel": %d' $sum
    total slab_reclaimable $cgroups/profiler/memory.stat && printf ', "caches": %d}\n' $sum
}

read_counters() {
    total usage_usec $cgroups/profiler/cpu.stat && printf '"cpu_us": %d' $sum
    of_profiler voluntary_ctxt_switches: 'task/*/status' && printf ', "wakeups": %d' $sum
    total intr /proc/stat && printf ', "interrupts": %d, "time": %s' $sum "$EPOCHREALTIME"
}

ask_tools() {
    local status=null
    [[ ! -S /run/jitprof/socket ]] || status=$(jitprof-ctl status --format json | tr -d '\n')
    printf '"programs": %s, "maps": %s' "$(bpftool --json prog show)" "$(bpftool --json map show)"
    printf ', "status": %s' "$status"
}

# The tools get sampled too. What that costs falls outside the counters of these two readings.
begin_phase() {
    pause $drain_seconds
    printf '{' && ask_tools
    pause $drain_seconds
    printf ', ' && read_counters && echo '}'
}

end_phase() {
    read_memory
    pause $drain_seconds
    printf '{' && read_counters && printf ', ' && ask_tools && echo '}'
}

# measure_idle SECONDS COMMAND...: starts the profiler, and leaves the machine alone.
measure_idle() {
    enter profiler "${@:2}"
    pause 30
    # This shell gets sampled now and then, and no phase should pay for loading its binaries.
    local busy_until=$((SECONDS + 2))
    while ((SECONDS < busy_until)); do read_memory >/dev/null; done
    pause 30
    begin_phase
    pause "$1"
    end_phase
}

# measure_work WARM_UP_SECONDS SECONDS COMMAND...: the work is frozen while the costs are read.
measure_work() {
    local tenth since
    enter work "${@:3}"
    for ((tenth = 0; tenth < $1 * 10; tenth++)); do
        pause 0.1
        read_memory
    done
    echo 1 >$cgroups/work/cgroup.freeze
    begin_phase
    since=$EPOCHREALTIME
    echo 0 >$cgroups/work/cgroup.freeze
    pause "$2"
    echo 1 >$cgroups/work/cgroup.freeze
    echo "{\"since\": $since, \"until\": $EPOCHREALTIME}"
    end_phase
    grep -q 'populated 1' $cgroups/work/cgroup.events || { cat /tmp/work.log >&2 && false; }
    end work
}
