# shellcheck shell=bash
# What the tests of the bulk commands share. It needs mount.bash.

start_shared_mount() {
    if ((EUID == 0)); then mount_start allow_other; else mount_start; fi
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

# Runs regionfs as another user, who cannot reach the build directory.
other() {
    cp -n "$(type -P regionfs)" "$MOUNT_DIRECTORY/"
    (cd / && as_user 2001 "$MOUNT_DIRECTORY/regionfs" "$@")
}

embedded_only() {
    [[ ! ${CLUSTER-} ]] || skip 'it measures the directory of an embedded store'
}

store_kib() {
    du -sk "$STORE" | cut -f1
}
