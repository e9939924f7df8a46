/* The relay's results, readable or as JSON lines. */
#pragma once

#include "relay/relay.h"

/* The range's `post` lines. With `previews`, each has its destinations' exact texts. */
void relay_report_range(struct buffer *out, bool json, const struct range *range,
                        struct outbox *previews);
void relay_report_rewound(struct buffer *out, bool json, const struct rewound *rewound);
void relay_report_delivery(struct buffer *out, bool json, const struct delivery *delivery);
