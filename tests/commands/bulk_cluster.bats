#!/usr/bin/env bats
# The bulk commands and sql through two mounts of a cluster. CLUSTER=1 runs their other files on one too.

load ../harness/mount
load ../harness/bulk

setup_file() {
    export CLUSTER=1
    mount_start
    rig_mount second
    export SECOND=$MOUNT_DIRECTORY/second
}

teardown_file() {
    rig_stop second
    mount_stop
}

setup() { enter_test; }

@test "what one mount uploads, moves and deletes, another queries and retrieves at once" {
    mkdir -p ds/sub-{1..4} && head -c 100k /dev/urandom | tee ds/sub-{1..4}/atlas >/dev/null
    head -c 200k /dev/urandom >ds/sub-3/scan
    # Each of the two regions stores the atlas once.
    same "$(counts '[.uploaded, .duplicates, .bytes]' upload "$MNT/t" --manifest <(manifest_of ds) \
        --pre-split <(echo ds/sub-3))" '[5,2,409600]'
    printf '%s\n' id,age sub-{1,4},20 sub-{2,3},70 | regionfs load "$MNT/t/meta" - --format csv --key 'ds/{id}'
    same "$(regionfs sql "$SECOND" --format csv 'SELECT count(image) AS n, sum(meta:age) AS years FROM t')" n,years 5,180

    regionfs move "$MNT/t" ds/sub-3 ds/sub-0 && mv ds/sub-{3,0}
    regionfs delete "$MNT/t/image" --where 'meta:age < 60' --all-columns && rm -r ds/sub-{1,4}
    regionfs retrieve "$SECOND/t/image" --where 'meta:age > 60' --to out
    diff -r ds out/ds
    diff -r ds "$SECOND/t/image/ds"

    regionfs table alter "$SECOND/t" --ttl meta=1s
    eventually test ! -e "$MNT/t/meta:age/ds/sub-2"
    regionfs scrub "$MNT"
}
