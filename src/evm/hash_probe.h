/* The EVM program that returns `blockhash(block.number - 1)`. */
#pragma once

#include "base/bytes.h"

struct bytes hash_probe_code(void);
