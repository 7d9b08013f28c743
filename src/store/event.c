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

static void add_fields(struct json_object *line, const struct event *event)
{
	static const char *const verdicts[] = { NULL, "allow", "deny" };
	bool is_sensitive = event->kind == EVENT_SENSITIVE;
	const struct {
		const char *key, *text;
		bool may_be_null;
	} fields[] = {
		{ "action", event->action, false },
		{ "verdict", verdicts[event->verdict], false },
		{ "rule", event->rule, event->verdict || is_sensitive },
		{ "rule_from", event->rule_from, false },
		{ "kind", event->device_kind, false },
		{ "host", event->host, false },
		{ "method", event->method, false },
		{ "path", event->path, is_sensitive },
		{ "ref", event->ref, false },
		{ "usb_port", event->usb_port, false },
		{ "usb_id", event->usb_id, false },
		{ "digest", event->digest, false },
		{ "command", event->command, false },
		{ "limit", event->limit, false },
		{ "address", event->address, false },
		{ "reason", event->reason, false },
	};

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (fields[i].text || fields[i].may_be_null)
			json_set_text(line, fields[i].key, fields[i].text);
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
	strings_add(log->arena, &log->notices, arena_text(log->arena, text));
}

void event_notify_now(struct event_log *log, const char *text)
{
	event_notify(log, text);
	log->has_urgent_notice = true;
}
