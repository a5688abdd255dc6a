#!/usr/bin/env bash
# Makes BUILD/systoll_VERSION_ARCH.deb. It installs the service, and does not enable it.
# usage: [MAINTAINER='Name <address>'] deb.sh BUILD
set -euo pipefail
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
"$(dirname "$0")/install.sh" "$build/systoll" "$work/root" /usr

cd "$work"
strip root/usr/bin/systoll
mkdir debian root/DEBIAN
touch debian/control
libraries=$(dpkg-shlibdeps -O root/usr/bin/systoll)
version=$("$build/systoll" --version)
cat >root/DEBIAN/control <<END
Package: systoll
Version: ${version#* }
Architecture: $(dpkg --print-architecture)
Maintainer: ${MAINTAINER:-The systoll project}
Installed-Size: $(du -sk root/usr | cut -f1)
Depends: ${libraries#*=}
Section: admin
Priority: optional
Description: show what programs pay to cross into the kernel
 An eBPF tracer of syscall entry, mitigations, hypercalls and page-cache churn,
 with a live view, recordings, comparisons and Prometheus metrics.
END
dpkg-deb --root-owner-group --build root "$build"
