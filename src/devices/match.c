/* Which of the host's devices the policy gives the box, right now. */
#include "devices/match.h"

#include <sys/inotify.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "host/mounts.h"
#include "host/usb.h"

struct matcher {
	struct arena *arena;
	const struct plan *plan;
	int inotify_fd;
	struct matches found;
	struct error *err;
};

/* A folder that is not there yet is waited for in the nearest one that is. */
static int watch_folder(const struct matcher *matcher, const char *path)
{
	const uint32_t changes = IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MOVE_SELF |
				 IN_ONLYDIR;

	if (inotify_add_watch(matcher->inotify_fd, path, changes) >= 0)
		return 0;
	if (errno == ENOSPC || text_equal(path, "/"))
		return fail_errno(matcher->err,
				  "watch %s for devices (see fs.inotify.max_user_watches)", path);
	if (watch_folder(matcher, path_parent(matcher->arena, path)) < 0)
		return -1;
	/* The folder may have been made just now. */
	(void)inotify_add_watch(matcher->inotify_fd, path, changes);
	return 0;
}

/* If two rules match the same source or target, the first wins. */
static void add(struct matcher *matcher, struct match *match)
{
	const struct arrival *arrival = &match->arrival;

	if (!arrival->status.st_mode)
		return;
	ARRAY_EACH(known, &matcher->found) {
		if (text_equal(known->arrival.source.real, arrival->source.real) ||
		    (known->arrival.target && arrival->target &&
		     text_equal(known->arrival.target, arrival->target)))
			return;
		/* Cheap adapters share a serial number. */
		if (known->link && match->link && text_equal(known->link, match->link))
			match->link = NULL;
	}
	ARRAY_APPEND(matcher->arena, &matcher->found, match);
}

static int match_path(struct matcher *matcher, const struct device *device, enum device_kind kind,
		      const char *path)
{
	struct resolution *found = resolve_path(matcher->arena, path);

	ARRAY_EACH(link, &found->links)
		if (watch_folder(matcher, path_parent(matcher->arena, link->location)) < 0)
			return -1;
	if (watch_folder(matcher, path_parent(matcher->arena, found->real)) < 0)
		return -1;

	struct match match = { .arrival = plan_arrival(matcher->arena, matcher->plan, device, kind,
						       path),
			       .place = path };

	if (kind != KIND_NODE || !S_ISDIR(match.arrival.status.st_mode))
		add(matcher, &match);
	return 0;
}

static int match_nodes(struct matcher *matcher, const struct device *device,
		       const struct rule *rule)
{
	struct strings names = { 0 };

	if (rule->pattern && watch_folder(matcher, rule->base) < 0)
		return -1;
	if (!rule->pattern)
		strings_add(matcher->arena, &names, ".");
	else if (io_list_dir(matcher->arena, AT_FDCWD, rule->base, &names) < 0)
		return 0;
	ARRAY_EACH(name, &names) {
		const char *path = path_join(matcher->arena, rule->base, *name);

		if (device_lists_node(device, path) &&
		    match_path(matcher, device, KIND_NODE, path) < 0)
			return -1;
	}
	return 0;
}

static int match_paths(struct matcher *matcher, const struct device *device)
{
	if (device->serial.text)
		return match_path(matcher, device, KIND_SERIAL, device->serial.path);
	if (device->volume.text)
		return match_path(matcher, device, KIND_VOLUME, device->volume.path);
	ARRAY_EACH(rule, &device->nodes)
		if (!rule->negated && match_nodes(matcher, device, rule) < 0)
			return -1;
	return 0;
}

static void match_drive(struct matcher *matcher, const struct usb_node *node, struct match *drive,
			const struct host_mounts *mounts)
{
	ARRAY_EACH(mount, mounts) {
		/* btrfs has device numbers of its own making. */
		if (mount->device != node->number && !text_equal(mount->source, node->path))
			continue;

		struct match volume = *drive;

		volume.arrival = plan_arrival(matcher->arena, matcher->plan, drive->arrival.device,
					      KIND_VOLUME, mount->point);
		drive->is_mounted = true;
		/* Something else may have been mounted over it. */
		if (volume.arrival.status.st_dev == mount->device)
			add(matcher, &volume);
	}
	drive->arrival.target = NULL;
	if (node->can_hold_files)
		add(matcher, drive);
}

static void match_usb_node(struct matcher *matcher, const struct device *device,
			   const struct usb_node *node, const struct host_mounts *mounts)
{
	struct arena *arena = matcher->arena;

	/* A hub's own node can switch the power of every port on it. */
	if (node->is_hub || !device_has_kind(device, node->kind) ||
	    !device_matches_usb(device, node->port, node->id, node->serial_number))
		return;

	struct match match = {
		.arrival = plan_arrival(arena, matcher->plan, device, node->kind, node->path),
		.link = node->by_id ? arena_printf(arena, "/dev/serial/by-id/%s", node->by_id) :
				      NULL,
		.place = arena_printf(arena, "%s %s", node->port,
				      node->interface ? node->interface : ""),
		.usb_port = node->port,
		.usb_id = node->id,
	};

	if (match.arrival.status.st_rdev != node->number)
		return;
	if (node->kind == KIND_VOLUME)
		match_drive(matcher, node, &match, mounts);
	else
		add(matcher, &match);
}

static int match_usb(struct matcher *matcher)
{
	struct strings buses = { 0 };
	struct host_mounts mounts;
	struct usb_nodes nodes;

	if (watch_folder(matcher, "/dev") < 0 || watch_folder(matcher, "/dev/bus/usb") < 0)
		return -1;
	if (io_list_dir(matcher->arena, AT_FDCWD, "/dev/bus/usb", &buses) == 0)
		ARRAY_EACH(bus, &buses)
			if (watch_folder(matcher, path_join(matcher->arena, "/dev/bus/usb", *bus)) <
			    0)
				return -1;
	if (usb_scan(matcher->arena, &nodes, matcher->err) < 0 ||
	    host_mounts_read(matcher->arena, &mounts, matcher->err) < 0)
		return -1;
	ARRAY_EACH(device, &matcher->plan->policy->devices)
		ARRAY_EACH(node, &nodes)
			match_usb_node(matcher, device, node, &mounts);
	return 0;
}

int match_devices(struct arena *arena, const struct plan *plan, int inotify_fd, struct matches *out,
		  struct error *err)
{
	struct matcher matcher = {
		.arena = arena, .plan = plan, .inotify_fd = inotify_fd, .err = err
	};
	bool any_usb = false;

	ARRAY_EACH(device, &plan->policy->devices) {
		any_usb |= device_is_usb(device);
		if (match_paths(&matcher, device) < 0)
			return -1;
	}
	if (any_usb && match_usb(&matcher) < 0)
		return -1;
	*out = matcher.found;
	return 0;
}
