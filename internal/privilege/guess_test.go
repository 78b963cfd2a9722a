package privilege_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-crypt/crypt/algorithm/shacrypt"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

// Each of the five accounts has a hash that is too costly to guess on spec, of the first guess.
func TestCostlyPasswordsAreGuessedWhereTheyMatter(t *testing.T) {
	hasher := must.Get(shacrypt.New(shacrypt.WithSHA512(), shacrypt.WithRounds(70_000)))
	var passwd, shadow strings.Builder
	for i := range 5 {
		name := fmt.Sprint("user", i)
		fmt.Fprintf(&passwd, "%s:x:200%d:200%[2]d::/:/bin/sh\n", name, i)
		fmt.Fprintf(&shadow, "%s:%s:20000:0:99999:7:::\n", name, must.Get(hasher.Hash(name)).Encode())
	}
	accounts := "-- append /etc/passwd --\n" + passwd.String() + "-- append /etc/shadow --\n" + shadow.String()
	for files, want := range map[string]string{
		"": "no no []",
		"-- /etc/sudoers.d/a 0440 --\nuser3 ALL=(ALL) ALL\n": "yes yes [user0 user1 user2 user3 user4]", // each can su to user3
		"-- dir /etc/claude-code 0755 2004:2004 --\n":        "no yes [user4]",
	} {
		target := lint.Target{Image: imagetest.Image(t, accounts+files)}
		result := must.Get(lint.Check(t.Context(), target, rules.All(), lint.Options{})).Targets[0]
		var weak []string
		for _, f := range result.Findings {
			if f.Rule == "weak-password" {
				weak = append(weak, f.Key)
			}
		}
		if got := fmt.Sprintln(result.Verdict.CanBecomeRoot, result.Verdict.CanChangePolicy, weak); got != want+"\n" {
			t.Errorf("%q: got %s, want %s", files, got, want)
		}
	}
}
