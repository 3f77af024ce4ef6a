#!/usr/bin/env bash
# Installs egosense as a user would, in a clean environment outside the checkout, and uses it.
#
#   scripts/check_install.sh wheel    from a built wheel, with an empty cache
#   scripts/check_install.sh git      from a git+file:// URL of the last commit
#   scripts/check_install.sh device   `make device`, with a bundle from `build --out` and no torch
#
# PYTHON chooses the interpreter.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export EGOSENSE_HOME=$scratch/home
bin=$scratch/venv/bin

# Building writes into the source, so it gets a copy.
copy_source() {
    mkdir source
    git -C "$checkout" ls-files -z | tar -C "$checkout" --null -T - -cf - | tar -C source -xf -
}

full_install() {
    "$python" -m venv venv
    "$bin/pip" install -q --no-compile -c "$checkout/constraints.txt" torch "$1"
}

case ${1:-} in
wheel)
    copy_source
    "$python" -m pip wheel -q --no-deps -w dist ./source
    full_install dist/*.whl
    rm -r source
    export EGOSENSE_CACHE=$scratch/cache
    ;;
git)
    full_install "git+file://$checkout"
    ;;
device)
    "$checkout/.venv/bin/egosense" build --out bundle
    copy_source
    make -C source device PYTHON="$python" VENV="$scratch/venv" > make.log
    if ls venv/lib/*/site-packages | grep -qx torch; then
        echo "make device installed torch" >&2
        exit 1
    fi
    mkdir -p home
    echo "bundle = '$scratch/bundle'" > home/settings.toml
    export EGOSENSE_CACHE=$scratch/cache
    ;;
*)
    echo "usage: $0 wheel|git|device" >&2
    exit 2
    ;;
esac

# As in the folder that holds a clone.
mkdir egosense
"$bin/python" -c "from egosense import subscribe"
"$bin/python" -c "import skimage; skimage.io.imsave('cat.png', skimage.data.chelsea())"
"$bin/egosense" replay cat.png --activities "stroking a cat,welding" --json > replay.jsonl
grep -q '"scores": *{"stroking a cat"' replay.jsonl
"$bin/egosense" demo --json > demo.jsonl
grep -q '"type": *"start"' demo.jsonl
"$bin/egosense" doctor --camera none --mic none
echo "The $1 install works with $("$bin/python" --version)."
