package pkgdb_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

func TestShippedByLanguage(t *testing.T) {
	const site = "/opt/env/lib/python3.12/site-packages"
	sum := sha256.Sum256([]byte("KEY\n"))
	pip := fmt.Sprintf("-- %s/PyLib-1.0.dist-info/RECORD --\nlib/key.py,sha256=%s,4\n", site, base64.RawURLEncoding.EncodeToString(sum[:]))
	conda := func(list, url string) string {
		return fmt.Sprintf("-- %s --\n"+`{"url": %q, "paths": [{"sha256": "%x"}]}`+"\n", list, url, sum)
	}
	for name, c := range map[string]struct{ file, content, records, want string }{
		"pip":             {site + "/lib/key.py", "KEY", pip, "PyLib"},
		"changed":         {site + "/lib/key.py", "OURS", pip, ""},
		"byte code":       {site + "/lib/__pycache__/key.cpython-312.pyc", "CODE", pip + "-- " + site + "/lib/key.py --\nKEY\n", "PyLib"},
		"from a path":     {site + "/lib/key.py", "KEY", pip + "-- " + site + "/PyLib-1.0.dist-info/direct_url.json --\n{}\n", ""},
		"elsewhere":       {"/app/key.py", "KEY", pip, ""},
		"conda":           {"/opt/env/share/key", "KEY", conda("/opt/env/conda-meta/a-b-1.0-h1.json", "https://example.com/a"), "a-b"},
		"a local channel": {"/opt/env/share/key", "KEY", conda("/opt/env/conda-meta/a-1.0-h1.json", "file:///build/a"), ""},
		"conda's cache":   {"/opt/env/pkgs/a-1.0-h1/share/key", "KEY", conda("/opt/env/pkgs/a-1.0-h1/info/paths.json", ""), "a"},
	} {
		tree := imagetest.Tree(t, fmt.Sprintf("%s-- %s --\n%s\n", c.records, c.file, c.content))
		pkg, ok := pkgdb.ShippedByLanguage(tree, c.file, func() (layer.Sums, error) { return tree.Sums(c.file) })
		if ok != (c.want != "") || ok && pkg != c.want {
			t.Errorf("%s: got %q, %v", name, pkg, ok)
		}
	}
}
