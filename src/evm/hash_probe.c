#include "evm/hash_probe.h"

#include "evm/opcodes.h"

struct bytes hash_probe_code(void) {
    static const uint8_t CODE[] = {PUSH(1),   OP_NUMBER, OP_SUB,  OP_BLOCKHASH, PUSH(0),
                                   OP_MSTORE, PUSH(32),  PUSH(0), OP_RETURN};
    return BYTES_OF(CODE);
}
