/* Turns the policy's grants into mounts. narrow.c then applies what restricts them. */
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/entries.h"
#include "plan/steps.h"

#define SYSTEM_FOLDERS "/usr /etc /opt /nix /bin /sbin /lib /lib32 /lib64 /libx32"

static const char *in_box(struct arena *arena, const struct plan *plan, const char *host_path)
{
	const char *project = plan->caller->project;

	/* Whatever the project is, the system stays where programs expect it. */
	return text_equal(project, "/") ? host_path :
					  path_moved(arena, host_path, project, plan->workdir);
}

static void put_grant(struct arena *arena, struct plan *plan, const struct entry *entry,
		      const char *source, mode_t mode)
{
	const struct rule *rule = entry->rule;
	struct plan_mount *mount = plan_new_mount(arena, MOUNT_GRANT, source, mode, NULL);

	mount->target = in_box(arena, plan,
			       rule->target ? plan_real_target(arena, plan, rule->target) : source);
	mount->access = entry->access;
	mount->keeping = entry->keeping;
	mount->is_direct = entry->is_direct;
	mount->is_system = entry->access == ACCESS_READ && !rule->target &&
			   text_in_words(rule->path, SYSTEM_FOLDERS);
	mount->rule = rule;
	plan_put_mount(arena, plan, mount);
}

/* The box keeps its own root, so "/" is granted by mounting each name in it that is still free. */
static int add_whole_host(struct arena *arena, struct plan *plan, const struct entries *entries,
			  const struct entry *entry, struct error *err)
{
	struct strings names = { 0 };

	if (io_list_dir(arena, AT_FDCWD, "/", &names) < 0)
		return fail_errno(err, "list /");
	ARRAY_EACH(name, &names) {
		const char *path = path_join(arena, "/", *name);
		struct resolution *found = resolve_path(arena, path);

		plan_put_links(arena, plan, &found->links);
		if (!found->error && !found->links.count && !plan_is_reserved(path) &&
		    !plan_mount_at(plan, path) && !entry_is_cut(entries, entry, path))
			put_grant(arena, plan, entry, path, found->mode);
	}
	return 0;
}

static void add_entry(struct arena *arena, struct plan *plan, const struct entry *entry)
{
	const struct resolution *found = &entry->found;

	put_grant(arena, plan, entry, found->real, found->mode);
	if (!entry->rule->target)
		plan_put_links(arena, plan, &found->links);
	if (S_ISREG(found->mode) && (entry->access == ACCESS_WRITE || !entry->rule->origin.shipped))
		strings_printf(
			arena, &plan->warnings, "%s is a single file: %s; grant its folder instead",
			rule_describe(arena, entry->rule),
			entry->access == ACCESS_WRITE ? "saving it by rename, as many tools do, "
							"fails in the box, and outside "
							"leaves the box without the new text" :
							"once a tool outside saves it by rename, "
							"the box no longer follows it");
}

/* With `workdir`, the project may be granted only as part of a folder above it. */
static void add_moved_project(struct arena *arena, struct plan *plan, const struct entries *entries)
{
	const char *project = plan->caller->project;
	const struct entry *entry = entries_decide(entries, project);

	if (entry && !entry->rule->target && !text_equal(plan->workdir, project) &&
	    !text_equal(project, "/"))
		put_grant(arena, plan, entry, project, S_IFDIR);
}

/* Drops system mounts that the mount around them shows anyway, since each costs launch time. */
static void drop_redundant_mounts(struct arena *arena, struct plan *plan)
{
	for (size_t i = plan->mounts.count; i-- > 0;) {
		struct plan_mount *mount = &plan->mounts.items[i];
		const struct plan_mount *around = plan_mount_around(plan, mount->target);

		if (mount->is_system && around && around->is_system &&
		    text_equal(path_moved(arena, mount->target, around->target, around->source),
			       mount->source))
			memmove(mount, mount + 1, (--plan->mounts.count - i) * sizeof(*mount));
	}
}

int plan_add_grants(struct arena *arena, struct plan *plan, struct error *err)
{
	struct entries entries;

	if (entries_find(arena, plan, &entries, err) < 0)
		return -1;
	ARRAY_EACH(entry, &entries)
		if (!entry->rule->negated && !entry->planted && !text_equal(entry->found.real, "/"))
			add_entry(arena, plan, entry);

	const struct entry *whole_host = entries_decide(&entries, "/");

	if (whole_host && add_whole_host(arena, plan, &entries, whole_host, err) < 0)
		return -1;
	add_moved_project(arena, plan, &entries);
	if (entries_narrow(arena, plan, &entries, err) < 0)
		return -1;
	drop_redundant_mounts(arena, plan);
	return 0;
}
