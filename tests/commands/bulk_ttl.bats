#!/usr/bin/env bats
# --ttl.

bats_require_minimum_version 1.5.0
load ../harness/mount
load ../harness/bulk

setup_file() { start_shared_mount; }
teardown_file() { mount_stop; }

setup() {
    enter_test
    umask 022
}

@test "old cells of a family disappear and their space comes back, but open, new and exempt ones stay" {
    put log:a dir/old dir/open && put log:keep old && put image copied-in
    touch -d 2001-01-01 "$TABLE/image/copied-in"
    head -c 16M /dev/urandom >"$TABLE/log:a/large" && sync "$TABLE"
    [[ ${CLUSTER-} ]] || full=$(store_kib)
    exec 7<"$TABLE/log:a/dir/open"
    regionfs table alter "$TABLE" --ttl image=1h --ttl log:keep=none --ttl log=2s
    same "$(counts '.columns | map({(.name): .ttl}) | add' table show "$TABLE")" \
        '{"log:a":2,"log:keep":null,"image":3600,"log":2}'
    eventually test ! -e "$TABLE/log:a/large"
    same "$(files_in "$TABLE")" image/copied-in log:a/dir/open log:keep/old
    exec 7<&-
    eventually test ! -e "$TABLE/log:a/dir/open"
    put log:a dir/old
    has_shrunk() { ((full - $(store_kib) > 15 * 1024)); }
    [[ ${CLUSTER-} ]] || eventually has_shrunk
}

@test "loaded cells can be scanned, moved, deleted and expired, and show where names were missing" {
    mkdir -p "$TABLE/log:text/old" && [[ ! -e $TABLE/log:text/old/7 ]]
    { echo id,text && seq -f '%g,entry' 3000; } >log.csv
    regionfs load "$TABLE/log" log.csv --key 'old/{id}'
    same "$(cat "$TABLE/log:text/old/7")" entry
    regionfs move "$TABLE" old new
    regionfs load "$TABLE/log" log.csv --key 'old/{id}'
    same "$(regionfs delete "$TABLE/log:text" --glob '*/1*')" 'deleted 2222 rows'
    same "$(regionfs scan "$TABLE/log:text" --glob '*/3000' --json | jq -r '.key + .value')" {new,old}/3000entry
    regionfs scrub "$MNT"
    regionfs table alter "$TABLE" --ttl log=1s
    eventually test ! -e "$TABLE/log:text/old/999" # the last key
    is_empty() { [[ $(counts .rows table show "$TABLE") == 0 ]]; }
    eventually is_empty
    [[ ! -e $TABLE/log:text/old/7 && ! -e $TABLE/log:text/new/7 ]]
}

@test "a time to live is spelled in many ways, and refused where unclear" {
    regionfs table create "$TABLE" --column={a,b,c,d} --ttl a=90 --ttl 'b=2 Weeks' --ttl c=1.5h --ttl d=15m
    same "$(regionfs table show "$TABLE" | grep -o '(ttl.*')" '(ttl '{90s,2w,90m,15m}')'
    for age in 0 6M 6months -1d 1,5h ''; do run -2 regionfs table alter "$TABLE" --ttl "a=$age"; done
    run -1 regionfs table alter "$TABLE" --ttl a=none --ttl e=1d
    run -1 regionfs table alter "$MNT/registry" --ttl description=1d
    regionfs table alter "$TABLE" --ttl d=none
    same "$(counts '[.columns[].ttl]' table show "$TABLE")" '[90,1209600,5400,null]'
}
