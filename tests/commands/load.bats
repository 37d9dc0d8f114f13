#!/usr/bin/env bats
# regionfs load: the formats, keys, rejects, and loaded cells as files.

bats_require_minimum_version 1.5.0
load ../harness/mount
load ../harness/examples

setup_file() {
    if ((EUID == 0)); then mount_start allow_other; else mount_start; fi
}

teardown_file() { mount_stop; }
setup() { enter_test; }

# cells [DIRECTORY]: every cell of $TABLE as COLUMN/KEY=VALUE, on one line
cells() {
    (cd "${1:-$TABLE}" && grep -r '' . | sed -E 's|^\./||; s|^([^/]*/[^:]*):|\1=|' | LC_ALL=C sort | paste -sd ' ')
}

# rejects: the line and cause of each reject in the file `rejects`
rejects() { jq -r '"\(.line) \(.cause)"' rejects; }

put() { regionfs load "$TABLE/f" --rejects rejects "$@"; }

@test "the examples of docs/load.md print what it shows" {
    ln -s "$MNT" mnt
    run_examples "$PROJECT/docs/load.md"
}

@test "a CSV gives the same cells however it was saved" {
    printf 'id,name,note\n1,Ann,"a, ""b"""\n2,Zoë,x\n' >plain
    printf '\xef\xbb\xbfid;name;note\r\n1;Ann;"a, ""b"""\r\n;;\r\n\r\n2;Zoë;x' >excel
    printf 'Visits,,\nExported,2024,\n\nid,name,note,,\n1 , Ann , "a, ""b""" ,,\n2,Zoë,x\n' >titled
    printf 'sep=|\rid|name|note\r1|Ann|a, "b"\r2|Zoë|x\r' >mac
    printf 'id\tname\tnote\n1\tAnn\ta, "b"\nNOTE\tID\tName\nx\t2\tZoë\n' | gzip >joined
    local file
    for file in plain excel titled mac joined; do
        regionfs load "$TABLE/$file" "$file" --key '{ID}'
        [[ $(cells | grep -oP "$file:\K.*?(?= \w+:|$)" | paste -sd '|') == \
            'id/1=1|id/2=2|name/1=Ann|name/2=Zoë|note/1=a, "b"|note/2=x' ]]
    done
}

@test "a quoted cell keeps its spaces and line breaks, and an empty one is an empty file" {
    printf 'k,v\na," x\ny "\nb,\nc,NULL\n' | put --key '{k}' --null NULL
    cmp "$TABLE/f:v/a" <(printf ' x\ny ')
    [[ -f $TABLE/f:v/b && ! -s $TABLE/f:v/b && -f $TABLE/f:v/c && ! -s $TABLE/f:v/c ]]
}

@test "bad rows are rejected by line and cause, and the others load" {
    printf 'k,v\na,1\nb,"2\nc,3,4\nd\n,5\ne,\xff\n../x,6\na,7\nf,8\nf/g,9\n' >in.csv
    run -1 put in.csv --key '{k}' --json
    [[ $output == *'in.csv:3: a quoted cell'*'"loaded": 2'*'"rejected": 8'* ]]
    [[ $(cells) == 'f:k/a=a f:k/f=f f:v/a=1 f:v/f=8' ]]
    [[ $(rejects) == '3 a quoted'*$'\n4 '*'has 3'*$'\n5 '*--short-rows*$'\n6 '*empty*$'\n7 '*UTF-8*$'\n8 '*'no key'* ]]
    [[ $(rejects) == *$'\n9 the key "a" is also that of in.csv:2\n11 '*'f is a file'* ]]
    [[ $(jq -r 'select(.line == 4).text, select(.line == 9).fields.v' rejects) == $'c,3,4\n7' ]]
}

@test "a mistake in the call or in a header stores nothing" {
    printf 'subject,age\na,1\n' >good.csv
    printf 'subject,Age,age\nb,1,2\n' >twice.csv
    run -1 put good.csv --key '{subjet}'
    [[ $output == *'good.csv:1: --key: there is no field "subjet"; did you mean "subject"?' ]]
    run -1 put good.csv --key '{subject}' --where 'weight > 1'
    [[ $output == *'there is no field "weight"'* ]]
    run -1 put good.csv twice.csv --key '{subject}'
    [[ $output == *'twice.csv:1: two fields are called "age"'* ]]
    run -1 put good.csv absent.csv --key '{subject}'
    iconv -t UTF-16 good.csv >wide.csv
    run -1 put wide.csv --key '{subject}'
    [[ $output == *'not UTF-8'* ]]
    echo 'Dec 26 12:00:01 host cron: started' >system.log.1
    run -1 put system.log.1 --key '{line}'
    [[ $output == *'give --pattern'* ]]
    run -0 put /dev/null --key '{subject}'
    run -0 put --key '{line}' <<<'sub-01,34'
    [[ $output == *'stdin:1: this is taken as the header'*'0 records loaded' ]]
    run -2 put good.csv --key '/{subject}'
    run -2 put good.csv --key '{subject'
    run -2 put good.csv --key '{line}' --format fixed
    run -1 regionfs load "$MNT/registry/description" good.csv --key '{line}'
    run -1 regionfs load "$TABLE/f" good.csv --key '{line}' --rejects good.csv
    [[ ! -e $TABLE && -s good.csv ]]
}

@test "a gzip file that is cut short loads its whole lines, and fails" {
    seq 100000 120000 | gzip | head -c 9000 >cut.gz
    run -1 put cut.gz --fields n --key '{n}'
    [[ $output == *'cut short'* ]]
    [[ $(ls "$TABLE/f:n") == "$(zcat cut.gz | grep -E '^.{6}$')" ]]
}

@test "JSON Lines keep numbers and nested values as written" {
    run -1 put --key '{id}' --where 'n IS NOT 0' <<'END'
{"id": "a", "n": 0.10, "big": 123456789012345678901, "in": {"x": [1, ",}"]}, "s": "\u00e9\"", "no": null}
{"n": 2, "id": "b"}
{"id": "c", "n": 0}
{"id": "d", "n":
{"n": 3}
END
    [[ $output == *'2 records loaded, 1 filtered out, 2 rejected'* ]]
    [[ $(cells) == 'f:big/a=123456789012345678901 f:id/a=a f:id/b=b f:in/a={"x": [1, ",}"]} f:n/a=0.10 f:n/b=2 f:s/a=é"' ]]
    [[ $(rejects) == '4 not JSON'*$'\n5 '*'"id": it is missing' ]]
}

@test "fixed-width fields count characters, and a pattern's groups are fields" {
    run -1 put --fields 'id=1-2,town=4-9,n=10-' --key '{id}' <<<$'01 Tromsø 7\n02 Oslo\n03'
    [[ $(cells) == 'f:id/01=01 f:id/02=02 f:n/01=7 f:town/01=Tromsø f:town/02=Oslo' && $(rejects) == '3 the line ends'* ]]
    run -1 regionfs load "$TABLE-2/f" --pattern '^(?<level>[A-Z]+)(?: (?P<code>\d+))?: ' --key '{line:2}' <<<$'WARN 7: a\nnoise\nINFO: b'
    [[ $(cells "$TABLE-2") == 'f:code/01=7 f:level/01=WARN f:level/03=INFO' ]]
    [[ $(jq -r .text rejects-*.jsonl) == noise ]]
}

@test "keys take dates in UTC, and an ambiguous date needs --dates" {
    printf 't\n17/May/2015:23:05:03 -0200\n2015-05-18T03:00:00+02:00\n1431910803\n01/02/2015\n' >times.csv
    run -1 put times.csv --key '{t:%Y%m%d/%H}-{file}-{line}'
    [[ $(rejects) == '5 '*--dates* ]]
    put times.csv --key '{t:%Y%m%d/%H}-{file}-{line}' --dates day-first
    [[ ! -s rejects ]]
    [[ $(cd "$TABLE/f:t" && echo */*) == '20150201/00-times.csv-5 '"$(echo 20150518/01-times.csv-{2,3,4})" ]]
}

@test "a salt spreads rising keys over the regions of a new table" {
    seq 4000 | put --fields n --key '{salt:4}/{n:5}'
    regionfs regions "$TABLE" --json | jq -e 'map(.start) == ["", "1", "2", "3"] and all(.rows > 900) and (map(.rows) | add) == 4000'
}

@test "a decimal comma is named, and converted only when asked" {
    run -0 put --key '{k}' <<<$'k;v\na;1.234,5'
    [[ $output == *'stdin:2: "1.234,5"'*--decimal-comma* && $(<"$TABLE/f:v/a") == 1.234,5 ]]
    run -0 put --key '{k}' --decimal-comma <<<$'k;v\na;1.234,5\nb;1.5\nc;1,234.5\nd;-1\xc2\xa0234,5\ne;1.23,4'
    [[ $output == *'stdin:4: "1,234.5"'*'thousands separators'* ]]
    same "$(cells "$TABLE/f:v")" 'a:1234.5 b:1.5 c:1,234.5 d:-1234.5 e:1.23,4'
}

@test "a row of totals is named, and loaded" {
    run -0 put --key '{k}' <<<$'k,v\nTotale,1\nb,2\nTOTAL,3'
    [[ $output == *'stdin:4: this is read as a record; if it sums up'* && $output != *stdin:2:* ]]
    same "$(cells "$TABLE/f:v")" 'TOTAL:3 Totale:1 b:2'
}

@test "--where names text that it cannot compare with a number" {
    run -0 put --key '{k}' --where 'age > 60' <<<$'k,age\na,61\nb,unknown'
    [[ $output == '--where: "unknown" is no number'*'1 record loaded, 1 filtered out' ]]
}

@test "loaded cells are files, and loading again replaces them whatever was done to them" {
    local column=$TABLE/f:v
    { echo k,v && printf 'd/%s,old\n' {a..g}; } >old.csv
    put old.csv --key '{k}'
    [[ $(stat -c '%F %a %s %h' "$column/d/a") == "regular file $(printf %o $((0666 & ~$(umask)))) 3 1" ]]
    [[ ! -e $column/d/new ]]
    echo -n + >>"$column/d/b"
    chmod 600 "$column/d/c"
    ln "$column/d/d" "$column/link"
    rm "$column/d/e"
    cp "$column/d/f" "$column/copy"
    truncate -s 2 "$column/d/g"
    [[ $(cells "$column") == 'copy:old d/a=old d/b=old+ d/c=old d/d=old d/f=old d/g=ol link:old' ]]
    exec 4<"$column/d/a"
    { sed s/old/newer/ old.csv && echo "d/new,$(printf %070000d 1)"; } | put --key '{k}'
    [[ $(cat "$column"/d/{a..g} "$column/link") == "$(printf 'newer%.0s' {1..8})" && $(cat <&4) == newer ]]
    exec 4<&-
    [[ $(stat -c %a "$column/d/c") == 600 && $(wc -c <"$column/d/new") == 70000 ]]
    mv "$column/d" "$column/moved"
    [[ $(<"$column/moved/f") == newer ]]
    rm -r "$TABLE"
}

@test "a load needs the right to write, and follows ACLs and the sticky bit" {
    needs_root
    cp "$(command -v regionfs)" "$MOUNT_DIRECTORY/regionfs"
    printf 'k\nclosed/a\nsticky/a\nacl/a\n' | put --key '{k}'
    chmod 1777 "$TABLE/f:k/sticky"
    install -m 4777 /dev/null "$TABLE/f:k/sticky/c"
    setfacl -m u:1234:rwx,d:u:4321:r,d:o::- "$TABLE/f:k/acl"
    run -1 as_user 1234 "$MOUNT_DIRECTORY/regionfs" load "$TABLE/f" --key '{k}' --rejects /dev/null \
        <<<$'k\nclosed/a\nclosed/b\nsticky/a\nsticky/b\nsticky/c\nacl/b'
    [[ $output == *'3 records loaded, 3 rejected'* && $(stat -c %a "$TABLE/f:k/sticky/c") == 777 ]]
    [[ $(cd "$TABLE/f:k" && stat -c '%n %u' ./*/* | paste -sd ' ') == './acl/a 0 ./acl/b 1234 ./closed/a 0 ./sticky/a 0 ./sticky/b 1234 ./sticky/c 0' ]]
    as_user 4321 cat "$TABLE/f:k/acl/b"
    run -1 as_user 999 cat "$TABLE/f:k/acl/b"
    run -1 as_user 1234 "$MOUNT_DIRECTORY/regionfs" load "$TABLE/g" --key '{k}' <<<$'k\na'
    [[ $output == *'Permission denied' && ! -e $TABLE/g:k ]]
}

@test "a load's rejects do not tell what lies in a closed directory" {
    needs_root
    cp "$(command -v regionfs)" "$MOUNT_DIRECTORY/regionfs"
    put --key '{k}' <<<$'k\nclosed/file\nclosed/directory/file'
    chmod 700 "$TABLE/f:k/closed"
    run -1 as_user 1234 "$MOUNT_DIRECTORY/regionfs" load "$TABLE/f" --key '{k}' --rejects /dev/null \
        <<<$'k\nclosed/file/x\nclosed/directory/x\nclosed/absent/x'
    same "$(grep ^stdin <<<"$output" | cut -d ' ' -f 2- | uniq -c | xargs)" "3 ${TABLE##*/}/f:k/closed: Permission denied"
}

@test "loaded cells split with their regions, pass a scrub, and come back from a backup" {
    regionfs table create "$TABLE" --region-size 256k
    seq 3000 | put --fields n --key '{n:4}'
    seq 2 2 3000 | put --fields n --key '{n:4}'
    regionfs regions "$TABLE" --json | jq -e 'length > 2 and (map(.rows) | add) == 3000'
    regionfs scrub "$MNT"
    regionfs backup "$MNT" backup
    regionfs restore backup --path "${TABLE##*/}/f:n/2999" --to files
    [[ $(cat "$(find files -type f)") == 2999 ]]
    regionfs restore backup restored
    regionfs check restored
    regionfs mount restored again 3>&-
    run timeout 60 regionfs sql again "SELECT sum(f:n) FROM ${TABLE##*/} WHERE f:n = key + 0"
    regionfs unmount again
    [[ $output == *4501500 ]]
}

# groups_agree QUERY: runs it on the family f, and on the table `t` of the database `oracle`
groups_agree() {
    diff <(regionfs sql "$MNT" --format csv "$(sed "s/@/f:/g; s/FROM t/FROM ${TABLE##*/}/" <<<"$1")" | tail -n +2 | tr -d '\r"') \
        <(sqlite3 -csv oracle "${1//@/}" | tr -d '\r"' | tee answer)
    (($(wc -l <answer) > 3))
}

@test "apache-access.log loads 9,999 records and names line 8,899" {
    needs_shared logs/apache-access.log
    run -1 put "$SHARED" --key '{time:%Y-%m-%d/%H%M%S}-{line}'
    [[ $output == *'apache-access.log:8899: '*'9999 records loaded, 1 rejected'* ]]
    awk 'NR != 8899 { print $1, substr($6, 2), $9, $10 }' OFS=, "$SHARED" >oracle.csv
    sqlite3 oracle 'CREATE TABLE t (host, method, status INTEGER, size INTEGER)' '.import --csv oracle.csv t' \
        "UPDATE t SET size = NULL WHERE size = '-'"
    groups_agree 'SELECT @method, @status, count(*), count(@size), sum(@size), count(DISTINCT @host) FROM t GROUP BY 1, 2 ORDER BY 1, 2'
}

@test "igra2-station-list.txt loads 2,879 records" {
    needs_shared records/igra2-station-list.txt
    run -0 put "$SHARED" --key '{id}' --fields id=1-11,latitude=13-20,longitude=22-30,state=39-40,name=42-71,nobs=83-88
    [[ $output == '2879 records loaded' ]]
    sqlite3 oracle 'CREATE TABLE lines (line)' '.separator ^' ".import $SHARED lines" \
        "CREATE TABLE t AS SELECT substr(line, 13, 8) + 0 AS latitude, nullif(trim(substr(line, 39, 2)), '') AS state,
            trim(substr(line, 42, 30)) AS name, trim(substr(line, 83, 6)) + 0 AS nobs FROM lines"
    groups_agree 'SELECT @state, count(*), sum(@nobs), max(@latitude), min(@name) FROM t GROUP BY 1 ORDER BY 1'
}
