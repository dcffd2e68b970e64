# shellcheck shell=bash
# Completion for gres. Commands and options come from its --help, so that they cannot go stale.
# The helpers use the variables of _gres: `program`, `word`, and `values`, the part to complete.

# Offers the lines of the standard input that continue `values`.
_gres_offer() {
	local line
	# Readline replaces only what follows the last = or : of the word.
	local kept=${word%"${word##*["${COMP_WORDBREAKS//[^=:]/} "]}"}
	while IFS= read -r line; do
		[[ $line == "$values"* ]] || continue
		line=${word%"$values"}$line
		COMPREPLY+=("${line#"$kept"}")
	done
}

_gres_words() {
	_gres_offer < <(printf '%s\n' "$@")
}

_gres_paths() {
	compopt -o filenames 2>/dev/null
	_gres_offer < <(compgen "$1" -- "$values")
}

# Each NAME and NAME:TYPE of the node.
_gres_kinds() {
	"$program" inventory --format=gres.conf 2>/dev/null |
		sed -n 's/^#.* Gres=//p' | tr , '\n' |
		sed -E 's/(:no_consume)?:[0-9]+$//; p; s/:.*//' | sort -u
}

_gres_grants() {
	local record
	# root may release anyone's.
	while IFS= read -r record; do
		# A job's record may have the name that its scheduler shows.
		sed -nE '/^Grant /{s/%2[bB]/+/g; s/.* Name=([^ ]+).*/\1/p}' "$record" | grep . ||
			echo "${record##*/grant.}"
	done < <(compgen -G "/run/gres/users/${UID/#0/*}/grant.$1")
}

# Returns 1 if the option takes no value.
_gres_value() {
	case $1 in
	--gres) values=${values##*,} && _gres_offer < <(_gres_kinds) ;;
	-G | --gpus) _gres_offer < <(_gres_kinds | sed -n 's/^gpu://p') ;;
	--index)
		values=${values##*,}
		_gres_offer < <("$program" inventory 2>/dev/null | sed -nE 's/^gpu +([0-9]+) .*/\1/p')
		;;
	-j | --job) _gres_offer < <(_gres_grants '*') ;;
	--gres-flags) _gres_words enforce-binding disable-binding ;;
	--format) _gres_words table json gres.conf maui pbs ;;
	--scheduler) _gres_words slurm pbs torque none ;;
	--service) _gres_words sshd login cron atd systemd-user ;;
	-S | --since | -U | --until) _gres_words today yesterday now 7d 30d ;;
	-u | --user) _gres_offer < <(compgen -u -- "$values") ;;
	--exempt) values=${values##*,} && _gres_offer < <(compgen -g -- "$values") ;;
	--conf) _gres_paths -d ;;
	--topology | --policy | --maui | --svg | -o | --output) _gres_paths -f ;;
	-c | --cpus | --mem | --gpu-mem | --min-gpu-mem | -t | --time | --note | --reason | --signal | --node | --from | --at) ;;
	*) return 1 ;;
	esac
}

# The position in `words` of the command that `gres run` starts, if it has begun.
_gres_find_command() {
	local i
	for ((i = 2; i < ${#words[@]}; i++)); do
		case ${words[i]} in
		--) ((i + 1 < ${#words[@]})) && echo $((i + 1)) && return ;;
		-[Gjcto] | --output | --signal | --gres | --gpus | --index | --job | --cpus | --mem | --gpu-mem | --min-gpu-mem | --time | --gres-flags | --note) ((i++)) ;;
		-*) ;;
		*) echo "$i" && return ;;
		esac
	done
}

_gres_argument() {
	case ${words[1]}.${#words[@]} in
	help.3) _gres_commands ;;
	use.3) _gres_offer < <(_gres_grants '*') ;;
	extend.3 | release.* | logs.* | wait.*) _gres_offer < <(_gres_grants 'L*') ;;
	drain.3 | resume.3)
		_gres_offer < <("$program" inventory 2>/dev/null | sed -nE 's/^([^ ]+) +([0-9]+) .*/\1:\2/p')
		;;
	fence.3) _gres_offer < <(compgen -u -- "$values") ;;
	hook.3) _gres_words slurm torque-prologue torque-epilogue ;;
	*) _gres_options ;;
	esac
}

_gres_commands() {
	_gres_offer < <("$program" --help | sed -nE 's/^  ([a-z]+)  +[a-z].*/\1/p')
}

_gres_options() {
	_gres_offer < <({
		"$program" "${words[1]}" --help 2>/dev/null | sed '/^Example/,$d' | grep -oE -- '--[a-z][a-z-]*'
		echo --help
	} | sort -u)
}

_gres() {
	local program=$1 words word values start=
	COMPREPLY=()
	# COMP_WORDS is also split at = and :, which belong to the words here.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
	[[ ${COMP_LINE:COMP_POINT-1:1} != [[:blank:]] ]] || words+=("")
	word=${words[-1]} values=${words[-1]}
	[[ ${words[1]} != run && ${words[1]} != submit ]] || start=$(_gres_find_command)

	if ((${#words[@]} == 2)); then
		_gres_commands
		_gres_words --help --version
	elif [[ $start ]] && ((start == ${#words[@]} - 1)); then
		_gres_paths -c
	elif [[ $start ]]; then
		_gres_paths -f
	elif [[ $word == --*=* ]]; then
		values=${word#*=}
		_gres_value "${word%%=*}"
	elif [[ $word == -[Gj]?* ]]; then
		values=${word:2}
		_gres_value "${word:0:2}"
	elif [[ $word == -* ]]; then
		_gres_options
	else
		_gres_value "${words[-2]}" || _gres_argument
	fi
	return 0
}

complete -F _gres gres
