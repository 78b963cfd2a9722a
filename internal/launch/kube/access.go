package kube

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	rbac "k8s.io/api/rbac/v1"

	"github.com/imgharden/imgharden/internal/launch"
)

// A use is an object that a container takes variables from, or the files at target.
type use struct{ resource, kind, name, target string }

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

// clusterLogin matches the keys under which a Secret holds a way into a cluster.
var clusterLogin = regexp.MustCompile(`(?i)kube_?config|^admin\.conf$`)

// useSecret records a Secret that the container gets files or variables from, which may be the token of
// any account. No keys stand for all.
func (m *member) useSecret(name string, keys []string, p place) {
	m.uses = append(m.uses, use{resource: "secrets", kind: "Secret", name: name, target: p.get("mountPath").text()})
	secret, given := find(m.w.set.secrets, name, m.w.header)
	mayBeToken := len(keys) == 0 || slices.Contains(keys, core.ServiceAccountTokenKey)
	if len(keys) == 0 {
		keys = keysOf(secret.header)
	}
	switch account := secret.get("metadata", "annotations", core.ServiceAccountNameKey).text(); {
	case mayBeToken && account != "":
		m.tokens = append(m.tokens, launch.Set(account, p.at().Near()))
	case mayBeToken && !given && (len(keys) > 0 || p.get("mountPath").node != nil):
		m.c.Unknown.Add(p.at().Near(), "the Secret %s is not given, and may be the token of a service account", name)
	case slices.ContainsFunc(keys, clusterLogin.MatchString), secret.get("type").text() == string(core.SecretTypeBootstrapToken):
		m.c.Unknown.Add(p.at().Near(), "the Secret %s holds a login to a cluster, whose rights are not known", name)
	}
}

func keysOf(secret header) (keys []string) {
	for _, entry := range slices.Concat(secret.get("data").node.Children(), secret.get("stringData").node.Children()) {
		keys = append(keys, entry.Key)
	}
	return keys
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
			m.c.Doubts.Add(token.At.Location, "the service account %s was judged by the bindings that are given", token.Value)
		case token.Value == "default":
			m.grant(launch.Grant{
				What:  "the default service account's token is mounted, and its roles are not known",
				Power: launch.Unbound, At: token.At,
			})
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
	ref := b.value.RoleRef
	at := b.get("roleRef").at().Near()
	rules, given := builtinRoles[ref.Name]
	if ref.Kind != "ClusterRole" {
		rules = nil
		given = false
	}
	atHome := b.kind == "ClusterRoleBinding" || maySame(b.namespace, m.w.namespace)
	for _, rule := range rules {
		m.judge(rule, who, atHome, at)
	}
	for _, role := range m.w.set.roles {
		named := role.name == ref.Name || role.kind == "ClusterRole" && isPartOf(role.value, ref.Name)
		if role.kind != ref.Kind || !named || role.kind == "Role" && !maySame(role.namespace, b.namespace) {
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
	w := m.w
	judged := false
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
	if judged {
		return
	}
	verbs, resources := unknownRights(rule)
	if len(verbs) == 0 {
		return
	}
	action := "change "
	if !slices.ContainsFunc(verbs, func(verb string) bool { return !slices.Contains(strings.Fields(readVerbs), verb) }) {
		action = "read "
	}
	grant(launch.Unjudged, "", action+strings.Join(resources, ", ")+", with an effect that is not known")
}

func (m *member) grant(g launch.Grant) {
	if !slices.ContainsFunc(m.c.Grants, func(other launch.Grant) bool { return other.What == g.What }) {
		m.c.Grants = append(m.c.Grants, g)
	}
}
