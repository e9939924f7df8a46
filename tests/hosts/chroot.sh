# Bare systems in folders under $HOSTS_DIR. The other scripts here source this file.
set -eu

checkout=$(cd "$(dirname "$0")/../.." && pwd)
HOSTS_DIR=${HOSTS_DIR:-$checkout/build/hosts}

fail() {
    echo "$0: $*" >&2
    exit 1
}

# mirror_of Debian|Ubuntu: the mirror that this machine's apt uses, if any.
mirror_of() {
    apt-get indextargets --format '$(REPO_URI)' "Origin: $1" "Label: $1" | head -n 1
}
DEBIAN_MIRROR=${DEBIAN_MIRROR:-$(mirror_of Debian)}
UBUNTU_MIRROR=${UBUNTU_MIRROR:-$(mirror_of Ubuntu)}

# bootstrap SUITE FOLDER: the least system that has apt, and make.
bootstrap() {
    case $1 in
    noble) # Debian 12's debootstrap has no script of that name, and all of Ubuntu's are gutsy's.
        debootstrap --variant=minbase --include=make,ca-certificates --components=main,universe \
            "$1" "$2" "$UBUNTU_MIRROR" gutsy || return
        sed -i 'p; s/ noble / noble-updates /' "$2/etc/apt/sources.list"
        ;;
    *) debootstrap --variant=minbase --include=make,ca-certificates "$1" "$2" "$DEBIAN_MIRROR" ;;
    esac
}

# bare_root SUITE NAME: sets $root to a new copy of that system, which is bootstrapped only once.
bare_root() {
    base=$HOSTS_DIR/$1.base root=$HOSTS_DIR/$2
    if [ ! -d "$base" ]; then
        mkdir -p "$HOSTS_DIR"
        rm -rf "$base.part"
        bootstrap "$1" "$base.part" >"$base.log" 2>&1 || fail "no $1: $(tail -n 1 "$base.log")"
        mv "$base.part" "$base"
    fi
    rm -rf --one-file-system "$root"
    cp -a "$base" "$root"
    # Packages must not start their services, which would share this machine's ports.
    printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
    chmod +x "$root/usr/sbin/policy-rc.d"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
    cp /etc/hosts /etc/resolv.conf "$root/etc/"
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/outer-certificates.crt"
}

# copy_checkout FOLDER: the last commit, as a user would clone it.
copy_checkout() {
    git init --quiet --initial-branch=main "$1"
    git -C "$1" fetch --quiet "$checkout" HEAD
    git -C "$1" reset --quiet --hard FETCH_HEAD
}

# inside COMMAND...: runs it in $root. Its mounts and processes have namespaces of their own, so
# none outlasts it, however it ends.
inside() {
    unshare --mount --pid --kill-child --mount-proc="$root/proc" sh -ec '
        mount --rbind /dev "$0/dev"
        mount --rbind /sys "$0/sys"
        chroot "$0" "$@"; exit' "$root" \
        env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
        NODE_EXTRA_CA_CERTS=/etc/outer-certificates.crt \
        npm_config_registry="$(npm config get registry 2>/dev/null)" "$@"
}
