/* The monitor's side of logins: it starts the keeper, and logs its news. It never has a token. */
#pragma once

#include "monitor/traffic.h"
#include "plan/plan.h"
#include "store/homes.h"

struct logins {
	const struct plan *plan;
	struct traffic *traffic; /* for its keyring, its log and the gateway's channels */
	const struct home *home;
	struct worker keeper;
	unsigned int notice_count;
	uint64_t last_notice; /* a hash, so as not to repeat it */
	bool is_ready;
};

/* Lists the logins that the box gets in the keyring, so that their hosts are inspected. */
void logins_choose(struct logins *logins);

/* Starts the keeper, which confines itself while the box is being built. */
int logins_start(struct logins *logins, const struct store *store, struct error *err);

/* Has the keeper log the box's home in, and waits for that. */
int logins_enter_home(struct logins *logins, int home_fd, struct error *err);

loop_prepare logins_watch;

/* Call it once the gateway has ended. A keeper that is still refreshing goes on alone. */
void logins_close(struct logins *logins);
