/*
 * A pipe may carry an archive, which no filter must touch, and a box can make its output look like
 * one. So it is the readers that are judged, which the user has chosen. No process of a box is in
 * our session.
 */
#include "terminal/pipeline.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/io.h"
#include "base/text.h"

enum { MAX_STAGES = 16 };

/* They print the lines that they read, and take no keys. */
static const char text_tools[] = "cat tac tee head tail grep rg sed awk gawk mawk sort uniq cut tr "
				 "nl paste fold column ts";

struct stage {
	struct stat input, output; /* zeroes, if they cannot be seen */
	bool is_text_tool, is_in_our_job;
};

struct stages {
	struct stage *items;
	size_t count, capacity;
};

/* /proc/PID/stat starts "PID (NAME) STATE PARENT". */
static void add_stage(struct arena *arena, pid_t pid, struct stages *stages)
{
	struct bytes status;

	if (io_read_file(arena, AT_FDCWD, arena_printf(arena, "/proc/%d/stat", pid), 4096,
			 &status) < 0)
		return;

	const char *name = strchr(status.data, '(');
	char *end = strrchr(status.data, ')');

	if (!name || !end || strlen(end) < 4 || end[2] == 'Z' ||
	    strtol(end + 3, NULL, 10) == getpid())
		return;
	*end = '\0';

	struct stage *stage = ARRAY_ADD(arena, stages);

	*stage = (struct stage){ .is_text_tool = text_in_words(name + 1, text_tools),
				 .is_in_our_job = getpgid(pid) == getpgrp() };
	(void)stat(arena_printf(arena, "/proc/%d/fd/0", pid), &stage->input);
	(void)stat(arena_printf(arena, "/proc/%d/fd/1", pid), &stage->output);
}

/* Without /proc, it is empty. */
static struct strings list_session(struct arena *arena, pid_t session)
{
	struct strings names = { 0 };
	size_t kept = 0;

	(void)io_list_dir(arena, AT_FDCWD, "/proc", &names);
	ARRAY_EACH(name, &names) {
		pid_t pid = (pid_t)strtol(*name, NULL, 10);

		if (pid > 0 && getsid(pid) == session && pid != getpid())
			names.items[kept++] = *name;
	}
	names.count = kept;
	return names;
}

/* All of our session, except us and our workers. */
static struct stages list_stages(struct arena *arena)
{
	struct strings names = list_session(arena, getsid(0));
	struct stages stages = { 0 };

	ARRAY_EACH(name, &names)
		add_stage(arena, (pid_t)strtol(*name, NULL, 10), &stages);
	return stages;
}

/* A pty, a console or /dev/tty. A serial port may be waiting for firmware. */
static bool is_terminal(const struct stat *file)
{
	unsigned int kind = major(file->st_rdev);

	return S_ISCHR(file->st_mode) &&
	       (kind == 136 || kind == 5 || (kind == 4 && minor(file->st_rdev) < 64));
}

/* Where the pipe's contents go next; or NULL, unless only text tools read it. */
static const struct stat *next_file(const struct stages *stages, const struct stat *pipe)
{
	const struct stat *next = NULL;

	ARRAY_EACH(stage, stages) {
		if (stage->input.st_dev != pipe->st_dev || stage->input.st_ino != pipe->st_ino)
			continue;
		if (!stage->is_text_tool)
			return NULL;
		next = &stage->output;
	}
	return next;
}

bool pipeline_shows(int pipe_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct stat first;
	const struct stat *file = &first;

	if (fstat(pipe_fd, &first) < 0 || !S_ISFIFO(first.st_mode))
		return false;

	struct stages stages = list_stages(&arena);

	for (int i = 0; i < MAX_STAGES && file && S_ISFIFO(file->st_mode); i++)
		file = next_file(&stages, file);
	return file && is_terminal(file);
}

bool pipeline_spares_keyboard(void)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct stages stages = list_stages(&arena);

	ARRAY_EACH(stage, &stages)
		if (stage->is_in_our_job && (!stage->is_text_tool || is_terminal(&stage->input)))
			return false;
	return true;
}

bool pipeline_may_poll(pid_t session)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings names = list_session(&arena, session);
	struct bytes place;

	ARRAY_EACH(name, &names)
		if (io_read_file(&arena, AT_FDCWD, arena_printf(&arena, "/proc/%s/wchan", *name),
				 256, &place) < 0 ||
		    strstr(place.data, "poll") || strstr(place.data, "select"))
			return true;
	return false;
}
