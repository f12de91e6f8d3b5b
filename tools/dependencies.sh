# shellcheck shell=bash
# What jitprof needs on Debian 12, and how to get the part that is missing. Sourced by the tools.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${JITPROF_CACHE:-$root/.cache}
PATH=$PATH:/usr/sbin:/sbin
architecture=$(uname -m)
declare -A qemu_packages=([aarch64]=qemu-system-arm [x86_64]=qemu-system-x86)

# list_libraries DEBIAN_ARCHITECTURE: those that the package is built with.
list_libraries() {
    echo libc6-dev
    sed -nE "s/^ (\S+-dev)( \[$1\])?,$/\1/p" "$root/debian/control"
}

# An entry is a Debian package, or COMMAND:PACKAGE where any provider of the command will do.
# shellcheck disable=SC2034
{
    mapfile -t build_packages < <(list_libraries "$(dpkg --print-architecture)")
    build_packages+=(
        bpftool:bpftool clang gcc help2man meson ninja-build pkg-config:pkgconf protobuf-c-compiler
    )
    demo_packages=(node:nodejs)
    lint_packages=(
        ca-certificates clang-format clang-tidy esbuild git lua-check mypy node:nodejs npm:npm
        python3-pip shellcheck
    )
    test_packages=(
        binutils bsdutils check debootstrap e2fsprogs g++ gdb libclang-rt-dev libssl3 linux-perf lld
        go:golang-go libjavascriptcoregtk-4.0-bin lua5.1 luajit rustc:rustc
        mount openjdk-17-jdk-headless procps python3-pytest python3-pytest-xdist "${qemu_packages[$architecture]}"
        bash-completion build-essential chromium:chromium debhelper fonts-dejavu-core lintian man-db tmux zsh
        dwz libc6-dbg libgc-dev llvm sudo systemd-container tmux util-linux xz-utils
        golang-1.19-go openssl python3-jsonschema
    )
}
# The runtimes that Debian lacks, as FOLDER:SPEC.
conda_runtimes=(
    node18:nodejs=18 node20:nodejs=20 node22:nodejs=22 node24:nodejs=24 node26:nodejs=26
    jdk21:openjdk=21 jdk25:openjdk=25
    python3.12:python=3.12 python3.13:python=3.13 python3.14:python=3.14
    python3.15:python=3.15 'python3.14t:python=3.14.*=*_cp314t'
    # The SDK is for its compiler, and its own runtime is one that --enable-maps has to refuse.
    dotnet:dotnet=10.0.100
    dotnet8:dotnet-runtime=8 dotnet9:dotnet-runtime=9 dotnet10:dotnet-runtime=10.0.12
    bun:bun=1.3 dart:dart-sdk=3.12 deno:deno=2.8 erlang:erlang=29 julia:julia=1.12 mono:mono=6.12
    luajit:luajit=2.1 php:php=8.5 ruby:ruby=4.0
)
npm_packages=(@eslint/js@9.9.1 @types/node@20.9.5 eslint@9.9.1 globals@15.9.0 typescript@5.6.3)
# shellcheck disable=SC2034
speedscope=speedscope@1.25.0
# shellcheck disable=SC2034
pypi_packages=(networkx==3.4.2 py-spy==0.4.4 pytest==8.4.2)
async_profiler=tools.profiler:async-profiler:4.5
# shellcheck disable=SC2034
ruff_package=ruff==0.16.9

say() {
    echo "${0##*/}: $*" >&2
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    echo "$output" >&2
    return 1
}

# build_in DIRECTORY [MESON_OPTION...]
build_in() {
    [[ -f $1/build.ninja ]] || meson setup "${@:2}" "$1" "$root" || return
    ninja -C "$1"
}

# install_packages ENTRY...
install_packages() {
    local entry missing=()
    for entry; do
        if [[ $entry == *:* ]]; then
            command -v "${entry%:*}" >/dev/null || missing+=("${entry#*:}")
        elif [[ $(dpkg-query -W -f '${db:Status-Status}' "$entry" 2>/dev/null) != installed ]]; then
            missing+=("$entry")
        fi
    done
    ((${#missing[@]})) || return 0

    say "installing ${missing[*]}"
    # One unreachable source must not stop us when Debian's own lists did arrive.
    as_root apt-get -qq update >&2 || say "going on with the package lists at hand"
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends "${missing[@]}"
}

# cached NAME PINS COMMAND...: has COMMAND fill $cache/NAME, unless it already did for these PINS.
cached() {
    local dir=$cache/$1 pins=$2
    shift 2
    [[ -f $dir/.pins && $(<"$dir/.pins") == "$pins" ]] && return
    say "installing $pins"
    rm -rf "$dir"
    mkdir -p "$cache"
    "$@" >&2 && echo "$pins" >"$dir/.pins"
}

# install_npm FOLDER PACKAGE...
install_npm() {
    cached "$1" "${*:2}" npm install --prefix "$cache/$1" --loglevel error \
        --no-audit --no-fund --ignore-scripts "${@:2}"
}

install_npm_packages() {
    install_npm npm "${npm_packages[@]}"
}

# install_pypi FOLDER PACKAGE...
install_pypi() {
    cached "$1" "${*:2}" /usr/bin/python3 -m pip install --quiet --root-user-action ignore \
        --target "$cache/$1" "${@:2}"
}

install_conda_runtimes() {
    local entry
    for entry in "${conda_runtimes[@]}"; do
        # The tests of the others are for x86-64.
        [[ $architecture == x86_64 || $entry == node* || $entry == python* ]] || continue
        cached "${entry%%:*}" "${entry#*:}" micromamba create --quiet --yes \
            --root-prefix "$cache/mamba" --prefix "$cache/${entry%%:*}" \
            --override-channels --channel conda-forge "${entry#*:}" || return
    done
}

install_async_profiler() {
    install_packages mvn:maven &&
        cached async-profiler "$async_profiler" quietly mvn --quiet dependency:copy \
            -Dartifact="$async_profiler" -Dmdep.stripVersion -Dmaven.repo.local="$cache/maven" \
            -DoutputDirectory="$cache/async-profiler/bin"
}
