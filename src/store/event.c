/* Turns events into lines of the audit log. */
#include "store/event.h"

#include "base/cleanup.h"

static const struct {
	const char *name;
	bool counts_denials;
	bool is_past_cap; /* a box cannot cause many, so it is written even to a full log */
} kinds[] = {
	[EVENT_DNS] = { "dns", .counts_denials = true },
	[EVENT_CONNECT] = { "connect", .counts_denials = true },
	[EVENT_REQUEST] = { "request", .counts_denials = true },
	[EVENT_PUSH] = { "push", .counts_denials = true },
	[EVENT_SIGN] = { "sign", .counts_denials = true },
	[EVENT_BROWSER] = { .name = "request" },
	[EVENT_LOGIN] = { .name = "login" },
	[EVENT_SENSITIVE] = { .name = "sensitive" },
	[EVENT_PROTECT] = { .name = "protect" },
	[EVENT_DEVICE] = { .name = "device" },
	[EVENT_EXEC] = { .name = "exec" },
	[EVENT_ASK] = { .name = "ask" },
	[EVENT_GRANT] = { "grant", .is_past_cap = true },
	[EVENT_LIMIT] = { "limit", .is_past_cap = true },
	[EVENT_STOP] = { "stop", .is_past_cap = true },
};

/* In the order of the log, where they follow the action, the verdict and the rule. */
static const struct {
	char key[10];
	uint8_t offset;
} text_fields[] = {
	{ "rule_from", offsetof(struct event, rule_from) },
	{ "kind", offsetof(struct event, device_kind) },
	{ "host", offsetof(struct event, host) },
	{ "method", offsetof(struct event, method) },
	{ "path", offsetof(struct event, path) },
	{ "ref", offsetof(struct event, ref) },
	{ "usb_port", offsetof(struct event, usb_port) },
	{ "usb_id", offsetof(struct event, usb_id) },
	{ "digest", offsetof(struct event, digest) },
	{ "command", offsetof(struct event, command) },
	{ "limit", offsetof(struct event, limit) },
	{ "address", offsetof(struct event, address) },
	{ "reason", offsetof(struct event, reason) },
};

static void add_fields(struct json_object *line, const struct event *event)
{
	bool is_sensitive = event->kind == EVENT_SENSITIVE;

	if (event->action)
		json_set_text(line, "action", event->action);
	if (event->verdict)
		json_set_text(line, "verdict", event->verdict == EVENT_ALLOWED ? "allow" : "deny");
	if (event->rule || event->verdict || is_sensitive)
		json_set_text(line, "rule", event->rule);
	for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
		const char *const *text =
			(const void *)((const char *)event + text_fields[i].offset);

		if (*text || (is_sensitive && text == &event->path))
			json_set_text(line, text_fields[i].key, *text);
	}
	if (event->port)
		json_set_number(line, "port", event->port);
	if (event->is_inbound)
		json_set_bool(line, "inbound", true);
	if (event->duration_ms)
		json_set_seconds(line, "seconds", event->duration_ms);
}

static void write_line(struct event_log *log, struct json_object *line, enum audit_weight weight)
{
	struct error err;

	if (log->audit.path && audit_write(&log->audit, line, weight, &err) < 0)
		event_notify(log, err.text);
}

void event_record(struct event_log *log, const struct event *event)
{
	AUTO_JSON struct json_object *line = audit_event(kinds[event->kind].name);
	/* No signature may be missing from the log. The signer bounds their number. */
	bool is_signature = event->kind == EVENT_SIGN && event->verdict == EVENT_ALLOWED;

	log->denied += kinds[event->kind].counts_denials && event->verdict == EVENT_DENIED;
	add_fields(line, event);
	write_line(log, line,
		   kinds[event->kind].is_past_cap || is_signature ? AUDIT_ALWAYS :
								    AUDIT_WHILE_ROOM);
}

void event_record_line(struct event_log *log, struct json_object *line)
{
	write_line(log, line, AUDIT_ALWAYS);
}

void event_notify(struct event_log *log, const char *text)
{
	strings_add_copy(log->arena, &log->notices, text);
}

void event_notify_now(struct event_log *log, const char *text)
{
	event_notify(log, text);
	log->has_urgent_notice = true;
}
