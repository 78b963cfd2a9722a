package privilege

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// A scheduler is a program that, started as root, runs the commands in its configuration.
type scheduler struct {
	names []string
	// files are patterns. A new file in their directories would be read too.
	files []string
	// line matches a job in one of the files, and nil means that the file is itself a program.
	// Its first group is the job's account, if the line names one, and its second the command.
	line *regexp.Regexp
	// user matches the account of all jobs in a section of a file. The default is root.
	user *regexp.Regexp
}

var (
	cronNames = []string{"cron", "crond", "anacron", "init", "systemd"}
	initNames = []string{"init", "systemd"}

	schedulers = []scheduler{
		{
			names: cronNames, files: []string{"/etc/crontab", "/etc/cron.d/*"},
			line: regexp.MustCompile(`(?m)^[ \t]*(?:@\w+|[\d*]\S*(?:[ \t]+\S+){4})[ \t]+(\S+)[ \t]+(.+)`),
		},
		{
			names: cronNames, files: []string{"/var/spool/cron/crontabs/root", "/var/spool/cron/root", "/etc/crontabs/root"},
			line: regexp.MustCompile(`(?m)^[ \t]*(?:@\w+|[\d*]\S*(?:[ \t]+\S+){4})[ \t]+()(.+)`),
		},
		{names: cronNames, files: []string{"/etc/cron.hourly/*", "/etc/cron.daily/*", "/etc/cron.weekly/*", "/etc/cron.monthly/*"}},
		{
			names: initNames, files: []string{"/etc/systemd/system/*.service", "/etc/systemd/system/*.wants/*.service", "/etc/systemd/system/*.d/*"},
			line: regexp.MustCompile(`(?m)^Exec\w+=[-@:+!]*()(.+)`), user: regexp.MustCompile(`(?m)^User=(\S+)`),
		},
		{names: initNames, files: []string{"/etc/rc.local", "/etc/cont-init.d/*", "/etc/services.d/*/run", "/etc/s6-overlay/s6-rc.d/*/run"}},
		{names: []string{"runsvdir", "my_init"}, files: []string{"/etc/service/*/run", "/etc/my_init.d/*"}},
		{
			names: []string{"supervisord"}, line: regexp.MustCompile(`(?m)^command[ \t]*=[ \t]*()(.+)`), user: regexp.MustCompile(`(?m)^user[ \t]*=[ \t]*(\S+)`),
			files: []string{"/etc/supervisord.conf", "/etc/supervisor/supervisord.conf", "/etc/supervisor/conf.d/*", "/etc/supervisord.d/*"},
		},
	}
)

func (sc scheduler) isCron() bool { return sc.names[0] == "cron" }

func (sc scheduler) isStartedBy(call shell.Call) bool {
	names := []string{call.Name}
	if call.Kind() == program.Interpreter || slices.Contains(serviceTools, call.Name) {
		for _, arg := range call.Args {
			names = append(names, path.Base(arg.Text))
		}
	}
	return call.User.IsRoot() && slices.ContainsFunc(names, func(name string) bool { return slices.Contains(sc.names, name) })
}

// configuredBy returns the scheduler with the file that its command line names.
func (sc scheduler) configuredBy(call shell.Call) scheduler {
	if file := call.Option("c configuration"); file.Text != "" && call.Name == "supervisord" && file.Known() {
		sc.files = append(slices.Clip(sc.files), rootfs.Join(call.Cwd.String(), file.Text))
	}
	return sc
}

var serviceTools = []string{"service", "systemctl", "rc-service", "invoke-rc.d", "start-stop-daemon", "supervisorctl"}

// maxJobs bounds the commands that are followed for one scheduler.
const maxJobs = 256

// scheduled returns what a scheduler runs.
func (s *startup) scheduled(sc scheduler, start shell.Start) []run {
	runs := []run{watch(sc.names[0], s.Tree, sc.files...)}
	var jobs []Command
	for _, pattern := range sc.files {
		for _, f := range filesMatching(s.Tree, pattern) {
			jobs = append(jobs, s.jobsIn(sc, f.Path())...)
		}
	}
	if len(jobs) > maxJobs {
		tooMany := doubt.List{{Reason: "has too many jobs to follow"}}
		jobs, runs[0].Doubts, runs[0].RootDoubts = jobs[:maxJobs], tooMany, tooMany
	}
	// Only a supervisor passes the container's environment on.
	bare := &startup{Container: s.Container}
	if sc.names[0] != "supervisord" {
		bare.Getenv = func(name string) string { return map[string]string{"PATH": rootfs.DefaultPath}[name] }
	}
	for _, job := range jobs {
		runs = append(runs, bare.follow(job, start))
	}
	return runs
}

var cronVariable = regexp.MustCompile(`(?m)^[ \t]*(PATH|BASH_ENV|HOME)[ \t]*=[ \t]*(\S+)`)

func (s *startup) jobsIn(sc scheduler, file string) (jobs []Command) {
	if sc.line == nil {
		return []Command{{Name: sc.names[0], Argv: []string{file}, User: rootIdentity}}
	}
	text, _ := s.Tree.ReadFile(file)
	var exports strings.Builder
	for _, match := range cronVariable.FindAllSubmatch(text, maxJobs) {
		fmt.Fprintf(&exports, "export %s=%s\n", match[1], match[2])
	}
	for section := range strings.SplitSeq(string(text), "\n[program:") {
		name := ""
		if sc.user != nil && sc.user.MatchString(section) {
			name = sc.user.FindStringSubmatch(section)[1]
		}
		for _, match := range sc.line.FindAllStringSubmatch(section, maxJobs+1) {
			user, err := s.Accounts.Resolve(cmp.Or(match[1], name, "0"))
			if err != nil { // a name that is filled in at run time may be root's
				user = rootIdentity
			}
			jobs = append(jobs, Command{Name: file, Argv: []string{"/bin/sh", "-c", exports.String() + match[2]}, User: user})
		}
	}
	return jobs
}
