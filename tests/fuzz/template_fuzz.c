/* A template, compiled and rendered on a log. */
#include "fuzz.h"
#include "profile_world.h"

static void fuzz(struct arena *arena, struct bytes input) {
    exercise_announcement(arena, "1", (const char *)input.data);
}
