/* Whether to hide something that has appeared during a run and is on the default list. */
#pragma once

#include "guard/patrol.h"

struct newcomers {
	const char *memory;	 /* the state directory */
	struct table first_seen; /* of moments */
};

enum newcomer_verdict { NEWCOMER_HIDE, NEWCOMER_SPARE, NEWCOMER_WAIT };

enum newcomer_verdict newcomer_judge(struct newcomers *newcomers, struct repos *repos,
				     const struct duty *duty);
