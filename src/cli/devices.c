/* `agentbox devices` */
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "host/usb.h"

static bool has_kind(const struct usb_nodes *nodes, const char *port, enum device_kind kind)
{
	ARRAY_EACH(node, nodes)
		if (node->kind == kind && text_equal(node->port, port))
			return true;
	return false;
}

/* The name is made from the port: no string of the device's own goes into a policy. */
static struct json_object *snippet(struct arena *arena, const struct usb_nodes *nodes,
				   const struct usb_node *usb)
{
	struct json_object *policy = json_new_object();
	struct json_object *device = json_member_object(json_member_object(policy, "devices"),
							arena_printf(arena, "usb-%s", usb->port));

	json_set_text(json_member_object(device, "usb"), "port", usb->port);
	if (!usb->is_hub && !has_kind(nodes, usb->port, KIND_SERIAL) &&
	    !has_kind(nodes, usb->port, KIND_VOLUME))
		json_append(json_set(device, "kinds", json_new_array()),
			    json_new_text(has_kind(nodes, usb->port, KIND_HID) ? "hid" : "raw"));
	return policy;
}

static struct json_object *device_to_json(struct arena *arena, const struct usb_nodes *nodes,
					  const struct usb_node *usb)
{
	struct json_object *device = json_new_object();

	json_set_text(device, "port", usb->port);
	json_set_text(device, "id", usb->id);
	json_set_text(device, "serial", usb->serial_number);
	json_set_text(device, "manufacturer", usb->manufacturer);
	json_set_text(device, "product", usb->product);
	json_set_bool(device, "hub", usb->is_hub);

	struct json_object *list = json_set(device, "nodes", json_new_array());

	ARRAY_EACH(node, nodes) {
		if (!text_equal(node->port, usb->port) || node->is_hub)
			continue;

		struct json_object *entry = json_append(list, json_new_object());

		json_set_text(entry, "kind", device_kind_names[node->kind]);
		json_set_text(entry, "path", node->path);
	}
	json_set(device, "policy", snippet(arena, nodes, usb));
	return device;
}

static void print_device(struct arena *arena, const struct usb_nodes *nodes,
			 const struct usb_node *usb)
{
	AUTO_JSON struct json_object *policy = snippet(arena, nodes, usb);
	const char *line = json_render(arena, policy, JSON_ONE_LINE);

	cli_print("%-8s %s  %s %s%s%s%s", usb->port, usb->id, usb->manufacturer, usb->product,
		  *usb->serial_number ? ", serial " : "", usb->serial_number,
		  usb->is_hub ? " (a hub: this grants all behind it)" : "");
	ARRAY_EACH(node, nodes)
		if (text_equal(node->port, usb->port) && !node->is_hub)
			cli_print("         %-7s %s", device_kind_names[node->kind], node->path);
	printf("         policy  %s", line);
}

int command_devices(struct invocation *call)
{
	AUTO_JSON struct json_object *list = json_new_array();
	struct usb_nodes nodes;

	if (usb_scan(call->arena, &nodes, call->err) < 0)
		return -1;
	ARRAY_EACH(usb, &nodes) {
		if (usb->kind != KIND_RAW)
			continue;
		if (call->arguments.json)
			json_append(list, device_to_json(call->arena, &nodes, usb));
		else
			print_device(call->arena, &nodes, usb);
	}
	if (call->arguments.json)
		cli_print_json(list);
	else if (nodes.count == 0)
		say("no USB device is plugged in");
	return 0;
}
