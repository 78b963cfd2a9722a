# Runs as root in a throwaway container, and prints each case in which the guard does not do as it says.
# With the argument busybox, the shell and all tools are BusyBox's.
useradd --create-home --uid 1000 agent || exit
if [ "$1" = busybox ]; then
	for tool in sh cat chmod chown cp id ln mkdir mktemp mv readlink rm stat su tee tr; do
		busybox ln -sf /usr/bin/busybox "/usr/bin/$tool"
	done
fi
guard='/usr/sbin/imgharden-nofollow agent'
secret() { stat -c '%n %u %a %s' /secret /secret/*; }

# try PLANT STEP OUTCOME has the agent plant, and root take the step. /secret must not change, and the outcome must hold.
try() {
	cd / && rm -rf /secret /home/agent && mkdir /secret /home/agent && chown agent /home/agent && echo old >/secret/file || exit
	before=$(secret)
	cd /home/agent
	gosu agent sh -ec "$1"
	eval "$2" 2>/tmp/errors
	[ "$before" = "$(secret)" ] || echo "$mode: $1; $2: root's files have changed"
	eval "$3" || echo "$mode: $1; $2: $3 fails. $(cat /tmp/errors)"
}

cases() {
	try 'ln -s /secret/file rc' '$guard chmod 666 rc' '[ -L rc.moved.* ]'
	try 'ln -s /secret/file rc' '$guard cp /etc/hostname /home/agent/rc' 'cmp -s /etc/hostname rc'
	try 'ln -s /secret/new rc' 'echo new | $guard tee -a ./rc >/dev/null' 'grep -q new rc'
	try 'ln -s /secret .cache' '$guard chown -R agent .cache/' '[ ! -e .cache ]'
	try 'ln -s /secret .cache' '$guard chown agent .cache/file' '[ ! -e .cache ]'
	try 'ln -s /secret .cache' '$guard rm -f .cache/file' '[ ! -e .cache ]'
	try 'ln -s b a; ln -s ../../secret/file b' '$guard chmod 666 a' '[ -L a ]'
	try 'ln -s a a' '$guard cp /etc/hostname ./a' 'cmp -s /etc/hostname a'
	try 'ln -s /proc/self/root/secret/file rc' '$guard chmod 666 rc' '[ ! -L rc ]'
	try 'ln -s /secret/file .bashrc' '$guard cp -r /etc/skel/. /home/agent/' 'cmp -s /etc/skel/.bashrc .bashrc'
	try 'mkdir d; ln -s /secret/file d/hostname' '$guard cp /etc/hostname ./d' 'cmp -s /etc/hostname d/hostname'
	try 'ln -s /secret/file "a b"' '$guard chmod 666 "a b"' '[ ! -L "a b" ]'
	# A link to the agent's own files keeps working.
	try 'mkdir dots; : >dots/rc; ln -s dots/rc rc' '$guard cp /etc/hostname ./rc' '[ -L rc ] && cmp -s /etc/hostname dots/rc'
	try 'mkdir dots; ln -s /home/agent/dots .config' '$guard cp /etc/hostname .config/a' '[ -L .config ] && [ -f dots/a ]'
	try 'mkdir .ssh' 'echo key >.ssh/key; $guard chown agent .ssh/key' '[ "$(stat -c %U .ssh/key)" = agent ]'
}

mode=alone
cases
try 'ln -s /secret/file log' 'echo new >"$($guard --print log)"' 'grep -q new log'
try ': >list' '$guard --refuse list || : >taken' '[ ! -e taken ]'
try 'ln -s /given/list list' '$guard --refuse list || : >taken' '[ ! -e taken ]'
try ': >list' '$guard --refuse /given/list list || : >taken' '[ ! -e taken ]'
try : '$guard --refuse /given/list || : >taken' '[ -e taken ]'

mode='beside a process of the agent'
gosu agent sleep 600 &
until [ "$(stat -c %u /proc/$!)" = 1000 ]; do :; done
cases
try : '$guard cp /etc/hostname ./rc' '[ "$(stat -c %U rc)" = agent ]'
try : 'mkdir -m 700 host; echo a >host/a; $guard cp -a host/. ./copy' '[ -f copy/a ] && ! ls -d /tmp/tmp.* 2>/dev/null'
try 'ln -s /secret/file host' 'chmod 600 /secret/file; before=$(secret); $guard cp host ./copy' '[ ! -e copy ]'
echo finished
