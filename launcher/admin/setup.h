/* gres setup, which turns confinement on and off: what it is asked for and has done. */
#pragma once

#include "launcher/admin/pam_plan.h"
#include "launcher/cli/cli.h"
#include "launcher/util/findings.h"

struct setup {
    struct cli *cli;
    struct pool *pool;
    struct error *error;
    struct view *view;
    bool undoing, dry_run, offline, docker;
    int64_t scheduler; /* --scheduler, or SCHEDULER_AUTO */
    struct pam_wishes wishes;

    enum source source;
    bool undecided; /* offline, with no scheduler in sight: the node will decide when it runs */
    struct edits policy, drop_ins, pam, docker_drop_ins;
    bool needs_reload; /* setup_change_docker() comes last, and does the one reload */

    struct findings findings;
    struct edits done; /* or in a dry run, to be done */
    struct strv reservations;
    const char *by_hand; /* lines for a PAM file that setup cannot edit */
};

/* Applies the edits, or in a dry run only notes them as done. */
int setup_carry_out(struct setup *setup, const struct edits *edits);

/* The files that setup gives systemd, or that the undo takes out. */
int setup_plan_drop_ins(struct setup *setup);
int setup_change_drop_ins(struct setup *setup);

/* Adds the edits that give the files their content, or in an undo remove them. */
int setup_plan_files(struct setup *setup, const struct edit *files, size_t count,
                     struct edits *edits);
/* Creates the directories that the file lacks, or removes the one that it leaves empty. */
int setup_change_drop_in(struct setup *setup, struct edit *edit);

/* The proxy before Docker's socket: on with --docker, and off with --undo. */
int setup_plan_docker(struct setup *setup);
int setup_change_docker(struct setup *setup);

/* Both report on a failure too, which `problem` describes. */
void setup_print_text(const struct setup *setup, const char *problem);
void setup_print_json(const struct setup *setup, const char *problem);

int setup_run(struct cli *cli);
