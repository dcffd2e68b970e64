#compdef gres
# Completion for gres. Options and their values come from bash's, so that the two cannot differ.

local -a offers
local dashes=${words[(i)--]}
local ask='. "$1"; COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDBREAKS=; _gres "$3"; printf "%s\n" "${COMPREPLY[@]}"'

if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
	offers=(${(f)"$($words[1] --help | sed -nE 's/^  ([a-z]+)  +([a-z].*)/\1:\2/p')"})
	_describe command offers
elif [[ $words[2] == (run|submit) ]] && ((dashes < CURRENT)); then
	shift $dashes words
	((CURRENT -= dashes))
	_normal
else
	offers=(${(f)"$(bash -c $ask bash @datadir@/bash-completion/completions/gres \
		"$words[1,CURRENT-1] $PREFIX" $words[1] 2>/dev/null)"})
	if [[ -e $offers[1] ]]; then
		compadd -f -a offers
	else
		compadd -a offers
	fi
fi
