# shellcheck shell=bash
# What the tests of jobs share. It needs mount.bash.

# shellcheck disable=SC2034 # for the tests
TEMPLATES=/usr/share/mricron/templates

# images make DIRECTORY        images check RESULT... -- IMAGE...
images() {
    /usr/bin/python3 "$PROJECT/tests/harness/images.py" "$@"
}

# put KEY [TEXT]               writes a row of the column in; its text is its key unless given
put() {
    mkdir -p "$(dirname "$TABLE/in/$1")"
    printf '%s\n' "${2-$1}" >"$TABLE/in/$1"
}

# job OPTION...                runs a job from the column in to the column out, or to the directory BELOW in that
job() {
    timeout 100 regionfs job run --source "$TABLE/in" --target "$TABLE/out${BELOW:+/$BELOW}" "$@"
}

# job_is JOB JQ_CONDITION
job_is() {
    timeout 60 regionfs job show "$MNT" "$1" --json --tasks | jq -e "$2" >/dev/null
}

last_job() {
    timeout 60 regionfs job list "$MNT" --json | jq '.[-1].id'
}

# Each file below the column out, with its lines.
results() {
    (cd "$TABLE/out" && grep -r '' . | LC_ALL=C sort | cut -c3- | paste -sd' ')
}

driver_of() {
    jq .pid "$MNT/.jobs/state/$1/status"
}

has_no_process() {
    [[ ! -e /proc/$1 || $(cut -d' ' -f3 "/proc/$1/stat" 2>/dev/null) == Z ]]
}

is_empty() {
    [[ -z $(ls -A "$1") ]]
}
