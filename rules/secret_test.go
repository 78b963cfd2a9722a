package rules_test

import (
	"crypto/md5"
	"fmt"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

// The checksums are of made-up keys, so these cases cannot be fixtures.
func TestPackagedSecret(t *testing.T) {
	const file, list = "-- /usr/lib/libtls.so --\n", "-- /var/lib/dpkg/info/libtls.md5sums --\n%x  lib/libtls.so\n"
	install := func(key string) string {
		content := "self-test " + imagetest.Secret(key) + "\nend\n"
		return "-- layer --\n" + file + content + fmt.Sprintf(list, md5.Sum([]byte(content)))
	}
	for name, c := range map[string]struct{ image, want string }{
		"as shipped":      {install("private-key"), "[low]"},
		"upgraded":        {install("private-key") + install("private-key:2"), "[low low]"},
		"removed":         {install("private-key") + "-- layer --\n-- remove /usr/lib/libtls.so --\n-- remove /var/lib/dpkg --\n", "[low]"},
		"no database":     {install("private-key") + "-- layer --\n-- remove /var/lib/dpkg --\n", "[low]"},
		"a fresh key":     {install("private-key") + "-- layer --\n" + file + "<<private-key:2>>\n", "[high low]"},
		"at another path": {install("private-key") + "-- copy /opt/mine /usr/lib/libtls.so --\n", "[high low]"},
	} {
		report, err := lint.Check(t.Context(), lint.Target{Image: imagetest.Image(t, c.image)}, rules.All(), lint.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []lint.Severity
		for _, f := range report.Targets[0].Findings {
			if f.Secret != nil {
				got = append(got, f.Severity)
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
