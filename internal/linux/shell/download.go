package shell

import (
	"path"
	"strings"
)

// Downloads reports whether the program fetches from the network.
func (c Call) Downloads() bool { return c.Name == "curl" || c.Name == "wget" }

// saved returns the files to which curl or wget writes.
func saved(call Call) (files []Value) {
	named, dir, byURL := call.Option("o output"), call.Option("output-dir"), call.HasFlag("O remote-name remote-name-all")
	if call.Name == "wget" {
		named, dir, byURL = call.Option("O output-document"), call.Option("P directory-prefix"), !call.HasFlag("spider")
	}
	switch {
	case named.Text == "-":
		return nil
	case named.Text != "" || !byURL:
		return []Value{named}
	case dir.Text == "":
		dir = Literal(".")
	}
	for _, arg := range call.Args {
		if strings.Contains(arg.Text, "://") || arg.Prefix() == "" {
			files = append(files, inside(dir, arg.part(path.Base(arg.Text))))
		}
	}
	return files
}

// doubtDownload covers code from the network, which may grant anything if root runs it.
func (p process) doubtDownload(downloaded bool) {
	if downloaded && p.site.User.IsRoot() {
		p.RootDoubts.Add(p.site.At, "runs code that it has downloaded")
	}
}
