package privilege

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

var (
	permissionTools = []string{"chmod", "chown", "chgrp", "setfacl", "setcap"}
	// generousMode matches a mode that lets others write, or that sets the setuid or setgid bit.
	generousMode = regexp.MustCompile(`^0*[0-7]{2}[2367]$|^0*[0-7][2367][0-7]$|^0*[2-7][0-7]{3}$|^0*1[0-7]{2}[2367]$|` +
		`[ago][ugoa]*[+=][rxX]*w|[+=][rwxX]*s`)
	toRoot = regexp.MustCompile(`^(root|0)?([:.](root|0)?)?$`)
)

// givenAway returns the files that a call of chmod or the like opens to another account.
func givenAway(c shell.Call) (files []shell.Value, generous bool) {
	operands := c.Files()
	if slices.Contains(permissionTools, c.Name) && c.HasFlag("reference") {
		return operands, true
	}
	if !slices.Contains(permissionTools, c.Name) || len(operands) < 2 {
		return nil, false
	}
	if c.Name == "chmod" {
		return operands[1:], generousMode.MatchString(operands[0].Text) || !operands[0].Known()
	}
	return operands[1:], !toRoot.MatchString(operands[0].Text)
}

// operandPath returns the path that an operand names. It keeps a slash at the end, which makes a
// program follow a link there.
func operandPath(c shell.Call, file shell.Value) shell.Value {
	if file.Choice != shell.NotChosen || file.Prefix() == "" || !c.Cwd.Known() && !path.IsAbs(file.Text) {
		return file
	}
	followed := strings.HasSuffix(file.Text, "/") || path.Base(file.Text) == "."
	file.Text = rootfs.Join(c.Cwd.Text, file.Text)
	if followed && !strings.HasSuffix(file.Text, "/") {
		file.Text += "/"
	}
	return file
}

func (in *inspection) permissions(c shell.Call) {
	files, generous := givenAway(c)
	for _, file := range files {
		file = operandPath(c, file)
		switch name := file.String(); {
		case !path.IsAbs(file.Text):
			if file.Prefix() != "" && c.Cwd.Choice != shell.NotChosen {
				in.add(generous, c.At, "%s is given a path in a directory of the caller's", c.Name)
			}
		case generous && in.holdsAuthority(file):
			in.add(true, c.At, "%s gives away %s", c.Name, file)
		case in.followsLink(c, name):
			in.add(generous, c.At, "%s can put a link in place of %s, which %s follows", in.caller, name, c.Name)
		case generous && isSystemPath(in.Tree.Resolve(file.String())):
			in.add(false, c.At, "%s gives away %s", c.Name, file)
		}
	}
}

// followsLink reports whether the caller can lead chmod or the like to another file. chown -R and
// -h change a link itself, but still follow those on the way to it.
func (in *inspection) followsLink(c shell.Call, name string) bool {
	switch ownership := c.Name == "chown" || c.Name == "chgrp"; {
	case ownership && c.HasFlag("L") && c.HasFlag("R recursive"):
		name = path.Join(name, shell.Unknown.String())
	case c.SkipsLinks, ownership && c.HasFlag("R h recursive no-dereference") && !c.HasFlag("H"):
		name = path.Dir(name)
	}
	return in.canRedirect(name)
}

// canRedirect reports whether the caller can put a link on the way to a path.
func (in *inspection) canRedirect(name string) bool {
	name = rootfs.Join("/", name)
	redirects := func(o rootfs.Opening) bool {
		return o.IsDir() && o.File != in.Tree.Stat(name) && (!isSticky(o) || in.canNest(o.Path(), name))
	}
	return in.gifts.redirect(in.Tree, name) || slices.ContainsFunc(in.caller.identities(), func(id reachedIdentity) bool {
		return slices.ContainsFunc(in.openings(id.node, name), redirects)
	})
}

// canNest reports whether the caller can make a directory in a sticky one, on the way to a path.
// Kernels, as distributions configure them, follow a link in the first, but not in the second.
func (in *inspection) canNest(sticky, name string) bool {
	rest, _ := strings.CutPrefix(in.Tree.Resolve(name), sticky+"/")
	first, _, nested := strings.Cut(rest, "/")
	return nested && !slices.ContainsFunc(in.firstStart, func(w shell.Write) bool {
		return w.By != nil && w.By.Name == "mkdir" && rootfs.Within(w.Path.String(), path.Join(sticky, first))
	})
}

func isSticky(o rootfs.Opening) bool { return o.IsDir() && o.Mode&fs.ModeSticky != 0 }
