package launch

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// StartsAs returns the user that the launch puts in place of the image's USER, if it does.
func (c *Container) StartsAs() Setting[string] {
	if c.User.Value != "" {
		return c.User
	}
	return c.keptUser
}

// OwnAccount returns the UID:GID of this process, or nothing on a system that has no such numbers.
func OwnAccount() string {
	if os.Getuid() < 0 {
		return ""
	}
	return fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
}

// ApplyKeepID follows podman's --userns=keep-id, which starts the container as the IDs in its
// options, or else as the caller's UID:GID. That is empty if it is not known.
func (c *Container) ApplyKeepID(caller string) {
	ns := c.Namespace("userns")
	mode, options, _ := strings.Cut(ns.Mode, ":")
	if mode != "keep-id" {
		return
	}
	c.Engine.Podman = true // No other engine takes it.
	ids := map[string]string{}
	for option := range strings.SplitSeq(options, ",") {
		name, value, _ := strings.Cut(option, "=")
		ids[name] = value
	}
	uid, gid, _ := strings.Cut(caller, ":")
	switch {
	case c.User.Value != "":
		return
	case ids["uid"] != "":
	case uid == "":
		c.Unknown.Add(ns.At, "keep-id starts the container as an account that is not known")
		return
	default:
		c.Doubts.Add(ns.At.Location, "keep-id was judged for uid %s; keep-id:uid=N names one that holds for everyone", uid)
	}
	user := cmp.Or(ids["uid"], uid) + ":" + cmp.Or(ids["gid"], gid)
	c.keptUser = Set(strings.TrimSuffix(user, ":"), ns.At)
}
