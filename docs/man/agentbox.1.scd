agentbox(1)

# NAME

agentbox - run a command with only the files, hosts and devices that you grant

# SYNOPSIS

*agentbox run* [_OPTIONS_] [*--*] _COMMAND_...

*agentbox* _SUBCOMMAND_ [_OPTIONS_] [_OPERANDS_]

*agentbox* *--help* | *--version*

# DESCRIPTION

agentbox runs a coding agent, or any command, in a Linux sandbox. Every rule
holds, or the command does not start. It needs user namespaces, but no root,
setuid program or daemon. *agentbox-policy*(5) describes the rules.

A box sees the project through *the view*, a FUSE filesystem. Its changes to
ordinary files are real at once. Secrets such as .env read as empty. Its changes
to files that your own tools run, such as git's hooks, are held: only boxes see
them until you apply them. Without /dev/fuse, a run works on a copy that is
applied when it ends, and a named or detached box needs *--review* or *--direct*.

A *box* is one running sandbox. The *project* is the folder that agentbox was
started in. A *run* is the record that a box leaves.

_BOX_ is a name or a run's id; where it is optional, it is by default the
project's only running box. _RUN_ is a name or an id too, where a name means this project's
latest run that had it. _RUN_ is by default this project's latest run; for
*diff*, *apply*, *discard* and *undo*, its latest that has changes. A
_DURATION_ is written like 90s, 30m or 1h30m.

# COMMANDS

## Boxes

*run* [_OPTIONS_] [*--*] _COMMAND_...
	Runs _COMMAND_ in a new box. When it ends, every other process in the box
	is killed. agentbox writes only to stderr, and at exit sums up what it
	refused or held back.

*exec* [_OPTIONS_] _BOX_ [*--*] _COMMAND_...
	Runs _COMMAND_ in a running box, under all of its restrictions. Takes
	*--env* (without patterns), *--timeout* and *--status*.

*ps* [*--json*]
	Lists the running boxes of all your projects.

*watch* [_BOX_]
	Shows the box's panel, which Ctrl-] also opens over its program: hosts
	that wait for an answer or were refused, ports, held and hidden files,
	checkpoints, time and tokens. The keys are on the screen: *y* allows the
	selected row for this run, *a* always in this project, *n* refuses it,
	and *x* takes a grant back; *p* publishes a port; *u* goes back one
	checkpoint, *b* to the selected one, and *r* takes that back; *d* shows
	the diff; *g* grants what you type; *s* stops the box; *q* closes the
	panel. Without a terminal, it prints the rows once.

*stop* [_BOX_]
	Sends every process SIGTERM, and SIGKILL 2 seconds later.

*grant* [_BOX_] _WHAT_... [*--for* _DURATION_ | *--save*]
	Widens a running box, for that long if *--for* is given. _WHAT_ is *--allow*
	_HOST_, *--publish* _PORT_, *--localhost* _PORT_, *--read* _PATH_ or *--write*
	_PATH_. Naming a hidden path shows it; *--write* of a protected path makes the
	box's changes there real. The policy's *never* and the managed file still hold.

	*--save* keeps the grant for every later run in this project, and needs no
	running box.

*revoke* [_BOX_] _WHAT_... [*--save*]
	Takes a host, a port or a path from a running box, and with *--save* out of
	the saved grants. Connections are cut; files that are open stay open.

*queue* _REQUESTS_ _DELIVERABLES_ [_POLICY OPTIONS_] [*--once*] [*-j*|*--jobs* _N_] *--* _COMMAND_...
	Runs each file in the folder _REQUESTS_ in a box of its own, _N_ at a time.
	With *--once*, it ends when none is left. _COMMAND_ gets the request's text
	on stdin, the project as *review*, and an empty folder, $AGENTBOX_OUT.

	A request may start with "key: value" lines between two "---" lines, which
	can lower the policy's timeout, memory, cpu_time, tokens and max_requests.

	For req1.md, the folder req1 in _DELIVERABLES_ gets what was left in
	$AGENTBOX_OUT, stdout, stderr, changes.patch, audit.jsonl, report.md and,
	last, status.json, which marks it done.

## Policies

*init* [_PRESET_...]
	Writes a short policy.json for this project, with its toolchains and the
	hosts that your package managers and its lock files name. Never
	overwrites one.

*trust* [*--remove*]
	From now on, uses ./policy.json when there is no *-p*. If it changes, or a
	file that it extends, a run stops and shows the change, until you trust it
	again. *--remove* ends that.

*check* [_POLICY OPTIONS_] [*--json*] [*--schema*] [*--* _COMMAND_]
	Validates the policy, and prints each rule with its source. *--json* prints
	the merged policy, which is itself a policy; *--schema* prints the JSON
	Schema.

*why* [_POLICY OPTIONS_] _QUESTION_
	Says whether something is allowed and by which rule; if not, what to add.
	_QUESTION_ is *read* _PATH_, *write* _PATH_, *reach* _HOST_[:_PORT_],
	*request* _METHOD URL_, or *push* _URL REF_.

*presets* [_NAME_]
	Lists the presets, or prints one.

## Runs and their changes

*runs* [*--json*]
	Lists this project's runs, oldest first, with the room that each takes.

*checkpoints* [_RUN_] [*--json*]
	Lists a run's checkpoints, oldest first. One is taken whenever the box has
	changed files and then left them alone for 2 seconds, and one at exit.
	Checkpoint 0 is the start of the run.

*log* [_RUN_] [*--denied*] [*-f*|*--follow*] [*--json*] [*--serial*] [*--output*]
	Prints the *AUDIT LOG*. *--denied* keeps only refusals, and *--follow* goes on
	until the run ends. In place of the log, *--serial* prints the dialogue on
	the run's serial ports, and *--output* what a detached run printed.

*diff* [_RUN_] [*--from* _N_] [*--to* _N_] [*--ignored*] [*--stat*] [*--protected*] [*--* _PATH_...]
	Prints what a run changed or holds, as a patch that *git apply* takes; with
	*--stat*, a line for each file. *--from* and *--to* name checkpoints. What
	git ignores is summed up, unless it is named or *--ignored* is given.
	*--protected* prints the held changes to protected files instead.

*apply* [_RUN_] [*--force*] [*--protected*] [*--* _PATH_...]
	Takes held changes. A change to a protected file is taken only with
	*--protected* or by its path, and one to a hidden file only by its path.

	A text file that you have changed too is merged. If lines overlap or touch,
	nothing is changed, unless *--force* is given. If you have moved a branch,
	the box's commits arrive as the branch agentbox/_RUN_.

*discard* [_RUN_] [*--protected*] [*--* _PATH_...]
	Drops held changes; with *--protected*, only those to protected files.

*undo* [_RUN_] [*--to* _N_] [*--dry-run*] [*--force*] [*--* _PATH_...]
	Takes back what the run did, or what it did after checkpoint _N_, even while
	it runs. Names the run and the paths; *--dry-run* does only that. A second
	*undo* takes the first one back. Without _RUN_, it stops at a later run that
	has no record.

	Your own changes stay, and are merged as by *apply*. A branch that has moved
	since stays, and no git object or reflog line is removed.

*gc* [*--older-than* _DURATION_] [*--all*]
	Frees the runs that are older than 7 days, or than _DURATION_, or all of
	them. Never frees held changes.

*homes* [*--remove* _NAME_]
	Lists the boxes' lasting homes with their sizes, or deletes one.

*logins* [*--json*] [*--remove* _NAME_|_ID_] [*--share* _ID_] [*--keep* _ID_]
	Lists the logins that are kept for boxes, without their tokens. *--remove*
	deletes all of that name, or one. *--share* uses one in every project, in
	place of the last. *--keep* uses one only where it was made.

## This machine

*doctor* [*--json*] [*--print* apparmor|seccomp|devcontainer]
	Tries each kernel feature that agentbox uses. For each that fails, gives
	the cause and the fix. *--print* prints that file for the host instead.

*devices* [*--json*]
	Lists the USB devices that are plugged in, each with a policy that grants
	it.

*completions* bash|zsh|fish
	Prints the completion script for that shell.

# OPTIONS

## Policy options

*run*, *check*, *why* and *queue* take these. The project's saved grants merge
after every *-p*, and the flags after those.

*-p*, *--policy* _X_
	A preset's name; a file (it has a / or ends in .json); or inline JSON (it
	starts with {). Repeat it to merge. Without it, a trusted ./policy.json is
	used, or the agent's preset named like the command, or else *default*. No file
	in the project is picked up unasked.

*--read* _PATH_
	Lets the box read _PATH_.

*--write* _PATH_
	Lets the box read and change _PATH_.

*--hide* _PATTERN_
	Makes what matches read as empty.

*--protect* _PATTERN_
	Holds the box's changes to what matches, until *agentbox apply*.

*--direct* _PATH_
	Lets the box change _PATH_ at full speed, outside the view. Only what
	matches *hide* and *protect* at launch is guarded there.

*--allow* _HOST_[:_PORT_]
	Lets the box reach _HOST_, by default on ports 80 and 443.

*--ask*, *--no-ask*
	A connection that no rule decides waits up to 30 seconds for your answer; or
	is refused at once. The agents' presets ask.

*--publish* [_HOST_PORT_:]_PORT_
	Serves the box's _PORT_ on your loopback.

*--localhost* _PORT_
	Lets the box reach _PORT_ on your loopback, as its own localhost:_PORT_.

*--device* _NAME_=usb:_PORT_
	Gives the box the serial ports and drives at or behind a USB port.

*--env* _NAME_[=_VALUE_]
	Passes a variable on, or sets it.

*--home* _NAME_
	The box's home: temporary, project, or a name that projects share.

*--timeout* _DURATION_
	Ends the box after that long.

*--review*
	Holds back all changes until *agentbox apply*.

## Options of run

*--name* _NAME_
	Names the box, for the commands that take a _BOX_ or a _RUN_.

*-d*, *--detach*
	Prints the run's id, and goes on in the background.

*--resume* _RUN_
	Goes on from that run's held changes.

*--status* _FILE_
	Writes how the run ended as a JSON object, even if it never started. See
	*STATUS FILE*.

*--learn* _FILE_
	Allows every public host, and writes those that were used as a policy.

*--fail-on-denied*
	Exits 123 if the command succeeded but a lookup, a connection, a request, a
	push or a signature was refused.

*-q*, *--quiet*
	Prints errors only.

*-v*, *--verbose*
	Prints each step of set-up.

## Options of every command

*--user* _NAME_
	For root: does everything as that account.

*-h*, *--help*
	Lists the command's options.

In place of a command, *-V* or *--version* prints the version.

# EXIT STATUS

*run* and *exec* exit with the command's own status, or with one of these.
Other commands exit 0, 1 for a "no", or 125 for an error.

*1*
	In place of the command's 0, if its output or the status file could not be
	written, or what it left in the project could not be dealt with.

*123*
	See *--fail-on-denied*.

*124*
	The time limit or the token limit was reached.

*125*
	agentbox failed, and the command was not started.

*126*, *127*
	The command is not executable, or was not found.

*128*+_N_
	Signal _N_ ended the command. A box that passes a limit gives 137.

# STATUS FILE

*run*
	The run's id; null if it failed before it had a record.

*exit_code*, *signal*
	agentbox's own exit status; the signal that ended the command, or null.

*reason*
	exit, signal, timeout, memory, cpu_time, processes, requests, tokens,
	stopped, or setup if the command did not start.

*wall_seconds*, *cpu_seconds*
	For the whole box.

*peak_memory_bytes*
	Of the whole box if it has a memory limit, else of its largest process.

*tokens*
	How many models have used. If some are an estimate, a further field,
	estimated_tokens, says how many.

*denied*
	How many lookups, connections, requests and signatures were refused.

*changed*, *held*
	How many paths the run is known to have changed; how many changes wait for
	*apply*.

# AUDIT LOG

*log --json* prints an object a line, each with time (RFC 3339, UTC) and event.
A decision adds verdict (allow or deny), rule, and any reason. No secret, query
string, or header but Host is logged. A file that is missing or read-only fails
in the kernel, and is not logged.

*start*, *exit*
	The run, its project, command and policies, and undo (whether its changes
	are recorded); the fields of the status file.

*dns*, *connect*
	A lookup of host; a connection to host and port.

*request*, *push*
	For an inspected host: the method and path; the ref.

*sensitive*
	A file under that path was opened, and the network is narrowed.

*device*
	The action (add, open, remove or refuse), and the device's kind and path.

*protect*
	A guarded path, and the action: hide (the box tried to read it), hold (it got
	a version of its own), pass (a check made that real), refuse, or commit (the
	box has committed or staged it).

*sign*
	The digest of what was signed, or the reason for a refusal.

*ask*
	A host that no rule decides, and the action: lookup (its name got a stand-in
	address), wait, refuse or expire. A yes is logged as a grant.

*grant*
	The action (grant, revoke or expire), with its path, or in host its host or
	port.

*exec*, *stop*
	The command of an *exec*; a request to *stop*.

*limit*
	The limit that was reached: timeout, memory, cpu_time, processes, requests,
	tokens,
	or log once the log has 32 MiB of decisions.

# ENVIRONMENT

*XDG_CONFIG_HOME*, *XDG_STATE_HOME*
	See *FILES*. By default, ~/.config and ~/.local/state.

*http_proxy*, *HTTPS_PROXY*, *ALL_PROXY*, *NO_PROXY*
	The proxies through which allowed hosts are reached, unless the policy names
	one. As in curl, the same names in lower case come first.

*PAGER*, *NO_COLOR*
	For *diff* on a terminal.

*AGENTBOX*
	Inside a box, the run's id.

# FILES

$XDG_CONFIG_HOME/agentbox/_NAME_.json
	Your own presets. No box can see them.

$XDG_CONFIG_HOME/agentbox/project-_KEY_.json, projects/_KEY_/
	A project's saved grants, which you may edit; and what *trust* has recorded.

$XDG_STATE_HOME/agentbox/
	Runs and lasting homes. No box can see them.

/etc/agentbox/managed.json
	An administrator's policy, merged last.

/run/agentbox/README, /run/agentbox/denied
	Inside a box: what it may do, and its latest refusals.

_PREFIX_/share/agentbox/
	The policies' JSON Schema, and under host/ the files for AppArmor and
	container engines.

# EXAMPLES

Run an agent with the project, a home of its own, and the model's API:

	agentbox run -- claude

Run tests with one host and one more folder:

	agentbox run --allow example.com --read ~/data -- make test

See a command's changes before any is real:

```
agentbox run --review -- make format
agentbox diff
agentbox apply
```

Read and take an agent's changes to hooks and settings:

```
agentbox diff --protected
agentbox apply --protected
```

# CAVEATS

A box shares the host's kernel, so it is no defence against a kernel exploit. An
allowed host can be sent anything that the box can read. Code that a box wrote,
such as a Makefile, has your rights once you run it outside.

# SEE ALSO

*agentbox-policy*(5), *user_namespaces*(7), *fuse*(4)
