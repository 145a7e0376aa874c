# shellcheck shell=bash
# What all scripts share. Sourcing this enters the project's top folder.

set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# Fetched tools live outside the clone. Root's home is closed to the users that tests act as.
if ((EUID == 0)); then
    cache=${SLURM_STATUS_CACHE:-/var/cache/slurm-status}
else
    cache=${SLURM_STATUS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/slurm-status}
fi
PATH=$cache/venv/bin:$cache/bin:$PATH:/usr/sbin:/sbin

say() { printf '\n== %s\n' "$*"; }

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

# usage STATUS: prints the comment at the top of the calling script, and exits.
usage() {
    sed -n '2,/^$/s/^# \?//p' "scripts/${0##*/}" >&$(($1 == 0 ? 1 : 2))
    exit "$1"
}

# configure DIR [CMAKE_OPTION...]
configure() {
    local options=("${@:2}")
    if [[ ! -e $1/CMakeCache.txt ]]; then
        options+=(-G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
        ! have ccache || options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
    fi
    cmake -B "$1" --log-level=WARNING "${options[@]}"
}

# build DIR [CMAKE_OPTION...]: prints the compiler's output only if it fails.
build() {
    configure "$@"
    cmake --build "$1" --parallel "$(nproc)" >"$1/build.log" 2>&1 || {
        grep -v '^\[[0-9]*/[0-9]*\]' "$1/build.log" >&2
        die "the build in $1 failed"
    }
}

# run_all FUNCTION NAME...: calls FUNCTION with each NAME, also after a failure, and sums up.
run_all() {
    local name status started summary='' result=0
    for name in "${@:2}"; do
        say "$name"
        started=$SECONDS
        # In a condition, bash would ignore every failure inside the function but the last.
        set +e
        (
            set -e
            "$1" "$name"
        )
        status=$?
        set -e
        if ((status == 0)); then status=passed; else status=FAILED result=1; fi
        summary+=$(printf '\n%-8s %s in %d s' "$name" "$status" $((SECONDS - started)))
    done
    (($# == 2)) || echo "$summary"
    return "$result"
}
