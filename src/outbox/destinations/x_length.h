/* X's weighted length. */
#pragma once

#include "base/arena.h"

/* Never below X's count. It is higher for emoji sequences, and for words that may or may not be
 * links, since only X's list of top-level domains could tell. */
size_t x_length(struct arena *arena, const char *text);
