#!/bin/bash
# Commands that release 82cdd22 took, for a copy of testdata/state/1 in $PORTCULLIS_ROOT.
# output.txt is what that release printed for them, and is never written by a later one.

tidy() {
	sed -E "s|$PORTCULLIS_ROOT|ROOT|g; s/20[0-9-]{8}T[0-9:]{8}Z/TIME/g; s/-portcullis-[0-9A-Za-z]{30,}/-TOKEN/"
}

while IFS= read -r command; do
	echo "\$ $command"
	bash -c "$command" >stdout 2>stderr </dev/null
	status=$?
	tidy <stdout
	tidy <stderr | sed 's/^/stderr: /'
	echo "exit $status"
done <<'EOF'
portcullis status
portcullis status --format yaml
portcullis ports
portcullis ports --format json
portcullis spaces --format json
portcullis show-application web
portcullis config web
portcullis config web --format json
portcullis export-bundle --include-charm-defaults
portcullis history --format json
portcullis overrides status --format json | grep -o '"target":"horizon"\|"in-force":true\|"rules":1'
portcullis firewall plan
portcullis firewall explain --from 2001:db8::1 80/tcp
portcullis firewall explain --from 10.1.0.1 5005/udp --format json
portcullis firewall confirm
portcullis run --unit web/0 'opened-ports --endpoints; config-get --all; state-get; leader-get; is-leader; status-get --application --include-data'
portcullis run --unit web/0 --format json 'cat "$(resource-get data)"; exit 3'
portcullis run --unit web/0 'open-port 5005/udp; open-port 3306; open-port 81 --endpoints sit; close-port 0; open-port'
portcullis run --unit web/0 'open-port 443 --endpoints admin; close-port 5000-5010/udp --endpoints site; state-set k2=v2; render-set mark=again'
JUJU_UNIT_NAME=web/0 opened-ports --endpoints --format json
JUJU_UNIT_NAME=mysql/2 open-port 3307
juju-exec web/0 'state-get k2; portcullis sync; portcullis config web port=1'
portcullis run --unit mysql/2 true
portcullis resolved web/0
portcullis config web port=x colour=red
portcullis config web port=8080 --dry-run
portcullis config web port=8080
cat "$PORTCULLIS_ROOT/etc/web.conf"
portcullis expose web --endpoints admin --to-cidrs 192.0.2.0/24 --dry-run
portcullis expose web --endpoints admin --to-spaces alpha
portcullis unexpose web --endpoints site
portcullis remove-space office
portcullis rollback
portcullis rollback
portcullis rollback
portcullis firewall release 81/tcp
portcullis firewall release 80/tcp
portcullis add-unit web
portcullis remove-unit web/0
portcullis expose wbe
portcullis status
portcullis remove-application web mysql
portcullis history
cat "$PORTCULLIS_ROOT/etc/web.conf"
EOF
