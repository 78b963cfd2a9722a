package devcontainer

import (
	"regexp"
	"slices"
	"strings"
)

// Every property of a devcontainer.json, a feature and the label is in one of these lists, or is unknown.
var (
	modelledKeys = slices.Concat(hookNames, strings.Fields(`
		appPort build capAdd containerEnv containerUser dependsOn dockerComposeFile dockerFile features image mounts
		initializeCommand overrideCommand privileged remoteEnv remoteUser runArgs securityOpt service workspaceFolder workspaceMount`))

	harmlessKeys = slices.Concat(
		// They describe, or set up the editor. The last three are from before "customizations".
		strings.Fields(`name id version description documentationURL licenseURL keywords legacyIds deprecated
			additionalProperties customizations secrets hostRequirements extensions settings devPort`),
		// They shape the build, whose result is judged.
		strings.Fields(`context options installsAfter overrideFeatureInstallOrder`),
		// The editor forwards these ports to the user's loopback.
		strings.Fields(`forwardPorts portsAttributes otherPortsAttributes`),
		// They say when things happen. Every service counts as running.
		strings.Fields(`init runServices shutdownAction waitFor`),
		// The probe runs as the agent, and a writable bind is the agent's whatever its uid.
		strings.Fields(`userEnvProbe updateRemoteUserUID`),
	)

	// remarkKey matches "$schema", and the keys in which people write comments.
	remarkKey = regexp.MustCompile(`^([$_#]|//|x-)`)
)

func isKnownKey(key string) bool {
	return slices.Contains(modelledKeys, key) || slices.Contains(harmlessKeys, key) || remarkKey.MatchString(key)
}
