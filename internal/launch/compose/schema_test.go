package compose

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/schema"
	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// A keyList says what becomes of the keys of one mapping. The keys below a modelled one need a list
// of their own. Those below a harmless or an unknown one share its fate.
type keyList struct{ modelled, harmless, unknown string }

var (
	hookKeys = keyList{modelled: "command user", unknown: "privileged working_dir environment"}
	fileKeys = keyList{modelled: "source target uid gid mode"}
)

// keyLists goes by the path of each mapping. A job counts as a service.
var keyLists = map[string]keyList{
	"":        {modelled: "name include services jobs networks volumes secrets configs", harmless: "version models"},
	"include": {modelled: "path env_file project_directory"},
	"services": {
		modelled: `build cap_add cap_drop cgroup command configs container_name deploy develop device_cgroup_rules
			devices entrypoint env_file environment extends group_add healthcheck image ipc labels network_mode networks
			pid platform ports post_start pre_stop privileged read_only scale secrets security_opt tmpfs use_api_socket
			user userns_mode uts volumes volumes_from working_dir`,
		harmless: `attach blkio_config cgroup_parent cpu_count cpu_percent cpu_period cpu_quota cpu_rt_period
			cpu_rt_runtime cpu_shares cpus cpuset credential_spec depends_on dns dns_opt dns_search domainname expose
			external_links extra_hosts gpus hostname init isolation label_file links logging mac_address mem_limit
			mem_reservation mem_swappiness memswap_limit models oom_kill_disable oom_score_adj pids_limit profiles
			pull_policy pull_refresh_after restart shm_size stdin_open stop_grace_period stop_signal storage_opt
			sysctls triggers tty ulimits`,
		unknown: "annotations pre_start provider runtime umask",
	},
	// The build's result is judged, and not the build.
	"services/build": {
		modelled: "context dockerfile",
		harmless: `additional_contexts args cache_from cache_to dockerfile_inline entitlements extra_hosts isolation
			labels network no_cache no_cache_filter platforms privileged provenance pull sbom secrets shm_size ssh tags
			target ulimits`,
	},
	"services/configs": fileKeys,
	"services/deploy": {
		modelled: "replicas",
		harmless: "endpoint_mode labels mode placement resources restart_policy rollback_config update_config",
	},
	"services/develop":            {modelled: "watch"},
	"services/develop/watch":      {modelled: "action exec target", harmless: "ignore include initial_sync path"},
	"services/develop/watch/exec": hookKeys,
	"services/devices":            {modelled: "source", harmless: "permissions target"},
	"services/env_file":           {modelled: "path required", harmless: "format"},
	"services/extends":            {modelled: "file service"},
	"services/healthcheck":        {modelled: "disable test", harmless: "interval retries start_interval start_period timeout"},
	"services/networks": {
		harmless: `aliases driver_opts gw_priority interface_name ipv4_address ipv6_address link_local_ips mac_address
			priority use_service_name_alias`,
	},
	"services/ports":          {modelled: "host_ip", harmless: "app_protocol mode name protocol published target"},
	"services/post_start":     hookKeys,
	"services/pre_stop":       hookKeys,
	"services/secrets":        fileKeys,
	"services/volumes":        {modelled: "read_only source target type volume", harmless: "bind consistency image tmpfs"},
	"services/volumes/volume": {modelled: "nocopy subpath", harmless: "labels"},
	"networks": {
		modelled: "driver driver_opts enable_ipv6 external internal name", harmless: "attachable enable_ipv4 ipam labels",
	},
	"networks/external": {modelled: "name"},
	"volumes":           {modelled: "driver_opts name", harmless: "external labels", unknown: "driver"},
	// Compose itself refuses those that only a swarm can provide.
	"secrets": {modelled: "environment file", harmless: "driver driver_opts external labels name template_driver"},
	"configs": {modelled: "content environment file", harmless: "external labels name template_driver"},
}

type schemaNode struct {
	Ref                           string                 `json:"$ref"`
	Definitions                   map[string]*schemaNode `json:"$defs"`
	Properties, PatternProperties map[string]*schemaNode
	OneOf, AnyOf, AllOf           []*schemaNode
	Items                         *schemaNode
}

// UnmarshalJSON also takes true and false, which are schemas without keys.
func (n *schemaNode) UnmarshalJSON(data []byte) error {
	type plain schemaNode
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, (*plain)(n))
}

func TestEveryKeyOfTheSchemaIsListed(t *testing.T) {
	var root schemaNode
	must.Do(json.Unmarshal([]byte(schema.Schema), &root))
	found := map[string]bool{}
	var walk func(n *schemaNode, at string)
	walk = func(n *schemaNode, at string) {
		if n == nil {
			return
		}
		if n.Ref != "" {
			walk(root.Definitions[path.Base(n.Ref)], at)
		}
		named := slices.Collect(maps.Values(n.PatternProperties))
		for _, same := range slices.Concat(n.OneOf, n.AnyOf, n.AllOf, named, []*schemaNode{n.Items}) {
			walk(same, at)
		}
		for key, value := range n.Properties {
			found[path.Join(at, key)] = true
			if slices.Contains(strings.Fields(keyLists[at].modelled), key) {
				walk(value, strings.Replace(path.Join(at, key), "jobs", "services", 1))
			}
		}
	}
	walk(&root, "")

	listed := map[string]bool{}
	for at, list := range keyLists {
		for key := range strings.FieldsSeq(list.modelled + " " + list.harmless + " " + list.unknown) {
			listed[path.Join(at, key)] = true
		}
	}
	if diff := cmp.Diff(listed, found); diff != "" {
		t.Errorf("model each new key, list it as harmless, or report it as unknown (-listed +schema):\n%s", diff)
	}
}
