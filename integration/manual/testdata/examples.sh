#!/bin/bash
# The applications and files that the examples in the commands' help name.
export PORTCULLIS_ROOT=/root/root

# charm NAME ENDPOINTS writes a charm whose action runs the example.
charm() {
	mkdir -p "$1/actions" "$1/hooks"
	echo "{name: $1, $2, storage: {data: {type: filesystem}, cache: {type: filesystem, multiple: {range: 0-4}}}}" >"$1/metadata.yaml"
	echo '{backup: {params: {target: {type: object}}}, example: {params: {timeout: {type: integer, default: 5}}}}' >"$1/actions.yaml"
	printf '#!/bin/sh\n' | tee "$1/actions/backup" >"$1/hooks/db-relation-changed"
	printf '#!/bin/sh\ncd /root && . ./example\n' >"$1/actions/example"
	chmod +x "$1"/actions/* "$1"/hooks/*
}

zip() { (cd "$1" && python3 -m zipfile -c "/root/$2" ./*); }

files() {
	cp -r docs/examples/{policy,keystone.yaml,firewall/blocklist.*} .
	cp docs/examples/firewall/host.yaml policy.yaml
	echo 'spec: {hosts: [{hostname: node1, ssh: {address: 10.0.0.11}}, {hostname: node3, ssh: {address: 10.0.0.12}}]}' >inventory.yaml
	echo '- {service: compute, rule: "os_compute_api:servers:create", allow: [builder], deny: [member]}' >tests.yaml
	echo 'password: second' | tee login.yaml values.yaml state.yaml data.yaml >/run/new-password
	echo 'applications: {proxy: {charm: ./haproxy}}' >bundle.yaml
	echo 'applications: {proxy: {num_units: 2}}' >site.yaml
	printf '#!/bin/sh\nexec python3 -m zipfile "$@"\n' | install /dev/stdin /usr/local/bin/unzip
	mkdir -p .local/share/bash-completion/completions .config/fish/completions /usr/local/share/zsh/site-functions

	mkdir root
	mount -t tmpfs -o mode=755 tmpfs root # where it is quick to copy
	install -D -m 600 agent.conf root/var/lib/juju/agents/machine-0/agent.conf
	local conf=usr/lib/python3/dist-packages/openstack_dashboard/conf
	mkdir -p root/etc/openstack-dashboard "root/${conf%/*}"
	touch root/etc/openstack-dashboard/local_settings.py root/etc/nftables.conf
	cp -rL "/$conf" "root/$conf"
	for copy in horizon-conf conf-zed conf-caracal; do ln -s "root/$conf" "$copy"; done

	charm mysql 'provides: {db: sql, db-admin: sql-admin}'
	charm wiki 'requires: {db: sql}'
	charm haproxy 'provides: {website: http}'
	zip policy policy.zip
	zip haproxy haproxy.charm
	zip docs/examples/dashboard dashboard.charm
}

prepare() {
	files
	portcullis deploy docs/examples/dashboard --resource policyd-override=policy.zip
	portcullis deploy ./mysql
	portcullis deploy ./mysql db
	portcullis deploy ./wiki
	portcullis deploy ./wiki worker -n 2
	# The examples name the relations 2 and 4.
	portcullis integrate wiki db
	portcullis remove-relation wiki db
	portcullis integrate dashboard:identity --remote keystone.yaml
	portcullis integrate wiki mysql
	portcullis integrate worker mysql
	portcullis integrate worker db
	portcullis add-secret db-login password=first
	portcullis update-secret db-login password=second
	portcullis grant-secret db-login wiki
	portcullis run --unit mysql/0 'secret-add --label db password=first' >uri
	portcullis overrides matrix >/dev/null # fills the cache
	portcullis add-space office 10.1.2.0/24
	portcullis expose dashboard
	portcullis expose mysql --endpoints db-admin
	mkdir saved
	mv root/etc root/var saved
}

reset() {
	nft flush ruleset
	rm -rf root/{etc,var}
	cp -a saved/* root
}

# run_example runs the file "example". A hook tool runs in a unit that it suits.
run_example() {
	local inside
	inside="cd /root; JUJU_SECRET_ID=$(<uri); . ./example"
	sed -i "s/secret:[0-9a-z]*/$(<uri)/" example
	case $(<example) in
	portcullis*) bash example ;;
	juju\ *) env -u PORTCULLIS_ROOT bash example ;;
	action-*) portcullis run-action mysql/0 example ;;
	config-get* | *resource-get* | *website*) portcullis run --unit dashboard/0 "$inside" ;;
	relation-*) portcullis run --unit wiki/0 --relation db:2 "$inside" ;;
	*) portcullis run --unit mysql/0 "$inside" ;;
	esac
}
