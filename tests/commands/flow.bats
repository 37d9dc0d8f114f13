#!/usr/bin/env bats
# regionfs flow.

bats_require_minimum_version 1.5.0
load ../harness/mount
load ../harness/examples

setup_file() { mount_start; }
teardown_file() { mount_stop; }

setup() {
    enter_test
    ln -s "$MNT" mnt
}

teardown() {
    [[ -z ${started-} ]] || { kill "$started" && wait "$started"; } || true
}

# Without --foreground, timeout follows a SIGTERM with SIGCONT, which can leave the leak check at exit stuck.
start() {
    timeout --foreground 100 regionfs flow "$@" &>log 3>&- &
    started=$!
}

stop() {
    kill "$started"
    ended=0
    wait "$started" || ended=$?
    started=
}

states() { jq -r 'map("\(.name)=\(.state)") | join(" ")' <<<"$output"; }
has_lines() { [[ -e $1 ]] && (($(wc -l <"$1") >= $2)); }
is_gone() { [[ ! -e /proc/$1 || $(<"/proc/$1/stat") == *') Z '* ]]; }

refused() { # MESSAGE TEXT
    printf %b "$2" >bad.ini
    run -1 timeout 60 regionfs flow "${3:-run}" bad.ini
    [[ $output == *"$1"* ]] || { echo "$output" && false; }
}

@test "the examples of docs/flows.md print what they show" {
    run_examples "$PROJECT/docs/flows.md"
}

@test "independent steps run side by side, in the file's directory, and a dependent one after both" {
    mkdir home && mkfifo home/meeting
    cat >home/flow.ini <<'END'
[last]
after = speaker listener
command = cat heard
    echo "as $REGIONFS_STEP" >&2
    printf unended
[speaker]
command = echo hello >meeting
timeout = 60
[listener]
command = cat meeting >heard
timeout = 60
END
    run -0 --separate-stderr regionfs flow run home/flow.ini
    [[ $output == $'last: hello\nlast: unended' ]]
    # shellcheck disable=SC2154 # run sets it
    [[ $stderr == *'last: as last'* ]]
}

@test "a failure skips what depends on it and nothing else, and --from goes on from there" {
    cat >flow.ini <<'END'
[flow]
parallel = 1
[first]
command = echo >>first
[fragile]
after = first
command = test -e mended
    echo reached
[next]
after = fragile
command = true
[beyond]
after = next
command = true
[optional]
command = exit 3
may_fail = yes
[aside]
after = optional
command = echo words
END
    run -1 --separate-stderr regionfs flow run flow.ini --json
    [[ $(states) == 'first=done fragile=failed next=skipped beyond=skipped optional=failed aside=done' ]]
    [[ $stderr == *'the flow flow failed at fragile' && $(jq -r '.[4].error' <<<"$output") == 'exit status 3' ]]
    touch mended
    run -0 --separate-stderr regionfs flow run flow.ini --from fragile --json
    [[ $(states) == 'first=left out fragile=done next=done beyond=done optional=left out aside=left out' ]]
    [[ $(wc -l <first) == 1 ]]
}

@test "a step is tried again, and its time limit ends all of its processes" {
    cat >flow.ini <<'END'
[flaky]
command = test -e tried || { touch tried; false; }
retries = 3
[slow]
command = sleep 100 & echo $! >child; wait
timeout = 1s
END
    run -1 --separate-stderr regionfs flow run flow.ini --json
    [[ $(jq -c 'map([.state, .attempts, .error])' <<<"$output") == '[["done",2,null],["failed",1,"it passed its time limit"]]' ]]
    eventually is_gone "$(<child)"
}

@test "a flow loads, runs a job and queries, and a failed query leaves its output as it was" {
    printf 'id,n\na,1\n' >one.csv && printf 'id,n\nb,2\n' >two.csv
    cat >flow.ini <<'END'
[flow]
mount = mnt
[load]
load = mnt/numbers/in *.csv \
    --key '{id}'
[sums]
after = load
job = --source mnt/numbers/in:n --target mnt/numbers/sum  # it's a comment
      --level image --map 'echo "# one" >"$REGIONFS_OUTPUT/$REGIONFS_KEY"
                           echo two >>"$REGIONFS_OUTPUT/$REGIONFS_KEY"'
[double]
after = load
sql = -- a comment
      SELECT key, in:n * 2 AS n FROM numbers WHERE in:n > 0
into = mnt/doubled/out
[report]
after = sums, double
sql = SELECT sum(out:n) AS total, (SELECT count(sum) FROM numbers) AS sums FROM doubled
output = report.jsonl
END
    install -m 640 /dev/null private && ln -s private report.jsonl
    regionfs flow run flow.ini
    same "$(cat private mnt/numbers/sum/a && stat -c %a private)" '{"total":6,"sums":2}' '# one' two 640
    sed -i 's/FROM doubled/FROM missing/' flow.ini
    run -1 regionfs flow run flow.ini --from report
    [[ $output == *'report: regionfs: no such table: missing'* && $(cat report.jsonl) == '{"total":6,"sums":2}' ]]
    [[ -z $(find . -name '.regionfs-flow*') ]]
    rm private && mkfifo private
    run -1 regionfs flow run flow.ini --from report
    [[ $output == *'cannot replace report.jsonl, which is not a file'* ]]
}

@test "stopping a flow ends its steps and cancels their jobs, and no second run starts meanwhile" {
    mkdir -p "$TABLE/in" && touch "$TABLE/in/row"
    cat >flow.ini <<END
[flow]
mount = elsewhere # the job is cancelled where it runs
[job]
job = --source $TABLE/in --target $TABLE/out --level image --map 'echo \$\$ >$PWD/task; exec sleep 100'
[later]
after = job
command = touch later
END
    start run flow.ini
    eventually has_lines task 1
    eventually grep -q 'job [0-9]*:' log
    run -1 regionfs flow run flow.ini
    [[ $output == *'is being run or served already' ]]
    stop
    ((ended == 1))
    eventually is_gone "$(<task)"
    [[ ! -e later ]]
}

@test "serve runs when rows arrive, also in a table that comes later and during a run" {
    mkfifo gate
    printf '[flow]\non = %s\nsettle = 1s\n[list]\ncommand = echo %s/in/* >>runs; cat gate\n' "$TABLE/in" "$TABLE" >flow.ini
    start serve flow.ini
    eventually grep -q 'cannot watch' log
    mkdir -p "$TABLE/in" && touch "$TABLE/in/a"
    eventually has_lines runs 1
    touch "$TABLE/in/b" "$TABLE/in/c"
    echo >gate
    eventually has_lines runs 2
    stop
    ((ended == 0))
    [[ $(sed "s|$TABLE/in/||g" runs) == $'a\na b c' ]]
}

@test "serve waits for its mount, and outlives a hangup under nohup" {
    printf '[flow]\nmount = ~/late\nevery = 1h\n[where]\ncommand = printenv REGIONFS_MOUNT >>runs\n' >flow.ini
    HOME=$PWD setpriv --pdeathsig KILL nohup regionfs flow serve flow.ini &>log 3>&- &
    started=$!
    eventually grep -q 'waits for its mount' log
    kill -HUP "$started"
    [[ ! -e runs ]]
    ln -s "$MNT" late
    eventually has_lines runs 1
    same "$(<runs)" "$PWD/late"
}

@test "serve runs at its interval after a failure, and at its time of day" {
    printf '[flow]\nevery = 1s\n[tick]\ncommand = echo >>ticks; false\n' >every.ini
    start serve every.ini
    eventually has_lines ticks 2
    stop
    export TZ=Asia/Kathmandu
    local times=() due=$((EPOCHSECONDS + 2)) second
    for second in 0 3 6 9; do times+=("$(date -d "@$((due + second))" +%T),"); done
    printf '[flow]\nat = %s\n[once]\ncommand = date +%%s >>times\n' "${times[*]}" >at.ini
    start serve at.ini
    eventually has_lines times 1
    (($(head -n 1 times) >= due))
}

@test "a file reads the same however it was saved" {
    printf '[flow]\nevery = 1h\n[a]\ncommand = one\n  two\n[b]\nafter = a\ncommand = x = 1\n' >flow.ini
    regionfs flow show flow.ini --json >clean
    [[ $(jq -c '[.schedule.every, (.steps[] | .action, .after, .stage)]' clean) == '["1h","one\ntwo",[],0,"x = 1",["a"],1]' ]]
    mkdir other
    reads_alike() { cat >other/flow.ini && regionfs flow show other/flow.ini --json | cmp - clean; }
    { printf '\xef\xbb\xbf' && sed 's/$/ \r/' flow.ini; } | reads_alike
    tr '\n' '\r' <flow.ini | reads_alike
    printf '; title\n[step a]\n  Command: one\n\n    two\n[ b ] # last\n\tAFTER="A"\n\tcommand=x = 1\n[Flow]\nevery = 60 minutes # often' | reads_alike
    sed 's/after = a/after = ,\xc2\xa0a/' flow.ini | reads_alike
    printf '[a]\nload = "t/f x.csv"\n' >quoted.ini
    [[ $(regionfs flow show quoted.ini) == *'load: t/f x.csv' ]]
    [[ $(regionfs flow show flow.ini --dot) == *'"a" -> "b"'* ]]
}

@test "a mistake is named with its line before anything runs" {
    local ran='[ran]\ncommand = touch ran\n'
    refused 'bad.ini:3: these steps form a cycle: a after c after b after a' \
        "${ran}[a]\ncommand=x\nafter=ran,c\n[b]\ncommand=x\nafter=a\n[c]\ncommand=x\nafter=b\n"
    refused 'bad.ini:5: there is no step "rann"; did you mean "ran"?' "${ran}[a]\ncommand=x\nafter=rann"
    refused 'bad.ini:3: there is no setting "retrys"; did you mean "retries"?' "${ran}retrys = 1"
    refused 'bad.ini:3: the step "ran" is on line 1 already' "$ran$ran"
    refused 'bad.ini:3: the step "ran" has both command and sql' "${ran}sql = SELECT 1"
    refused 'bad.ini:3: the step "q" needs to know the mount' "${ran}[q]\nsql = SELECT 1"
    refused 'bad.ini:3: this is not NAME = VALUE; indent it' "${ran}echo more"
    refused 'bad.ini:2: a quote in the arguments is not closed' '[a]\nload = t/f x.csv\n  --key "{id}'
    refused 'bad.ini:1: this is not UTF-8 text' '\xff\xfe[\0a\0]\0'
    refused 'bad.ini:2: "25:00" is no time of day' "[flow]\nat = 25:00\n$ran"
    refused 'has no step' ''
    refused 'has no schedule' "$ran" serve
    refused 'each run would set off another' "[flow]\non = mnt/t\n[a]\nload = ./mnt/t/f x.csv\n$ran" serve
    refused 'each run would set off another' '[flow]\non = ~/mnt/t\n[a]\nload = --key {id} ~/mnt/t/f x.csv' serve
    # shellcheck disable=SC2016 # the step's shell would expand it
    refused 'each run would set off another' '[flow]\nmount = mnt\non = mnt/t\n[a]\njob = --target "$REGIONFS_MOUNT/t/f"' serve
    refused 'each run would set off another' '[flow]\nmount = mnt\non = mnt/t\n[a]\nsql = SELECT 1\noutput = mnt/t/f/x' serve
    [[ ! -e ran ]]
}
