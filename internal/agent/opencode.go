package agent

import (
	"slices"

	"github.com/imgharden/imgharden/internal/agent/deny"
)

var _ = register(&Agent{
	Name: "opencode", Title: "opencode", Dir: "/etc/opencode",
	KeyVariables:    []string{"OPENCODE_AUTH_CONTENT"},
	Hosts:           []string{"models.dev"}, // It lists the models; which provider serves them is the user's choice.
	LoginHosts:      []string{"opencode.ai"},
	UserSettings:    []string{".config/opencode", ".opencode", ".local/share/opencode"},
	ProjectSettings: []string{".opencode", "opencode.json", "opencode.jsonc"},
	LoginFiles:      []string{".local/share/opencode/auth.json"},
	Offers:          Toolset{Web: []deny.Word{"webfetch", "websearch"}},
	npmPackage:      "opencode-ai",
	homeDirs:        []string{".opencode/bin"},
	policyFile:      always("opencode.json"),
	load:            loadOpencode,
})

func loadOpencode(l *loader) {
	var denials []advisory
	// The last entry that matches a tool decides it.
	decide := func(tool, place string, denied bool) {
		tools := []string{tool}
		if tool == "*" {
			tools = namesOf(l.Offers.Web)
		}
		for _, tool := range tools {
			denials = slices.DeleteFunc(denials, func(d advisory) bool { return d.tool == tool })
			if denied {
				denials = append(denials, advisory{tool, place})
			}
		}
	}
	for _, f := range l.openUnconfirmed(lenientJSON, "opencode.json", "opencode.jsonc") {
		for _, entry := range f.Get("tools").Children() {
			decide(entry.Key, f.place(entry), entry.Equals(false))
		}
		permission := f.Get("permission")
		if permission.Equals("deny") {
			decide("*", f.place(permission), true)
		}
		for _, entry := range permission.Children() {
			decide(entry.Key, f.place(entry), entry.Equals("deny"))
		}
	}
	l.judgeAdvisory(denials, "agent.build.permission in the account's own settings, or OPENCODE_PERMISSION, outranks the policy")
}
