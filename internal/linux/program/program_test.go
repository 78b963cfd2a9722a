package program

import (
	"strings"
	"testing"
)

func TestIdentify(t *testing.T) {
	for _, c := range []struct {
		called, file, originals, name string
		proven                        bool
	}{
		{"/usr/bin/ls", "/usr/bin/ls", "/bin/ls", "ls", true},
		{"/usr/bin/ls", "/usr/bin/ls", "", "ls", false},
		{"/usr/bin/ls", "/usr/bin/ls", "/usr/bin/bash", "bash", true},
		{"/opt/list", "/opt/list", "/usr/bin/ls", "ls", true},
		{"/usr/local/bin/ls", "/usr/bin/strange", "/usr/bin/strange", "ls", false},
		{"/usr/lib/app/test", "/usr/lib/app/test", "/usr/lib/app/test", "test", false},
		{"/usr/bin/w3m", "/usr/bin/w3m", "/usr/bin/w3m", "w3m", true},
		{"/usr/bin/id3", "/usr/bin/id3", "/usr/bin/id3", "id3", false},
		{"/usr/bin/python3", "/usr/bin/python3.11", "/usr/bin/python3.11", "python", true},
		{"/opt/python3.13t", "/opt/python3.13t", "", "python", false},
		{"/bin/ls", "/bin/busybox", "/bin/busybox", "ls", true},
		{"/bin/ls", "/bin/busybox", "", "ls", false},
		{"/usr/sbin/iptables", "/usr/sbin/xtables-nft-multi", "/usr/sbin/xtables-nft-multi", "iptables", true},
		{"/opt/env", "/usr/lib/cargo/bin/coreutils/id", "/usr/lib/cargo/bin/coreutils/id", "env", true},
		{"/usr/bin/id", "/usr/lib/cargo/bin/coreutils/id", "/usr/lib/cargo/bin/coreutils/id", "id", true},
	} {
		if name, proven := Identify(c.called, c.file, strings.Fields(c.originals)); name != c.name || proven != c.proven {
			t.Errorf("%+v: got %s, %t", c, name, proven)
		}
	}
}

func TestWorst(t *testing.T) {
	for originals, want := range map[string]Kind{
		"": Unknown, "/usr/bin/id": Harmless, "/usr/lib/app/id": Unknown, "/usr/bin/id /usr/bin/env /usr/bin/cat": Runner,
	} {
		if _, kind := Worst(strings.Fields(originals)); kind != want {
			t.Errorf("%q has kind %d, want %d", originals, kind, want)
		}
	}
}
