#!/usr/bin/env bats
# Reading from the copy on a mount's own node.
# shellcheck disable=SC2016 # a task's shell expands its command

load ../harness/mount
load ../harness/jobs

@test "a mount reads from its own backup, but never from one that is out of date" {
    cd "$BATS_TEST_TMPDIR"
    rig_new . && rig_init --copies 2
    rig_start_node one && rig_start_node two && rig_mount far
    mkdir -p far/study/in
    head -c 3000000 /dev/urandom >data && cp data far/study/in/a
    has_two_copies() { regionfs regions far/study --json | jq -e '.[0].nodes | length == 2' >/dev/null; }
    eventually has_two_copies
    local backup
    backup=$(regionfs regions far/study --json | jq -r '.[0].nodes[1]')
    rig_mount near "node=$backup"
    local_bytes() {
        TABLE=$1/study job --builtin checksum --json | jq .bytes_local
        [[ $(cut -d' ' -f1 "$1/study/out/SHA256SUMS") == $(sha256sum <data | cut -d' ' -f1) ]] || echo wrong
    }
    [[ $(local_bytes near) == 3000000 && $(local_bytes far) == 0 ]]

    rig_stop "$backup"
    head -c 3000000 /dev/urandom >data && dd if=data of=far/study/in/a bs=1M conv=notrunc status=none
    [[ $(local_bytes near) == 0 ]]
    rig_restart "$backup"
    timeout 60 cmp data near/study/in/a
    eventually has_two_copies
    [[ $(local_bytes near) == 3000000 ]]

    # Each write is seen by the next read, while others keep the region's version moving.
    while [[ ! -e enough ]]; do timeout 60 cp data far/study/in/noise; done 3>&- &
    for round in {10..39}; do
        printf %s "$round" | timeout 60 dd of=far/study/in/a conv=notrunc status=none
        [[ $(timeout 60 dd if=near/study/in/a iflag=direct bs=64K count=1 status=none | head -c 2) == "$round" ]]
    done
    touch enough
    wait $!
}

teardown() {
    touch "$BATS_TEST_TMPDIR/enough"
    rig_free
}
