package agent_test

import "testing"

// Stored fingerprints are made from these keys.
func TestReleasedKeysStay(t *testing.T) {
	const policy = "-- /etc/claude-code/managed-settings.json --\n"
	for files, want := range map[string]string{
		"-- /etc/claude-code --\n":                   "Claude Code runs without this policy: it is not a folder",
		policy + "{\"a\": 1,\n\"a\": 2}\n":           `"a" appears again on , so Claude Code drops what it says here`,
		policy + `{"line 7": 1, "line 7": 2}` + "\n": `"" appears again on , so Claude Code drops what it says here`,
		policy + "{\"a\": 1,}\n":                     "Claude Code will not start: a comma is not allowed before }",
		policy + "[]\n":                              "Claude Code will not start: the file must hold one JSON object",
		policy + "{\"permission\": {}}\n":            `Claude Code ignores the key "permission"; did you mean "permissions"?`,
	} {
		if problems := loadOne(t, files).Problems; len(problems) != 1 || problems[0].Key != want {
			t.Errorf("%q gives %+v, want the key %q", files, problems, want)
		}
	}
}
