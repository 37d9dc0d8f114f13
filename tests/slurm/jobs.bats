#!/usr/bin/env bats
# Jobs under a real Slurm, whose nodes each have a node of the store and a mount. `make test-slurm` runs it.
# shellcheck disable=SC2016 # a task's shell expands its command

bats_require_minimum_version 1.5.0
# shellcheck disable=SC2034 # for bats
BATS_TEST_TIMEOUT=600
load ../harness/mount
load ../harness/jobs

setup() {
    MOUNT_DIRECTORY=$(mktemp -d)
    chmod 755 "$MOUNT_DIRECTORY"
    cd "$MOUNT_DIRECTORY" || return
    rig_new . && rig_init --copies 2
    for node in n1 n2 n3; do
        rig_start_node "$node"
    done
    for node in n1 n2 n3; do
        rig_mount "mnt-$node" "node=$node,allow_other"
    done
    rig_mount mnt allow_other
    export MNT=$PWD/mnt TABLE=$PWD/mnt/study
    ON_SLURM=(--on slurm --node-mount "$PWD/mnt-%N")
    printf 's%s\n' 2 3 4 5 6 >cuts
    regionfs table create "$TABLE" --column in --pre-split cuts
}

teardown() {
    scancel --me
    scontrol update NodeName=n[1-3] State=resume 2>/dev/null || true
    rig_free
    cd /
    rm -rf --one-file-system "$MOUNT_DIRECTORY"
}

# Two rows in each of six regions, two of which each node leads.
fill_and_spread() {
    mkdir "$TABLE"/in/s{1..6}
    for row in "$TABLE"/in/s{1..6}/{a,b}; do head -c 1000000 /dev/urandom >"$row"; done
    regionfs balance "$TABLE" --policy count
    (cd "$TABLE/in" && sha256sum -- */*) >expected
}

SUM='cd "$REGIONFS_INPUT"; sha256sum "$1" >"$REGIONFS_OUTPUT/$REGIONFS_TASK"'
HELD_SUM='echo "$1 $SLURMD_NODENAME" >>ran; until [ -e go ]; do sleep 0.1; done;'$SUM

has_result() {
    sort -k2 "$TABLE"/out/* | diff - expected
}

has_started() {
    [[ -e ran ]] && (($(wc -l <ran) >= $1))
}

@test "four brains agree with nibabel for every chunk size, locally and on Slurm" {
    local brains=("$TEMPLATES"/{ch2,ch2bet,aal,brodmann}.nii.gz) size builtin means
    mkdir "$TABLE/in/s1"
    cp "${brains[@]}" "$TABLE/in/s1"
    for size in 1 2 3 4; do
        for builtin in nifti-mean nifti-std; do
            BELOW=local-$size job --builtin "$builtin" --chunk-size "$size"
            BELOW=slurm-$size job --builtin "$builtin" --chunk-size "$size" "${ON_SLURM[@]}"
        done
    done
    means=$(images check "$TABLE"/out/*/mean.nii.gz "$TABLE"/out/*/std.nii.gz -- "${brains[@]}")
    [[ $(grep -c '^20.607546$' <<<"$means") == 8 && $(wc -l <<<"$means") == 16 ]]
}

@test "tasks run where their regions are, and read at least 95% locally" {
    fill_and_spread
    job "${ON_SLURM[@]}" --map "$SUM" --json >status
    has_result
    jq -e '.bytes_read == 12000000 and .bytes_local >= 0.95 * .bytes_read' status
    job_is 1 '[.task_list[].node] | unique == ["n1", "n2", "n3"]'
    job "${ON_SLURM[@]}" --builtin checksum --json | jq -e '.bytes_local >= 0.95 * .bytes_read'
    diff expected "$TABLE/out/SHA256SUMS"
    # The figure is measured: through the mount of a machine with no node, nothing is local.
    job --on slurm --builtin checksum --json | jq -e '.bytes_local == 0'
}

@test "resources and other options reach Slurm, and a refusal comes back" {
    put s1/a
    job "${ON_SLURM[@]}" --cpus 2 --mem 1M --time 90s --sbatch '--comment=two words' --sbatch '-p main' \
        --map 'scontrol show job "$SLURM_JOB_ID" >"$REGIONFS_OUTPUT/job"'
    for setting in CPUs/Task=2 MinMemoryNode=1M TimeLimit=00:02:00 'Comment=two words' Partition=main; do
        grep "$setting" "$TABLE/out/job"
    done
    run -1 job "${ON_SLURM[@]}" --sbatch --partition=none --map true
    [[ $output == *'sbatch failed'*'nvalid partition'* ]]
    run -1 job --on slurm --node-mount /nowhere --retries 0 --map true
    [[ $output == *'(s1/a) failed'*'the store mounted as --node-mount says'* ]]
}

@test "a task runs as the user who submitted it" {
    put s1/a
    install -d -o nobody "$TABLE/out"
    install "$(command -v regionfs)" regionfs
    setpriv --reuid nobody --regid nogroup --clear-groups timeout 100 ./regionfs job run "${ON_SLURM[@]}" \
        --source "$TABLE/in" --target "$TABLE/out" --map 'id -un >"$REGIONFS_OUTPUT/user"'
    [[ $(stat -c %U "$TABLE/out/user") == nobody && $(results) == user:nobody ]]
}

@test "a node that dies mid-job costs nothing but time" {
    fill_and_spread
    job "${ON_SLURM[@]}" --retries 0 --map "$HELD_SUM" --detach
    eventually has_started 6
    rig_kill mnt-n2 && rig_kill n2
    scontrol update NodeName=n2 State=down Reason=test
    touch go
    timeout 100 regionfs job wait "$MNT" 1
    has_result
    job_is 1 '[.task_list[].node] | unique == ["n1", "n3"]'
}

@test "with every copy's node out of Slurm, any other takes the task" {
    fill_and_spread
    scontrol update NodeName=n[1-2] State=drain Reason=test
    job "${ON_SLURM[@]}" --map "$SUM" --json | jq -e '.bytes_local > 0 and .bytes_local < .bytes_read'
    has_result
}

@test "nodes without their mounts are avoided, at the cost of no retry" {
    fill_and_spread
    rig_stop mnt-n2 && rig_stop mnt-n3
    job "${ON_SLURM[@]}" --retries 0 --map "$SUM"
    has_result
}

@test "after the command and the job's process are killed, resume takes over the running tasks" {
    fill_and_spread
    regionfs job run --source "$TABLE/in" --target "$TABLE/out" "${ON_SLURM[@]}" --map "$HELD_SUM" &>/dev/null 3>&- &
    eventually has_started 6
    eventually job_is 1 '.tasks.running == 12'
    kill -KILL $! "$(driver_of 1)"
    eventually job_is 1 '.state == "interrupted"'
    regionfs job resume "$MNT" 1 --detach
    eventually job_is 1 '.tasks.running == 12'
    touch go
    timeout 100 regionfs job wait "$MNT" 1
    has_result
    [[ $(wc -l <ran) == 12 ]]
}

@test "cancelling empties Slurm's queue" {
    fill_and_spread
    job "${ON_SLURM[@]}" --map "$HELD_SUM" --detach
    eventually has_started 6
    regionfs job cancel "$MNT" 1
    is_queue_empty() { [[ -z $(squeue --me --noheader) ]]; }
    eventually is_queue_empty
    job_is 1 '.state == "cancelled"'
    [[ -z $(ls "$TABLE/out") ]]
}
