package machine

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

// archiveMark starts the content that stands for an archive of programs. Their paths follow.
const archiveMark = "\x00programs "

// downloads holds what stands in for the well-known addresses that bear on a finding.
var downloads = []struct {
	address *regexp.Regexp
	content string
}{
	{regexp.MustCompile(`^(https?://)?get\.docker\.com/?$`), "#!/bin/sh\nsudo apt-get install docker-ce containerd.io\n"},
	{regexp.MustCompile(`^(https://)?claude\.ai/install\.sh$`), "#!/bin/sh\ninstall -D claude ~/.local/bin/claude\n"},
	{
		regexp.MustCompile(`download\.docker\.com/linux/static/.*/docker-(\d|unknown)`),
		archiveMark + "docker/docker docker/dockerd docker/containerd\n",
	},
}

func fetch(addresses ...string) string {
	for _, d := range downloads {
		if slices.ContainsFunc(addresses, d.address.MatchString) {
			return d.content
		}
	}
	return unknown.Output + "\n"
}

// Download puts what an address serves in a file of root's, as ADD does.
func (m *Machine) Download(address, name string) *memfs.File {
	(&process{Machine: m, umask: 0o077}).write(name, fetch(address), false)
	return m.Stat(name)
}

func download(p *process, program string, args []string) status {
	valued := "o output output-document H header u user A X proto retry"
	if program == "wget" {
		valued += " O P"
	}
	o, operands := getopt(args, valued)
	address := lastOf(slices.DeleteFunc(slices.Clone(operands), func(word string) bool { return !strings.Contains(word, "/") }))
	target := cmp.Or(o.Value("o output"), "-")
	if program == "wget" {
		target = cmp.Or(o.Value("O output-document"), path.Join(o.Value("P"), path.Base(address)))
	} else if o.Has("O remote-name") {
		target = path.Base(address)
	}
	p.exact = false
	if target == "-" {
		p.print(fetch(operands...))
	} else {
		p.write(p.abs(target), fetch(operands...), false)
	}
	return assumedOK
}

func unpack(p *process, _ string, args []string) status {
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") { // as in tar xzf
		args = slices.Concat([]string{"-" + args[0]}, args[1:])
	}
	o, wanted := getopt(args, "f file C directory strip-components strip")
	members, known := strings.CutPrefix(p.content(cmp.Or(o.Value("f file"), "-")), archiveMark)
	if !known || !o.Has("x extract") {
		return p.unknownProgram()
	}
	strip, _ := strconv.ParseUint(o.Value("strip-components strip"), 10, 8)
	for member := range strings.FieldsSeq(members) {
		elements := strings.Split(member, "/")
		isWanted := len(wanted) == 0 || slices.Contains(wanted, member) || slices.Contains(wanted, elements[0])
		if len(elements) > int(strip) && isWanted {
			name := p.abs(path.Join(cmp.Or(o.Value("C directory"), "."), path.Join(elements[strip:]...)))
			p.Write(p.Create(name, 0o755, p.owner), memfs.Program(name))
		}
	}
	return succeeded
}
