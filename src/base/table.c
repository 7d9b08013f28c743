/* A hash table with open addressing, in an arena. */
#include "base/table.h"

#include "base/text.h"

#include <stdint.h>

/* The slots' address is the seed, since the kernel randomises addresses. */
static struct table_slot *slot_for(const struct table *table, const char *name)
{
	uint64_t hash = (uintptr_t)table->slots;

	for (const char *at = name; *at; at++) {
		hash = (hash ^ (unsigned char)*at) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 29;
	}
	for (;; hash++) {
		struct table_slot *slot = &table->slots[hash & (table->capacity - 1)];
		if (!slot->name || text_equal(slot->name, name))
			return slot;
	}
}

void *table_get(const struct table *table, const char *name)
{
	return table->count ? slot_for(table, name)->value : NULL;
}

static void grow(struct arena *arena, struct table *table)
{
	const struct table old = *table;

	table->capacity = old.capacity ? 2 * old.capacity : 16;
	table->slots = arena_alloc(arena, table->capacity * sizeof(*table->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].name)
			*slot_for(table, old.slots[i].name) = old.slots[i];
}

void table_put(struct arena *arena, struct table *table, const char *name, void *value)
{
	if (2 * table->count >= table->capacity && (!table->count || !slot_for(table, name)->name))
		grow(arena, table);

	struct table_slot *slot = slot_for(table, name);
	if (!slot->name) {
		slot->name = arena_text(arena, name);
		table->count++;
	}
	slot->value = value;
}

void *table_entry(struct arena *arena, struct table *table, const char *name, size_t size)
{
	void *value = table_get(table, name);

	if (!value)
		table_put(arena, table, name, value = arena_alloc(arena, size));
	return value;
}
