package lint

// An Observation is the outcome of one probe in a running container.
type Observation struct {
	// Probe names the question, such as "sudo" or "writable", and Subject the path or host that it is about.
	Probe   string `json:"probe"`
	Subject string `json:"subject,omitempty"`
	// Expected is what the check predicted. It is "unknown" where the check makes no claim.
	Expected string `json:"expected"`
	Seen     string `json:"seen"`
	// Fails says that what was seen is open, or is not what was expected.
	Fails bool `json:"fails,omitempty"`
}
