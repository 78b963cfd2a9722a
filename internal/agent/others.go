package agent

// Only the system files of these agents are known.
var (
	_ = register(&Agent{
		Name: "amp", Title: "Amp", Dir: "/etc/ampcode",
		KeyVariables: []string{"AMP_API_KEY"},
		UserSettings: []string{".config/amp"},
		npmPackage:   "@sourcegraph/amp",
		homeDirs:     []string{".amp/bin"},
		policyFile:   always("managed-settings.json"),
		load:         loadUnconfirmed("managed-settings.json"),
	})
	_ = register(&Agent{
		Name: "cursor-agent", Title: "Cursor CLI", Dir: "/etc/cursor",
		KeyVariables: []string{"CURSOR_API_KEY"},
		UserSettings: []string{".cursor"},
		policyFile:   always("hooks.json"),
		load:         loadUnconfirmed("hooks.json"),
	})
	_ = register(&Agent{
		Name: "devin", Title: "Devin CLI", Dir: "/etc/devin",
		UserSettings: []string{".config/devin"},
		policyFile:   always("system.json"),
		load:         loadUnconfirmed("system.json"),
	})
	_ = register(&Agent{
		Name: "droid", Title: "Droid", Dir: "/etc/factory",
		KeyVariables: []string{"FACTORY_API_KEY"},
		UserSettings: []string{".factory"},
		policyFile:   always("settings.json"),
		load:         loadUnconfirmed("settings.json"),
	})
)
