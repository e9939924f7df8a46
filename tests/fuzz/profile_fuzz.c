/* A whole profile, loaded and evaluated. */
#include "fuzz.h"
#include "profile_world.h"

static void fuzz(struct arena *arena, struct bytes input) {
    exercise_profile(arena, (const char *)input.data);
}
