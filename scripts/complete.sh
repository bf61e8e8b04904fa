#!/bin/sh
# Installed as kubectl_complete-slicefit, which kubectl runs to complete `kubectl slicefit`, and
# bash to complete `slicefit`. Given the words so far, it prints what the last could become, read
# from the program's own --help. A last line of :4 says not to fall back on file names.
set -eu
program=$(dirname "$0")/slicefit
last=
for last; do :; done

offer() {
	while read -r candidate; do
		case $candidate in "$last"*) echo "$candidate" ;; esac
	done
	echo :4
}

if [ $# -le 1 ]; then
	"$program" --help | awk '/^  [a-z]/ { print $1 }' | offer
elif [ "${last#-}" != "$last" ]; then
	"$program" help "$1" 2>/dev/null | sed -n -E 's/^  (-., )?(--[^ ]+).*/\2/p' | offer
else
	echo :0
fi
