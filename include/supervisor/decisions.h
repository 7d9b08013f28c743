/* What the supervisor does with a decision of the gateway's. */
#pragma once

#include "gateway/decision.h"

struct supervisor;

/* Logs it, counts it, and acts on it. It has been sanitized. */
void decisions_take(struct supervisor *supervisor, const struct decision *decision);
