/* Checks whether a device may go into a box. `never` and agentbox's own folders bind it too. */
#include "plan/devices.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "host/nodes.h"
#include "plan/access.h"
#include "plan/steps.h"

struct arrival plan_arrival(struct arena *arena, const struct plan *plan,
			    const struct device *device, enum device_kind kind, const char *path)
{
	const char *target = device->target.text ? device->target.path : path;
	struct arrival arrival = { .device = device,
				   .kind = kind,
				   .source = *resolve_path(arena, path),
				   .target = plan_real_target(arena, plan, target) };

	if (arrival.source.error || lstat(arrival.source.real, &arrival.status) < 0)
		arrival.status = (struct stat){ 0 };
	return arrival;
}

static bool overlap(const char *left, const char *right)
{
	return path_within(left, right) || path_within(right, left);
}

static int check_never(struct arena *arena, const struct rules *rules, const char *source,
		       struct error *err)
{
	ARRAY_EACH(rule, rules) {
		const char *base = resolve_path(arena, rule->base)->real;
		const char *rest = path_below(source, base);

		if (overlap(source, resolve_path(arena, rule->path)->real) ||
		    (rule->pattern &&
		     (rest ? pattern_overlaps(rule->pattern, rest) : path_within(base, source))))
			return fail(err, "%s is covered by never %s", source,
				    rule_describe(arena, rule));
	}
	return 0;
}

/* A USB disk may hold the system, or the home: a matching port must not hand those over. */
static int check_volume(struct arena *arena, const struct plan *plan, const char *source,
			struct error *err)
{
	if (plan_is_reserved(source) || path_within(plan->home, source) ||
	    path_within(plan->caller->project, source) ||
	    text_in_words(source, "/boot /boot/efi /efi /home /tmp /var"))
		return fail(err,
			    "%s holds your system, your home or the project; it is no drive to "
			    "hand over",
			    source);
	ARRAY_EACH(own, &plan->caller->own_dirs)
		if (overlap(source, resolve_path(arena, *own)->real))
			return fail(err, "%s overlaps agentbox's own folder %s", source, *own);
	ARRAY_EACH(mount, &plan->mounts)
		if (mount->kind == MOUNT_GRANT && path_within(mount->source, source))
			return fail(err, "%s holds %s, which has rules of its own", source,
				    mount->source);
	return 0;
}

static int check_type(struct arena *arena, const struct arrival *arrival, struct error *err)
{
	const struct stat *status = &arrival->status;
	const char *source = arrival->source.real;

	if (arrival->kind == KIND_VOLUME)
		return S_ISDIR(status->st_mode) ?
			       0 :
			       fail(err,
				    "%s is not a folder; name the one where the drive is mounted",
				    source);
	if (!S_ISCHR(status->st_mode) && !S_ISBLK(status->st_mode))
		return fail(err, "%s is not a device; grant files under \"filesystem\"", source);

	const char *danger = node_danger(arena, status);

	if (danger)
		return fail(err, "%s is %s, which no box may have", source, danger);
	if (arrival->kind == KIND_SERIAL && !node_is_terminal(arena, status))
		return fail(err, "%s is not a serial port; list it under \"nodes\"", source);
	if (arrival->kind == KIND_NODE && node_is_terminal(arena, status))
		return fail(err, "%s is a serial port; name it with \"serial\"", source);
	return 0;
}

static int check_target(struct arena *arena, const struct plan *plan, const char *target,
			struct error *err)
{
	const struct plan_mount *around = plan_mount_at(plan, target);

	ARRAY_EACH(mount, &plan->mounts)
		if (path_within(mount->target, target))
			return fail(err, "at %s it would cover %s; choose another \"target\"",
				    target, mount->target);
	ARRAY_EACH(link, &plan->links)
		if (overlap(link->location, target))
			return fail(err, "the box has a link at %s; choose another \"target\"",
				    link->location);
	if (around && around->kind != MOUNT_GRANT && around->kind != MOUNT_SCRATCH &&
	    around->kind != MOUNT_HOME)
		return fail(err, "%s is inside %s; give the device a \"target\", like /dev/ttyUSB0",
			    target, plan_mount_cause(arena, around));
	return 0;
}

int plan_check_arrival(struct arena *arena, const struct plan *plan, const struct arrival *arrival,
		       struct error *err)
{
	const char *source = arrival->source.real;
	const struct symlink *planted = plan_planted_link(plan, &arrival->source.links);

	if (planted)
		return fail(err,
			    "a box could have made the link %s; name the device by its own path",
			    planted->location);
	if ((arrival->status.st_mode && check_type(arena, arrival, err) < 0) ||
	    (arrival->kind == KIND_VOLUME && check_volume(arena, plan, source, err) < 0) ||
	    check_never(arena, &plan->policy->never_read, source, err) < 0 ||
	    check_never(arena, &plan->policy->never_delete, source, err) < 0 ||
	    check_never(arena, &plan->policy->never_write, source, err) < 0)
		return -1;
	return check_target(arena, plan, arrival->target, err);
}

static int check_path(struct arena *arena, const struct plan *plan, const struct device *device,
		      enum device_kind kind, const char *path, const struct origin *origin,
		      struct error *err)
{
	struct arrival arrival = plan_arrival(arena, plan, device, kind, path);

	return plan_check_arrival(arena, plan, &arrival, err) < 0 ? fail_located(err, origin) : 0;
}

int plan_check_devices(struct arena *arena, const struct plan *plan, struct error *err)
{
	ARRAY_EACH(device, &plan->policy->devices) {
		const struct setting *named = device->serial.text ? &device->serial :
								    &device->volume;

		if (named->text &&
		    check_path(arena, plan, device, device->serial.text ? KIND_SERIAL : KIND_VOLUME,
			       named->path, &named->origin, err) < 0)
			return -1;
		ARRAY_EACH(rule, &device->nodes)
			if (!rule->pattern && device_lists_node(device, rule->path) &&
			    check_path(arena, plan, device, KIND_NODE, rule->path, &rule->origin,
				       err) < 0)
				return -1;
	}
	return 0;
}
