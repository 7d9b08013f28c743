/* Copies a plain file or a link into the box's home, with what the policy's `files` add to it. */
#include <limits.h>

#include "base/copy.h"
#include "base/path.h"
#include "base/text.h"
#include "import/job.h"

static int fill(const struct job *job, int fd, int source_fd, const struct stat *status,
		const char *added)
{
	const bool is_program = source_fd < 0 ? text_after(added, "#!") != NULL :
						(status->st_mode & S_IXUSR) != 0;
	const char *gap = source_fd >= 0 && *added ? "\n\n" : "";
	const char *end = arena_printf(job->arena, "%s%s", gap, added);

	if ((source_fd >= 0 && copy_contents(source_fd, 0, fd, 0, status->st_size) < 0) ||
	    (*end && (lseek(fd, 0, SEEK_END) < 0 || io_write_all(fd, end, strlen(end)) < 0)) ||
	    (is_program && fchmod(fd, 0700) < 0))
		return -1;
	/* With an old time, a change within the clock's present tick shows in the stamp too. */
	return source_fd < 0 ?
		       0 :
		       futimens(fd, (struct timespec[]){ status->st_atim, status->st_mtim });
}

static bool has_same_bytes(int one_fd, int other_fd)
{
	char one[16384];
	char other[sizeof(one)];

	for (off_t at = 0;;) {
		const ssize_t got = pread(one_fd, one, sizeof(one), at);

		if (got < 0 || pread(other_fd, other, sizeof(other), at) != got ||
		    memcmp(one, other, (size_t)got) != 0)
			return false;
		if (got == 0)
			return true;
		at += got;
	}
}

/* Is what lies at the path no different from the draft? The draft's folder is open. */
static bool is_like_draft(struct job *job, const char *path, const char *link, int draft_fd)
{
	char text[PATH_MAX] = "";

	if (link)
		return readlinkat(job->home.folder_fd, path_name(path), text, sizeof(text) - 1) >
			       0 &&
		       text_equal(text, link);

	AUTO_CLOSE int fd = home_open_file(&job->home, path);

	return fd >= 0 && has_same_bytes(fd, draft_fd);
}

/* The user's version takes the place of one that a box wrote, which is kept beside it. */
static int make_way(struct job *job, const struct import_item *item, const struct record *record,
		    int draft_fd)
{
	const uint64_t found = home_stamp(&job->home, record->path);
	const char *aside;

	if (!found || found == record->copy_stamp ||
	    is_like_draft(job, record->path, item->link, draft_fd))
		return 0;
	if (home_set_aside(&job->home, record->path, &aside) < 0)
		return -1;
	job_say(job,
		"a box had changed its copy of ~/%s, which is renewed; that version is %s in "
		"the box",
		record->path, aside);
	return 0;
}

int sync_plain(struct job *job, const struct import_item *item, struct record *record)
{
	const struct strings additions = job_additions(job, item->path);
	const char *added = strings_join(job->arena, &additions, "\n");
	const uint64_t stamp = stamp_with(item->stamp, added);
	struct stat status = { 0 };
	const char *name;

	if (job->home.home_fd < 0 ||
	    (stamp == record->stamp && home_stamp(&job->home, record->path) == record->copy_stamp))
		return 0;

	const bool has_source = item->source && !item->link;
	AUTO_CLOSE int source_fd = has_source ? job_open_source(job, item, &status) : -1;

	if (has_source && source_fd < 0 && !additions.count)
		return 0;

	const int made = home_draft(&job->home, record->path, item->link, &name);
	AUTO_CLOSE int fd = item->link ? -1 : made;

	if (made < 0)
		return -1;
	if ((fd >= 0 && fill(job, fd, source_fd, &status, added) < 0) ||
	    make_way(job, item, record, fd) < 0) {
		home_discard(&job->home, name);
		return -1;
	}
	if (home_commit(&job->home, record->path, name) < 0)
		return -1;
	*record = (struct record){ .path = record->path,
				   .source = item->source ? item->source : "",
				   .stamp = stamp,
				   .copy_stamp = home_stamp(&job->home, record->path),
				   .settings = "",
				   .lines = "" };
	job->ledger.has_changed = true;
	return 0;
}
