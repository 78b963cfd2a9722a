// Package service says what a daemon does once it is started: which settings it obeys, which files it
// writes, and which commands it runs for whom.
//
// A daemon's command line says little, so each model reads the settings that the image holds. A setting
// that a model does not know counts too: any path in it has to be closed to the agent.
package service

import (
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint/edit"
)

// A System is the container as a daemon finds it.
type System interface {
	// Texts returns each content that a file may have. What the launch decides shows as [argv.Hole].
	// It reports false if one is not known.
	Texts(name string) ([]string, bool)
	// Glob returns the files that match a pattern.
	Glob(pattern string) []string
	// IsStock reports whether a file is as a package shipped it.
	IsStock(name string) bool
	Getenv(name string) argv.Value
	Dir() argv.Value
}

// A Plan is what a daemon does.
type Plan struct {
	Uses []Use
	Jobs []Job
	// Doubts holds what is not modelled. Each reason completes "the daemon's settings ...".
	Doubts doubt.List
}

// A Role is what a daemon does with a path.
type Role uint8

// The roles.
const (
	// Named paths stand in a setting whose meaning is not known.
	Named Role = iota
	// Obeyed paths hold settings or code. They may be patterns.
	Obeyed
	Written
	// Data is served or read, and decides nothing.
	Data
)

// A Use is a path that a daemon opens.
type Use struct {
	// At is zero for a path that no file names.
	At   edit.Location
	Path argv.Value
	Role Role
}

// A Job is a command that a daemon runs, at any time.
type Job struct {
	At edit.Location
	// Offset is where Script starts in the file. It is 0 if the file does not hold it as it is.
	Offset int
	Script string
	User   argv.Value
	// Dir is empty if the job starts in the daemon's directory.
	Dir string
	// Env holds NAME=VALUE words. With Inherits they add to the daemon's own variables.
	Env      []string
	Inherits bool
}

var root = argv.Literal("root")

// maxFiles bounds the files of one daemon, whose includes may form a loop. maxJobs bounds its commands.
const maxFiles, maxJobs = 256, 256

// A reader gathers the plan of one daemon.
type reader struct {
	System
	Plan
	files int
}

var models = map[string]func(*reader, []argv.Value){
	"cron": cron, "crond": cron, "anacron": cron, "init": systemd, "systemd": systemd, "runsvdir": runit,
	"supervisord": supervisord, "sshd": sshd, "nginx": nginx, "dnsmasq": dnsmasq, "rsyslogd": rsyslog,
	"squid": squid, "tinyproxy": tinyproxy, "logrotate": logrotate,
}

// ownFiles lists what each daemon writes as root when no setting names another place.
var ownFiles = map[string]string{
	"cron": "/run/crond.pid", "crond": "/run/crond.pid", "sshd": "/run/sshd.pid", "dnsmasq": "/run/dnsmasq.pid",
	"rsyslogd": "/run/rsyslogd.pid", "squid": "/run/squid.pid", "logrotate": "/var/lib/logrotate/status",
	"nginx": "/run/nginx.pid /var/log/nginx/access.log /var/log/nginx/error.log /var/lib/nginx/body /var/cache/nginx/client_temp",
}

// Knows reports whether a program is a daemon that is modelled.
func Knows(name string) bool { return models[name] != nil }

// Start returns the plan of a daemon that [Knows] reports.
func Start(name string, args []argv.Value, system System) Plan {
	r := &reader{System: system}
	for _, arg := range args {
		if !arg.Trusted() && arg.Shape != argv.Plain {
			r.Doubts.Add(edit.Location{}, "have an argument that is not known")
		}
	}
	for file := range strings.FieldsSeq(ownFiles[name]) {
		r.use(commandLine, argv.Literal(file), Written)
	}
	models[name](r, args)
	if len(r.Jobs) > maxJobs {
		r.Jobs = r.Jobs[:maxJobs]
		r.Doubts.Add(edit.Location{}, "have too many jobs to follow")
	}
	return r.Plan
}

// options reads a command line, and doubts each option that neither list holds.
func (r *reader) options(args []argv.Value, flags, valued string) (argv.Options[argv.Value], []argv.Value) {
	options, operands := argv.Values.Mixed(args, valued)
	for _, option := range options {
		if !(argv.Options[argv.Value]{option}).Has(flags + " " + valued) {
			r.Doubts.Add(edit.Location{}, "have the option %s, which is not modelled", option.Name)
		}
	}
	return options, operands
}

// resolve returns a path from a file, as seen from a directory.
func resolve(dir argv.Value, text string) argv.Value {
	name := argv.Launched.Part(text)
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, argv.Hole) {
		return name
	}
	return dir.Inside(name)
}

func (r *reader) use(at edit.Location, name argv.Value, role Role) {
	if role != Data && name.Text != "" {
		r.Uses = append(r.Uses, Use{at, name, role})
	}
}

// include notes files of settings, and hands each of their possible texts to parse.
func (r *reader) include(at edit.Location, pattern argv.Value, parse func(file, text string)) {
	r.use(at, pattern, Obeyed)
	r.read(pattern, parse)
}

func (r *reader) read(pattern argv.Value, parse func(file, text string)) {
	if !strings.HasPrefix(pattern.Text, "/") {
		return
	}
	for _, file := range r.Glob(rootfs.Join("/", pattern.Pattern())) {
		r.files++
		if r.files > maxFiles {
			r.Doubts.Add(edit.Location{}, "lie in too many files to follow")
			return
		}
		texts, known := r.Texts(file)
		if !known {
			r.Doubts.Add(edit.Location{Path: file}, "are not known")
		}
		for _, text := range texts {
			parse(file, text)
		}
	}
}

// programs notes files that root runs as they are.
func (r *reader) programs(patterns string) {
	for pattern := range strings.FieldsSeq(patterns) {
		r.use(edit.Location{}, argv.Literal(pattern), Obeyed)
		for _, file := range r.Glob(pattern) {
			r.Jobs = append(r.Jobs, Job{Script: argv.Quote(file)[0], User: root, Dir: "/"})
		}
	}
}
