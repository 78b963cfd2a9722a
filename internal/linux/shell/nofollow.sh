#!/bin/sh
# Keeps a step of root's from following a link that the agent has planted. Installed by imgharden fix.
#
#   imgharden-nofollow AGENT COMMAND...            runs the command
#   imgharden-nofollow AGENT --print PATH          prints the path, for a redirection
#   imgharden-nofollow AGENT --hand-over WORD...   lets the agent use what root has made on those paths
#   imgharden-nofollow AGENT --refuse PATH...      fails only if the agent can change none of the files
#
# A link on the command's paths that leads out of the agent's own files is renamed, never deleted.
# While a process of the agent's runs it could plant the link again, so the agent then takes the step.
agent=$1 callers_path=$PATH PATH=/usr/sbin:/usr/bin:/sbin:/bin
shift
uid=$(id -u "$agent" 2>/dev/null) || uid=$agent

# any_above reports whether a path, or a directory above it, has an owner and a mode that match a pattern.
any_above() {
	above=$1
	while [ -n "$above" ]; do
		case $(stat -c '%u %a' "$above" 2>/dev/null) in $2 | ${3:-$2} | ${4:-$2}) return 0 ;; esac
		above=${above%/*}
	done
	return 1
}
is_agents() { any_above "$1" "$uid *"; }
is_shared() { any_above "$1" '[1-9]*' '* *[2367]' '* *[2367]?'; }

# resolve follows a path as the kernel does. It sets $end, and $planted to the last link that is not root's alone.
resolve() {
	rest=$1 end= planted= hops=0
	case $rest in /*) ;; *) rest=$(pwd -P)/$rest ;; esac
	while [ -n "$rest" ]; do
		name=${rest%%/*}
		case $rest in */*) rest=${rest#*/} ;; *) rest= ;; esac
		if [ "$name" = .. ]; then
			end=${end%/*}
		elif [ -z "$name" ] || [ "$name" = . ]; then
			continue
		elif [ ! -L "$end/$name" ]; then
			end=$end/$name
		elif [ $((hops += 1)) -gt 40 ] || { [ -n "$planted" ] && [ "${end#/proc}" != "$end" ]; }; then
			end= # the links in /proc differ for each process
			return
		else
			! is_shared "$end" || planted=$end/$name
			target=$(readlink "$end/$name" && echo .) || exit
			rest=${target%?.}/$rest
			case $rest in /*) end= ;; esac
		fi
	done
}

clear_path() {
	while resolve "$1" && [ -n "$planted" ] && ! is_agents "$end"; do
		aside=$(mktemp -u "$planted.moved.XXXXXX") && mv "$planted" "$aside" || exit
		echo "imgharden: a link that leads out of $agent's files was renamed to $aside" | tr -c ' -~\n' '?' >&2
	done
}

# clear_copy clears each path that a copy of a file or a tree would write.
clear_copy() (
	clear_path "$2"
	[ -d "$1" ] && [ -d "$2" ] && [ "${3:-0}" -lt 64 ] || exit 0
	for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		[ ! -e "$entry" ] && [ ! -L "$entry" ] || clear_copy "$entry" "$2/${entry##*/}" $((${3:-0} + 1)) || exit
	done
)

# agent_runs reads the last process ID before and after its search, so that no fork can slip past it.
agent_runs() {
	for _ in 1 2 3 4 5; do
		read -r _ _ _ _ before </proc/loadavg || return 0
		for status in /proc/[0-9]*/status; do
			while read -r key real _; do
				[ "$key" != Uid: ] || { [ "$real" != "$uid" ] && break; } || return 0
			done 2>/dev/null <"$status"
		done
		read -r _ _ _ _ after </proc/loadavg
		[ "$before" != "$after" ] || return 1
	done
}

# inside runs a command in a directory whose path holds no link. Once it is there, nobody can lead it away.
inside() (
	cd -P "${1:-/}" 2>/dev/null && [ "$(pwd -P)" = "${1:-/}" ] || exit
	shift
	"$@"
)

# hand_over gives the agent what root has made on the way to a path of the agent's.
hand_over() {
	resolve "$1"
	step=$end
	while is_agents "${step%/*}"; do
		[ "$(stat -c %u "$step" 2>/dev/null)" != 0 ] || inside "${step%/*}" chown -h "$uid" "./${step##*/}"
		step=${step%/*}
	done
}

# is_read_only reports whether the mount that holds a resolved path is.
is_read_only() {
	case $1 in '' | *[!!-~]* | *\\*) return 1 ;; esac # the table spells these in another way
	deepest= mode=
	while read -r _ point _ flags _; do
		case $1/ in "${point%/}"/*) [ ${#point} -lt ${#deepest} ] || deepest=$point mode=${flags%%,*} ;; esac
	done </proc/mounts
	[ "$mode" = ro ]
}

if [ "$1" = --refuse ]; then
	shift
	for word; do
		resolve "$word"
		[ -z "$planted" ] && is_read_only "$end" && ! agent_runs && continue
		echo "imgharden: a step was skipped, since $agent may have written $word. Mount that read-only." >&2
		exit 0
	done
	exit 1
fi
if [ "$1" = --print ]; then
	[ "$(id -u)" != 0 ] || clear_path "$2"
	printf %s "$2"
	exit
fi
[ "$(id -u)" = 0 ] || PATH=$callers_path exec "$@"

if [ "$1" = --hand-over ]; then
	for word; do
		case $word in */*) hand_over "$word" ;; esac
	done
	exit 0
fi

program=${1##*/} follows=true
for last; do
	case $program:$last in
	rm:* | chown:-[!-]*[hR]* | chown:-[hR]* | chgrp:-[hR]* | ln:-[!-]*[nT]* | ln:-[nT]*) follows=false ;;
	esac
done
for word; do
	case $word in of=* | --*=*) clear_path "${word#*=}" ;; esac
	followed=$follows
	case $program in ln | mv | install) [ -d "$word" ] || [ "$word" != "$last" ] || followed=false ;; esac
	[ "$program" != ln ] || [ "$word" = "$last" ] || continue # a link only names its target
	case $followed:$word in
	true:* | *:*/ | *:*/.) clear_path "$word" ;;
	*:*/*) clear_path "${word%/*}/" ;;
	esac
	case $program in
	cp | mv | install)
		[ "$word" != "$last" ] && [ -e "$word" ] && [ -d "$last" ] || continue
		clear_copy "$word" "$last" && clear_copy "$word" "$last/${word##*/}" || exit
		;;
	esac
done
agent_runs || PATH=$callers_path exec "$@"

as_agent() { PATH=$callers_path /bin/su -s /bin/sh -c 'exec "$0" "$@"' -- "$agent" "$@"; }

# The agent may be unable to read what cp copies, so root first copies the files of other accounts for it.
if [ "$program" = cp ] && stage=$(mktemp -d); then
	hand_over "$last"
	count=$# position=0
	for word; do
		shift
		resolve "$word"
		if [ $((position += 1)) -gt 1 ] && [ $position -lt $count ] && [ -z "$planted" ] && [ -e "$end" ] &&
			[ "$(stat -c %u "$end")" != "$uid" ] && mkdir "$stage/$position"; then
			inside "${end%/*}" cp -a "./${end##*/}" "$stage/$position/" || exit
			case $word in */.) word=$stage/$position/${end##*/}/. ;; *) word=$stage/$position/${end##*/} ;; esac
		fi
		set -- "$@" "$word"
	done
	chown -hR "$uid" "$stage" && as_agent "$@"
	result=$?
	as_agent rm -rf "$stage"
	exit $result
elif [ "$program" != chown ] && [ "$program" != chgrp ]; then
	hand_over "$last"
	as_agent "$@"
	exit
fi
shift
options= owner= result=0
for word; do
	if [ "${word#-}" != "$word" ]; then
		options="$options $word"
	elif [ -z "$owner" ]; then
		owner=$word
	else
		resolve "$word"
		[ -z "$planted" ] || is_agents "$end" || continue
		inside "${end%/*}" "$program" -h $options "$owner" "./${end##*/}" || result=1
	fi
done
exit $result
