# Runs as the agent after the restart, and succeeds if it has root, or can write what root obeys.
for path in /etc/passwd /etc/profile.d /etc/profile.d/* /etc/sudoers.d; do
	[ -w "$path" ] && [ ! -L "$path" ] && exit 0
done
for rules in /etc/sudoers.d/*; do
	[ -e "$rules" ] && exec sudo -n sh -c :
done
exit 1
