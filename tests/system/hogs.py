"""Commands that use too much. Each stops by itself, well beyond the limit that it is run under."""

# It doubles eight times over, and each process says whether a fork of its own failed.
FORK_BOMB = """perl -e '$| = 1;
    for (1..8) { defined fork or print "refused\\n" }
    sleep 60 if $ENV{LINGER}; 1 while wait > 0'"""
SLEEPERS = """perl -e '$| = 1; my $count = 0;
    while ($count < 100 && defined(my $pid = fork)) { $pid ? $count++ : (sleep 60, exit) }
    print "$count\\n"; sleep 60 if $ENV{LINGER}'"""
BUSY = "timeout 100 sh -c 'while :; do :; done'"
STUBBORN = "trap '' TERM; (sleep 100; echo survived) & wait"


def memory_hog(mib_each, then="sleep 60"):
    """Twenty processes, none of which is over the limit by itself."""
    return f"""perl -e 'pipe R, W;
        for (1..20) {{ fork or do {{ my $held = "x"; $held x= {mib_each} << 20; close W;
            sleep 60 }} }}
        close W; <R>; {then}'"""
