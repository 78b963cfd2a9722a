package dockerfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

var accountName = regexp.MustCompile(`^[a-z_][\w.-]*$`)

// UserRepairs returns the Dockerfile with USER for the named account, or else for each that the
// final stage creates or uses, the latest first.
func (f *File) UserRepairs(named string, baseOpened bool) (repairs []Repair) {
	var names []string
	for _, s := range f.statements() {
		if s.calls("useradd", "adduser") && len(s.operands) > 0 && f.builds(f.final, s.in.StartLine) {
			names = append(names, s.operands[0].text)
		}
	}
	for _, in := range f.instructions() {
		if in.is("user") && f.builds(f.final, in.StartLine) {
			names = append(names, strings.TrimSpace(in.script))
		}
	}
	var creation string
	if named != "" && !baseOpened && !slices.Contains(names, named) && accountName.MatchString(named) {
		// A base that was not opened may lack the account, and has one of these two programs.
		creation = fmt.Sprintf("RUN id %s || useradd -m %[1]s || adduser -D %[1]s\n", named)
	}
	if named != "" {
		names = []string{named}
	}
	for _, name := range slices.Backward(slices.Compact(names)) {
		repairs = append(repairs, Repair{"adds USER " + name, f.appended(creation + "USER " + name + "\n")})
	}
	return repairs
}

// Undoing returns the Dockerfile with instructions that undo what the base of its sketch brings.
func (f *File) Undoing(sketch *Sketch, instructions string) []Repair {
	// The account may come from an argument, and so is named again in the Dockerfile's own words.
	if body, restores := strings.CutSuffix(instructions, "USER "+sketch.Image.Config.User+"\n"); restores {
		for _, in := range f.instructions() {
			if in.is("user") && in.holds(sketch.UserLine()) && f.stageAt(in.StartLine) == f.final {
				instructions = body + "USER " + strings.TrimSpace(in.script) + "\n"
			}
		}
	}
	if unknown.In(instructions) {
		return nil
	}
	return []Repair{{"undoes what the base image brings", f.appended(instructions)}}
}

// EndLine returns the last line of the final stage.
func (f *File) EndLine() int { return f.lastInstruction().EndLine }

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
	if bytes.Contains(f.content, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return last.with(len(last.text()), len(last.text()), text)
}
