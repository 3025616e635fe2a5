//! Powers and logarithms of two on vectors, each good to about 1e-14.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::*;

/// Adding this rounds a number to an integer, which then stands in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const FRACTION_BITS: u32 = 52;

/// `2^x` for `x <= 0`. Results under `2^-900` are 0: subnormal products of them would be slow.
#[inline(always)]
pub fn exp2<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const TAYLOR: [f64; 12] = {
        let mut terms = [1.0; 12];
        let mut power = 1;
        while power < terms.len() {
            terms[power] = terms[power - 1] * LN_2 / power as f64;
            power += 1;
        }
        terms
    };
    let whole = x + ROUNDER;
    let fraction = polynomial(simd, &TAYLOR, x - (whole - ROUNDER));
    let power = S::f64s::from_bits(fraction.to_bits() + (whole.to_bits() << FRACTION_BITS));
    x.simd_gt(-900.0).select(power, S::f64s::splat(simd, 0.0))
}

/// The logarithm to base 2 of positive, normal numbers.
#[inline(always)]
pub fn log2<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    // ln m = 2 (s + s³/3 + s⁵/5 + ..) for s = (m - 1) / (m + 1).
    const SERIES: [f64; 9] = {
        let mut terms = [0.0; 9];
        let mut index = 0;
        while index < terms.len() {
            terms[index] = 2.0 / LN_2 / (2 * index + 1) as f64;
            index += 1;
        }
        terms
    };
    // x = 2^exponent m, with m between √½ and √2.
    let one = 1f64.to_bits();
    let biased = (x.to_bits() + (one - FRAC_1_SQRT_2.to_bits())) >> FRACTION_BITS;
    let m = S::f64s::from_bits(x.to_bits() + one - (biased << FRACTION_BITS));
    let exponent = S::f64s::from_bits(biased + ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let s = (m - 1.0) / (m + 1.0);
    polynomial(simd, &SERIES, s * s).mul_add(s, exponent)
}

/// The polynomial with these coefficients, lowest power first.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(
    simd: S,
    coefficients: &[f64; N],
    x: S::f64s,
) -> S::f64s {
    let mut sum = S::f64s::splat(simd, coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dispatch;
    use proptest::prelude::*;

    #[inline(always)]
    fn both<S: Simd>(simd: S, x: f64) -> (f64, f64) {
        let splat = |x| S::f64s::splat(simd, x);
        (exp2(simd, splat(-x.abs()))[0], log2(simd, splat(x.exp2()))[0])
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn they_agree_with_the_standard_library(x in -899.0..899.0f64) {
            at_every_level(|| {
                let (power, logarithm) = dispatch!(simd => both(simd, x));
                assert!((power / (-x.abs()).exp2() - 1.0).abs() < 2e-14);
                assert!((logarithm - x).abs() < 1e-14 * x.abs().max(1.0));
            });
        }
    }

    #[test]
    fn the_ends_are_exact() {
        at_every_level(|| {
            assert_eq!(dispatch!(simd => both(simd, 0.0)), (1.0, 0.0));
            assert_eq!(dispatch!(simd => both(simd, -1e300)).0, 0.0);
        });
    }
}
