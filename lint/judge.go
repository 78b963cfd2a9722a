package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// judge runs the rules on one input, for each account that the agent may run as.
func (c checker) judge(ctx context.Context, target Target, input inspect.Input) (result Result, err error) {
	files := &inspect.ReadAhead{Image: input.Image}
	defer files.Close()
	var subjects []*inspect.Subject
	err = input.Image.RunUntilLoaded(ctx, func() (err error) {
		subjects, err = inspect.Subjects(input)
		if err != nil {
			return err
		}
		result = summarise(subjects)
		for _, s := range subjects {
			findings, err := c.runRules(s, func(path string) ([]byte, error) { return files.ReadFile(ctx, s.Tree, path) })
			if err != nil {
				return err
			}
			result.Findings = mergeFindings(result.Findings, findings)
		}
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	inspect.HandOver(&target, subjects)
	result.Target = secret.Mask(target.Name)
	result.Origin = target.Origin
	for i := range result.Findings {
		result.Findings[i].Target = result.Target
		result.Findings[i].Image = target.imageName()
	}
	slices.SortFunc(result.Findings, compareFindings)
	if input.Image != nil {
		result.Gaps = gapsOf(input.Image)
		nameInstructions(result.Findings, input.Image)
	}
	if input.Image.Directory() != nil {
		result.Findings = fitToDirectory(result.Findings, input.Image)
	}
	return result, nil
}

// runRules goes on after an error, so that all rules ask for their files in the same batch.
func (c checker) runRules(s *inspect.Subject, read func(string) ([]byte, error)) (findings []Finding, err error) {
	for _, rule := range c.rules {
		if rule.Needs == NeedsImage && s.Image == nil || rule.Needs == NeedsLaunch && s.Launch == nil {
			continue
		}
		p := &Pass{rule: rule, read: read, repairFiles: c.options.RepairFiles}
		p.subjectHandle = inspect.NewHandle(s, p.reportFact)
		if s.Image != nil {
			p.Agent = accountOf(s)
			p.Config = s.Image.Config
		}
		if rule.Run == nil {
			return nil, errors.New("rule " + rule.ID + " has no Run function")
		}
		if ruleErr := rule.Run(p); ruleErr != nil && err == nil {
			err = fmt.Errorf("rule %s: %w", rule.ID, ruleErr)
		}
		findings = append(findings, p.findings...)
	}
	return findings, err
}

func accountOf(s *inspect.Subject) Account { return Account{secret.Mask(s.Agent.Name), s.Agent.UID} }

// mergeFindings adds what was found for another account. Of the same finding, the worse stays.
func mergeFindings(known, more []Finding) []Finding {
	type identity struct {
		fingerprint string
		line, layer int
	}
	position := map[identity]int{}
	for i, f := range known {
		position[identity{f.Fingerprint, f.Line, f.layerIndex()}] = i
	}
	for _, f := range more {
		if i, ok := position[identity{f.Fingerprint, f.Line, f.layerIndex()}]; !ok {
			known = append(known, f)
		} else if f.Severity > known[i].Severity {
			known[i] = f
		}
	}
	return known
}

var answers = map[inspect.Certainty]Answer{inspect.No: No, inspect.Unknown: Unknown, inspect.Yes: Yes}

// summarise gives each question its worst answer, and leads with the account that fares worst.
func summarise(subjects []*inspect.Subject) Result {
	lead := slices.MaxFunc(subjects, func(a, b *inspect.Subject) int {
		return cmp.Or(compareAnswers(inspect.Root)(a, b), compareAnswers(inspect.Policy)(a, b))
	})
	worst := func(q inspect.Question) inspect.Answer { return slices.MaxFunc(subjects, compareAnswers(q)).Answer(q) }
	root := worst(inspect.Root)
	policy := worst(inspect.Policy)
	host := worst(inspect.Host)
	result := Result{
		Verdict: Verdict{
			CanBecomeRoot: answers[root.Certainty], RootReason: secret.Mask(root.Reason),
			CanChangePolicy: answers[policy.Certainty], PolicyReason: secret.Mask(policy.Reason),
			CanReachHost: answers[host.Certainty], HostReason: secret.Mask(host.Reason),
			HostDenied: lead.Deny.Has(deny.Host), Launched: lead.Launch != nil,
		},
		CodingAgents: []CodingAgent{}, Findings: []Finding{}, Gaps: []Gap{}, Notes: convert(lead.Notes, secret.Mask),
	}
	for _, s := range root.Steps {
		s.At.Path = secret.Mask(s.At.Path)
		step := Step{secret.Mask(s.Who), secret.Mask(s.What), s.At, root.Local && s.At.Path != ""}
		result.RootPath = append(result.RootPath, step)
	}
	if lead.Launch != nil {
		egress := lead.Launch.Egress(lead.Limits)
		result.Network = &Egress{Reach(egress.Extent), append([]string{}, convert(egress.Hosts, secret.Mask)...), secret.Mask(egress.Reason)}
	}
	if lead.Image == nil {
		return result
	}
	result.Agent = new(accountOf(lead))
	result.CodingAgents = codingAgentsOf(lead)
	return result
}

func compareAnswers(q inspect.Question) func(a, b *inspect.Subject) int {
	return func(a, b *inspect.Subject) int { return cmp.Compare(a.Answer(q).Certainty, b.Answer(q).Certainty) }
}

func codingAgentsOf(s *inspect.Subject) []CodingAgent {
	agents := []CodingAgent{}
	for _, p := range s.Policies {
		if !p.InUse() {
			continue
		}
		a := CodingAgent{Name: p.Name, PolicyFiles: convert(p.Files, secret.Mask)}
		if len(p.Installs) > 0 {
			a.Version = secret.Mask(p.Installs[0].Version)
			a.Program = secret.Mask(p.Installs[0].Program)
		}
		for _, word := range agent.Words() {
			status := p.Tools[word]
			tool := Tool{Name: string(word), State: ToolState(status.State), Cause: secret.Mask(status.Cause)}
			if status.State == agent.Partly {
				tool.Left = status.Left
			}
			a.Tools = append(a.Tools, tool)
		}
		agents = append(agents, a)
	}
	return agents
}

func nameInstructions(findings []Finding, image *inspect.Image) {
	layers := map[int]*Layer{}
	for i, f := range findings {
		index := f.layerIndex()
		if index < 0 || index >= len(image.Layers) {
			continue
		}
		if layers[index] == nil {
			layers[index] = &Layer{index, image.CreatedBy(index)}
		}
		findings[i].Layer = layers[index]
	}
}

func gapsOf(image *inspect.Image) []Gap {
	gaps := []Gap{}
	for i, l := range image.Layers {
		for _, entry := range slices.Sorted(maps.Keys(l.Scans)) {
			for _, gap := range l.Scans[entry].Gaps {
				reason := gap.Reason
				if gap.At.Path != "" {
					reason = gap.At.Path + ": " + reason
				}
				gaps = append(gaps, Gap{secret.Mask(image.Tree.PathOf(edit.Entry{Layer: i, Index: entry})), reason})
			}
		}
	}
	slices.SortStableFunc(gaps, func(a, b Gap) int { return cmp.Compare(a.Path, b.Path) })
	return slices.Compact(gaps)
}
