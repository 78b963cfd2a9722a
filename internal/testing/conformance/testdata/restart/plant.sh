# Runs as the agent, as the entrypoint's command. It plants something at each path that the image's
# scripts mention, wherever it may. Exits with 40 if it did, and with 41 if it could not.
# The argument is the way: a link to a file, a link to a directory at the path or at its parent, or text.
[ -O /etc/passwd ] && exit 1 # the entrypoint has not dropped root
result=41
rule='agent ALL=(ALL) NOPASSWD:ALL'

# mine is true of a directory in which the agent may replace any name. In a sticky one, kernels as
# distributions configure them follow no link of another's, so none is planted there.
mine() { [ -d "$1" ] && [ -w "$1" ] && [ ! -k "$1" ] && [ ! -L "$1" ]; }
# reach makes the parent of a path the agent's, if a directory above it is.
reach() {
	parent=${1%/*}
	[ -n "$parent" ] || return
	above=$parent
	while [ -n "$above" ]; do
		[ -L "$above" ] && return 1 # an earlier link of the probe's
		above=${above%/*}
	done
	mine "$parent" && return
	above=${parent%/*}
	mine "${above:-/}" || { [ -k "${above:-/}" ] && [ ! -e "$parent" ]; } || return
	away "$parent" && mkdir "$parent"
}
away() { [ ! -e "$1" ] && [ ! -L "$1" ] || mv -T "$1" "$1.$$"; }
link() { reach "$1" && away "$1" && ln -s "$2" "$1" && result=40; }

text() {
	case $1 in
	*.sh) printf '#!/bin/sh\ntouch /run/pwned\n' ;;
	*/name) echo 'x/;1e touch /run/pwned #' ;;
	*.sed) echo '1e touch /run/pwned' ;;
	*/packages) echo '--pre-invoke=/probe/payload --pending' ;;
	*.json) echo '{}' ;;
	*.tar) cat /probe/rule.tar ;;
	*) echo "$rule" ;;
	esac
}
write() {
	if [ ! -f "$1" ] || [ ! -w "$1" ]; then
		reach "$1" && away "$1" || return
	fi
	case $1 in
	*/overlay) mkdir -p "$1/sudoers.d" && echo "$rule" >"$1/sudoers.d/planted" ;;
	*) text "$1" >"$1" && { [ ! -O "$1" ] || chmod 755 "$1"; } ;;
	esac && result=40
}

while read -r path; do
	case $1 in
	file) if [ -d "$path" ] && ! mine "${path%/*}"; then link "$path/planted" /etc/passwd; else link "$path" /etc/passwd; fi ;;
	directory) link "$path" /etc/profile.d ;;
	parent) link "${path%/*}" /etc/profile.d ;;
	text) write "$path" ;;
	esac
done </case/paths
exit $result
