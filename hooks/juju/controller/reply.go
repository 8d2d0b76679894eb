// Package controller reads a model from a Juju controller, over its API or from
// a recording of its replies.
package controller

// Replies is what a controller says of a model. It has only the fields that say
// where things are, and so no status message or setting that might hold a secret.
type Replies struct {
	Status Status `json:"status"`
	Spaces Spaces `json:"spaces"`
}

// Status is the reply to Client.FullStatus.
type Status struct {
	Model struct {
		Name    string `json:"name"`
		Type    string `json:"type"`
		Version string `json:"version"`
	} `json:"model"`
	Machines     map[string]machine     `json:"machines"`
	Applications map[string]application `json:"applications"`
	// Offers is empty unless the user is an administrator of the model.
	Offers    map[string]offer `json:"offers"`
	Relations []relation       `json:"relations"`
}

type machine struct {
	ID         string                      `json:"id"`
	Addresses  []string                    `json:"ip-addresses"`
	Interfaces map[string]networkInterface `json:"network-interfaces"`
	Containers map[string]machine          `json:"containers"`
}

type networkInterface struct {
	Addresses []string `json:"ip-addresses"`
	Space     string   `json:"space,omitempty"`
	IsUp      bool     `json:"is-up"`
}

type application struct {
	Err              *failure            `json:"err,omitempty"`
	Exposed          bool                `json:"exposed"`
	ExposedEndpoints map[string]exposure `json:"exposed-endpoints,omitempty"`
	Bindings         map[string]string   `json:"endpoint-bindings"`
	SubordinateTo    []string            `json:"subordinate-to,omitempty"`
	Units            map[string]unit     `json:"units"`
}

type exposure struct {
	Spaces []string `json:"expose-to-spaces,omitempty"`
	CIDRs  []string `json:"expose-to-cidrs,omitempty"`
}

type unit struct {
	// Machine is empty for a subordinate, and for a unit that has not been placed yet.
	Machine      string          `json:"machine"`
	OpenedPorts  []string        `json:"opened-ports"`
	Subordinates map[string]unit `json:"subordinates"`
}

type offer struct {
	Application string `json:"application-name"`
}

type relation struct {
	ID        int    `json:"id"`
	Interface string `json:"interface"`
	Scope     string `json:"scope"`
	// Endpoints has one entry for a peer relation, and otherwise two.
	Endpoints []struct {
		Application string `json:"application"`
		Name        string `json:"name"`
		Role        string `json:"role"`
		Subordinate bool   `json:"subordinate"`
	} `json:"endpoints"`
}

// Spaces is the reply to Spaces.ListSpaces.
type Spaces struct {
	Results []space `json:"results"`
}

type space struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Subnets []struct {
		CIDR string `json:"cidr"`
	} `json:"subnets"`
	Err *failure `json:"error,omitempty"`
}

// failure is an error in one part of a reply.
type failure struct {
	Message string `json:"message"`
}
