package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/service"
)

// daemon follows what a daemon's settings make it do.
func (p process) daemon(call *Call) {
	call.Modelled = true
	if p.Tree == nil || p.isAgent() {
		p.yield()
		return
	}
	plan := service.Start(call.Name, call.Args, system{p})
	for _, d := range plan.Doubts {
		p.doubt("starts " + call.Name + ", whose settings" + inFile(d.At.Place()) + " " + d.Reason)
	}
	for _, use := range plan.Uses {
		switch use.Role {
		case service.Obeyed:
			p.locateCode("the settings of "+call.Name, use.Path, Settings, "")
		case service.Written:
			p.write(&Write{By: call, Path: use.Path, How: command.Append, Text: argv.Unknown})
		default:
			if f := p.Tree.Stat(use.Path.Text); f == nil || !f.IsSticky() {
				p.locateCode("the settings of "+call.Name, use.Path, Importable, "")
			}
		}
	}
	for _, job := range plan.Jobs {
		p.job(call, job)
	}
	if strings.Contains(call.Name, "cron") { // any account may have jobs of its own
		p.vars[agentRuns] = one(on)
	}
}

func inFile(place string) string {
	if place == "" {
		return ""
	}
	return " in " + place
}

func (p process) job(daemon *Call, job service.Job) {
	p.position = position{}
	p.input = Value{}
	p.site.Background = true
	p.site.Racing = true
	if job.At.Path != "" {
		p.site.At = job.At
		p.site.Command = Span{job.Offset, job.Offset}
	}
	for _, user := range p.users(job.User) {
		p.subshell(func(p process) status {
			delete(p.vars, outputVar)
			if job.Inherits {
				p.noteDrop("", user)
			} else {
				p.clearEnvironment(user)
			}
			p.site.User = user
			p.export(withHoles(job.Env))
			if job.Dir != "" {
				p.changeDir("cd", withHoles([]string{strings.Replace(job.Dir, "~", cmp.Or(user.Home, "/"), 1)}))
			}
			return p.enter(daemon.Name+job.Script, func(p process) status {
				return p.execute(append(argv.Literals("/bin/sh", "-c"), argv.Launched.Part(job.Script)))
			})
		})
	}
}

func withHoles(texts []string) (values []Value) {
	for _, text := range texts {
		values = append(values, argv.Launched.Part(text))
	}
	return values
}

// clearEnvironment leaves only the variables that cron or an init system give a job.
func (p *process) clearEnvironment(user User) {
	own := map[string]string{"PATH": rootfs.DefaultPath, "HOME": user.Home, "LOGNAME": user.Name}
	p.dropVariables()
	p.exported = nil
	p.inherited = func(name string) options { return one(argv.Literal(own[name])) }
}

// initScript follows "service NAME ACTION", whose script is the image's if it has one.
func (p process) initScript(name, action Value) status {
	file := argv.Literal("/etc/init.d").Inside(name.Part(strings.TrimSuffix(name.Text, ".service")))
	if p.Tree != nil && p.Tree.Stat(file.Text) != nil || !file.Known() {
		return p.execute([]Value{file, action})
	}
	p.load(file.Text, Named, "")
	if script, ok := service.Summary(file.Text); ok {
		return p.summary(script, []Value{action})
	}
	return undecided
}

// summary follows the text that stands for a packaged script.
func (p process) summary(script string, args []Value) status {
	p.search("env")
	p.last = false
	return p.execute(slices.Concat(Script(script), argv.Literals("sh"), args))
}

// A system shows a daemon's model the container as the trace has left it.
type system struct{ process }

func (s system) Texts(name string) (texts []string, known bool) {
	known = true
	for _, text := range s.stored(name).words() {
		texts = append(texts, text.Text)
		known = known && text.Trusted()
	}
	return texts, known
}

func (s system) Glob(pattern string) (names []string) {
	for _, f := range s.Tree.Matching(pattern) {
		if target := s.Tree.Stat(f.Path()); target == nil || !target.IsDir() {
			names = append(names, f.Path())
		}
	}
	dir := s.Tree.Resolve(path.Dir(pattern))
	names = append(names, s.WrittenFiles(path.Join(dir, path.Base(pattern)))...)
	for _, v := range s.files[path.Join(dir, hole)] {
		if v.copyOf == "" {
			names = append(names, path.Join(dir, "…"))
			continue
		}
		for _, f := range s.Tree.Matching(path.Join(v.copyOf, path.Base(pattern))) {
			names = append(names, path.Join(dir, f.Name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s system) IsStock(name string) bool { return s.isStock(name) }
func (s system) Getenv(name string) Value { return s.get(name).text() }
func (s system) Dir() Value               { return s.get(cwdVar).text() }
