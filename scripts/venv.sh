# Sourced by the other scripts. Defines `prepare`, which makes .venv on first use and installs
# into it again whenever pyproject.toml changes. Sets $root and $bin.
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

find_python() {
    for name in "${PYTHON:-python3}" python python3.15 python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "Brain needs Python 3.11 or newer. Install it, or name it in \$PYTHON." >&2
    return 1
}

find_bin() {
    bin=$root/.venv/bin
    [ ! -d "$root/.venv/Scripts" ] || bin=$root/.venv/Scripts
}

# prepare NAME [EXTRAS]
prepare() {
    stamp=$root/.venv/installed-$1
    find_bin
    cmp -s "$root/pyproject.toml" "$stamp" && return
    echo "Setting up $root/.venv; this happens once." >&2
    if ! "$bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv "$root/.venv" >&2
        find_bin
    fi
    (cd "$root" && "$bin/python" -m pip install --quiet --disable-pip-version-check --editable ".${2:-}" >&2)
    cp "$root/pyproject.toml" "$stamp"
    cp "$root/pyproject.toml" "$root/.venv/installed-run"
}
