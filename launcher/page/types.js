// The parts of gres's JSON that the page reads; gres(1) describes them. Only the type checker loads this.

/**
 * @typedef {object} Gres
 * @property {string} name
 * @property {number?} index
 * @property {string?} type
 * @property {string} state
 * @property {number} free
 * @property {{grant: string?, user: string?, count: number}[]} holders
 * @property {{state: string, reason: string?, since: number?}?} outage
 * @property {string?} warning
 * @property {number?} load
 * @property {number?} memory_used
 * @property {number?} memory_total
 * @property {{largest_share: number?}?} gpu_memory
 * @property {Process[]?} processes
 */

/** @typedef {{pid: number, user: string, uid: number, command: string, files?: string[]}} Process */

/**
 * What an action applies to: a lease, a waiting request, an array, a booking or a run.
 * @typedef {object} Owned
 * @property {string} id
 * @property {string} user
 * @property {number} uid
 * @property {string?} note
 * @property {string?} [command]
 */

/**
 * @typedef {object} GrantFacts
 * @property {string} name
 * @property {string} kind
 * @property {string} state
 * @property {{name: string, index: number?, count: number, share?: number}[]} gres
 * @property {string?} cpus
 * @property {number?} end
 * @property {number?} time_left
 * @property {number?} idle
 * @property {boolean} suspended
 * @property {boolean} needed_to_log_in
 * @property {boolean} yields
 * @property {string?} array
 * @property {string?} reservation
 * @typedef {Owned & GrantFacts} Grant
 */

/**
 * @typedef {object} WaiterFacts
 * @property {number} place
 * @property {string} kind
 * @property {string} request
 * @property {number} since
 * @property {string?} waits_for
 * @property {number?} estimate
 * @property {number?} time_limit
 * @property {string?} held_by
 * @property {string?} array
 * @property {string?} reservation
 * @typedef {Owned & WaiterFacts} Waiter
 */

/** @typedef {Owned & {request: string, begin: number, end: number, warning: string?}} Booking */

/**
 * @typedef {object} Status
 * @property {string} node
 * @property {number} now
 * @property {string} source
 * @property {boolean} enforcing
 * @property {string?} problem
 * @property {string?} gresd_problem
 * @property {string?} driver_problem
 * @property {string?} calendar_problem
 * @property {{begin: number, reason: string}?} maintenance
 * @property {Gres[]} gres
 * @property {Grant[]} grants
 * @property {Waiter[]} queue
 * @property {number} queue_length
 * @property {{name: string, waiting: number, held: number, running: number}[]} arrays
 * @property {Booking[]} bookings
 * @property {Process[]?} strays
 */

/**
 * @typedef {object} ItemFacts
 * @property {"lease" | "booking" | "maintenance"} kind
 * @property {number} begin
 * @property {number?} end
 * @property {string} what
 * @property {number[]} gpus
 * @property {boolean} yields
 * @property {string?} warning
 * @typedef {Owned & ItemFacts} Item
 */

/** @typedef {{begin: number, end: number?, type: string?, count: number}} Gap */
/** @typedef {{now: number, items: Item[], gaps: Gap[]}} Agenda */

/**
 * @typedef {object} RunFacts
 * @property {string} state
 * @property {string?} held_by
 * @property {string} directory
 * @property {string} log
 * @property {string} request
 * @property {string?} gres
 * @property {string?} array
 * @property {string?} waits_for
 * @property {number?} time_limit
 * @property {number} submitted
 * @property {number?} start
 * @property {number?} end
 * @property {string?} reason
 * @property {number?} peak_memory
 * @property {number?} peak_gpu_memory
 * @property {number?} mean_load
 * @property {number} restarts
 * @property {string?} retried_as
 * @property {boolean} can_retry
 * @typedef {Owned & RunFacts} Run
 */

/** @typedef {{gpu_hours: number, used_gpu_hours: number?, measured_gpu_hours: number}} Hours */
/** @typedef {Hours & {usage: (Hours & {user?: string?, group?: string?, type?: string?, grants: number})[]}} Report */

/**
 * What every screen is drawn from.
 * @typedef {object} Context
 * @property {Status} status
 * @property {number} uid The viewer's.
 * @property {boolean} isAdmin Cockpit's administrative access is on.
 * @property {boolean} hasLeases No scheduler hands the GRES out.
 * @property {boolean} isLive The status is current, and gresd answers.
 * @property {() => void} redraw
 */

export {};
