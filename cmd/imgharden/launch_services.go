package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/lint"
)

func (c *checking) checkServices(ctx context.Context, file string, services []*lint.Launch) error {
	agents, err := c.chooseAgents(ctx, services)
	if err != nil {
		return err
	}
	for _, service := range services {
		service.SetAgent(slices.Contains(agents, service))
	}
	first := len(c.run.Report.Targets)
	c.checkAgents(ctx, file, agents)
	others := slices.DeleteFunc(slices.Clone(services), (*lint.Launch).IsAgent)
	if results := c.run.Report.Targets[first:]; len(others) > 0 && len(results) > 0 {
		results[0].Notes = append(results[0].Notes, "not judged as agents, unless --service names them: "+strings.Join(namesOf(others), ", "))
	}
	return nil
}

// checkAgents goes on after one that cannot be checked.
func (c *checking) checkAgents(ctx context.Context, file string, agents []*lint.Launch) {
	for _, agent := range agents {
		name := file
		if len(containerOf(agent).Neighbours) > 0 {
			name += "#" + agent.Name()
		}
		c.attempt(name, c.checkLaunch(ctx, name, agent))
	}
}

func namesOf(services []*lint.Launch) (names []string) {
	for _, service := range services {
		names = append(names, service.Name())
	}
	return names
}

// chooseAgents returns the services that the user named, else those that sandbox labelled, else
// those whose image holds an agent or cannot be seen, else all.
func (c *checking) chooseAgents(ctx context.Context, services []*lint.Launch) (agents []*lint.Launch, err error) {
	names := namesOf(services)
	for _, name := range c.settings.Services {
		if !slices.Contains(names, name) {
			return nil, fault.WithHint(fmt.Errorf("there is no service %q", name), "%s", suggest.Hint(name, names))
		}
	}
	labelled := slices.ContainsFunc(services, func(l *lint.Launch) bool { return containerOf(l).LabelledAgent() })
	for _, service := range services {
		isAgent := service.IsAgent()
		if len(c.settings.Services) > 0 {
			isAgent = slices.Contains(c.settings.Services, service.Name())
		} else if !labelled && !c.settings.SkipImages && len(services) > 1 {
			isAgent = c.mayHoldAgent(ctx, service)
		}
		if isAgent {
			agents = append(agents, service)
		}
	}
	if len(agents) == 0 {
		return services, nil
	}
	return agents, nil
}

// mayHoldAgent says yes after a fault, which the check of that service then reports.
func (c *checking) mayHoldAgent(ctx context.Context, service *lint.Launch) bool {
	var target lint.Target
	source, options, err := c.openImageOf(ctx, containerOf(service), &target)
	if err != nil || source == nil {
		return true
	}
	defer source.Close()
	defer c.progress.clear()
	// Any image has this account, and a database's need not have the agent's.
	options.User, target.Launch = "0", nil
	report, err := lint.Check(ctx, target, nil, options)
	return err != nil || slices.ContainsFunc(report.Targets, func(r lint.Result) bool { return len(r.CodingAgents) > 0 })
}
