# Debian's kernels for scripts/vm: downloaded and unpacked into a cache, never installed.
# shellcheck shell=bash

declare -A kernel_packages=([6.1]=linux-image-cloud-amd64 [6.12]=linux-image-6.12-cloud-amd64)

# The series' package only depends on the one that holds the current image.
download_kernel() {
    local image
    image=$(apt-cache depends "${kernel_packages[$1]}" | awk '/Depends: linux-image/ { print $2 }')
    [[ -n $image ]] && apt_download "$image"
}

unpack_kernel() {
    download_kernel "$1" 2>/dev/null || { apt_get update || true; download_kernel "$1"; }
    unpack_downloads
    [[ -d lib/modules ]] || ln -s usr/lib lib
    depmod -b . "$(ls lib/modules)"
}

# Prints the directory that holds boot/ and lib/modules/ for a series.
fetch_kernel() {
    cached "linux-$1" unpack_kernel "$1"
}

# Copies what the guest needs to reach the host's files, numbered in loading order.
copy_boot_modules() {
    local kernel=$1 destination=$2 module number=10
    mkdir -p "$destination"
    while read -r module; do
        xz -dcf "$module" >"$destination/$number.ko"
        number=$((number + 1))
    done < <(modprobe -C /dev/null -d "$kernel" -S "$(ls "$kernel/lib/modules")" --show-depends \
        -a virtio_pci virtio_console virtiofs overlay | awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
}
