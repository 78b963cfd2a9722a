package service

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint/edit"
)

var commandLine edit.Location

// named returns the file that an option names, or else the usual one.
func (r *reader) named(options argv.Options[argv.Value], names, usual string) argv.Value {
	return resolve(r.Dir(), cmp.Or(options.Value(names).Text, usual))
}

// nginx's master opens the logs as root. Its workers serve files under another account.
func nginx(r *reader, args []argv.Value) {
	options, _ := r.options(args, "q t T v V", "c e g s")
	if options.Has("v V") {
		return
	}
	config := r.named(options, "c", "/etc/nginx/nginx.conf")
	f := format{
		ends: ";{}", dir: config.Text[:strings.LastIndex(config.Text, "/")+1], includes: "include", code: "load_module",
		writes: `access_log error_log pid lock_file client_body_temp_path fastcgi_temp_path proxy_temp_path scgi_temp_path
			uwsgi_temp_path fastcgi_cache_path proxy_cache_path`,
		data: `alias auth_basic_user_file auth_request error_page fastcgi_param fastcgi_pass index location proxy_pass
			proxy_redirect proxy_set_header return rewrite root server ssl_certificate ssl_certificate_key try_files uwsgi_pass`,
		doubtful: regexp.MustCompile(`^(user root\b|master_process off|ssl_engine|\w*(lua|perl|js_))`),
	}
	r.use(commandLine, options.Value("e"), Written)
	r.parse(f, "", options.Value("g").Text)
	r.load(f, commandLine, config)
}

// dnsmasqLetters gives the long name of each letter that takes a value.
var dnsmasqLetters = map[string]string{
	"C": "conf-file", "7": "conf-dir", "x": "pid-file", "8": "log-facility", "6": "dhcp-script", "l": "dhcp-leasefile",
	"r": "resolv-file", "H": "addn-hosts", "A": "address", "S": "server", "u": "user", "g": "group", "p": "port",
	"a": "listen-address", "i": "interface", "c": "cache-size",
}

// dnsmasq takes the same settings on its command line as in its files.
func dnsmasq(r *reader, args []argv.Value) {
	f := format{
		ends: "\n", includes: "conf-file", includeDirs: "conf-dir", runs: "dhcp-script",
		writes:   "pid-file log-facility dhcp-leasefile dumpfile",
		data:     "address addn-hosts hostsdir ipset local nftset resolv-file server servers-file",
		doubtful: regexp.MustCompile(`^(conf-script|dhcp-luascript|enable-tftp)\b`),
	}
	valued := append(slices.Collect(maps.Keys(dnsmasqLetters)), f.includeDirs, f.runs, "dumpfile dhcp-leasefile log-facility")
	options, operands := argv.Values.Mixed(args, strings.Join(valued, " "))
	if options.Has("v version") {
		return
	}
	for _, option := range options {
		r.setting(f, commandLine, cmp.Or(dnsmasqLetters[option.Name], option.Name)+" "+option.Value.Text)
	}
	r.setting(f, commandLine, "operands "+argv.Join(operands, " ").Text)
	if !options.Has("C conf-file") {
		r.load(f, commandLine, argv.Literal("/etc/dnsmasq.conf"))
	}
}

// sshd covers what the daemon writes. Whom it lets in is a question for the search.
func sshd(r *reader, args []argv.Value) {
	options, _ := r.options(args, "4 6 d D e G q t T V", "C c E f g h o p u")
	r.use(commandLine, options.Value("E"), Written)
	r.use(commandLine, argv.Literal("/etc/update-motd.d/*"), Named) // PAM runs them as root at each login
	var visit func(file, text string)
	visit = func(file, text string) {
		for i, line := range strings.Split(text, "\n") {
			switch words := settingWord.FindAllString(comment.ReplaceAllString(line, ""), -1); {
			case len(words) < 2:
			case strings.EqualFold(words[0], "PidFile") && words[1] != "none":
				r.use(edit.Location{Path: file, Line: i + 1}, resolve(r.Dir(), words[1]), Written)
			case strings.EqualFold(words[0], "Include"):
				for _, pattern := range words[1:] {
					r.read(resolve(argv.Literal("/etc/ssh"), pattern), visit)
				}
			}
		}
	}
	visit("", argv.Join(options.All("o"), "\n").Text)
	r.read(r.named(options, "f", "/etc/ssh/sshd_config"), visit)
}

func rsyslog(r *reader, args []argv.Value) {
	options, _ := r.options(args, "n v", "f i N")
	f := format{ends: "\n", includes: "$includeconfig", doubtful: regexp.MustCompile(`omprog|mmexternal|^include |(^| )\^`)}
	r.use(commandLine, options.Value("i"), Written)
	r.load(f, commandLine, r.named(options, "f", "/etc/rsyslog.conf"))
}

func squid(r *reader, args []argv.Value) {
	options, _ := r.options(args, "C N s v Y z foreground", "a d f k")
	f := format{ends: "\n", includes: "include", writes: "pid_filename cache_log", data: "acl refresh_pattern"}
	r.load(f, commandLine, r.named(options, "f", "/etc/squid/squid.conf"))
}

func tinyproxy(r *reader, args []argv.Value) {
	options, _ := r.options(args, "d v", "c")
	f := format{ends: "\n", writes: "logfile pidfile", data: "filter"}
	r.load(f, commandLine, r.named(options, "c", "/etc/tinyproxy/tinyproxy.conf"))
}

// rotateScript matches the commands that logrotate hands to a shell.
var rotateScript = regexp.MustCompile(
	`(?ms)^\s*(?:prerotate|postrotate|firstaction|lastaction|preremove)\s*$(.*?)^\s*endscript\s*$`)

// logrotate makes, renames and re-owns the logs that its settings name. A package's own scripts only signal its daemon.
func logrotate(r *reader, args []argv.Value) {
	options, files := r.options(args, "f v force verbose", "s state")
	r.use(commandLine, options.Value("s state"), Written)
	var visit func(file, text string)
	visit = func(file, text string) {
		for _, script := range rotateScript.FindAllStringSubmatch(text, -1) {
			if !r.IsStock(file) {
				r.Jobs = append(r.Jobs, Job{At: edit.Location{Path: file}, Script: script[1], User: root, Inherits: true})
			}
		}
		for line := range strings.Lines(rotateScript.ReplaceAllString(text, "")) {
			at := edit.Location{Path: file}
			if name, includes := strings.CutPrefix(strings.TrimSpace(line), "include "); includes {
				included := resolve(r.Dir(), strings.TrimSpace(name))
				r.include(at, included, visit)
				r.include(at, included.Plus(argv.Literal("/*")), visit)
			} else {
				r.setting(format{runs: "compresscmd uncompresscmd"}, at, comment.ReplaceAllString(line, ""))
			}
		}
	}
	for _, file := range files {
		r.include(commandLine, resolve(r.Dir(), file.Text), visit)
	}
}
