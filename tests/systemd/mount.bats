#!/usr/bin/env bats
# One machine: the package, a mount's unit, its timers and /etc/fstab. The tests build on each other.

load machine.bash

lab=/srv/regionfs/lab

is_traced() {
    ! grep -q '^TracerPid:.0' /proc/"$1"/task/*/status
}

@test "the package installs, and its units verify" {
    dpkg -i /regionfs.deb
    local units=(regionfs{,-node,-balancer,-console,-scrub,-backup,-flow}@x.service regionfs-{scrub,backup}@x.timer)
    run systemd-analyze verify --man=no --recursive-errors=no "${units[@]}"
    [[ $status == 0 && -z $output ]]
}

@test "with no settings a store mounts, and a dependent unit uses it at once" {
    systemd-run --wait --property={Requires,After}=regionfs@lab.service mkdir -p $lab/study/image
    [[ $(findmnt --noheadings --raw --output=SOURCE,FSTYPE $lab) == '/var/lib/regionfs/lab fuse.regionfs' ]]
    echo hello >$lab/study/image/file
    [[ $(systemd-run --quiet --wait --pipe --uid=nobody cat $lab/study/image/file) == hello ]]
    [[ $(property regionfs@lab StatusText) == "Serving /var/lib/regionfs/lab at $lab" ]]
    eventually has_logged regionfs@lab notice "mounted /var/lib/regionfs/lab at $lab"
    is_unprivileged regionfs@lab
    [[ -z $(find /var/lib/regionfs/lab ! -user regionfs -o -perm /077) ]]
}

@test "a refusal reaches the journal as a warning" {
    run touch $lab/file
    eventually has_logged regionfs@lab warning 'tables'
}

@test "a flow's unit waits for its mount, runs a job and a query when rows arrive, and stops cleanly" {
    mkdir -p /etc/regionfs/flows $lab/inbox/{scan,sum}
    chown regionfs $lab/inbox/sum
    touch $lab/inbox/scan/first
    cat >/etc/regionfs/flows/list.ini <<END
[flow]
mount = $lab
on = $lab/inbox/scan
settle = 1s
every = 1h
[sum]
job = --source $lab/inbox/scan --target $lab/inbox/sum --level image --builtin checksum
[list]
after = sum
sql = SELECT key FROM inbox WHERE sum IS NOT NULL
output = /var/lib/regionfs-flows/list/keys.csv
END
    systemctl stop regionfs@lab
    systemctl start regionfs-flow@list
    eventually has_logged regionfs-flow@list warning 'the run waits for its mount'
    systemctl start regionfs@lab
    eventually has_logged regionfs-flow@list notice 'the flow list is done'
    touch $lab/inbox/scan/arrival
    eventually grep -q ^arrival /var/lib/regionfs-flows/list/keys.csv
    systemctl stop regionfs-flow@list
    [[ $(property regionfs-flow@list Result) == success ]]
    rm -r $lab/inbox /etc/regionfs/flows
}

@test "kill -9 heals, loses no closed file, and lets nothing be written beneath the mount" {
    cp -r /usr/share/doc/bash $lab/study/image/
    head -c 5M /dev/urandom | tee /root/scan >$lab/study/image/scan
    systemd-run --unit=reader --property={Requires,After}=regionfs@lab.service --working-directory=$lab \
        --service-type=exec sh -c 'cat study/image/file >>/root/read && exec sleep 600'
    eventually test -s /root/read
    kill -9 "$(property regionfs@lab MainPID)"
    sleep 0.5
    run mkdir -p $lab/beneath
    [[ $output == *'Transport endpoint is not connected'* ]]
    eventually has_restarted regionfs@lab 1
    cmp /root/scan $lab/study/image/scan
    diff -r /usr/share/doc/bash $lab/study/image/bash
    [[ $(grep -c " $lab " /proc/self/mountinfo) == 1 ]]
}

@test "a unit that requires the mount was started again with it" {
    eventually grep -qzx 'hello.hello.' /root/read
    systemctl stop reader
}

@test "stopping closes the store with what an open file was given, and takes the mount away" {
    local file
    exec {file}>$lab/study/image/open
    echo unclosed >&"$file"
    systemctl stop regionfs@lab
    exec {file}>&-
    [[ $(property regionfs@lab Result) == success ]]
    is_unmounted $lab
    regionfs check /var/lib/regionfs/lab
    systemctl start regionfs@lab
    [[ $(<$lab/study/image/open) == unclosed ]]
}

# hang_until_restarted CALLS RESTARTS: only those calls hang. The thread that reports to systemd runs on.
hang_until_restarted() {
    local daemon
    eventually has_state regionfs@stuck active
    daemon=$(property regionfs@stuck MainPID)
    systemd-run --unit="hang$2" strace -qqf -o /dev/null -e "inject=$1:delay_enter=600s" -p "$daemon"
    eventually is_traced "$daemon"
    systemd-run mkdir "/srv/regionfs/stuck/table$2"
    eventually has_timed_out "$2"
    systemctl kill --signal=KILL "hang$2" || true # it may have ended with the daemon
    eventually has_restarted regionfs@stuck "$2"
}

has_timed_out() {
    (($(journalctl --unit=regionfs@stuck --priority=err | grep -c 'Watchdog timeout') == $1))
}

@test "the watchdog leaves an idle daemon alone, and replaces one whose disk has stopped answering" {
    mkdir /etc/systemd/system/regionfs@stuck.service.d
    printf '[Service]\nWatchdogSec=3\nRestartSec=0\nTimeoutAbortSec=1\n' >/etc/systemd/system/regionfs@stuck.service.d/quick.conf
    systemctl start regionfs@stuck
    sleep 4
    has_restarted regionfs@stuck 0
    hang_until_restarted write,pwrite64 1
    hang_until_restarted fsync,fdatasync 2
    mkdir -p /srv/regionfs/stuck/table/column
}

@test "the console runs unprivileged, knows the users that root adds, and outlasts a restart of the mount" {
    local token
    regionfs user add $lab guest --unix-user nobody --no-password
    token=$(regionfs user token $lab guest)
    serves_file() {
        [[ $(curl -s --max-time 10 --oauth2-bearer "$token" 127.0.0.1:7480/api/v1/files/study/image/file) == hello ]]
    }
    systemctl start regionfs-console@lab
    is_unprivileged regionfs-console@lab
    serves_file
    [[ $(curl -s --max-time 20 --oauth2-bearer "$token" --json '{"sql": "SELECT 6 * 7"}' 127.0.0.1:7480/api/v1/sql) == *'[[42]]'* ]]
    systemctl restart regionfs@lab
    eventually serves_file
    grep -q '"action":"download"' $lab/.console/audit/*
    systemctl stop regionfs-console@lab
    [[ $(property regionfs-console@lab Result) == success ]]
}

@test "umount ends the unit" {
    umount /srv/regionfs/stuck
    eventually has_state regionfs@stuck inactive
}

@test "a restart moves the mount to where the new settings put it, over stray files too" {
    mkdir -p /moved/stray
    settings lab 'mount_point = /moved' 'options = ro, cache=16M'
    systemctl restart regionfs@lab
    is_unmounted $lab
    [[ $(</moved/study/image/file) == hello && $(findmnt --noheadings --output=OPTIONS /moved) == ro,* ]]
    eventually has_logged regionfs@lab warning '/moved is not empty'
    rm /etc/regionfs/lab.conf
    systemctl restart regionfs@lab
}

@test "a wrong setting fails the unit once, with its file and line" {
    settings typo '# mine' 'mount_piont = /x'
    fails_for_good regionfs@typo '/etc/regionfs/typo.conf:2: unknown setting "mount_piont"; did you mean "mount_point"?'
    settings nodisk 'store = /data/lab'
    fails_for_good regionfs@nodisk '/etc/regionfs/nodisk.conf:1: cannot find /data/lab'
    [[ ! -e /data ]]
    settings taken 'store = /usr/share'
    fails_for_good regionfs@taken "/usr/share holds another user's files"
    [[ $(stat -c %U /usr/share) == root ]]
    fails_for_good regionfs-node@lab '/etc/regionfs/lab.conf needs a line like cluster = '
}

@test "a disk that is away is waited for, and never passes for an empty store" {
    mkdir /late /late-disk
    mount --bind /late-disk /late
    settings late 'store = /late'
    systemctl start regionfs@late
    mkdir /srv/regionfs/late/kept
    systemctl stop regionfs@late
    umount /late
    run systemctl start regionfs@late
    [[ $status != 0 && -z $(ls -A /late) ]]
    eventually has_logged regionfs@late err '/late was in use and is now empty'
    mount --bind /late-disk /late
    eventually has_state regionfs@late active
    [[ -d /srv/regionfs/late/kept ]]
}

@test "a store that is too damaged to open fails the unit for good" {
    systemctl stop regionfs@late
    systemctl reset-failed regionfs@late || true # it may be unloaded
    echo damage >"$(find /late -name CURRENT | head -n 1)"
    fails_for_good regionfs@late /late
}

@test "an encrypted store takes its key as a credential, and refuses a missing, open or wrong one" {
    local key=/etc/regionfs/secret.key
    mkdir /disk
    settings secret 'store = /disk' 'encrypt = yes'
    fails_for_good regionfs@secret "cannot find the key $key"
    regionfs keygen $key
    chmod 644 $key
    fails_for_good regionfs@secret "other users can read the key file $key"
    chmod 600 $key
    systemctl start regionfs@secret
    jq -e .encrypted /srv/regionfs/secret/.regionfs/stats
    systemctl stop regionfs@secret
    rm $key
    regionfs keygen $key
    fails_for_good regionfs@secret 'wrong key'
    is_unmounted /srv/regionfs/secret
    regionfs keygen /etc/regionfs/unsaid.key
    fails_for_good regionfs@unsaid 'must set encrypt to yes or no'
}

@test "the timers' units scrub and back up, even behind a private root" {
    fails_for_good regionfs-backup@lab 'needs a line like backup_directory = '
    mkdir -p /backups/lab
    settings lab 'backup_directory = /backups/lab' 'backup_keep = 1'
    chown nobody: $lab
    chmod 700 $lab
    systemctl enable --now regionfs-{scrub,backup}@lab.timer
    [[ $(systemctl list-timers --no-legend 'regionfs-*' | wc -l) == 2 ]]
    systemctl start regionfs-scrub@lab regionfs-backup@lab
    systemctl start regionfs-backup@lab
    [[ $(regionfs backup --list /backups/lab --json | jq length) == 1 ]]
    regionfs restore /backups/lab --path study/image/scan --to /root/restored
    cmp /root/scan /root/restored/scan
}

@test "mount -t regionfs takes the usual options, and umount waits for the store" {
    mkdir /mnt/plain
    run mount -t regionfs /var/plain /mnt/plain
    [[ $status == 32 && $output == *'cannot find /var/plain'* ]]
    mkdir /var/plain
    mount -t regionfs -o noatime,nofail,_netdev,allow_other /var/plain /mnt/plain
    mkdir -p /mnt/plain/t/c
    echo plain >/mnt/plain/t/c/file
    [[ $(runuser -u nobody cat /mnt/plain/t/c/file) == plain ]]
    run mount -o remount,ro /mnt/plain
    [[ $status != 0 && $output == *'unmount it and mount it again'* ]]
    umount /mnt/plain
    flock --nonblock /var/plain/lock true
    run mount -t regionfs -o alow_other /var/plain /mnt/plain
    [[ $status == 1 && $output == *'did you mean "allow_other"?'* ]]
    run mount -t regionfs /usr/share /mnt/plain
    [[ $status == 32 && $output == *'is not a regionfs store'* ]]
}

@test "an fstab line mounts, once, and umount clears a dead mount" {
    echo '/var/plain /mnt/plain regionfs defaults,ro,nofail,x-note=1 0 0' >/etc/fstab
    mount -a
    mount -a
    [[ $(</mnt/plain/t/c/file) == plain ]]
    run touch /mnt/plain/t/c/new
    [[ $output == *'Read-only file system' ]]
    kill -9 "$(jq .pid /mnt/plain/.regionfs/stats)"
    umount /mnt/plain
    is_unmounted /mnt/plain
}

# An automount needs autofs, which a container lacks. tests/fresh/boot-test has that.
@test "systemd mounts an fstab line, with the daemon's log in the journal" {
    echo '/var/plain /mnt/plain regionfs noatime,_netdev 0 0' >/etc/fstab
    systemctl daemon-reload
    systemctl start mnt-plain.mount
    [[ $(</mnt/plain/t/c/file) == plain ]]
    run touch /mnt/plain/file
    eventually has_logged mnt-plain.mount warning 'tables'
    systemctl stop mnt-plain.mount
    flock --nonblock /var/plain/lock true
}

@test "the nightly updatedb passes a mount by" {
    # The machine's own updatedb.conf but for its paths, which keep the crawl to /srv.
    sed -i "s|^PRUNEPATHS=.*|PRUNEPATHS=\"$(find / -mindepth 1 -maxdepth 1 ! -name srv -printf '%p ')\"|; /^PRUNE_BIND/d" /etc/updatedb.conf
    touch /srv/beside
    updatedb
    [[ $(plocate image/scan) == "$lab/study/image/scan" ]]
    systemctl start plocate-updatedb
    [[ $(plocate /srv/) == *beside* && $(plocate /srv/) != *study* ]]
}

@test "installing again leaves a mount running" {
    local before
    before=$(property regionfs@lab MainPID)
    dpkg -i /regionfs.deb
    [[ $(property regionfs@lab MainPID) == "$before" && $(<$lab/study/image/file) == hello ]]
}

@test "a purge stops the units and keeps stores, settings and keys" {
    systemctl enable regionfs@lab
    dpkg --purge regionfs
    is_unmounted $lab
    [[ -z $(find /etc/systemd/system -type l -name 'regionfs*') ]]
    [[ -f /etc/regionfs/lab.conf && -f /etc/regionfs/secret.key ]]
    dpkg -i /regionfs.deb
    systemctl start regionfs@lab
    cmp /root/scan $lab/study/image/scan
}
