#!/bin/sh
# Usage: man-page.sh PROGRAM
# Prints the manual page, made from the program's own --help so that the two cannot drift apart.
set -eu
program=$1

escape() {
	sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/^[.']/\\\\\\&&/"
}

cat <<EOF
.TH SLICEFIT 1 "" "$("$program" --version)" "User Commands"
.SH NAME
slicefit \- place Kubernetes pods on fractions of NVIDIA GPUs
.SH SYNOPSIS
.B slicefit
.IR COMMAND " [" FLAGS ]
.br
.B kubectl slicefit
.IR COMMAND " [" FLAGS ]
.SH COMMANDS
EOF
for command in $("$program" --help | awk '/^  [a-z]/ { print $1 }'); do
	"$program" "$command" --help | escape | sed -E \
		-e 's/^Usage: (.*)/.SS "\1"/' \
		-e '/^(Flags:)?$/d' \
		-e 's/^  ((\\-., )?\\-\\-[^ ]+) ([^ ]*) +/.TP\n\\fB\1\\fR \\fI\3\\fR\n/'
done
cat <<EOF
.SH EXIT STATUS
$("$program" --help | sed -n 's/^Exit status: //p' | escape)
.SH SEE ALSO
.BR kubectl (1),
and the manual in the docs folder of the source.
EOF
