/* Has udisks mount a matching USB drive, where no desktop does. */
#include <sys/mman.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/process.h"
#include "base/text.h"
#include "supervisor/state.h"

/* Time for a desktop to mount it first, and for udisks to have heard of it. */
enum { DESKTOP_MS = 1500 };

/* Not from PATH, which may lead into the project. */
static const char *const udisksctl_paths[] = { "/usr/local/bin/udisksctl", "/usr/bin/udisksctl",
					       "/run/current-system/sw/bin/udisksctl" };

__attribute__((noreturn)) static void become_udisksctl(const char *node, int output_fd)
{
	char *const words[] = { "udisksctl",	  "mount",	"--no-user-interaction",
				"--block-device", (char *)node, NULL };
	char *const no_variables[] = { NULL };
	int null_fd = open("/dev/null", O_RDONLY);

	if (dup2(null_fd, STDIN_FILENO) < 0 || dup2(output_fd, STDOUT_FILENO) < 0 ||
	    dup2(output_fd, STDERR_FILENO) < 0 || close_range(3, ~0U, 0) < 0 || setsid() < 0 ||
	    process_reset_signals() < 0)
		_exit(EXIT_AGENTBOX);
	for (size_t i = 0; i < COUNT_OF(udisksctl_paths); i++)
		execve(udisksctl_paths[i], words, no_variables);
	(void)io_write_all(STDERR_FILENO, "udisks2 is not installed",
			   strlen("udisks2 is not installed"));
	_exit(EXIT_AGENTBOX);
}

static void give_up(struct supervisor *supervisor, struct attachment *attachment,
		    const char *reason)
{
	error_set(&attachment->trouble,
		  "nothing has mounted the drive %s, and udisks did not either (%s); mount it "
		  "yourself, and it will appear",
		  attachment->match.arrival.source.real, reason);
	devices_tell(supervisor, attachment, attachment->trouble.text);
	close_fd(&attachment->fd);
}

static void ask_udisks(struct supervisor *supervisor, struct attachment *attachment)
{
	attachment->settled = true;
	attachment->fd = memfd_create("udisksctl", MFD_CLOEXEC);
	attachment->pid = attachment->fd < 0 ? -1 : process_fork_helper();
	if (attachment->pid == 0)
		become_udisksctl(attachment->match.arrival.source.real, attachment->fd);
	if (attachment->pid < 0)
		give_up(supervisor, attachment, strerror(errno));
}

/* It is asked once: a drive that the user has ejected stays ejected. */
void drive_see_to(struct supervisor *supervisor, struct attachment *attachment)
{
	int64_t wait_ms = attachment->since_ms + DESKTOP_MS - clock_steady_ms();
	char output[400] = "";

	if (attachment->match.is_mounted) {
		attachment->settled = true;
		attachment->trouble.text[0] = '\0';
		close_fd(&attachment->fd);
	} else if (!attachment->settled && wait_ms > 0) {
		devices_scan_within(&supervisor->devices, wait_ms);
	} else if (!attachment->settled) {
		ask_udisks(supervisor, attachment);
	} else if (attachment->pid == 0 &&
		   pread(attachment->fd, output, sizeof(output) - 1, 0) >= 0) {
		output[strcspn(output, "\n")] = '\0';
		give_up(supervisor, attachment, output);
	}
}
