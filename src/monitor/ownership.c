/* Opens the record of what boxes have made for the gateway, which alone reads its lines. */
#include "monitor/ownership.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

/* Each takes a descriptor for the whole run. The grants around the project's own HEAD always do. */
enum { MAX_SPANS = 32 };

static bool has_own_field(const struct rules *entries)
{
	for (size_t i = 0; entries && i < entries->count; i++)
		if (entries->items[i].fields && strchr(entries->items[i].fields, '='))
			return true;
	return false;
}

static bool asks_for_owners(const struct policy *policy)
{
	ARRAY_EACH(rule, &policy->allow)
		if (rule->own_branches || has_own_field(rule->mutations) ||
		    has_own_field(rule->requests))
			return true;
	return false;
}

static bool lets_box_write(const struct plan_mount *mount)
{
	return mount->kind == MOUNT_GRANT && mount->access == ACCESS_WRITE &&
	       mount->keeping != KEEP_REVIEW;
}

static size_t count_writable(const struct plan *plan)
{
	size_t count = 0;

	ARRAY_EACH(mount, &plan->mounts)
		count += lets_box_write(mount);
	return count;
}

static int drop_older_half(struct arena *arena, int folder_fd)
{
	AUTO_CLOSE int fd = openat(folder_fd, OWNERSHIP_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	struct bytes newer;

	if (fd < 0 || lseek(fd, 0, SEEK_END) <= OWNERSHIP_MAX_BYTES)
		return 0;
	if (lseek(fd, -OWNERSHIP_MAX_BYTES / 2, SEEK_END) < 0 ||
	    io_read_all(arena, fd, OWNERSHIP_MAX_BYTES, &newer) < 0)
		return -1;
	return io_replace_file(folder_fd, OWNERSHIP_FILE, strchrnul(newer.data, '\n'), 0600);
}

static int open_record(struct arena *arena, int folder_fd, struct ownership *ownership)
{
	const int flags = O_CREAT | O_NOFOLLOW | O_CLOEXEC;

	if (drop_older_half(arena, folder_fd) < 0)
		return -1;
	ownership->append_fd = openat(folder_fd, OWNERSHIP_FILE, O_WRONLY | O_APPEND | flags, 0600);
	ownership->read_fd = openat(folder_fd, OWNERSHIP_FILE, O_RDONLY | flags, 0600);
	return ownership->append_fd < 0 || ownership->read_fd < 0 ? -1 : 0;
}

static int begin_spans(struct arena *arena, int folder_fd, const struct plan *plan,
		       struct ownership *ownership)
{
	const char *git_dir = ownership->checkout.layout.git_dir;

	ARRAY_EACH(mount, &plan->mounts) {
		if (!lets_box_write(mount) || (ownership->span_fds.count >= MAX_SPANS &&
					       !(git_dir && path_within(git_dir, mount->source))))
			continue;

		int fd = checkout_begin_span(folder_fd, mount->source);

		if (fd < 0)
			return -1;
		*ARRAY_ADD(arena, &ownership->span_fds) = fd;
	}
	return 0;
}

int ownership_open(struct arena *arena, const struct store *store, const struct plan *plan,
		   struct ownership **out, struct error *err)
{
	struct ownership *ownership = *out = arena_alloc(arena, sizeof(*ownership));
	bool asks = asks_for_owners(plan->policy);
	size_t writable_count = count_writable(plan);

	ownership->read_fd = ownership->append_fd = -1;
	if (!asks && !writable_count)
		return 0;

	AUTO_CLOSE int folder_fd = io_open_or_make_dir(store->fd, CHECKOUT_FOLDER);

	/* Once some run has asked, the user's branch is noted before any box can rewrite HEAD. */
	if (folder_fd >= 0 && (asks || writable_count > MAX_SPANS ||
			       faccessat(folder_fd, OWNERSHIP_FILE, F_OK, 0) == 0))
		ownership->checkout = checkout_find(arena, folder_fd, plan->caller->project);
	if (folder_fd < 0 || begin_spans(arena, folder_fd, plan, ownership) < 0 ||
	    (asks && open_record(arena, folder_fd, ownership) < 0))
		return fail_errno(err, "write to %s/" CHECKOUT_FOLDER, store->path);
	if (asks)
		checkout_read_remotes(arena, plan->caller->home, &ownership->checkout);
	return 0;
}

void ownership_close(struct ownership *ownership)
{
	if (!ownership)
		return;
	ARRAY_EACH(fd, &ownership->span_fds)
		checkout_end_span(fd);
	close_fd(&ownership->read_fd);
	close_fd(&ownership->append_fd);
}
