# shellcheck shell=bash
# Completion for gres. Commands and options come from its --help, so that they cannot go stale.
# The helpers use the variables of _gres: `program`, `word`, and `values`, the part to complete.

# Offers the lines of the standard input that continue `values`.
_gres_offer() {
	# Readline replaces only what follows the last = or : of the word.
	local kept=${word%"${word##*["${COMP_WORDBREAKS//[^=:]/} "]}"}
	# By awk, as the shell's own loop is slow for thousands of ids.
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(kept=$kept before=${word%"$values"} start=$values awk '
		BEGIN { start = ENVIRON["start"]; from = length(ENVIRON["kept"]) + 1 }
		substr($0, 1, length(start)) == start "" && !seen[$0]++ { print substr(ENVIRON["before"] $0, from) }')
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

# The ids, and the names of their arrays, in the records whose first row matches an awk condition.
_gres_records() {
	local condition=$1
	shift
	# The id is in the file's name, as the runs of an array can share one record.
	grep -RsE "^(Grant|Ticket) .* Uid=${UID/#0/[0-9]+} " "$@" | awk "!/ Refusal=/ && ($condition)"' {
		if (match($0, / Array=[^ ]+/)) print substr($0, RSTART + 7, RLENGTH - 7)
		sub(/:.*/, ""); sub(/.*[\/.]/, ""); print
	}'
}

_gres_waiting() {
	_gres_records "$1" --include='L*' /run/gres/queue
}

_gres_leases() {
	local own=/run/gres/users/$UID
	_gres_records "$1" --include='grant.L*' "${own%/0}"
}

_gres_bookings() {
	sed -nE "s/^Booking Id=(L[0-9]+) Uid=${UID/#0/[0-9]+} .*/\1/p" /run/gres/calendar 2>/dev/null
}

_gres_open_runs() {
	_gres_leases '/ Kind=submit/'
	_gres_waiting '/ Kind=submit/'
}

# Only gresd knows these. Of the others in the history, none has an exit status or counts as failed.
_gres_ended_runs() {
	local listed
	listed=$(timeout 3 "$program" history --json 2>/dev/null) || return
	[[ ${words[*]} == *' --failed '* ]] ||
		awk -F'"' '$2 == "id" { id = $4 } $2 == "status" && $3 !~ /null/ { print id }' <<<"$listed"
	timeout 3 "$program" history --failed --json 2>/dev/null | awk -F'"' '$2 == "id" { print $4 }'
}

# Offers the ids of the standard input for the last item of a list; after L5- the ends of ranges.
_gres_ids() {
	values=${values##*,}
	if [[ $values =~ ^L([0-9]+)- ]]; then
		_gres_offer < <(awk -v first="${BASH_REMATCH[1]}" '/^L[0-9]+$/ && substr($0, 2) + 0 > first { $0 = "L" first "-" $0 } 1')
	else
		_gres_offer
	fi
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
	-j | --job)
		if [[ ${words[1]} == submit || ${words[1]} == retry ]]; then
			_gres_offer < <(_gres_leases '/ Kind=reservation/')
		else
			_gres_ids < <(_gres_grants '*')
		fi
		;;
	--after | --after-any) _gres_ids < <(_gres_open_runs) ;;
	--notify) _gres_paths -c ;;
	-a) [[ ${words[1]} == submit ]] ;;
	--gres-flags) _gres_words enforce-binding disable-binding ;;
	--format) _gres_words table json gres.conf maui pbs ;;
	--scheduler) _gres_words slurm pbs torque none ;;
	--service) _gres_words sshd login cron atd systemd-user ;;
	-S | --since | -U | --until) _gres_words today yesterday now 7d 30d ;;
	--month) _gres_words this last ;;
	--by) _gres_words user group type ;;
	--begin) _gres_words now tomorrow ;;
	-u | --user) _gres_offer < <(compgen -u -- "$values") ;;
	--exempt) values=${values##*,} && _gres_offer < <(compgen -g -- "$values") ;;
	--conf) _gres_paths -d ;;
	--topology | --policy | --maui | --svg | -o | --output | --file) _gres_paths -f ;;
	--from) [[ ${words[1]} != status ]] || _gres_paths -f ;;
	-c | --cpus | --mem | --gpu-mem | --min-gpu-mem | -t | --time | --note | --reason | --signal | --array | --node | --at | -d | --days) ;;
	*) return 1 ;;
	esac
}

# The position in `words` of the command that `gres run` starts, if it has begun.
_gres_find_command() {
	local i
	for ((i = 2; i < ${#words[@]}; i++)); do
		case ${words[i]} in
		--) ((i + 1 < ${#words[@]})) && echo $((i + 1)) && return ;;
		-[Gjctoa] | --output | --signal | --gres | --gpus | --index | --job | --cpus | --mem | --gpu-mem | --min-gpu-mem | --time | --gres-flags | --note) ((i++)) ;;
		--array | --file | --after | --after-any | --notify) ((i++)) ;;
		-*) ;;
		*) echo "$i" && return ;;
		esac
	done
}

_gres_argument() {
	case ${words[1]}.${#words[@]} in
	help.3) _gres_commands ;;
	use.3) _gres_offer < <(_gres_grants '*') ;;
	extend.3) _gres_ids < <(_gres_leases 1; _gres_waiting 1; _gres_bookings) ;;
	release.*) _gres_ids < <([[ ${words[*]} == *' --waiting '* ]] || _gres_leases 1; _gres_waiting 1; _gres_bookings) ;;
	wait.*) _gres_ids < <(_gres_open_runs) ;;
	show.* | logs.*) _gres_ids < <(_gres_open_runs; _gres_ended_runs) ;;
	retry.*) _gres_ids < <(_gres_ended_runs) ;;
	hold.*) _gres_ids < <(_gres_waiting '/ Kind=submit/ && !/ Held=/') ;;
	unhold.*) _gres_ids < <(_gres_waiting '/ Held=/') ;;
	top.*) _gres_ids < <(_gres_waiting '/ Kind=submit/') ;;
	drain.3 | resume.3)
		[[ $word != -* ]] || _gres_options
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
