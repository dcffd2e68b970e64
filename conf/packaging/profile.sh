# shellcheck shell=sh
# pam_gres: a new shell on an old connection, or in an old tmux, inherits the variables of a job or
# lease that may have ended. This replaces them. A job's own steps are outside user.slice.
if [ -n "${GRES_GRANT-}" ] && [ -x @bindir@/gres ] && grep -qs '^0::/user\.slice/' /proc/self/cgroup; then
	for gres_id in $(echo "$GRES_GRANT" | tr , ' '); do
		[ ! -e "/run/gres/users/$(id -u)/grant.$gres_id" ] || continue
		eval "$(@bindir@/gres env 2>/dev/null)"
		[ ! -t 2 ] || echo "gres: $gres_id has ended since this login began;" \
			"${GRES_GRANT:+this shell has the variables of $GRES_GRANT; }see gres info" >&2
		break
	done
	unset gres_id
fi
