#compdef portcullis @TOOLS@

_portcullis() {
	local program=portcullis
	local -a answer offers
	[[ $words[1] == */portcullis ]] && program=${words[1]/#\~\//$HOME/}
	# The answer is its kind, the part of the word that stays, the part that is
	# being completed, and then the offers.
	answer=("${(@f)$($program manual complete -- "${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)}")
	compset -p ${#answer[2]}
	offers=(${${answer[4,-1]//:/\\:}/$'\t'/:})
	case $answer[1] in
	files) _files ;;
	folders) _files -/ ;;
	stems) _describe value offers -S '' ;;
	*) _describe value offers ;;
	esac
}

if [[ $funcstack[1] == _portcullis ]]; then
	_portcullis "$@"
else
	compdef _portcullis portcullis @TOOLS@
fi
