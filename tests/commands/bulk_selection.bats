#!/usr/bin/env bats
# Choosing rows, and scan, delete and move.
# shellcheck disable=SC2154 # run sets $stderr

bats_require_minimum_version 1.5.0
load ../harness/mount
load ../harness/bulk
load ../harness/examples

setup_file() { start_shared_mount; }
teardown_file() { mount_stop; }
teardown() { fusermount3 -uzq "$BATS_TEST_TMPDIR/own" || true; }

setup() {
    enter_test
    umask 022
}

@test "a selection is a row, a range, a subtree, a glob or a condition, less a skip list" {
    small_study
    same "$(scan --row ds/task.json)" ds/task.json
    [[ $(scan --row ds/sub-1 2>&1) == 'regionfs: --row: '*'/image/ds/sub-1 is a directory; --prefix chooses the rows below it' ]]
    same "$(scan --prefix ds/sub-1/)" ds/sub-1/anat/T1w.{json,nii} ds/sub-1/bold.nii
    same "$(scan --start ds/sub-1/bold.nii --stop ds/sub-2)" ds/sub-1/bold.nii ds/sub-10/anat/T1w.nii
    same "$(scan --start ds/t)" ds/task.json other/x
    same "$(scan --glob 'ds/sub-1*.nii' --stop ds/sub-10)" ds/sub-1/{anat/T1w,bold}.nii
    same "$(scan --glob 'other/*' --prefix ds)" ''
    same "$(scan --glob '*T1w.nii' --where 'meta:age > 60')" ds/sub-{1,2}/anat/T1w.nii
    same "$(scan --glob 'ds/sub-1*' --start ds/sub-1/b)" ds/sub-1/bold.nii ds/sub-10/anat/T1w.nii
    same "$(scan --glob 'ds/sub-2/anat/T1w.nii')" ds/sub-2/anat/T1w.nii
    [[ $(scan --prefix ds/sub- 2>&1) == *"no key \"ds/sub-\";"*"--glob 'ds/sub-*'" ]]
    printf '\xef\xbb\xbfds/sub-1/\r\n\r\n# withdrawn\r\n "README" \r\n./other/x\r\nds/sub-3\r\n' >skip
    run -0 --separate-stderr scan --skip skip
    same "$output" ds/about.json ds/sub-{10,2}/anat/T1w.nii ds/task.json
    [[ $stderr == *'no key "ds/sub-3"; 1 of the 4'* ]]
    run -2 scan --row a --prefix b
    run -2 scan --start b --stop a
    run -1 regionfs scan "$TABLE/none"
}

@test "text that is no number meets no comparison with one, and is reported" {
    small_study
    cell meta:age ds/sub-1 unknown
    run -0 --separate-stderr regionfs delete "$TABLE/image" --where 'meta:age > 60' --dry-run
    same "$output" ds/sub-2/anat/T1w.nii 'would delete 1 row'
    [[ $stderr == 'regionfs: --where: at ds/sub-1, "unknown" is no number;'* ]]
    same "$(scan --glob '*.nii' --where "meta:age < 10 OR meta:age = 'unknown'" 2>/dev/null)" \
        ds/sub-1/{anat/T1w,bold}.nii ds/sub-10/anat/T1w.nii
}

@test "a cell that the user may not read is not taken for a missing one" {
    needs_root
    put image ds/sub-{1..4}/scan ds/sub-5/deep/scan
    cell meta:consent ds/sub-1 yes && cell meta:consent ds/sub-2 yes && cell meta:consent ds/sub-5/deep yes
    chmod 600 "$TABLE/meta:consent/ds/sub-2" && chmod 700 "$TABLE/meta:consent/ds/sub-5"
    chown -R 2001 "$TABLE/image"
    unconsented=("$TABLE/image" --where 'meta:consent IS NULL')
    run -1 --separate-stderr other scan "${unconsented[@]}"
    same "$output" ds/sub-{3,4}/scan
    [[ $stderr == *'the condition needs '*'/meta:consent/ds/sub-2, which you may not read'* ]]
    run -1 other delete "${unconsented[@]}" --prefix ds/sub-5/deep
    [[ $output == *'nothing was deleted'*'/meta:consent/ds/sub-5, which'* ]]
    echo ds/sub-{2,5} | tr ' ' '\n' >"$MOUNT_DIRECTORY/skip"
    same "$(other delete "${unconsented[@]}" --skip "$MOUNT_DIRECTORY/skip")" 'deleted 2 rows'
    chmod 700 "$TABLE/meta:consent"
    run -1 other delete "${unconsented[@]}"
    [[ $output == *'nothing was deleted: you may not list the column meta:consent'* ]]
    same "$(files_in "$TABLE/image")" ds/sub-{1,2,5/deep}/scan
}

# bats test_tags=long
@test "scan and sql give a whole value or none while rows are being replaced" {
    mkdir -p "$TABLE/image"
    python3 - "$TABLE/image" 3>&- <<'END' &
import os, sys
while not os.path.exists("stop"):
    for row in range(30):
        with open(f"{sys.argv[1]}/new", "w") as file:
            file.write("x" * 30000)
        os.rename(file.name, f"{sys.argv[1]}/{row}")
END
    eventually test -e "$TABLE/image/29"
    for _ in {1..5}; do
        scan --glob '[0-9]*' --json
        regionfs sql "$MNT" --format jsonl "SELECT image AS value FROM ${TABLE##*/} WHERE key < 'a'"
    done >values || true
    touch stop && wait $!
    same "$(jq -sc 'map(.value | length) | [length, unique]' values)" '[300,[30000]]'
}

@test "--with-parents adds each ancestor's own files, once and in key order" {
    small_study
    same "$(scan --glob '*T1w.nii' --where 'meta:age > 60' --with-parents --skip <(echo README))" \
        ds/about.json ds/sub-1/anat/T1w.{json,nii} ds/sub-1/bold.nii ds/sub-2/anat/T1w.nii ds/task.json
    same "$(scan --where 'meta:age > 99' --with-parents)" ''
}

@test "selections and deletions go on across pages and regions" {
    regionfs table create "$TABLE" --column image --pre-split <(printf 'd/%s\n' 0500 1024)
    mkdir -p "$TABLE/image/d/z" && cd "$TABLE/image"
    touch d/{0001..1100} d/z/x
    same "$(scan)" d/{0001..1100} d/z/x
    same "$(scan --row d/z/x --with-parents)" d/{0001..1100} d/z/x
    same "$(regionfs delete . --start d/0002 --stop d/1100)" 'deleted 1098 rows'
    same "$(files_in .)" d/{0001,1100,z/x}
    same "$(counts .rows table show "$TABLE")" 3
}

@test "scan prints values, and none becomes a formula" {
    cell image =key '=1+2' && cell image minus -4.5 && printf '\0' >"$TABLE/image/zero"
    touch -d 2020-01-02T03:04:05Z "$TABLE"/image/*
    same "$(scan --format csv)" key,type,size,modified,value "'=key,file,5,2020-01-02T03:04:05Z,'=1+2" \
        minus,file,5,2020-01-02T03:04:05Z,-4.5 zero,file,1,2020-01-02T03:04:05Z,
    same "$(scan --format jsonl | jq -c '[.key, .size, .value]')" '["=key",5,"=1+2"]' '["minus",5,"-4.5"]' '["zero",1,null]'
}

@test "an empty or failed selection deletes nothing" {
    small_study
    before=$(find "$TABLE")
    # The last two are what "$subject*" and "$subject/*.nii" become if the variable is empty.
    for option in --with-parents --prefix= --prefix=/ --row= --glob= --where= --start= --skip=/dev/null \
        --glob='*' --glob='/*.nii'; do
        run -2 regionfs delete "$TABLE/image" "$option"
    done
    run -1 env TMPDIR="$PWD/missing" regionfs delete "$TABLE/image" --all
    [[ $output == *"nothing was deleted: cannot make a temporary file in $PWD/missing"* ]]
    run -2 regionfs delete "$TABLE/image"
    run -1 regionfs delete "$TABLE/image" --where 'meta:agee > 1'
    run -2 regionfs delete "$TABLE/image" --where 'meta:age > 99' --where='meta:age > 1'
    run -1 regionfs delete "$TABLE/image" --all --skip <(printf '%s\n' ds/sub-1 ds/sub_2)
    [[ $output == *'no key "ds/sub_2"'*'nothing was deleted'* ]]
    run -1 regionfs delete "$TABLE/image" --all --skip /dev/null
    same "$(regionfs delete "$TABLE/image" --where 'meta:age > 99')" 'deleted 0 rows'
    same "$(regionfs delete "$TABLE/image" --prefix ds/sub-2 --all-columns --dry-run)" \
        image/ds/sub-2/anat/T1w.nii meta:age/ds/sub-2 'would delete 2 rows'
    same "$(find "$TABLE")" "$before"
}

@test "delete takes a subject from every column, by the cells that it deletes" {
    small_study
    put mask ds/sub-1/brain ds/sub-2/brain
    ln "$TABLE"/image/ds/sub-1/{bold.nii,again.nii}
    ln "$TABLE"/image/{ds/sub-1/bold.nii,kept.nii}
    exec 7<"$TABLE/image/ds/sub-1/anat/T1w.nii"
    regionfs delete "$TABLE/meta:age" --where 'meta:age > 60' --all-columns --skip <(echo ds/sub-2)
    [[ -z $(find "$TABLE" -name sub-1) && ! -e $TABLE/image/ds/sub-1/bold.nii && ! -e $TABLE/mask/ds/sub-1 ]]
    same "$(cat <&7 && stat -c %h "$TABLE/image/kept.nii")" ds/sub-1/anat/T1w.nii 1
    exec 7<&-
    same "$(find "$TABLE" -name sub-2 | wc -l)" 3
    regionfs delete "$TABLE/image" --prefix ds/sub-10
    regionfs upload "$TABLE" --manifest <(echo "$BATS_TEST_FILENAME,ds/sub-10/anat/T1w.nii,image")
    regionfs delete "$TABLE/image" --all
    rmdir "$TABLE/image"
    regionfs scrub "$MNT"
}

@test "move renames a subject in every column, under open files and cached names" {
    small_study
    regionfs table alter "$TABLE" --pre-split <(printf '%s\n' ds/sub-1/bold.nii new)
    [[ ! -e $TABLE/image/new/p7 && ! -e $TABLE/meta:age/new ]]
    exec 7>>"$TABLE/image/ds/sub-1/bold.nii"
    cd "$TABLE/image/ds/sub-1/anat"
    same "$(regionfs move "$TABLE" ds/sub-1 new/p7)" 'moved in 2 columns'
    echo more >&7 && exec 7>&-
    echo here >note
    [[ ! -e $TABLE/image/ds/sub-1 && ! -e $TABLE/meta:age/ds/sub-1 ]]
    same "$(cat "$TABLE"/image/new/p7/{bold.nii,anat/note} "$TABLE/meta:age/new/p7")" ds/sub-1/bold.nii more here 70
    regionfs scrub "$MNT"
}

@test "a move that cannot be whole moves nothing" {
    small_study
    put notes ds/sub-3 && put meta:age blocked
    before=$(find "$TABLE")
    run -1 regionfs move "$TABLE" ds/sub-1 ds/sub-3
    [[ $output == *'column notes: ds/sub-3 exists'* ]]
    run -1 regionfs move "$TABLE" ds/sub-1 blocked/sub-1
    run -1 regionfs move "$TABLE" ds/sub-1 ds/sub-1/inside
    run -1 regionfs move "$TABLE" ds/sub-4 ds/sub-5
    run -2 regionfs move "$TABLE" ds/sub-1 ../up
    same "$(find "$TABLE")" "$before"
}

@test "another user sees, deletes and moves only what the modes allow" {
    needs_root
    small_study
    chmod 711 "$TABLE/image/ds/sub-1" && chmod 600 "$TABLE/image/README"
    run -1 --separate-stderr other scan "$TABLE/image" --prefix ds
    same "$output" ds/about.json ds/sub-{10,2}/anat/T1w.nii ds/task.json
    [[ $stderr == *'you may not list '*'/image/ds/sub-1,'* ]]
    run -1 --separate-stderr other scan "$TABLE/image" --start ds/sub-1/anat/A --stop ds/sub-1/c
    [[ -z $output ]]
    same "$(other scan "$TABLE/image" --row ds/sub-1/bold.nii)" ds/sub-1/bold.nii
    same "$(other scan "$TABLE/image" --row README --json | jq .value)" null

    chmod 1777 "$TABLE/image/other" && as_user 2001 touch "$TABLE/image/other/mine"
    run -1 other delete "$TABLE/image" --all
    run -1 other delete "$TABLE/image" --prefix other
    [[ $output == *'cannot delete '*'/image/other/x'*'deleted 1 row' ]]
    same "$(ls "$TABLE/image/other")" x

    chmod 777 "$TABLE/image/ds"
    run -1 other move "$TABLE" ds/sub-2 ds/sub-3
    [[ $output == *'column meta:age'*'Permission denied' && -e $TABLE/image/ds/sub-2 ]]
    chown -R 2001 "$TABLE" && mkdir -m 700 "$TABLE/.job-1"
    same "$(other move "$TABLE" ds/sub-2 ds/sub-3)" 'moved in 2 columns'
    run -0 other delete "$TABLE/image" --prefix ds/sub-3 --all-columns
    [[ $output == *'/.job-1 is left as it is'*'deleted 2 rows' ]]
    chown 0 "$TABLE/image/other"{,/x}
    run -1 other table alter "$TABLE" --ttl image=1s
    [[ $output == *'rows that you may not remove'* ]]
}

@test "the examples of docs/bulk.md run as shown" {
    cp -r "$PROJECT/examples/tapping" .
    ln -s "$MNT" mnt
    run_examples "$PROJECT/docs/bulk.md"
}

@test "the commands of docs/hbase.md run in their order" {
    ln -s "$MNT" mnt
    # shellcheck disable=SC2016 # these are Markdown's backquotes
    sed -n '/^## Tools/q; s/^| `[^|]*` | `\([^`]*\)`.*/\1/p' "$PROJECT/docs/hbase.md" | sed 's/\\|/|/g' >commands
    (($(wc -l <commands) > 25))
    run -0 timeout 100 bash -e -o pipefail commands </dev/null
    [[ $output == *$'\n34\n'* && ! -e mnt/t ]]
}

# bats test_tags=long
@test "a move that a crash cuts short is finished in every column, and a time to live outlasts the mount" {
    embedded_only
    limited() { timeout 60 "$@"; }
    limited regionfs mount store own
    seq -f 'old/%g' 9 >cuts
    limited regionfs table create own/t --column={a,b,c} --pre-split cuts --ttl a=1d
    limited mkdir own/t/{a,b,c}/old && limited touch own/t/{a,b,c}/old/{1..9}
    limited regionfs unmount own
    # Its thread writes each of over thirty batches to the journal, and is killed in the midst of the second column.
    limited strace -f -o /dev/null -e trace=pwrite64 -e inject=pwrite64:signal=KILL:when=20 \
        regionfs mount -f store own &>/dev/null 3>&- &
    eventually test -e own/t
    run -1 limited regionfs move own/t old new
    wait $! || limited regionfs unmount own
    limited regionfs mount store own
    same "$(cd own/t && limited find . -type f | sort)" ./{a,b,c}/new/{1..9}
    same "$(counts '.columns[0].ttl' table show own/t)" 86400
    limited regionfs unmount own
    limited regionfs check store
}
