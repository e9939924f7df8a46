/* The EVM instructions that our own small programs use. All but two exist since Byzantium. */
#pragma once

enum opcode {
    OP_STOP = 0x00,
    OP_ADD = 0x01,
    OP_MUL = 0x02,
    OP_SUB = 0x03,
    OP_DIV = 0x04,
    OP_LT = 0x10,
    OP_GT = 0x11,
    OP_EQ = 0x14,
    OP_ISZERO = 0x15,
    OP_AND = 0x16,
    OP_OR = 0x17,
    OP_XOR = 0x18,
    OP_NOT = 0x19,
    OP_SHL = 0x1B, /* Since Constantinople. */
    OP_KECCAK256 = 0x20,
    OP_ADDRESS = 0x30,
    OP_CALLER = 0x33,
    OP_CALLDATALOAD = 0x35,
    OP_CALLDATASIZE = 0x36,
    OP_CALLDATACOPY = 0x37,
    OP_EXTCODESIZE = 0x3B,
    OP_RETURNDATASIZE = 0x3D,
    OP_RETURNDATACOPY = 0x3E,
    OP_BLOCKHASH = 0x40,
    OP_TIMESTAMP = 0x42,
    OP_NUMBER = 0x43,
    OP_BASEFEE = 0x48, /* Since London. */
    OP_POP = 0x50,
    OP_MLOAD = 0x51,
    OP_MSTORE = 0x52,
    OP_JUMP = 0x56,
    OP_JUMPI = 0x57,
    OP_GAS = 0x5A,
    OP_JUMPDEST = 0x5B,
    OP_PUSH1 = 0x60,
    OP_PUSH2 = 0x61,
    OP_PUSH4 = 0x63,
    OP_PUSH20 = 0x73,
    OP_DUP1 = 0x80,
    OP_DUP2 = 0x81,
    OP_DUP3 = 0x82,
    OP_DUP6 = 0x85,
    OP_DUP7 = 0x86,
    OP_DUP8 = 0x87,
    OP_DUP13 = 0x8C,
    OP_DUP14 = 0x8D,
    OP_SWAP1 = 0x90,
    OP_SWAP2 = 0x91,
    OP_SWAP4 = 0x93,
    OP_SWAP6 = 0x95,
    OP_CALL = 0xF1,
    OP_RETURN = 0xF3,
    OP_DELEGATECALL = 0xF4,
    OP_STATICCALL = 0xFA,
    OP_REVERT = 0xFD,
};

#define PUSH(byte) OP_PUSH1, (byte)
#define PUSH_WIDE(number) OP_PUSH2, (number) >> 8, (number) & 0xFF
#define PUSH_LONG(number)                                                                          \
    OP_PUSH4, (number) >> 24, (number) >> 16 & 0xFF, (number) >> 8 & 0xFF, (number) & 0xFF
#define JUMP(label) PUSH_WIDE(label), OP_JUMP
#define JUMP_IF(label) PUSH_WIDE(label), OP_JUMPI
/* Labels are offsets that are chosen by hand. The compiler warns if two blocks overlap. */
#define LABEL(label) [label] = OP_JUMPDEST
