#!/bin/bash
# setup.sh STEP... runs inside a lab machine, and turns the image, which has
# everything installed, into the machine that a test asked for.
set -euo pipefail
units=/etc/systemd/system

without_ufw() {
	rm -rf /usr/sbin/ufw /etc/ufw /etc/default/ufw {/usr,}/lib/ufw /lib/systemd/system/ufw.service /etc/init.d/ufw
}

without_firewalld() {
	rm -rf /usr/sbin/firewalld /usr/bin/firewall-* /etc/firewalld /usr/lib/firewalld \
		/lib/systemd/system/firewalld.service /etc/init.d/firewalld
}

# Without systemd: daemons are started by hand.

start_nftables() { nft -f /etc/nftables.conf; }

start_ufw() { ufw --force enable >/dev/null; }

start_firewalld() {
	mkdir -p /run/dbus
	dbus-daemon --system --fork --nopidfile
	firewalld --nofork --nopid --log-target file --log-file /var/log/firewalld &>/var/log/firewalld.out &
}

start_ssh() {
	mkdir -p /run/sshd
	/usr/sbin/sshd -E /var/log/sshd
}

# With systemd: units are enabled before the first boot.

enable_nothing() {
	rm -rf "$units"/*.wants "$units"/{sshd,dbus-org.fedoraproject.FirewallD1}.service
	systemd-machine-id-setup 2>/dev/null
}

enable() { systemctl --quiet --root=/ enable "$@"; }

enable_nftables() { enable nftables.service; }

enable_ufw() {
	sed -i 's/^ENABLED=.*/ENABLED=yes/' /etc/ufw/ufw.conf
	enable ufw.service
}

enable_firewalld() { enable firewalld.service; }

enable_ssh() { enable ssh.service; }

enable_apache() { enable apache2.service; }

enable_snapd() {
	# A fresh catalogue spares snapd half a minute of looking for the store.
	install -Dm644 /dev/null /var/cache/snapd/names
	# There is no udevd, and installing a snap reloads its rules.
	ln -s /bin/true /usr/local/bin/udevadm
	enable snapd.socket snapd.service snapd.seeded.service
}

# add_operator adds the user "ops", and lets the key on stdin log in as it and as root.
add_operator() {
	local key user
	key=$(cat)
	useradd --create-home --shell /bin/bash --password '*' ops
	echo 'ops ALL=(ALL) NOPASSWD: ALL' | install -m 440 /dev/stdin /etc/sudoers.d/ops
	for user in root:/root ops:/home/ops; do
		install -d -m 700 -o "${user%:*}" "${user#*:}/.ssh"
		install -m 600 -o "${user%:*}" /dev/stdin "${user#*:}/.ssh/authorized_keys" <<<"$key"
	done
}

# client_key prints root's public key, having made it and trusted the image's host key.
client_key() {
	if [[ ! -e /root/.ssh/id_ed25519 ]]; then
		install -d -m 700 /root/.ssh
		ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
		echo "* $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >/etc/ssh/ssh_known_hosts
	fi
	cat /root/.ssh/id_ed25519.pub
}

# serve_horizon does what an administrator with no charm would.
serve_horizon() {
	install -d -o www-data /var/lib/openstack-dashboard/sessions
	cat >/etc/openstack-dashboard/local_settings.d/_0100_lab.py <<-'EOF'
		ALLOWED_HOSTS = ["*"]
		OPENSTACK_KEYSTONE_URL = "http://127.0.0.1:5000/v3"
		SESSION_ENGINE = "django.contrib.sessions.backends.file"
		SESSION_FILE_PATH = "/var/lib/openstack-dashboard/sessions"
	EOF
	cat >/etc/apache2/sites-available/000-default.conf <<-'EOF'
		<VirtualHost *:80>
		WSGIDaemonProcess horizon user=www-data group=www-data processes=1 threads=1
		WSGIProcessGroup horizon
		WSGIApplicationGroup %{GLOBAL}
		WSGIScriptAlias / /usr/share/openstack-dashboard/wsgi.py
		Alias /static /var/lib/openstack-dashboard/static
		<Directory /var/lib/openstack-dashboard/static>
		Require all granted
		</Directory>
		</VirtualHost>
	EOF
	systemctl restart apache2
}

# boot runs systemd until it powers off or reboots, in the caller's network namespace.
boot() { nspawn --network-namespace-path=/proc/self/ns/net; }

# boot_unprivileged gives systemd a user namespace, and a network namespace that belongs to it.
boot_unprivileged() {
	# A user namespace may mount proc only if a whole one is mounted already. The
	# container does not see this one, and nspawn protects /proc/sys in its own.
	mkdir -p /run/proc
	mountpoint -q /run/proc || mount -t proc proc /run/proc
	nspawn --private-users=identity --private-users-ownership=off --private-network
}

nspawn() {
	mkdir -p /run/root
	mountpoint -q /run/root || mount --bind / /run/root
	SYSTEMD_NSPAWN_API_VFS_WRITABLE=network exec systemd-nspawn --boot --directory=/run/root --machine="$(cat /etc/hostname)" \
		"$@" --capability=CAP_NET_ADMIN --register=no --keep-unit \
		--link-journal=no --resolv-conf=off --timezone=off --console=read-only --bind=/dev/fuse
}

for step; do
	"$step"
done
