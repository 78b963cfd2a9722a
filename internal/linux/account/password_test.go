package account

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"strings"
	"testing"
	"time"

	"github.com/go-crypt/x/crypt"
	"github.com/go-crypt/x/yescrypt"
	"golang.org/x/crypto/bcrypt"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// hashers use the lowest costs. The conformance tests take their hashes from the real crypt.
var hashers = map[string]func(password string) string{
	"MD5":     md5Of,
	"SHA-256": shaHasher("5", sha256.New),
	"SHA-512": shaHasher("6", sha512.New),
	"bcrypt": func(password string) string {
		return string(must.Get(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)))
	},
	"yescrypt": func(password string) string {
		return string(must.Get(yescrypt.Hash([]byte(password), []byte("$y$j75$salt$"))))
	},
}

func md5Of(password string) string {
	return "$1$salt$" + string(crypt.KeyMD5Crypt([]byte(password), []byte("salt")))
}

func shaHasher(id string, digest func() hash.Hash) func(string) string {
	return func(password string) string {
		return "$" + id + "$rounds=1000$salt$" + string(crypt.KeySHACrypt(digest, []byte(password), []byte("salt"), 1000))
	}
}

func shadowLine(field string) string { return "agent:" + field + ":20000:0:99999:7:::\n" }

func passwordIn(tree *rootfs.Tree, candidates ...Password) PasswordState {
	db := must.Get(Load(tree, candidates...))
	return db.Password(db.agent().User)
}

func TestGuesses(t *testing.T) {
	base := imagetest.Tree(t, "")
	for scheme, hashOf := range hashers {
		for password, want := range map[string]verdict{"agent": sameAsName, "root": usualDefault, "": usualDefault, "said": inHistory, "unsaid": strong} {
			field := hashOf(password)
			got := passwordIn(imagetest.WithFile(base, "/etc/shadow", shadowLine(field)), Password{Text: "said"})
			if got.Reason != meanings[want].reason || strings.Contains(fmt.Sprint(got), field) {
				t.Errorf("%s of %q: got %+v", scheme, password, got)
			}
		}
	}
}

func TestFieldsThatAreNotTried(t *testing.T) {
	base := imagetest.Tree(t, "")
	for field, want := range map[string]verdict{
		"": empty, "*": locked, "!": locked, "!" + md5Of("root"): locked, "plain text": locked,
		strings.Repeat("a", 13): unknownScheme, "$7$CU..../....salt$a": unknownScheme,

		"$6$rounds=999999999$salt$a":                       tooCostly,
		"$5$rounds=" + strings.Repeat("9", 30) + "$salt$a": tooCostly,
		"$2b$31$" + strings.Repeat("a", 53):                tooCostly,
		"$2b$99$" + strings.Repeat("a", 53):                tooCostly,
		"$y$jzz$salt$" + strings.Repeat("a", 43):           tooCostly,
		"$y$j75/zzzzz$salt$" + strings.Repeat("a", 43):     unknownScheme,
	} {
		if got := passwordIn(imagetest.WithFile(base, "/etc/shadow", shadowLine(field))); got.Reason != meanings[want].reason {
			t.Errorf("%q %s", field, got.Reason)
		}
	}
}

func TestCostOfAFileIsCapped(t *testing.T) {
	c := &cracker{left: 3 * time.Millisecond}
	field := md5Of("late")
	guesses := []guess{{usualDefault, []string{"early", "late"}}}
	if first, second := c.try(field, guesses), c.try(field, guesses); first != usualDefault || second != tooCostly {
		t.Errorf("got %d and %d", first, second)
	}
}

func TestWhichFieldCounts(t *testing.T) {
	const shadow, passwd = "-- /etc/shadow --\n", "-- /etc/passwd --\nagent:"
	for directives, want := range map[string]Strength{
		passwd + ":1000:1000::/:\n":                                                         Empty,
		passwd + "*:1000:1000::/:\n" + shadow + shadowLine(""):                              Locked,
		passwd + "*:1000:1000::/:\n" + shadow + shadowLine("") + "-- /usr/bin/busybox --\n": Empty,
		shadow: Locked,
		shadow + shadowLine("!") + shadowLine(""):    Locked,
		shadow + "agent:!:broken\n" + shadowLine(""): Empty,
		shadow + "agent::20000:0:99999:7:::\r\n":     Empty,
		"-- /etc/shadow- --\n" + shadowLine(""):      Locked,
	} {
		if got := passwordIn(imagetest.Tree(t, directives)); got.Strength != want {
			t.Errorf("%q: the password %s", directives, got.Reason)
		}
	}
}

func TestLockChangesOnlyTheField(t *testing.T) {
	const above = "# note\r\nroot::1::::::\n"
	tree := imagetest.Tree(t, "-- /etc/shadow --\n"+above+shadowLine(md5Of("agent"))+"-- /etc/shadow- --\n"+above+shadowLine(md5Of("old")))
	tree = imagetest.Edited(tree, passwordIn(tree).Lock())
	for _, name := range []string{"/etc/shadow", "/etc/shadow-"} {
		if got := imagetest.Content(tree, name); got != above+shadowLine("!") {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func TestGroupPassword(t *testing.T) {
	for directives, want := range map[string]Strength{
		"-- /etc/gshadow --\nusers:" + md5Of("users") + "::":                      Weak,
		"-- /etc/gshadow --\nusers:::":                                            Locked,
		"-- /etc/gshadow --\n-- /etc/group --\nusers:" + md5Of("users") + ":100:": Weak,
		"-- /etc/group --\nusers:" + md5Of("users") + ":100:":                     Locked,
	} {
		db := load(imagetest.Tree(t, directives+"\n"))
		users, _ := db.Group("users")
		if got := db.GroupPassword(users); got.Strength != want {
			t.Errorf("%q: the password %s", directives, got.Reason)
		}
	}
}

func TestCachedTableHoldsNoHash(t *testing.T) {
	field := md5Of("unsaid")
	for _, l := range []layout{passwdLayout, groupLayout, shadowLayout, gshadowLayout} {
		content := "a:" + field + ":1:1\n" + field + ":stray\n# " + field + ":stray\nb:x:1:" + field + "\n"
		if got := fmt.Sprint(parse([]byte(content), l)); strings.Contains(got, field) {
			t.Errorf("layout %d keeps %s", l, got)
		}
	}
}
