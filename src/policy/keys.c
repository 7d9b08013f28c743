/* The one table of a policy's keys. Parsing, `check` and the JSON Schema all read it. */
#include "policy/keys.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "policy/devices.h"
#include "policy/logins.h"
#include "policy/proxy.h"
#include "policy/secrets.h"
#include "policy/terminal.h"
#include "policy/values.h"

#define IN_RULE(member) offsetof(struct rule, member)
#define AT(member) .offset = offsetof(struct policy, member)

static const struct field grant_fields[] = {
	{ "source", FIELD_TEXT, IN_RULE(text), .help = "The file or folder on the host." },
	{ "target", FIELD_TEXT, IN_RULE(target_text), .help = "Where it appears in the box." },
	{ "optional", FIELD_FLAG, IN_RULE(optional),
	  .help = "Start even if the source is missing." },
	{ 0 },
};

static const struct field import_fields[] = {
	{ "path", FIELD_TEXT, IN_RULE(text), .help = "A file, a folder or a pattern in the home." },
	{ "keep", FIELD_LIST, IN_RULE(keep),
	  "The only keys to copy of a JSON or TOML file, like \"permissions.allow\".",
	  value_kept_key },
	{ "first_of", FIELD_LIST, IN_RULE(first_of),
	  "Other files; the first that exists is copied in its place.", value_import_source },
	{ 0 },
};

static const struct field allow_fields[] = {
	{ "host", FIELD_TEXT, IN_RULE(text),
	  .help = "HOST, *.DOMAIN or *, with :PORT or :FIRST-LAST." },
	{ "private", FIELD_FLAG, IN_RULE(private),
	  .help = "Let the name lead to a private or local address." },
	{ "requests", FIELD_LIST, IN_RULE(requests),
	  "The only requests allowed, like \"GET /repos/**\".", value_request },
	{ "mutations", FIELD_LIST, IN_RULE(mutations),
	  "Allows GraphQL queries, and only these mutations.", value_mutation },
	{ "push", FIELD_LIST, IN_RULE(push), "Allows git to fetch, and to push only to these refs.",
	  value_ref },
	{ "repos", FIELD_LIST, IN_RULE(repos), "The only repositories for \"push\", like \"me/*\".",
	  value_repo },
	{ "own_branches", FIELD_FLAG, IN_RULE(own_branches),
	  .help = "Narrows \"push\" to branches that are new, a box's, or checked out by you." },
	{ "other_credentials", FIELD_FLAG, IN_RULE(other_credentials),
	  .help = "Let requests carry credentials other than the run's own." },
	{ "exchanges", FIELD_LIST, IN_RULE(exchanges),
	  "Requests that trade a secret for a token, which is then the run's own.", value_request },
	{ "max_requests", FIELD_COUNT, IN_RULE(max_requests),
	  .help = "The box is ended when it makes more requests than this." },
	{ 0 },
};

static const struct field sensitive_fields[] = {
	{ "path", FIELD_TEXT, IN_RULE(text), .help = "A file or a folder." },
	{ "then_allow", FIELD_LIST, IN_RULE(then_allow),
	  "The allowed hosts that remain once a file there is opened.", value_refused_host },
	{ 0 },
};

#define IN_SECRET(member) .offset = offsetof(struct secret, member)

static const struct key secret_keys[] = {
	{ "from", KEY_SECTION,
	  .help = "Where the value is; by default in your variable of the same name.",
	  .is_one_choice = true },
	{ "from.env", KEY_TEXT, .help = "A variable of yours.", IN_SECRET(variable),
	  .parse_setting = secret_value_variable },
	{ "from.file", KEY_TEXT, .help = "A file, which is hidden from the box.", IN_SECRET(file),
	  .parse_setting = value_path },
	{ "from.command", KEY_WORDS, .help = "A command that prints it, with its arguments.",
	  IN_SECRET(command) },
	{ "hosts", KEY_LIST, .help = "The only hosts that get the real value.", IN_SECRET(hosts),
	  .parse_rule = secret_value_host },
	{ "prefix", KEY_TEXT,
	  .help = "How the placeholder starts, for tools that check a key's form.",
	  IN_SECRET(prefix), .parse_setting = secret_value_prefix },
	{ "optional", KEY_FLAG, .help = "Start without it if it is missing.", IN_SECRET(optional) },
	{ "fallback", KEY_TEXT,
	  .help = "A variable of yours to use if it is missing, until you log in.",
	  IN_SECRET(fallback), .parse_setting = secret_value_variable },
	{ 0 },
};

static const struct named_objects secrets = {
	secret_keys, NAMED_OBJECTS(secrets), secret_is_name,
	"cannot name a secret; name the variable that the box will have, like API_KEY"
};

#define IN_DEVICE(member) .offset = offsetof(struct device, member)

const struct key device_keys[] = {
	{ "usb", KEY_SECTION, .help = "USB devices that match all that is given here." },
	{ "usb.port", KEY_TEXT,
	  .help = "All that is plugged in at or behind this port, like \"1-2\".",
	  IN_DEVICE(usb_port), .parse_setting = device_value_port },
	{ "usb.id", KEY_TEXT, .help = "Vendor and product, like \"2e8a:000a\" or \"2e8a:*\".",
	  IN_DEVICE(usb_id), .parse_setting = device_value_id },
	{ "usb.serial", KEY_TEXT, .help = "The serial number.", IN_DEVICE(usb_serial),
	  .parse_setting = device_value_serial_number },
	{ "kinds", KEY_LIST, .help = "Of serial, volume, hid and raw; by default the first two.",
	  IN_DEVICE(kinds), .parse_rule = device_value_kind },
	{ "serial", KEY_TEXT, .help = "A serial port, by its path.", IN_DEVICE(serial),
	  .parse_setting = value_path },
	{ "volume", KEY_TEXT, .help = "A drive, by the folder where it is mounted.",
	  IN_DEVICE(volume), .parse_setting = value_path },
	{ "target", KEY_TEXT, .help = "Where that port or drive appears in the box.",
	  IN_DEVICE(target), .parse_setting = value_path },
	{ "nodes", KEY_LIST,
	  .help = "Character devices under /dev, with wildcards in the last part.",
	  IN_DEVICE(nodes), .parse_rule = device_value_node },
	{ 0 },
};

const struct named_objects device_objects = {
	device_keys, NAMED_OBJECTS(devices), value_is_plain_name,
	"cannot name a device; use letters, digits and dashes"
};

const struct key policy_keys[] = {
	{ "$schema", KEY_NOTE, .help = "Where editors find this schema." },
	{ "version", KEY_VERSION, .help = "The policy format." },
	{ "description", KEY_NOTE, .help = "What the policy is for." },
	{ "extends", KEY_EXTENDS, .help = "Presets and files that are merged before this one." },

	{ "filesystem", KEY_SECTION, .help = "What the box sees." },
	{ "filesystem.write", KEY_LIST, .help = "Paths that the box can read and change.",
	  AT(write), .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.review", KEY_LIST,
	  .help = "Paths that the box can change; the real files change only on `apply`.",
	  AT(review), .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.append", KEY_LIST,
	  .help = "Folders where new files arrive, and nothing that exists is changed.", AT(append),
	  .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.direct", KEY_LIST,
	  .help = "Writable folders that are bound plainly, outside the view: fast, but barely "
		  "guarded.",
	  AT(direct), .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.read", KEY_LIST, .help = "Paths that the box can read.", AT(read),
	  .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.hide", KEY_LIST, .help = "Paths or patterns that read as empty.", AT(hide),
	  .parse_rule = value_path_pattern },
	{ "filesystem.protect", KEY_LIST,
	  .help = "Paths or patterns whose changes only boxes see, until `apply`.", AT(protect),
	  .parse_rule = value_path_pattern },
	{ "filesystem.skip", KEY_LIST,
	  .help = "What patterns do not search, and `diff` only sums up.", AT(skip),
	  .parse_rule = value_path_pattern },
	{ "filesystem.undo", KEY_FLAG,
	  .help = "Keep a journal of the box's changes, for `agentbox undo`. On unless false.",
	  AT(undo) },
	{ "filesystem.tools", KEY_FLAG,
	  .help = "The toolchains on your PATH work in the box, read-only and without their "
		  "credentials.",
	  AT(tools) },
	{ "filesystem.home", KEY_TEXT,
	  .help = "\"temporary\", \"project\" for one that lasts, or a name that projects share.",
	  AT(home), .parse_setting = value_home },
	{ "filesystem.files", KEY_MAP, .help = "Files to put in the box's home, with their text.",
	  AT(home_files), .parse_rule = value_home_file },
	{ "filesystem.import", KEY_LIST,
	  .help = "Files and folders of your home, of which the box's home gets a fresh copy.",
	  AT(import), .parse_rule = value_import, .fields = import_fields },
	{ "filesystem.import_from", KEY_MAP,
	  .help = "For a path in the home: where you keep it instead, like \"${CODEX_HOME}\".",
	  AT(import_from), .parse_rule = value_import_from },
	{ "filesystem.root", KEY_TEXT, .help = "An unpacked image, in place of the host's system.",
	  AT(root), .parse_setting = value_path },
	{ "filesystem.workdir", KEY_TEXT,
	  .help = "Where the project appears, and the command starts.", AT(workdir),
	  .parse_setting = value_workdir },

	{ "network", KEY_SECTION, .help = "What the box reaches over TCP." },
	{ "network.allow", KEY_LIST, .help = "Hosts that the box can reach.", AT(allow),
	  .parse_rule = value_allowed_host, .fields = allow_fields },
	{ "network.deny", KEY_LIST, .help = "Hosts that are refused, whatever allows them.",
	  AT(deny), .parse_rule = value_refused_host },
	{ "network.ask", KEY_FLAG,
	  .help = "A connection that no rule decides waits for your answer.", AT(ask) },
	{ "network.quiet", KEY_LIST,
	  .help = "Hosts that a program tries as it starts, and does without: no question or "
		  "advice.",
	  AT(quiet), .parse_rule = value_refused_host },

	{ "network.publish", KEY_LIST,
	  .help = "Ports of the box to serve on your loopback: PORT or \"HOST_PORT:BOX_PORT\".",
	  AT(publish), .parse_rule = value_published_port, .takes_numbers = true },
	{ "network.localhost", KEY_LIST,
	  .help = "Ports on your loopback that the box sees on its own.", AT(localhost),
	  .parse_rule = value_localhost_port, .takes_numbers = true },
	{ "network.proxy", KEY_TEXT,
	  .help = "An HTTP or SOCKS proxy's URL, or \"none\"; by default as curl finds it.",
	  AT(proxy), .parse_setting = value_proxy },

	{ "secrets", KEY_NAMED,
	  .help = "Variables that hold a placeholder, which is swapped for the real value on its "
		  "way out.",
	  .objects = &secrets },
	{ "logins", KEY_NAMED,
	  .help = "OAuth logins whose tokens are kept outside the box, for every project.",
	  .objects = &login_objects },
	{ "sensitive", KEY_LIST,
	  .help = "Paths that narrow the network once a file under them is opened.", AT(sensitive),
	  .parse_rule = value_sensitive, .fields = sensitive_fields },

	{ "environment", KEY_SECTION, .help = "The command's variables." },
	{ "environment.pass", KEY_LIST,
	  .help = "Names or patterns of the caller's variables to pass on.", AT(pass),
	  .parse_rule = value_variable_pattern },
	{ "environment.set", KEY_MAP, .help = "Variables to set.", AT(set),
	  .parse_rule = value_variable },

	{ "devices", KEY_NAMED, .help = "Hardware that the box can use, each under a name.",
	  .objects = &device_objects },

	{ "git", KEY_SECTION, .help = "How git works in the box." },
	{ "git.config", KEY_FLAG, .help = "Apply your global git settings, without credentials.",
	  AT(git_config) },
	{ "git.repository", KEY_FLAG,
	  .help = "From a subfolder, grant the git directory, and the rest of the work tree "
		  "read-only.",
	  AT(git_repository) },
	{ "git.name", KEY_TEXT,
	  .help = "The author's name; by default yours, with \" (agent)\" after it.", AT(git_name),
	  .parse_setting = value_identity },
	{ "git.email", KEY_TEXT, .help = "The author's address; by default yours.", AT(git_email),
	  .parse_setting = value_identity },
	{ "git.sign", KEY_TEXT,
	  .help = "The public key file of a key in your ssh-agent, to sign with.", AT(git_sign),
	  .parse_setting = value_key_file },

	{ "limits", KEY_SECTION, .help = "What the box may use, as a whole." },
	{ "limits.timeout", KEY_LIMIT,
	  .help = "How long the box may run, like \"90s\" or \"1h30m\".", AT(timeout),
	  .parse_setting = value_duration },
	{ "limits.memory", KEY_LIMIT,
	  .help = "The box is killed beyond this much memory, like \"4G\".", AT(memory),
	  .parse_setting = value_size },
	{ "limits.cpus", KEY_LIMIT, .help = "How many cores it may keep busy.", AT(cpus),
	  .parse_setting = value_cpus },
	{ "limits.cpu_time", KEY_LIMIT,
	  .help = "It is killed beyond this much processor time, like \"10m\".", AT(cpu_time),
	  .parse_setting = value_duration },
	{ "limits.processes", KEY_LIMIT,
	  .help = "How many processes and threads it may have at once.", AT(processes),
	  .parse_setting = value_processes },
	{ "limits.tokens", KEY_LIMIT,
	  .help = "It is ended once models have used this many, like \"2M\".", AT(tokens),
	  .parse_setting = value_tokens },
	{ "limits.scratch", KEY_LIMIT,
	  .help = "The room in its /tmp and other folders in memory, like \"1G\".", AT(scratch),
	  .parse_setting = value_size },

	{ "terminal", KEY_SECTION, .help = "What passes between the box and your terminal." },
	{ "terminal.key", KEY_TEXT,
	  .help = "The key that opens the panel, like \"Ctrl-]\"; null for none.", AT(terminal_key),
	  .parse_setting = terminal_value_key, .takes_null = true },
	{ "terminal.clipboard", KEY_TEXT,
	  .help = "\"none\", \"write\", \"read-write\", or \"after-key\": write just after a key "
		  "or a "
		  "click.",
	  AT(clipboard), .parse_setting = terminal_value_clipboard },

	{ "syscalls", KEY_SECTION, .help = "Changes to the list of allowed system calls." },
	{ "syscalls.allow", KEY_LIST, .help = "System calls to allow as well.", AT(syscalls_allow),
	  .parse_rule = value_syscall },
	{ "syscalls.deny", KEY_LIST, .help = "System calls to refuse, whatever allows them.",
	  AT(syscalls_deny), .parse_rule = value_syscall },

	{ "nesting", KEY_FLAG, .help = "May the box make namespaces of its own?", AT(nesting) },

	{ "programs", KEY_LIST,
	  .help = "The only programs that can be executed: names on PATH, files and folders.",
	  AT(programs), .parse_rule = value_program },

	{ "never", KEY_SECTION, .help = "What no other rule may allow." },
	{ "never.read", KEY_LIST, .help = "Paths or patterns that no grant may show.",
	  AT(never_read), .parse_rule = value_path_pattern, .only_adds = true },
	{ "never.write", KEY_LIST, .help = "Paths or patterns that no grant may make writable.",
	  AT(never_write), .parse_rule = value_path_pattern, .only_adds = true },
	{ "never.delete", KEY_LIST,
	  .help = "Paths or patterns that may be under `review` or `append`, but not `write`.",
	  AT(never_delete), .parse_rule = value_path_pattern, .only_adds = true },
	{ "never.reach", KEY_LIST, .help = "Hosts that no rule may allow.", AT(never_reach),
	  .parse_rule = value_refused_host, .only_adds = true },
	{ 0 },
};

const struct key *key_find(const char *name)
{
	for (const struct key *key = policy_keys; key->name; key++)
		if (text_equal(key->name, name))
			return key;
	return NULL;
}

struct strings key_describe_fields(struct arena *arena, const struct rule *rule)
{
	const struct field *tables[] = { allow_fields, sensitive_fields };
	struct strings lines = { 0 };

	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		for (const struct field *field = tables[i]; field->name; field++) {
			if (field->shape == FIELD_LIST && *field_list(field, rule))
				strings_printf(arena, &lines, "%s: %s", field->name,
					       rules_describe(arena, *field_list(field, rule)));
			if (field->shape == FIELD_FLAG && *field_flag(field, rule) &&
			    field->offset != IN_RULE(private))
				strings_add(arena, &lines, field->name);
			if (field->shape == FIELD_COUNT && *field_count(field, rule))
				strings_printf(arena, &lines, "%s: %" PRId64, field->name,
					       *field_count(field, rule));
		}
	}
	return lines;
}

const char *key_short_name(const struct key *key)
{
	const char *dot = strchr(key->name, '.');

	return dot ? dot + 1 : key->name;
}

bool key_is_in(const struct key *key, const struct key *section)
{
	if (!section)
		return !strchr(key->name, '.');

	const char *rest = text_after(key->name, section->name);

	return rest && *rest == '.';
}
