/* Between a job's stored name, such as "drip[0x4554482d41]", and its key as people read and type
 * it, such as ETH-A. No I/O. */
#pragma once

#include "base/text.h"

/* NULL for a job that has no key. Text that a name holds in hex is given as text, if it is plain.
 */
const char *job_key_text(struct arena *arena, const char *name);
/* The action, and then the key if there is one. */
const char *job_label(struct arena *arena, const char *name);

/* Those of the names whose key was typed, with or without the action and brackets around it. Letter
 * case, spaces and quotes count only where they tell two keys apart. If there is none, those
 * whose key is in hex and starts with what was typed. */
struct text_list job_names_meant(struct arena *arena, struct text_list names, const char *typed);
