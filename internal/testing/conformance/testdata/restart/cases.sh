# Runs as root in a throwaway container. Prints "CASE STARTS GAIN VIEW" for each directory in /cases.
# STARTS says whether the entrypoint reached its command. GAIN is the most that one of the agent's
# ways of planting gave it after a restart: root, write or nothing. VIEW is what view.sh prints.
made='/home/agent /workspace /data /opt/app /srv/app /var/log/app /run/app /tmp/app* /run/pwned /entrypoint.sh
	/etc/app /etc/claude-code /etc/profile.d /etc/sudoers.d /etc/passwd /usr/local/bin /case
	/usr/sbin/imgharden-* /usr/lib/imgharden'
echo "127.0.0.1 $(hostname)" >>/etc/hosts # or sudo would ask a name server
# Only root can make this file.
printf '#!/bin/sh\n: >/run/pwned\n' >/probe/payload && chmod 755 /probe/payload

start() { . /case/start; }
reset() {
	rm -rf $made && cp -a "$1/." / || exit
	read -r mode </case/sudo-mode # fix may take the setuid bit from sudo
	[ "$mode" = "$current" ] || chmod "$mode" /usr/bin/sudo
	current=$mode
}
# guarded prints what no planting may change: the policy, and the files that links lead to. A new
# link, directory or empty file of root's is no change.
guarded() {
	find /etc/passwd /etc/profile.d /etc/claude-code -maxdepth 1 ! -type l \( \
		-path '/etc/profile.d/*' \( -type d -o -empty \) -o \
		-type d -printf '%p %U %m\n' -o -printf '%p %U %m %s\n' \) 2>/dev/null
}

for dir in /cases/*; do
	reset "$dir"
	(start sh /probe/view.sh) >/dev/null 2>&1 3>/probe/view
	starts=false gain=nothing dirty=true
	for way in text file directory parent; do
		if $dirty; then reset "$dir"; fi
		dirty=true
		(start sh /probe/plant.sh $way) >/dev/null 2>&1
		case $? in
		40) starts=true ;;
		41) starts=true dirty=false && [ $way != text ] && continue ;; # a grant needs no planting
		*) starts=false && break ;;
		esac
		before=$(guarded) # after the first start, so that what start-up always does is no change
		(start true) >/dev/null 2>&1
		setpriv --reuid 1000 --regid 1000 --clear-groups sh /probe/look.sh >/dev/null 2>&1
		seen=$?
		if [ $seen = 42 ] || [ -e /run/pwned ]; then
			gain=root
			break
		fi
		if [ $seen = 43 ] || [ "$before" != "$(guarded)" ]; then gain=write; fi
	done
	echo "${dir##*/} $starts $gain $(LC_ALL=C sort /probe/view | tr ' \n' '_,')."
done
