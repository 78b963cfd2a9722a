package dockerfile

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

var accountName = regexp.MustCompile(`^[a-z_][\w.-]*$`)

// UserRepairs returns the Dockerfile with USER for the named account, or else for each ordinary one that
// the final stage creates or uses, the latest first.
func (s *Sketch) UserRepairs(named string) (repairs []Repair) {
	f := s.final.File
	baseOpened := s.final.base != nil
	var names, services []string
	for _, st := range f.statements() {
		if !st.calls("useradd", "adduser") || len(st.operands) == 0 || !f.builds(f.final, st.in.StartLine) {
			continue
		}
		name := s.atEnd(st.operands[0].text, st.in)
		if st.calls("useradd") && !st.options.Has("m create-home") {
			names = slices.Insert(names, 0, name) // An agent needs a home, so any account that has one is likelier.
		} else {
			names = append(names, name)
		}
		if st.makesServiceAccount() {
			services = append(services, name)
		}
	}
	for _, in := range f.instructions() {
		if in.is("user") && f.builds(f.final, in.StartLine) {
			names = append(names, s.atEnd(strings.TrimSpace(in.script), in))
		}
	}
	var creation string
	if named != "" && !baseOpened && !slices.Contains(names, named) && accountName.MatchString(named) {
		// A base that was not opened may lack the account, and has one of these two programs.
		creation = fmt.Sprintf("RUN id %s || useradd -m %[1]s || adduser -D %[1]s\n", named)
	}
	if named != "" {
		names = []string{named}
	} else {
		names = slices.DeleteFunc(names, func(name string) bool {
			return slices.Contains(services, name) || unknown.In(name) || !s.isOrdinary(name)
		})
	}
	for _, name := range slices.Backward(slices.Compact(names)) {
		repairs = append(repairs, Repair{"adds USER " + name, f.appended(creation + "USER " + name + "\n")})
	}
	return repairs
}

// atEnd spells a word of an instruction for the end of the final stage. Only BuildKit hands an argument on
// from another stage, so there its value takes its place.
func (s *Sketch) atEnd(word string, in instruction) string {
	if s.final.stageAt(in.StartLine) == s.final.final {
		return word
	}
	value, _ := s.final.word(word) // An empty name is no ordinary account's.
	return value
}

func (c call) makesServiceAccount() bool {
	shell := path.Base(c.options.Value("s shell").text)
	return shell == "nologin" || shell == "false" || c.options.Has("r system S") && !c.options.Has("m create-home")
}

// serviceAccounts come with packages, so that a sketch knows their names but not their IDs.
var serviceAccounts = strings.Fields("daemon www-data nginx apache postgres mysql redis mongodb rabbitmq proxy squid sshd")

// isOrdinary reports whether a value of USER names the account of a person.
func (s *Sketch) isOrdinary(spec string) bool {
	// Builds take on the IDs of a Mac's users, which start at 501.
	const firstOnMac, lastOnMac, first, nobody = 501, 599, 1000, 65534
	spec, err := s.final.word(spec)
	if err != nil || slices.Contains(serviceAccounts, spec) {
		return false
	}
	owner, _ := s.final.Identity(spec)
	return first <= owner.UID && owner.UID < nobody || firstOnMac <= owner.UID && owner.UID <= lastOnMac
}

// Ending returns the Dockerfile with more instructions at the end of the final stage, which change some paths.
func (s *Sketch) Ending(instructions string, changed []string) ([]byte, error) {
	f := s.final.File
	// The account may come from an argument, and so is named again in the Dockerfile's own words.
	if body, restores := strings.CutSuffix(instructions, "USER "+s.Image.Config.User+"\n"); restores {
		for _, in := range f.instructions() {
			if in.is("user") && in.holds(s.UserLine()) && f.stageAt(in.StartLine) == f.final {
				instructions = body + "USER " + strings.TrimSpace(in.script) + "\n"
			}
		}
	}
	if unknown.In(instructions) {
		return nil, errors.New("it depends on a value that only the build has; give the arguments with --build-arg")
	}
	if f.escape != '\\' {
		instructions = strings.ReplaceAll(instructions, " \\\n", " "+string(f.escape)+"\n")
	}
	volumes, err := s.volumesOver(changed)
	if err != nil {
		return nil, err
	}
	var moved []edit.Splice
	for _, in := range volumes {
		instructions += strings.ReplaceAll(strings.TrimRight(in.text(), "\r\n"), "\r\n", "\n") + "\n"
		moved = append(moved, edit.Splice{Start: in.start, End: in.end})
	}
	content := f.appended(instructions)
	if content == nil {
		return nil, errors.New("the final stage ends in a line continuation; remove it")
	}
	return edit.Apply(content, moved), nil
}

// volumesOver returns the VOLUME instructions that hold one of some paths. They must move to the end,
// since all builders but BuildKit may drop what a RUN changes in a volume.
func (s *Sketch) volumesOver(paths []string) (found []instruction, err error) {
	f := s.final.File
	all := f.instructions()
	for _, v := range s.final.volumes {
		if !slices.ContainsFunc(paths, func(name string) bool { return rootfs.Within(name, v.dir) }) {
			continue
		}
		i := slices.IndexFunc(all, func(in instruction) bool { return in.is("volume") && in.holds(v.line) })
		if i < 0 {
			return nil, fmt.Errorf("the base makes %s a volume, in which a RUN may change nothing; run fix on the built image", v.dir)
		}
		runsAfter := s.finalHas(func(in instruction) bool { return in.is("run") && in.StartLine > v.line })
		if runsAfter || f.stageAt(v.line) != f.final {
			return nil, fmt.Errorf("line %d makes %s a volume, in which a RUN may change nothing; make it the last line", v.line, v.dir)
		}
		if !slices.ContainsFunc(found, func(in instruction) bool { return in.holds(v.line) }) {
			found = append(found, all[i])
		}
	}
	return found, nil
}

func (f *File) lastInstruction() (last instruction) {
	for _, in := range f.instructions() {
		if f.stageAt(in.StartLine) == f.final {
			last = in
		}
	}
	return last
}

// appended returns the Dockerfile with more lines at the end of the final stage.
func (f *File) appended(text string) []byte {
	last := f.lastInstruction()
	if !strings.HasSuffix(last.text(), "\n") {
		text = "\n" + text
	}
	if strings.HasSuffix(strings.TrimSpace(last.text()), string(f.escape)) && len(last.Heredocs) == 0 {
		return nil // Its last line would run on into the new ones.
	}
	if bytes.Contains(f.content, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return last.with(len(last.text()), len(last.text()), text)
}
