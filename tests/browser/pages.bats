#!/usr/bin/env bats
# The console's pages in headless Chromium, on a cluster. `make test-console-pages` installs that.

export BATS_TEST_TIMEOUT=400
load ../harness/console

teardown() {
    console_and_mount_stop
}

@test "every page works by keyboard, fits a phone, logs no error and asks no other host" {
    needs_root
    needs_shared .
    export CLUSTER=1
    mount_start allow_other
    rig_start_node four --cpus 2 --mips 1000
    console_add_users
    console_start console
    enter_test
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/tour.py"
}
