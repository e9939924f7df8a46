/* A running service's files, read again. They give a whole new setup, which takes the old one's
 * place only after every check has passed. Fingerprints of the files let `status` tell whether a
 * reload is due. */
#pragma once

#include "deployment/setup.h"

/* Loads `fresh`, without a store, and refuses another chain, core contract or store. Whatever the
 * result, wipe its keys, and end it with setup_close or reload_commit. */
MUST_USE bool reload_read(struct setup *fresh, const struct setup *old, struct error *err);
/* Refuses a change of any of these settings, which are separated by commas. */
MUST_USE bool reload_check_fixed(const struct setup *fresh, const struct setup *old,
                                 const char *names, struct error *err);
/* Refuses a setup that does not fit the chain, unless the old one does no better. Both need their
 * nodes. */
MUST_USE bool reload_check_chain(const struct setup *fresh, const struct setup *old,
                                 struct error *err);
/* Frees all of `setup` but its store, and moves `fresh` there. */
void reload_commit(struct setup *setup, const struct setup *fresh);

/* A line for each file. Comments, layout and secrets do not count. */
char *reload_fingerprints(struct arena *arena, const struct setup *setup);
/* The setup's files that are named in those fingerprints, and differ from them. */
struct text_list reload_changed_files(struct arena *arena, const struct setup *setup,
                                      const char *fingerprints);
