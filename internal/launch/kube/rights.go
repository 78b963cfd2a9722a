package kube

import (
	"cmp"
	"slices"
	"strings"

	rbac "k8s.io/api/rbac/v1"
)

// An ability is a set of requests. Any one of them is enough.
type ability struct {
	what string
	// Each of these is a list of words.
	groups, resources, verbs string
}

const (
	readVerbs  = "get list watch"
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
	{"see every new object", "admissionregistration.k8s.io", "validatingwebhookconfigurations", "create update patch"},
	{"approve certificates", "certificates.k8s.io", "certificatesigningrequests/approval", "update patch"},
	{"make volumes of a node's directories", "core", "persistentvolumes", "create update patch"},
	{"change what a namespace admits", "core", "namespaces", "update patch"},
	{"draw the traffic of other pods", "core", "pods/status services endpoints", "create update patch"},
}

// harmless lists the requests that lead nowhere. Any other fails.
var harmless = []ability{
	{groups: "core", verbs: readVerbs, resources: "bindings componentstatuses configmaps endpoints events limitranges " +
		"namespaces namespaces/status nodes nodes/metrics nodes/status persistentvolumeclaims persistentvolumeclaims/status " +
		"persistentvolumes pods pods/log pods/status podtemplates replicationcontrollers replicationcontrollers/scale " +
		"replicationcontrollers/status resourcequotas resourcequotas/status serviceaccounts services services/status"},
	{verbs: readVerbs, resources: "*", groups: "agents.x-k8s.io extensions.agents.x-k8s.io apiextensions.k8s.io apps autoscaling " +
		"batch coordination.k8s.io discovery.k8s.io events.k8s.io extensions gateway.networking.k8s.io metrics.k8s.io " +
		"networking.k8s.io node.k8s.io policy scheduling.k8s.io storage.k8s.io " + rbac.GroupName},
	{groups: "core events.k8s.io coordination.k8s.io", resources: "events leases", verbs: "*"},
	{
		groups: "authentication.k8s.io authorization.k8s.io", verbs: "*",
		resources: "selfsubjectreviews selfsubjectaccessreviews selfsubjectrulesreviews tokenreviews",
	},
}

var harmlessURLs = strings.Fields(`/api /api/* /apis /apis/* /healthz /livez /readyz /metrics /openapi /openapi/* /version /version/
	/.well-known/openid-configuration /openid/v1/jwks`)

// aggregates names the built-in roles whose label makes a role a part of each one.
var aggregates = map[string][]string{"view": {"view"}, "edit": {"view", "edit"}, "admin": {"view", "edit", "admin"}}

// isPartOf reports whether the cluster adds the rules of a ClusterRole to a built-in one.
func isPartOf(role rbac.ClusterRole, builtin string) bool {
	return slices.ContainsFunc(aggregates[builtin], func(name string) bool {
		return role.Labels[rbac.GroupName+"/aggregate-to-"+name] == "true"
	})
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

// covers reports whether all that a request can stand for is within the ability.
func (a ability) covers(group, resource, verb string) bool {
	has := func(list, word string) bool { return list == "*" || slices.Contains(strings.Fields(list), word) }
	return has(a.groups, cmp.Or(group, "core")) && has(a.resources, resource) && has(a.verbs, verb)
}

// unknownRights returns the verbs and the resources of a rule that are not known to be harmless.
func unknownRights(rule rbac.PolicyRule) (verbs, resources []string) {
	add := func(verb, resource string) {
		if !slices.Contains(verbs, verb) {
			verbs = append(verbs, verb)
		}
		if !slices.Contains(resources, resource) {
			resources = append(resources, resource)
		}
	}
	for _, verb := range slices.Compact(slices.Sorted(slices.Values(rule.Verbs))) {
		for _, url := range rule.NonResourceURLs {
			if verb != "get" || !slices.Contains(harmlessURLs, url) {
				add(verb, url)
			}
		}
		for _, resource := range rule.Resources {
			if slices.ContainsFunc(rule.APIGroups, func(group string) bool { return !isHarmless(group, resource, verb) }) {
				add(verb, resource)
			}
		}
	}
	return verbs, resources
}

func isHarmless(group, resource, verb string) bool {
	// One rule often pairs several groups with several resources, and the core group has none of the others'.
	if group == "" && slices.Contains(workloadResources, resource) {
		return true
	}
	return slices.ContainsFunc(harmless, func(a ability) bool { return a.covers(group, resource, verb) })
}

var workloadResources = strings.Fields(`cronjobs daemonsets deployments horizontalpodautoscalers ingresses jobs networkpolicies
	replicasets statefulsets`)
