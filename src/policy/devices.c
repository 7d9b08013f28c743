/* The `devices` key: its values, and what a device's settings come to. */
#include "policy/devices.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "policy/values.h"

const char *const device_kind_names[] = { "serial", "volume", "hid", "raw", "node" };

/* BUS-PORT, then .PORT for each hub on the way. */
static bool is_usb_port(const char *text)
{
	for (char separator = '-';; separator = '.') {
		size_t digits = strspn(text, TEXT_DIGITS);

		if (digits == 0 || digits > 3 || text[0] == '0')
			return false;
		if (text[digits] != separator)
			return !text[digits] && separator == '.';
		text += digits + 1;
	}
}

int device_value_port(const struct value_context *context, struct setting *setting)
{
	if (is_usb_port(setting->text))
		return 0;
	return fail(context->err,
		    "\"%s\" is not a USB port, like 1-2 or 1-2.3; `agentbox devices` lists them",
		    setting->text);
}

int device_value_id(const struct value_context *context, struct setting *setting)
{
	char *id = text_lower(context->arena, setting->text);

	if (strspn(id, TEXT_SMALL_HEX) != 4 || id[4] != ':' ||
	    (!text_equal(id + 5, "*") &&
	     (strlen(id + 5) != 4 || !text_made_of(id + 5, TEXT_SMALL_HEX))))
		return fail(context->err,
			    "\"%s\" is not a USB id, like 2e8a:000a or 2e8a:*; `agentbox devices` "
			    "lists them",
			    setting->text);
	setting->text = id;
	return 0;
}

int device_value_serial_number(const struct value_context *context, struct setting *setting)
{
	return *setting->text ? 0 :
				fail(context->err, "a serial number cannot be empty; leave it out");
}

int device_value_kind(const struct value_context *context, struct rule *rule)
{
	if (text_in_words(rule->text, "serial volume hid raw"))
		return 0;
	return fail(context->err, "\"%s\" is not a kind; they are serial, volume, hid and raw",
		    rule->text);
}

int device_value_node(const struct value_context *context, struct rule *rule)
{
	if (value_path_pattern(context, rule) < 0)
		return -1;
	if (path_within(rule->base, "/dev") && !path_within(rule->base, "/dev/shm") &&
	    !path_within(rule->base, "/dev/pts") &&
	    (!rule->pattern || !strchr(rule->pattern, '/')) && !strstr(rule->text, "**"))
		return 0;
	return fail(context->err,
		    "\"%s\" is not a device's path, like /dev/gpiochip0 or /dev/dri/*", rule->text);
}

int device_merge_flag(const struct value_context *context, struct policy *policy, char *text,
		      const struct origin *origin)
{
	const char *name = strsep(&text, "=");
	struct setting port = { .text = text ? text_after(text, "usb:") : NULL, .origin = *origin };

	if (!port.text)
		return fail_at(context->err, origin,
			       "write it like pico=usb:1-2; `agentbox devices` lists the ports");
	if (device_value_port(context, &port) < 0)
		return fail_located(context->err, origin);

	struct device *device = named_add(context, &device_objects, policy, name, origin);

	if (!device)
		return -1;
	device->usb_port = port;
	return 0;
}

bool device_is_usb(const struct device *device)
{
	return device->usb_port.text || device->usb_id.text || device->usb_serial.text;
}

int devices_check(const struct policy *policy, struct error *err)
{
	ARRAY_EACH(device, &policy->devices) {
		int by_path = !!device->serial.text + !!device->volume.text;

		if (device_is_usb(device) + by_path + !!device->nodes.count != 1)
			return fail_at(err, &device->origin,
				       "the device \"%s\" needs exactly one of \"usb\" (with a "
				       "port, id or serial), \"serial\", \"volume\" and \"nodes\"",
				       device->name);
		if (device->kinds.count && !device_is_usb(device))
			return fail_at(err, &device->kinds.items[0].origin,
				       "\"kinds\" goes with \"usb\" only; remove it");
		if (device->target.text && !by_path)
			return fail_at(
				err, &device->target.origin,
				"\"target\" goes with \"serial\" or \"volume\" only; remove it");
	}
	return 0;
}

bool device_has_kind(const struct device *device, enum device_kind kind)
{
	bool has = kind == KIND_SERIAL || kind == KIND_VOLUME;

	if (device->serial.text || device->volume.text)
		return kind == (device->serial.text ? KIND_SERIAL : KIND_VOLUME);
	if (device->nodes.count)
		return kind == KIND_NODE;
	/* Naming a kind replaces the default; a list of "!" entries alone only takes from it. */
	ARRAY_EACH(rule, &device->kinds)
		has &= rule->negated;
	ARRAY_EACH(rule, &device->kinds)
		if (text_equal(rule->text, device_kind_names[kind]))
			has = !rule->negated;
	return has;
}

bool devices_have_serial(const struct policy *policy)
{
	ARRAY_EACH(device, &policy->devices)
		if (device_has_kind(device, KIND_SERIAL))
			return true;
	return false;
}

bool device_matches_usb(const struct device *device, const char *port, const char *id,
			const char *serial_number)
{
	const char *behind = device->usb_port.text ? text_after(port, device->usb_port.text) : "";

	return device_is_usb(device) && behind && (!*behind || *behind == '.') &&
	       (!device->usb_id.text || pattern_match(device->usb_id.text, id)) &&
	       (!device->usb_serial.text || text_equal(device->usb_serial.text, serial_number));
}

bool device_lists_node(const struct device *device, const char *path)
{
	bool listed = false;

	ARRAY_EACH(rule, &device->nodes) {
		const char *rest = path_below(path, rule->base);

		if (rest && (rule->pattern ? pattern_match(rule->pattern, rest) : !*rest))
			listed = !rule->negated;
	}
	return listed;
}

const char *device_describe(struct arena *arena, const struct device *device)
{
	struct strings words = { 0 };

	for (enum device_kind kind = KIND_SERIAL; kind <= KIND_NODE; kind++)
		if (device_has_kind(device, kind))
			strings_add(arena, &words, device_kind_names[kind]);

	const char *kinds = strings_join(arena, &words, ", ");

	words.count = 0;
	for (const struct key *key = device_keys; key->name; key++) {
		const struct setting *setting = key_setting(key, device);

		if (key->shape == KEY_TEXT && setting->text)
			strings_add(arena, &words,
				    setting->path && setting != &device->target ?
					    setting->path :
					    arena_printf(arena, "%s %s", key->name, setting->text));
	}
	ARRAY_EACH(rule, &device->nodes)
		strings_add(arena, &words, rule_as_written(arena, rule));
	return arena_printf(arena, "%s (%s)", strings_join(arena, &words, ", "), kinds);
}
