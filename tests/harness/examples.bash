# shellcheck shell=bash
# run_examples PAGE: runs the page's ```sh blocks in order, in one shell in the current directory. Each must
# succeed, and print what the ```text block after it shows, or nothing if there is none.

run_examples() {
    local scratch
    scratch=$(mktemp -d -p "${BATS_TEST_TMPDIR:-/tmp}")
    awk -v script="$scratch/script" -v expected="$scratch/expected" '
        /^```/ && into { into = ""; next }
        /^```sh$/      { print "echo line " NR >script; print "line " NR >expected; into = script; next }
        /^```text$/    { into = expected; next }
        /^```/         { into = "/dev/null"; next }
        into           { print >into }' "$1"
    timeout 100 bash -e -o pipefail "$scratch/script" >"$scratch/printed" 3>&- || echo "failed with status $?" >>"$scratch/printed"
    diff -u "$scratch/expected" "$scratch/printed"
}
