#!/bin/bash
# ubuntu.sh runs inside a lab host, and gives it what charms expect of Ubuntu 22.04:
# its name, an apt that offers the packages in /srv/debs, DNS, and its paths for Horizon.
set -euo pipefail

rm /etc/os-release
cat >/etc/os-release <<'END'
NAME="Ubuntu"
ID=ubuntu
VERSION_ID="22.04"
VERSION_CODENAME=jammy
END
cat >/etc/lsb-release <<'END'
DISTRIB_ID=Ubuntu
DISTRIB_RELEASE=22.04
DISTRIB_CODENAME=jammy
END
echo OPENSTACK_CODENAME=zed >/etc/openstack-release

# Charms ask for these, which Debian lacks or names otherwise, and the tests use nothing in them.
# The version is high because Debian's Horizon breaks old plug-ins.
cd /srv/debs
for name in openstack-release openstack-dashboard-ubuntu-theme python3-designate-dashboard python3-heat-dashboard \
	python3-libmaas resource-agents-extra prometheus-chrony-exporter; do
	install -D /dev/stdin "/tmp/$name/DEBIAN/control" <<-END
		Package: $name
		Version: 9:1
		Architecture: all
		Maintainer: root <root@localhost>
		Description: an empty package
	END
	dpkg-deb -Znone --build "/tmp/$name" "$name.deb" >/dev/null
done
for deb in *.deb; do
	dpkg-deb --field "$deb"
	printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$deb" "$(stat -c %s "$deb")" "$(sha256sum <"$deb")"
done >Packages
rm -f /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
apt-get -qq update
# No other archive is in reach.
ln -s /bin/true /usr/local/bin/add-apt-repository

# OpenStack's charms look up the name of the host's address.
systemd-run --quiet dnsmasq --keep-in-foreground --no-resolv --local=/#/ --bogus-priv \
	--listen-address=127.0.0.1 --bind-interfaces --no-hosts --host-record="$(hostname),$(hostname -I | cut -d' ' -f1)"

# The 20,000 connections that charms ask of haproxy take more files than a lab host may open.
install -D -m 644 /dev/stdin /etc/systemd/system/haproxy.service.d/lab.conf <<'END'
[Service]
Environment="EXTRAOPTS=-n 100"
END

horizon=/usr/lib/python3/dist-packages/openstack_dashboard
ln -s "$horizon" /usr/share/openstack-dashboard/
cp /usr/share/openstack-dashboard/wsgi.py "$horizon"
install -m 644 /dev/null /etc/apache2/conf-available/openstack-dashboard.conf
a2enconf -q openstack-dashboard
