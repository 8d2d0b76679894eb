package controller

import (
	"context"
	"fmt"
	"time"

	"portcullis/unitstate/jujumodel"
)

const (
	// DefaultInterval is the time from the start of one poll to the start of the next.
	DefaultInterval = 5 * time.Second
	// longestBackoff is how long a controller that has come back may go unnoticed.
	longestBackoff = time.Minute
	// restFactor keeps a slow controller from spending over a fifth of its time on us.
	restFactor = 4
)

// ParseInterval reads a polling interval.
func ParseInterval(text string) (time.Duration, error) {
	interval, err := time.ParseDuration(text)
	if err != nil || interval < time.Second || interval > time.Hour {
		return 0, fmt.Errorf("%q is not a time between 1s and 1h; write a number with its unit, such as 5s", text)
	}
	return interval, nil
}

// Poller reads a model again and again over one connection, and says when to
// do so next. The zero value is ready, and must be closed after use.
type Poller struct {
	client *Client
	user   User

	ended    time.Time     // the last poll
	took     time.Duration // its calls, less any login
	failures int           // in a row
}

// Locate says where the controller is now. It is called for each new connection.
type Locate func() (Target, error)

// Poll reads the model, connecting if need be.
func (p *Poller) Poll(ctx context.Context, locate Locate, user User) (*jujumodel.Model, error) {
	if p.user != user {
		p.Close()
		*p = Poller{user: user}
	}
	model, err := p.read(ctx, locate)
	if p.ended = time.Now(); err != nil {
		p.Close()
		p.failures++
		return nil, err
	}
	p.failures = 0
	return model, nil
}

func (p *Poller) read(ctx context.Context, locate Locate) (*jujumodel.Model, error) {
	if p.took = 0; p.client == nil {
		target, err := locate()
		if err != nil {
			return nil, err
		}
		if p.client, err = Dial(ctx, target, p.user); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	replies, err := p.client.Read(ctx)
	if p.took = time.Since(began); err != nil {
		return nil, err
	}
	return replies.Model()
}

// Wait returns the time until the next poll is due. Another user's is due at once.
func (p *Poller) Wait(user User, interval time.Duration) time.Duration {
	if user != p.user {
		return 0
	}
	return max(0, pause(interval, p.took, p.failures)-time.Since(p.ended))
}

// pause returns how long to rest after a poll. It grows when the controller is slow or fails.
func pause(interval, took time.Duration, failures int) time.Duration {
	rest := interval - took
	if failures > 0 {
		const doublings = 10
		rest = max(interval, min(interval<<min(failures-1, doublings), longestBackoff))
	}
	return max(rest, restFactor*took)
}

// Close hangs up. The next Poll connects again.
func (p *Poller) Close() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}
