# shellcheck shell=bash
# A cross build for arm64, against Debian's packages. Those are unpacked into a folder, which is
# also what the guest boots: none is installed. Sourced after dependencies.sh.
# shellcheck disable=SC2154

arm64_root=$cache/arm64/root
arm64_tools=(aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu qemu-system-arm)
mapfile -t arm64_packages < <(list_libraries arm64)
arm64_packages+=(busybox check libgc-dev linux-image-cloud-arm64 nodejs python3-minimal)

# This machine's sources and settings, with lists and a status of its own.
arm64_apt() {
    local state=$cache/arm64/apt
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$state" \
        -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null "$@"
}

unpack_arm64() {
    local package link
    mkdir -p "$arm64_root" "$cache/arm64/apt"
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb $(REPO_URI) bookworm main' 'Label: Debian' 'Codename: bookworm' |
        sed -n 1p >"$cache/arm64/apt/sources.list"
    quietly arm64_apt update &&
        quietly arm64_apt install --download-only --no-install-recommends "${arm64_packages[@]}" ||
        return
    for package in "$cache"/arm64/apt/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" |
            tar -x -C "$arm64_root" --exclude={./lib/modules,./usr/share/{doc,locale,man}} || return
    done
    # The linker would follow these into this machine's own /lib.
    find "$arm64_root/usr/lib" -lname '/*' | while read -r link; do
        ln -sfnr "$arm64_root$(readlink "$link")" "$link"
    done
    rm -rf "$cache/arm64/apt"
    write_cross_file >"$cache/arm64/cross.ini"
}

# Everything signs its return addresses, which Debian 12's own binaries do not.
write_cross_file() {
    cat <<END
[binaries]
c = [$(! command -v ccache >/dev/null || echo "'ccache', ")'aarch64-linux-gnu-gcc', '--sysroot=$arm64_root', '-mbranch-protection=standard']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '$arm64_root'
pkg_config_libdir = ['$arm64_root/usr/lib/aarch64-linux-gnu/pkgconfig', '$arm64_root/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
}

# build_for_arm64 DIRECTORY
build_for_arm64() {
    install_packages "${arm64_tools[@]}" &&
        cached arm64 "${arm64_packages[*]}" unpack_arm64 &&
        quietly build_in "$1" --cross-file "$cache/arm64/cross.ini" -Dtests=true -Dwerror=true \
            -Ddebug=false -Doptimization=1
}
