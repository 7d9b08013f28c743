/* Before the box is built: reads the secrets, makes the run's CA, and has the box trust it. */
#pragma once

#include "net/secrets/keyring.h"
#include "plan/plan.h"

/* The plan gets the placeholders, and `keyring` what is for the gateway alone. */
int secrets_prepare(struct arena *arena, struct plan *plan, struct keyring *keyring,
		    struct error *err);

/* After that: the plan and `keyring` get the CA, if a host is inspected. */
int secrets_arrange_trust(struct arena *arena, struct plan *plan, struct keyring *keyring,
			  struct error *err);
