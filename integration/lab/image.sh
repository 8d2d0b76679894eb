#!/bin/bash
# Prints the path of the lab image, building it first if it is not cached.
#
# The image is a Debian root file system with everything in packages.txt. The
# firewalls, daemons and Horizon are installed there and never on this machine.
# Needs root. PORTCULLIS_LAB_CACHE moves the cache; delete it to get updates.
set -euo pipefail

suite=bookworm
here=$(dirname "$(readlink -f "$0")")
cache=${PORTCULLIS_LAB_CACHE:-/var/cache/portcullis-lab}
packages=$(grep -Ev '^(#|$)' "$here/packages.txt" | LC_ALL=C sort -u | paste -sd,)
# Installed, Horizon's orchestration plug-in would change every Horizon test, so
# it is only downloaded, to /usr/local/share/lab.
downloads=python3-heat-dashboard
image=$cache/$suite-$(sha256sum <<<"$packages $downloads" | cut -c1-12)

# sources prints this machine's own apt sources for the suite. Where there are
# none, as on Ubuntu, mmdebstrap uses Debian's defaults.
sources() {
	# shellcheck disable=SC2016 # $(FIELD) is apt's syntax.
	apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' 'Origin: Debian' |
		grep -E " $suite(-security|-updates)? main$" | sort -u || true
}

build() {
	echo "building the lab image, once; this takes a few minutes (log: $cache/build.log)"
	"$here/../../scripts/apt-install" mmdebstrap debian-archive-keyring
	local mirrors
	mapfile -t mirrors < <(sources)
	eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
	export http_proxy
	rm -rf --one-file-system "$image.new"
	# In its own namespaces, no mount or process outlives an interrupted build.
	unshare --mount --pid --fork --kill-child --mount-proc \
		mmdebstrap --mode=root --variant=apt --include="$packages" \
		--dpkgopt=force-unsafe-io \
		--dpkgopt='path-exclude=/usr/share/doc/*' \
		--dpkgopt='path-exclude=/usr/share/locale/*' \
		--dpkgopt='path-exclude=/usr/share/man/*.gz' \
		--dpkgopt='path-include=/usr/share/man/man1/*' \
		--customize-hook="cd \"\$1\" && mkdir usr/local/share/lab && cd usr/local/share/lab &&
			APT_CONFIG=\$MMDEBSTRAP_APT_CONFIG apt-get -o APT::Sandbox::User=root download $downloads" \
		"$suite" "$image.new" "${mirrors[@]}" </dev/null >"$cache/build.log" 2>&1 || {
		tail -n 20 "$cache/build.log"
		echo "cannot build the lab image; see $cache/build.log"
		return 1
	}
	mv "$image.new" "$image"
}

if [[ ! -d $image ]]; then
	install -d -m 700 "$cache"
	exec 9>"$cache/lock"
	flock 9
	[[ -d $image ]] || build >&2
fi
echo "$image"
