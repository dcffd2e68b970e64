# Fails if an #include of the files given runs against the order below, or if a file outside
# the scheduler's table tells one scheduler from another. The build runs it before it links.

# A folder may include only those that are named before it, and of those not the ones in `never`.
function folder(name, never) {
	rank[name] = ++folders
	barred[name] = " " never " "
}

function complain(text) {
	printf "%s:%d: error: %s; see launcher/layers.awk\n", FILENAME, FNR, text >"/dev/stderr"
	failed = 1
}

BEGIN {
	# Inside sshd
	folder("base"); folder("grant"); folder("confine"); folder("policy"); folder("module")
	# For anyone
	folder("common"); folder("util"); folder("pamfiles"); folder("inventory"); folder("allocate")
	folder("scheduler"); folder("state"); folder("calendar")
	folder("show"); folder("check"); folder("cli")
	# As the proxy's own user
	folder("docker", "show check cli")
	# For root
	screens = "show check cli docker"
	folder("records", screens); folder("holders", screens); folder("fence", screens)
	folder("ending", screens); folder("node", screens)
	folder("jobs", screens); folder("leases", screens " jobs")
	folder("db", screens " jobs"); folder("runs", screens " jobs")
	# No fence, end or tick can come to need the database.
	folder("upkeep", screens " db runs"); folder("gresd", screens); folder("admin", "db runs gresd docker")
}

FNR == 1 {
	split(FILENAME, path, "/")
	own = path[2]
	if (!(own in rank))
		complain("the folder " own " has no place in the order")
}

/^#include "/ {
	split($2, path, "/")
	other = path[2]
	if (other != own && (!(other in rank) || rank[other] > rank[own] || other == "module" ||
	    index(barred[own], " " other " ")))
		complain(own " may not include from " other)
}

/SOURCE_[A-Z]/ && own != "scheduler" && FILENAME !~ /scheduler_info|slurm_prolog_main/ {
	complain("ask scheduler_info() or scheduler_of() instead of naming a scheduler")
}

END { exit failed }
