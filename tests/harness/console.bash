# shellcheck shell=bash
# A console on the mount of mount.bash, which must have allow_other:
#
#   console_start NAME [OPTION...]    on a port of loopback; sets CONSOLE to its URL. rig_stop NAME ends it.
#   console_add_users                 "reader" is the Unix user nobody, "steward" is daemon, and "admin" is root
#   api USER PATH [CURL_OPTION...]    prints the body, and fails on an error status. "stranger" has no token.

# shellcheck source=tests/harness/mount.bash
source "${BASH_SOURCE[0]%/*}/mount.bash"

export PASSWORD='a test pässword'

# Lets a test start processes of its own, which end with it.
rig_for_test() {
    declare -gA rig_pids=() rig_commands=() rig_ready=() rig_log_start=()
    rig_directory=$MOUNT_DIRECTORY
}

console_start() {
    rig_start "$1" ' is at ' regionfs console "$MNT" --listen 127.0.0.1:0 "${@:2}" || return
    CONSOLE=$(sed -n 's|.* is at \(.*\)/$|\1|p' "$MOUNT_DIRECTORY/$1.log" | tail -n 1)
    export CONSOLE
}

# For teardown_file. It fails if the console does not end cleanly, as after a sanitizer's report.
console_and_mount_stop() {
    local status=0
    [[ -z ${rig_pids[console]-} ]] || rig_stop console || status=$?
    ((status == 0)) || tail -n 50 "$MOUNT_DIRECTORY/console.log" >&2
    mount_stop && return "$status"
}

console_add_users() {
    local pair
    for pair in reader:nobody steward:daemon admin:root; do
        regionfs user add "$MNT" "${pair%:*}" --role "${pair%:*}" --unix-user "${pair#*:}" <<<"$PASSWORD" &&
            regionfs user token "$MNT" "${pair%:*}" --label tests >"$MOUNT_DIRECTORY/${pair%:*}.token" || return
    done
}

api() {
    local path=$2 login=()
    [[ $path == /* ]] || path=/api/v1/$path
    [[ $1 == stranger ]] || login=(--header "Authorization: Bearer $(<"$MOUNT_DIRECTORY/$1.token")")
    curl --silent --fail-with-body --max-time 60 --noproxy '*' --globoff --path-as-is "${login[@]}" "${@:3}" \
        "$CONSOLE$path"
}

# refuses STATUS PART_OF_THE_CAUSE USER PATH [CURL_OPTION...]
refuses() {
    local reply
    reply=$(api "${@:3}" --write-out '%{http_code} %{content_type}') || true
    [[ $reply == "{\"status\":$1,\"cause\":\""*"$2"*$'"}\n'"$1 application/json" ]] || {
        echo "expected $1 and \"$2\" for $4, but got: $reply" >&2
        return 1
    }
}
