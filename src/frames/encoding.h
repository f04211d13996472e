// How the unwind tables store numbers and addresses. Each function moves `*at` past what it has read.
#pragma once

#include "base/compiler.h"

// How an address is stored. The low bits give its size, and the high ones what it is relative to.
enum {
    SIZE_BITS = 0x07,
    SIGNED = 0x08,
    BASE_BITS = 0x70,
    FROM_ITSELF = 0x10,
    INDIRECT = 0x80,
    SORTED_OFFSETS = 0x3b,
    OMITTED = 0xff
};

static inline uint64_t read_fixed(const uint8_t **at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)*(*at)++ << 8 * i;
    return value;
}

static inline int64_t extend_sign(uint64_t value, size_t bits) {
    return bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

// LEB128.
static inline int64_t read_number(const uint8_t **at, bool is_signed) {
    uint64_t value = 0;
    size_t bits = 0;
    do {
        value |= (uint64_t)(**at & 0x7f) << bits % 64;
        bits += 7;
    } while (*(*at)++ & 0x80);
    return is_signed ? extend_sign(value, bits) : (int64_t)value;
}

// 0 for LEB128.
static inline size_t address_size(uint8_t encoding) {
    static const uint8_t sizes[SIZE_BITS + 1] = {8, 0, 2, 4, 8};
    return sizes[encoding & SIZE_BITS];
}

static inline uintptr_t read_address(const uint8_t **at, uint8_t encoding) {
    uintptr_t base = (encoding & BASE_BITS) == FROM_ITSELF ? (uintptr_t)*at : 0;
    size_t size = address_size(encoding);
    if (!size)
        return base + (uintptr_t)read_number(at, encoding & SIGNED);
    uint64_t value = read_fixed(at, size);
    return base + (encoding & SIGNED ? (uintptr_t)extend_sign(value, 8 * size) : value);
}
