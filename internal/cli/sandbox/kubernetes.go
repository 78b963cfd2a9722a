package sandbox

import (
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/imgharden/imgharden/internal/launch"
)

// nameLabel tells the pods of a sandbox apart, for its NetworkPolicies and Services.
const nameLabel = "imgharden.name"

// objectName names what belongs to a container. The name of a Service must start with a letter.
func objectName(name string) string { return "imgharden-" + name }

func selectorOf(name string) *meta.LabelSelector {
	return &meta.LabelSelector{MatchLabels: map[string]string{nameLabel: name}}
}

func typeOf(version, kind string) meta.TypeMeta {
	return meta.TypeMeta{APIVersion: version, Kind: kind}
}

// kubernetesText returns the manifests in the order in which kubectl must create them: no pod starts
// before its NetworkPolicy, or before the Service whose address it is given.
func (s *Sandbox) kubernetesText() (string, error) {
	containers := map[string]*launch.Container{}
	for _, c := range s.containers() {
		containers[c.Name] = c
	}
	var needs, workloads []runtime.Object
	for _, m := range s.members {
		for _, c := range []*launch.Container{containers[proxyOf(m.name)], containers[m.name]} {
			if c == nil {
				continue
			}
			p, err := s.podOf(m, c, containers[setupOf(c.Name)])
			if err != nil {
				return "", err
			}
			needs = append(append(needs, m.networkPolicy(c)), p.needs...)
			if c.Agent {
				workloads = append(workloads, agentPod(p.PodTemplateSpec, c.Name))
				continue
			}
			needs = append(needs, proxyService(c.Name))
			workloads = append(workloads, proxyDeployment(p.PodTemplateSpec, c.Name))
		}
	}
	return manifestText(append(needs, workloads...))
}

// agentPod runs once, as a run command does. A controller would repeat the agent's task.
func agentPod(template core.PodTemplateSpec, name string) *core.Pod {
	p := &core.Pod{TypeMeta: typeOf("v1", "Pod"), ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	p.Name = name
	p.Spec.RestartPolicy = core.RestartPolicyNever
	return p
}

func proxyDeployment(template core.PodTemplateSpec, name string) *apps.Deployment {
	return &apps.Deployment{
		TypeMeta: typeOf("apps/v1", "Deployment"), ObjectMeta: meta.ObjectMeta{Name: objectName(name)},
		Spec: apps.DeploymentSpec{
			Selector: selectorOf(name), Template: template,
			// A proxy with the former list of hosts must not go on serving if the new one does not start.
			Strategy: apps.DeploymentStrategy{Type: apps.RecreateDeploymentStrategyType},
		},
	}
}

func proxyService(name string) *core.Service {
	port := intstr.Parse(proxyPort)
	return &core.Service{
		TypeMeta: typeOf("v1", "Service"), ObjectMeta: meta.ObjectMeta{Name: objectName(name)},
		Spec: core.ServiceSpec{
			Selector: selectorOf(name).MatchLabels, Ports: []core.ServicePort{{Port: port.IntVal, TargetPort: port}},
			IPFamilies: []core.IPFamily{core.IPv4Protocol}, // The address goes into a URL without brackets.
		},
	}
}

// serviceAddress is what the kubelet replaces with the address of a container's Service.
func serviceAddress(name string) string {
	return fmt.Sprintf("$(%s_SERVICE_HOST)", strings.ToUpper(strings.ReplaceAll(objectName(name), "-", "_")))
}

// networkPolicy denies all traffic of the agent's or the proxy's pod but what its networks stand for.
func (m member) networkPolicy(c *launch.Container) *networking.NetworkPolicy {
	spec := networking.NetworkPolicySpec{
		PodSelector: *selectorOf(c.Name),
		PolicyTypes: []networking.PolicyType{networking.PolicyTypeIngress, networking.PolicyTypeEgress},
	}
	only := func(name string) []networking.NetworkPolicyPeer {
		return []networking.NetworkPolicyPeer{{PodSelector: selectorOf(name)}}
	}
	ports := []networking.NetworkPolicyPort{{Port: new(intstr.Parse(proxyPort))}}
	for _, n := range c.Networks {
		switch {
		case n.Reach == launch.Internal && c.Agent:
			spec.Egress = append(spec.Egress, networking.NetworkPolicyEgressRule{To: only(proxyOf(m.name)), Ports: ports})
		case n.Reach == launch.Internal:
			spec.Ingress = append(spec.Ingress, networking.NetworkPolicyIngressRule{From: only(m.name), Ports: ports})
		case c.Agent:
			spec.Egress = append(spec.Egress, internetRules()...)
		default: // An allowed host may have a private address.
			spec.Egress = append(spec.Egress, networking.NetworkPolicyEgressRule{})
		}
	}
	return &networking.NetworkPolicy{
		TypeMeta:   typeOf("networking.k8s.io/v1", "NetworkPolicy"),
		ObjectMeta: meta.ObjectMeta{Name: objectName(c.Name)}, Spec: spec,
	}
}

// internetRules allow the cluster's DNS and public addresses. That leaves out the usual ranges of pods
// and nodes, and a cloud's metadata service.
func internetRules() []networking.NetworkPolicyEgressRule {
	private := []string{"10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"}
	dns := networking.NetworkPolicyPeer{
		NamespaceSelector: &meta.LabelSelector{MatchLabels: map[string]string{core.LabelMetadataName: "kube-system"}},
		PodSelector:       &meta.LabelSelector{MatchLabels: map[string]string{"k8s-app": "kube-dns"}},
	}
	nodeLocalDNS := networking.NetworkPolicyPeer{IPBlock: &networking.IPBlock{CIDR: "169.254.20.10/32"}}
	openShiftDNS := networking.NetworkPolicyPeer{
		NamespaceSelector: &meta.LabelSelector{MatchLabels: map[string]string{core.LabelMetadataName: "openshift-dns"}},
		PodSelector:       &meta.LabelSelector{MatchLabels: map[string]string{"dns.operator.openshift.io/daemonset-dns": "default"}},
	}
	ports := func(number int32) []networking.NetworkPolicyPort {
		port := new(intstr.FromInt32(number))
		return []networking.NetworkPolicyPort{{Port: port, Protocol: new(core.ProtocolUDP)}, {Port: port, Protocol: new(core.ProtocolTCP)}}
	}
	return []networking.NetworkPolicyEgressRule{
		{To: []networking.NetworkPolicyPeer{
			{IPBlock: &networking.IPBlock{CIDR: "0.0.0.0/0", Except: private}},
			{IPBlock: &networking.IPBlock{CIDR: "2000::/3"}},
		}},
		{To: []networking.NetworkPolicyPeer{dns, nodeLocalDNS}, Ports: ports(53)},
		{To: []networking.NetworkPolicyPeer{openShiftDNS}, Ports: ports(5353)},
	}
}

func manifestText(objects []runtime.Object) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	for _, object := range objects {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return "", err
		}
		delete(fields, "status")
		if err := encoder.Encode(quoteIndented(fields)); err != nil {
			return "", err
		}
	}
	err := encoder.Close()
	return text.String(), err
}

// quoteIndented has each text that starts with white space quoted. The encoder would write it as a block
// that does not read back.
func quoteIndented(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key] = quoteIndented(v[key])
		}
	case []any:
		for i := range v {
			v[i] = quoteIndented(v[i])
		}
	case string:
		if strings.TrimLeftFunc(v, unicode.IsSpace) != v {
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: v}
		}
	}
	return value
}

// clusterWarnings say what a manifest cannot settle by itself.
func (m member) clusterWarnings() []string {
	warnings := []string{
		"the NetworkPolicies hold only if the cluster's network plugin enforces them",
		fmt.Sprintf("a pod cannot limit its processes; set the kubelet's podPidsLimit, for example to %d", processLimit),
	}
	if m.offline {
		warnings = append(warnings, "with no route out the model's API is cut off too; --allow-host NAME lets it through")
	}
	return warnings
}

// clusterNotes say how to hand the agent its keys, and how to reach it.
func (m member) clusterNotes() (notes []string) {
	if len(m.Keys) > 0 {
		notes = append(notes,
			fmt.Sprintf("%s takes %s from a Secret; to create it from a file of NAME=VALUE lines:",
				m.name, strings.Join(m.Keys, ", ")),
			"  kubectl create secret generic "+objectName(m.name)+" --from-env-file FILE")
	}
	return append(notes, fmt.Sprintf("to reach %s: kubectl attach -it %[1]s", m.name))
}
