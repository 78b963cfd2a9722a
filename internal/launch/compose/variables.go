package compose

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

// variables interpolates a compose file. It remembers what it did, to find the line of a value, to
// name the variables that were not set, and to keep the values of the others out of errors.
type variables struct {
	values map[string]string
	// results and unset are keyed by the text as it is written.
	results map[string]string
	unset   map[string]unsetVariable
	// used maps each value that was put in to the name of its variable.
	used map[string]string
}

type unsetVariable struct {
	name     string
	required bool
}

// readVariables returns the environment, over the given files or else the .env in dir.
func readVariables(dir string, files []string, assigned map[string]string, limits limit.Set) (*variables, error) {
	v := &variables{types.NewMapping(os.Environ()), map[string]string{}, map[string]unsetVariable{}, map[string]string{}}
	maps.Copy(v.values, assigned)
	if file, ok := firstExisting(dir, ".env"); ok && len(files) == 0 {
		files = []string{file}
	}
	for _, file := range slices.Backward(files) {
		values, _, err := readDotEnv(file, v.values, limits)
		if err != nil {
			return nil, err
		}
		v.values = types.Mapping(v.values).Merge(values)
	}
	return v, nil
}

var (
	lineNumber = regexp.MustCompile(`^line \d+`)
	// definition matches one entry of an env file. A value in quotes may span lines.
	definition = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.\[\]-]+)[ \t]*` +
		`(?:[=:][ \t]*(?:"(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\]|\\(?s:.))*')?|\r?$)`)
)

// readDotEnv returns the value of each variable, and the line that sets it last.
func readDotEnv(file string, env types.Mapping, limits limit.Set) (map[string]string, map[string]int, error) {
	content, err := userfile.ReadRegular(file, limits)
	if err != nil {
		return nil, nil, err
	}
	text := userfile.Text(content)
	values, err := dotenv.ParseWithLookup(bytes.NewReader(text), env.Resolve)
	if err != nil { // It quotes the line.
		place := cmp.Or(lineNumber.FindString(err.Error()), "a line")
		return nil, nil, fmt.Errorf("%s: %s is not a valid NAME=VALUE", file, place)
	}
	lines := map[string]int{}
	line := 1
	counted := 0
	for _, match := range definition.FindAllSubmatchIndex(text, -1) {
		line += bytes.Count(text[counted:match[0]], []byte("\n"))
		lines[string(text[match[2]:match[3]])] = line
		counted = match[0]
	}
	return values, lines, nil
}

var plainVariable = regexp.MustCompile(`\$(?:\$|\{(\w+)\}|(\w+))`)

// substitute is compose's interpolation, except that a missing required variable is blank. Most
// are API keys, which a check does not need.
func (v *variables) substitute(text string, lookup template.Mapping) (string, error) {
	result, err := template.SubstituteWithOptions(text, func(name string) (string, bool) {
		value, ok := lookup(name)
		v.used[value] = name
		return value, ok
	}, template.WithoutLogging)
	if missing, ok := errors.AsType[*template.MissingRequiredError](err); ok {
		v.unset[text] = unsetVariable{missing.Variable, true}
	} else if err != nil { // It quotes the text.
		return "", errors.New(`a "$" starts no variable; write "$$" for the sign itself`)
	}
	for _, match := range plainVariable.FindAllStringSubmatch(text, -1) {
		name := match[1] + match[2]
		if _, ok := lookup(name); !ok && name != "" && err == nil {
			v.unset[text] = unsetVariable{name: name}
		}
	}
	v.results[text] = result
	return result, nil
}

// text returns what became of text.
func (v *variables) text(text string) string {
	if result, ok := v.results[text]; ok {
		return result
	}
	result, _ := template.SubstituteWithOptions(text, types.Mapping(v.values).Resolve, template.WithoutLogging)
	return result
}

const validateHint = "fix the file until this accepts it: docker compose config --quiet"

// quotedValues match the places where an error of the loader repeats text of the file that may be a secret.
var quotedValues = regexp.MustCompile(`(\w ?=|unknown anchor |cannot (?:construct|unmarshal|decode) |` +
	`failed to read \S+ line \d+: |map\[).*`)

// explain rewrites an error of the loader so that it holds no variable's value.
func (v *variables) explain(file string, err error) error {
	if fault.Hint(err) != "" {
		return launch.ErrorAt(launch.InFile(file, 0), err)
	}
	var pairs []string
	// Longest first, since one value may hold another. The shortest would only garble the message.
	for _, value := range slices.SortedFunc(maps.Keys(v.used), func(a, b string) int { return len(b) - len(a) }) {
		if len(value) >= 4 {
			quoted := fmt.Sprintf("%q", value)
			for _, form := range []string{value, quoted[1 : len(quoted)-1], strings.ToLower(value)} {
				pairs = append(pairs, form, "${"+v.used[value]+"}")
			}
		}
	}
	text := quotedValues.ReplaceAllString(strings.NewReplacer(pairs...).Replace(err.Error()), "$1…")
	text = strings.ReplaceAll(text, " false schema", " is not a key that compose knows")
	err = launch.ErrorAt(launch.InFile(file, 0), errors.New(strings.Join(strings.Fields(text), " ")))

	var unset []string
	for _, u := range v.unset {
		unset = append(unset, u.name)
	}
	slices.Sort(unset)
	if len(unset) > 0 {
		names := strings.Join(slices.Compact(unset), ", ")
		return fault.WithHint(err, "these variables are not set: %s; export them, or put them in .env", names)
	}
	return fault.WithHint(err, validateHint)
}
