# shellcheck shell=bash
# One temporary mount for a bats file, with regionfs on PATH:
#
#   load ../harness/mount
#   setup_file() { mount_start; }        sets MNT; takes the options of -o, such as allow_other
#   teardown_file() { mount_stop; }      fails if the daemon does not end cleanly
#   setup() { enter_test; }              goes to the test's own directory, and sets TABLE to a free MNT/NAME
#
# The store is embedded, in STORE. With CLUSTER=1 it is a cluster of three nodes and two copies, and CLUSTER
# becomes its URL. A test has BATS_TEST_TIMEOUT seconds. The daemon is ended after MOUNT_SECONDS, which frees
# whoever it has left hanging. The logs are in MOUNT_DIRECTORY.

# shellcheck source=tests/harness/cluster.bash
source "${BASH_SOURCE[0]%/*}/cluster.bash"

PROJECT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
: "${BATS_TEST_TIMEOUT:=120}" "${MOUNT_SECONDS:=600}"

start_cluster() {
    local node
    rig_new "$MOUNT_DIRECTORY" && rig_init --copies 2 || return
    for node in one two three; do
        rig_start_node "$node" || return
    done
}

# shellcheck disable=SC2120 # most files give no option
mount_start() {
    local chosen=${1-}
    # Not below bats's directory, which other users cannot enter.
    MOUNT_DIRECTORY=$(realpath "$(mktemp -d)")
    chmod 755 "$MOUNT_DIRECTORY"
    export MOUNT_DIRECTORY MNT=$MOUNT_DIRECTORY/mnt STORE=$MOUNT_DIRECTORY/store
    if [[ ${CLUSTER-} ]]; then
        start_cluster || return
        STORE=$CLUSTER chosen=key_file=$KEY_FILE,$chosen
    else
        declare -gA rig_pids=() rig_commands=() rig_ready=() rig_log_start=()
        rig_directory=$MOUNT_DIRECTORY
    fi
    rig_start mnt mounted timeout --foreground --kill-after 20 "$MOUNT_SECONDS" \
        regionfs mount -f "$STORE" "$MNT" ${chosen:+-o "$chosen"}
}

mount_stop() {
    local status=0
    [[ ${MOUNT_DIRECTORY-} ]] || return 0
    [[ -z ${rig_pids[mnt]-} ]] || rig_stop mnt || status=$?
    ((status == 0)) || tail -n 50 "$MOUNT_DIRECTORY/mnt.log" >&2
    rig_free
    rm -rf --one-file-system "$MOUNT_DIRECTORY"
    return "$status"
}

enter_test() {
    export TABLE=$MNT/table$BATS_TEST_NUMBER
    cd "$BATS_TEST_TMPDIR" || return
}

skip_unless_in_ci() {
    [[ ${CI-} ]] || skip "$1"
    echo "CI must run this test, but $1" >&2
    return 1
}

needs_root() {
    ((EUID == 0)) || skip_unless_in_ci 'it needs root'
}

# needs_shared bids/ds003.tar.gz    sets SHARED to that file of the public test data
needs_shared() {
    export SHARED=$PROJECT/../shared/data/$1
    [[ -e $SHARED ]] || skip_unless_in_ci "it needs ../shared/data/$1"
}

# as_user UID COMMAND...    for root, on a mount with allow_other
as_user() {
    setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# eventually COMMAND...     polls for up to 30 seconds
eventually() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.05
    done
}

# same ACTUAL LINE...       compares text with these lines, and shows how it differs
same() {
    diff <(printf '%s\n' "${@:2}") <(printf '%s\n' "$1")
}
