#include "expr/tick.h"

#include <stdlib.h>

enum { PRICE_BITS = 96, FACTOR_BITS = 128, FACTOR_LIMBS = 2 };

/* 2^128 / sqrt(1.0001)^(2^i) as pools round it, low limb first. */
static const mp_limb_t FACTORS[][FACTOR_LIMBS] = {
    {0xaa2d162d1a594001, 0xfffcb933bd6fad37}, {0x59a46990580e213a, 0xfff97272373d4132},
    {0xef12357cf3c7fdcc, 0xfff2e50f5f656932}, {0x1c3624eaa0941cd0, 0xffe5caca7e10e4e6},
    {0xc9db58835c926644, 0xffcb9843d60f6159}, {0x472e6896dfb254c0, 0xff973b41fa98c081},
    {0x43ec78b326b52861, 0xff2ea16466c96a38}, {0x11c461f1969c3053, 0xfe5dee046a99a2a8},
    {0xdcffc83b479aa3a4, 0xfcbe86c7900a88ae}, {0x6f2b074cf7815e54, 0xf987a7253ac41317},
    {0x940c7a398e4b70f3, 0xf3392b0822b70005}, {0x43b29c7fa6e889d9, 0xe7159475a2c29b74},
    {0x845ad8f792aa5825, 0xd097f3bdfd2022b8}, {0x8a65dc1f90e061e5, 0xa9f746462d870fdf},
    {0x90bb3df62baf32f7, 0x70d869a156d2a1b8}, {0x81231505542fcfa6, 0x31be135f97d08fd9},
    {0xc677de54f3e99bc9, 0x09aa508b5b7a84e1}, {0x6699c329225ee604, 0x005d6af8dedb8119},
    {0x1ea926041bedfe98, 0x00002216e584f5fa}, {0x91f7dc42444e8fa2, 0x00000000048a1703},
};

/* sqrt(1.0001^tick) * 2^96, exactly as a pool computes it. */
static void sqrt_price(mpz_ptr out, int64_t tick) {
    mpz_t view;
    mpz_set_ui(out, 0);
    mpz_setbit(out, FACTOR_BITS);
    for (size_t i = 0; i < COUNT_OF(FACTORS); i++) {
        if (!(labs(tick) >> i & 1)) continue;
        mpz_mul(out, out, mpz_roinit_n(view, FACTORS[i], FACTOR_LIMBS));
        mpz_fdiv_q_2exp(out, out, FACTOR_BITS);
    }
    static const mp_limb_t WORD_MAX[] = {GMP_NUMB_MAX, GMP_NUMB_MAX, GMP_NUMB_MAX, GMP_NUMB_MAX};
    if (tick > 0) mpz_fdiv_q(out, mpz_roinit_n(view, WORD_MAX, COUNT_OF(WORD_MAX)), out);
    mpz_cdiv_q_2exp(out, out, FACTOR_BITS - PRICE_BITS);
}

struct number tick_price(struct arena *arena, int64_t tick, unsigned scale, bool of_currency0) {
    mpz_t root, price;
    mpz_init2(root, 4UL * FACTOR_BITS);
    mpz_init2(price, 4UL * FACTOR_BITS);
    sqrt_price(root, tick);
    mpz_ui_pow_ui(price, 10, scale);
    for (int step = 0; step < 2; step++) { /* Each step rounds down, as it does on chain. */
        if (of_currency0) {
            mpz_mul(price, price, root);
            mpz_fdiv_q_2exp(price, price, PRICE_BITS);
        } else {
            mpz_mul_2exp(price, price, PRICE_BITS);
            mpz_tdiv_q(price, price, root);
        }
    }
    struct number result = number_of_mpz(arena, price);
    mpz_clears(root, price, NULL);
    return result;
}
