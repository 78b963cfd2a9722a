package dockerfile

import (
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"mvdan.cc/sh/v3/syntax"
)

// passive programs run no other program for the caller, and do not test the state of the image.
// So they do the same for root whatever an ordinary account may do.
var passive = strings.Fields(`: true set cd echo printf tee mkdir touch chmod chown chgrp cp mv rm ln install sed dos2unix
	useradd adduser groupadd addgroup usermod groupmod gpasswd chpasswd visudo setcap apt-get apt apk dnf yum microdnf`)

// firstNeed returns the line of the first step after an offset that may need what the file does up to
// there, or 0 if none can. Only the passive commands of root are known to need nothing.
func (f *File) firstNeed(line, offset int) int {
	for _, in := range f.instructions() {
		if in.end <= offset || !f.builds(f.stageAt(in.StartLine), line) {
			continue
		}
		if in.is("onbuild") || in.is("run") && (!f.runsAsRoot(in) || !in.isPassiveFrom(offset-in.start)) {
			return in.StartLine
		}
	}
	return 0
}

// runsAsRoot also holds before any USER. A base that names another account shows in that the file calls sudo.
func (f *File) runsAsRoot(run instruction) bool {
	for _, in := range slices.Backward(f.instructions()) {
		if in.is("user") && in.start < run.start && f.builds(f.stageAt(run.StartLine), in.StartLine) {
			name, _, _ := strings.Cut(strings.TrimSpace(in.script), ":")
			return name == "root" || name == "0"
		}
	}
	return true
}

// isPassiveFrom reports whether a RUN calls only passive programs from an offset on.
func (in instruction) isPassiveFrom(offset int) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(in.script), "")
	if err != nil || in.Attributes["json"] {
		return false
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.ForClause, *syntax.WhileClause, *syntax.FuncDecl: // What stands earlier may run later.
			if startOf(node) < offset && offset < endOf(node) {
				return false
			}
		case *syntax.CallExpr:
			if endOf(node) > offset && len(node.Args) > 0 && !slices.Contains(passive, node.Args[0].Lit()) {
				return false
			}
		}
	}
	return true
}

// NeedAfterEnd returns the line at which a stage that is built on the final one may need what that leaves open, or 0.
func (f *File) NeedAfterEnd() int {
	last := f.lastInstruction()
	return f.firstNeed(last.StartLine, last.end)
}

// servesOnlyFinal reports whether every stage that is built on a line leads to the final one, or is built on that.
func (f *File) servesOnlyFinal(line int) bool {
	for i, s := range f.stages {
		if f.builds(i, line) && !f.builds(f.final, firstLineOf(s)) && !f.builds(i, firstLineOf(f.stages[f.final])) {
			return false
		}
	}
	return true
}

// Heirs returns the builds of the stages that are built on the final one.
func (f *File) Heirs() (heirs []*File) {
	for i := f.final + 1; i < len(f.stages); i++ {
		if f.builds(i, firstLineOf(f.stages[f.final])) {
			heir := *f
			heir.final = i
			heirs = append(heirs, &heir)
		}
	}
	return heirs
}

// FinalLine returns the line of the final stage's FROM.
func (f *File) FinalLine() int { return firstLineOf(f.stages[f.final]) }

// builds reports whether a line lies in a stage, or in one that it is built on.
func (f *File) builds(stage, line int) bool {
	holder := f.stageAt(line)
	for stage > holder {
		stage = f.parents[stage]
	}
	return holder >= 0 && stage == holder
}

// stageAt returns the index of the stage in which a line lies, or -1 before the first.
func (f *File) stageAt(line int) int {
	next, _ := slices.BinarySearchFunc(f.stages, line+1, func(s instructions.Stage, line int) int {
		return firstLineOf(s) - line
	})
	return next - 1
}

func firstLineOf(s instructions.Stage) int { return s.Location[0].Start.Line }
