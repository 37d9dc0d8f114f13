#!/usr/bin/env bats
# regionfs console and regionfs user, through the API. tests/browser drives the pages.

bats_require_minimum_version 1.5.0
load ../harness/console
load ../harness/examples

BRAIN=/usr/share/mricron/templates/ch2bet.nii.gz

# record ID JSON
record() {
    mkdir -p "$MNT/registry/description/${1%/*}"
    echo "$2" >"$MNT/registry/description/$1"
}

setup_file() {
    ((EUID == 0)) || return 0
    mount_start allow_other
    mkdir -p "$MNT"/study/{image,flows,meta:age}
    cp -r "$PROJECT/examples/tapping" "$MNT/study/image/"
    cp $BRAIN "$MNT/study/image/brain.nii.gz"
    regionfs import "$MNT" "$PROJECT/examples/coast.data.json"
    chown daemon "$MNT/registry/weights/default"
    console_add_users
    console_start console
}

teardown_file() {
    console_and_mount_stop
}

setup() {
    needs_root
    enter_test
}

log_in() {
    api stranger session --json "{\"name\": \"$1\", \"password\": \"$2\"}" "${@:3}"
}

# Prints a member of each item, following "next" to the end.
every() {
    local next=/api/v1/$2 page
    while [[ $next != null ]]; do
        page=$(api "$1" "$next" "${@:4}" | jq -rc ".next, (.items[] | $3)")
        next=$(head -n 1 <<<"$page")
        tail -n +2 <<<"$page"
    done | paste -sd ' '
}

@test "every route is as openapi.yaml says, admits its roles and no other, and checks for CSRF" {
    printf '[count]\ncommand = true\n' >"$MNT/study/flows/nightly.ini"
    mkdir -m 1777 "$TABLE"
    local pair
    for pair in reader:65534 steward:1; do
        (cd / && as_user "${pair#*:}" "$(command -v regionfs)" job run --source "$MNT/study/image" --row tapping/README \
            --target "$TABLE/${pair%:*}" --map "echo \"<b>\$1\"")
        export "JOB_OF_${pair%:*}=$(every "${pair%:*}" jobs .id)"
    done
    /usr/bin/python3 "$BATS_TEST_DIRNAME/console_walk.py"
    same "$(api reader jobs/1/logs/1)" '{"stdout":"<b>tapping/README\n","stderr":""}'
    refuses 404 'has no task 2' reader jobs/1/logs/2
    same "$(every admin 'jobs?limit=1' .id)" '2 1'
    refuses 403 '' steward jobs/1/logs/1
    refuses 403 '' steward jobs/1/cancel -X POST
}

@test "a search ranks as the command does, pages, and takes filters and trial weights" {
    same "$(every reader 'search?q=flood&limit=1' .id)" "$(regionfs search "$MNT" flood --json | jq -r '.[].id' | paste -sd ' ')"
    record trial/old '{"title": "Tide tables", "theme": ["Sea / Air"], "publisher": "Port Office", "quality": {"validity": 1, "currentness": 0}}'
    record trial/new '{"title": "Tide tables", "theme": ["Land"], "publisher": "Port Office", "quality": {"validity": 0, "currentness": 1}}'
    same "$(every reader 'search?q=tide+tables&weights=validity:2,currentness:1' .id)" 'trial/old trial/new'
    same "$(every reader 'search?q=tide+tables&weights=validity:1,currentness:2' .id)" 'trial/new trial/old'
    same "$(every reader 'search?q=Tide+tables&category=Sea+%2F+Air&publisher=Port+Office' .id)" trial/old
    same "$(every reader 'search?q=tide&publisher=Office+Port' .id)" ''
    same "$(api reader 'facets?q=tide+tables' | jq -c '[.[][] | [.name, .total]]')" '[["Land",1],["Sea / Air",1],["Port Office",2]]'
    refuses 400 'did you mean \"validity\"' reader 'search?weights=valdity:1'
    refuses 400 'sort:score' reader 'search?q=sort:size'
}

@test "saved weights are those of the mount, if the Unix user may write them" {
    local file=$MNT/registry/weights/default
    cp "$file" before
    same "$(api steward weights -X PUT --json '{"validity": 2.5}' | jq -c '[.validity, .completeness]')" '[2.5,0]'
    same "$(<"$file")" 'validity = 2.5'
    refuses 400 '' steward weights -X PUT --json '{"validity": -1}'
    chown root "$file"
    refuses 403 'Permission denied' steward weights -X PUT --json '{"validity": 1}'
    same "$(<"$file")" 'validity = 2.5'
    cp before "$file"
}

@test "a record that a user may not read shows nowhere" {
    record sealed/quagga '{"title": "Quagga census", "theme": ["Quaggas"], "publisher": "Quagga Trust"}'
    record sealed/quagga-draft 'no JSON'
    chmod 600 "$MNT"/registry/description/sealed/*
    mkdir -p "$TABLE/c/quagga"
    echo '{"Name": "Quagga scans", "BIDSVersion": "1.9.0"}' >"$TABLE/c/quagga/dataset_description.json"
    chmod 700 "$TABLE/c"
    local path query="SELECT key, description FROM registry UNION SELECT key, title FROM search('quagga')"
    for path in 'search?limit=1000' 'search?q=quagga' facets problems /data.json; do
        api admin "$path" | grep -i quagga >/dev/null
        same "$(api steward "$path" | grep -ci quagga)" 0
    done
    api admin sql --json "{\"sql\": \"$query\"}" | grep 'Quagga census' >/dev/null
    same "$(api steward sql --json "{\"sql\": \"$query\"}" | grep -ci quagga)" 0
    same "$(api steward search | jq .total)" "$(($(api admin search | jq .total) - 2))"
    same "$(api steward 'search?category=Quaggas' | jq .total)" 0
    same "$(api steward 'regions?limit=1000' | jq -c '[.items[] | select(.table == "registry") | .rows] | unique')" '[null]'
    refuses 404 'there is no record' steward records/sealed/quagga
    refuses 404 'searched, not browsed' steward directories/registry/description/sealed
    refuses 404 'searched, not browsed' steward rows/registry/description

    setfacl -m g:daemon:r "$MNT/registry/description/sealed/quagga"
    same "$(every steward 'search?q=quagga' .id)" sealed/quagga
    same "$(every reader 'search?q=quagga' .id)" ''
    chmod 700 "$MNT/registry/description/sealed"
    same "$(every steward 'search?q=quagga' .id)" ''
}

@test "a record links only to http and https, and to its files in the store" {
    record links/odd '{"title": "<i>", "landingPage": "javascript://example.org/%0aalert(1)", "doi": "doi:10.1234/a#b",
        "distribution": [{"downloadURL": "HTTPS://example.org/a.csv"}, {"accessURL": "ftp://example.org/a"}]}'
    same "$(api reader records/links/odd | jq -c '[.title, .links[].url]')" \
        '["<i>","HTTPS://example.org/a.csv",null,null,"https://doi.org/10.1234/a%23b"]'
    same "$(api reader "records/$(every reader 'search?q=tapping' .ref)" | jq -r '.data, .advice.credibility | length > 0')" $'true\ntrue'
}

@test "/data.json imports into another store with the same ranking" {
    needs_shared catalogs
    regionfs import "$MNT" "$SHARED"/{us-gsa.data.json,dataportals-ckan.json,ar-justicia.data.json}
    api admin /data.json >harvest.json
    local other=$MOUNT_DIRECTORY/other
    rig_for_test
    rig_start other mounted regionfs mount -f "$PWD/store" "$other"
    regionfs import "$other" harvest.json
    local query
    for query in '' 'federal' 'open data sort:newest'; do
        regionfs search "$other" "$query limit:all" --json | jq -c '.[] | [.title, .score]' >>imported
        regionfs search "$MNT" "$query limit:all" --json | jq -c '.[] | [.title, .score]' >>original
    done
    rig_stop other
    (($(wc -l <original) > 800))
    diff original imported
}

@test "HEAD of /data.json sends nothing after the head" {
    api reader /data.json --head --verbose >/dev/null 2>trace
    run ! grep -iE 'chunked|excess' trace
}

@test "directories and ranges page, keep odd names, and leave out what is closed" {
    mkdir -p "$TABLE"/c/{a,closed,z} "$TABLE/d"
    touch "$TABLE"/c/{a/1,a/2,closed/1,z/1} "$TABLE"/c/$'\xff %&\n'
    chmod 700 "$TABLE/c/closed"
    local name=${TABLE##*/}
    same "$(every reader "directories/$name?limit=1" .name)" 'c d'
    same "$(every reader "directories/$name/c?limit=1" .ref)" "$name/c/a $name/c/closed $name/c/z $name/c/%FF%20%25%26%0A"
    api reader "files/$name/c/%FF%20%25%26%0A" --dump-header - | grep -F 'filename="_ ___"; filename*=UTF-8'"''"%EF%BF%BD%20%25%26%0A
    same "$(every reader "rows/$name/c?start=a/2&stop=z/2&limit=1" .path)" "$name/c/a/2 $name/c/z/1"
    refuses 403 'Permission denied' reader "directories/$name/c/closed"
    refuses 403 'Permission denied' reader "files/$name/c/closed/missing"
    refuses 403 'Permission denied' reader files/.console/users/admin
    refuses 403 'Permission denied' reader rows/.console/users
    chmod 700 "$TABLE/d"
    refuses 403 'Permission denied' reader "rows/$name/d"
    refuses 400 'no table, column or directory' reader "directories/$name/c/a/1"
    api admin sql --json '{"sql": "SELECT users FROM \".console\""}' | grep argon2 >/dev/null
    refuses 403 'Permission denied' reader sql --json '{"sql": "SELECT users FROM \".console\""}'
}

@test "a download is the row, or a range of it, and never a page" {
    local path=files/study/image/brain.nii.gz tag
    api reader $path --dump-header head | cmp - $BRAIN
    grep -q '^Content-Type: application/octet-stream' head
    grep -q '^Content-Disposition: attachment' head
    grep -q '^X-Content-Type-Options: nosniff' head
    api reader $path --range 300000-899999 | cmp - <(tail -c +300001 $BRAIN | head -c 600000)
    api reader $path --range -10 | cmp - <(tail -c 10 $BRAIN)
    api reader $path --range 5-99999999999999999999999 | cmp - <(tail -c +6 $BRAIN)
    tag=$(sed -n 's/^ETag: \(.*\)\r/\1/p' head)
    same "$(api reader $path --range 0-9 --header "If-Range: $tag" | wc -c)" 10
    cp $BRAIN "$MNT/study/image/brain.nii.gz"
    api reader $path --range 0-9 --header "If-Range: $tag" | cmp - $BRAIN
    refuses 416 'outside' reader $path --range 99999999-
    refuses 400 'a directory' reader files/study/image
    refuses 404 'no directory' reader $path/below
}

@test "paths and links cannot leave the mount" {
    mkdir -p "$TABLE/c"
    local name=${TABLE##*/} link
    echo outside >"$MOUNT_DIRECTORY/outside"
    echo private >"$TABLE/c/private"
    chmod 600 "$TABLE/c/private"
    ln -s ../../study/image/tapping "$TABLE/c/relative"
    ln -s "$MNT/study/image/tapping" "$TABLE/c/absolute"
    ln -s ../../../outside "$TABLE/c/up"
    ln -s "$MOUNT_DIRECTORY/outside" "$TABLE/c/away"
    ln -s "$MNT/../outside" "$TABLE/c/through"
    ln -s private "$TABLE/c/closed"
    ln -s loop "$TABLE/c/loop"
    for link in relative absolute; do
        api reader "files/$name/c/$link/README" | cmp - "$PROJECT/examples/tapping/README"
    done
    for link in up away through; do
        refuses 403 'out of the mount' admin "files/$name/c/$link"
    done
    refuses 403 'Permission denied' reader "files/$name/c/closed"
    refuses 400 'more than 40 links' reader "files/$name/c/loop"
    refuses 400 'is no key' admin "files/$name/c/../../../outside"
    refuses 400 'is no key' admin "files/%2e%2e%2Foutside"
    refuses 400 'percent-encoding' admin "files/$name/c/private%00"
}

@test "previews show text and images, and say why they show nothing else" {
    mkdir -p "$TABLE/c"
    local name=${TABLE##*/}
    seq 100000 | gzip >"$TABLE/c/long.tsv.gz"
    head -c 2000 $BRAIN >"$TABLE/c/cut.nii.gz"
    touch "$TABLE/c/empty.nii"
    same "$(api reader "previews/$name/c/long.tsv.gz" | jq -c '[.text[:4], (.text | length), .is_whole]')" '["1\n2\n",65536,false]'
    same "$(api reader previews/study/image/brain.nii.gz | jq -c .sizes)" '[181,217,181]'
    same "$(api reader "previews/$name/c/empty.nii" | jq -r .kind)" none
    refuses 422 '' reader "slices/$name/c/cut.nii.gz"
    api reader slices/study/image/brain.nii.gz >slice.png
    /usr/bin/python3 - $BRAIN <<'PYTHON'
import gzip, struct, sys, zlib

png, image = open("slice.png", "rb").read(), gzip.open(sys.argv[1]).read()
assert struct.unpack(">II", png[16:24]) == (181, 217)
lines = zlib.decompressobj().decompress(png[41:])
pixels = b"".join(lines[y * 182 + 1 : (y + 1) * 182] for y in reversed(range(217)))
voxels = image[int(struct.unpack_from("<f", image, 108)[0]) + 90 * 181 * 217 :]
shades = [shade for _, shade in sorted(zip(voxels, pixels))]
assert shades == sorted(shades) and (shades[0], shades[-1]) == (0, 255)
PYTHON
}

@test "SQL pages, gives CSV in which text stays text, and changes nothing" {
    mkdir -p "$TABLE/note"
    echo '=1+1' >"$TABLE/note/a"
    echo -4 >"$TABLE/note/b"
    local query="{\"sql\": \"SELECT key, note FROM ${TABLE##*/}\"}"
    same "$(every reader 'sql?limit=1' . --json "$query")" '["a","=1+1"] ["b",-4]'
    same "$(api reader 'sql?format=csv' --json "$query" | tr -d '"\r')" $'key,note\na,\'=1+1\nb,-4'
    refuses 400 '' admin sql --json "{\"sql\": \"DELETE FROM ${TABLE##*/}\"}"
    same "$(api reader sql --json '{"sql": "SELECT 0.1 AS a, 0.1 + 0.2 AS b, 1e999 AS c, 9007199254740993 AS d"}')" \
        '{"columns":["a","b","c","d"],"items":[[0.1,0.30000000000000004,null,9007199254740993]],"next":null}'
}

@test "a query is held to its memory and to the size of a result" {
    refuses 422 '256.0 MiB of memory' reader sql --json '{"sql": "SELECT length(hex(zeroblob(100000000)))"}'
    refuses 422 '32 MiB' reader sql --json '{"sql": "SELECT zeroblob(40000000)"}'
}

# bats test_tags=long
@test "a query is held to its time, even inside one function" {
    local text="replace(hex(zeroblob(4000000)), 0, 1)"
    refuses 422 'at most 10 s' reader sql --json "{\"sql\": \"SELECT instr($text || $text, $text || 0)\"}"
}

# bats test_tags=long
@test "results that nobody reads cannot fill the memory" {
    /usr/bin/python3 "$BATS_TEST_DIRNAME/console_limits.py" unread_results
}

@test "one address cannot take all connections" {
    /usr/bin/python3 "$BATS_TEST_DIRNAME/console_limits.py" connections
}

@test "a wrong request gets JSON with its status and cause" {
    refuses 404 'no such route' reader nothing
    refuses 405 'takes GET, PUT' admin weights -X DELETE
    refuses 400 'unknown argument \"query\"' reader 'search?query=flood'
    refuses 400 'from 1 to 1000' reader 'search?limit=1001'
    refuses 400 'percent-encoding' reader 'search?q=100%'
    refuses 400 'line 1' reader sql --json '{"sql"'
    refuses 400 'sql' reader sql --json '{}'
    refuses 415 'application/json' stranger session --data '{"name": "reader", "password": "from a form"}'
    head -c 300000 /dev/zero >long
    refuses 413 '256 KiB' reader sql --json @long
    refuses 413 '256 KiB' reader sql --json @long --header 'Transfer-Encoding: chunked'
    refuses 401 'not valid' stranger search --header 'Authorization: Bearer rfs_../users/admin_0'
}

@test "a token, a password and a user stop working the moment that they are withdrawn" {
    printf '\xef\xbb\xbf%s\r\n' "$PASSWORD" | regionfs user add "$MNT" visitor --unix-user nobody
    regionfs user token "$MNT" visitor >"$MOUNT_DIRECTORY/visitor.token"
    grep -qF "\$argon2id\$" "$MNT/.console/users/visitor"
    run ! grep -rF -e "$PASSWORD" -f "$MOUNT_DIRECTORY/visitor.token" "$MNT/.console"
    log_in Visitor "$PASSWORD" --cookie-jar jar --dump-header - | grep 'HttpOnly; SameSite=Strict'
    refuses 403 'role steward' stranger problems --cookie jar
    regionfs user change "$MNT" visitor --role steward
    api stranger problems --cookie jar
    regionfs user change "$MNT" visitor --password <<<'another password'
    refuses 401 'session has ended' stranger search --cookie jar

    refuses 403 'cannot make tokens' visitor tokens -X POST
    regionfs user token "$MNT" visitor --revoke "$(api visitor session | jq -r '.user.tokens[0].id')"
    refuses 401 revoked visitor search
    regionfs user token "$MNT" visitor >"$MOUNT_DIRECTORY/visitor.token"
    regionfs user remove "$MNT" visitor
    refuses 401 'not valid' visitor search
}

@test "no user gets more than its Unix user has" {
    run -1 regionfs user add "$MNT" clerk --unix-user root </dev/null
    [[ $output == *'only an admin'* ]]
    run -1 regionfs user add "$MNT" clerk --unix-user nobody <<<short
    [[ $output == *'at least 10 characters'* ]]
    run -1 regionfs user add "$MNT" ../clerk --unix-user nobody --no-password
    run -1 as_user 65534 "$(command -v regionfs)" user list "$MNT"
    [[ $output == *'only root and the user who mounted'* ]]

    regionfs user add "$MNT" clerk --role admin --unix-user nobody --no-password
    regionfs user token "$MNT" clerk >"$MOUNT_DIRECTORY/clerk.token"
    refuses 403 'whose Unix user is root' clerk users/clerk -X PATCH --json '{"unix_user": "root"}'
    chown nobody "$MNT/.console"
    run refuses 403 'not the table of the user who mounted' clerk search
    chown root "$MNT/.console"
    [[ $status == 0 ]]
}

@test "only an operator may call the daemon for another user" {
    as_user 65534 /usr/bin/python3 - "$(<"$MNT/.regionfs/socket")" <<'PYTHON'
import json, socket, struct, sys

daemon, text = socket.socket(socket.AF_UNIX), json.dumps({"call": "console-tables", "as": [0, 0]}).encode()
daemon.connect("\0" + sys.argv[1][1:])
daemon.sendall(struct.pack(">BII", 1, len(text), 0) + text)
assert b"may act for another user" in daemon.recv(1000)
PYTHON
}

@test "guessing is cut off, and the audit log has the guesses, queries and changes" {
    regionfs user add "$MNT" target --unix-user nobody <<<"$PASSWORD"
    api reader 'search?q=%22a%0Ab%22' >/dev/null
    api reader sql --json '{"sql": "SELECT 42"}'
    refuses 403 '' reader audit
    for _ in 1 2 3 4 5; do
        refuses 401 'wrong' stranger session --json '{"name": "target", "password": "a wrong guess"}'
    done
    refuses 429 'in a minute' stranger session --json "{\"name\": \"target\", \"password\": \"$PASSWORD\"}"
    same "$(api admin 'audit?limit=9' | jq -c '.items[4:][] | [.user, .action, .detail, .status]')" \
        '["target","log_in","",401]
["reader","audit","",403]
["reader","sql","SELECT 42",200]
["reader","search","q=\"a\nb\"",200]
["root","add_user","target unix_user=nobody (new password)",200]'
}

@test "the audit log pages through days, long files and a torn line" {
    { seq -f '{"detail": "%0300.0f", "user": "old"}' 1500 && echo '{"deta'; } >"$MNT/.console/audit/2001-01-01.jsonl"
    seq -f '{"detail": "%.0f", "user": "old"}' 1501 1510 >"$MNT/.console/audit/2001-01-02.jsonl"
    same "$(every admin 'audit?limit=950' 'select(.user == "old") | .detail | sub("^0+"; "")')" "$(seq -s ' ' 1510 -1 1)"
    refuses 400 before admin 'audit?before=yesterday'
}

@test "/metrics passes promtool, counts splits and operations, and holds no key" {
    regionfs table create "$TABLE" --column quagga --region-size 4K
    head -c 3000 /dev/zero | tee "$TABLE"/quagga/quagga{1,2,3} >/dev/null
    regionfs regions "$TABLE" >/dev/null
    has_split() { api stranger /metrics | tee scraped | grep '^regionfs_region_splits_total [1-9]'; }
    eventually has_split
    grep '^regionfs_operation_duration_seconds_count{operation="write"} [1-9]' scraped
    grep '^regionfs_console_request_duration_seconds_count{route="metrics"} [1-9]' <(api stranger /metrics)
    run ! grep -iE "quagga|flood|study|${TABLE##*/}" scraped
    [[ -x $PROJECT/build/promtool ]] || skip_unless_in_ci 'it needs make build/promtool'
    "$PROJECT/build/promtool" check metrics <scraped
}

mount_second() {
    MNT=$MOUNT_DIRECTORY/second
    rig_for_test
    rig_start second mounted regionfs mount -f "$PWD/store" "$MNT"
}

# bats test_tags=long
@test "/healthz and /metrics answer while the daemon hangs" {
    mount_second
    console_start watcher
    rig_pause second
    refuses 503 'does not answer' stranger /healthz
    api stranger /metrics | grep -x 'regionfs_up 0'
    rig_resume second
    eventually api stranger /healthz
    rig_stop watcher
    rig_stop second
}

@test "a console serves TLS, publishes to strangers, and outlasts its mount" {
    mount_second
    record a/open '{"title": "Open"}'
    record a/closed '{"title": "Closed"}'
    chmod 600 "$MNT/registry/description/a/closed"
    openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert 2>/dev/null
    run -1 timeout 20 regionfs console "$MNT" --listen 127.0.0.1:0 --certificate cert
    [[ $output == *'cannot use the certificate'* ]]
    console_start tls --certificate cert --key-file key --publish-as nobody
    [[ $CONSOLE == https://* ]]
    same "$(api stranger /data.json --cacert cert | jq -r '.dataset[].title')" Open
    rig_stop second
    refuses 503 'does not answer' stranger /healthz --cacert cert
    api stranger /metrics --cacert cert | grep -x 'regionfs_up 0'
    rig_restart second
    api stranger /healthz --cacert cert
    rig_stop tls
    rig_stop second
}

@test "the examples of docs/console.md" {
    ln -s "$MNT" mnt
    run_examples "$PROJECT/docs/console.md"
}
