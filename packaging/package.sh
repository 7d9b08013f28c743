#!/usr/bin/env bash
# package.sh tarball FOLDER: packs the files that git tracks, as they are in the working tree.
# package.sh deb FOLDER: builds a .deb from that tarball alone, which shows that it is complete.
set -euo pipefail
umask 022

out=$(realpath -m "$2")
cd "$(dirname "$0")/.."
version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
name=agentbox-$version

make_tarball() {
	local time=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
	mkdir -p "$out"
	git ls-files -z | tar --create --null --no-recursion --files-from - \
		--transform "s,^,$name/,S" --mtime "@$time" --owner 0 --group 0 --numeric-owner \
		--mode u=rwX,go=rX | gzip -9n >"$out/$name.tar.gz"
}

write_changelog() {
	cat <<-END
		agentbox ($version) unstable; urgency=medium

		  * Version $version. The history is in git.

		 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -Rur meson.build)
	END
}

write_copyright() {
	cat <<-END
		Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/

		Files: *
		Copyright: $(sed -n 's/^Copyright (c) //p' LICENSE)
		License: Expat
	END
	sed -n '/^Permission/,$ { s/^$/./; s/^/ /; p }' LICENSE
}

make_deb() {
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	tar -xf "$out/$name.tar.gz" -C "$work"
	cd "$work/$name"
	cp -a packaging/debian .
	write_changelog >debian/changelog
	write_copyright >debian/copyright
	DEB_BUILD_OPTIONS="noautodbgsym ${DEB_BUILD_OPTIONS:-}" dpkg-buildpackage -b --no-sign
	mv ../*.deb "$out"
}

"make_$1"
