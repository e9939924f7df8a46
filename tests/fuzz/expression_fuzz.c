/* An expression, compiled and evaluated on a log. */
#include "fuzz.h"
#include "profile_world.h"

static void fuzz(struct arena *arena, struct bytes input) {
    exercise_announcement(arena, (const char *)input.data, "{x}");
}
