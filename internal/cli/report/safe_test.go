package report

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	mdtext "github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/lint"
)

var hostile = []string{
	"\x1b[2J\x1b]8;;https://example.com\a", "\u009b31m", "\rPassed", "\n\nPassed: no findings", "\b\x00\x7f", "\xff\xc2",
	"\u202egnp.exe", "\u2066a\u2069", "\u200b\ufeff\u3164", "\u2028\u0085", "\U000e0041\ufe0f", "\ufffe",
	"::error::x", " ::stop-commands::x", "a\n::add-mask::x", "\u00a0::error::x", strings.Repeat("a ::x ", 20),
	"##[error]x", "##vso[task.complete]", "##teamcity[buildStatus]",
	"[a](https://example.com)", "![a](b)", "https://example.com", "www.example.com", "me@example.com", "@octocat", "#1", ":smile:",
	"**a** _b_ ~~c~~", "$x$", "# a", "`", "`` a `", "```\na", "a | b", `a \| b`, `a \\| b`, `\`, "&lt;", "<!--", "</details><img src=x>",
	`"/><testcase name="`, "]]>", "&#10;", "{0}", "../../..", "//example.com/a", "c:/a?b#c",
}

var (
	runnerCommand = regexp.MustCompile(`(?m)^\s*::|##(vso|teamcity)?\[`)
	// hostMarkup starts what GitHub adds to the specification: mentions, references, mathematics and emoji.
	hostMarkup = regexp.MustCompile(`[@#$&]|:\w+:`)
	ourColours = regexp.MustCompile("\x1b\\[[0-9;]*m")
	ourTags    = regexp.MustCompile(`^(</?(br|sub|details)>|<details><summary>\d+ \w+ findings?</summary>)\n?$`)
)

func harmless(out string) error {
	hidden := strings.ContainsFunc(out, func(r rune) bool {
		return r != '\n' && r != ' ' && unicode.In(r, unicode.C, unicode.Z, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
	})
	return errors.Join(require(utf8.ValidString(out) && !hidden, "it holds a control or invisible character"),
		require(!runnerCommand.MatchString(out), "it commands a CI runner"))
}

// markdownShape lists the blocks and cells of a document, and all that is not text or code within them.
func markdownShape(doc string) (shape []string) {
	source := []byte(doc)
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(mdtext.NewReader(source))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.CodeSpan:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			shape = append(shape, hostMarkup.FindAllString(string(n.Value(source)), -1)...)
		case *ast.RawHTML:
			if tag := n.Segments.Value(source); !ourTags.Match(tag) {
				shape = append(shape, string(tag))
			}
		default:
			shape = append(shape, fmt.Sprint(n.Kind(), n.HasChildren()))
		}
		return ast.WalkContinue, nil
	})
	return shape
}

func xmlShape(doc string) (shape []string) {
	for decoder := xml.NewDecoder(strings.NewReader(doc)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return shape
		} else if err != nil {
			return []string{err.Error()}
		}
		if start, ok := token.(xml.StartElement); ok {
			shape = append(shape, fmt.Sprint(start.Name.Local, len(start.Attr)))
		}
	}
}

// shapes say what a reader of each format takes for structure.
var shapes = map[Format]func(string) []string{
	Markdown: markdownShape,
	JUnit:    xmlShape,
	Text:     func(doc string) []string { return []string{fmt.Sprint(strings.Count(doc, "\n"))} },
}

var plainShapes = func() (all []map[Format][]string) {
	for _, run := range filledRuns("plain") {
		byFormat := map[Format][]string{}
		for f, shape := range shapes {
			byFormat[f] = shape(render(f, run))
		}
		all = append(all, byFormat)
	}
	return all
}()

// staysText puts text in every field of a report, which must then have the shape that a plain word gives it.
func staysText(text string) error {
	text += "x" // an empty text is rightly left out
	var errs []error
	note := func(what any, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%q as %s: %w", text, what, err))
		}
	}
	for i, run := range filledRuns(text) {
		for _, f := range Formats() {
			out := render(f, run)
			note(f, harmless(out))
			switch f {
			case JSON:
				var read lint.Report
				note(f, json.Unmarshal([]byte(out), &read))
				note(f, require(read.Targets[0].Findings[0].Path == string([]rune(text)), "it does not read back"))
			case InToto:
				var read struct{ Predicate lint.Report }
				note(f, json.Unmarshal([]byte(out), &read))
				note(f, require(read.Predicate.Targets[0].Findings[0].Path == string([]rune(text)), "it does not read back"))
			case SARIF:
				note(f, validateSARIF(out))
				message := strings.NewReplacer("{{", "", "}}", "").Replace(*readSARIF(out).Results[0].Message.Text)
				note(f, require(!strings.ContainsAny(message, "{}") && !strings.Contains(message, "]("), "it holds a placeholder or a link"))
			default:
				note(f, require(slices.Equal(shapes[f](out), plainShapes[i][f]), "it changes the structure:\n"+out))
			}
		}
		note("a terminal", harmless(onTerminal(run, minWidth, false)))
		note("colour", require(ourColours.ReplaceAllString(onTerminal(run, minWidth, true), "") == onTerminal(run, minWidth, false), "it differs"))
	}
	return errors.Join(errs...)
}

func FuzzHostileTextStaysText(f *testing.F) {
	for _, text := range hostile {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := staysText(text); err != nil {
			t.Error(err)
		}
	})
}

func TestMixturesOfHostileTextStayText(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(hostile), rapid.StringMatching(`[ -~]{1,3}`)), 2, 4)
	for seed := range 30 {
		if err := staysText(strings.Join(pieces.Example(seed), "")); err != nil {
			t.Error(err)
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{"/srv/données/日本語.txt", `%sudo ALL=(ALL:ALL) "a\b"`, "agent → root", "listens on ::1"} {
		if Safe(text) != text || !strings.Contains(strings.Join(strings.Fields(onTerminal(filledRuns(text)[0], maxWidth, false)), " "), text) {
			t.Errorf("%q is changed", text)
		}
	}
}

func TestAShellReadsAQuotedCommandBack(t *testing.T) {
	words := append([]string{"", "a b", "it's", "$(false)", "*", "~", "a=b", "-n", "%s\x1b", "end\n\n"}, hostile...)
	words = mapped(words, func(word string) string { return strings.ReplaceAll(word, "\x00", "") })
	command := Quote(append([]string{"printf", `%s\0`}, words...))
	if err := harmless(command); err != nil {
		t.Error(err)
	}
	got := strings.Split(lab.Output(t, exec.Command(lab.Program(t, "bash"), "-c", command)), "\x00")
	if !slices.Equal(got, append(words, "")) {
		t.Errorf("%s\ngives %q", command, got)
	}
}
