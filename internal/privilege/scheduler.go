package privilege

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/program"
	"github.com/imgharden/imgharden/internal/shell"
)

// A scheduler is a program that, started as root, runs the commands in its configuration.
type scheduler struct {
	names []string
	// files are patterns. A new file in their folders would be read too.
	files []string
	// line matches a command in one of the files, and nil means that the file is itself a program.
	line *regexp.Regexp
	// otherUser matches a file whose commands run as another account.
	otherUser *regexp.Regexp
}

var (
	cronNames = []string{"cron", "crond", "anacron", "init", "systemd"}
	initNames = []string{"init", "systemd"}

	schedulers = []scheduler{
		{
			names: cronNames, files: []string{"/etc/crontab", "/etc/cron.d/*"},
			line: regexp.MustCompile(`(?m)^[ \t]*(?:@\w+|[\d*]\S*(?:[ \t]+\S+){4})[ \t]+root[ \t]+(.+)`),
		},
		{
			names: cronNames, files: []string{"/var/spool/cron/crontabs/root", "/var/spool/cron/root", "/etc/crontabs/root"},
			line: regexp.MustCompile(`(?m)^[ \t]*(?:@\w+|[\d*]\S*(?:[ \t]+\S+){4})[ \t]+(.+)`),
		},
		{names: cronNames, files: []string{"/etc/cron.hourly/*", "/etc/cron.daily/*", "/etc/cron.weekly/*", "/etc/cron.monthly/*"}},
		{
			names: initNames, files: []string{"/etc/systemd/system/*.service", "/etc/systemd/system/*.wants/*.service", "/etc/systemd/system/*.d/*"},
			line: regexp.MustCompile(`(?m)^Exec\w+=[-@:+!]*(.+)`), otherUser: regexp.MustCompile(`(?m)^User=[^r0]|^DynamicUser=`),
		},
		{names: initNames, files: []string{"/etc/rc.local", "/etc/cont-init.d/*", "/etc/services.d/*/run", "/etc/s6-overlay/s6-rc.d/*/run"}},
		{names: []string{"runsvdir", "my_init"}, files: []string{"/etc/service/*/run", "/etc/my_init.d/*"}},
		{
			names: []string{"supervisord"}, line: regexp.MustCompile(`(?m)^command[ \t]*=[ \t]*(.+)`), otherUser: regexp.MustCompile(`(?m)^user[ \t]*=[ \t]*[^r0 \t]`),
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

var serviceTools = []string{"service", "systemctl", "rc-service", "invoke-rc.d", "start-stop-daemon", "supervisorctl"}

// maxJobs bounds the commands that are followed for one scheduler.
const maxJobs = 256

// scheduled returns what a scheduler runs as root.
func (s *startup) scheduled(sc scheduler, start shell.Start) []run {
	runs := []run{watch(sc.names[0], s.Tree, sc.files...)}
	var jobs []Command
	for _, pattern := range sc.files {
		for _, f := range glob(s.Tree, pattern) {
			if sc.line == nil {
				jobs = append(jobs, Command{Name: sc.names[0], Argv: []string{f.Path()}})
				continue
			}
			text, _ := s.Tree.ReadFile(f.Path())
			for section := range strings.SplitSeq(string(text), "\n[program:") {
				if sc.otherUser != nil && sc.otherUser.MatchString(section) {
					continue
				}
				for _, match := range sc.line.FindAllStringSubmatch(section, maxJobs+1) {
					jobs = append(jobs, Command{Name: f.Path(), Argv: []string{"/bin/sh", "-c", match[1]}})
				}
			}
		}
	}
	if len(jobs) > maxJobs {
		jobs, runs[0].Gaps = jobs[:maxJobs], []shell.Gap{{Site: shell.Site{User: shellUser(rootIdentity)}, Reason: "has too many jobs to follow"}}
	}
	// Only a supervisor hands the container's environment on.
	bare := &startup{Container: s.Container}
	if sc.names[0] != "supervisord" {
		bare.Getenv = func(name string) string { return map[string]string{"PATH": shell.DefaultPath}[name] }
	}
	for _, job := range jobs {
		job.User = rootIdentity
		runs = append(runs, bare.follow(job, start))
	}
	return runs
}
