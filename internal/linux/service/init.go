package service

import (
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint/edit"
)

var (
	unitCommand = regexp.MustCompile(`(?m)^Exec\w+=[-@:+!]*(.+)`)
	unitUser    = regexp.MustCompile(`(?m)^User=(\S+)`)
)

// systemd follows the commands of the site's own units, which is enough to show a fault but not to clear an image.
func systemd(r *reader, _ []argv.Value) {
	r.Doubts.Add(commandLine, "are those of a whole init system, which is not modelled")
	const units = "/etc/systemd/system/*.service /etc/systemd/system/*.wants/*.service /etc/systemd/system/*.d/*"
	for pattern := range strings.FieldsSeq(units) {
		r.include(commandLine, argv.Literal(pattern), func(file, text string) {
			user := root
			if name := unitUser.FindStringSubmatch(text); name != nil {
				user = argv.Literal(name[1])
			}
			for _, line := range unitCommand.FindAllStringSubmatch(text, maxJobs+1) {
				r.Jobs = append(r.Jobs, Job{At: edit.Location{Path: file}, Script: line[1], User: user, Dir: "/"})
			}
		})
	}
	r.programs("/etc/rc.local /etc/cont-init.d/* /etc/services.d/*/run /etc/s6-overlay/s6-rc.d/*/run")
	cron(r, nil)
}

func runit(r *reader, args []argv.Value) {
	_, operands := r.options(args, "P", "")
	dir := resolve(r.Dir(), argv.Nth(operands, 0).Text).Pattern()
	r.programs(dir + "/*/run " + dir + "/*/finish " + dir + "/*/log/run")
}
