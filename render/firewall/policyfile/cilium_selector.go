package policyfile

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/render/firewall/policyfile/rulespec"
	"portcullis/unitstate/yamlnode"
)

// selectsHost reports whether a spec's selectors take in this host. A spec that does not is warned of.
func (u *union) selectsHost(endpoints, nodes yamlnode.Node) bool {
	for _, pair := range endpoints.Pairs() {
		if !rulespec.IsBlank(pair.Value) {
			pair.Key.Fail("endpointSelector selects by labels, and a host has none",
				`write "endpointSelector: {}" to apply the policy to the whole host, or select it with "nodeSelector"`)
		}
	}
	requirements := readSelector(nodes)
	if len(requirements) == 0 {
		return true
	}
	u.usesLabels = true
	if len(u.options.Labels) == 0 {
		nodes.Fail("nodeSelector selects by labels, and none were given for this host",
			`pass each as --label KEY=VALUE, or write "nodeSelector: {}" to apply the policy to any host`)
		return true
	}
	for _, r := range requirements {
		if !r.isMetBy(u.options.Labels) {
			u.reader.Warn(nodes, fmt.Sprintf("nodeSelector leaves this host out by the label %q, so its rules are not loaded", r.key),
				"check --label if they are meant for it")
			return false
		}
	}
	return true
}

// requirement is one condition of a Kubernetes label selector.
type requirement struct {
	key     string
	values  []string // nil means any value
	negated bool
}

func (r requirement) isMetBy(labels map[string]string) bool {
	// Cilium lets a key name the source of its label.
	key := r.key
	for _, source := range []string{"any:", "k8s:", "node:"} {
		key = strings.TrimPrefix(key, source)
	}
	value, has := labels[key]
	has = has || key == "reserved:host"
	return r.negated != (has && (r.values == nil || slices.Contains(r.values, value)))
}

func readSelector(node yamlnode.Node) []requirement {
	var requirements []requirement
	fields := node.Fields("matchLabels", "matchExpressions")
	for _, pair := range fields["matchLabels"].Pairs() {
		requirements = append(requirements, requirement{key: pair.Name, values: []string{pair.Value.Text()}})
	}
	for _, expression := range fields["matchExpressions"].List() {
		fields := expression.Fields("key", "operator", "values")
		operator := rulespec.Choice(fields["operator"], "operator", "in", "notin", "exists", "doesnotexist")
		r := requirement{key: fields["key"].Text(), values: fields["values"].Texts(), negated: operator == "notin" || operator == "doesnotexist"}
		if needsValues := strings.HasSuffix(operator, "in"); r.key == "" || !fields["operator"].Present() || needsValues != (r.values != nil) {
			expression.Fail("the expression is not complete", `give it a "key", an "operator", and "values" if that is In or NotIn`)
		}
		requirements = append(requirements, r)
	}
	return requirements
}
