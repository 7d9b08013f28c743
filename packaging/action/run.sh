#!/usr/bin/env bash
# The action's second step: runs $BOX_RUN in a box, and reports on it. It runs outside the box with
# all of the job's rights, and reads text that the box chose.
#
# A step can steer the runner in two ways. It can print a workflow command, so those are turned off
# for the length of this script, with a token that the box never sees. And it can write to the
# runner's command files, so a policy that would allow that is refused.
set -euo pipefail
shopt -s dotglob nullglob

readonly most_lines=200 most_columns=400

say() {
	echo "agentbox: $*"
}

# add_lines OPTION TEXT
add_lines() {
	local line
	while read -r line; do
		[ -z "$line" ] || policy+=("$1=$line")
	done <<<"${2//$'\r'/}"
}

# hide PATH...
hide() {
	local path
	for path; do
		[ -e "$path" ] || continue
		export "BOX_HIDDEN_$((++hidden_count))=$path"
		policy+=("--hide=\${BOX_HIDDEN_$hidden_count}")
	done
}

# hide_all_but FOLDER KEPT...
hide_all_but() {
	local entry kept leads_to_kept
	for entry in "$1"/*; do
		# A link's target is judged where it lies.
		[ ! -L "$entry" ] || continue
		leads_to_kept=false
		for kept in "${@:2}"; do
			[ "$kept" != "$entry" ] || continue 2
			[[ $kept != "$entry"/* ]] || leads_to_kept=true
		done
		if $leads_to_kept; then hide_all_but "$entry" "${@:2}"; else hide "$entry"; fi
	done
}

# The runner is an ancestor of ours, and its work folder is usually inside its own.
find_runners() {
	local pid=$PPID program folder
	while [ "${pid:-0}" -gt 0 ]; do
		program=$(readlink "/proc/$pid/exe" || true)
		[[ $program != /*/*/Runner.* ]] || printf '%s\0' "${program%/*/*}"
		pid=$(sed -n 's/^PPid:\s*//p' "/proc/$pid/status" 2>/dev/null || true)
	done
	for folder in "$RUNNER_TEMP" "$GITHUB_WORKSPACE"; do
		folder=$(realpath "$folder")
		while folder=${folder%/*} && [ -n "$folder" ]; do
			[ ! -e "$folder/.runner" ] && [ ! -e "$folder/.credentials" ] || printf '%s\0' "$folder"
		done
	done
}

# Its folder has the runner's own keys, its logs, and other repositories' checkouts.
hide_runners() {
	local runner name kept=("$(pwd -P)")
	for name in GITHUB_WORKSPACE GITHUB_ACTION_PATH RUNNER_WORKSPACE RUNNER_TEMP RUNNER_TOOL_CACHE; do
		[ -z "${!name:-}" ] || kept+=("$(realpath -m "${!name}")")
	done
	while IFS= read -r -d '' runner; do
		if [[ $(realpath -m ~)/ == "$runner"/* ]]; then
			# Installed straight into the home, whose other folders a step may be granted.
			hide "$runner"/{.credential*,.runner*,.certificates,.env,.proxy*,_diag}
			hide_all_but "$runner/_work" "${kept[@]}"
		else
			hide_all_but "$runner" "${kept[@]}"
		fi
		hide "$RUNNER_TEMP/_runner_file_commands"
	done < <(find_runners | sort -zu)
}

# From version 6, actions/checkout keeps its token in $RUNNER_TEMP. Under random names, every version
# has its ssh key and a global git config there, and the runner the scripts of steps, with secrets.
hide_checkout_secrets() {
	local path
	hide "$RUNNER_TEMP"/git-credentials-*
	for path in "$RUNNER_TEMP"/????????-????-????-????-????????????*; do
		if [ -d "$path" ]; then hide "$path/.gitconfig"; else hide "$path"; fi
	done
}

# agentbox expands the variables, so that no path has to be quoted as JSON or as a pattern.
add_runner_rules() {
	local name paths=
	for name in GITHUB_ENV GITHUB_OUTPUT GITHUB_PATH GITHUB_STATE GITHUB_STEP_SUMMARY; do
		[ -z "${!name:-}" ] || paths+="\"\${$name}\", "
	done
	# The command files of later steps appear beside this one's.
	export BOX_COMMAND_FOLDER=${GITHUB_OUTPUT%/*} BOX_SCRATCH=$scratch
	policy+=(--policy "{
		\"never\": {\"write\": [$paths \"\${BOX_COMMAND_FOLDER}\", \"\${BOX_SCRATCH}\"]},
		\"filesystem\": {\"protect\": \"\${GITHUB_ACTION_PATH}\"}
	}")
}

read_inputs() {
	if [[ ! $BOX_RUN =~ [^[:space:]] ]]; then
		say "the input \"run\" is empty; give it the script to run"
		return 1
	fi
	case $BOX_FAIL_ON_DENIED in
	true) options+=(--fail-on-denied) ;;
	false) ;;
	*)
		say "the input \"fail-on-denied\" must be true or false"
		return 1
		;;
	esac
	if [[ $BOX_POLICY =~ ^[[:space:]]*(\{.*) ]]; then
		policy+=("--policy=${BASH_REMATCH[1]}")
	else
		add_lines --policy "$BOX_POLICY"
	fi
	[ ${#policy[@]} -gt 0 ] || policy+=(--policy=default)
	add_lines --allow "$BOX_ALLOW"
	add_lines --read "$BOX_READ"
	add_lines --write "$BOX_WRITE"
	add_lines --direct "$BOX_DIRECT"
	add_lines --env "$BOX_ENV"
	add_lines --timeout "$BOX_TIMEOUT"
	add_runner_rules
	hide_runners
	hide_checkout_secrets
}

# Before version 6, actions/checkout leaves the token in the config of a repository and of its
# submodules. The view leaves it out, but does not serve every grant.
check_checkouts() {
	local config answer
	while IFS= read -r -d '' config; do
		grep -qiE '^\s*extraheader\s*=\s*"?authorization:' "$config" || continue
		answer=$("$agentbox" why "${policy[@]}" read "$config" 2>/dev/null) || continue
		[[ $answer != *"; any credentials are left out" ]] || continue
		say "the box could read a token in $config;" \
			"give actions/checkout \"persist-credentials: false\""
		return 1
	done < <(find -H "$GITHUB_WORKSPACE" -type f -path '*/.git/*' -name config -print0 2>/dev/null)
}

enter_project() {
	CDPATH='' cd -- "${BOX_DIRECTORY:-.}" 2>/dev/null && return
	say "cannot enter the working-directory \"$BOX_DIRECTORY\""
	return 1
}

# In the background, since bash runs no trap while it waits for a command in the foreground.
run_box() {
	local status interrupted
	trap 'interrupted=true; kill -TERM $! 2>/dev/null || true' INT TERM
	"$agentbox" run "${policy[@]}" "${options[@]}" --status "$scratch/status.json" -- \
		bash --noprofile --norc -e -o pipefail -c -- "$BOX_RUN" </dev/null &
	while
		interrupted=false status=0
		wait $! || status=$?
		$interrupted
	do :; done
	trap - INT TERM
	return "$status"
}

status_field() {
	[ -e "$scratch/status.json" ] || return 0
	sed -nE "s/.*\"$1\": *\"?([a-z0-9_-]+).*/\\1/p" "$scratch/status.json" | sed '/^null$/d'
}

# An indented block, which unlike a fenced one has no text that ends it. `log` shows control
# characters as escapes, so an entry is one line.
print_refusals() {
	"$agentbox" log --denied "$1" | cut -d ' ' -f 2- |
		LC_ALL=C awk -v most_lines=$most_lines -v most_columns=$most_columns '
			{ line = length($0) > most_columns ? substr($0, 1, most_columns) "..." : $0 }
			!(line in count) && lines == most_lines { more++; next }
			!count[line]++ { order[++lines] = line }
			END {
				print (lines ? "Refused, and how often:\n" : "Nothing was refused.")
				for (i = 1; i <= lines; i++)
					printf "    %5d  %s\n", count[order[i]], order[i]
				if (more)
					printf "\nAnd %d more, which `agentbox log --denied` lists.\n", more
			}'
}

# report STATUS
report() {
	local run reason denied
	run=$(status_field run)
	reason=$(status_field reason)
	denied=$(status_field denied)
	printf '%s\n' "run=$run" "exit-code=$1" "reason=${reason:=setup}" "denied=${denied:-0}" \
		>>"$GITHUB_OUTPUT"
	{
		printf '\n### agentbox\n\n'
		if [ "$reason" = setup ]; then
			echo "The script was not started (exit status $1). The step's log says why."
		else
			printf 'The box ended with status %s (%s).\n\n' "$1" "$reason"
			print_refusals "$run"
		fi
	} >>"$GITHUB_STEP_SUMMARY"
}

main() {
	local status=0
	policy=() options=() hidden_count=0
	# The runner reads the two streams apart, so stderr could overtake the line that guards it.
	exec 2>&1
	scratch=$(mktemp -d "$RUNNER_TEMP/agentbox.XXXXXX")
	# Assigning to an inherited variable would export the token.
	unset token
	token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
	trap 'rm -rf "$scratch"; printf "\n::%s::\n" "$token"' EXIT
	echo "::stop-commands::$token"

	if ! agentbox=$(command -v agentbox); then
		say "not found on PATH"
		status=125
	elif enter_project && read_inputs && check_checkouts; then
		run_box || status=$?
	else
		status=125
	fi
	# The job's PATH may lead into the project, where the box could have left an `awk`.
	PATH=$(command -p getconf PATH)
	report "$status"
	exit "$status"
}

main
