package lab

// NoPeriodicSync keeps the minutely sync from doing the work under test. Call it before enable.
func NoPeriodicSync(host *Machine) {
	host.WriteFile("/etc/systemd/system/portcullis-sync.service.d/off.conf", "[Unit]\nConditionPathExists=/none\n", 0o644)
}

// TabCompleter is a zsh script that starts the shell $1 on a terminal and has it
// run $2. For each line of its input it types the line, Tab and "@", and prints
// what the shell made of that.
const TabCompleter = `
zmodload zsh/zpty
zpty shell "TERM=dumb $1"
zpty -w shell "$2; echo RE''ADY"
zpty -r shell out '*READY*'
while IFS= read -r line; do
	zpty -w -n shell "$line"$'\t@\C-aecho \C-e >>/root/typed; echo DO""NE\r'
	zpty -r shell out '*DONE*'
done
zpty -d shell
cat /root/typed
rm /root/typed
`
