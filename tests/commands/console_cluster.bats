#!/usr/bin/env bats
# What the console shows of a cluster, and what it can do to one.

load ../harness/console

setup_file() {
    ((EUID == 0)) || return 0
    export CLUSTER=1
    mount_start allow_other
    regionfs user add "$MNT" admin --role admin --unix-user root --no-password
    regionfs user token "$MNT" admin >"$MOUNT_DIRECTORY/admin.token"
    console_start console
}

teardown_file() {
    console_and_mount_stop
}

setup() {
    needs_root
    enter_test
}

has_metric() {
    api stranger /metrics | grep "^regionfs_$1"
}

is_settled() {
    api admin cluster | jq -e '.healthy and .moves == []'
}

@test "each node tells its hardware" {
    local memory
    memory=$(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE)))
    same "$(api admin cluster | jq -c '[.nodes[] | [.name, .hardware.memory_bytes]]')" \
        "[[\"one\",$memory],[\"three\",$memory],[\"two\",$memory]]"
}

@test "a pass moves regions to a new node, and the metrics and the health follow" {
    seq -f 'row%.0f' 2 8 >cuts
    regionfs table create "$TABLE" --column c --pre-split cuts
    head -c 100K /dev/urandom | tee "$TABLE"/c/row{1..8} >/dev/null
    rig_for_test
    rig_start_node four --cpus 4 --mips 1000
    eventually is_settled
    api admin balance --json '{"dry_run": true}' | jq -e 'any(.moves[]; .to == "four")'
    api admin regions | jq -e 'all(.items[].nodes[]; . != "four")'
    api admin balance -X POST
    eventually is_settled
    api admin regions | jq -e 'any(.items[].nodes[]; . == "four")'
    eventually has_metric 'node_share_ratio{node="four"} 0\.'
    has_metric 'region_moves_total [1-9]'
    has_metric 'region_splits_total 7$'
    api stranger /healthz
    rig_stop four
    eventually refuses 503 'not healthy' stranger /healthz
}
