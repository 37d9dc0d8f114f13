#!/usr/bin/env bats
# shellcheck disable=SC2016 # a task's shell expands its command

bats_require_minimum_version 1.5.0
load ../harness/mount
load ../harness/jobs

setup_file() {
    if ((EUID == 0)); then mount_start allow_other; else mount_start; fi
}

teardown_file() {
    mount_stop
}

setup() {
    enter_test
    export TMPDIR=$BATS_TEST_TMPDIR/scratch
    mkdir "$TMPDIR"
}

teardown() {
    ! grep -qF " $BATS_TEST_TMPDIR/own " /proc/mounts || fusermount3 -uz "$BATS_TEST_TMPDIR/own"
}

LIST='cd "$REGIONFS_INPUT" && find . -type f | sort | cut -c3- | paste -sd, >"$REGIONFS_OUTPUT/$REGIONFS_TASK"'

@test "a task sees only its row, cannot change it, and gets its key as data" {
    local key=$'-a b/$(touch x)\';\n*\xff'
    mkdir -p "$TABLE/in/-a b"
    head -c 3000000 /dev/urandom >"$TABLE/in/$key"
    put other
    run -0 job --json --map '
        test "$1" = "$REGIONFS_KEY" && test "$(find "$REGIONFS_INPUT" -type f -printf x)" = x || exit 9
        (echo no >>"$REGIONFS_INPUT/$1") 2>/dev/null && exit 8
        rm -f "$REGIONFS_INPUT/$1" 2>/dev/null && exit 7
        cp -r "$REGIONFS_INPUT/." "$REGIONFS_OUTPUT"'
    diff -r "$TABLE/in" "$TABLE/out"
    job_is "$(last_job)" '.state == "done" and .files == 2 and .bytes_read == 3000006'
    [[ $(ls -A "$TABLE") == $'in\nout' && ! -e x && -z $(ls -A "$TMPDIR") ]]
}

@test "groups get their subtrees, and with --with-parents the files above" {
    put ds/README && put ds/s1/a && put ds/s1/x/b && put ds/s10/c && put ds/s2/d
    run -0 job --group-depth 2 --map "$LIST"
    [[ $output == *'left out: 1, such as ds/README'* ]]
    [[ $(results) == '1:ds/s1/a,ds/s1/x/b 2:ds/s10/c 3:ds/s2/d' ]]
    rm -r "$TABLE/out"
    mkdir -p "$TABLE/meta:age/ds"
    echo 70 | tee "$TABLE"/meta:age/ds/s{1,2} && echo 20 >"$TABLE/meta:age/ds/s10"
    echo ds/s2 >skip
    job --level dataset --group-depth 2 --where 'meta:age > 60' --skip skip --with-parents --map "$LIST"
    [[ $(results) == '1:ds/README,ds/s1/a,ds/s1/x/b' ]]
}

@test "ranges are read as they are saved or typed, and a bad one is named" {
    put a/1 && put b/1 && put c/1
    local text
    for text in '\tb\nb\t\n' '\xef\xbb\xbfCohorts;;\r\n\r\nName;Stop key;Start key\r\nx;"b/";\r\n;;\r\ny;; ./b\r\n' \
        'a   b\nb  z' '# cohorts, v2\nstart,stop\na,b\nto,from\n,b\n'; do
        printf '%b' "$text" >ranges
        job --ranges ranges --map "$LIST"
        [[ $(results) == '1:a/1 2:b/1,c/1' ]]
        rm -r "$TABLE/out"
    done
    while IFS='|' read -r text message; do
        printf '%b' "$text" >ranges
        run -1 job --ranges ranges --map true
        [[ $output == *"$message"* && ! -e $TABLE/out ]]
    done <<'END'
a,b\nc,b|ranges:2: the stop "b" does not come after the start "c"
First,Last\na,b|ranges:1: a range excludes its stop
a,b\nstart,stop\nb,c|ranges:1: this row is above the header
Cohorts,\n,\na,b|ranges:1: this is either a title or a range with an open bound
Cohorts\t\na\tb|add a header with the cells "start" and "stop"
END
    run -0 job --ranges <(printf 'at,until\nb,c\n') --map true
    [[ $output == *'lines 1 and 2 overlap, so both tasks get b/1'* ]]
}

@test "chunks stay inside regions, and a tree of reducers keeps key order" {
    echo 03 >cuts
    regionfs table create "$TABLE" --column in --pre-split cuts
    for row in $(seq -w 18); do put "$row"; done
    job --level large --chunk-size 10 --map "$LIST"
    [[ $(results) == '1:01,02 2:03,04,05,06,07,08,09,10,11,12 3:13,14,15,16,17,18' ]]
    rm -r "$TABLE/out"
    job --chunk-size 1 --map 'cat "$REGIONFS_INPUT"/* >"$REGIONFS_OUTPUT/all"' \
        --reduce 'cat "$REGIONFS_INPUT"/*/all >"$REGIONFS_OUTPUT/all"; [ $REGIONFS_FINAL = 0 ] || echo end >>"$REGIONFS_OUTPUT/all"'
    diff "$TABLE/out/all" <(seq -w 18 && echo end)
    job_is "$(last_job)" '.tasks.total == 21 and .files == 1'
}

@test "identical outputs are kept once, and differing ones all" {
    put 1 x && put 2 y && put 3 x
    run -0 job --map 'cd "$REGIONFS_OUTPUT"; echo same >same; cp "$REGIONFS_INPUT/$1" r.tar.gz
        if [ "$1" = 2 ]; then mkdir -m 700 d; echo in >d/f; ln -s "$REGIONFS_INPUT/2" copy; ln -s same link; else echo file >d; fi'
    [[ $output == *'2 differing files to r.tar.gz'* ]]
    [[ $(results) == 'copy:y d.task-1:file d/f:in r.tar.gz:x r.task-2.tar.gz:y same:same' ]]
    [[ $(readlink "$TABLE/out/link") == same && $(stat -c %a "$TABLE/out/d") == 700 ]]
}

@test "differing outputs are all kept also when their names leave no room for a mark" {
    put 1 && put 2
    local stem
    stem=$(printf 'é%.0s' {1..125})
    STEM=$stem job --map 'cd "$REGIONFS_OUTPUT"; echo "$1" | tee "$STEM"a.txt "$STEM"b.txt >"c.$STEM"'
    [[ $(cd "$TABLE/out" && cat "$stem"[ab].txt "c.$stem" ./*.task-2.txt ./*.task-2-2.txt c.*.task-2 | paste -sd,) == 1,1,1,2,2,2 ]]
    printf '%s\n' "$TABLE"/out/* | iconv -f UTF-8 -t UTF-8 >/dev/null
}

@test "a retried task's output enters once, without what the failed attempt wrote" {
    put a
    job --map 'echo $REGIONFS_ATTEMPT >>"$REGIONFS_OUTPUT/n"; touch "$REGIONFS_OUTPUT/try$REGIONFS_ATTEMPT"
        echo said $REGIONFS_ATTEMPT; [ $REGIONFS_ATTEMPT = 2 ]'
    [[ $(results) == n:2 && $(ls "$TABLE/out") == $'n\ntry2' ]]
    run -0 regionfs job logs "$MNT" "$(last_job)" a
    [[ $output == *'said 1'*'again'*'said 2' ]]
}

@test "of two attempts that both succeed, one counts" {
    put a
    local id
    id=$(job --detach --map 'touch "started$REGIONFS_ATTEMPT"; until [ -e go ]; do sleep 0.05; done
        touch "$REGIONFS_OUTPUT/by$REGIONFS_ATTEMPT"')
    timeout 60 regionfs job task "$MNT" "$id" 1 1 9 3>&- &
    eventually test -e started1 -a -e started9
    kill -STOP "$(driver_of "$id")"
    touch go
    wait $!
    eventually is_empty "$TMPDIR"
    kill -CONT "$(driver_of "$id")"
    regionfs job wait "$MNT" "$id"
    [[ $(ls "$TABLE/out") == by[19] ]]
}

@test "a job that is killed between two moves finishes them on resume" {
    put 1 && put 2 && put 3
    # Only the moves into the target use rename(2) itself.
    run -1 env ASAN_OPTIONS=detect_leaks=0 timeout 100 strace -f -o /dev/null -e inject=rename:signal=KILL:when=2 \
        regionfs job run --source "$TABLE/in" --target "$TABLE/out" --map 'echo "$1" | tee -a ran >"$REGIONFS_OUTPUT/r"'
    [[ $output == *'was interrupted'* && $(results) == r:1 ]]
    run -1 regionfs job cancel "$MNT" "$(last_job)"
    [[ $output == *'have begun to enter the target'* ]]
    regionfs job resume "$MNT" "$(last_job)"
    [[ $(results) == 'r.task-2:2 r.task-3:3 r:1' && $(wc -l <ran) == 3 ]]
}

@test "a failed job names the task, leaves earlier rows, and resumes with what is missing" {
    put a && put b && put c
    mkdir "$TABLE/out" && echo old >"$TABLE/out/a"
    run -1 job --retries 0 --map 'echo "$1" >>ran; echo new >"$REGIONFS_OUTPUT/$1"
        [ "$1" != b ] || [ -e mended ] || { seq 100 >&2; echo no licence >&2; exit 3; }'
    [[ $output == *'task 2 (b) failed'*'exited with status 3'*' 100'*'no licence'* && $output != *' 50'$'\n'* ]]
    [[ $(results) == 'a:old c:new' ]]
    touch mended
    regionfs delete "$TABLE/out" --glob '*/c' --all-columns # which takes a part of what waits
    regionfs job resume "$MNT" "$(last_job)"
    [[ $(results) == 'a:new b:new c:new' && $(sort ran | paste -sd,) == a,b,b,c,c ]]
}

@test "an output that loses a file while it waits is made again, and never enters in part" {
    put a && put b
    run -1 job --slots 1 --map 'echo "$1" | tee -a ran "$REGIONFS_OUTPUT/$1.x" >"$REGIONFS_OUTPUT/$1.y"
        rm -f "$TABLE"/.job-*/a/*/a.y'
    [[ $output == *'the output of task 1 was moved or deleted while it waited'* && -z $(results) ]]
    regionfs job resume "$MNT" "$(last_job)"
    [[ $(results) == 'a.x:a a.y:a b.x:b b.y:b' && $(paste -sd, ran) == a,b,a ]]
}

@test "an output that would replace a directory stops the job before anything moves" {
    put a
    mkdir -p "$TABLE/out/z" && echo old >"$TABLE/out/a"
    run -1 job --map 'echo new | tee "$REGIONFS_OUTPUT/a" >"$REGIONFS_OUTPUT/z"'
    [[ $output == *'out/z a file, but the target has a directory'* && $(results) == a:old ]]
    rmdir "$TABLE/out/z"
    regionfs job resume "$MNT" "$(last_job)"
    [[ $(results) == 'a:new z:new' ]]
}

@test "a target that is removed while the job runs is made again" {
    put a
    BELOW=d job --map 'rmdir "$TABLE/out/d" "$TABLE/out" && echo new >"$REGIONFS_OUTPUT/a"'
    [[ $(results) == d/a:new ]]
}

@test "a row that changes under a task fails it, even if the program takes no notice" {
    put a
    run -1 job --retries 0 --map 'echo more >>"$TABLE/in/a"; cat "$REGIONFS_INPUT/a" >"$REGIONFS_OUTPUT/a"; true'
    [[ $output == *'cannot read a: it changed while the task ran'* && -z $(results) ]]
}

@test "a time limit and a cancellation end every process of a task" {
    put a
    run -1 job --time 1s --retries 0 --map 'sleep 90 & echo $! >pid; wait'
    [[ $output == *'passed its time limit of 1 s'* ]]
    eventually has_no_process "$(<pid)"
    rm pid
    local id
    id=$(last_job)
    regionfs job resume "$MNT" "$id" --time 5:00 --detach
    eventually test -s pid
    [[ $(regionfs job resume "$MNT" "$id" --detach) == "$id" ]]
    run -1 regionfs job remove "$MNT" "$id"
    regionfs job cancel "$MNT" "$id"
    job_is "$id" '.state == "cancelled"'
    eventually has_no_process "$(<pid)"
    regionfs job remove "$MNT" "$id"
    run -1 regionfs job show "$MNT" "$id"
    [[ $output == *"there is no job $id"* && $(ls -A "$TABLE") == $'in\nout' && -z $(ls -A "$TMPDIR") ]]
}

@test "a job outlives its command, and one whose own process is killed resumes" {
    put a && put b
    regionfs job run --source "$TABLE/in" --target "$TABLE/out" --slots 1 --map '
        echo "$1" >>ran; until [ -e "go-$1" ]; do sleep 0.05; done; echo "$1" >"$REGIONFS_OUTPUT/$1"' &>/dev/null 3>&- &
    eventually test -s ran
    kill -KILL $!
    touch go-a
    eventually grep -q b ran
    local id
    id=$(last_job)
    kill -KILL "$(driver_of "$id")"
    eventually job_is "$id" '.state == "interrupted" and .task_list[1].state == "failed"'
    touch go-b
    regionfs job resume "$MNT" "$id"
    [[ $(results) == 'a:a b:b' && $(paste -sd, ran) == a,b,b ]]
}

@test "a job lets go of a mount whose daemon has died, and resumes on the next" {
    local id daemon driver
    mkdir own
    setpriv --pdeathsig KILL regionfs mount -f store own 3>&- &
    daemon=$!
    eventually timeout 60 mountpoint -q own
    TABLE=own/t put a
    id=$(TABLE=own/t job --detach --copy-inputs --map 'touch started; [ -e go ] || sleep 90; echo ok >"$REGIONFS_OUTPUT/a"')
    eventually test -e started
    driver=$(timeout 60 regionfs job show own "$id" --json | jq .pid)
    kill -KILL "$daemon"
    eventually has_no_process "$driver"
    eventually regionfs unmount own
    touch go
    setpriv --pdeathsig KILL regionfs mount -f store own 3>&- &
    eventually timeout 60 mountpoint -q own
    MNT=own job_is "$id" '.state == "interrupted"'
    timeout 60 regionfs job resume own "$id"
    [[ $(TABLE=own/t results) == a:ok ]]
    timeout 60 regionfs unmount own
}

# Sets `as` to the job command of user 4001.
enter_as_users() {
    [[ -e $MOUNT_DIRECTORY/regionfs ]] || install "$(command -v regionfs)" "$MOUNT_DIRECTORY/regionfs"
    cd / || return
    unset TMPDIR
    as=(as_user 4001 timeout 60 "$MOUNT_DIRECTORY/regionfs" job)
}

@test "tasks run as their user, who sees no other's rows or jobs" {
    needs_root
    put open && put secret
    chmod 600 "$TABLE/in/secret"
    install -d -g 4002 -m 2770 -o 4001 "$TABLE/out"
    setfacl -d -m u:4005:r "$TABLE/out"
    enter_as_users
    local id
    run -1 "${as[@]}" run --source "$TABLE/in" --target "$TABLE/out" --retries 0 --copy-inputs \
        --map 'id -u >"$REGIONFS_OUTPUT/$1"; test -r "$REGIONFS_INPUT/$1" -a ! -w "$REGIONFS_INPUT/$1"'
    [[ $output == *'(secret) failed'*'Permission denied'* ]]
    [[ $(stat -c %u:%g:%n "$TABLE"/out/*) == "4001:4002:$TABLE/out/open" && $(results) == open:4001 ]]
    getfacl -p "$TABLE/out/open" | grep user:4005:r
    id=$(last_job)
    run -1 "${as[@]}" run --source "$TABLE/in" --target "$TABLE/in" --map true
    [[ $output == *'Permission denied'* ]]
    run -1 regionfs job resume "$MNT" "$id"
    [[ $output == *'only that user can run its tasks'* ]]
    run -1 regionfs job task "$MNT" "$id" 2 1 1
    [[ $output == *'only that user can run its tasks'* ]]
    [[ $("${as[@]}" list "$MNT" --json | jq -c 'map(.id)') == "[$id]" ]]
    for action in show logs cancel remove; do
        run -1 as_user 4003 "$MOUNT_DIRECTORY/regionfs" job "$action" "$MNT" "$id"
        [[ $output == *"another user's"* || $output == *'Permission denied'* ]]
    done
}

@test "a user's input is a mount where FUSE allows it, and else a copy" {
    needs_root
    put a && install -d -m 1777 "$TABLE/out"
    mknod -m 666 "$MOUNT_DIRECTORY/fuse" c 10 229
    enter_as_users
    for user in 65534 4001; do
        unshare --mount sh -ec 'mount --bind "$0" /dev/fuse; exec "$@"' "$MOUNT_DIRECTORY/fuse" \
            setpriv --reuid $user --regid $user --clear-groups timeout 60 "$MOUNT_DIRECTORY/regionfs" job run \
            --source "$TABLE/in" --target "$TABLE/out" --retries 0 --map 'test -f "$REGIONFS_INPUT/a" &&
                if mountpoint -q "$REGIONFS_INPUT"; then echo mount; else echo copy; fi >"$REGIONFS_OUTPUT/$(id -u)"'
    done
    [[ $(results) == '4001:copy 65534:mount' ]]
}

@test "no user can replace the table of jobs, or lead root out of it" {
    needs_root
    put a && put b
    install -d -m 1777 "$TABLE/out" && echo old >"$TABLE/out/b"
    install -m 666 /dev/null "$TABLE/out/a" && chown 4001 "$TABLE/out/a"
    enter_as_users
    run -1 "${as[@]}" run --source "$TABLE/in" --target "$TABLE/out" --map 'echo new >"$REGIONFS_OUTPUT/$1"'
    [[ $output == *'out/b: it is another user'* && $(results) == b:old ]]
    local id state
    id=$(last_job)
    state=$MNT/.jobs/state/$id
    run ! as_user 4003 cat "$state/lock"

    install -m 600 /dev/null "$MOUNT_DIRECTORY/private"
    as_user 4001 ln -sf "$MOUNT_DIRECTORY/private" "$state/lock"
    run -1 regionfs job remove "$MNT" "$id"
    [[ $(stat -c %a "$MOUNT_DIRECTORY/private") == 600 ]]
    rm "$state/lock"
    as_user 4001 sed -i 's|"target": "[^"]*"|"target": "../out"|' "$state/spec"
    run -1 regionfs job remove "$MNT" "$id"
    [[ $output == *'spec is damaged'* ]]

    chmod 777 "$MNT"
    run ! as_user 4003 mv "$MNT/.jobs" "$MNT/mine"
    rm -r "$MNT/.jobs"
    run ! as_user 4003 mkdir "$MNT/.jobs"
    as_user 4003 mkdir "$MNT/mine"
    run ! as_user 4003 mv "$MNT/mine" "$MNT/.jobs"
    chmod 755 "$MNT"
    mkdir "$TABLE/.job-1"
    [[ $(job --map true 2>&1) == 'job 2: '* ]]
}

@test "a wrong call says what is wrong, and creates nothing" {
    put a
    while IFS='|' read -r options message; do
        # shellcheck disable=SC2086
        run -2 job $options
        [[ $output == *"$message"* ]]
    done <<'END'
--builtin nifti-maen|did you mean "nifti-mean"
--map true --builtin sort|either --map
--map true --level dataset|either --ranges FILE or --group-depth N
--map true --time soon|--time takes
--map true --sbatch=-pshort|for --on slurm
END
    run -1 job --glob '*.nii' --map true
    [[ $output == *'no row of'* && ! -e $TABLE/out ]]
}

@test "checksum and sort agree with coreutils" {
    put $'back\\slash' $'b\n\nB' && put 'sub/x y' $'z\n\x1f\x8b is no gzip in a part'
    { seq 200000 | gzip && seq 9 | gzip && head -c 9 /dev/zero; } >"$TABLE/in/numbers.gz"
    printf 'no end\0zero' >"$TABLE/in/unended"
    : >"$TABLE/in/empty"
    ln -s unended "$TABLE/in/link"
    job --builtin checksum --chunk-size 2
    (cd "$TABLE/in" && sha256sum back* empty link numbers.gz sub/* unended) | diff - "$TABLE/out/SHA256SUMS"
    job --builtin checksum --level image --row empty
    [[ "$(<"$TABLE/out/empty")  -" == $(sha256sum </dev/null) ]]
    job --builtin sort --chunk-size 1 --mem 2M
    (cd "$TABLE/in" && zcat numbers.gz | LC_ALL=C sort - back* empty link sub/* unended) | cmp - "$TABLE/out/sorted.txt"
}

@test "means and deviations agree with nibabel for every encoding" {
    images make "$TABLE/in"
    for builtin in nifti-mean nifti-std; do
        job --builtin "$builtin" --prefix good --chunk-size 7
        job --builtin "$builtin" --prefix close --group-depth 1
    done
    images check "$TABLE"/out/*.nii.gz -- "$TABLE"/in/good/*
    images check "$TABLE"/out/close/* -- "$TABLE"/in/close/*
}

@test "bad images are refused by name, and never averaged" {
    images make made
    mkdir -p "$TABLE"/in
    for image in made/bad/*; do
        mkdir "$TABLE/in/${image##*/}"
        cp made/good/extended.nii "$TABLE/in/${image##*/}/a" && cp "$image" "$TABLE/in/${image##*/}/b"
    done
    run -1 job --builtin nifti-mean --group-depth 1
    while read -r message; do
        [[ $output == *"$message"* ]]
    done <<'END'
shape.nii/a and shape.nii/b cannot be averaged, since they differ in shape: 19x23x17 and 19x23x18
flipped.nii/a and flipped.nii/b cannot be averaged, since they differ in orientation
complex.nii/b: its voxels are of the type COMPLEX64
empty.nii.gz/b: it is empty
text.nii/b: it is no NIfTI image; choose only images
header.nii/b: it is truncated inside its header
short.nii/b: it is truncated: it ends after 7428 of its 7429 voxels
short.nii.gz/b: it is truncated
checksum.nii.gz/b: its gzip data is damaged
END
    job_is "$(last_job)" '[.failures[].attempts] == [range(9) | 1]'
    run -1 job --builtin nifti-std --prefix flipped.nii --chunk-size 1
    [[ $output == *'flipped.nii/a and flipped.nii/b cannot be averaged'* && -z $(ls "$TABLE/out") ]]
}

@test "the manual's example gives the average of four brains" {
    needs_shared bids/ds003.tar.gz
    ln -s "$SHARED" .
    ln -s "$MNT" mnt
    awk '/^## From a BIDS study/ { on = 1 } /^## Levels/ { exit } /^```$/ { code = 0 } on && code; /^```sh/ { code = 1 }' \
        "$PROJECT/docs/jobs.md" >example
    timeout 100 bash -e example
    run -0 images check mnt/study/group/mean.nii.gz -- "$TEMPLATES"/{ch2,ch2bet,aal,brodmann}.nii.gz
    [[ $output == 20.607546 ]]
    [[ $(cat mnt/study/qc:files/ds003/sub-13) == 4 ]]
}
