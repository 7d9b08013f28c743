/* Finds the protected files that git in a box wanted to change, as on a switch of branches. */
#pragma once

#include "guard/survey.h"

struct checkouts {
	struct table pins;    /* of findings, outside git's own folders */
	struct table tracked; /* what the index had at or below them */
};

/* At launch. */
void checkouts_record(struct checkouts *checkouts, const struct survey *survey);

/* Once the box has ended. */
void checkouts_explain(struct checkouts *checkouts, const struct survey *survey,
		       struct strings *news);
