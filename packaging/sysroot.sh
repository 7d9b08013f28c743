#!/usr/bin/env bash
# sysroot.sh ARCHITECTURE FOLDER PACKAGE...
# Unpacks another architecture's packages, and all that they need, from apt's own sources. apt gets
# a state of its own for that, so this needs no root and changes nothing on the machine.
set -euo pipefail

architecture=$1
root=$(realpath -m "$2")
work=$root.part
shift 2

rm -rf "$work"
mkdir -p "$work"/{lists/partial,archives/partial,root}
touch "$work/status"
# The machine's hooks are about its own lists and caches.
printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$work/apt.conf"
apt=(apt-get -qq -c "$work/apt.conf"
	-o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
	-o "Dir::State=$work" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
	-o Debug::NoLocking=true)
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends "$@"
for package in "$work"/archives/*.deb; do
	dpkg-deb --extract "$package" "$work/root"
done

# An absolute link would lead to this machine's own files.
find "$work/root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
	ln -sfnr "$work/root$(readlink "$link")" "$link"
done
# Packages that put all under /usr leave this link to the installer.
[ -e "$work/root/lib" ] || ln -s usr/lib "$work/root/lib"
mv -T "$work/root" "$root"
rm -rf "$work"
