/* Prints X's length for each JSON string on stdin, one a line. */
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "outbox/destinations/destination.h"

int main(void) {
    struct arena arena = {0};
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0; arena_reset(&arena)) {
        const char *text = cJSON_GetStringValue(json_parse(&arena, line, (size_t)size));
        INVARIANT(text);
        printf("%zu\n", x_kind.wording.length(&arena, text));
    }
    free(line);
    arena_free(&arena);
    return 0;
}
