package charm

import (
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// JujuVersion is the release of Juju whose hook tools ours follow.
const JujuVersion = "3.6.0"

// lenientField returns a key of the charm's metadata whose faults do not stop a
// deploy: a value of the wrong kind reads as empty.
func (c *Charm) lenientField(key string) yamlnode.Node {
	text, _ := c.readFile("metadata.yaml") // it has been read once already
	if text == nil {
		text, _ = c.readFile("charmcraft.yaml")
	}
	fields, _ := yamlnode.Document(c.path, text, new(diag.Problems)).Pick(key)
	return fields[key]
}

// unmetAssumptions returns, in words, the items of an "assumes" list that do not hold here.
func unmetAssumptions(list yamlnode.Node) (unmet []string) {
	for _, item := range list.List() {
		if !item.IsMap() {
			if !hasFeature(item.Text()) {
				unmet = append(unmet, strconv.Quote(item.Text()))
			}
			continue
		}
		fields, _ := item.Pick("any-of", "all-of")
		unmet = append(unmet, unmetAssumptions(fields["all-of"])...)
		var choices []string
		for _, choice := range fields["any-of"].List() {
			choices = append(choices, strings.Join(unmetAssumptions(choice), " and "))
		}
		if len(choices) > 0 && !slices.Contains(choices, "") {
			unmet = append(unmet, "("+strings.Join(choices, ", or ")+")")
		}
	}
	return unmet
}

// hasFeature judges an item such as "juju >= 3.1" or "k8s-api".
func hasFeature(item string) bool {
	bound, isJuju := strings.CutPrefix(strings.ReplaceAll(item, " ", ""), "juju")
	if version, ok := strings.CutPrefix(bound, ">="); ok {
		return isJuju && slices.Compare(versionNumbers(JujuVersion), versionNumbers(version)) >= 0
	}
	if version, ok := strings.CutPrefix(bound, "<"); ok {
		return isJuju && slices.Compare(versionNumbers(JujuVersion), versionNumbers(version)) < 0
	}
	return isJuju && bound == ""
}

// versionNumbers reads "3.6" as 3, 6 and 0, and leaves out a tag such as "-beta1".
func versionNumbers(version string) []int {
	version, _, _ = strings.Cut(version, "-")
	numbers := make([]int, 3)
	for i, part := range strings.SplitN(version, ".", len(numbers)) {
		numbers[i], _ = strconv.Atoi(part) // what is no number counts as 0
	}
	return numbers
}
