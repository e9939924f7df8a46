/* The relay's results, readable or as JSON lines. */
#pragma once

#include "relay/relay.h"

/* The range's `post` lines. With `previews`, each has its destinations' exact texts. */
void relay_output_range(struct buffer *out, bool json, const struct post_batch *batch,
                        struct outbox *previews);
void relay_output_rewound(struct buffer *out, bool json, const struct rewound *rewound);
void relay_output_delivery(struct buffer *out, bool json, const struct delivery *delivery);
