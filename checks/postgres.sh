#!/usr/bin/env bash
# Runs a command beside a throw-away PostgreSQL server and PgBouncer, on loopback:
#
#   checks/postgres.sh cargo test --workspace --lib --tests -- --ignored
#
# It needs Debian's `postgresql`, `pgbouncer` and `openssl`, and gives the command:
#
#   RENDERONCE_TEST_POSTGRES     the URL of a superuser, with its password and no query
#   RENDERONCE_TEST_POSTGRES_CA  the authority that signed the server's certificate, which is for
#                                127.0.0.1 alone. Beside it are other-ca.crt, which signed
#                                nothing, and client.crt with client.key
#   RENDERONCE_TEST_PGBOUNCER    the port of PgBouncer, which has the same databases
#
# The server lets the role `tls_only` in only with TLS, `plain_only` only without, and
# `certified` only with client.crt. PgBouncer has three sessions for each database and user. It is
# in transaction mode, but for the superusers `by_session` and `by_statement`.
set -euo pipefail

if [ $# -eq 0 ]; then
    echo "usage: $0 COMMAND..." >&2
    exit 2
fi
bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
if [ ! -x "$bin/initdb" ]; then
    echo "$0: PostgreSQL is not installed: apt-get install postgresql" >&2
    exit 1
fi
if ! pgbouncer=$(PATH=$PATH:/usr/sbin command -v pgbouncer); then
    echo "$0: PgBouncer is not installed: apt-get install pgbouncer" >&2
    exit 1
fi

dir=$(mktemp -d /tmp/renderonce-postgres.XXXXXX)

# PostgreSQL refuses to run as root.
as_server() {
    if [ "$(id -u)" -eq 0 ]; then
        (cd "$dir" && runuser -u postgres -- "$@")
    else
        "$@"
    fi
}

stop() {
    if [ -f "$dir/pgbouncer.pid" ]; then
        kill "$(cat "$dir/pgbouncer.pid")" || true
    fi
    if [ -f "$dir/data/postmaster.pid" ]; then
        as_server "$bin/pg_ctl" stop --pgdata "$dir/data" --mode immediate --silent || true
    fi
    rm -rf "$dir"
}
trap stop EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { echo "$output" >&2; return 1; }
}

# certificate FILE NAME [OPTION...]
certificate() {
    quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -out "$dir/$1.crt" -keyout "$dir/$1.key" -subj "/CN=$2" "${@:3}"
}
signed=(-CA "$dir/ca.crt" -CAkey "$dir/ca.key" -addext basicConstraints=CA:FALSE)
certificate ca "Test authority"
certificate other-ca "Another authority"
certificate server server "${signed[@]}" -addext subjectAltName=IP:127.0.0.1
certificate client certified "${signed[@]}"

password=$(openssl rand -hex 16)
echo "$password" >"$dir/password"
if [ "$(id -u)" -eq 0 ]; then
    chown -R postgres "$dir"
fi
quietly as_server "$bin/initdb" --pgdata "$dir/data" --username postgres --pwfile "$dir/password" \
    --auth scram-sha-256 --encoding UTF8 --no-locale --no-sync

cat >>"$dir/data/postgresql.conf" <<EOF
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
ssl = on
ssl_cert_file = '$dir/server.crt'
ssl_key_file = '$dir/server.key'
ssl_ca_file = '$dir/ca.crt'
EOF
cat >"$dir/data/pg_hba.conf" <<EOF
hostnossl all tls_only   127.0.0.1/32 reject
hostssl   all plain_only 127.0.0.1/32 reject
hostssl   all certified  127.0.0.1/32 cert
host      all all        127.0.0.1/32 scram-sha-256
EOF

start_server() {
    as_server "$bin/pg_ctl" start --pgdata "$dir/data" --options "-p $1" \
        --log "$dir/log" --wait --silent 2>/dev/null
}

start_pooler() {
    cat >"$dir/pgbouncer.ini" <<EOF
[databases]
* = host=127.0.0.1 port=$server_port
[users]
by_session = pool_mode=session
by_statement = pool_mode=statement
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $1
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $dir/users
pool_mode = transaction
default_pool_size = 3
logfile = $dir/log
pidfile = $dir/pgbouncer.pid
EOF
    # It goes to the background before it binds its port, and writes its pid afterwards.
    as_server "$pgbouncer" --daemon --quiet "$dir/pgbouncer.ini"
    for _ in $(seq 100); do
        [ ! -s "$dir/pgbouncer.pid" ] || return 0
        sleep 0.1
    done
    return 1
}

# Prints the port that a function has started on. Only binding a port shows that it is free.
on_a_free_port() {
    local port
    for _ in $(seq 10); do
        port=$((20000 + RANDOM % 10000))
        if "$1" "$port" >&2; then
            echo "$port"
            return
        fi
    done
    cat "$dir/log" >&2
    return 1
}

server_port=$(on_a_free_port start_server)
export RENDERONCE_TEST_POSTGRES="postgres://postgres:$password@127.0.0.1:$server_port/postgres"
export RENDERONCE_TEST_POSTGRES_CA="$dir/ca.crt"

for user in postgres by_session by_statement; do
    echo "\"$user\" \"$password\"" >>"$dir/users"
    [ $user = postgres ] || quietly "$bin/psql" "$RENDERONCE_TEST_POSTGRES" \
        --command "CREATE ROLE $user SUPERUSER LOGIN PASSWORD '$password'"
done
RENDERONCE_TEST_PGBOUNCER=$(on_a_free_port start_pooler)
export RENDERONCE_TEST_PGBOUNCER

"$@"
