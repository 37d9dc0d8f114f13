#!/usr/bin/env bats
# The console's pages in headless Chromium. `make test-console-pages` installs that.
# Each visit is by keyboard, and fails if a page overflows a phone, logs an error or asks another host.

export BATS_TEST_TIMEOUT=400
load ../harness/console

teardown() {
    console_and_mount_stop
}

visit() {
    console_add_users
    console_start console
    enter_test
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/$1"
}

@test "every page works on a cluster, empty and with real catalogs" {
    needs_root
    needs_shared .
    export CLUSTER=1
    mount_start allow_other
    rig_start_node four --cpus 2 --mips 1000
    # shellcheck disable=SC2154 # the rig sets it
    PID_OF_FOUR=${rig_pids[four]} visit tour.py
}

@test "the pages work on one machine, and say what went wrong" {
    needs_root
    mount_start allow_other
    visit examples.py
}
