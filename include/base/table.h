/* Finds things by name. Names may come from a box, which cannot tell where they will land. */
#pragma once

#include "base/arena.h"

struct table_slot {
	const char *name;
	void *value;
};

struct table {
	struct table_slot *slots;
	size_t count, capacity;
};

/* NULL if there is none. */
void *table_get(const struct table *table, const char *name);

/* Copies the name if it is new. A NULL value takes an earlier one back. */
void table_put(struct arena *arena, struct table *table, const char *name, void *value);

/* In no order. Values may be changed or taken back meanwhile, but no name added. */
#define TABLE_EACH(slot, table)                                         \
	for (struct table_slot *slot = (table)->slots;                  \
	     slot && slot < (table)->slots + (table)->capacity; slot++) \
		if (slot->value)
