#!/usr/bin/env bash
# Builds the wheel and installs it as a user would: outside the checkout, in a new virtual
# environment, with no cargo on the path. Then takes a CSV all the way to a published folder, and
# runs the tests of the Python module.
#
#   checks/install.sh            builds the wheel as a release does
#   checks/install.sh --debug    packs the debug build, which is quick once that is there
#   checks/install.sh --git      has pip build the last commit from its git URL, as a debug build,
#                                and tries only the command
#   checks/install.sh FILE.whl   checks a wheel that is built already
#
# It builds with the `maturin` on the path, or else installs one.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Windows has no `python3`, and keeps a virtual environment's commands in `Scripts`.
python=python3 commands=bin
[ "${OS:-}" != Windows_NT ] || python=python commands=Scripts

build() {
    if ! command -v maturin >/dev/null; then
        "$python" -m venv "$scratch/tools"
        "$scratch/tools/$commands/pip" install --quiet maturin
        PATH=$scratch/tools/$commands:$PATH
    fi
    (cd "$checkout" && maturin build --quiet --profile "$1" --out "$scratch")
}
# pip clones the repository and fetches maturin by itself, as it does for `pip install git+URL`.
# The checkout's built dependencies are reused. A wrapper that does nothing makes cargo keep the
# clone's own crates apart, or it would later take them for a build of the checkout's edits.
build_from_git() {
    "$python" -m venv "$scratch/tools"
    CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$checkout/target}") \
        RUSTC_WORKSPACE_WRAPPER=/usr/bin/env MATURIN_PEP517_ARGS='--profile dev' \
        "$scratch/tools/$commands/pip" wheel --quiet --disable-pip-version-check --no-cache-dir \
        --wheel-dir "$scratch" "git+file://$checkout"
}
case ${1:-} in
"") build release ;;
--debug) build dev ;;
--git) build_from_git ;;
*.whl) cp "$1" "$scratch" ;;
*) echo "usage: $0 [--debug | --git | FILE.whl]" >&2 && exit 2 ;;
esac

cd "$scratch"
mkdir home shop
"$python" -m venv user
# Nothing of this shell's environment, and only the virtual environment on the path.
as_user() {
    env -i HOME="$scratch/home" PATH="$scratch/user/$commands" \
        ${SYSTEMROOT:+SYSTEMROOT="$SYSTEMROOT"} SUME_API_BASE_URL=http://127.0.0.1:9 "$@"
}
as_user pip install --quiet --no-index --disable-pip-version-check ./*.whl

# expect TEXT COMMAND...: the command succeeds, and prints the text.
expect() {
    local output
    if ! output=$(as_user "${@:2}" 2>&1) || [[ $output != *"$1"* ]]; then
        printf '%s\n\nexpected success and "%s" from: %s\n' "$output" "$1" "${*:2}" >&2
        return 1
    fi
}
expect None python -c 'import shutil; print(shutil.which("cargo"))'

cd shop
printf 'SKU;Title;Price\r\nA-1;Oak tray;19,90\r\nA-2;Café mug;7,50\r\n' >"my products.csv"
expect renderonce.toml renderonce init "my products.csv"
printf '\n[publish]\nname = "{{ sku }}"\nonly = "approved"\n' >>renderonce.toml
expect '"renders":2' renderonce plan --json
expect '"done":2' renderonce run --sandbox --json
expect '"renders":0' renderonce plan --sandbox --json
as_user renderonce approve --all --sandbox --quiet
expect '"copied":2' renderonce publish --sandbox --json
expect '"copied":0' renderonce publish --sandbox --json
for id in A-1 A-2; do
    grep -q trainedAlgorithmicMedia "out/sandbox/published/$id.png"
done
if [ "${1:-}" != --git ]; then
    cd ..
    "user/$commands/pip" install --quiet --disable-pip-version-check \
        --requirement "$checkout/python/tests/requirements.txt"
    as_user python -m mypy.stubtest renderonce._native
    "user/$commands/python" -B -m pytest --quiet -p no:cacheprovider "$checkout/python/tests"
    cd shop
fi
echo "ok: $(cd .. && echo ./*.whl)"
