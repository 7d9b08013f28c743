/* The one table of keys. A key is listed here only once it works. */
#include "policy/keys.h"

#include "base/text.h"
#include "policy/devices.h"
#include "policy/values.h"

#define IN_RULE(member) offsetof(struct rule, member)
#define AT(member) .offset = offsetof(struct policy, member)

static const struct field grant_fields[] = {
	{ "source", false, IN_RULE(text), "The file or folder on the host." },
	{ "target", false, IN_RULE(target_text), "Where it appears in the box." },
	{ "optional", true, IN_RULE(optional), "Start even if the source is missing." },
	{ 0 },
};

static const struct field allow_fields[] = {
	{ "host", false, IN_RULE(text), "HOST, *.DOMAIN or *, with :PORT or :FIRST-LAST." },
	{ "private", true, IN_RULE(private), "Let the name lead to a private or local address." },
	{ 0 },
};

#define IN_DEVICE(member) .offset = offsetof(struct device, member)

const struct key device_keys[] = {
	{ "usb", KEY_SECTION, .help = "USB devices that match all that is given here." },
	{ "usb.port", KEY_TEXT, "All that is plugged in at or behind this port, like \"1-2\".",
	  IN_DEVICE(usb_port), .parse_setting = device_value_port },
	{ "usb.id", KEY_TEXT, "Vendor and product, like \"2e8a:000a\" or \"2e8a:*\".",
	  IN_DEVICE(usb_id), .parse_setting = device_value_id },
	{ "usb.serial", KEY_TEXT, "The serial number.", IN_DEVICE(usb_serial),
	  .parse_setting = device_value_serial_number },
	{ "kinds", KEY_LIST, "Of serial, volume, hid and raw; by default the first two.",
	  IN_DEVICE(kinds), .parse_rule = device_value_kind },
	{ "serial", KEY_TEXT, "A serial port, by its path.", IN_DEVICE(serial),
	  .parse_setting = device_value_path },
	{ "volume", KEY_TEXT, "A drive, by the folder where it is mounted.", IN_DEVICE(volume),
	  .parse_setting = device_value_path },
	{ "target", KEY_TEXT, "Where that port or drive appears in the box.", IN_DEVICE(target),
	  .parse_setting = device_value_path },
	{ "nodes", KEY_LIST, "Character devices under /dev, with wildcards in the last part.",
	  IN_DEVICE(nodes), .parse_rule = device_value_node },
	{ 0 },
};

const struct key policy_keys[] = {
	{ "$schema", KEY_NOTE, .help = "Where editors find this schema." },
	{ "version", KEY_VERSION, .help = "The policy format." },
	{ "description", KEY_NOTE, .help = "What the policy is for." },
	{ "extends", KEY_EXTENDS, .help = "Presets and files that are merged before this one." },

	{ "filesystem", KEY_SECTION, .help = "What the box sees." },
	{ "filesystem.write", KEY_LIST, "Paths that the box can read and change.", AT(write),
	  .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.review", KEY_LIST,
	  "Paths that the box can change; the real files change only on `apply`.", AT(review),
	  .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.append", KEY_LIST,
	  "Folders where new files arrive, and nothing that exists is changed.", AT(append),
	  .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.read", KEY_LIST, "Paths that the box can read.", AT(read),
	  .parse_rule = value_grant, .fields = grant_fields },
	{ "filesystem.hide", KEY_LIST, "Paths or patterns that read as empty.", AT(hide),
	  .parse_rule = value_path_pattern },
	{ "filesystem.protect", KEY_LIST,
	  "Paths or patterns that the box cannot change or leave behind.", AT(protect),
	  .parse_rule = value_path_pattern },
	{ "filesystem.skip", KEY_LIST, "What patterns do not search, and `undo` does not keep.",
	  AT(skip), .parse_rule = value_path_pattern },
	{ "filesystem.undo", KEY_FLAG,
	  "Take a snapshot of the `write` grants, for `agentbox undo`.", AT(undo) },
	{ "filesystem.home", KEY_TEXT,
	  "\"temporary\", \"project\" for one that lasts, or a name that projects share.", AT(home),
	  .parse_setting = value_home },
	{ "filesystem.files", KEY_MAP, "Files to put in the box's home, with their text.",
	  AT(home_files), .parse_rule = value_home_file },
	{ "filesystem.workdir", KEY_TEXT, "Where the project appears, and the command starts.",
	  AT(workdir), .parse_setting = value_workdir },

	{ "network", KEY_SECTION, .help = "What the box reaches over TCP." },
	{ "network.allow", KEY_LIST, "Hosts that the box can reach.", AT(allow),
	  .parse_rule = value_allowed_host, .fields = allow_fields },
	{ "network.deny", KEY_LIST, "Hosts that are refused, whatever allows them.", AT(deny),
	  .parse_rule = value_refused_host },

	{ "environment", KEY_SECTION, .help = "The command's variables." },
	{ "environment.pass", KEY_LIST, "Names or patterns of the caller's variables to pass on.",
	  AT(pass), .parse_rule = value_variable_pattern },
	{ "environment.set", KEY_MAP, "Variables to set.", AT(set), .parse_rule = value_variable },

	{ "devices", KEY_DEVICES, .help = "Hardware that the box can use, each under a name." },

	{ "git", KEY_SECTION, .help = "Who the box's commits are from." },
	{ "git.name", KEY_TEXT, "The author's name; by default yours, with \" (agent)\" after it.",
	  AT(git_name), .parse_setting = value_identity },
	{ "git.email", KEY_TEXT, "The author's address; by default yours.", AT(git_email),
	  .parse_setting = value_identity },
	{ "git.sign", KEY_TEXT, "The public key file of a key in your ssh-agent, to sign with.",
	  AT(git_sign), .parse_setting = value_key_file },

	{ "limits", KEY_SECTION, .help = "What ends a run." },
	{ "limits.timeout", KEY_LIMIT, "How long the box may run, like \"90s\" or \"1h30m\".",
	  AT(timeout), .parse_setting = value_duration },

	{ "syscalls", KEY_SECTION, .help = "Changes to the list of allowed system calls." },
	{ "syscalls.allow", KEY_LIST, "System calls to allow as well.", AT(syscalls_allow),
	  .parse_rule = value_syscall },
	{ "syscalls.deny", KEY_LIST, "System calls to refuse, whatever allows them.",
	  AT(syscalls_deny), .parse_rule = value_syscall },

	{ "nesting", KEY_FLAG, "May the box make namespaces of its own?", AT(nesting) },

	{ "never", KEY_SECTION, .help = "What no other rule may allow." },
	{ "never.read", KEY_LIST, "Paths or patterns that no grant may show.", AT(never_read),
	  .parse_rule = value_path_pattern, .only_adds = true },
	{ "never.write", KEY_LIST, "Paths or patterns that no grant may make writable.",
	  AT(never_write), .parse_rule = value_path_pattern, .only_adds = true },
	{ "never.delete", KEY_LIST,
	  "Paths or patterns that may be under `review` or `append`, but not `write`.",
	  AT(never_delete), .parse_rule = value_path_pattern, .only_adds = true },
	{ "never.reach", KEY_LIST, "Hosts that no rule may allow.", AT(never_reach),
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
