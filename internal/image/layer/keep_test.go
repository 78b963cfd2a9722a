package layer

import "testing"

func TestOnlyAnAccountFileWithoutPasswordsMayBeCached(t *testing.T) {
	for content, want := range map[string]bool{
		"root:x:0:\nsudo:*::agent\nold:!*:1:\nnone::2:\n": false,
		"root:x:0:\nold:OldDesHash123:1:\n":               true,
		"root:!OldDesHash123:1:\n":                        true,
		"root:x:0:\n# was OldDesHash123\n":                true,
		"root:x:0:\nold:OldDesHash123":                    true,
	} {
		if got := confidential("/etc/gshadow", []byte(content)); got != want {
			t.Errorf("%q: confidential is %v", content, got)
		}
	}
}

func TestDpkgStatusWithAPasswordIsNotCached(t *testing.T) {
	if !confidential("/var/lib/dpkg/status", []byte("Package: site\nDescription: run echo root:letmein | chpasswd\n")) {
		t.Error("it would be cached")
	}
}
