#!/usr/bin/env bats
# regionfs load over time: --follow, --mirror and a crash.
# shellcheck disable=SC2016 # a file name looks like a command

bats_require_minimum_version 1.5.0
load ../harness/mount

setup_file() { mount_start; }
teardown_file() { mount_stop; }

setup() {
    enter_test
    export HOME=$PWD XDG_STATE_HOME=$PWD/state
    loader='' server=''
}

teardown() {
    local pid
    for pid in $loader $server; do
        { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
    done
    fusermount3 -uzq mnt 2>/dev/null || true
}

start_loader() {
    regionfs load "$TABLE/f" --rejects rejects "$@" &>printed 3>&- &
    loader=$!
}

# stop_loader STATUS
stop_loader() {
    local status=0
    kill -TERM "$loader"
    wait "$loader" || status=$?
    loader=''
    cat printed
    ((status == $1))
}

has_keys() { [[ $(cd "$TABLE/f:k" 2>/dev/null && echo *) == "$*" ]]; }

@test "--follow loads whole lines as they come, across both kinds of rotation" {
    printf 'k,v\na,1\nb,ha' >log
    start_loader log --follow --key '{k}'
    eventually has_keys a
    printf 'lf\n' >>log
    eventually has_keys a b
    [[ $(<"$TABLE/f:v/b") == half ]]
    mv log log.1
    printf 'c,3\n' >>log.1
    printf 'v,k\n4,d\n5,a\n' >log
    eventually has_keys a b c d
    printf 'k,v\ne,longer than the file was\nf,unfini' >log
    eventually has_keys a b c d e
    stop_loader 1
    has_keys a b c d e
    grep -q '^log:3: stopped in a record' printed
    [[ $(tail -1 printed) == '5 records loaded, 1 rejected'* && $(<"$TABLE/f:v/a") == 1 ]]
    [[ $(jq -r .cause rejects) == 'the key "a" is also that of an earlier record' ]]
}

@test "--follow streams a pipe, and ends with it" {
    { echo '{"k": "a"}' && eventually has_keys a && echo '{"k": "b"}'; } | regionfs load "$TABLE/f" --follow --key '{k}'
    has_keys a b
}

@test "--follow is not held up by a stray quote" {
    { printf 'k,v\na,"1\n' && seq -f %g,2 100; } >log
    start_loader log --follow --key '{k}'
    eventually test -e "$TABLE/f:v/100"
    stop_loader 1
    [[ $(tail -1 printed) == '100 records loaded, 1 rejected'* ]]
}

@test "a load that fails after storing some records says that it is unfinished" {
    echo $'k\na' >log
    start_loader log --follow --key '{k}'
    eventually has_keys a
    echo $'other\nb' >next && mv next log
    eventually grep -q 'there is no field "k"' printed
    eventually grep -qx '1 record loaded; the load is unfinished, so run it again' printed
}

start_ftp_server() {
    mkdir -p 'served/the logs/older'
    port=$(rig_port)
    /usr/bin/python3 -m pyftpdlib -i 127.0.0.1 -p "$port" -d served -u lab -P secret &>server.log 3>&- &
    server=$!
    eventually grep -q 'starting FTP server' server.log
}

@test "--mirror loads each new file of an FTP directory once, also over a restart" {
    start_ftp_server
    local directory='served/the logs' options=(--mirror "ftp://lab:secret@127.0.0.1:$port/the%20logs" --key '{k}' --glob '*.csv*')
    printf 'k\na\n' >"$directory/one.csv"
    printf 'k\nb\n' | gzip >"$directory/older/two.csv.gz"
    printf 'k\nunwanted\n' >"$directory/README"
    start_loader "${options[@]}" --interval 0.1
    eventually has_keys a b
    rm "$TABLE/f:k/b"
    printf 'k\nc\n' >three && mv three "$directory/three.csv"
    eventually has_keys a c
    printf 'k\nd\na\n' >one && mv one "$directory/one.csv" # a's record moves, and is no repeat for that
    eventually has_keys a c d
    stop_loader 0
    printf 'k\ne\n' >"$directory/four.csv"
    printf 'other\nx\n' >"$directory/bad.csv"
    run -1 regionfs load "$TABLE/f" "${options[@]}" --once
    [[ $output == *'bad.csv:1: --key: there is no field'*'1 record loaded' ]]
    has_keys a c d e
    run -1 regionfs load "$TABLE/f" --mirror "ftp://lab:secret@127.0.0.1:$port/absent" --key '{k}' --once
    [[ $output == *"ftp://lab@127.0.0.1:$port/absent: lftp could not"* && $output != *secret* ]]
}

@test "--mirror reads SFTP, and takes nothing but a URL" {
    mkdir -p served/web{1,2}
    printf 'k\na\n' | tee served/web{1,2}/log.csv >'served/$(x) "y".csv'
    printf '#!/bin/sh\nexec /usr/lib/openssh/sftp-server\n' >connect && chmod +x connect
    echo "set sftp:connect-program $PWD/connect" >.lftprc
    regionfs load "$TABLE/f" --mirror "sftp://lab:none@127.0.0.1$PWD/served" --key '{k}-{file}' --once --state 'my "state"'
    has_keys 'a-$(x) "y".csv' a-web{1,2}
    [[ -f $TABLE/f:k/a-web1/log.csv && -f $TABLE/f:k/a-web2/log.csv ]]
    run -2 regionfs load "$TABLE/f" --mirror "file://$PWD/served" --key '{k}'
}

count_rows() { regionfs sql "$1" --format jsonl 'SELECT count(*) AS keys, count(f:a) AS a, count(f:b) AS b FROM t'; }

# The load sends batches of 50,000 rows. Right after the first it meets repeated keys, and waits for someone to read them.
@test "a daemon that is killed in a load leaves whole rows, and the next load finishes" {
    regionfs mount store mnt 3>&-
    server=$(jq .pid mnt/.regionfs/stats)
    regionfs table create mnt/t --region-size 4M
    seq 51000 | sed 's/.*/&,&/' >rows.csv
    yes 50001,again | head -n 2000 >repeats.csv
    mkfifo unread && exec 4<>unread
    regionfs load mnt/t/f rows.csv repeats.csv --fields a,b --key '{a:5}' --rejects unread &>printed 3>&- 4>&- &
    loader=$!
    until [[ -e mnt/t/f:b/00001 ]]; do kill -0 "$loader"; done
    kill -KILL "$server"
    exec 5<unread 4>&-
    cat <&5 >/dev/null
    local status=0
    wait "$loader" || status=$?
    ((status == 1))
    fusermount3 -uz mnt
    regionfs mount store mnt 3>&-
    server=$(jq .pid mnt/.regionfs/stats)
    count_rows mnt | jq -e '.keys > 0 and .keys <= 50000 and .keys == .a and .a == .b'
    regionfs load mnt/t/f rows.csv --fields a,b --key '{a:5}'
    count_rows mnt | jq -e '[.keys, .a, .b] == [51000, 51000, 51000]'
    regionfs unmount mnt
    loader='' server=''
    regionfs check store
}
