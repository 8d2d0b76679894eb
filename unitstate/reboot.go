package unitstate

// Reboot is a unit's request for one. Portcullis only reports it.
type Reboot struct {
	// Boot is the kernel's ID of the boot in which the unit asked. Any other boot meets the request.
	Boot string `json:"boot"`
	// Now says that the unit's hook was ended, to run again after the reboot.
	Now bool `json:"now,omitempty"`
}
