#!/usr/bin/env bash
# Upgrades a ledger while an older renderonce is running on it, on SQLite and on PostgreSQL, for a
# Format and for a model. The older program must stop, and nothing may be paid for twice.
#
#   checks/postgres.sh checks/upgrade.sh OLDER_BINARY target/debug/renderonce
#
# CI has no older binary, so run this before a release that changes the ledger's format.
set -euo pipefail

old=$(realpath "$1") new=$(realpath "$2")
psql=$(printf '%s\n' /usr/lib/postgresql/*/bin/psql | sort -V | tail -n 1)
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$scratch"' EXIT
export SUME_API_KEY=any

# expect TEXT FILE
expect() {
    tr -s ' \n' ' ' <"$2" | grep -qF -- "$1" || { cat "$2"; echo "expected: $1"; exit 1; } >&2
}

# try NAME LEDGER TARGET MEMBER
try() {
    mkdir "$scratch/$1" && cd "$scratch/$1"
    export RENDERONCE_LEDGER=$2
    { echo sku && seq 12; } >catalog.csv
    printf '%s\n' 'name = "shop"' 'catalog = { path = "catalog.csv", id = "sku" }' \
        "target = { $3 }" "item.$4 = \"{{ sku }}\"" 'chunks.size = 1' >renderonce.toml
    mkfifo url
    "$new" sandbox --listen 127.0.0.1:0 --latency-ms 1000 --running-jobs 1 --queued-jobs 1 >url 2>/dev/null &
    local sandbox=$!
    exec 3<url
    read -r SUME_API_BASE_URL <&3
    export SUME_API_BASE_URL

    "$old" run --yes --limit 1 >/dev/null 2>&1
    "$old" ledger export backup.jsonl >/dev/null 2>&1
    "$old" run --yes >old.txt 2>&1 &
    local runner=$!
    until curl -s "$SUME_API_BASE_URL/sandbox/bill" | grep -q '"renders":[3-9]'; do sleep 0.05; done
    # Reading upgrades nothing.
    "$new" status >/dev/null 2>&1
    "$old" status >/dev/null 2>&1
    # A command that writes, and needs no lock.
    "$new" approve 1 --quiet >/dev/null
    ! wait $runner || { echo "the older program went on to the end" >&2 && exit 1; }
    expect 'a newer renderonce' old.txt
    "$old" status >old.txt 2>&1 || true
    expect 'written by a newer renderonce' old.txt

    "$new" ledger import backup.jsonl --quiet >/dev/null
    "$new" run --yes --json >new.txt 2>/dev/null
    expect '"done":12' new.txt
    kill $sandbox
    cat <&3 >bill.txt
    wait $sandbox
    expect '12 renders' bill.txt
    expect '0 paid twice' bill.txt
    echo "ok: $1"
}

for kind in format model; do
    target='format = "acme/promo"' member=input.title
    [ $kind = format ] || target='model = "gpt-image-2"' member=prompt
    "$psql" --quiet "$RENDERONCE_TEST_POSTGRES" --command "CREATE DATABASE upgrade_$kind"
    try "$kind-sqlite" ledger.sqlite "$target" $member
    try "$kind-postgres" "${RENDERONCE_TEST_POSTGRES%/*}/upgrade_$kind" "$target" $member
done
