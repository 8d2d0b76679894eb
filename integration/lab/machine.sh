#!/bin/bash
# machine.sh IMAGE NAME memory|disk makes a throwaway copy of the lab image, in
# namespaces of its own and the caller's network namespace. It prints the PID of
# the copy's first process and the path of its cgroup, and takes everything away
# when its stdin closes, which happens however the caller dies.
set -euo pipefail

# inside is PID 1 of the new namespaces, so its mounts and processes go when it does.
inside() {
	local image=$1 name=$2 storage=$3 scratch=$4 cgroup=$5 pid
	read -r pid _ </proc/self/stat

	cd /
	[[ $storage == disk ]] || mount -t tmpfs tmpfs "$scratch"
	mkdir -m 755 "$scratch"/{upper,work,root}
	mount -t overlay overlay "$scratch/root" \
		-o "lowerdir=$image,upperdir=$scratch/upper,workdir=$scratch/work,redirect_dir=on"
	cd "$scratch/root"

	# Of the kernel's settings, only those of the network namespace can be written.
	mount -t proc proc proc
	mount --bind proc/sys/net proc/sys/net
	mount --rbind proc/sys proc/sys
	mount -o remount,bind,ro proc/sys
	mount -t sysfs -o ro sysfs sys
	mount -t cgroup2 cgroup2 sys/fs/cgroup
	mount -t tmpfs -o mode=755 tmpfs run
	mkdir -m 1777 run/lock

	mount -t tmpfs -o mode=755 tmpfs dev
	cp -a /dev/{null,zero,full,random,urandom,tty} dev/
	mknod -m 666 dev/fuse c 10 229
	mkdir -m 1777 dev/shm dev/pts
	mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
	ln -s pts/ptmx /proc/self/fd dev/
	ln -s fd/0 dev/stdin
	ln -s fd/1 dev/stdout
	ln -s fd/2 dev/stderr

	echo "$name" >etc/hostname
	echo "127.0.1.1 $name" >>etc/hosts
	echo "nameserver 127.0.0.1" >etc/resolv.conf
	hostname "$name"

	pivot_root . mnt
	hash -r
	umount --lazy /mnt
	echo "$pid $cgroup"
	# The shell reaps orphans while it waits.
	exec bash -c 'while read -r; do :; done'
}

if [[ $1 == inside ]]; then
	"$@"
fi

export PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 022
scratch=$(mktemp -d "$(dirname "$1")/machine.XXXXXX")
cgroup=$(findmnt -nft cgroup2 -o TARGET)/portcullis-lab-${scratch##*.}

clean_up() {
	for _ in {1..200}; do
		find "$cgroup" -depth -type d -delete 2>/dev/null && break
		sleep 0.05
	done
	rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT
# Nobody may be left to read a complaint, and the clean-up must still finish.
trap : PIPE

mkdir "$cgroup"
(
	echo "$BASHPID" >"$cgroup/cgroup.procs"
	exec unshare --mount --uts --ipc --cgroup --pid --fork --kill-child "$0" inside "$@" "$scratch" "$cgroup"
)
