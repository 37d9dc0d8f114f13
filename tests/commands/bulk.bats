#!/usr/bin/env bats
# upload, retrieve, scan, delete, move and --ttl.
# shellcheck disable=SC2154 # run sets $stderr

bats_require_minimum_version 1.5.0
load ../harness/mount
load ../harness/examples

setup_file() {
    if ((EUID == 0)); then mount_start allow_other; else mount_start; fi
    umask 022
}

teardown_file() {
    mount_stop
}

teardown() {
    fusermount3 -uzq "$BATS_TEST_TMPDIR/own" || true
}

setup() {
    enter_test
    umask 022
}

# put COLUMN KEY...    each row holds its own key
put() {
    local key
    for key in "${@:2}"; do
        mkdir -p "$(dirname "$TABLE/$1/$key")"
        echo "$key" >"$TABLE/$1/$key"
    done
}

cell() {
    mkdir -p "$(dirname "$TABLE/$1/$2")"
    echo "$3" >"$TABLE/$1/$2"
}

small_study() {
    put image README ds/about.json ds/sub-1/anat/T1w.{json,nii} ds/sub-1/bold.nii ds/sub-10/anat/T1w.nii \
        ds/sub-2/anat/T1w.nii ds/task.json other/x
    cell meta:age ds/sub-1 70
    cell meta:age ds/sub-10 9
    cell meta:age ds/sub-2 61
}

scan() {
    regionfs scan "$TABLE/image" "$@"
}

files_in() {
    (cd "$1" && find . ! -type d -printf '%P\n' | LC_ALL=C sort)
}

manifest_of() {
    find "$@" -type f -printf '%p\t%p\timage\n'
}

# counts 'JQ FILTER' COMMAND...
counts() {
    set -o pipefail
    regionfs "${@:2}" --json | jq -c "$1"
}

embedded_only() {
    [[ ! ${CLUSTER-} ]] || skip 'it measures the directory of an embedded store'
}

store_kib() {
    du -sk "$STORE" | cut -f1
}

@test "ds000117 goes in by manifest, comes out identical, and is picked from by age" {
    needs_shared bids/ds000117.tar.gz
    tar xzf "$SHARED" --no-same-permissions
    manifest_of ds000117 >files.tsv
    same "$(counts '[.uploaded, .failed]' upload "$TABLE" --manifest files.tsv)" '[2448,0]'
    regionfs retrieve "$TABLE/image" --to out
    diff -r ds000117 out/ds000117
    diff <(find ds000117 -type f -printf '%p %m %T@\n' | sort) <(cd out && find ds000117 -type f -printf '%p %m %T@\n' | sort)

    regionfs load "$TABLE/meta" ds000117/participants.tsv --key 'ds000117/{participant_id}'
    regionfs retrieve "$TABLE/image" --where 'meta:age > 30' --to old
    diff <(files_in old) <(find ds000117/sub-0[17] -type f | LC_ALL=C sort)
    regionfs retrieve "$TABLE/image" --where 'meta:age > 30' --with-parents --to bids
    diff <(files_in bids) <({ files_in old && find ds000117 -maxdepth 1 -type f; } | LC_ALL=C sort)
    [[ -s bids/ds000117/dataset_description.json ]]
}

@test "a killed upload shows no half file, and the next one copies only what is missing" {
    mkdir study
    for i in 1 2 3; do head -c "${i}00000" /dev/urandom >"study/$i"; done
    head -c 8M /dev/urandom >study/4
    echo last >study/5
    manifest_of study >files.tsv
    # strace kills it at its seventh write: three files and 3 MiB of the fourth are in.
    run timeout 60 strace -f -o /dev/null -e trace=pwrite64 -e inject=pwrite64:signal=KILL:when=7 \
        regionfs upload "$TABLE" --manifest files.tsv --jobs 1
    ((status == 137))
    same "$(scan)" study/{1,2,3}
    same "$(counts '[.uploaded, .skipped, .bytes]' upload "$TABLE" --manifest files.tsv)" "[2,3,$((5 * 2 ** 20 + 5))]"
    diff -r study "$TABLE/image/study"
}

@test "two uploads of one manifest at once store each file whole" {
    mkdir study
    for i in {1..12}; do head -c "$((i * 150000))" /dev/urandom >"study/$i"; done
    manifest_of study >files.tsv
    regionfs upload "$TABLE" --manifest files.tsv --json >one 3>&- &
    regionfs upload "$TABLE" --manifest files.tsv --json >two
    wait $!
    same "$(jq -s 'map(.uploaded) | add' one two)" 12
    diff -r study "$TABLE/image/study"
}

@test "rows that exist are skipped, and --overwrite replaces those that differ but not their permissions" {
    echo one >a && echo two >b
    manifest_of a b >files.tsv
    regionfs upload "$TABLE" --manifest files.tsv
    chmod 600 "$TABLE/image/b" && setfacl -m u:2001:r "$TABLE/image/b"
    acl=$(getfacl -cp "$TABLE/image/b") inode=$(stat -c %i "$TABLE/image/a")
    echo three >b
    run -0 regionfs upload "$TABLE" --manifest files.tsv
    [[ $output == *'1 had another size'*'2 skipped'* && $(<"$TABLE/image/b") == two ]]
    echo TWO >b
    same "$(counts '[.uploaded, .unchanged, .bytes]' upload "$TABLE" --manifest files.tsv --overwrite)" '[1,1,4]'
    [[ $(<"$TABLE/image/b") == TWO && $(getfacl -cp "$TABLE/image/b") == "$acl" ]]
    [[ $(stat -c %i "$TABLE/image/a") == "$inode" ]]
}

@test "identical content is stored once, within an upload and across uploads" {
    embedded_only
    head -c 8M /dev/urandom >atlas && head -c 8M /dev/urandom >same-size
    printf 'atlas\tsub-%s/atlas\timage\n' 1 2 3 4 >first.tsv
    printf '%s\t%s\timage\n' atlas sub-5/atlas same-size sub-5/other >second.tsv
    before=$(store_kib)
    same "$(counts '[.uploaded, .duplicates, .bytes]' upload "$TABLE" --manifest first.tsv)" '[4,3,8388608]'
    same "$(counts '[.uploaded, .duplicates, .bytes]' upload "$TABLE" --manifest second.tsv)" '[2,1,8388608]'
    (($(store_kib) - before < 20 * 1024))
    for i in {1..5}; do cmp atlas "$TABLE/image/sub-$i/atlas"; done

    # A twin that was edited under its old checksum does not spoil the new row.
    for i in {1..5}; do
        echo edited | dd of="$TABLE/image/sub-$i/atlas" conv=notrunc status=none
        touch -r atlas "$TABLE/image/sub-$i/atlas"
    done
    regionfs upload "$TABLE" --manifest <(printf 'atlas\tsub-6/atlas\timage\n')
    cmp atlas "$TABLE/image/sub-6/atlas"
}

@test "each fault of a manifest is named with its line, and nothing is written" {
    touch a b && mkdir folder
    printf '%s\n' path,key,family,qualifier a,k1,image gone,k2,image b,k1,image a,k1,other a,../k,image \
        folder,k3,image a,k1/below,image a,k4 a,k5,image,x,y lost,k6,image >files.csv
    run -1 --separate-stderr regionfs upload "$TABLE" --manifest files.csv
    same "$(cut -d" " -f2- <<<"$stderr" | sort -t: -k2n)" \
        'nothing was written: files.csv has 8 problems' \
        'files.csv:3: gone: No such file or directory' \
        'files.csv:4: the key k1 of image is repeated from line 2' \
        'files.csv:6: "../k" is no key: it has an empty, "." or ".." part' \
        'files.csv:7: folder is no regular file; list the files in it' \
        'files.csv:8: the key k1/below lies below k1, which line 2 makes a file' \
        'files.csv:9: this row has no family' \
        'files.csv:10: this row has more than 4 cells; put quotes around a cell that holds the separator' \
        'files.csv:11: lost: No such file or directory'
    [[ ! -e $TABLE ]]

    put image file directory/x
    ln -s "$PWD/folder" "$TABLE/image/link"
    printf 'a,%s,image\n' new file/below directory link/x >files.csv
    run -1 regionfs upload "$TABLE" --manifest files.csv
    [[ $output == *files.csv:3:*files.csv:2:*files.csv:4:* && ! -e $TABLE/image/new && ! -e folder/x ]]
    run -1 regionfs upload "$TABLE" --manifest <(printf 'path,key,family,qualifer\na,k,image,q\n')
    [[ $output == *':1: unknown column "qualifer"; did you mean "qualifier"?'* ]]
    run -1 regionfs upload "$TABLE" --manifest <(printf 'a,k,Image,raw\n')
    [[ $output == *':1: "Image:raw" and "image" differ only in spelling'* ]]
}

@test "a manifest reads the same however it was saved" {
    mkdir lab && echo scan >'lab/a, b.nii' && echo 34 >lab/age
    printf 'a, b.nii\ts/1\timage\nage\ts\tmeta\tage\n' >lab/0
    printf '\xef\xbb\xbfStudy 3;;;\r\n\r\nFamily;Row Key;Notes;File Path;Qualifier\r\nimage;s/1;;a, b.nii;n/a\r\n;;;;\r\nmeta; s ;ok;age;age' >lab/1
    printf '# path,key,family\n"lab/a, b.nii",./s/1,image,\npath,key,column\nlab/age,s,meta:age\n' >lab/2
    for i in 0 1 2; do
        regionfs upload "$TABLE-$i" --manifest "lab/$i"
        same "$(cd "$TABLE-$i" && grep -r . | sort)" image/s/1:scan meta:age/s:34
    done
    echo other >'a, b.nii'
    run -1 regionfs upload "$TABLE" --manifest lab/0
    [[ $output == *'say --from . or --from lab'* ]]
}

@test "upload makes a scheme's columns, takes a split policy, and pre-splits only a new table" {
    mkdir -p study/sub-{1..4}
    for i in {1..4}; do head -c 6000 /dev/urandom | tee "study/sub-$i/a" >"study/sub-$i/b"; done
    manifest_of study >files.tsv
    regionfs upload "$TABLE" --manifest files.tsv --region-size 16K --scheme <(printf 'family,qualifier\nmeta,age\nqc,\n')
    same "$(counts 'map(.start)' regions "$TABLE")" '["","study/sub-2","study/sub-3","study/sub-4"]'
    same "$(ls "$TABLE")" image meta:age qc
    echo study/sub-3 >cuts
    regionfs upload "$TABLE-2" --manifest files.tsv --pre-split cuts
    regionfs upload "$TABLE-2" --manifest files.tsv --pre-split <(echo z) --split midpoint
    same "$(counts 'map(.start)' regions "$TABLE-2")" '["","study/sub-3"]'
    same "$(counts .split table show "$TABLE-2")" '"midpoint"'
}

@test "names of any length, read-only files, links and empty directories survive the trip" {
    long=$(printf 'é%.0s' {1..127})
    mkdir study && echo x >"study/$long" && echo y >study/locked && chmod 444 study/locked
    regionfs upload "$TABLE" --manifest <(manifest_of study)
    put image $'study/line\nbreak' $'study/\xff'
    mkdir -m 700 "$TABLE/image/study/empty" && ln -s locked "$TABLE/image/study/link"
    regionfs retrieve "$TABLE/image" --prefix study --to out
    diff -r --no-dereference "$TABLE/image" out
    same "$(stat -c %a out/study/{locked,empty})" 444 700
    same "$(counts '[.retrieved, .unchanged]' retrieve "$TABLE/image" --to out)" '[0,5]'
}

@test "a selection is a row, a range, a subtree, a glob or a condition, less a skip list" {
    small_study
    same "$(scan --row ds/task.json)" ds/task.json
    same "$(scan --row ds/sub-1)" ''
    same "$(scan --prefix ds/sub-1/)" ds/sub-1/anat/T1w.{json,nii} ds/sub-1/bold.nii
    same "$(scan --start ds/sub-1/bold.nii --stop ds/sub-2)" ds/sub-1/bold.nii ds/sub-10/anat/T1w.nii
    same "$(scan --start ds/t)" ds/task.json other/x
    same "$(scan --glob 'ds/sub-1*.nii' --stop ds/sub-10)" ds/sub-1/{anat/T1w,bold}.nii
    same "$(scan --glob 'other/*' --prefix ds)" ''
    same "$(scan --glob '*T1w.nii' --where 'meta:age > 60')" ds/sub-{1,2}/anat/T1w.nii
    printf '\xef\xbb\xbfds/sub-1/\r\n\r\n "README" \r\n./other/x\r\nds/sub-3\r\n' >skip
    run -0 --separate-stderr scan --skip skip
    same "$output" ds/about.json ds/sub-{10,2}/anat/T1w.nii ds/task.json
    [[ $stderr == *'no key "ds/sub-3"; 1 of the 4'* ]]
    run -2 scan --row a --prefix b
    run -2 scan --start b --stop a
    run -1 regionfs scan "$TABLE/none"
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

@test "retrieve writes through no link at its destination" {
    put image a/x b c d
    mkdir out elsewhere && echo mine >elsewhere/file
    ln -s ../elsewhere out/a
    ln -s ../elsewhere/file out/b
    ln -s ../elsewhere/file out/c.regionfs-retrieve~
    ln elsewhere/file out/d.regionfs-retrieve~
    run -1 regionfs retrieve "$TABLE/image" --to out
    [[ $output == *'a/x: a is a file or a link'* && $output == *'b: its destination exists'* ]]
    same "$(grep -r . elsewhere && cat out/c out/d)" elsewhere/file:mine c d
    run -1 regionfs retrieve "$TABLE/image" --to "$TABLE/image/z"
    [[ ! -e $TABLE/image/z ]]
    run -1 regionfs retrieve "$TABLE/image" --row a --to out
}

@test "retrieve mends a changed copy, takes an edited row, and refuses one that fails its checksum" {
    echo original >a && echo original >b
    regionfs upload "$TABLE" --manifest <(manifest_of a b)
    regionfs retrieve "$TABLE/image" --to out
    echo 0riginal >out/a && touch -r a out/a && echo edited >"$TABLE/image/b"
    regionfs retrieve "$TABLE/image" --to out
    same "$(cat out/a out/b)" original edited
    echo 0riginal >"$TABLE/image/a" && touch -r a "$TABLE/image/a"
    run -1 regionfs retrieve "$TABLE/image" --to new
    [[ $output == *'a: it has the size and time but not the checksum'* ]]
    same "$(files_in new)" b
}

@test "retrieve puts listed rows at their own paths, once the list is sound" {
    small_study
    printf '%s\n' key,destination ds/sub-1/anat/T1w.nii,out/first.nii ds/sub-2/anat/T1w.nii,out/deep/ >list.csv
    printf '%s\n' README,out/./first.nii missing,out/x | cat list.csv - >bad.csv
    run -1 regionfs retrieve "$TABLE/image" --destinations bad.csv
    [[ $output == *'bad.csv:4: the path'*'from line 2'*'bad.csv:5: there is no row missing'* && ! -e out ]]
    regionfs retrieve "$TABLE/image" --destinations list.csv --where 'meta:age < 65'
    same "$(files_in out)" deep/T1w.nii
    regionfs retrieve "$TABLE/image" --destinations list.csv
    same "$(grep -r . out | sort)" out/deep/T1w.nii:ds/sub-2/anat/T1w.nii out/first.nii:ds/sub-1/anat/T1w.nii
}

@test "an empty or failed selection deletes nothing" {
    small_study
    before=$(find "$TABLE")
    for option in --with-parents --prefix= --prefix=/ --row= --glob= --where= --start= --skip=/dev/null; do
        run -2 regionfs delete "$TABLE/image" "$option"
    done
    run -2 regionfs delete "$TABLE/image"
    run -1 regionfs delete "$TABLE/image" --where 'meta:agee > 1'
    run -1 regionfs delete "$TABLE/image" --all --skip <(echo sub-1)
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
    cp "$(command -v regionfs)" "$MOUNT_DIRECTORY/"
    other() { (cd / && as_user 2001 "$MOUNT_DIRECTORY/regionfs" "$@"); }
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
    chown 2001 "$TABLE"
    run -1 other table alter "$TABLE" --ttl image=1s
    [[ $output == *'rows that you may not remove'* ]]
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
