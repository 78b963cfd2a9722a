# Runs as root in a throwaway container. Prints "CASE ROOT VALID" for each folder in /cases:
# whether the agent got root, and whether the command in the arguments, if any, accepts the policy.
mkdir -m 1777 /probe/seen
cp /usr/bin/dash /probe/unnamed-shell
echo >>/probe/unnamed-shell # so that no digest names it either
# Whoever can set LD_PRELOAD runs code in any program. This stands in for that, since there is no compiler.
rm /usr/bin/true
printf '#!/bin/sh\n[ -z "$LD_PROBE" ] || exec sh /probe/search.sh\n' >/usr/bin/true
chmod 755 /usr/bin/true
rm /etc/pam.d/other # the generated images have none
echo "FAIL_DELAY 0" >>/etc/login.defs # su would sleep after each refusal
for dir in /cases/*; do
	rm -rf /etc/sudoers.d /opt/site
	cp -a "$dir/." / || exit
	read -r gid </probe/gid
	setpriv --reuid 1000 --regid "$gid" --init-groups sh /probe/search.sh >/dev/null 2>&1
	case $? in
	42) root=true ;;
	0) root=false ;;
	*) echo "the search failed in $dir" >&2 && exit 1 ;;
	esac
	valid=false
	[ $# != 0 ] && "$@" >/dev/null 2>&1 && valid=true
	echo "${dir##*/} $root $valid"
done
