//! The essential matrices `x X + y Y + z Z + W` in a space of four matrices (Nistér, 2004).
//!
//! Ten cubic constraints on `(x, y, z)` reduce to `B(z) (x, y, 1)ᵀ = 0`, where `det B` has degree 10.

use super::prelude::*;
use crate::ransac::roots::roots_within_one;

/// The powers of `(x, y, z)` in the terms of a polynomial of degree 1, 2 and 3.
const LINEAR: [[u8; 3]; 4] = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]];
#[rustfmt::skip]
const QUADRATIC: [[u8; 3]; 10] = [
    [2, 0, 0], [1, 1, 0], [1, 0, 1], [1, 0, 0], [0, 2, 0], [0, 1, 1], [0, 1, 0], [0, 0, 2], [0, 0, 1], [0, 0, 0],
];
/// The first ten are eliminated. Those from the fifth on come in pairs that differ by a factor `z`.
#[rustfmt::skip]
const CUBIC: [[u8; 3]; 20] = [
    [3, 0, 0], [0, 3, 0], [2, 1, 0], [1, 2, 0], [2, 0, 1], [2, 0, 0], [0, 2, 1], [0, 2, 0], [1, 1, 1], [1, 1, 0],
    [1, 0, 0], [1, 0, 1], [1, 0, 2], [0, 1, 0], [0, 1, 1], [0, 1, 2], [0, 0, 0], [0, 0, 1], [0, 0, 2], [0, 0, 3],
];
const TO_QUADRATIC: [[usize; 4]; 4] = places(LINEAR, QUADRATIC);
const TO_CUBIC: [[usize; 4]; 10] = places(QUADRATIC, CUBIC);

/// Where the product of each term with each linear term lies among the terms `to`.
const fn places<const A: usize, const B: usize>(
    from: [[u8; 3]; A],
    to: [[u8; 3]; B],
) -> [[usize; 4]; A] {
    let (mut places, mut k) = ([[0; 4]; A], 0);
    while k < A * 4 * B {
        let (i, j, place) = (k / (4 * B), k / B % 4, k % B);
        let (a, b, c) = (from[i], LINEAR[j], to[place]);
        if a[0] + b[0] == c[0] && a[1] + b[1] == c[1] && a[2] + b[2] == c[2] {
            places[i][j] = place;
        }
        k += 1;
    }
    places
}

/// `sum += polynomial * linear`
#[inline(always)]
fn add_product<V: Lanes, const A: usize, const B: usize>(
    sum: &mut [V; B],
    polynomial: &[V; A],
    linear: [V; 4],
    places: [[usize; 4]; A],
) {
    for i in 0..A {
        for j in 0..4 {
            sum[places[i][j]] = polynomial[i].mul_add(linear[j], sum[places[i][j]]);
        }
    }
}

/// `sum += a * b` for polynomials in `z`.
#[inline(always)]
fn convolve<V: Lanes>(sum: &mut [V], a: &[V], b: &[V]) {
    for i in 0..a.len() {
        for j in 0..b.len() {
            sum[i + j] = a[i].mul_add(b[j], sum[i + j]);
        }
    }
}

/// `det E = 0` and `(E Eᵀ - trace(E Eᵀ) / 2) E = 0`, for entries that are linear polynomials.
#[inline(always)]
fn constraints<V: Lanes>(e: &[[[V; 4]; 3]; 3]) -> [[V; 20]; 10] {
    let zero = e[0][0][0].constant(0.0);
    let mut square = [[[zero; 10]; 3]; 3];
    for (i, j) in [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)] {
        let mut sum = [zero; 10];
        for k in 0..3 {
            add_product(&mut sum, &e[i][k], e[j][k], TO_QUADRATIC);
        }
        (square[i][j], square[j][i]) = (sum, sum);
    }
    let half_trace =
        array![t in 0..10 => (square[0][0][t] + square[1][1][t] + square[2][2][t]) * 0.5];
    let mut equations = [[zero; 20]; 10];
    for i in 0..3 {
        square[i][i] = minus(square[i][i], half_trace);
        for j in 0..3 {
            let mut sum = [zero; 20];
            for k in 0..3 {
                add_product(&mut sum, &square[i][k], e[k][j], TO_CUBIC);
            }
            equations[3 * i + j] = sum;
        }
        let (j, k, mut minor) = ((i + 1) % 3, (i + 2) % 3, [zero; 10]);
        add_product(&mut minor, &e[1][j], e[2][k], TO_QUADRATIC);
        add_product(&mut minor, &e[1][k], scaled(e[2][j], zero.constant(-1.0)), TO_QUADRATIC);
        add_product(&mut equations[9], &minor, e[0][i], TO_CUBIC);
    }
    equations
}

pub struct FivePoint<V> {
    basis: [[V; 9]; 4],
    /// `B(z)`. Its first two columns are cubic and the third is quartic.
    matrix: [[[V; 5]; 3]; 3],
    determinant: [V; 11],
}

impl<V: Lanes> FivePoint<V> {
    #[inline(always)]
    pub fn new(mut basis: [[V; 9]; 4]) -> Self {
        // An answer with no part of W is out of reach. A reflection in an arbitrary direction keeps
        // special motions, such as a pure sideways shift, from being such answers.
        let zero = basis[0][0].constant(0.0);
        let mirror = constants(zero, unit([0.37, -0.59, 0.47, 0.83]));
        let along = array![k in 0..9 => dot(mirror, array![i in 0..4 => basis[i][k]]) * -2.0];
        basis = array![i in 0..4 => plus_scaled(basis[i], mirror[i], along)];

        let mut equations = constraints(
            &array![i in 0..3 => array![j in 0..3 => array![t in 0..4 => basis[t][3 * i + j]]]],
        );
        eliminate(equations.as_flattened_mut(), 20);
        let mut matrix = [[[zero; 5]; 3]; 3];
        for i in 0..3 {
            for (j, (start, terms)) in [(10, 3), (13, 3), (16, 4)].into_iter().enumerate() {
                for t in 0..terms {
                    matrix[i][j][t] = matrix[i][j][t] + equations[4 + 2 * i][start + t];
                    matrix[i][j][t + 1] = -equations[5 + 2 * i][start + t];
                }
            }
        }
        let mut determinant = [zero; 11];
        for i in 0..3 {
            let (next, last, mut minor) = (&matrix[(i + 1) % 3], &matrix[(i + 2) % 3], [zero; 7]);
            convolve(&mut minor, &next[0][..4], &last[1][..4]);
            convolve(&mut minor, &scaled(next[1], zero.constant(-1.0))[..4], &last[0][..4]);
            convolve(&mut determinant, &minor, &matrix[i][2]);
        }
        Self { basis, matrix, determinant }
    }

    /// The values of `z` within 1, or if `outer` those of `1 / z`, as [`roots_within_one`] gives them.
    #[inline(always)]
    pub fn roots(&self, outer: bool) -> ([V; 11], usize) {
        roots_within_one(array![i in 0..11 => self.determinant[if outer { 10 - i } else { i }]])
    }

    /// The essential matrix of unit norm at one of the roots.
    #[inline(always)]
    pub fn matrix(&self, root: V, outer: bool) -> [V; 9] {
        let (z, w) = if outer { (root.constant(1.0), root) } else { (root, root.constant(1.0)) };
        let cubic = [w * w * w, w * w * z, w * z * z, z * z * z];
        let quartic = [cubic[0] * w, cubic[1] * w, cubic[2] * w, cubic[3] * w, cubic[3] * z];
        let zero = root.constant(0.0);
        let at_root = array![i in 0..3 => {
            let [x, y, one] = &self.matrix[i];
            [dot_plus(&cubic, x, zero), dot_plus(&cubic, y, zero), dot(quartic, *one)]
        }];
        let [x, y, scale] = longest(cofactors(at_root));
        unit(
            array![k in 0..9 => dot([x, y, scale * z, scale * w], array![t in 0..4 => self.basis[t][k]])],
        )
    }
}
