package pam

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/pattern"

	"github.com/imgharden/imgharden/internal/linux/account"
)

// unknown stands for any status.
const unknown status = ""

// fixedStatus holds the modules whose answer does not depend on the attempt.
var fixedStatus = map[string]status{
	"permit": success, "deny": authError,

	// These have no opinion.
	"env": ignore, "faildelay": ignore, "group": ignore, "warn": ignore,

	// These can only turn someone away, and are taken not to.
	"access": success, "cap": success, "echo": success, "securetty": success, "shells": success,
	"tally2": success, "time": success,

	// These want a secret that is kept outside the image.
	"fprintd": authError, "krb5": authError, "ldap": authError, "sss": authError, "winbind": authError,
	"systemd_home": userUnknown,
}

var moduleName = regexp.MustCompile(`^(?:(?:/usr)?/lib(?:64|/[\w-]+-linux-\w+)?/security/)?pam_(\w+)\.so$`)

// call returns what a module answers.
func (r run) call(s *step) status {
	if s.module == "" {
		return permDenied
	}
	if strings.HasSuffix(s.module, "\r") {
		return moduleUnknown
	}
	var name string
	if match := moduleName.FindStringSubmatch(s.module); match != nil {
		name = match[1]
	}
	has := func(arg string) bool { return slices.Contains(s.args, arg) }
	switch name {
	case "unix":
		return successIf(s.kind == "account" || r.password == right || r.password == empty && (has("nullok") || has("nullok_secure")), authError)
	case "rootok":
		return successIf(r.Caller.UID == 0, authError)
	case "localuser":
		return success
	case "nologin":
		return successIf(has("successok"), ignore)
	case "faillock":
		return successIf(!has("authfail"), ignore)
	case "usertype":
		return r.userType(s.args)
	case "wheel":
		return r.wheel(s.args)
	case "succeed_if":
		return r.succeedIf(s.args)
	}
	if s.kind == "account" && fixedStatus[name] == authError && name != "deny" {
		return unknown
	}
	return fixedStatus[name]
}

func successIf(passes bool, otherwise status) status {
	if passes {
		return success
	}
	return otherwise
}

// subject returns the account that a module looks at, which use_uid makes the caller's.
func (r run) subject(args []string) (account.User, bool) {
	if slices.Contains(args, "use_uid") {
		return r.accounts.UserByID(r.Caller.UID)
	}
	return r.User, true
}

func (r run) userType(args []string) status {
	const firstRegularUID, nobodyUID = 1000, 65534
	u, ok := r.subject(args)
	if !ok {
		return userUnknown
	}
	system := u.UID < firstRegularUID || u.UID == nobodyUID
	return successIf(system == slices.Contains(args, "issystem"), authError)
}

// inGroup goes by the files, and not by the groups of the process.
func (r run) inGroup(u account.User, name string) bool {
	group, ok := r.accounts.Group(name)
	return ok && slices.Contains(r.accounts.Login(u).GIDs, group.GID)
}

func (r run) wheel(args []string) status {
	if slices.Contains(args, "root_only") && r.User.UID != 0 {
		return ignore
	}
	caller, ok := r.accounts.UserByID(r.Caller.UID)
	if !ok {
		return serviceErr
	}
	group, exists := r.accounts.Group("wheel")
	if !exists {
		group, exists = r.accounts.GroupByID(0)
	}
	for _, arg := range args {
		if name, ok := strings.CutPrefix(arg, "group="); ok {
			group, exists = r.accounts.Group(name)
		}
	}
	switch deny := slices.Contains(args, "deny"); {
	case !exists && deny:
		return ignore
	case !exists:
		return authError
	case r.inGroup(caller, group.Name) == deny:
		return permDenied
	}
	return successIf(slices.Contains(args, "trust"), ignore)
}

func (r run) succeedIf(args []string) status {
	u, ok := r.subject(args)
	if !ok {
		return userUnknown
	}
	caller, _ := r.accounts.UserByID(r.Caller.UID)
	fields := map[string]string{
		"user": u.Name, "login": u.Name, "name": u.Name, "uid": strconv.Itoa(u.UID), "gid": strconv.Itoa(u.GID),
		"shell": u.Shell, "home": u.Home, "dir": u.Home, "homedir": u.Home, "service": path.Base(r.Service), "ruser": caller.Name,
	}
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return slices.Contains([]string{"debug", "use_uid", "quiet", "quiet_fail", "quiet_success", "audit"}, arg)
	})
	result := success
	for condition := range slices.Chunk(words, 3) {
		value, known := fields[strings.ToLower(condition[0])]
		if !known || len(condition) < 3 {
			result = unknown
			continue
		}
		switch holds, known := r.holds(value, strings.ToLower(condition[1]), condition[2]); {
		case !known:
			result = unknown
		case !holds:
			return authError
		}
	}
	return result
}

// orders holds the results of a comparison for which each numeric test holds.
var orders = map[string][]int{
	"<": {-1}, "lt": {-1}, "<=": {-1, 0}, "le": {-1, 0}, ">": {1}, "gt": {1}, ">=": {0, 1}, "ge": {0, 1}, "eq": {0}, "ne": {-1, 1},
}

func (r run) holds(value, test, operand string) (holds, known bool) {
	switch test {
	case "=", "!=":
		return (value == operand) == (test == "="), true
	case "in", "notin":
		return slices.Contains(strings.Split(operand, ":"), value) == (test == "in"), true
	case "ingroup", "notingroup":
		u, ok := r.accounts.User(value)
		member := slices.ContainsFunc(strings.Split(operand, ":"), func(group string) bool { return r.inGroup(u, group) })
		return member == (test == "ingroup"), ok
	case "=~", "glob", "!~", "noglob":
		expression, err := pattern.Regexp(operand, pattern.EntireString)
		if err != nil {
			return false, false
		}
		matches, err := regexp.MatchString(expression, value)
		return matches == (test == "=~" || test == "glob"), err == nil
	}
	left, leftErr := strconv.ParseInt(value, 0, 64)
	right, rightErr := strconv.ParseInt(operand, 0, 64)
	return slices.Contains(orders[test], cmp.Compare(left, right)), orders[test] != nil && leftErr == nil && rightErr == nil
}
