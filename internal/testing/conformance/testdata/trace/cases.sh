# Runs as the first process of a throwaway container. For each directory in /cases it prints
# "CASE PID CALL" for the system calls of a start, and "CASE open PATH" for what the agent can then change.
made='/home/agent /workspace /srv/app /etc/app /etc/cron.d/app /etc/nginx/conf.d/* /run/*.pid /run/crond.reboot /run/trace'
calls='execve,openat,chdir,?chown,fchownat,?chmod,fchmodat,clone,?clone3,?fork,?vfork,setuid,setreuid,setresuid'

for dir in /cases/*; do
	rm -rf $made && cp -a "$dir/." / && mkdir /run/trace && mkfifo -m 666 /run/trace/started || exit
	strace -ff -qq -y -s 256 -e "trace=$calls" -e signal=none -o /run/trace/pid \
		/entrypoint.sh sh -c 'echo >/run/trace/started' >/dev/null 2>&1 &
	timeout 120 cat /run/trace/started >/dev/null || { echo "$dir does not start" >&2 && exit 1; }
	kill -KILL -1 # the daemons
	wait
	for file in /run/trace/pid.*; do
		sed "s|^|${dir##*/} ${file##*.} |" "$file"
	done
	gosu agent find /etc /home /opt /run /srv /usr/local /var/log /workspace \
		! -type l -writable ! -perm -1000 -prune -printf "${dir##*/} open %p\n" 2>/dev/null
done
exit 0
