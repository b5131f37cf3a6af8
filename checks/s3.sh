#!/usr/bin/env bash
# Runs a command beside a throw-away S3 server on loopback:
#
#   checks/s3.sh cargo test --workspace --test cli s3 -- --ignored
#
# It needs curl and SeaweedFS's `weed` on the path, and gives the command:
#
#   RENDERONCE_TEST_S3  the endpoint. Its bucket `media` can be read by anyone, and written with
#                       the access key `test` and the secret `test-secret`
set -euo pipefail

if [ $# -eq 0 ]; then
    echo "usage: $0 COMMAND..." >&2
    exit 2
fi
if ! command -v weed >/dev/null; then
    echo "$0: SeaweedFS is not installed: micromamba install -c conda-forge seaweedfs" >&2
    exit 1
fi

dir=$(mktemp -d /tmp/renderonce-s3.XXXXXX)
server=
stop() {
    if [ -n "$server" ]; then
        kill -KILL "$server" 2>/dev/null || true
        wait "$server" 2>/dev/null || true
    fi
    rm -rf "$dir"
}
trap stop EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

cat >"$dir/s3.json" <<EOF
{"identities": [
  {"name": "anonymous", "actions": ["Read"]},
  {"name": "test", "actions": ["Admin", "Read", "Write", "List"],
   "credentials": [{"accessKey": "test", "secretKey": "test-secret"}]}
]}
EOF

# Eight in a row that nothing listens on, below those that the system hands out.
port=$(python3 - <<'EOF'
import contextlib, random, socket
while True:
    first = random.randrange(10000, 20000)
    with contextlib.suppress(OSError), contextlib.ExitStack() as held:
        for port in range(first, first + 8):
            held.enter_context(socket.create_server(("127.0.0.1", port)))
        break
print(first)
EOF
)
ports=()
for part in s3 master volume filer; do
    next=$((port + ${#ports[@]}))
    ports+=("-$part.port=$next" "-$part.port.grpc=$((next + 1))")
done
weed -logdir="$dir" server -dir="$dir" -ip=127.0.0.1 -ip.bind=127.0.0.1 "${ports[@]}" \
    -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=256 -volume.max=64 \
    -volume.minFreeSpace=100MiB -filer.localSocket="$dir/filer.sock" \
    -s3 -s3.config="$dir/s3.json" -s3.localSocket="$dir/s3.sock" -s3.port.iceberg=0 \
    >"$dir/log" 2>&1 &
server=$!

export RENDERONCE_TEST_S3=http://127.0.0.1:$port
put() {
    curl --silent --fail --noproxy '*' --max-time 20 --output /dev/null --request PUT \
        --aws-sigv4 aws:amz:us-east-1:s3 --user test:test-secret \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "${@:2}" "$RENDERONCE_TEST_S3/$1"
}
# It is ready once it can store a file, which is some time after it listens.
until put media/ready --data-binary @"$dir/s3.json"; do
    if [ "$SECONDS" -gt 120 ] || ! kill -0 "$server" 2>/dev/null; then
        cat "$dir/log" >&2
        exit 1
    fi
    put media || sleep 0.3
done
"$@"
