#!/usr/bin/env bash
# Builds, tests and installs agentbox, and first installs the packages that each task needs.
set -euo pipefail

caller_dir=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")"
top=$PWD

# Debian's, whose packages the tests use, whatever else is on PATH.
python=/usr/bin/python3

build_packages=(gcc git libc6-dev meson ninja-build pkg-config python3 libcap-dev libevent-dev
	libfuse3-dev libjson-c-dev libnl-3-dev libseccomp-dev libssl-dev libudev-dev zlib1g-dev)
bench_packages=(bubblewrap ca-certificates curl firejail git iproute2 nginx-light openssl ripgrep
	socat squid time)
vm_packages=(apparmor crun podman
	busybox-static cpio dbus dbus-user-session dosfstools kmod picocom python3-usb qemu-system-x86 udev udisks2)
test_packages=(libcmocka-dev python3-pytest python3-jsonschema python3-pexpect python3-pyte
	bubblewrap ca-certificates curl gdb git iproute2 keyutils locales man-db openssh-client openssl
	openssh-server procps python3-serial strace tmux tzdata less vim
	busybox-static fish zsh debootstrap default-jdk-headless golang-go squid
	bind9-dnsutils microsocks
	cargo git-crypt git-lfs make pre-commit
	python3-markdown-it python3-yaml scdoc systemd)
deb_packages=(build-essential debhelper git scdoc)
cross_packages=(binutils clang gcc lld meson ninja-build pkg-config python3 qemu-user)
arm64_packages=(libc6-dev libcap-dev libevent-dev libfuse3-dev libjson-c-dev libnl-3-dev
	libseccomp-dev libssl-dev libudev-dev zlib1g-dev)
packaging_packages=("${deb_packages[@]}" "${cross_packages[@]}" lintian shellcheck)
clang_packages=(clang libclang-rt-dev llvm)
lint_packages=(libcmocka-dev clang-format clang-tidy flake8 git mypy shellcheck)

sanitizers=("-Db_sanitize=address,undefined" -Db_lundef=false -Db_lto=false -Doptimization=2)

# One runs on each core. The longest come first, so that the cores finish together.
test_parts=(sanitized checked vm packaging fuzz)

usage() {
	cat <<-END
		Usage: ./do TASK
		  build                 build build/release/agentbox
		  run [ARGUMENTS]       build, then \`agentbox run ARGUMENTS\` in the current folder
		  test [ARGUMENTS]      every test, plain and under ASan and UBSan; with arguments,
		                        only the system tests that pytest picks by them (-k terminal)
		  test-part PART        one of: ${test_parts[*]}
		  vm [ARGUMENTS]        only the tests that need a virtual machine with USB
		  stress [ARGUMENTS]    the stress tests at full size
		  fuzz [ARGUMENTS]      each fuzzer for ten minutes; --help has the options
		  coverage [ARGUMENTS]  the lines that the tests leave unrun, in build/coverage
		  lint                  formatting, warnings, clang-tidy, flake8, mypy, shellcheck
		  format                format the C and Python files
		  bench [PARTS]         the figures of docs/performance.md
		  install [PREFIX]      install under PREFIX (/usr/local)
		  package               a source tarball and a .deb, in build/package
		  cross                 build build/arm64/agentbox, on Debian for x86-64
		  test-packaging [ARGUMENTS]
		                        only the tests of those three, and of the workflow
	END
}

say() {
	echo "do: $*" >&2
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	else
		say "this needs root, so running: sudo $*"
		sudo "$@"
	fi
}

# Without apt, a missing package shows as a failure of the task itself.
need() {
	local missing=() package
	if ! command -v apt-get >/dev/null; then
		[ -e build/release/build.ninja ] && [ "$1" = gcc ] && return
		say "install your distribution's equivalents of these, if you have not: $*"
		return
	fi
	for package in "$@"; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	say "installing ${missing[*]}"
	as_root apt-get update -qq >&2
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
		"${missing[@]}" >&2
}

# Runs a step, and shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || {
		echo "$output" >&2
		return 1
	}
}

# compile FLAVOUR [MESON OPTIONS]
compile() {
	local folder=build/$1
	shift
	if [ ! -e "$folder/build.ninja" ]; then
		say "building $folder"
		quietly meson setup "$folder" "$@"
	fi
	# Several parts of the tests may ask for it at once.
	quietly flock "$folder" ninja -C "$folder"
}

task_build() {
	need "${build_packages[@]}"
	compile release
}

task_run() {
	task_build
	cd "$caller_dir"
	exec "$top/build/release/agentbox" run "$@"
}

is_debian() {
	grep -qx ID=debian /etc/os-release
}

need_test_packages() {
	local packages=("${test_packages[@]}")
	[ "$(uname -m)" != x86_64 ] || packages+=(gcc-multilib)
	command -v npm >/dev/null || packages+=(nodejs npm)
	# Ubuntu's are snaps, which cannot start inside another sandbox.
	! is_debian || packages+=(chromium firefox-esr)
	need "${build_packages[@]}" "${packages[@]}"
	# Python's own tests run in the view. Their package is named for Python's version.
	need "libpython$("$python" -c 'import sys; print(*sys.version_info[:2], sep=".")')-testsuite"
}

# install_from_npm LIST FOLDER
install_from_npm() {
	cmp -s "$1" "$2/installed.json" && return
	command -v npm >/dev/null || need nodejs npm
	say "installing what $1 lists"
	mkdir -p "$2"
	cp "$1" "$2/package.json"
	(umask 022 && quietly npm install --prefix "$2" --no-package-lock --no-audit --no-fund)
	cp "$1" "$2/installed.json"
}

# install_from_conda FOLDER PACKAGE=VERSION...
install_from_conda() {
	[ "$(cat "$1/installed" 2>/dev/null)" != "${*:2}" ] || return 0
	if ! command -v micromamba >/dev/null; then
		say "cannot install ${*:2} for the tests that use it: that needs micromamba"
		[ -z "${CI:-}" ]
		return
	fi
	say "installing ${*:2}"
	rm -rf "$1"
	(umask 022 && quietly micromamba create -y -p "$top/$1" -c conda-forge --no-deps "${@:2}")
	echo "${*:2}" >"$1/installed"
}

# Debian's gh is too old to send what today's does. pnpm changed its settings after version 10.
install_clients() {
	install_from_npm tests/system/agents.json build/agents
	install_from_conda build/gh gh=2.102.0
	install_from_conda build/managers mise=2026.4.3 uv=0.12.21 pnpm=10.33.0
	install_from_npm tests/system/pnpm.json build/pnpm
}

# A real root filesystem, from the package sources that apt uses. Only root can make one.
make_image() {
	[ ! -e build/image ] && [ "$(id -u)" = 0 ] || return 0
	local source suite
	say "making a Debian root for the tests"
	# shellcheck disable=SC2016
	read -r source suite < <(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' \
		'Created-By: Packages' | awk '$2 !~ /-/ && !seen++')
	rm -rf build/image.part
	quietly unshare --mount debootstrap --variant=minbase "$suite" build/image.part "$source"
	mv build/image.part build/image
}

prepare_tests() {
	need_test_packages
	compile checked -Dwerror=true -Dtests=true
	install_clients
	make_image
}

run_pytest() {
	local flavour=$1
	shift
	AGENTBOX_BUILD=$top/build/$flavour "$python" -B -m pytest tests/system "$@"
}

# run_suite FLAVOUR [MESON OPTIONS]
run_suite() {
	local flavour=$1 status=0 unit
	prepare_tests
	compile "$@" -Dtests=true
	# cmocka does not overwrite a report.
	rm -f "build/reports/$flavour"-*.xml
	for unit in tests/unit/test_*.c; do
		unit=$(basename "$unit" .c)
		CMOCKA_MESSAGE_OUTPUT=xml CMOCKA_XML_FILE=$top/build/reports/$flavour-$unit.xml \
			"build/$flavour/tests/$unit" || status=1
	done
	run_pytest "$flavour" -q --junitxml "build/reports/$flavour-system.xml" || status=1
	return $status
}

can_boot_vm() {
	is_debian && [ "$(uname -m)" = x86_64 ]
}

task_vm() {
	if ! can_boot_vm; then
		say "not running the USB tests: their virtual machine needs Debian on x86-64"
		[ -z "${CI:-}" ]
		return
	fi
	need_test_packages
	need "${vm_packages[@]}"
	compile checked -Dwerror=true -Dtests=true
	mkdir -p build/reports
	"$python" -B tests/vm/boot.py build/checked/agentbox build/vm build/reports/vm-system.xml "$@"
}

task_test() {
	prepare_tests
	if [ $# -gt 0 ]; then
		run_pytest checked "$@"
		return
	fi
	# Before any part runs, since apt changes /usr, and sudo may ask for a password.
	need "${clang_packages[@]}"
	! can_boot_vm || need "${vm_packages[@]}" "${packaging_packages[@]}"
	rm -rf build/reports

	local status=0
	printf '%s\n' "${test_parts[@]}" | xargs -n 1 -P "$(nproc)" ./do test-part || status=1
	"$python" -B tests/count.py build/reports/*.xml || status=1
	return $status
}

run_part() {
	case $1 in
	sanitized)
		run_suite sanitized "${sanitizers[@]}" -Dc_args=-fno-sanitize-recover=all
		;;
	checked) run_suite checked -Dwerror=true ;;
	vm) task_vm -q ;;
	packaging) task_test-packaging -q ;;
	fuzz) task_fuzz --ci --report build/reports/fuzz.xml ;;
	*)
		say "the parts are: ${test_parts[*]}"
		return 2
		;;
	esac
}

# Parts run side by side, so each one's output is shown when it is whole.
task_test-part() {
	local log=build/reports/${1:-}.log status
	mkdir -p build/reports
	say "testing the part \"${1:-}\", with its output in $log"
	# Not with `||`, which would turn off `set -e` all the way down.
	set +e
	(set -e; run_part "${1:-}") >"$log" 2>&1
	status=$?
	say "the part \"${1:-}\" has ended after $SECONDS seconds, with status $status:"
	cat "$log"
	[ $status = 0 ]
}

task_stress() {
	need_test_packages
	compile checked -Dwerror=true -Dtests=true
	AGENTBOX_STRESS=full run_pytest checked -m stress "$@"
}

task_fuzz() {
	need "${build_packages[@]}" "${clang_packages[@]}"
	CC=clang compile fuzz -Dfuzz=true "${sanitizers[@]}"
	"$python" -B tests/fuzz/run.py build/fuzz "$@"
}

task_coverage() {
	prepare_tests
	need "${clang_packages[@]}"
	"$python" -B tests/coverage.py build/coverage "$@"
}

# files PATTERN...
files() {
	git ls-files --cached --others --exclude-standard -- "$@"
}

task_lint() {
	need "${build_packages[@]}" "${lint_packages[@]}"
	compile checked -Dwerror=true -Dtests=true
	files '*.c' '*.h' | xargs clang-format --dry-run --Werror
	files '*.py' | xargs "$python" -m flake8
	files 'src/*.py' | xargs "$python" -m mypy --strict --no-error-summary --cache-dir build/mypy
	shellcheck 'do' .ci/run packaging/*.sh packaging/action/*.sh docs/examples/*.sh
	"$python" -B tests/layers.py
	# Before version 16, clang refuses the "zero" that gcc is given.
	files '*.c' | quietly xargs -P "$(nproc)" -n 8 clang-tidy --quiet -p build/checked \
		--extra-arg=-ftrivial-auto-var-init=pattern
	say "lint found nothing"
}

task_format() {
	need black clang-format git
	files '*.py' | xargs "$python" -m black --quiet --line-length 100
	files '*.c' '*.h' | xargs clang-format -i
}

task_bench() {
	need "${bench_packages[@]}"
	task_build
	install_from_npm tests/bench/peers.json build/peers
	cc -O2 -D_GNU_SOURCE -o build/release/stream tests/bench/stream.c
	PYTHONPATH=tests/system "$python" -B tests/bench/bench.py "$top/build/release" "$@"
}

task_install() {
	local prefix existing file mode run=() stage=$top/build/release/stage
	prefix=$(cd "$caller_dir" && realpath -m "${1:-/usr/local}")
	need "${build_packages[@]}" scdoc
	compile release
	if command -v scdoc >/dev/null; then
		quietly meson configure build/release -Dman=enabled
	else
		say "leaving out the man pages, which need scdoc"
	fi
	# Staged, so that root runs no build and leaves nothing of its own in build/.
	rm -rf "$stage"
	quietly ninja -C build/release
	quietly meson install -C build/release --no-rebuild --destdir "$stage"
	strip "$stage/usr/local/bin/agentbox"
	for existing in "$prefix/bin" "$prefix/share" "$prefix/share/man"; do
		while [ ! -e "$existing" ]; do existing=$(dirname "$existing"); done
		[ -w "$existing" ] || run=(as_root)
	done
	find "$stage/usr/local" -type f -printf '%m %P\n' | while read -r mode file; do
		"${run[@]}" install -D -m "$mode" "$stage/usr/local/$file" "$prefix/$file"
	done
	say "installed $prefix/bin/agentbox"
}

task_package() {
	if [ ! -e .git ]; then
		say "packaging needs a git clone, to tell which files belong; \`./do install\` does not"
		return 1
	fi
	need "${build_packages[@]}" "${deb_packages[@]}"
	rm -rf build/package
	packaging/package.sh tarball build/package
	if command -v dpkg-buildpackage >/dev/null; then
		say "building the .deb"
		quietly packaging/package.sh deb build/package
	else
		say "leaving out the .deb, which needs Debian's or Ubuntu's tools"
	fi
	say made build/package/*
}

task_cross() {
	local sysroot=$top/build/arm64-root
	need "${cross_packages[@]}"
	arm64_packages+=("libgcc-$(gcc -dumpversion)-dev")
	if [ "$(cat "$sysroot/packages" 2>/dev/null)" != "${arm64_packages[*]}" ]; then
		say "fetching the libraries for arm64"
		rm -rf "$sysroot"
		quietly packaging/sysroot.sh arm64 "$sysroot" "${arm64_packages[@]}"
		printf "[constants]\nsysroot = '%s'\n" "$sysroot" >"$sysroot/place.ini"
		echo "${arm64_packages[*]}" >"$sysroot/packages"
	fi
	compile arm64 -Dwerror=true --cross-file "$sysroot/place.ini" --cross-file packaging/arm64.ini
}

# What apt would add to the image for the .deb, since the tests reach no network.
fetch_dependencies() {
	[ -e build/image ] && [ "$(id -u)" = 0 ] || return 0
	rm -rf build/dependencies
	mkdir -p build/dependencies/partial
	quietly apt-get install -qq -y --download-only --no-install-recommends \
		-o "Dir::State::status=$top/build/image/var/lib/dpkg/status" \
		-o "Dir::Cache=$top/build/dependencies" -o Dir::Cache::archives=. "$top"/build/package/*.deb
}

fetch_actionlint() {
	! command -v actionlint >/dev/null && [ ! -e build/actionlint/bin/actionlint ] || return 0
	if command -v micromamba >/dev/null; then
		quietly micromamba create -y -p "$top/build/actionlint" -c conda-forge actionlint
	else
		say "not checking the workflow: that needs actionlint, or micromamba to install it"
		[ -z "${CI:-}" ]
	fi
}

task_test-packaging() {
	if ! can_boot_vm; then
		say "not running the packaging tests: they need Debian on x86-64"
		[ -z "${CI:-}" ]
		return
	fi
	need_test_packages
	need "${packaging_packages[@]}"
	compile checked -Dwerror=true -Dtests=true
	make_image
	fetch_actionlint
	task_package
	fetch_dependencies
	task_cross
	mkdir -p build/reports
	PYTHONPATH=tests/system "$python" -B -m pytest tests/packaging \
		--junitxml build/reports/packaging-system.xml "$@"
}

case ${1:-} in
build | run | test | vm | lint | format | bench | install) "task_$1" "${@:2}" ;;
stress | fuzz | coverage | package | cross | test-packaging | test-part) "task_$1" "${@:2}" ;;
help | -h | --help) usage ;;
*)
	usage >&2
	exit 2
	;;
esac
