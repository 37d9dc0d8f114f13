#!/usr/bin/env bats
# The stores, backups and cluster of each format, in tests/fixtures, open with all that they hold.

load ../harness/console

setup() {
    needs_root # their files belong to several users
    cd "$BATS_TEST_TMPDIR" || return
    export MOUNT_DIRECTORY=$PWD MNT=$PWD/mnt
    rig_for_test
}

teardown() { rig_free; }

# each_format COMMAND...
each_format() {
    local archive
    for archive in "$PROJECT"/tests/fixtures/format-*.tar.gz; do
        rm -rf --one-file-system ./*
        tar xzf "$archive"
        "$@"
    done
}

mount_store() { rig_start mnt mounted regionfs mount -f "$1" mnt "${@:2}"; }
describe() { timeout 60 "$PROJECT/tests/fixtures/describe" mnt; }

# goes_on NAME: its failed job resumes, and its user logs in
goes_on() {
    MENDED=yes regionfs job resume mnt 2
    [[ $(<mnt/study/lines/n) == 2800 ]]
    console_start console
    api "$1" audit | jq -e '.items | any(.detail | startswith("ada"))'
    api stranger session --json '{"name": "ada", "password": "the password of the fixture"}'
    rig_stop console
}

# store_opens NAME [KEY_FILE]
store_opens() {
    mount_store "$1" ${2:+-o "encrypt=$2"}
    diff "$1.expected" <(describe)
    same "$(cd mnt/halfway/c && grep -r '' .)" ./z/row:row
    same "$(regionfs watch mnt/halfway --once --since oldest | jq -r '"\(.op) \(.key)"' | sort -u)" $'delete a/row\nput z/row'
    goes_on "$1"
    rig_stop mnt
    regionfs check "$1" ${2:+--key-file "$2"}
}

# backup_restores NAME [KEY_FILE]
backup_restores() {
    regionfs restore "$1.backup" store ${2:+--key-file "$2"}
    mount_store store ${2:+-o "encrypt=$2"}
    diff <(grep -av ^store: "$1.expected") <(describe | grep -av ^store:)
    goes_on "$1"
    rig_stop mnt
}

cluster_opens() {
    rig_new .
    rig_start_node node
    rig_mount mnt
    diff cluster.expected <(describe)
    goes_on cluster
    regionfs scrub mnt
    rig_stop mnt
    rig_free
}

@test "a store of every format opens" { each_format store_opens plain; }
@test "an encrypted store of every format opens" { each_format store_opens encrypted key; }
@test "a backup of every format restores" { each_format backup_restores plain; }
@test "an encrypted backup of every format restores" { each_format backup_restores encrypted key; }
@test "a cluster of every format opens" { each_format cluster_opens; }
