/* The files in /etc that differ in a box. */
#include <glob.h>
#include <sys/stat.h>

#include "base/address.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"
#include "policy/reach.h"

enum {
	SSH_MAX_BYTES = 1 << 20,
	SSH_MAX_DEPTH = 4,
	HOSTS_MAX_BYTES = 32 << 20,
	HOSTS_MAX_NAMES = 4096
};

static void put_text(struct arena *arena, struct plan *plan, const char *target, const char *text)
{
	const struct plan_mount *there = plan_mount_at(plan, target);

	/* Not if the policy grants this very file, or the host has none to mount over. */
	if (there && (text_equal(there->target, target) ||
		      (there->kind == MOUNT_GRANT &&
		       !io_mode_of(path_moved(arena, target, there->target, there->source)))))
		return;
	plan_put_text(arena, plan, target, text, 0, "the box's own copy");
}

static void add_accounts(struct arena *arena, struct plan *plan)
{
	const struct caller *caller = plan->caller;
	const char *home = strpbrk(caller->home, ":\n") ? "/" : caller->home;

	put_text(arena, plan, "/etc/passwd",
		 arena_printf(arena, "%s:x:%u:%u:%s:%s:%s\n%s%s", caller->user, caller->uid,
			      caller->gid, caller->user, home, caller->shell,
			      caller->uid == 0 ? "" : "root:x:0:0:root:/root:/bin/sh\n",
			      caller->uid == 65534 ? "" :
						     "nobody:x:65534:65534:nobody:/:/bin/false\n"));
	put_text(arena, plan, "/etc/group",
		 arena_printf(arena, "%s:x:%u:\n%s%s", caller->group, caller->gid,
			      caller->gid == 0 ? "" : "root:x:0:\n",
			      caller->gid == 65534 ? "" : "nogroup:x:65534:\n"));
}

/* A name that a rule lets lead to a private address stays this machine's, through the gateway. */
static void add_loopback_names(struct arena *arena, const struct plan *plan, char *line,
			       struct strings *kept)
{
	static const char blanks[] = " \t\r";
	const char *first = strtok_r(strsep(&line, "#"), blanks, &line);
	char text[INET6_ADDRSTRLEN];
	char name[HOST_SIZE];
	struct address address;

	if (!first || !address_parse(first, &address))
		return;
	address_format(&address, text);
	if (!text_after(text, "127.") && !text_equal(text, "::1"))
		return;
	for (const char *word;
	     kept->count < HOSTS_MAX_NAMES && (word = strtok_r(NULL, blanks, &line));)
		if (host_canonical(word, name) && !host_is_address(name) &&
		    !text_in_words(name, "localhost ip6-localhost ip6-loopback " BOX_HOSTNAME) &&
		    !reach_name(plan->policy, name).private)
			strings_printf(arena, kept, "%s %s\n", text, name);
}

/* Of the host's file, the box gets only the names of the loopback, which is then its own. */
static void add_hosts(struct arena *arena, struct plan *plan)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct strings kept = { 0 };
	struct bytes text;

	strings_add(&scratch, &kept,
		    "127.0.0.1 localhost\n127.0.0.1 " BOX_HOSTNAME
		    "\n::1 localhost\n::1 ip6-localhost\n::1 ip6-loopback\n");
	if (io_read_file(&scratch, AT_FDCWD, "/etc/hosts", HOSTS_MAX_BYTES, &text) == 0) {
		char *rest = text.data + (text_after(text.data, "\xef\xbb\xbf") ? 3 : 0);

		/* Lists of blocked hosts are long, and not worth parsing. */
		for (char *line; kept.count < HOSTS_MAX_NAMES && (line = strsep(&rest, "\n"));)
			if (!text_after(line, "0.0.0.0"))
				add_loopback_names(&scratch, plan, line, &kept);
	}
	plan->hosts_file = strings_join(arena, &kept, "");
	put_text(arena, plan, "/etc/hosts", plan->hosts_file);
}

static bool names_dns_port(const struct rules *rules)
{
	ARRAY_EACH(rule, rules)
		if (!rule->negated &&
		    (rule->box_port == 53 || host_pattern_has_port(&rule->host, 53)))
			return true;
	return false;
}

static void add_name_server(struct arena *arena, struct plan *plan)
{
	const struct policy *policy = plan->policy;

	if (names_dns_port(&policy->allow))
		plan->dns_place = DNS_AT_GATEWAY;
	else if (names_dns_port(&policy->localhost) || names_dns_port(&policy->publish))
		plan->dns_place = DNS_WITHOUT_TCP;
	put_text(arena, plan, "/etc/resolv.conf",
		 plan->dns_place == DNS_AT_GATEWAY ? "nameserver " GATEWAY_ADDRESS "\n" :
						     "nameserver 127.0.0.1\n");
}

const char *plan_read_system_file(struct arena *arena, const struct plan *plan, const char *real,
				  size_t limit)
{
	const mode_t mode = io_mode_of(real);

	/* A copy must not show what the original would not. */
	if (!S_ISREG(mode) || !(mode & S_IROTH) || !plan_shows_in_place(plan, real) ||
	    !plan_mount_at(plan, real)->is_system ||
	    !(io_mode_of(path_parent(arena, real)) & S_IXOTH))
		return NULL;
	return io_read_text(arena, AT_FDCWD, real, limit);
}

static void copy_ssh_includes(struct arena *arena, struct plan *plan, const char *config,
			      int depth);

static void copy_ssh_file(struct arena *arena, struct plan *plan, const char *path, int depth)
{
	const char *real = resolve_path(arena, path)->real;
	const char *text = plan_read_system_file(arena, plan, real, SSH_MAX_BYTES);

	if (!text)
		return;
	put_text(arena, plan, real, text);
	copy_ssh_includes(arena, plan, text, depth + 1);
}

/* Root's files look like nobody's in a box, and ssh refuses to include those; so it gets copies. */
static void copy_ssh_includes(struct arena *arena, struct plan *plan, const char *config, int depth)
{
	TEXT_EACH(line, arena, depth < SSH_MAX_DEPTH ? config : "", "\r\n") {
		if (strncasecmp(*line + strspn(*line, " \t"), "include", strlen("include")) != 0)
			continue;

		for (const char **word = text_parts(arena, *line, " \t=\"") + 1; *word; word++) {
			glob_t files = { 0 };

			if (glob(path_join(arena, "/etc/ssh", *word), 0, NULL, &files) == 0)
				for (size_t j = 0; j < files.gl_pathc; j++)
					copy_ssh_file(arena, plan, files.gl_pathv[j], depth);
			globfree(&files);
		}
	}
}

void plan_add_etc(struct arena *arena, struct plan *plan)
{
	add_accounts(arena, plan);
	add_hosts(arena, plan);
	add_name_server(arena, plan);
	put_text(arena, plan, "/etc/nsswitch.conf",
		 "passwd: files\ngroup: files\nhosts: files dns\nnetworks: files\n"
		 "protocols: files\nservices: files\n");
	copy_ssh_includes(arena, plan,
			  io_read_text(arena, AT_FDCWD, "/etc/ssh/ssh_config", SSH_MAX_BYTES), 0);
}
