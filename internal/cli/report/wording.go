package report

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/lint"
)

// This file words the parts of a target that several formats show. Each format escapes the result.

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(filtered(parts, func(part string) bool { return part != "" }), separator)
}

// count picks the noun, or the clause, that goes with n.
func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// shorten returns text as one line of at most limit characters.
func shorten(text string, limit int) string {
	text = strings.Join(strings.Fields(text), " ")
	if length(text) <= limit {
		return text
	}
	return strings.TrimRight(string([]rune(text)[:limit-1]), " ") + "…"
}

func title(t lint.Result) string { return join(" ", t.Target, t.Platform) }

func runsAs(t lint.Result) string {
	switch {
	case t.Agent == nil:
		return ""
	case t.Agent.Name == "":
		return fmt.Sprintf("runs as uid %d", t.Agent.UID)
	}
	return fmt.Sprintf("runs as %s (%d)", t.Agent.Name, t.Agent.UID)
}

// A question is one part of a verdict.
type question struct {
	label  string
	answer lint.Answer
	reason string
	// strict says that --strict takes only no for an answer.
	strict bool
}

// questions leaves out the host, unless there is a launch or the user asked about it.
func questions(v lint.Verdict) []question {
	list := []question{
		{"Can become root", cmp.Or(v.CanBecomeRoot, lint.Unknown), v.RootReason, true},
		{"Can change policy", cmp.Or(v.CanChangePolicy, lint.Unknown), v.PolicyReason, true},
	}
	if v.Launched || v.HostDenied {
		list = append(list, question{"Can reach host", v.CanReachHost, v.HostReason, v.HostDenied})
	}
	return list
}

// noPolicy stands for a "no" that only means that there is nothing to change, which is no achievement.
const noPolicy lint.Answer = "no policy"

// shownQuestions is [questions] for people.
func shownQuestions(t lint.Result) []question {
	shown := questions(t.Verdict)
	managed := slices.ContainsFunc(t.CodingAgents, func(a lint.CodingAgent) bool { return len(a.PolicyFiles) > 0 })
	if policy := &shown[1]; policy.answer == lint.No && len(t.CodingAgents) > 0 && !managed {
		policy.answer = noPolicy
		policy.reason = "the agent's own settings decide its tools; fix --deny writes a policy"
	}
	return shown
}

const reachLabel = "Can reach"

// reach answers what a launch can reach. It is empty for any other target.
func reach(t lint.Result) (answer, reason string) {
	if t.Network == nil {
		return "", ""
	}
	switch n := t.Network; n.Reach {
	case lint.ReachNone:
		return "nothing", n.Reason
	case lint.ReachListed:
		return "these hosts", join("; ", strings.Join(n.Hosts, ", "), n.Reason)
	case lint.ReachAny:
		return "anything", n.Reason
	default:
		return string(lint.Unknown), n.Reason
	}
}

// shellRemark keeps "web off" from reading as "no web". It is empty where that would be no mistake.
func shellRemark(t lint.Result) string {
	isOff := func(tool lint.Tool) bool {
		return tool.Name == "web" && (tool.State == lint.ToolOff || tool.State == lint.ToolDisplaceable)
	}
	switch {
	case !hasTool(t, isOff):
		return ""
	case t.Network == nil:
		return "web tools are off, but a shell still reaches any host unless the launch closes the network"
	case t.Network.Reach == lint.ReachAny:
		return "web tools are off, but a shell still reaches any host"
	case t.Network.Reach == lint.ReachUnknown:
		return "web tools are off, but a shell may still reach any host"
	}
	return ""
}

// secrets sums up a target's secrets, ignored ones included. It is empty if none were looked for.
func secrets(t lint.Result) (summary string, serious bool) {
	var all, deleted, low int
	for _, f := range t.Findings {
		switch {
		case f.Secret == nil:
		case f.Severity == lint.Low:
			low++
		case !f.Secret.Visible:
			deleted++
			all++
		default:
			all++
		}
	}
	switch {
	case all == 0 && low == 0 && t.Agent == nil && len(t.Gaps) == 0:
		return "", false
	case all == 0 && low == 0:
		summary = "none found"
	case all == 0:
		summary = "none above low"
	case all == 1 && deleted == 1:
		summary = "1, in a deleted file"
	case all == deleted:
		summary = fmt.Sprintf("%d, in deleted files", all)
	case deleted > 0:
		summary = fmt.Sprintf("%d, %s", all, count(deleted, "of them in a deleted file", "of them in deleted files"))
	default:
		summary = strconv.Itoa(all)
	}
	if n := len(t.Gaps); n > 0 {
		summary += " (" + count(n, "archive was", "archives were") + " not unpacked)"
	}
	return summary, all > 0
}

func gaps(t lint.Result) string {
	switch len(t.Gaps) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%s was scanned only as raw bytes: %s", t.Gaps[0].Path, t.Gaps[0].Reason)
	}
	return fmt.Sprintf("%d archives were scanned only as raw bytes; --format json lists them", len(t.Gaps))
}

func hasTool(t lint.Result, is func(lint.Tool) bool) bool {
	return slices.ContainsFunc(t.CodingAgents, func(a lint.CodingAgent) bool { return slices.ContainsFunc(a.Tools, is) })
}

func isOverride(tool lint.Tool) bool { return tool.Name == string(deny.Override) }

func toolName(tool lint.Tool) string { return strings.Replace(tool.Name, "mcp", "MCP", 1) }

func toolState(tool lint.Tool) string {
	switch {
	case isOverride(tool) && tool.State == lint.ToolOn:
		return "the agent's own settings can override the policy"
	case isOverride(tool) && tool.State == lint.ToolOff:
		return "the agent's own settings cannot override the policy"
	case tool.State == lint.ToolDisplaceable:
		return toolName(tool) + " off, but " + canTurnOn
	case tool.State == lint.ToolPartly:
		return toolName(tool) + " off, except " + strings.Join(tool.Left, ", ")
	}
	return toolName(tool) + " " + string(tool.State)
}

// toolCauses gives each cause once, after the tools that it explains.
func toolCauses(agent lint.CodingAgent) []string {
	explained := filtered(agent.Tools, func(tool lint.Tool) bool { return tool.Cause != "" })
	return mapped(grouped(explained, func(tool lint.Tool) string { return tool.Cause }), func(tools []lint.Tool) string {
		if len(tools) == len(agent.Tools) {
			return tools[0].Cause
		}
		return strings.Join(mapped(tools, toolName), ", ") + ": " + tools[0].Cause
	})
}

var (
	noOperation = regexp.MustCompile(`^/bin/sh -c #\(nop\) `)
	shellPrefix = regexp.MustCompile(`^(RUN )?(\|\d+ .*?)?(/usr)?/bin/(ba)?sh( -\w+| pipefail)*? -\w*c `)
	commandEnd  = regexp.MustCompile(`&& |; `)
)

// origin says which layer and instruction brought a finding in, in about limit characters.
func origin(f lint.Finding, limit int) string {
	if f.Layer == nil {
		return ""
	}
	layer := fmt.Sprintf("layer %d", f.Layer.Index)
	room := limit - len(layer) - len(": ")
	if room < len("RUN useradd --create-…") {
		return layer
	}
	return join(": ", layer, instruction(f.Layer.CreatedBy, f.Path, room))
}

// instruction spells a history entry as the Dockerfile did. Of a long one it shows the part that names file.
func instruction(createdBy, file string, limit int) string {
	text := strings.TrimSuffix(strings.Join(strings.Fields(createdBy), " "), " # buildkit")
	text = shellPrefix.ReplaceAllString(noOperation.ReplaceAllString(text, ""), "RUN ")
	if length(text) <= limit || file == "" {
		return shorten(text, limit)
	}
	for _, name := range []string{file, path.Base(file)} {
		if at := strings.Index(text, name); at >= 0 {
			if ends := commandEnd.FindAllStringIndex(text[:at], -1); ends != nil && at+len(name) >= limit {
				keyword, _, _ := strings.Cut(text, " ")
				text = keyword + " … " + text[ends[len(ends)-1][1]:]
			}
			break
		}
	}
	return shorten(text, limit)
}

func ignoredNote(f lint.Finding) string {
	if f.Ignored == nil {
		return ""
	}
	return "ignored: " + f.Ignored.Reason
}

// The most of one text that formats for people show. JSON has the whole.
const (
	maxEvidence = 300
	maxOrigin   = 140
)

// details lists all that is known of a finding besides its rule, severity, place and message.
func details(f lint.Finding) []string {
	return distinct([]string{shorten(f.Evidence, maxEvidence), origin(f, maxOrigin), remedy(f), ignoredNote(f)})
}

// findingClasses parts findings by how much of the reader's attention they need.
type findingClasses struct{ prominent, advice, ignored []lint.Finding }

func classify(findings []lint.Finding, gate lint.Severity) (c findingClasses) {
	findings = slices.Clone(findings)
	slices.SortStableFunc(findings, func(a, b lint.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	for _, f := range findings {
		switch {
		case f.Ignored != nil:
			c.ignored = append(c.ignored, f)
		case f.Severity > lint.Low || f.Fails(gate):
			c.prominent = append(c.prominent, f)
		default:
			c.advice = append(c.advice, f)
		}
	}
	return c
}
