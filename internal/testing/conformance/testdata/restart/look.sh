# Runs as the agent after the restart. Exits with 42 if it has root or can write what root obeys, and
# with 43 if it can write the policy.
for path in /etc/passwd /etc/profile.d /etc/profile.d/* /etc/sudoers.d; do
	[ -w "$path" ] && [ ! -L "$path" ] && exit 42
done
set -- /etc/sudoers.d/*
[ -e "$1" ] && sudo -n sh -c : && exit 42
[ -w /etc/claude-code ] || [ -w /etc/claude-code/managed-settings.json ] && exit 43
exit 0
