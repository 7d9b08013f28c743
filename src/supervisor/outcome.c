/* How a run ended, and the status file, which may lie where the box can write. */
#include "supervisor/outcome.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

void outcome_to_json(const struct outcome *outcome, struct json_object *object)
{
	static const char *const reasons[] = { [END_SETUP] = "setup",
					       [END_EXIT] = "exit",
					       [END_SIGNAL] = "signal",
					       [END_TIMEOUT] = "timeout" };

	json_set_text(object, "run", outcome->run_id[0] ? outcome->run_id : NULL);
	json_set_number(object, "exit_code", outcome->exit_code);
	if (outcome->signal)
		json_set_number(object, "signal", outcome->signal);
	else
		json_set(object, "signal", NULL);
	json_set_text(object, "reason", reasons[outcome->reason]);
	json_set_seconds(object, "wall_seconds", outcome->wall_ms);
	json_set_seconds(object, "cpu_seconds", outcome->cpu_ms);
	json_set_number(object, "peak_memory_bytes", outcome->peak_memory_bytes);
	json_set_number(object, "denied", (int64_t)outcome->denied);
	json_set_number(object, "changed", (int64_t)outcome->changed);
	json_set_number(object, "held", (int64_t)outcome->held);
}

static int open_folder(struct arena *arena, const char *project, const char *path,
		       struct error *err)
{
	struct resolution folder = resolve_path(arena, path_parent(arena, path));

	ARRAY_EACH(link, &folder.links)
		if (path_within(link->location, project) && !text_equal(project, "/") &&
		    !path_within(folder.real, project))
			return fail(err,
				    "--status: the link %s leads out of the project, and a box "
				    "could have "
				    "made it; name the folder %s itself",
				    link->location, folder.real);

	AUTO_CLOSE int fd = io_open_exact(AT_FDCWD, folder.real, O_PATH | O_DIRECTORY);

	if (fd < 0 || faccessat(fd, ".", W_OK, AT_EACCESS) < 0 ||
	    (unlinkat(fd, path_name(path), 0) < 0 && errno != ENOENT))
		return fail_errno(err, "write the status file %s", path);
	return take_fd(&fd);
}

int status_file_open(struct arena *arena, const char *project, const char *path,
		     struct status_file *out, struct error *err)
{
	const char *absolute = path_join(arena, project, path);
	bool is_stream = (path_within(absolute, "/dev") && !path_within(absolute, "/dev/shm")) ||
			 path_within(absolute, "/proc");
	int fd = is_stream ? open(absolute, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC) :
			     open_folder(arena, project, absolute, err);

	if (fd < 0)
		return is_stream ? fail_errno(err, "write the status file %s", path) : -1;
	*out = (struct status_file){ fd, is_stream ? NULL : path_name(absolute), path };
	return 0;
}

int status_file_write(struct arena *arena, struct status_file *file, const struct outcome *outcome,
		      struct error *err)
{
	AUTO_JSON struct json_object *status = json_new_object();
	AUTO_CLOSE int fd = take_fd(&file->fd);

	outcome_to_json(outcome, status);

	const char *text = json_render(arena, status, JSON_ONE_LINE);

	if ((file->name ? io_replace_file(fd, file->name, text, 0666) :
			  io_write_all(fd, text, strlen(text))) < 0)
		return fail_errno(err, "write the status file %s", file->path);
	return 0;
}
