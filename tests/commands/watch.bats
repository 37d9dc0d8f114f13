#!/usr/bin/env bats
# regionfs watch, on an embedded store.

bats_require_minimum_version 1.5.0
load ../harness/mount

setup_file() {
    if ((EUID == 0)); then mount_start allow_other; else mount_start; fi
}

teardown_file() { mount_stop; }

setup() {
    enter_test
    mkdir -p "$TABLE/a"
}

begin() { regionfs watch "$TABLE" --once --cursor-file cursor "$@" 2>/dev/null; }
lines_of() { jq -r '"\(.op) \(.column)/\(.key)"' | uniq | paste -sd,; }

# The changes since the last call.
shows() {
    local found
    found=$(set -o pipefail && regionfs watch "${2:-$TABLE}" --once --cursor-file cursor | lines_of)
    [[ $found == "$1" ]] || { printf 'shows %s\nnot   %s\n' "$found" "$1" && false; }
}

@test "every way of changing a file is shown, and nothing from before or of directories" {
    echo old >"$TABLE/a/old"
    begin
    mkdir "$TABLE/a/d" "$TABLE/b" "$TABLE/.hidden"
    echo 1 >"$TABLE/a/d/x" && echo 2 >"$TABLE/.hidden/y" && ln -s x "$TABLE/a/link" && chmod 600 "$TABLE/a/old"
    shows 'put a/d/x,put a/link,put a/old'
    mv "$TABLE/a/d" "$TABLE/b/e" && mv "$TABLE/.hidden/y" "$TABLE/a/y" && ln "$TABLE/a/y" "$TABLE/a/z"
    shows 'delete a/d/x,put b/e/x,put a/y,put a/z'
    echo more >>"$TABLE/a/z"
    shows 'put a/z'
    exec 7>>"$TABLE/a/old"
    rm "$TABLE/a/old" && echo unseen >&7
    exec 7>&-
    rm -r "$TABLE/b"
    shows 'delete a/old,delete b/e/x'
    shows ''
}

@test "a name that is gone gets no put, whether its file lives on or a directory has taken its place" {
    echo 1 >"$TABLE/a/first" && echo 2 >"$TABLE/a/file" && mkdir "$TABLE/a/directory"
    exec 7>>"$TABLE/a/first"
    ln "$TABLE/a/first" "$TABLE/a/second"
    begin
    rm "$TABLE/a/second"
    echo more >&7
    exec 7>&-
    [[ $(regionfs watch "$TABLE" --once --cursor-file cursor | grep '"second"' | lines_of) == 'delete a/second' ]]
    python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL(None).renameat2(-100, sys.argv[1].encode(), -100, sys.argv[2].encode(), 2))' \
        "$TABLE"/a/{file,directory}
    shows 'delete a/file,put a/directory'
}

@test "a cell that expires is shown" {
    begin
    touch "$TABLE/a/stale"
    shows 'put a/stale'
    regionfs table alter "$TABLE" --ttl a=1s
    has_expired() { regionfs watch "$TABLE" --once --cursor-file cursor | grep -q '"delete".*"stale"'; }
    eventually has_expired
}

@test "the commands' changes are shown, each loaded cell once, across regions" {
    regionfs table alter "$TABLE" --region-size 128k
    begin
    seq -f 'r%04g,x' 3000 | sed 1iid,v | regionfs load "$TABLE/m" - --format csv --key '{id}'
    (($(regionfs regions "$TABLE" --json | jq length) > 2))
    regionfs watch "$TABLE/m:v" --once --cursor-file cursor | jq -r '"\(.op) \(.key) \(.size)"' | sort >seen
    cmp seen <(seq -f 'put r%04g 1' 3000)
    head -c 2M /dev/zero >large && printf 'large\tup\ta\n' >manifest.tsv
    regionfs upload "$TABLE" --manifest manifest.tsv
    shows 'put a/up'
    regionfs move "$TABLE" r0001 s
    regionfs delete "$TABLE/m:v" --row r2000
    shows 'delete m:v/r0001,put m:v/s,delete m:v/r2000' "$TABLE/m:v"
}

@test "a line's cursor resumes right after it, and a family stands for its qualifiers" {
    mkdir "$TABLE/a:q" "$TABLE/ab"
    begin
    ln -s x "$TABLE/a/1" && ln -s x "$TABLE/ab/2" && ln -s x "$TABLE/a:q/3" && ln -s x "$TABLE/a/4"
    regionfs watch "$TABLE/a" --once --since oldest >all
    [[ $(lines_of <all) == 'put a/1,put a:q/3,put a/4' ]]
    regionfs watch "$TABLE/a" --once --since "$(head -n 1 all | jq -r .cursor)" | cmp - <(tail -n +2 all)
    (($(date +%s) - $(date -d "$(head -n 1 all | jq -r .time)" +%s) < 100))
}

@test "it follows as changes come, and ends when its reader does" {
    (timeout 60 regionfs watch "$TABLE" 2>said | head -n 1 >first && echo "${PIPESTATUS[0]}" >status) 3>&- &
    eventually grep -q watching said
    touch "$TABLE/a/new"
    wait $!
    [[ $(lines_of <first) == 'put a/new' && $(<status) != 124 ]]
}

@test "a cursor that would leave a gap is refused" {
    begin --keep 1s
    local old
    old=$(<cursor)
    touch "$TABLE/a/x"
    shows 'put a/x'
    is_refused() { ! regionfs watch "$TABLE" --once --since "$old" &>said; }
    eventually is_refused
    [[ $(<said) == *'changes after it are no longer kept'* ]]
    shows '' # a cursor with nothing after it never gets old
    regionfs watch "$TABLE" --stop
    run -1 regionfs watch "$TABLE" --once --cursor-file cursor
    [[ $output == *'not being recorded'* ]]
    regionfs watch "$TABLE" --once
    run -1 regionfs watch "$TABLE" --once --cursor-file cursor
    [[ $output == *'from before a restore, a --stop'* ]]
    rm cursor && begin
    mv "$TABLE/a" "$TABLE/renamed"
    run -1 regionfs watch "$TABLE" --once --cursor-file cursor
    [[ $output == *'the renaming of a column'* ]]
    run -2 regionfs watch "$TABLE" --once --cursor-file "$TABLE/renamed/cursor"
    [[ $output == *'would be a change itself'* ]]
    run -1 regionfs watch "$TABLE" --once --since yesterday
    [[ $output == *'is no cursor'* ]]
    run -1 regionfs watch "$TABLE/b" --once
    [[ $output == *'has no column "b"'* ]]
    rm cursor && begin
    run -1 regionfs watch "$TABLE/b" --once --cursor-file cursor
    [[ $output == *'has no column "b"'* ]]
    echo x >"$TABLE/renamed/x"
    run -1 bash -c "regionfs watch '$TABLE' --once --cursor-file cursor >/dev/full"
    [[ $output == *'No space left on device'*'cannot write all of the output' ]]
}

watch_as_user() {
    [[ -e $MOUNT_DIRECTORY/regionfs ]] || cp "$(type -P regionfs)" "$MOUNT_DIRECTORY/regionfs"
    as_user 4321 "$MOUNT_DIRECTORY/regionfs" watch "$@"
}

@test "a user sees no name in a directory that it may not list, even once that is gone or replaced" {
    needs_root
    mkdir -m 700 "$TABLE"/a/{closed,removed,replaced,own}
    mkdir -p "$TABLE"/a/public/{open,closed} && chmod 700 "$TABLE/a/public/closed" && chown 4321 "$TABLE/a/own"
    touch "$TABLE"/a/{removed,public/closed}/secret "$TABLE"/a/public/open/x "$TABLE/a/own/mine"
    watch_as_user "$TABLE" --once
    touch "$TABLE"/a/{closed/secret,replaced/secret,open}
    rm -r "$TABLE"/a/{closed/secret,removed,replaced,own/mine}
    mkdir "$TABLE/a/replaced"
    [[ $(watch_as_user "$TABLE" --once --since oldest | lines_of) == 'put a/open,rescan a/,rescan a/replaced,delete a/own/mine' ]]
    begin
    mv "$TABLE"/a/{public,moved}
    [[ $(watch_as_user "$TABLE" --once --since "$(<cursor)" | lines_of) == 'rescan a/,delete a/public/open/x,put a/moved/open/x' ]]
    run -1 watch_as_user "$TABLE" --stop
    run -1 watch_as_user "$TABLE" --once --keep 1s
}

@test "a user is not told of the record of a dataset that it may not read" {
    needs_root
    watch_as_user "$MNT/registry" --once
    mkdir -m 700 "$TABLE/a/closed" && mkdir "$TABLE/a/open"
    echo '{"Name": "x", "BIDSVersion": "1.0.2"}' | tee "$TABLE"/a/{closed,open}/dataset_description.json
    has_both() { (($(find "$MNT/registry/description/local" -type f | wc -l) == 2)); }
    eventually has_both
    same "$(watch_as_user "$MNT/registry" --once --since oldest | jq -r .key | uniq)" \
        "local/$(as_user 4321 ls "$MNT/registry/description/local")"
}

@test "a closed file's change and the cursors survive kill -9, and a restored store refuses them" {
    CLUSTER='' mount_start # another, which may be killed
    TABLE=$MNT/t
    mkdir -p "$TABLE/a"
    begin
    echo 1 >"$TABLE/a/seen"
    shows 'put a/seen'
    echo 2 >"$TABLE/a/unseen"
    # shellcheck disable=SC2154 # the rig's process is the daemon's time limit
    kill -KILL "$(pgrep -P "${rig_pids[mnt]}")"
    rig_reap mnt || true
    rig_restart mnt
    shows 'put a/unseen'
    regionfs backup "$MNT" backups
    rig_stop mnt
    regionfs check "$STORE"
    rm -r "$STORE"
    regionfs restore backups "$STORE"
    rig_restart mnt
    run -1 regionfs watch "$TABLE" --once --cursor-file cursor
    [[ $output == *'from before a restore'* ]]
    mount_stop
}
