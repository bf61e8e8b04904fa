# Completion of slicefit for bash.
_slicefit() {
	local line

	COMPREPLY=()
	while read -r line; do
		[[ $line == :* ]] || COMPREPLY+=("$line")
	done < <(kubectl_complete-slicefit "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _slicefit slicefit
