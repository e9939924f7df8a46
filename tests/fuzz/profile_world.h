/* A profile's surroundings, without files or a node. */
#pragma once

#include "base/arena.h"

/* Loads the profile and, if that works, evaluates its reads, actions and announcements. True
 * if that gave a post. */
bool exercise_profile(struct arena *arena, const char *yaml);
/* The same for a small profile whose announcement has this expression and this template. */
void exercise_announcement(struct arena *arena, const char *expression, const char *template);
