package unitstate

import (
	"cmp"
	"fmt"
	"time"
)

// DefaultUpdateStatusInterval is Juju's.
const DefaultUpdateStatusInterval = "5m"

// ParseUpdateStatusInterval reads a State.UpdateStatusInterval. It returns zero for "off".
func ParseUpdateStatusInterval(text string) (time.Duration, error) {
	if text == "off" {
		return 0, nil
	}
	interval, err := time.ParseDuration(cmp.Or(text, DefaultUpdateStatusInterval))
	if err != nil || interval < time.Second || interval > 24*time.Hour {
		return 0, fmt.Errorf(`%q is not a time between 1s and 24h; write a number with its unit, such as 5m, or "off"`, text)
	}
	return interval, nil
}
