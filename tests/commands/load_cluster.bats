#!/usr/bin/env bats
# Sheets on a cluster. CLUSTER=1 runs the other files of load's tests on one too.

load ../harness/mount

setup_file() {
    export CLUSTER=1
    mount_start
}

teardown_file() { mount_stop; }

@test "on a cluster, loaded cells split, move to other nodes and stay equal on all copies" {
    regionfs table create "$MNT"/t --region-size 1M
    [[ ! -e "$MNT"/t/f:a/0002 ]]
    seq 1 2 6000 | sed 's/.*/&,old/' | regionfs load "$MNT"/t/f --fields a,b --key '{a:4}'
    [[ ! -e "$MNT"/t/f:a/0002 ]]
    echo edited >"$MNT"/t/f:b/0003
    seq 4000 | sed 's/.*/&,new/' | regionfs load "$MNT"/t/f --fields a,b --key '{a:4}'
    rm "$MNT"/t/f:b/0004
    regionfs drain "$MNT" one
    [[ $(cat "$MNT"/t/f:a/0002 "$MNT"/t/f:b/{0003,5999}) == 2newold ]]
    regionfs sql "$MNT" --format jsonl 'SELECT count(*) AS keys, count(f:a) AS a, count(f:b) AS b FROM t' |
        jq -e '[.keys, .a, .b] == [5000, 5000, 4999]'
    regionfs regions "$MNT"/t --json | jq -e 'length > 2 and (map(.rows) | add) == 9999'
    regionfs scrub "$MNT"
}
