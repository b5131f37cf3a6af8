#!/usr/bin/env bash
# Installs the command as a stranger would, outside the checkout and in two ways: from git, and
# from the crates that `cargo package` builds. Each must take a CSV from `init` to rendered
# files. Then builds the two library examples as programs of their own.
#
# It checks the last commit. Its arguments go to `cargo install`: `--debug` is quicker.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$checkout/target}")/install
export CARGO_TARGET_DIR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset SUME_API_KEY RENDERONCE_LEDGER
export SUME_API_BASE_URL=http://127.0.0.1:9

# expect TEXT COMMAND...: the command succeeds, and prints the text.
expect() {
    local output
    if ! output=$("${@:2}" 2>&1) || [[ $output != *"$1"* ]]; then
        printf '%s\n\nexpected success and "%s" from: %s\n' "$output" "$1" "${*:2}" >&2
        return 1
    fi
}

# try ROOT: uses the command that was installed there.
try() (
    renderonce=$scratch/$1/bin/renderonce
    mkdir "$1/shop" && cd "$1/shop"
    printf 'SKU;Title;Price\r\nA-1;Oak tray;19,90\r\nA-2;Café mug;7,50\r\n' >"my products.csv"
    expect renderonce.toml "$renderonce" init "my products.csv"
    expect '"renders":2' "$renderonce" plan --json
    expect '"done":2' "$renderonce" run --sandbox --json
    expect A-2 ls out/sandbox/media
    expect '"renders":0' "$renderonce" plan --sandbox --json
    echo "ok: the install $1"
)

git clone --quiet "$checkout" repository
cargo install --quiet --locked --git "file://$scratch/repository" renderonce --root from-git "$@"
try from-git

rm -rf "$CARGO_TARGET_DIR/package"
cargo package --quiet --workspace --exclude renderonce-python --locked --no-verify --manifest-path repository/Cargo.toml
rm -rf repository
mkdir crates .cargo
# The packaged crates name each other by version alone, as they would in a registry.
echo '[patch.crates-io]' >.cargo/config.toml
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    name=$(basename "${crate%-*}")
    mkdir "crates/$name"
    tar --extract --touch --file "$crate" --directory "crates/$name" --strip-components 1
    expect 'MIT License' cat "crates/$name/LICENSE"
    [ "$name" = renderonce ] || echo "$name.path = \"crates/$name\"" >>.cargo/config.toml
done
cargo install --quiet --locked --path crates/renderonce --root from-crates "$@"
try from-crates

# program NAME SOURCE DEPENDENCY...
program() {
    mkdir -p "$1/src"
    cp "$2" "$1/src/main.rs"
    cp crates/renderonce/Cargo.lock "$1"
    printf '[package]\nname = "%s"\nedition = "2024"\n[profile.dev]\ndebug = false\n' "$1" >"$1/Cargo.toml"
    printf '%s\n' '[dependencies]' "${@:3}" >>"$1/Cargo.toml"
    cargo build --quiet --manifest-path "$1/Cargo.toml"
}
program keys-alone crates/renderonce-keys/examples/recipe.rs 'renderonce-keys = "*"' 'serde_json = "1"'
expect bf26- "$CARGO_TARGET_DIR/debug/keys-alone"
program engine-alone crates/renderonce-engine/examples/campaign.rs \
    'renderonce-engine = "*"' 'renderonce-sandbox = "*"'
rm -r from-crates/shop/{.renderonce,out}
expect '2 of 2 rows are done' "$CARGO_TARGET_DIR/debug/engine-alone" from-crates/shop
echo "ok: the libraries"
