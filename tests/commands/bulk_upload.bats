#!/usr/bin/env bats
# upload and retrieve.
# shellcheck disable=SC2154 # run sets $stderr

bats_require_minimum_version 1.5.0
load ../harness/mount
load ../harness/bulk

setup_file() { start_shared_mount; }
teardown_file() { mount_stop; }

setup() {
    enter_test
    umask 022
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
    same "$(regionfs sql "$MNT" --format csv "SELECT key FROM ${TABLE##*/}")" key study/{1,2,3}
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
    touch é
    run -1 regionfs upload "$TABLE" --manifest <(printf 'e\xcc\x81,k,image\n')
    [[ $output == *'No such file'*'accents in another Unicode form'* ]]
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

@test "the registry follows a dataset that is uploaded, moved and deleted" {
    cp -r "$PROJECT/examples/tapping" .
    regionfs upload "$TABLE" --manifest <(manifest_of tapping)
    place() { realpath -q "$MNT"/search/tapping+show:data/* | grep "^$TABLE/"; }
    same "$(place)" "$TABLE/image/tapping"
    regionfs move "$TABLE" tapping old/taps
    same "$(place)" "$TABLE/image/old/taps"
    regionfs delete "$TABLE/image" --prefix old
    echo '{"title": "Walruses"}' >"$MNT/registry/description/walruses"
    regionfs delete "$MNT/registry/description" --row walruses
    same "$(ls "$MNT/search/tapping,walruses")" ''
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

@test "a row that is a link leads no listed destination elsewhere" {
    put image file && mkdir elsewhere
    ln -s "$PWD/elsewhere" "$TABLE/image/a-link"
    run -1 regionfs retrieve "$TABLE/image" --destinations <(printf '%s\n' a-link,out/a file,out/a/../b file,~/c)
    [[ $output == *':3: '*'write the path out'*':2: out/a/../b leads through out/a, where line 1'* && ! -e out ]]
    echo a-link,out/a >list
    regionfs retrieve "$TABLE/image" --destinations list
    same "$(counts .unchanged retrieve "$TABLE/image" --destinations list)" 1
    rmdir elsewhere
}

@test "a closed directory stays closed in the copy, however its rows were chosen" {
    small_study
    chmod 750 "$TABLE/image/ds" && chmod 500 "$TABLE/image/ds/sub-2"
    regionfs retrieve "$TABLE/image" --where 'meta:age = 61' --to out
    same "$(stat -c %a out/ds{,/sub-2,/sub-2/anat})" 750 700 755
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
