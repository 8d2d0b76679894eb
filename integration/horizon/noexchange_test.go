//go:build integration

package horizon_test

// worksWithoutExchange repeats the changes under load as on ZFS before 2.2, where
// renameat2 refuses to exchange two folders. Overrides must be on.
func (s *horizonSite) worksWithoutExchange() {
	const (
		zfs    = "strace -f --seccomp-bpf -o /dev/null -e trace=renameat2 -e inject=renameat2:error=EINVAL "
		inodes = "stat -c %i /etc/openstack-dashboard/policy.d /etc/openstack-dashboard/policy.d/*/"
	)
	apply, before, reloads := s.apply, s.Sh(inodes), s.reloads()
	s.apply = zfs + apply
	s.survivesTwentyChanges()
	s.apply = apply
	s.unchanged("folders that must never be missing", before, s.Sh(inodes))
	if got := s.reloads(); got != reloads {
		s.t.Fatalf("apache had started or reloaded %d times, and now %d", reloads, got)
	}

	s.t.Log("a charm that is stored already can be stored again")
	s.Sh(`mkdir /root/empty; echo 'name: empty' >/root/empty/metadata.yaml
		for name in one two; do ` + zfs + `portcullis --root /root/scratch deploy /root/empty $name; done`)
}
