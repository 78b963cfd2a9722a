package lint

import (
	"slices"

	"github.com/imgharden/imgharden/lint/edit"
)

// Schema is the version of the JSON form of a [Report].
const Schema = 1

// A Report is the outcome of a check. Its lists are never nil.
type Report struct {
	Schema int `json:"schema"`
	// FailOn is the gate: the least severity that fails.
	FailOn Severity `json:"fail_on"`
	// Strict says that the gate also fails every verdict that is not closed.
	Strict bool `json:"strict,omitempty"`
	// Targets has one entry per image platform or file.
	Targets []Result `json:"targets"`
}

// Passed reports whether no finding or observation fails the gate, and no verdict a strict one.
func (r *Report) Passed() bool {
	return !slices.ContainsFunc(r.Targets, func(t Result) bool {
		return r.Strict && !t.Verdict.Closed() ||
			slices.ContainsFunc(t.Observed, func(o Observation) bool { return o.Fails }) ||
			slices.ContainsFunc(t.Findings, func(f Finding) bool { return f.Fails(r.FailOn) })
	})
}

// A Result is the outcome for one image platform, one launch or one Dockerfile.
type Result struct {
	Target string `json:"target"`
	// Origin says where the image was read from, such as "local engine".
	Origin   string `json:"origin,omitempty"`
	Digest   string `json:"digest,omitempty"`
	Platform string `json:"platform,omitempty"`
	// IndexDigest is that of the index which lists the image, if there is one.
	IndexDigest string `json:"index_digest,omitempty"`
	// WholeIndex says that the report has a result for every image of that index.
	WholeIndex bool `json:"-"`
	// Agent is nil if no image was opened. Of several accounts, it is the one that fares worst.
	Agent   *Account `json:"agent,omitempty"`
	Verdict Verdict  `json:"verdict"`
	// Network is nil unless a launch was judged.
	Network *Egress `json:"network,omitempty"`
	// RootPath holds the steps that lead to root, or may. It is empty if the agent starts as root.
	RootPath     []Step        `json:"root_path,omitempty"`
	CodingAgents []CodingAgent `json:"coding_agents"`
	// Findings starts with the worst.
	Findings []Finding `json:"findings"`
	Gaps     []Gap     `json:"gaps"`
	Notes    []string  `json:"notes"`
	// Observed is what the verify command saw in a running container. A check leaves it empty.
	Observed []Observation `json:"observed,omitempty"`
}

// An Account is a user in the image. Its name is empty if /etc/passwd does not list it.
type Account struct {
	Name string `json:"name"`
	UID  int    `json:"uid"`
}

// An Answer answers one question of a [Verdict].
type Answer string

const (
	// Yes comes with a path.
	Yes Answer = "yes"
	// No means that none of the mechanisms that the documentation lists gives a path.
	No Answer = "no"
	// Unknown comes with the reason.
	Unknown Answer = "unknown"
)

// A Verdict answers the three questions. Neither the choice of rules nor an ignore changes it.
type Verdict struct {
	CanBecomeRoot   Answer `json:"can_become_root"`
	RootReason      string `json:"root_reason,omitempty"`
	CanChangePolicy Answer `json:"can_change_policy"`
	PolicyReason    string `json:"policy_reason,omitempty"`
	// CanReachHost says whether the agent can have the host run something that no person chose to run.
	CanReachHost Answer `json:"can_reach_host,omitempty"`
	HostReason   string `json:"host_reason,omitempty"`
	// HostDenied says that [Options.Deny] names host, so that [Verdict.Closed] takes that answer in.
	HostDenied bool `json:"host_denied,omitempty"`
	// Launched says that a launch was judged. Without one, CanReachHost is always [Unknown].
	Launched bool `json:"-"`
}

// Closed reports whether root and policy are answered with [No], and the host too if it is denied.
func (v Verdict) Closed() bool {
	return v.CanBecomeRoot == No && v.CanChangePolicy == No && (v.CanReachHost == No || !v.HostDenied)
}

// An Egress says what a launch lets the agent reach, with its shell as well as with its tools.
type Egress struct {
	Reach Reach `json:"reach"`
	// Hosts is empty unless Reach is [ReachListed]. A name may start with "*.".
	Hosts  []string `json:"hosts"`
	Reason string   `json:"reason,omitempty"`
}

// A Reach is how much of the network is open.
type Reach string

// The reaches.
const (
	ReachNone    Reach = "none"
	ReachListed  Reach = "listed"
	ReachAny     Reach = "any"
	ReachUnknown Reach = "unknown"
)

// A Step is one thing that is used on the way to root, such as a group, a rule or a file.
type Step struct {
	// Account takes the step. It is empty for a setting of the launch.
	Account string `json:"account,omitempty"`
	Message string `json:"message"`
	edit.Location
	// Local says that Path is one of the user's files.
	Local bool `json:"local,omitempty"`
}

// A CodingAgent is an installed agent program, with the tools that its effective policy leaves it.
type CodingAgent struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Program string `json:"program,omitempty"`
	Tools   []Tool `json:"tools"`
	// PolicyFiles lists the files of its managed policy, whether or not they load.
	PolicyFiles []string `json:"policy_files,omitempty"`
}

// A Tool is what one word of [Options.Deny] stands for.
type Tool struct {
	Name  string    `json:"name"`
	State ToolState `json:"state"`
	Cause string    `json:"cause,omitempty"`
	// Left names the agent's own tools that are still on, if the state is [ToolPartly].
	Left []string `json:"left,omitempty"`
}

// A ToolState says whether an agent has a tool.
type ToolState string

// The states of a tool. A displaceable one is off, but the agent's own files can turn it back on.
const (
	ToolOn           ToolState = "on"
	ToolPartly       ToolState = "partly"
	ToolOff          ToolState = "off"
	ToolDisplaceable ToolState = "displaceable"
	ToolUnknown      ToolState = "unknown"
)

// A Gap is an archive that could only be scanned as raw bytes.
type Gap struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}
