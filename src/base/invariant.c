#include "base/invariant.h"

#include <stdio.h>
#include <stdlib.h>

void invariant_broken(const char *condition, const char *file, int line) {
    fprintf(stderr, "keepwatch: internal error at %s:%d: %s\n", file, line, condition);
    abort();
}
