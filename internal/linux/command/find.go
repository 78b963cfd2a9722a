package command

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A Find is a call of find.
type Find struct {
	Tops []argv.Value
	// Actions holds those of the expression, or else the -print that it implies.
	Actions      []*FindAction
	FollowsLinks bool

	minDepth, maxDepth int
	stopsEarly         bool
	expression         findNode
}

// A FindAction is -print, -print0, -printf, -delete, -exec or -execdir.
type FindAction struct {
	Name string
	// Command is that of -exec, with {} for the file.
	Command []argv.Value
}

// A FindEntry is a file that find meets, as far as it is known.
type FindEntry struct {
	// Path is empty if it is not known, and Type, which is 'f', 'd' or 'l', is 0.
	Path string
	Type byte
	// Deeper says that the file may lie further down than Depth.
	Depth  int
	Deeper bool
	Mode   *fs.FileMode
	// OwnedBy reports whether an account owns the file, and whether that is certain. It may be nil.
	OwnedBy func(user argv.Value) (owned, sure bool)
}

// TypeOf returns the [FindEntry.Type] of a file.
func TypeOf(mode fs.FileMode) byte {
	switch {
	case mode.IsDir():
		return 'd'
	case mode&fs.ModeSymlink != 0:
		return 'l'
	}
	return 'f'
}

// A truth says which results a test may have.
type truth struct{ yes, no bool }

var maybe = truth{true, true}

func truthOf(holds, sure bool) truth { return truth{holds || !sure, !holds || !sure} }

// A findVisit is the evaluation of the expression for one entry.
type findVisit struct {
	FindEntry
	action *FindAction
	// reached says that it may come to the action, and doubted that a test on the way was not decided.
	reached, doubted bool
}

type findNode func(*findVisit) truth

// Reaches reports whether an entry may come to an action, and whether it surely does.
func (f *Find) Reaches(action *FindAction, entry FindEntry) (reached, sure bool) {
	if entry.Depth > f.maxDepth || entry.Depth < f.minDepth && !entry.Deeper {
		return false, false
	}
	v := &findVisit{FindEntry: entry, action: action}
	f.expression(v)
	return v.reached, !v.doubted && !f.stopsEarly
}

// Descends reports whether find lists a directory at some depth.
func (f *Find) Descends(depth int) bool { return depth < f.maxDepth }

type findParser struct {
	*Find
	rest  []argv.Value
	depth int
	bad   bool
}

// ParseFind reads the arguments of find. It reports false if any is not known to be safe.
func ParseFind(args []argv.Value) (*Find, bool) {
	p := &findParser{Find: &Find{maxDepth: math.MaxInt}, rest: args}
	for p.peek("-H -L -P") {
		p.FollowsLinks = p.next().Text != "-P"
	}
	for len(p.rest) > 0 && !p.rest[0].IsOption() && !p.peek("! (") {
		top := p.next()
		p.bad = p.bad || !top.Inert()
		p.Tops = append(p.Tops, top)
	}
	if len(p.Tops) == 0 {
		p.Tops = argv.Literals(".")
	}
	p.expression = p.alternatives()
	if len(p.Actions) == 0 {
		p.expression = both(p.expression, p.action(&FindAction{Name: "-print"}))
	}
	return p.Find, !p.bad && len(p.rest) == 0
}

func (p *findParser) peek(words string) bool { return len(p.rest) > 0 && listed(words, p.rest[0].Text) }

func (p *findParser) next() (word argv.Value) {
	if len(p.rest) == 0 {
		p.bad = true
		return word
	}
	word = p.rest[0]
	p.rest = p.rest[1:]
	p.bad = p.bad || word.Many && !word.Inert()
	return word
}

func (p *findParser) alternatives() findNode {
	node := p.conjunction()
	for p.peek("-o -or") {
		p.next()
		node = not(both(not(node), not(p.conjunction())))
	}
	return node
}

func (p *findParser) conjunction() findNode {
	node := always
	for len(p.rest) > 0 && !p.peek("-o -or )") && !p.bad {
		if p.peek("-a -and") {
			p.next()
		}
		node = both(node, p.primary())
	}
	return node
}

func always(*findVisit) truth { return truth{yes: true} }

func undecided(*findVisit) truth { return maybe }

func not(node findNode) findNode {
	return func(v *findVisit) truth {
		t := node(v)
		return truth{t.no, t.yes}
	}
}

func both(first, second findNode) findNode {
	return func(v *findVisit) truth {
		a := first(v)
		if !a.yes {
			return a
		}
		v.doubted = v.doubted || a.no
		b := second(v)
		return truth{b.yes, a.no || b.no}
	}
}

func (p *findParser) action(a *FindAction) findNode {
	p.Actions = append(p.Actions, a)
	return func(v *findVisit) truth {
		v.reached = v.reached || v.action == a
		return truth{true, len(a.Command) > 0}
	}
}

func (p *findParser) primary() findNode {
	const maxNesting = 32
	p.depth++
	defer func() { p.depth-- }()
	switch name := p.next().Text; {
	case p.depth > maxNesting:
	case name == "!", name == "-not":
		return not(p.primary())
	case name == "(":
		node := p.alternatives()
		p.bad = p.next().Text != ")" || p.bad
		return node
	case listed("-print -print0 -delete", name):
		return p.action(&FindAction{Name: name})
	case name == "-printf":
		p.next()
		return p.action(&FindAction{Name: name})
	case name == "-exec", name == "-execdir":
		return p.exec(name)
	case listed("-xdev -mount -depth -true", name):
		return always
	case listed("-prune -quit", name): // what they leave out is walked all the same, and so is not sure to be found
		p.stopsEarly = true
		return always
	case listed("-empty -executable -readable -writable -nouser -nogroup", name):
		return undecided
	case listed("-group -gid -mtime -mmin -atime -ctime -newer -size -links -regex -iname -ipath -lname -xtype", name):
		p.next()
		return undecided
	default:
		return p.test(name, p.next())
	}
	p.bad = true
	return always
}

func (p *findParser) exec(name string) findNode {
	end := slices.IndexFunc(p.rest, func(v argv.Value) bool { return v.Text == ";" || v.Text == "+" })
	if end < 1 {
		p.bad = true
		return always
	}
	a := &FindAction{Name: name, Command: p.rest[:end]}
	p.rest = p.rest[end+1:]
	return p.action(a)
}

func (p *findParser) test(name string, value argv.Value) findNode {
	switch name {
	case "-maxdepth", "-mindepth":
		if depth, err := strconv.Atoi(value.Text); err == nil && name == "-maxdepth" {
			p.maxDepth = depth
		} else if err == nil {
			p.minDepth = depth
		}
		return always
	case "-type":
		return func(v *findVisit) truth {
			return truthOf(value.Text == string(v.Type), v.Type != 0 && listed("f d l", value.Text))
		}
	case "-name", "-path":
		return func(v *findVisit) truth { return matchesName(name, value, v.Path) }
	case "-user", "-uid":
		return func(v *findVisit) truth {
			if v.OwnedBy == nil {
				return maybe
			}
			return truthOf(v.OwnedBy(value))
		}
	case "-perm":
		return func(v *findVisit) truth { return hasMode(value.Text, v.Mode) }
	}
	p.bad = true
	return always
}

func matchesName(test string, pattern argv.Value, name string) truth {
	subject := path.Base(name)
	if test == "-path" { // a * also matches a slash
		subject = strings.ReplaceAll(name, "/", "\x01")
		pattern.Text = strings.ReplaceAll(pattern.Text, "/", "\x01")
	}
	matched, err := path.Match(pattern.Text, subject)
	known := name != "" && !strings.Contains(name, argv.Hole) && pattern.Known() && !strings.Contains(pattern.Text, "[")
	return truthOf(matched, known && err == nil)
}

func hasMode(spec string, mode *fs.FileMode) truth {
	if mode == nil || len(spec) < 2 || !strings.ContainsAny(spec[:1], "/+-") {
		return maybe
	}
	bits, ok := ApplyMode(0, spec[1:], false)
	return truthOf(*mode&bits == bits || spec[0] != '-' && *mode&bits != 0, ok)
}
