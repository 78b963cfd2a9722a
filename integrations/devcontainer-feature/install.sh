#!/bin/sh
set -eu
cd "$(dirname "$0")"
if [ ! -f imgharden ]; then
	echo "imgharden: put the Linux program beside the feature's install.sh" >&2
	exit 2
fi
chmod +x imgharden
user=${USERNAME:-${_REMOTE_USER:-root}}
if [ "$user" = root ]; then
	echo "imgharden: the agent would run as root; set remoteUser, or the feature's option username" >&2
	exit 1
fi
exec ./imgharden fix --write --user "$user" ${DENY:+--deny "$DENY"} rootfs:/
