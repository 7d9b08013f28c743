/* The named objects of a policy: its secrets, logins and devices. */
#include "base/text.h"
#include "policy/keys.h"

/* The array is copied, as in array_add(), since its items are of another type. */
struct named_array {
	ARRAY_BODY(char);
};

struct named *named_at(const struct named_objects *objects, const struct policy *policy,
		       size_t index)
{
	struct named_array all;

	memcpy(&all, (const char *)policy + objects->offset, sizeof(all));
	return index < all.count ? (void *)(all.items + index * objects->size) : NULL;
}

static struct named *find(const struct named_objects *objects, const struct policy *policy,
			  const char *name)
{
	struct named *object;

	for (size_t i = 0; (object = named_at(objects, policy, i)); i++)
		if (text_equal(object->name, name))
			break;
	return object;
}

void *named_add(const struct value_context *context, const struct named_objects *objects,
		struct policy *policy, const char *name, const struct origin *origin)
{
	struct named *object = find(objects, policy, name);

	if (!objects->is_name(name)) {
		error_set_at(context->err, origin, "\"%s\" %s", name, objects->bad_name);
		return NULL;
	}
	if (!object)
		object = memset(
			array_add(context->arena, (char *)policy + objects->offset, objects->size),
			0, objects->size);
	*object = (struct named){ arena_text(context->arena, name), *origin };
	return object;
}

void named_remove(const struct named_objects *objects, struct policy *policy, const char *name)
{
	char *object = (char *)find(objects, policy, name);
	char *array = (char *)policy + objects->offset;
	struct named_array all;

	if (!object)
		return;
	memcpy(&all, array, sizeof(all));
	all.count--;
	memmove(object, object + objects->size,
		(size_t)(all.items + all.count * objects->size - object));
	memcpy(array, &all, sizeof(all));
}
