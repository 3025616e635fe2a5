//! The vector kernels on flat slices.

use fearless_simd::f64x8;

use crate::simd::*;

pub const LANES: usize = 8;

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64; LANES]) -> f64x8<S> {
    f64x8::load_array_ref(simd, values)
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a_whole, a_rest), (b_whole, b_rest)) = (a.as_chunks(), b[..a.len()].as_chunks());
    let mut sum = f64x8::splat(simd, 0.0);
    for (a, b) in a_whole.iter().zip(b_whole) {
        sum = load(simd, a).mul_add(load(simd, b), sum);
    }
    sum.reduce_sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// `sum += factor * values`
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, sum: &mut [f64], factor: f64, values: &[f64]) {
    let (whole, rest) = values[..sum.len()].as_chunks();
    let (sum_whole, sum_rest) = sum.as_chunks_mut();
    for (sum, values) in sum_whole.iter_mut().zip(whole) {
        let old = load(simd, sum);
        load(simd, values).mul_add(factor, old).store_array(sum);
    }
    for (sum, value) in sum_rest.iter_mut().zip(rest) {
        *sum += factor * value;
    }
}

/// `outs[r] = base + Σ factors[r][k] * row k`, for `rows` as long as `base`.
///
/// Each load serves all `R` outputs, and `V` vectors of each stay in registers.
#[inline(always)]
pub fn combine<S: Simd, const R: usize, const V: usize>(
    simd: S,
    outs: &mut [f64],
    base: &[f64],
    factors: [&[f64]; R],
    rows: &[f64],
) {
    let (length, width) = (base.len(), V * LANES);
    if length < width {
        for (out, factors) in outs.chunks_mut(length).zip(factors) {
            out.copy_from_slice(base);
            for (row, &factor) in rows.chunks_exact(length).zip(factors) {
                add_scaled(simd, out, factor, row);
            }
        }
        return;
    }
    let factors = factors.map(|own| &own[..factors[0].len()]);
    // The last stretch overlaps the one before it.
    for first in (0..length.div_ceil(width)).map(|stretch| (stretch * width).min(length - width)) {
        let mut sums = [load_stretch::<S, V>(simd, &base[first..]); R];
        for k in 0..factors[0].len() {
            let row = load_stretch::<S, V>(simd, &rows[k * length + first..]);
            for (sums, factors) in sums.iter_mut().zip(factors) {
                for (sum, values) in sums.iter_mut().zip(row) {
                    *sum = values.mul_add(factors[k], *sum);
                }
            }
        }
        for (r, sums) in sums.iter().enumerate() {
            for (sum, out) in sums.iter().zip(outs[r * length + first..][..width].as_chunks_mut().0)
            {
                sum.store_array(out);
            }
        }
    }
}

#[inline(always)]
fn load_stretch<S: Simd, const V: usize>(simd: S, values: &[f64]) -> [f64x8<S>; V] {
    let mut vectors = [f64x8::splat(simd, 0.0); V];
    for (vector, values) in vectors.iter_mut().zip(values[..V * LANES].as_chunks().0) {
        *vector = load(simd, values);
    }
    vectors
}

/// Makes `vector` a unit vector at right angles to the orthonormal rows of `others`.
#[inline(always)]
pub fn orthonormalise<S: Simd>(simd: S, vector: &mut [f64], others: &[f64]) {
    // The second pass removes what the first has lost to cancellation.
    for _ in 0..2 {
        for other in others.chunks_exact(vector.len()) {
            let along = dot(simd, vector, other);
            add_scaled(simd, vector, -along, other);
        }
    }
    let gain = dot(simd, vector, vector).sqrt().recip();
    for value in vector {
        *value *= gain;
    }
}

/// `out = a - b` and `sums += out`, while asking for what lies `ahead` bytes after `a`.
#[inline(always)]
pub fn subtract_and_sum<S: Simd>(
    simd: S,
    out: &mut [f64],
    sums: &mut [f64],
    (a, b): (&[f64], &[f64]),
    ahead: usize,
) {
    let ((out, out_rest), (sums, sums_rest)) = (out.as_chunks_mut(), sums.as_chunks_mut());
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks(), b.as_chunks());
    for (((out, sum), a), b) in out.iter_mut().zip(sums).zip(a).zip(b) {
        prefetch::<_, 1>(a, ahead);
        let difference = load(simd, a) - load(simd, b);
        difference.store_array(out);
        (load(simd, sum) + difference).store_array(sum);
    }
    for (((out, sum), a), b) in out_rest.iter_mut().zip(sums_rest).zip(a_rest).zip(b_rest) {
        *out = a - b;
        *sum += *out;
    }
}

/// Asks for the `LINES` cache lines that lie `ahead` bytes after `place`.
///
/// What comes next then arrives while this is worked on (`cargo bench --bench shape align`).
#[inline(always)]
pub fn prefetch<T, const LINES: usize>(place: &T, ahead: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..LINES {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = std::ptr::from_ref(place).cast::<i8>().wrapping_add(ahead + 64 * line);
        // SAFETY: x86-64 has SSE, and a prefetch is a hint that faults on no address.
        #[expect(unsafe_code)]
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(address);
        }
    }
    let _ = (place, ahead);
}
