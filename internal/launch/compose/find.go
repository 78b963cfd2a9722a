package compose

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/base/worktree"
	"github.com/imgharden/imgharden/internal/launch"
)

// ProjectOf returns the project that starts with a file: the one that COMPOSE_FILE lists in its directory
// or one above, or else the file with its override.
func ProjectOf(file string) Project {
	p := Project{Files: withOverride(file), Caller: launch.OwnAccount()}
	canonical := userfile.Canonical(file)
	for dir := filepath.Dir(canonical); ; dir = filepath.Dir(dir) {
		if listed := Listed(userfile.FromHere(dir)); len(listed) > 0 && userfile.Canonical(listed[0]) == canonical {
			p.Files = append([]string{file}, listed[1:]...)
			if env, ok := firstExisting(userfile.FromHere(dir), ".env"); ok {
				p.EnvFiles = []string{env}
			}
			return p
		}
		if worktree.IsTop(dir) || dir == filepath.Dir(dir) {
			return p
		}
	}
}

// Listed returns the files that COMPOSE_FILE names for a command in a directory.
func Listed(dir string) []string {
	if _, ok := firstExisting(dir, ".env"); !ok && os.Getenv("COMPOSE_FILE") == "" {
		return nil
	}
	vars, err := readVariables(dir, nil, nil, nil)
	if err != nil { // Reading the project reports it.
		return nil
	}
	files := listedIn(vars.values)
	for i, name := range files {
		files[i] = launch.Under(dir, name)
	}
	return files
}

func listedIn(env map[string]string) []string {
	if env["COMPOSE_FILE"] == "" {
		return nil
	}
	return strings.Split(env["COMPOSE_FILE"], cmp.Or(env["COMPOSE_PATH_SEPARATOR"], string(os.PathListSeparator)))
}

// DefaultFile returns the file that compose reads in a directory if nothing names one.
func DefaultFile(dir string) (string, bool) { return firstExisting(dir, cli.DefaultFileNames...) }

// defaultFiles returns the files that compose reads when no flag names one.
func defaultFiles(dir string, env map[string]string) ([]string, error) {
	if files := listedIn(env); files != nil {
		return files, nil
	}
	if file, ok := DefaultFile(dir); ok {
		return withOverride(file), nil
	}
	return nil, fault.WithHint(errors.New("this directory has no compose file"), "name one with -f")
}

func withOverride(file string) []string {
	files := []string{file}
	if slices.Contains(cli.DefaultFileNames, filepath.Base(file)) {
		if override, ok := firstExisting(filepath.Dir(file), cli.DefaultOverrideFileNames...); ok {
			files = append(files, override)
		}
	}
	return files
}

func firstExisting(dir string, names ...string) (string, bool) {
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name), true
		}
	}
	return "", false
}

var (
	topKeys = strings.Fields("version name include services jobs networks volumes secrets configs models")
	// serviceKeys tell compose's services from those of a framework or a site.
	serviceKeys = slices.Concat(judgedKeys,
		strings.Fields("build extends environment env_file command entrypoint ports networks use_api_socket"))

	servicesLine = regexp.MustCompile(`(?m)^["']?services["']?\s*:`)
	serviceLine  = regexp.MustCompile(`(?m)^\s+(` + strings.Join(serviceKeys, "|") + `)\s*:`)
)

// Resembles reports whether text is a compose file, or nearly one: a template, a part, or one with a typo.
// Less is asked of a file that is named like one.
func Resembles(content []byte, named bool) bool {
	documents, invalid := document.ParseYAML(content)
	if invalid != nil {
		text := userfile.Text(content)
		return servicesLine.Match(text) && (named || serviceLine.Match(text))
	}
	return slices.ContainsFunc(documents, func(d *document.Document) bool {
		isForeign := func(n *document.Node) bool {
			_, isNear := suggest.Closest(n.Key, topKeys)
			return !isNear && !strings.HasPrefix(n.Key, "x-")
		}
		isService := func(service *document.Node) bool {
			isKnown := func(n *document.Node) bool { return slices.Contains(serviceKeys, n.Key) }
			return slices.ContainsFunc(service.Children(), isKnown)
		}
		services := d.Get("services")
		if named {
			return d.Get("include") != nil || slices.ContainsFunc(d.Children(), bearsOnServices)
		}
		return services.Is(document.Object) && slices.ContainsFunc(services.Children(), isService) &&
			!slices.ContainsFunc(d.Children(), isForeign)
	})
}

// bearsOnServices reports whether a key at the top, or a slip for one, defines services or what they mount and join.
func bearsOnServices(n *document.Node) bool {
	_, isNear := suggest.Closest(n.Key, []string{"services", "volumes", "networks"})
	return isNear && n.Is(document.Object)
}
