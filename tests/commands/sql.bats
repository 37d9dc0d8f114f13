#!/usr/bin/env bats
# regionfs sql. Where sqlite3 can hold the same data, it is the judge.

bats_require_minimum_version 1.5.0
load ../harness/mount
load ../harness/examples

# Two tables of several pages and regions, with gaps and repeats, in the store and in sqlite3.
setup_file() {
    if ((EUID == 0)); then mount_start allow_other; else mount_start; fi
    export JUDGE=$BATS_FILE_TMPDIR/judge.db
    sqlite3 "$JUDGE" "
        CREATE TABLE visits(key TEXT, [v:person] NUMERIC, [v:score] NUMERIC, [v:note] NUMERIC);
        CREATE TABLE people(key TEXT, [p:number] NUMERIC, [p:town] NUMERIC);
        INSERT INTO visits SELECT format('day%d/%04d', value / 100, value), value * 7 % 170,
            iif(value % 9, value * 37 % 101 / 4.0 - 5, NULL), iif(value % 5, 'note ' || (value % 11), NULL)
            FROM generate_series(0, 699);
        INSERT INTO people SELECT value, value, iif(value % 13, char(65 + value % 4), NULL)
            FROM generate_series(20, 199);"
    regionfs table create "$MNT/visits" --region-size 64k
    sqlite3 -json "$JUDGE" 'SELECT key AS id, [v:person] AS person, [v:score] AS score, [v:note] AS note FROM visits' |
        jq -c '.[]' | regionfs load "$MNT/visits/v" - --format jsonl --key '{id}'
    sqlite3 -json "$JUDGE" 'SELECT [p:number] AS number, [p:town] AS town FROM people' |
        jq -c '.[]' | regionfs load "$MNT/people/p" - --format jsonl --key '{number}'
}

teardown_file() { mount_stop; }

setup() {
    enter_test
    NAME=${TABLE##*/}
}

put() { # COLUMN/KEY FORMAT
    mkdir -p "$(dirname "$TABLE/$1")"
    printf %b "$2" >"$TABLE/$1"
}

# values [FILTER]    each object as an array, with reals rounded
values() { jq -c "${1:-.}"' | [.[] | if type == "number" then . * 1e9 | round / 1e9 else . end]'; }
rows() { regionfs sql "$MNT" --format jsonl "$1" | values | paste -sd ' '; }

gives() {
    local found
    found=$(set -o pipefail && rows "$1")
    [[ $found == "$2" ]] || { printf '%s\ngives  %s\nnot    %s\n' "$1" "$found" "$2" && false; }
}

agrees() { # QUERY [DATABASE]
    local expected
    expected=$(sqlite3 -json "${2:-$JUDGE}" "$(sed -E 's/\b[a-z]+:[a-z]+/[&]/g' <<<"$1")" | values '.[]' | paste -sd ' ')
    [[ $expected ]] && gives "$1" "$expected"
}

refuses() { # MESSAGE ARGUMENT...
    run -1 --separate-stderr regionfs sql "$MNT" "${@:2}"
    # shellcheck disable=SC2154 # run sets it
    [[ $stderr == *"$1"* ]] || { echo "$stderr" && false; }
}

@test "the examples of docs/sql.md print what they show" {
    ln -s "$MNT" mnt
    run_examples "$PROJECT/docs/sql.md"
}

@test "conditions, groups and orders agree with sqlite3" {
    (($(regionfs regions "$MNT/visits" --json | jq length) > 2))
    agrees 'SELECT key, v:person, v:score, v:note FROM visits ORDER BY key'
    agrees 'SELECT v:note, count(*), count(v:score), avg(v:score), max(v:person) FROM visits GROUP BY 1 ORDER BY 1'
    agrees "SELECT key FROM visits WHERE v:score IS NULL AND v:person > '150' ORDER BY key DESC"
    agrees "SELECT count(*), min(key), max(key) FROM visits WHERE key > 'day1/0150' AND key <= 'day5/0501'"
    agrees "SELECT key FROM visits WHERE key IN ('day3/0300', 'day0/0001', 'none') OR key LIKE 'DAY6/069_' ORDER BY 1"
    agrees "SELECT key FROM visits WHERE key GLOB 'day2/02[0-1]5' OR key = 'day2/0205' OR v:person = 3 ORDER BY 1"
    agrees 'SELECT key, sum(v:score) OVER (ORDER BY key) FROM visits ORDER BY key LIMIT 5 OFFSET 300'
    agrees 'SELECT key FROM people WHERE key = 21 OR key > 98 ORDER BY 1'
}

@test "joins of every kind agree with sqlite3" {
    local kind sums='count(*), count(a.key), count(b.key), sum(v:score), sum(p:number)'
    for kind in INNER LEFT RIGHT FULL; do
        agrees "SELECT $sums FROM visits a $kind JOIN people b ON v:person = p:number"
    done
    agrees "SELECT $sums FROM visits a CROSS JOIN people b ON b.key = v:person"
    agrees "SELECT $sums FROM visits a CROSS JOIN people b ON b.key = v:person || ''"
    agrees "SELECT $sums FROM people b LEFT JOIN visits a ON v:score > p:number - 10"
    agrees "SELECT $sums FROM people b JOIN visits a ON a.key >= 'day' || (p:number / 30) AND v:person = p:number"
    agrees 'SELECT p:town, sum((SELECT count(*) FROM visits WHERE v:person = p:number)) FROM people GROUP BY 1 ORDER BY 1'
    agrees 'SELECT count(*) FROM people WHERE NOT EXISTS (SELECT 1 FROM visits WHERE v:person = p:number AND v:score > 15)'
    agrees 'SELECT count(*), sum(b.v:score) FROM visits a JOIN visits b USING (key) WHERE a.v:note IS NOT NULL'
}

@test "a LEFT JOIN keeps the rows that fail its condition" {
    put age/a 30 && put image/a x && put image/b y
    local condition counts=()
    for condition in 'age > 1' 'age IN (30, 31)' 'age != 1' 'age IS NOT NULL' "age REGEXP '3'" "key GLOB 'a*'" "key LIKE 'a%'"; do
        counts+=("(SELECT count(*) || count(t.key) FROM $NAME s LEFT JOIN $NAME t ON t.key = s.key AND s.$condition)")
    done
    gives "SELECT $(IFS=, && echo "${counts[*]}")" '["21","21","21","21","21","21","21"]'
}

@test "GROUP BY on the access log agrees with sqlite3" {
    needs_shared logs/apache-access.log
    run -1 regionfs load "$MNT/log/access" "$SHARED" --format access-log --key '{line}'
    sed -nE 's/^(\S+) \S+ \S+ \[([0-9]+)[^]]*\] "(\S+) (\S+) [^"]*" ([0-9]+) (\S+) ".*" ".*"$/\1\t2015-05-\2\t\3\t\4\t\5\t\6/p' \
        "$SHARED" >log.tsv
    sqlite3 log.db 'CREATE TABLE log([access:host], [access:time], [access:method], [access:path], [access:status] INT,
        [access:size] INT)' '.mode tabs' '.import log.tsv log' "UPDATE log SET [access:size] = nullif([access:size], '-')"
    gives 'SELECT count(*) FROM log' '[9999]'
    agrees 'SELECT access:status, access:method, count(*), total(access:size) FROM log GROUP BY 1, 2 ORDER BY 1, 2' log.db
    agrees 'SELECT substr(access:time, 1, 10), count(DISTINCT access:host), count(*) FROM log GROUP BY 1 ORDER BY 1' log.db
    agrees 'SELECT access:path, count(*), max(access:size) FROM log GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 50' log.db
}

@test "GROUP BY and a box on the station list agree with sqlite3" {
    needs_shared records/igra2-station-list.txt
    regionfs load "$MNT/stations/s" "$SHARED" --format fixed --key '{id}' \
        --fields id=1-11,latitude=13-20,longitude=22-30,elevation=32-37,state=39-40,first=73-76,count=83-88
    sqlite3 stations.db 'CREATE TABLE raw(line)' '.mode ascii' '.separator \t \n' ".import $SHARED raw" "
        CREATE TABLE stations AS SELECT substr(line, 1, 11) AS key, substr(line, 13, 8) + 0 AS [s:latitude],
            substr(line, 22, 9) + 0 AS [s:longitude], substr(line, 32, 6) + 0 AS [s:elevation],
            nullif(trim(substr(line, 39, 2)), '') AS [s:state], substr(line, 73, 4) + 0 AS [s:first],
            substr(line, 83, 6) + 0 AS [s:count] FROM raw"
    gives 'SELECT count(*) FROM stations' '[2879]'
    agrees 'SELECT substr(key, 1, 2), count(*), sum(s:count), avg(s:elevation) FROM stations GROUP BY 1 ORDER BY 1' stations.db
    agrees 'SELECT s:state, min(s:first), max(s:latitude) FROM stations GROUP BY 1 ORDER BY 1' stations.db
    agrees 'SELECT key FROM stations WHERE s:latitude BETWEEN -45 AND -10 AND s:longitude BETWEEN -75 AND -40 ORDER BY 1' \
        stations.db
}

@test "a row is there whichever columns are asked for, in the store's order" {
    put a/x-1 1 && put b/x/2 2 && put a/x.3 3 && put b/x.3 4 && put .hidden/y 5
    mkdir "$TABLE/a/empty"
    ln -s /etc/passwd "$TABLE/a/link"
    gives "SELECT * FROM $NAME" '["x/2",null,2] ["x-1",1,null] ["x.3",3,4]'
    gives "SELECT a FROM $NAME" '[null] [1] [3]'
    gives "SELECT key FROM $NAME WHERE key < 'x-' OR key || '' = 'x.3' ORDER BY key DESC" '["x.3"] ["x/2"]'
    gives "SELECT key FROM $NAME WHERE key < 'x/2' COLLATE BINARY" '["x-1"] ["x.3"]'
}

@test "digits that a number would lose are kept, and still compare as numbers" {
    put zip/a '02134\n' && put zip/b '10001\r\n' && put zip/c N/A
    gives "SELECT zip, zip < 5000, zip LIKE '0%' FROM $NAME" '["02134",1,1] [10001,0,0] [null,null,null]'
    gives "SELECT key FROM $NAME WHERE zip = '02134' AND zip LIKE '0%'" '["a"]'
}

@test "a large cell is read only for rows that need it, and past the limit it is named" {
    put age/a 30 && put age/b 70 && put image/a x
    truncate -s 3M "$TABLE/image/a"
    truncate -s 1T "$TABLE/image/b"
    gives "SELECT key, length(image) FROM $NAME WHERE age < 50" '["a",3145728]'
    refuses "$NAME/image/b: it has 1.0 TiB, and SQL reads cells of up to 64.0 MiB" "SELECT length(image) FROM $NAME"
    [[ $(regionfs scan "$TABLE/image" --where 'age > 50') == b ]]
}

@test "names that need quotes, differ only in case, or come after the 63rd can all be read" {
    mkdir -p "$TABLE"/m:{1..70}
    put m:70/r last && put m:Age/r 1 && put m:age/r 2 && put 'm:a "b"/r' 3 && put key/r 4 && put m:größe/r 5
    gives "SELECT m:70, m:age, \"m:a \"\"b\"\"\", \"key#\", m:größe, 'm:age' /* ' */ FROM $NAME" '["last",2,3,4,5,"m:age"]'
    gives "SELECT m:Age, \"m:age#2\" FROM $NAME" '[1,2]'
    refuses 'no such column: m:Age; did you mean "m:Age#1"' "SELECT m:Age, m:age FROM $NAME"
}

@test "each format keeps text as text" {
    put 't/=key' '=1+1' && put t/b '-4.5' && put t/c 'a,"b"\n\033[2J\n' && put t/d '\xff\x00' && put t/e ''
    run -0 regionfs sql "$MNT" --format csv "SELECT key, t AS \"@t\" FROM $NAME"
    [[ $output == $'key,\'@t\n\'=key,\'=1+1\nb,-4.5\nc,"a,""b""\n\033[2J"\nd,ff00\ne,' ]]
    run -0 regionfs sql "$MNT" "SELECT t FROM $NAME WHERE key > 'b'"
    [[ $output == $'t\na,"b"\\x0a\\x1b[2J\n(2 bytes)' ]]
    run -0 regionfs sql "$MNT" --format jsonl "SELECT t, t, 0.1 + 0.2 AS sum, 0.1 AS tenth FROM $NAME LIMIT 1"
    [[ $output == '{"t":"=1+1","t#2":"=1+1","sum":0.30000000000000004,"tenth":0.1}' ]]
    [[ $(printf '\xef\xbb\xbfSELECT key FROM %s;\r\n' "$NAME" | regionfs sql "$MNT" - --json | jq length) == 5 ]]
    [[ $(regionfs sql "$MNT" 'SELECT 1 WHERE 0' --json) == '[]' ]]
    run -1 bash -c "regionfs sql '$MNT' 'SELECT * FROM visits' >/dev/full"
}

@test "the registry's scores are those of its columns and of search" {
    echo '{"title": "Tide gauges", "description": "Sea level", "license": "CC0-1.0"}' >"$MNT/registry/description/tides"
    echo 'not JSON' >"$MNT/registry/description/tides-broken"
    local expected
    expected=$(regionfs search "$MNT" gauges --json | values '.[] | [.id, .score, .quality.completeness, .title]')
    gives "SELECT key, score, description:completeness, description ->> 'title' FROM registry WHERE key = 'tides'" "$expected"
    gives "SELECT key, s.score, description:completeness, title FROM registry JOIN search('gauges') s USING (key)" "$expected"
    gives "SELECT description, score FROM registry WHERE key > 'tides'" '["not JSON",null]'
    refuses 'search takes a query' 'SELECT * FROM search'
}

@test "--into stores a result, names the rows that it cannot, and stores nothing of a failed query" {
    regionfs sql "$MNT" --into "$TABLE/town" "SELECT count(*) AS people, p:town AS key, x'00ff' AS raw FROM people
        WHERE p:town IS NOT NULL GROUP BY 2"
    [[ $(cat "$TABLE/town:people/A") == "$(sqlite3 "$JUDGE" "SELECT count(*) FROM people WHERE [p:town] = 'A'")" ]]
    cmp "$TABLE/town:raw/D" <(printf '\0\xff')
    refuses 'stored 2 rows, and left out 3' --into "$TABLE/n" \
        "SELECT column1, column2 AS n FROM (VALUES ('a', 1), (NULL, 2), ('a', 3), ('../b', 4), ('c', NULL))"
    [[ $stderr == *'row 2 of the result: its key is NULL'* && $stderr == *'row 3 '* && $stderr == *'row 4 '* ]]
    gives "SELECT key, n:n FROM $NAME WHERE key >= 'a'" '["a",1] ["c",null]'
    refuses 'malformed JSON' --into "$TABLE/n" "SELECT key, json(iif(key = '99', '{', 1)) AS n FROM people"
    refuses 'two columns are called n' --into "$TABLE/n" "SELECT 'k', 1 AS n, 2 AS n"
    gives "SELECT count(*) FROM $NAME" '[6]'
}

@test "a query changes nothing and reaches no file" {
    local query
    for query in "ATTACH 'file.db' AS f" "VACUUM INTO 'file.db'" 'PRAGMA temp_store_directory = "."' 'CREATE TABLE t(a)' \
        'BEGIN' 'SELECT * FROM pragma_database_list'; do
        refuses 'only SELECT is allowed' "$query"
    done
    refuses 'people' 'DELETE FROM people'
    refuses 'not authorized' "SELECT load_extension('./file')"
    refuses 'no such function' "SELECT readfile('$JUDGE')"
    refuses 'one statement at a time' "SELECT 1; ATTACH 'file.db' AS f"
    [[ ! -e file.db ]]
}

@test "a mistake is named, with the nearest right name" {
    refuses 'no such table: poeple; did you mean people?' 'SELECT * FROM poeple'
    refuses 'no such column: p:twon; did you mean p:town?' 'SELECT "p:twon" FROM people'
    refuses 'no such column: town; did you mean p:town?' 'SELECT town FROM people'
    mkdir -p "$TABLE/log:user-agent"
    refuses 'did you mean "log:user-agent", in double quotes?' "SELECT log:user-agent FROM $NAME"
    refuses 'a name with a hyphen goes in double quotes' 'SELECT * FROM my-study'
    refuses 'is a parameter' 'SELECT key FROM people WHERE key = :town'
    refuses 'the query is empty' ' -- nothing'
    refuses 'used up its time' --timeout 0.05 'WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT * FROM n) SELECT count(*) FROM n'
    run -2 regionfs sql "$MNT" --format xml 'SELECT 1'
}

@test "--where takes a missing cell from the nearest ancestor, across pages" {
    mkdir -p "$TABLE"/image/site-{a,b}/sub-{001..150}
    touch "$TABLE"/image/site-{a,b}/sub-{001..150}/scan
    printf '%s\n' id,age site-{a,b}/sub-{001..150},40 | sed '/a.sub-149/s/40/70/; /b.sub-002/s/40/70/; /b.sub-003/s,40,n/a,' |
        regionfs load "$TABLE/meta" - --format csv --key '{id}'
    put meta:tesla/site-a '3\n' && put meta:tesla/site-b/sub-002/scan 7
    chosen() { regionfs scan "$TABLE/image" "$@" | paste -sd ' '; }
    [[ $(chosen --where 'meta:age > 60') == 'site-a/sub-149/scan site-b/sub-002/scan' ]]
    [[ $(chosen --where 'meta:age > 60 AND meta:tesla = 3') == site-a/sub-149/scan ]]
    [[ $(chosen --where 'meta:age IS NULL OR meta:tesla > 3') == 'site-b/sub-002/scan site-b/sub-003/scan' ]]
    [[ $(chosen --row site-a/sub-150/scan --where "meta:tesla = 3 AND key GLOB '*/scan'") == site-a/sub-150/scan ]]
    run ! regionfs scan "$TABLE/image" --where 'meta:agee > 60'
    [[ $output == *'did you mean meta:age?'* ]]
    run -1 regionfs scan "$TABLE/image" --where 'meta:age = unknown'
    [[ $output == *'no such column: unknown;'*'text goes in single quotes' ]]
}

@test "a user sees only the cells that it may read" {
    needs_root
    local key
    for key in open secret granted closed/inside unlisted/inside; do put "a/$key" 1; done
    put b/secret 2 && put c/open 3
    chmod 600 "$TABLE"/a/{secret,granted}
    setfacl -m u:4321:r "$TABLE/a/granted"
    chmod 700 "$TABLE/a/closed" "$TABLE/c"
    chmod 711 "$TABLE/a/unlisted"
    echo '{"title": "Embargoed"}' >"$MNT/registry/description/embargoed"
    chmod 600 "$MNT/registry/description/embargoed"
    cp "$(type -P regionfs)" "$MOUNT_DIRECTORY/regionfs"
    regionfs() { as_user 4321 "$MOUNT_DIRECTORY/regionfs" "$@"; }
    gives "SELECT * FROM $NAME" '["granted",1,null,null] ["open",1,null,null] ["secret",null,2,null]'
    gives "SELECT count(*) FROM $NAME WHERE key = 'closed/inside'" '[0]'
    gives "SELECT key FROM registry WHERE key = 'embargoed' UNION SELECT key FROM search('embargoed')" ''
    chmod 700 "$TABLE"
    refuses 'Permission denied' "SELECT * FROM $NAME"
}
