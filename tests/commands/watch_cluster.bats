#!/usr/bin/env bats
# regionfs watch, with two mounts of a cluster.

bats_require_minimum_version 1.5.0
load ../harness/mount

teardown() { rig_free; }

# Files come, change, move and go under names that the other writer uses too. Calls that lose a race fail.
scramble() {
    local column=$1/t/a step name
    RANDOM=$2
    for ((step = 0; step < 120; step++)); do
        name=$column/d$((RANDOM % 4))/f$((RANDOM % 8))
        case $((RANDOM % 4)) in
        0) rm -f "$name" ;;
        1) mv "$name" "$column/d$((RANDOM % 4))/f$((RANDOM % 8))" ;;
        *) echo "$step" >"$name" ;;
        esac 2>/dev/null || true
    done
}

@test "two mounts see one list of their changes, through moves and a failover, and it leads to the table's state" {
    cd "$BATS_TEST_TMPDIR"
    MOUNT_DIRECTORY=$PWD start_cluster
    rig_mount left
    rig_mount right
    printf '%s\n' d1 d2 d3 >cuts
    regionfs table create left/t --column a --pre-split cuts
    mkdir left/t/a/d{0..3}
    rig_start watcher watching regionfs watch right/t
    scramble left 1 3>&- &
    local writer=$!
    scramble right 2
    wait "$writer"
    timeout 60 regionfs drain left three
    echo 0 >left/t/a/d0/unseen
    rig_kill one
    echo 0 >left/t/a/d3/last
    eventually grep -q '"d3/last","size":2' watcher.log
    timeout 60 regionfs watch left/t --once --since oldest >listed
    grep '^{' watcher.log | cmp - listed
    jq -rs 'reduce .[] as $change ({}; .[$change.key] = $change.op) | to_entries[] | select(.value == "put").key' listed |
        sort >replayed
    (cd right/t/a && find . -type f -printf '%P\n' | sort) | diff - replayed
    timeout 60 regionfs sql right --format csv 'SELECT key FROM t' | tail -n +2 | sort | diff - replayed
}
