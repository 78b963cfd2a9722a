package service

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint/edit"
)

const (
	systemTables = "/etc/crontab /etc/cron.d/*"
	// rootsTables have no column for the account.
	rootsTables = "/var/spool/cron/crontabs/root /var/spool/cron/root /etc/crontabs/root"
	periodic    = "/etc/cron.hourly/* /etc/cron.daily/* /etc/cron.weekly/* /etc/cron.monthly/*"
)

// CronFiles returns the patterns of the files from which cron takes root's jobs.
func CronFiles() []string { return strings.Fields(systemTables + " " + rootsTables + " " + periodic) }

var (
	cronLine     = regexp.MustCompile(`^\s*(?:@\w+|[\d*]\S*(?:\s+\S+){4})\s+(.+)`)
	cronVariable = regexp.MustCompile(`^\s*(\w+)\s*=\s*["']?(.*?)["']?\s*$`)
	firstWord    = regexp.MustCompile(`^(\S+)\s+`)
)

func cron(r *reader, args []argv.Value) {
	r.options(args, "b f n s S P", "d l L")
	for pattern := range strings.FieldsSeq(systemTables + " " + rootsTables) {
		r.include(commandLine, argv.Literal(pattern), func(file, text string) {
			r.crontab(file, text, has(systemTables, pattern))
		})
	}
	r.programs(periodic)
}

func (r *reader) crontab(file, text string, namesUser bool) {
	var env []string
	offset := 0
	for i, line := range strings.Split(text, "\n") {
		offset += len(line) + 1
		if variable := cronVariable.FindStringSubmatch(line); variable != nil {
			env = append(slices.Clip(env), variable[1]+"="+variable[2])
		}
		entry := cronLine.FindStringSubmatch(line)
		if entry == nil {
			continue
		}
		job := Job{At: edit.Location{Path: file, Line: i + 1}, Script: entry[1], User: root, Dir: "~", Env: env}
		if name := firstWord.FindStringSubmatch(job.Script); namesUser && name != nil {
			job.User = argv.Launched.Part(name[1])
			job.Script = job.Script[len(name[0]):]
		}
		job.Offset = offset - 1 - len(job.Script)
		r.Jobs = append(r.Jobs, job)
	}
}
