package kube

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	rbac "k8s.io/api/rbac/v1"

	"github.com/imgharden/imgharden/internal/launch"
)

// A use is an object that a container takes variables from, or the files at target.
type use struct{ resource, kind, name, target string }

// An ability is a set of requests. Any one of them is enough.
type ability struct {
	what string
	// Each of these is a list of words.
	groups, resources, verbs string
}

const (
	writeVerbs = "create update patch delete deletecollection"
	anyGroup   = "core apps batch agents.x-k8s.io extensions.agents.x-k8s.io"
)

// abilities lead from a token to other pods, or to other accounts.
var abilities = []ability{
	{
		"make or change pods", anyGroup, "pods pods/ephemeralcontainers replicationcontrollers deployments replicasets " +
			"statefulsets daemonsets jobs cronjobs sandboxes sandboxtemplates sandboxclaims", "create update patch",
	},
	{"run commands in pods", "core", "pods/exec pods/attach nodes/proxy", "create get"},
	{"connect to pods past their NetworkPolicies", "core", "pods/portforward pods/proxy services/proxy", "create get"},
	{"read secrets", "core", "secrets", "get list watch"},
	{"act as another account", "core", "serviceaccounts users groups", "impersonate"},
	{"make tokens", "core", "serviceaccounts/token", "create"},
	{"give itself roles", rbac.GroupName, "roles clusterroles", "bind escalate"},
	{"change NetworkPolicies", "networking.k8s.io", "networkpolicies", writeVerbs},
	{"change every new pod", "admissionregistration.k8s.io", "mutatingwebhookconfigurations", "create update patch"},
}

// builtinRoles stand for the ClusterRoles that every cluster has. Of what edit and admin allow,
// they hold what is judged. The others only read what is no secret.
var builtinRoles = map[string][]rbac.PolicyRule{
	"cluster-admin": {{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}},
	"admin":         editRules,
	"edit":          editRules,

	"view": nil, "system:discovery": nil, "system:basic-user": nil, "system:public-info-viewer": nil,
	"system:service-account-issuer-discovery": nil,
}

var editRules = []rbac.PolicyRule{{
	APIGroups: []string{"", "apps", "batch", "networking.k8s.io"},
	Resources: strings.Fields("pods pods/exec pods/portforward configmaps secrets serviceaccounts serviceaccounts/token " +
		"replicationcontrollers deployments replicasets statefulsets daemonsets jobs cronjobs networkpolicies"),
	Verbs: strings.Fields("get impersonate " + writeVerbs),
}}

// allows reports whether a rule grants the ability, for the named object or with no name for any.
func (a ability) allows(rule rbac.PolicyRule, name string) bool {
	has := func(granted []string, wanted string) bool {
		return slices.ContainsFunc(strings.Fields(wanted), func(word string) bool {
			_, subresource, _ := strings.Cut(word, "/")
			return slices.ContainsFunc(granted, func(g string) bool {
				return g == "*" || cmp.Or(g, "core") == word || g == "*/"+subresource
			})
		})
	}
	named := name == "" || len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, name)
	return named && has(rule.APIGroups, a.groups) && has(rule.Resources, a.resources) && has(rule.Verbs, a.verbs)
}

// writes reports whether a rule changes anything but the records that any controller keeps.
func writes(rule rbac.PolicyRule) bool {
	isWrite := func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }
	matters := func(resource string) bool { return resource != "events" && resource != "leases" }
	return slices.ContainsFunc(rule.Verbs, isWrite) && slices.ContainsFunc(rule.Resources, matters)
}

func (w *workload) account() string {
	return cmp.Or(w.spec.ServiceAccountName, w.spec.DeprecatedServiceAccount, "default")
}

// mountsToken reports whether each container gets the account's token without asking.
func (w *workload) mountsToken() bool {
	if w.kind == sandboxTemplate { // Its controller turns the default around.
		return is(w.spec.AutomountServiceAccountToken, true)
	}
	account, _ := find(w.set.accounts, w.account(), w.header)
	return !is(cmp.Or(w.spec.AutomountServiceAccountToken, account.value.AutomountServiceAccountToken), false)
}

// useSecret records a mounted Secret, which may be the token of any account.
func (m *member) useSecret(name string, p place) {
	m.uses = append(m.uses, use{resource: "secrets", kind: "Secret", name: name, target: p.get("mountPath").text()})
	secret, _ := find(m.w.set.secrets, name, m.w.header)
	if account := secret.get("metadata", "annotations", core.ServiceAccountNameKey).text(); account != "" {
		m.tokens = append(m.tokens, launch.Set(account, p.at().Near()))
	}
}

func (m *member) convertAccess() {
	w := m.w
	if w.mountsToken() {
		m.tokens = append(m.tokens, launch.Set(w.account(), w.specAt.get("serviceAccountName").at().Near()))
	}
	for _, token := range m.tokens {
		_, given := find(w.set.accounts, token.Value, w.header)
		switch {
		case given:
			m.c.Gaps.Add(token.At.Location, "the service account %s was judged by the bindings that are given", token.Value)
		case token.Value == "default":
			m.grant(launch.Grant{What: "the default service account's token is mounted, and its roles are not known", At: token.At})
		default:
			m.notGiven(place{file: token.At.Path, line: token.At.Line}, "ServiceAccount", token.Value)
		}
		for _, b := range w.set.bindings {
			if slices.ContainsFunc(b.value.Subjects, func(s rbac.Subject) bool { return w.mayBe(token.Value, s, b.header) }) {
				m.bind(b, "the service account "+token.Value)
			}
		}
	}
	for _, b := range w.set.bindings {
		if slices.ContainsFunc(b.value.Subjects, isAnonymous) {
			m.bind(b, "anyone")
		}
	}
}

func isAnonymous(s rbac.Subject) bool {
	return s.Name == "system:anonymous" || s.Name == "system:unauthenticated"
}

// mayBe reports whether the subject of a binding can stand for an account in the workload's namespace.
func (w *workload) mayBe(account string, s rbac.Subject, binding header) bool {
	switch s.Kind {
	case rbac.ServiceAccountKind:
		return s.Name == account && maySame(cmp.Or(s.Namespace, binding.namespace), w.namespace)
	case rbac.UserKind:
		rest, ok := strings.CutPrefix(s.Name, "system:serviceaccount:")
		namespace, name, _ := strings.Cut(rest, ":")
		return ok && name == account && maySame(namespace, w.namespace)
	}
	namespace, ok := strings.CutPrefix(s.Name, "system:serviceaccounts:")
	return ok && maySame(namespace, w.namespace) || s.Name == "system:serviceaccounts" || s.Name == "system:authenticated"
}

func (m *member) bind(b object[rbac.RoleBinding], who string) {
	ref, at := b.value.RoleRef, b.get("roleRef").at().Near()
	rules, given := builtinRoles[ref.Name]
	if ref.Kind != "ClusterRole" {
		rules, given = nil, false
	}
	atHome := b.kind == "ClusterRoleBinding" || maySame(b.namespace, m.w.namespace)
	for _, rule := range rules {
		m.judge(rule, who, atHome, at)
	}
	for _, role := range m.w.set.roles {
		if role.kind != ref.Kind || role.name != ref.Name || role.kind == "Role" && !maySame(role.namespace, b.namespace) {
			continue
		}
		given = given || role.batch == b.batch && (role.kind != "Role" || role.namespace == b.namespace)
		if role.value.AggregationRule != nil {
			m.c.Unknown.Add(at, "%s gathers its rules from other roles", role.header)
		}
		for i, rule := range role.value.Rules {
			m.judge(rule, who, atHome, role.get("rules").item(i).at().Near())
		}
	}
	if !given {
		m.c.Unknown.Add(at, "the %s %s is bound to %s, but is not given", ref.Kind, ref.Name, who)
	}
}

// judge records what one rule grants. It holds atHome if it covers the pod's own namespace.
func (m *member) judge(rule rbac.PolicyRule, who string, atHome bool, at launch.Position) {
	w, judged := m.w, false
	grant := func(power launch.Power, target, what string) {
		m.grant(launch.Grant{What: who + " may " + what, Power: power, Target: target, At: at})
		judged = true
	}
	itself := ability{groups: cmp.Or(w.group, "core"), resources: w.resource, verbs: "update patch"}
	if atHome && itself.allows(rule, w.name) {
		grant(launch.OverItself, "", "change its own "+w.kind)
	}
	for _, u := range m.uses {
		// Whoever may make one can also replace one that is missing or deleted.
		change := ability{groups: "core", resources: u.resource, verbs: writeVerbs}
		switch {
		case !atHome || !change.allows(rule, u.name):
		case u.target == "":
			grant(launch.OverOthers, "", fmt.Sprintf("change the %s %s, which sets variables", u.kind, u.name))
		default:
			target := path.Join("/", u.target)
			grant(launch.OverOthers, target, fmt.Sprintf("change the %s %s, which is mounted at %s", u.kind, u.name, target))
		}
	}
	var granted []string
	for _, a := range abilities {
		if a.allows(rule, "") {
			granted = append(granted, a.what)
		}
	}
	if len(granted) > 0 {
		grant(launch.OverOthers, "", strings.Join(granted, ", "))
	}
	if !judged && writes(rule) {
		grant(launch.Unjudged, "", "change "+strings.Join(rule.Resources, ", ")+", with an effect that is not known")
	}
}

func (m *member) grant(g launch.Grant) {
	if !slices.ContainsFunc(m.c.Grants, func(other launch.Grant) bool { return other.What == g.What }) {
		m.c.Grants = append(m.c.Grants, g)
	}
}
