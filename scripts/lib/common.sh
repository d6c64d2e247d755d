# Sourced by every script.
# shellcheck shell=bash
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
OSH_BUILD_DIR=$(realpath -m "${OSH_BUILD_DIR:-$top/build}")
export OSH_BUILD_DIR OSH_CACHE_DIR=${OSH_CACHE_DIR:-/var/cache/osh}
# bpftool, ip and modprobe are in sbin, which Debian leaves out of a user's PATH.
export PATH=$PATH:/usr/sbin:/sbin

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit "${failure_status:-1}"
}

# Prints the comment at the top of the script.
usage() {
    sed -n '2,/^[^#]/{/^# shellcheck/d;s/^# \?//p}' "$0"
}

# Call with the script's arguments. sudo would otherwise drop the OSH_ variables.
become_root() {
    ((EUID == 0)) && return
    command -v sudo >/dev/null || die "run this as root"
    local names=("${!OSH_@}")
    local IFS=,
    exec sudo --preserve-env="${names[*]}" "$0" "$@"
}

# Under sudo, writes to the build directory as the caller, who could not otherwise remove it.
as_builder() {
    local existing=$OSH_BUILD_DIR
    while [[ ! -e $existing ]]; do
        existing=$(dirname "$existing")
    done
    if ((EUID == 0)) && [[ $(stat -c %u "$existing") == "${SUDO_UID:-}" ]]; then
        setpriv --reuid "$SUDO_UID" --regid "${SUDO_GID:-$SUDO_UID}" --init-groups "$@"
    else
        "$@"
    fi
}

in_guest() {
    [[ -n ${OSH_GUEST_KERNEL:-} ]]
}

apt_get() {
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" </dev/null >&2
}

apt_download() {
    apt_get -o APT::Sandbox::User=root download "$@"
}

unpack_downloads() {
    for package in ./*.deb; do
        dpkg-deb -x "$package" .
        rm "$package"
    done
}

# Prints the cache's directory NAME, which COMMAND... fills, as its current directory, the first time.
cached() (
    set -e
    local name=$1
    shift
    mkdir -p "$OSH_CACHE_DIR"
    cd "$OSH_CACHE_DIR"
    if [[ ! -d $name ]]; then
        exec 9>"$name.lock"
        flock 9
    fi
    if [[ ! -d $name ]]; then
        say "downloading $name"
        rm -rf "$name.partial"
        mkdir "$name.partial"
        cd "$name.partial"
        "$@"
        cd ..
        mv "$name.partial" "$name"
    fi
    echo "$PWD/$name"
)

# Debian's own Python, whatever comes first on PATH. As root it must leave no bytecode behind.
exec_python() {
    PYTHONPATH=$top/selftests/system exec /usr/bin/python3 -Bsu "$@"
}
