#!/usr/bin/env bash
# The action's first step: builds agentbox from the action's own checkout, unless there is one.
set -euo pipefail

! command -v agentbox >/dev/null || exit 0
"$GITHUB_ACTION_PATH/../../do" install /usr/local

# Only on a machine that ends with the job. Elsewhere that is for its owner to decide, and
# agentbox says what to change.
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] &&
	[ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
	echo "agentbox: loading its AppArmor profile, which lets it make user namespaces"
	agentbox doctor --print apparmor | sudo apparmor_parser --replace
fi
