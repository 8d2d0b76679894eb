// Package lab gives tests throwaway Debian machines on a private network, with
// real firewalls, systemd, sshd, Horizon and snapd.
//
//	network := lab.New(t)
//	host := network.Host(lab.Options{Firewall: lab.UFW})
//	host.Serve("80/tcp", "53/udp")
//	host.Run("portcullis", "firewall", "enable")
//	if got := host.Inbound("10.1.1.1", "80/tcp"); got != lab.Drop { ... }
//
// Every network has a client, which stands for the rest of the world: it is
// each host's gateway, and takes on whatever address a probe needs.
//
//	client eth0  10.0.0.2   fd00::2
//	host N eth0  10.0.0.1N  fd00::1N      (N from 1 to 9, in the order made)
//	host N eth1  172.17.N.1 fd17:N::1     (after Machine.Behind)
//	behind eth0  172.17.N.2 fd17:N::2
//
// Each machine is an overlay on one cached image (see image.sh), in namespaces
// of its own. Nothing in it reaches the real machine's files, daemons, firewall
// or network, and it goes when its test ends or the test's process is killed.
// Tests may run in parallel. They need root, and the build tag "integration".
//
// Methods that return no error fail the test, so call them from its goroutine.
// Try, TrySh, Command and the probes are safe from any.
package lab
