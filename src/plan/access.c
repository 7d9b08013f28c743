/* The plan's table of mounts, sorted by target, and what a box sees through it. */
#include "plan/access.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

/* The index of the first mount whose target is not before this one. */
static size_t position_of(const struct plan *plan, const char *target)
{
	size_t low = 0;
	size_t high = plan->mounts.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(plan->mounts.items[middle].target, target) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_mount_at(const struct plan *plan, size_t index, const char *target)
{
	return index < plan->mounts.count && text_equal(plan->mounts.items[index].target, target);
}

struct plan_mount *plan_new_mount(struct arena *arena, enum mount_kind kind, const char *target,
				  mode_t mode, const char *reason)
{
	struct plan_mount *mount = arena_alloc(arena, sizeof(*mount));

	mount->kind = kind;
	mount->target = target;
	mount->source = kind == MOUNT_GRANT ? target : NULL;
	mount->access = kind == MOUNT_MASK    ? ACCESS_NONE :
			kind == MOUNT_SCRATCH ? ACCESS_WRITE :
						ACCESS_READ;
	mount->mode = mode;
	mount->reason = reason;
	return mount;
}

void plan_put_text(struct arena *arena, struct plan *plan, const char *target, const char *text,
		   size_t length, const char *reason)
{
	struct plan_mount *mount = plan_new_mount(arena, MOUNT_TEXT, target, S_IFREG, reason);

	mount->text = text;
	mount->length = length;
	plan_put_mount(arena, plan, mount);
}

void plan_put_mount(struct arena *arena, struct plan *plan, const struct plan_mount *mount)
{
	size_t index = position_of(plan, mount->target);

	if (!is_mount_at(plan, index, mount->target)) {
		struct plan_mount *last = ARRAY_ADD(arena, &plan->mounts);
		struct plan_mount *place = &plan->mounts.items[index];

		memmove(place + 1, place, (size_t)(last - place) * sizeof(*place));
	}
	plan->mounts.items[index] = *mount;
}

void plan_put_links(struct arena *arena, struct plan *plan, const struct symlinks *links)
{
	ARRAY_EACH(link, links) {
		bool known = false;

		ARRAY_EACH(planned, &plan->links)
			known |= text_equal(planned->location, link->location);
		if (!known)
			*ARRAY_ADD(arena, &plan->links) = *link;
	}
}

const struct plan_mount *plan_mount_around(const struct plan *plan, const char *inside)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), inside);
	for (char *slash; (slash = strrchr(folder, '/')) && slash != folder;) {
		*slash = '\0';

		size_t index = position_of(plan, folder);

		if (is_mount_at(plan, index, folder))
			return &plan->mounts.items[index];
	}
	return NULL;
}

const struct plan_mount *plan_mount_at(const struct plan *plan, const char *inside)
{
	size_t index = position_of(plan, inside);

	return is_mount_at(plan, index, inside) ? &plan->mounts.items[index] :
						  plan_mount_around(plan, inside);
}

const char *plan_seen_through(struct arena *arena, const struct plan *plan,
			      const struct plan_mount *mount, const char *host_path)
{
	if (mount->kind != MOUNT_GRANT || !path_within(host_path, mount->source))
		return NULL;

	const char *inside = path_moved(arena, host_path, mount->source, mount->target);
	const struct plan_mount *top = plan_mount_at(plan, inside);

	return top && text_equal(top->target, mount->target) ? inside : NULL;
}

const struct access_at *plan_access(struct arena *arena, const struct plan *plan,
				    const char *host_path)
{
	const char *expected = path_moved(arena, host_path, plan->caller->project, plan->workdir);
	struct access_at *seen = arena_alloc(arena, sizeof(*seen));

	*seen = (struct access_at){ ACCESS_NONE, expected, plan_mount_at(plan, expected) };
	ARRAY_EACH(mount, &plan->mounts) {
		const char *inside = plan_seen_through(arena, plan, mount, host_path);

		if (inside && mount->access > seen->access)
			*seen = (struct access_at){ mount->access, inside, mount };
	}
	return seen;
}

const char *plan_grant_list(const struct plan_mount *grant)
{
	static const char *const lists[] = { "write", "review", "append", "write" };

	if (grant->access == ACCESS_WRITE && grant->is_direct)
		return "direct";
	return grant->access == ACCESS_WRITE ? lists[grant->keeping] : "read";
}

bool plan_is_served(struct arena *arena, const struct plan *plan, const char *host_path)
{
	const struct access_at *seen = plan_access(arena, plan, host_path);

	return seen->access && seen->mount->is_served;
}

bool plan_shows_in_place(const struct plan *plan, const char *host_path)
{
	const struct plan_mount *mount = plan_mount_at(plan, host_path);

	return mount && mount->kind == MOUNT_GRANT && text_equal(mount->source, mount->target);
}

bool plan_is_box_territory(const struct plan *plan, const char *host_path)
{
	const char *project = plan->caller->project;

	/* Even where this policy only reads the project, the last one may have written it. */
	if (path_within(host_path, project) && !path_within(plan->home, project))
		return true;
	ARRAY_EACH(mount, &plan->mounts)
		if (mount->kind == MOUNT_GRANT && mount->access == ACCESS_WRITE &&
		    path_within(host_path, mount->source))
			return true;
	return false;
}

const struct symlink *plan_planted_link(const struct plan *plan, const struct symlinks *links)
{
	ARRAY_EACH(link, links)
		if (plan_is_box_territory(plan, link->location))
			return link;
	return NULL;
}

void plan_pin_links(struct arena *arena, struct plan *plan, const struct resolution *found,
		    const char *reason)
{
	ARRAY_EACH(link, &found->links)
		plan_restrict(arena, plan, link->location, S_IFLNK, ACCESS_READ, reason);
}

void plan_restrict(struct arena *arena, struct plan *plan, const char *host_path, mode_t mode,
		   enum access most, const char *reason)
{
	for (;;) {
		const struct access_at *seen = plan_access(arena, plan, host_path);

		if (seen->access <= most)
			return;

		struct plan_mount *made = plan_new_mount(arena, most ? MOUNT_GRANT : MOUNT_MASK,
							 seen->inside, mode, reason);

		made->source = host_path;
		made->access = most;
		plan_put_mount(arena, plan, made);
	}
}

bool plan_box_could_choose(struct arena *arena, const struct plan *plan, const char *path)
{
	struct resolution *found = resolve_path(arena, path);

	return plan_planted_link(plan, &found->links) ||
	       (!found->error && plan_is_box_territory(plan, found->real));
}

const struct strings *plan_places_of(struct arena *arena, const struct plan *plan,
				     const char *host_path)
{
	struct strings *places = arena_alloc(arena, sizeof(*places));

	ARRAY_EACH(mount, &plan->mounts) {
		const char *inside = plan_seen_through(arena, plan, mount, host_path);

		if (inside)
			strings_add(arena, places, inside);
		else if (mount->kind == MOUNT_GRANT && path_within(mount->source, host_path))
			strings_add(arena, places, mount->target);
	}
	return places;
}
