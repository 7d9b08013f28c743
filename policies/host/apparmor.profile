# Lets agentbox use user namespaces where AppArmor restricts them, as on Ubuntu 24.04 and later.
# It confines nothing, and grants nothing else. It needs AppArmor 4.
#
#   agentbox doctor --print apparmor | sudo tee /etc/apparmor.d/agentbox
#   sudo apparmor_parser -r /etc/apparmor.d/agentbox
#
# Add no path that an ordinary user can write: any program put there would get the same right.

abi <abi/4.0>,

include <tunables/global>

profile agentbox /usr/{,local/}bin/agentbox flags=(unconfined) {
  userns,

  include if exists <local/agentbox>
}
