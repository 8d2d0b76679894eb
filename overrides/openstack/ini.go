package openstack

import (
	"strings"
)

// option is one assignment in an INI file.
type option struct {
	section, key, value string
	file                string
	line                int
}

// parseINI reads the format of oslo.config, which Python's entry_points.txt has
// too. Sections are in lower case. Lines that are not assignments are passed over,
// as are the continuation lines of a value, which no option of interest has.
func parseINI(file string, text []byte) []option {
	var options []option
	section, number := "", 0
	for line := range strings.Lines(string(text)) {
		number++
		line = strings.TrimRight(line, " \t\n")
		switch split := strings.IndexAny(line, "=:"); {
		case line == "" || strings.ContainsAny(line[:1], "#; \t"):
		case line[0] == '[':
			section = strings.ToLower(strings.Trim(line, "[]"))
		case split > 0:
			value := strings.TrimSpace(line[split+1:])
			if len(value) >= 2 && value[0] == value[len(value)-1] && strings.ContainsAny(value[:1], `"'`) {
				value = value[1 : len(value)-1]
			}
			options = append(options, option{section, strings.TrimSpace(line[:split]), value, file, number})
		}
	}
	return options
}
