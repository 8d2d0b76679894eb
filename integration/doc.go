// Package integration holds, in a folder for each subject, the tests that run
// Portcullis against real programs: firewalls, systemd, sshd, Horizon, snapd and
// dpkg. They stand on package lab, need root, and are built with the tag
// "integration".
package integration
