# Sourced by the other scripts. Each need_* function fetches one missing tool into .tools and exports
# the variable that names it; set that variable beforehand to use your own. Nothing is installed
# system-wide, except a C compiler and Python where there is none, and no tor service ever starts.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/.tools
onnxruntime_version=1.28.0

say() { printf '==> %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

install_packages() {
    local as_root=()
    if [ "$(id -u)" != 0 ]; then
        has sudo || fail "missing packages; as root, run: apt-get install $*"
        as_root=(sudo)
    fi
    say "Installing $*"
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

need_compiler() {
    has cargo || fail "cargo is not on PATH; install Rust 1.95 or later"
    has cc || install_packages gcc libc6-dev
}

need_python() {
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv ca-certificates
}

# apt with lists of its own: it needs no root, and the system's lists may be stale or absent.
private_apt() {
    mkdir -p "$tools"/apt/{lists,archives}/partial
    apt-get -qq -o Dir::State::Lists="$tools/apt/lists" -o Dir::Cache="$tools/apt" -o Debug::NoLocking=1 \
        -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::Parts="$tools/apt/conf" "$@"
}

# unpack_debian PACKAGE PROGRAM...: leaves a launcher for each program in .tools/bin.
unpack_debian() {
    local package=$1 program deb
    shift
    has apt-get || fail "without apt, install $package yourself and name it: see docs/testing.md"
    say "Unpacking Debian's $package into .tools"
    # The system's proxy and mirror settings count, but not its hooks, which need root.
    mkdir -p "$tools"/{apt/conf,debian,bin}
    apt-config dump | grep '^Acquire::.*\(Proxy\|CaInfo\)' >"$tools/apt/conf/acquire.conf" || true
    private_apt update || say "Some package lists could not be fetched; trying with the rest"
    private_apt install --download-only --no-install-recommends -y --reinstall "$package" >&2
    for deb in "$tools"/apt/archives/*.deb; do dpkg -x "$deb" "$tools/debian"; done
    rm -r "$tools/apt"
    for program; do
        cat >"$tools/bin/$program" <<'LAUNCHER'
#!/bin/sh
unpacked=$(dirname "$(readlink -f "$0")")/../debian
for folder in "$unpacked"/usr/lib/*-linux-* "$unpacked"/lib/*-linux-*; do
    export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$unpacked/usr/bin/$(basename "$0")" "$@"
LAUNCHER
        chmod +x "$tools/bin/$program"
    done
}

need_tor() {
    if [ -z "${SAD_PT_TOR:-}" ]; then
        SAD_PT_TOR=$tools/bin/tor
        [ -x "$SAD_PT_TOR" ] || unpack_debian tor tor-gencert tor
    fi
    export SAD_PT_TOR
}

need_onnxruntime() {
    if [ -z "${SAD_PT_ONNXRUNTIME:-}" ]; then
        local folder=$tools/onnxruntime-$onnxruntime_version
        SAD_PT_ONNXRUNTIME=$folder/onnxruntime/capi/libonnxruntime.so.$onnxruntime_version
        if [ ! -f "$SAD_PT_ONNXRUNTIME" ]; then
            need_python
            say "Fetching ONNX Runtime $onnxruntime_version from Microsoft's wheel"
            rm -rf "$tools/pip" "$folder"
            python3 -m venv "$tools/pip"
            "$tools/pip/bin/pip" install -q --no-deps --no-compile --only-binary :all: --target "$folder" \
                "onnxruntime==$onnxruntime_version"
            rm -r "$tools/pip"
        fi
    fi
    export SAD_PT_ONNXRUNTIME
}

need_lab() {
    need_compiler
    if [ -z "${SAD_PT_VENV:-}" ]; then
        SAD_PT_VENV=$root/lab/.venv
        # The copy of the lock file marks an installation that finished.
        if ! cmp -s "$root/lab/requirements.lock" "$SAD_PT_VENV/requirements.lock"; then
            need_python
            say "Installing the lab's Python packages into lab/.venv"
            python3 -m venv "$SAD_PT_VENV"
            "$SAD_PT_VENV/bin/pip" install -q --no-compile -r "$root/lab/requirements.lock"
            # With the locked maturin, which pip would otherwise fetch anew.
            PATH=$SAD_PT_VENV/bin:$PATH "$SAD_PT_VENV/bin/pip" install -q --no-deps --no-build-isolation -e "$root/lab"
            cp "$root/lab/requirements.lock" "$SAD_PT_VENV/"
        fi
    fi
    # Into lab/src, optimised, and quick if no Rust has changed. It installs nothing in the environment.
    say "Building the simulator for the lab"
    (cd "$root/lab" && VIRTUAL_ENV=$SAD_PT_VENV "$SAD_PT_VENV/bin/maturin" develop -q --skip-install >&2)
    export SAD_PT_VENV PYTHONPATH=$root/lab/src
}

# Runs a command where only loopback exists, if this machine lets us make such a namespace.
offline() {
    local unshare=(unshare --net)
    [ "$(id -u)" = 0 ] || unshare+=(--map-current-user --keep-caps)
    if "${unshare[@]}" sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up' 2>/dev/null; then
        # Capabilities are for raising lo alone: with them, file permissions would not bind the tests.
        local drop=()
        [ "$(id -u)" = 0 ] || drop=(setpriv --inh-caps=-all --ambient-caps=-all)
        "${unshare[@]}" sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' sh "${drop[@]}" "$@"
    else
        say "No network namespace (it needs unshare and ip); the private network still keeps to 127.0.0.1"
        "$@"
    fi
}
