# shellcheck shell=bash
# Completion of portcullis and the hook tools, for bash.

_portcullis() {
	local program=portcullis answer offer
	[[ $1 == */portcullis ]] && program=${1/#\~\//$HOME/}
	# The answer is its kind, the part of the word that stays, the part that is
	# being completed, and then the offers.
	mapfile -t answer < <("$program" manual complete -- "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
	COMPREPLY=()
	case ${answer[0]-} in
	files) compopt -o default ;;
	folders) compopt -o dirnames ;;
	stems) compopt -o nospace ;;
	esac
	for offer in "${answer[@]:3}"; do
		offer=${offer%%$'\t'*}
		COMPREPLY+=("$2${offer#"${answer[2]}"}")
	done
}

complete -F _portcullis portcullis @TOOLS@
