package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/imgharden/imgharden/internal/base/limit"
)

// flagGroups are the headings of --help, in order. A command's other flags come before them.
var flagGroups = []struct{ title, flags string }{
	{"The agent and its limits", "user deny policy protect"},
	{"What fails", "fail-on strict baseline"},
	{"Start-up", "launch verify network timeout skip-entrypoint"},
	{"The workspace and other files", "workspace include keep-home writable"},
	{"Network", "allow-host proxy-image"},
	{"Resources", "memory cpus"},
	{"Dockerfiles and launch files", "service skip-images build-arg target context"},
	{"Many targets", "targets-from shard"},
	{"Reports", "format report verbose"},
	{"Reading images", "platform no-cache limit ca-file insecure foreign-layers"},
}

// groupHelp has the help of every command list its flags under headings.
func groupHelp(root *cobra.Command) {
	const ungrouped = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	cobra.AddTemplateFunc("groupedFlags", groupedFlags)
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ungrouped, "{{groupedFlags .LocalFlags}}", 1))
}

// addCommands lists commands under a heading.
func addCommands(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func newLimitsTopic() *cobra.Command {
	var text strings.Builder
	text.WriteString(`An image may be hostile, so what is read from it is bounded. Past a limit, imgharden exits 2 and
names it. Raise one with --limit NAME=VALUE, or under limit in the config file.

`)
	for _, name := range limit.Names() {
		fmt.Fprintf(&text, "  %-18s %8s  %s\n", name, name.Format(limit.Set{}.Of(name)), name.Doc())
	}
	text.WriteString(`
Sizes count the bytes that are really inflated, never a declared size. A sparse file's holes count
only if it has to be parsed, hashed or copied. A directory that a path only implies counts as three
entries. A file past file-size that a rule would only have consulted makes the verdict unknown, and
does not end the run.`)
	return &cobra.Command{Use: "limits", Short: "The bounds on what is read from an image or a file", Long: text.String()}
}

func groupedFlags(all *pflag.FlagSet) string {
	var sections, grouped []string
	for _, group := range flagGroups {
		names := slices.DeleteFunc(strings.Fields(group.flags), func(name string) bool { return all.Lookup(name) == nil })
		if len(names) > 1 { // One flag is not worth a heading.
			sections = append(sections, flagSection(group.title, all, names))
			grouped = append(grouped, names...)
		}
	}
	var own []string
	all.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(grouped, flag.Name) {
			own = append(own, flag.Name)
		}
	})
	return strings.Join(slices.Insert(sections, 0, flagSection("Flags", all, own)), "\n\n")
}

func flagSection(title string, all *pflag.FlagSet, names []string) string {
	section := pflag.NewFlagSet(title, pflag.ContinueOnError)
	section.SortFlags = false
	for _, name := range names {
		section.AddFlag(all.Lookup(name))
	}
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // It is 0 for a pipe, which is not wrapped.
	return title + ":\n" + strings.TrimRight(section.FlagUsagesWrapped(width), "\n")
}
