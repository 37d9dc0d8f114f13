# shellcheck shell=bash
# The twin of cluster.h, for bats and scripts: etcd, nodes and mounts on loopback, with regionfs on PATH.
#
#   rig_new DIRECTORY [ETCD_MEMBERS]     sets CLUSTER (the URL) and KEY_FILE
#   rig_init [OPTION...]                 rig_start_node NAME [OPTION...]
#   rig_mount NAME [OPTIONS]             rig_start NAME READY_TEXT COMMAND...
#   rig_kill, rig_stop, rig_pause, rig_resume, rig_restart NAME          rig_free
#
# Process NAME keeps its data in DIRECTORY/NAME and logs to DIRECTORY/NAME.log. It is killed when the shell
# that started it ends, so call these from no subshell. With RIG_DURABLE=1, etcd syncs its disk.

rig_port() {
    local port
    # Below the range from which the kernel hands ports out.
    until port=$((10000 + SRANDOM % 22000)) && [[ -z $(ss -Htan "sport = :$port") ]]; do :; done
    echo "$port"
}

rig_spawn() {
    local name=$1 signal=KILL
    [[ ${rig_ready[$name]} != mounted ]] || signal=TERM
    touch "$rig_directory/$name.log"
    rig_log_start[$name]=$(stat -c %s "$rig_directory/$name.log")
    # In a session of its own, Ctrl-C leaves the order of stopping to rig_free. bats waits for descriptor 3.
    eval "exec setsid setpriv --pdeathsig $signal ${rig_commands[$name]}" \
        </dev/null &>>"$rig_directory/$name.log" 3>&- &
    rig_pids[$name]=$!
}

rig_is_ready() {
    if [[ ${rig_ready[$1]} == mounted ]]; then
        timeout 60 test -e "$rig_directory/$1/.regionfs"
    else
        [[ $(tail -c "+$((rig_log_start[$1] + 1))" "$rig_directory/$1.log") == *"${rig_ready[$1]}"* ]]
    fi
}

rig_await() {
    local deadline=$((SECONDS + 90))
    until rig_is_ready "$1"; do
        if ! kill -0 "${rig_pids[$1]}" 2>/dev/null || ((SECONDS > deadline)); then
            echo "$1 did not start:" >&2
            tail -n 25 "$rig_directory/$1.log" >&2
            rig_kill "$1"
            return 1
        fi
        sleep 0.05
    done
}

rig_define() {
    rig_ready[$1]=$2
    rig_commands[$1]=$(printf '%q ' "${@:3}")
}

rig_start() {
    rig_define "$@"
    rig_restart "$1"
}

# An etcd member is not waited for, since one is ready only when most are.
rig_restart() {
    rig_spawn "$1"
    [[ $1 == etcd* ]] || rig_await "$1"
}

rig_new() {
    declare -gA rig_pids=() rig_commands=() rig_ready=() rig_log_start=()
    rig_directory=$(realpath "$1")
    local count=${2:-1} i clients=() peers=() members=() options=()
    [[ ${RIG_DURABLE-} ]] || options+=(--unsafe-no-fsync)
    ((count > 1)) || options+=(--heartbeat-interval 20 --election-timeout 100)
    for ((i = 1; i <= count; i++)); do
        clients[i]=127.0.0.1:$(rig_port) peers[i]=http://127.0.0.1:$(rig_port)
        members[i]=etcd$i=${peers[i]}
    done
    for ((i = 1; i <= count; i++)); do
        rig_start "etcd$i" 'serving insecure client requests' etcd --name "etcd$i" "${options[@]}" \
            --data-dir "$rig_directory/etcd$i" --initial-cluster "$(IFS=, && echo "${members[*]}")" \
            --{listen,advertise}-client-urls="http://${clients[i]}" \
            --{listen,initial-advertise}-peer-urls="${peers[i]}"
    done
    for ((i = 1; i <= count; i++)); do
        rig_await "etcd$i" || return
    done
    CLUSTER=etcd://$(IFS=, && echo "${clients[*]}")/lab KEY_FILE=$rig_directory/key
    export CLUSTER KEY_FILE
    [[ -e $KEY_FILE ]] || regionfs keygen "$KEY_FILE" &>/dev/null
}

rig_init() {
    regionfs cluster init "$CLUSTER" --key-file "$KEY_FILE" "$@"
}

# With no option, its capacity is not measured.
rig_start_node() {
    (($# > 1)) || set -- "$1" --cpus 1 --mips 1000
    rig_start "$1" ' is up at ' regionfs node "$rig_directory/$1" --name "$1" --cluster "$CLUSTER" \
        --key-file "$KEY_FILE" --listen "127.0.0.1:$(rig_port)" "${@:2}"
}

rig_mount() {
    rig_start "$1" mounted regionfs mount -f "$CLUSTER" "$rig_directory/$1" -o "key_file=$KEY_FILE,${2-}"
}

rig_pause() {
    kill -STOP "${rig_pids[$1]}"
}

rig_resume() {
    kill -CONT "${rig_pids[$1]}"
}

rig_reap() {
    local status=0
    wait "${rig_pids[$1]}" 2>/dev/null || status=$?
    unset "rig_pids[$1]"
    [[ ${rig_ready[$1]} != mounted ]] || fusermount3 -uzq "$rig_directory/$1" 2>/dev/null || true
    return "$status"
}

rig_kill() {
    {
        kill -KILL "${rig_pids[$1]}" || true
        rig_reap "$1" || true
    } 2>/dev/null
}

# Returns the exit status. SIGCONT goes first, since one that comes during the leak check at exit hangs it.
rig_stop() {
    rig_resume "$1" 2>/dev/null || true
    kill -TERM "${rig_pids[$1]}"
    rig_reap "$1"
}

# Kills all that is left. Stop first what must close its files.
rig_free() {
    local name
    for name in "${!rig_pids[@]}"; do
        rig_kill "$name"
    done
}
