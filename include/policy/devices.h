/* The `devices` key: its values, and what a device's settings come to. */
#pragma once

#include "policy/keys.h"

enum device_kind { KIND_SERIAL, KIND_VOLUME, KIND_HID, KIND_RAW, KIND_NODE };

extern const char *const device_kind_names[];

int device_value_port(const struct value_context *context, struct setting *setting);
int device_value_id(const struct value_context *context, struct setting *setting);
int device_value_serial_number(const struct value_context *context, struct setting *setting);
int device_value_kind(const struct value_context *context, struct rule *rule);
int device_value_node(const struct value_context *context, struct rule *rule);

/* Merges a flag's value of the form NAME=usb:PORT. */
int device_merge_flag(const struct value_context *context, struct policy *policy, char *text,
		      const struct origin *origin);

/* Once all is merged: checks that each device is named in exactly one way. */
int devices_check(const struct policy *policy, struct error *err);

bool device_is_usb(const struct device *device);
bool device_has_kind(const struct device *device, enum device_kind kind);
bool devices_have_serial(const struct policy *policy);

bool device_matches_usb(const struct device *device, const char *port, const char *id,
			const char *serial_number);
bool device_lists_node(const struct device *device, const char *path);

const char *device_describe(struct arena *arena, const struct device *device);
