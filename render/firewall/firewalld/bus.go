package firewalld

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	busName    = "org.fedoraproject.FirewallD1"
	mainPath   = dbus.ObjectPath("/org/fedoraproject/FirewallD1")
	configPath = mainPath + "/config"

	// queryTimeout is how long a daemon may take to answer, where it has little to do.
	queryTimeout = 15 * time.Second
	// changeTimeout is for calls that make firewalld work.
	changeTimeout = 2 * time.Minute
)

var errNotRunning = errors.New("firewalld is not running")

// bus is a connection to a running firewalld. After an error its calls do
// nothing and give zero values, so a caller checks err when it has done a step.
type bus struct {
	conn *dbus.Conn
	// daemon is firewalld's unique name on the bus, which changes when it restarts.
	daemon string
	ctx    context.Context // a bus lasts for one operation
	stop   context.CancelFunc
	err    error
}

// connect returns errNotRunning if firewalld or D-Bus is not. It never starts either.
func connect(ctx context.Context) (*bus, error) {
	ctx, stop := context.WithCancel(ctx)
	watchdog := time.AfterFunc(queryTimeout, stop) // ending the context closes the socket
	// ConnectSystemBus has no error by which to tell that there is no bus.
	address := cmp.Or(os.Getenv("DBUS_SYSTEM_BUS_ADDRESS"), "unix:path=/run/dbus/system_bus_socket")
	conn, err := dbus.Connect(address, dbus.WithContext(ctx))
	var owner string
	if err == nil {
		err = conn.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.GetNameOwner", 0, busName).Store(&owner)
	}
	refusal, _ := errors.AsType[dbus.Error](err)
	switch {
	case !watchdog.Stop():
		err = fmt.Errorf(`D-Bus did not answer within %v; see "systemctl status dbus"`, queryTimeout)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		err = fmt.Errorf("%w, or D-Bus is not", errNotRunning)
	case refusal.Name == "org.freedesktop.DBus.Error.NameHasNoOwner":
		err = errNotRunning
	case err != nil:
		err = fmt.Errorf("cannot reach D-Bus: %w", err)
	default:
		return &bus{conn: conn, daemon: owner, ctx: ctx, stop: stop}, nil
	}
	stop()
	return nil, err
}

func (b *bus) close() { b.stop() }

// send makes a call. A method is named by what follows firewalld's own name.
func (b *bus) send(limit time.Duration, path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	if b.err != nil {
		return &dbus.Call{Err: b.err}
	}
	// A write to a bus that has stopped reading ignores a call's own deadline.
	watchdog := time.AfterFunc(limit, b.stop)
	call := b.conn.Object(busName, path).CallWithContext(b.ctx, busName+"."+method, dbus.FlagNoAutoStart, args...)
	if !watchdog.Stop() {
		b.err = fmt.Errorf(`firewalld did not answer within %v; see "systemctl status firewalld"`, limit)
	} else if call.Err != nil {
		b.err = fmt.Errorf("firewalld refused %s: %w", method[strings.LastIndex(method, ".")+1:], call.Err)
	}
	return call
}

// do makes a call that changes something.
func (b *bus) do(path dbus.ObjectPath, method string, args ...any) {
	b.send(changeTimeout, path, method, args...)
}

// ask makes a call that returns one value.
func ask[T any](b *bus, path dbus.ObjectPath, method string, args ...any) T {
	var value T
	call := b.send(queryTimeout, path, method, args...)
	if b.err != nil {
		return value
	}
	if len(call.Body) == 1 {
		if exact, ok := call.Body[0].(T); ok { // Store would lose the signatures of variants
			return exact
		}
	}
	if err := call.Store(&value); err != nil {
		b.err = fmt.Errorf("cannot read firewalld's answer to %s: %w", method, err)
	}
	return value
}

// settings are a zone's or a policy's. firewalld leaves out what is empty, and
// keeps what an update leaves out.
type settings = map[string]dbus.Variant

// The keys of settings that we read.
const (
	keyRules       = "rich_rules"
	keyIngress     = "ingress_zones"
	keyEgress      = "egress_zones"
	keyPorts       = "ports"
	keyTarget      = "target"
	keyDescription = "description"
	keyInterfaces  = "interfaces"
	keySources     = "sources"
)

// setting returns one setting, or the zero value.
func setting[T any](s settings, key string) T {
	var value T
	if variant, ok := s[key]; ok {
		_ = variant.Store(&value) // one of another type is as good as missing
	}
	return value
}

type port struct{ Port, Protocol string }

func (b *bus) runtimePolicy(name string) settings {
	return ask[settings](b, mainPath, "policy.getPolicySettings", name)
}

func (b *bus) permanentPolicy(name string) (dbus.ObjectPath, settings) {
	path := ask[dbus.ObjectPath](b, configPath, "config.getPolicyByName", name)
	return path, ask[settings](b, path, "config.policy.getSettings")
}

func (b *bus) permanentIPSet(name string) dbus.ObjectPath {
	return ask[dbus.ObjectPath](b, configPath, "config.getIPSetByName", name)
}

func (b *bus) entries(ipset string) []string {
	return ask[[]string](b, mainPath, "ipset.getEntries", ipset)
}

func (b *bus) permanentEntries(ipset string) []string {
	return ask[[]string](b, b.permanentIPSet(ipset), "config.ipset.getEntries")
}

// names lists the policies or the ipsets that there are.
type names struct{ runtime, permanent []string }

func (b *bus) policyNames() names {
	return names{ask[[]string](b, mainPath, "policy.getPolicies"), ask[[]string](b, configPath, "config.getPolicyNames")}
}

func (b *bus) ipsetNames() names {
	return names{ask[[]string](b, mainPath, "ipset.getIPSets"), ask[[]string](b, configPath, "config.getIPSetNames")}
}
