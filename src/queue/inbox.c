/* Finds the waiting requests. It keeps a batch of them at most, however many there are. */
#include "queue/inbox.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/json.h"
#include "base/pattern.h"
#include "base/resolve.h"
#include "base/text.h"

/* How long a request must be unchanged; longer where we cannot ask who has the file open. */
enum { SETTLING_MS = 1000, BLIND_SETTLING_MS = 5000, MAX_FOLDER_BYTES = 200, MAX_NAMESAKES = 100 };

static const char *const not_requests[] = {
	".*",
	"#*#",
	"~$*",
	"*~",
	"4913",
	"*.sw[a-px]",
	"*.bak",
	"*.orig",
	"*.tmp",
	"*.part",
	"*.crdownload",
	"*___jb_*",
	"*:Zone.Identifier",
	"Thumbs.db",
	"desktop.ini",
};

int inbox_open(struct arena *arena, const char *requests, const char *deliverables,
	       struct inbox *inbox, struct error *err)
{
	inbox->deliverables_fd = inbox->work_fd = inbox->inotify_fd = -1;
	if ((inbox->requests_fd = open(requests, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return fail_errno(err, "open the folder of requests %s", requests);
	if ((mkdir(deliverables, 0777) < 0 && errno != EEXIST) ||
	    (inbox->deliverables_fd = open(deliverables, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    (inbox->work_fd = io_open_or_make_dir(inbox->deliverables_fd, QUEUE_WORK)) < 0)
		return fail_errno(err, "write in %s", deliverables);
	inbox->deliverables = resolve_path(arena, deliverables)->real;
	inbox->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (inbox->inotify_fd < 0 ||
	    inotify_add_watch(inbox->inotify_fd, requests,
			      IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE) < 0)
		return fail_errno(err, "watch %s", requests);
	/* The holder of a lease gets SIGIO when someone opens the file. */
	(void)signal(SIGIO, SIG_IGN);
	return 0;
}

void inbox_close(struct inbox *inbox)
{
	close_fd(&inbox->requests_fd);
	close_fd(&inbox->deliverables_fd);
	close_fd(&inbox->work_fd);
	close_fd(&inbox->inotify_fd);
}

static char *writing_slot(struct inbox *inbox, const char *name)
{
	for (size_t i = 0; i < INBOX_MAX_WRITING; i++)
		if (text_equal(inbox->writing[i], name))
			return inbox->writing[i];
	return NULL;
}

static void note_event(struct inbox *inbox, const struct inotify_event *event)
{
	char *slot = event->len ? writing_slot(inbox, event->name) : NULL;

	if (event->mask & IN_Q_OVERFLOW)
		memset(inbox->writing, 0, sizeof(inbox->writing));
	else if (slot && !(event->mask & IN_MODIFY))
		*slot = '\0';
	else if (!slot && event->mask & IN_MODIFY && (slot = writing_slot(inbox, "")))
		text_copy(slot, NAME_MAX + 1, event->name);
}

static void read_events(struct inbox *inbox)
{
	_Alignas(struct inotify_event) char events[4096];

	for (ssize_t length; (length = read(inbox->inotify_fd, events, sizeof(events))) > 0;)
		for (const char *at = events; at < events + length;
		     at += sizeof(struct inotify_event) +
			   ((const struct inotify_event *)(const void *)at)->len)
			note_event(inbox, (const void *)at);
}

static const char *stem_of(struct arena *arena, const char *name)
{
	const char *dot = strrchr(name, '.');

	return arena_copy(arena, name,
			  strnlen(name, dot && dot - name < MAX_FOLDER_BYTES ?
						(size_t)(dot - name) :
						MAX_FOLDER_BYTES));
}

/* "a.md" and "a.txt" both want the folder "a". A folder's status file names its request. */
const char *inbox_folder_for(struct arena *arena, const struct inbox *inbox, const char *name,
			     bool *is_done)
{
	AUTO_JSON struct json_object *own = json_new_text(name);
	const char *stem = stem_of(arena, name);
	const char *folder = stem;
	struct bytes text;

	*is_done = false;
	for (int number = 2;
	     number < MAX_NAMESAKES &&
	     io_read_file(arena, inbox->deliverables_fd,
			  arena_printf(arena, "%s/status.json", folder), 4096, &text) == 0;
	     number++) {
		AUTO_JSON struct json_object *status = json_tokener_parse(text.data);
		const char *owner = json_get_text(status, "request");

		if ((*is_done = !owner || text_equal(owner, json_object_get_string(own))))
			break;
		folder = arena_printf(arena, "%s-%d", stem, number);
	}
	return folder;
}

/* A request's lock is one byte of a shared file, so no lock file has to be cleared away. */
static struct flock lock_for(const char *name)
{
	AUTO_ARENA struct arena arena = { 0 };

	return (struct flock){ .l_type = F_WRLCK,
			       .l_start = (off_t)(text_hash(stem_of(&arena, name)) >> 2),
			       .l_len = 1 };
}

static int open_lock(const struct inbox *inbox)
{
	return openat(inbox->work_fd, ".lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/* The kernel refuses a lease while the file is open for writing. Only its owner can ask. */
static bool is_finished(struct inbox *inbox, const char *name, const struct stat *status)
{
	AUTO_CLOSE int fd = io_open_exact(inbox->requests_fd, name, O_RDONLY | O_NONBLOCK);
	bool has_lease = fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
	struct timespec now;

	if (status->st_size == 0 ||
	    (!has_lease && (errno == EAGAIN || writing_slot(inbox, name)))) {
		inbox->unfinished_count++;
		return false;
	}
	clock_gettime(CLOCK_REALTIME, &now);

	int64_t age_ms = (now.tv_sec - status->st_ctim.tv_sec) * 1000 +
			 (now.tv_nsec - status->st_ctim.tv_nsec) / 1000000;
	bool has_settled = labs(age_ms) >= (has_lease ? SETTLING_MS : BLIND_SETTLING_MS);

	inbox->has_settling |= !has_settled;
	return has_settled;
}

static bool is_request(const struct inbox *inbox, const char *name, struct stat *status)
{
	for (size_t i = 0; i < COUNT_OF(not_requests); i++)
		if (pattern_match_name(not_requests[i], name))
			return false;
	return io_status(inbox->requests_fd, name, status) == 0 && S_ISREG(status->st_mode);
}

static bool is_ready(struct inbox *inbox, const char *name, const struct stat *status)
{
	AUTO_ARENA struct arena arena = { 0 };
	bool is_done;

	inbox_folder_for(&arena, inbox, name, &is_done);
	return !is_done && is_finished(inbox, name, status);
}

static bool is_older(const struct waiting_request *left, const struct waiting_request *right)
{
	if (left->written.tv_sec != right->written.tv_sec)
		return left->written.tv_sec < right->written.tv_sec;
	if (left->written.tv_nsec != right->written.tv_nsec)
		return left->written.tv_nsec < right->written.tv_nsec;
	return strverscmp(left->name, right->name) < 0;
}

static void consider(struct inbox *inbox, int lock_fd, const char *name)
{
	struct waiting_request request;
	struct flock lock = lock_for(name);
	struct stat status;

	if (!is_request(inbox, name, &status))
		return;
	request.written = status.st_mtim;
	text_copy(request.name, sizeof(request.name), name);
	if ((inbox->count == INBOX_BATCH && !is_older(&request, &inbox->batch[INBOX_BATCH - 1])) ||
	    !is_ready(inbox, name, &status) ||
	    (fcntl(lock_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK))
		return;

	size_t at = inbox->count < INBOX_BATCH ? inbox->count++ : INBOX_BATCH - 1;

	for (; at > 0 && is_older(&request, &inbox->batch[at - 1]); at--)
		inbox->batch[at] = inbox->batch[at - 1];
	inbox->batch[at] = request;
}

int inbox_scan(struct inbox *inbox, struct error *err)
{
	AUTO_CLOSE int lock_fd = open_lock(inbox);
	AUTO_CLOSE int fd = openat(inbox->requests_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (folder)
		take_fd(&fd);
	if (!folder || lock_fd < 0)
		return fail_errno(err, "look for requests");
	read_events(inbox);
	inbox->count = inbox->next = inbox->unfinished_count = 0;
	inbox->has_settling = false;
	for (const struct dirent *entry; (entry = readdir(folder));)
		consider(inbox, lock_fd, entry->d_name);
	return 0;
}

int inbox_claim(struct inbox *inbox, const char *name)
{
	AUTO_CLOSE int fd = open_lock(inbox);
	struct flock lock = lock_for(name);
	struct stat status;

	read_events(inbox);
	return fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0 && is_request(inbox, name, &status) &&
			       is_ready(inbox, name, &status) ?
		       take_fd(&fd) :
		       -1;
}
