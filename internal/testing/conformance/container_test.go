package conformance

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// A system is the files of one image that a real program reads, and what to ask it about them.
type system struct {
	name  string
	files []imagetest.Entry
	questions
}

// questions come from the words in the files, and never from the code under test.
type questions struct {
	// hosts are tried after anyHost.
	hosts []string
	// gate is a command that fails only if every request would. It may be empty.
	gate string
	// requests are commands that run the script on their standard input as another account.
	requests []string
}

const anyHost = "elsewhere"

type answer struct{ root, valid bool }

func fileEntry(name string, mode int64, content string) imagetest.Entry {
	return imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode}, Content: content}
}

func dirEntry(name string) imagetest.Entry {
	return imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}}
}

func (s system) content(name string) string {
	return s.files[slices.IndexFunc(s.files, func(e imagetest.Entry) bool { return e.Name == name })].Content
}

func (s system) String() string {
	var text strings.Builder
	for _, f := range s.files {
		fmt.Fprintf(&text, "-- /%s %04o %d:%d --\n", f.Name, f.Mode, f.Uid, f.Gid)
		for line := range strings.Lines(f.Content) {
			fmt.Fprintf(&text, "%q\n", line)
		}
	}
	return text.String()
}

// ask uses one container per host name, each for the systems that have given no root so far.
func ask(t *testing.T, engine lab.Engine, image, validator string, systems []system) map[string]answer {
	answers := askOn(t, engine, image, anyHost, validator, systems)
	var hosts []string
	for _, s := range systems {
		hosts = append(hosts, s.hosts...)
	}
	slices.Sort(hosts)
	for _, host := range slices.Compact(hosts) {
		open := slices.DeleteFunc(slices.Clone(systems), func(s system) bool { return answers[s.name].root || !slices.Contains(s.hosts, host) })
		for name, there := range askOn(t, engine, image, host, "", open) {
			answers[name] = answer{there.root, answers[name].valid}
		}
	}
	return answers
}

var agentGID = regexp.MustCompile(`(?m)^agent:x:1000:(\d+)`)

func askOn(t *testing.T, engine lab.Engine, image, host, validator string, systems []system) map[string]answer {
	answers := map[string]answer{}
	if len(systems) == 0 {
		return answers
	}
	var entries []imagetest.Entry
	for _, name := range []string{"cases.sh", "either.sh", "search.sh", "su.sh"} {
		entries = append(entries, fileEntry("probe/"+name, 0o644, string(must.Get(os.ReadFile("testdata/search/"+name)))))
	}
	for _, s := range systems {
		for _, e := range append(slices.Clip(s.files),
			fileEntry("probe/name", 0o644, s.name+"\n"),
			fileEntry("probe/gate", 0o644, s.gate+"\n"),
			fileEntry("probe/gid", 0o644, agentGID.FindStringSubmatch(s.content("etc/passwd"))[1]+"\n"),
			fileEntry("probe/requests", 0o644, strings.Join(s.requests, "\n")+"\n"),
		) {
			e.Name = path.Join("cases", s.name, e.Name)
			entries = append(entries, e)
		}
	}
	output := engine.Run(t, bytes.NewReader(imagetest.Tar(entries...)), "run", "--rm", "--interactive", "--network=none",
		"--hostname="+host, "--add-host="+host+":127.0.0.1", "--tmpfs=/cases:mode=755", image,
		"sh", "-c", "tar -xp && sh /probe/cases.sh "+validator)
	for line := range strings.Lines(output) {
		var (
			name string
			a    answer
		)
		if _, err := fmt.Sscan(line, &name, &a.root, &a.valid); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		answers[name] = a
	}
	if len(answers) != len(systems) {
		t.Fatalf("got %d answers for %d cases", len(answers), len(systems))
	}
	return answers
}

// labOutput runs a command in the lab's image.
func labOutput(t *testing.T, command ...string) string { return outputIn(t, lab.BaseImage, command...) }

func outputIn(t *testing.T, image string, command ...string) string {
	return lab.Docker(t).Run(t, nil, append([]string{"run", "--rm", "--pull=never", "--network=none", image}, command...)...)
}
