/* Keeps the first refusals and the latest, so that a flood of names pushes out neither kind. */
#include "monitor/refusals.h"

#include "base/text.h"
#include "monitor/box_state.h"

enum { FIRST_KEPT = FACTS_OF_A_KIND / 2 };

uint16_t refusal_port(const struct decision *decision)
{
	return decision->port == 80 || decision->port == 443 ? 0 : (uint16_t)decision->port;
}

void refusals_add(struct arena *arena, struct refusals *refusals, const struct decision *decision)
{
	if (!decision_refuses(decision))
		return;
	ARRAY_EACH(known, refusals)
		if (known->decision.cause == decision->cause &&
		    refusal_port(&known->decision) == refusal_port(decision) &&
		    text_equal(known->decision.host, decision->host)) {
			*known = (struct refusal){ *decision, known->count + 1 };
			return;
		}
	if (refusals->count == FACTS_OF_A_KIND) {
		struct refusal *gap = &refusals->items[FIRST_KEPT];

		memmove(gap, gap + 1, (--refusals->count - FIRST_KEPT) * sizeof(*gap));
		refusals->dropped++;
	}
	*ARRAY_ADD(arena, refusals) = (struct refusal){ *decision, 1 };
}
