#!/usr/bin/env bash
# Usage: issues-to-requests.sh REQUESTS [LABEL], in a clone of the repository.
# Anyone can write an issue, and edit it later: read it before you give it the label.
set -euo pipefail
requests=${1:?name the folder of requests}

gh issue list --label "${2:-agent}" --limit 1000 --json number --jq '.[].number' |
	while read -r number; do
		name=$(printf 'issue-%d.md' "$number")
		[[ -e $requests/$name ]] && continue
		# The header comes first, so that the issue's own text is never taken for one.
		{
			printf -- '---\ntimeout: 30m\n---\n'
			gh issue view "$number" --json title,body --jq '.title + "\n\n" + .body' </dev/null
		} >"$requests/.$name"
		mv "$requests/.$name" "$requests/$name"
	done
