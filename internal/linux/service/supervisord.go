package service

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint/edit"
)

// A section is one part of supervisord's settings, such as [program:web].
type section struct {
	kind, name string
	settings   map[string]iniSetting
}

type iniSetting struct {
	at edit.Location
	// offset is where the value starts in the file.
	offset int
	value  string
}

var (
	sectionLine   = regexp.MustCompile(`^\[([^\]:]+):?([^\]]*)\]`)
	iniLine       = regexp.MustCompile(`^([\w.]+)\s*[=:]\s*(.*)`)
	inlineComment = regexp.MustCompile(`(^|\s)[;#].*`)
	expansion     = regexp.MustCompile(`%\((\w+)\)\d*[sd]`)
	envEntry      = regexp.MustCompile(`(\w+)=("[^"]*"|'[^']*'|[^,\s]*)`)
)

func parseSections(file, text string) (sections []section) {
	var key string
	offset := 0
	for i, raw := range strings.Split(text, "\n") {
		line := strings.TrimRight(inlineComment.ReplaceAllString(raw, ""), " \t\r")
		header := sectionLine.FindStringSubmatch(line)
		switch setting := iniLine.FindStringSubmatch(line); {
		case header != nil:
			sections = append(sections, section{header[1], header[2], map[string]iniSetting{}})
		case len(sections) == 0 || line == "":
		case setting != nil:
			key = strings.ToLower(setting[1])
			at := edit.Location{Path: file, Line: i + 1}
			sections[len(sections)-1].settings[key] = iniSetting{at, offset + len(line) - len(setting[2]), setting[2]}
		default: // an indented line goes on with the last value
			continued := sections[len(sections)-1].settings[key]
			continued.value += " " + strings.TrimSpace(line)
			sections[len(sections)-1].settings[key] = continued
		}
		offset += len(raw) + 1
	}
	return sections
}

type supervisor struct {
	*reader
	sections []section
}

func supervisord(r *reader, args []argv.Value) {
	options, _ := r.options(args, "n s v nodaemon silent version", "c configuration e loglevel j pidfile l logfile u user")
	if options.Has("v version") {
		return
	}
	s := &supervisor{reader: r}
	candidates := []string{"supervisord.conf", "etc/supervisord.conf", "/etc/supervisord.conf", "/etc/supervisor/supervisord.conf"}
	if options.Has("c configuration") {
		candidates = []string{options.Value("c configuration").Text}
	}
	for _, name := range candidates {
		if len(s.sections) == 0 {
			s.include(commandLine, resolve(r.Dir(), name), s.parse)
		}
	}
	main := section{}
	if i := slices.IndexFunc(s.sections, func(s section) bool { return s.kind == "supervisord" }); i >= 0 {
		main = s.sections[i]
	}
	// It opens its log before it gives up root.
	log := cmp.Or(options.Value("l logfile").Text, s.value(main, "logfile"), "supervisord.log")
	r.use(main.settings["logfile"].at, resolve(r.Dir(), log), Written)
	pid := cmp.Or(options.Value("j pidfile").Text, s.value(main, "pidfile"), "supervisord.pid")
	r.use(main.settings["pidfile"].at, resolve(r.Dir(), pid), Written)
	user := cmp.Or(options.Value("u user").Text, s.value(main, "user"), "root")
	for _, part := range s.sections {
		s.section(part, main, user)
	}
}

func (s *supervisor) parse(file, text string) {
	for _, part := range parseSections(file, text) {
		s.sections = append(s.sections, part)
		if part.kind != "include" {
			continue
		}
		for pattern := range strings.FieldsSeq(s.value(part, "files")) {
			s.include(part.settings["files"].at, resolve(argv.Literal(dirOf(file)), pattern), s.parse)
		}
	}
}

func dirOf(file string) string { return file[:strings.LastIndex(file, "/")+1] }

// value returns a setting with its expansions filled in.
func (s *supervisor) value(part section, key string) string {
	setting := part.settings[key]
	return expansion.ReplaceAllStringFunc(setting.value, func(match string) string {
		name := expansion.FindStringSubmatch(match)[1]
		variable, isVariable := strings.CutPrefix(name, "ENV_")
		switch {
		case name == "here":
			return dirOf(setting.at.Path)
		case name == "program_name":
			return part.name
		case !isVariable:
			return "0"
		}
		value := s.Getenv(variable)
		if !value.Trusted() {
			s.Doubts.Add(setting.at, "use the variable %s, which is not known", variable)
		}
		return value.Text
	})
}

func (s *supervisor) written(part section, keys ...string) {
	for _, key := range keys {
		if name := s.value(part, key); name != "" && !has("auto none syslog", strings.ToLower(name)) {
			s.use(part.settings[key].at, resolve(s.Dir(), name), Written)
		}
	}
}

func (s *supervisor) section(part, main section, user string) {
	switch part.kind {
	case "program", "eventlistener":
		if user == "root" {
			s.written(part, "stdout_logfile", "stderr_logfile")
		}
		s.program(part, main, user)
	case "supervisord":
		if dir := s.value(part, "childlogdir"); dir != "" {
			s.use(part.settings["childlogdir"].at, resolve(s.Dir(), dir), Named)
		}
	case "unix_http_server":
		s.written(part, "file")
	case "rpcinterface":
		factory := part.settings["supervisor.rpcinterface_factory"]
		if !strings.HasPrefix(factory.value, "supervisor.rpcinterface:") {
			s.Doubts.Add(factory.at, "load code that is not supervisord's own")
		}
	case "include", "group", "supervisorctl", "inet_http_server": // a client can only start what is listed here
	default:
		s.Doubts.Add(commandLine, "have a section [%s], which is not modelled", part.kind)
	}
}

func (s *supervisor) program(part, main section, user string) {
	line := part.settings["command"]
	job := Job{
		At: line.at, Offset: line.offset, Script: s.value(part, "command"), Inherits: true,
		User: argv.Launched.Part(cmp.Or(s.value(part, "user"), user)),
		Dir:  cmp.Or(s.value(part, "directory"), s.value(main, "directory")),
	}
	for _, entry := range envEntry.FindAllStringSubmatch(s.value(main, "environment")+","+s.value(part, "environment"), -1) {
		job.Env = append(job.Env, entry[1]+"="+strings.Trim(entry[2], `"'`))
	}
	s.Jobs = append(s.Jobs, job)
}
