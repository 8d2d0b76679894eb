//go:build integration

package bench_test

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"portcullis/integration/lab"
	"portcullis/integration/lab/jujuapi"
)

func machineAddress(round, id int) string {
	return fmt.Sprintf("10.%d.%d.%d", 100+round, id/100, 2*(id%100)+1)
}

// largeModel has five units on each machine, in related applications of 50 units. No
// two addresses are neighbours, and each round has others. web/0 is on machine 0.
func largeModel(machines, round int) *jujuapi.Model {
	m := &jujuapi.Model{Machines: map[string][]string{}, Applications: map[string]*jujuapi.Application{}}
	for id := range machines {
		m.Machines[fmt.Sprint(id)] = []string{machineAddress(round, id), fmt.Sprintf("fd%02x::%x:1", 100+round, id)}
	}
	for i := range 5 * machines {
		name := fmt.Sprint("app", i/50)
		if i < 50 {
			name = "web"
		}
		if i%50 == 0 {
			m.Applications[name] = &jujuapi.Application{Endpoints: []string{"site", "db", "peers"}, Units: map[string]*jujuapi.Unit{}}
			m.Relations = append(m.Relations, jujuapi.Relation{Endpoints: []string{name + ":peers"}}, jujuapi.Relation{Endpoints: []string{name + ":db", "web:db"}})
		}
		m.Applications[name].Units[fmt.Sprintf("%s/%d", name, i%50)] = &jujuapi.Unit{Machine: fmt.Sprint(i % machines), Ports: []string{tcp(80 + i/machines)}}
	}
	return m
}

// followLargeModel times a whole reply becoming rules in the kernel, with every machine's address new.
func followLargeModel(b *bench) {
	machines := size(1000, 10)
	h := b.unitHost(lab.NFTables)
	h.serve(70)
	ours := &side{name: fmt.Sprintf("follow of a model of %d machines and %d units", machines, 5*machines), round: func(n int, timed timer) {
		m := largeModel(machines, n)
		text, err := json.Marshal(map[string]map[string]any{"status": m.FullStatus("3.6.4"), "spaces": m.ListSpaces()})
		b.must(err)
		h.WriteFile("/root/model.json", string(text), 0o644)
		h.Run("sync", "--file-system", "/root")
		timed(h.stopwatch, "portcullis follow --from model.json --machine 0")
		h.Expect(map[string]lab.Result{machineAddress(n, machines-1) + " 70/tcp": lab.Open, machineAddress(n+1, 1) + " 70/tcp": lab.Drop})
	}}
	decode := &side{name: "decoding its JSON", round: func(_ int, timed timer) { timed(h.stopwatch, "decode model.json") }}
	race(size(11, 0), ours, decode)
	b.compare(ours, decode, atMost(5), within(64))

	plain, port := b.unitHost(lab.NFTables), func(name string, on host) *side {
		return &side{name: name, round: func(n int, timed timer) { timed(on.stopwatch, fmt.Sprint("open-port ", 9000+2*n)) }}
	}
	with, without := port("open-port with that model followed", h), port("with none", plain)
	race(size(101, 0), with, without)
	b.compare(with, without, atMost(2))
}

// exposeInJuju times the worst case: an exposure that the controller learns of just after a poll.
func exposeInJuju(b *bench) {
	interval, machines := time.Duration(size(5, 1))*time.Second, size(1000, 10)
	h := b.unitHost(lab.NFTables)
	h.serve(80)
	listener, err := h.Client.Net().Listen(h.Client.IPv4 + ":17070")
	b.must(err)
	controller := jujuapi.Start(b, listener, "3.6.4", largeModel(machines, 0))
	polled := make(chan struct{})
	controller.Tamper(func(reply []byte) []byte {
		select {
		case polled <- struct{}{}:
		default:
		}
		return reply
	})
	h.WriteFile("/var/lib/juju/agents/machine-0/agent.conf", controller.AgentConf("0"), 0o600)
	h.WriteFile("/root/password", jujuapi.Password, 0o600)
	h.Start("portcullis", "follow", "--user", jujuapi.User, "--password-file", "password", "--watch", "--poll-interval", interval.String())
	expose := func(to map[string]jujuapi.Exposure) {
		controller.Change(func(m *jujuapi.Model) { m.Applications["web"].Exposed = to })
	}

	ours := &side{name: fmt.Sprintf("juju expose until a packet passes, with %d machines", machines)}
	for range size(5, 1) {
		expose(nil)
		<-polled
		<-polled
		began, opened := time.Now(), make(chan time.Time, 1)
		expose(jujuapi.Everyone())
		first := sync.OnceFunc(func() { opened <- time.Now() })
		stop := h.Watch(func() lab.Result {
			result := h.Inbound("10.1.1.1", tcp(80))
			if result == lab.Open {
				first()
			}
			return result
		})
		ours.times = append(ours.times, (<-opened).Sub(began))
		if results := stop(); results[lab.Drop] == 0 {
			b.Fatalf("the port was never shut: %v", results)
		}
	}
	b.compare(ours, &side{name: "the polling interval plus 1 s", times: []time.Duration{interval + time.Second}}, atMost(1))

	costs := func() string {
		return fmt.Sprint(b.generation(h), h.Run("find", "/var/lib/portcullis", "-printf", `%p %i %C@\n`))
	}
	<-polled
	before := costs()
	<-polled
	if <-polled; costs() != before {
		b.Error("an unchanged model changed the state or the kernel")
	}
}
