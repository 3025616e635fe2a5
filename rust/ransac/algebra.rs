//! Small linear algebra without branches, so that every lane solves a problem of its own.

use super::lanes::{Lanes, array};
use super::roots::cubic_roots;

/// Directions at an angle under this are aligned, and points closer than this share of the data's
/// spread are repeated. It lies above the rounding of coordinates that were once single precision.
pub const DEGENERATE: f64 = 1e-6;

/// A 3×3 matrix, by rows.
pub type Matrix<V> = [[V; 3]; 3];

#[inline(always)]
pub fn dot<V: Lanes, const D: usize>(a: [V; D], b: [V; D]) -> V {
    dot_plus(&a[1..], &b[1..], a[0] * b[0])
}

/// `a · b + term`, over the shorter of the two.
#[inline(always)]
pub fn dot_plus<V: Lanes>(a: &[V], b: &[V], mut term: V) -> V {
    for i in 0..a.len().min(b.len()) {
        term = a[i].mul_add(b[i], term);
    }
    term
}

#[inline(always)]
pub fn norm_squared<V: Lanes, const D: usize>(a: [V; D]) -> V {
    dot(a, a)
}

#[inline(always)]
pub fn minus<V: Lanes, const D: usize>(a: [V; D], b: [V; D]) -> [V; D] {
    array![i in 0..D => a[i] - b[i]]
}

#[inline(always)]
pub fn scaled<V: Lanes, const D: usize>(a: [V; D], factor: V) -> [V; D] {
    array![i in 0..D => a[i] * factor]
}

/// `a + factor * b`
#[inline(always)]
pub fn plus_scaled<V: Lanes, const D: usize>(a: [V; D], factor: V, b: [V; D]) -> [V; D] {
    array![i in 0..D => factor.mul_add(b[i], a[i])]
}

#[inline(always)]
pub fn unit<V: Lanes, const D: usize>(a: [V; D]) -> [V; D] {
    scaled(a, norm_squared(a).sqrt().recip())
}

#[inline(always)]
pub fn choose<V: Lanes, const D: usize>(mask: V::Mask, yes: [V; D], no: [V; D]) -> [V; D] {
    array![i in 0..D => V::select(mask, yes[i], no[i])]
}

/// The longest of three vectors.
#[inline(always)]
pub fn longest<V: Lanes>([a, b, c]: Matrix<V>) -> [V; 3] {
    let longer = choose(norm_squared(a).below(norm_squared(b)), b, a);
    choose(norm_squared(longer).below(norm_squared(c)), c, longer)
}

/// The signed area of the parallelogram on `a` and `b`.
#[inline(always)]
pub fn area<V: Lanes>(a: [V; 2], b: [V; 2]) -> V {
    a[0] * b[1] - a[1] * b[0]
}

#[inline(always)]
pub fn cross<V: Lanes>(a: [V; 3], b: [V; 3]) -> [V; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline(always)]
pub fn homogeneous<V: Lanes>([x, y]: [V; 2]) -> [V; 3] {
    [x, y, x.constant(1.0)]
}

/// Whether two sides, whose parallelogram has the squared area given, make a proper triangle.
#[inline(always)]
pub fn spans<V: Lanes, const D: usize>(a: [V; D], b: [V; D], area_squared: V) -> V::Mask {
    ((norm_squared(a) + norm_squared(b)) * (DEGENERATE * DEGENERATE)).below(area_squared)
}

/// Unit vectors along the first side of a triangle, across it and normal to it, and whether the
/// triangle is proper.
#[inline(always)]
pub fn triangle_axes<V: Lanes>([a, b, c]: Matrix<V>) -> (Matrix<V>, V::Mask) {
    let (side, other) = (minus(b, a), minus(c, a));
    let normal = cross(side, other);
    let (along, up) = (unit(side), unit(normal));
    ([along, cross(up, along), up], spans(side, other, norm_squared(normal)))
}

#[inline(always)]
pub fn rows<V: Lanes>(entries: [V; 9]) -> Matrix<V> {
    array![i in 0..3 => array![j in 0..3 => entries[3 * i + j]]]
}

#[inline(always)]
pub fn entries<V: Lanes>(matrix: Matrix<V>) -> [V; 9] {
    array![k in 0..9 => matrix[k / 3][k % 3]]
}

#[inline(always)]
pub fn transposed<V: Lanes>(matrix: Matrix<V>) -> Matrix<V> {
    array![i in 0..3 => array![j in 0..3 => matrix[j][i]]]
}

#[inline(always)]
pub fn apply<V: Lanes>(matrix: Matrix<V>, vector: [V; 3]) -> [V; 3] {
    array![i in 0..3 => dot(matrix[i], vector)]
}

/// The matrix applied to `(x, y, 1)`.
#[inline(always)]
pub fn apply_to_point<V: Lanes>(matrix: Matrix<V>, point: [V; 2]) -> [V; 3] {
    array![i in 0..3 => dot_plus(&point, &matrix[i], matrix[i][2])]
}

#[inline(always)]
pub fn product<V: Lanes>(a: Matrix<V>, b: Matrix<V>) -> Matrix<V> {
    let columns = transposed(b);
    array![i in 0..3 => apply(columns, a[i])]
}

#[inline(always)]
pub fn cofactors<V: Lanes>([a, b, c]: Matrix<V>) -> Matrix<V> {
    [cross(b, c), cross(c, a), cross(a, b)]
}

/// The matrix of the cross product with `vector`.
#[inline(always)]
pub fn skew<V: Lanes>([x, y, z]: [V; 3]) -> Matrix<V> {
    let zero = x.constant(0.0);
    [[zero, -z, y], [z, zero, -x], [-y, x, zero]]
}

/// Gauss-Jordan elimination of a matrix with rows of `width`: `[A | B]` leaves `A⁻¹ B` in the
/// place of `B`. Returns the size of the smallest pivot.
#[inline(always)]
pub fn eliminate<V: Lanes>(matrix: &mut [V], width: usize) -> V {
    let height = matrix.len() / width;
    let mut smallest = matrix[0].constant(f64::INFINITY);
    for k in 0..height {
        let (above, rest) = matrix.split_at_mut(k * width);
        let (pivot, beneath) = rest.split_at_mut(width);
        for row in beneath.chunks_exact_mut(width) {
            let swap = pivot[k].abs().below(row[k].abs());
            for j in k..width {
                (pivot[j], row[j]) =
                    (V::select(swap, row[j], pivot[j]), V::select(swap, pivot[j], row[j]));
            }
        }
        smallest = smallest.min(pivot[k].abs());
        let inverse = pivot[k].recip();
        for j in k + 1..width {
            pivot[j] = pivot[j] * inverse;
        }
        for others in [above, beneath] {
            for row in others.chunks_exact_mut(width) {
                let factor = -row[k];
                for j in k + 1..width {
                    row[j] = factor.mul_add(pivot[j], row[j]);
                }
            }
        }
    }
    smallest
}

/// An orthonormal basis of the `K = C - R` directions orthogonal to the rows, by Householder
/// reflections, which need no pivoting. The mask says whether the rows are independent.
#[inline(always)]
pub fn null_space<V: Lanes, const R: usize, const C: usize, const K: usize>(
    mut rows: [[V; C]; R],
) -> ([[V; C]; K], V::Mask) {
    let zero = rows[0][0].constant(0.0);
    let mut smallest = zero.constant(f64::INFINITY);
    let mut weights = [zero; R];
    for k in 0..R {
        for j in 0..k {
            rows[k][j] = zero;
        }
        let length = norm_squared(rows[k]).sqrt();
        smallest = smallest.min(length);
        let signed = length.copysign(rows[k][k]);
        rows[k][k] = rows[k][k] + signed;
        weights[k] = -(signed * rows[k][k]).recip();
        for i in k + 1..R {
            rows[i] = plus_scaled(rows[i], dot(rows[k], rows[i]) * weights[k], rows[k]);
        }
    }
    let mut basis = [[zero; C]; K];
    for i in 0..K {
        basis[i][R + i] = zero.constant(1.0);
    }
    for k in (0..R).rev() {
        for i in 0..K {
            basis[i] = plus_scaled(basis[i], dot(rows[k], basis[i]) * weights[k], rows[k]);
        }
    }
    // The entries are products of two coordinates, so close points shrink them twice over.
    (basis, smallest.above(1e-3 * DEGENERATE))
}

/// The singular matrices among the combinations of `a` and `b`, and a combination that is not.
/// The first always exists; the other two are NaN where they are complex.
#[inline(always)]
pub fn singular_combinations<V: Lanes>(a: [V; 9], b: [V; 9]) -> ([[V; 9]; 3], [V; 9]) {
    let (of_a, of_b) = (entries(cofactors(rows(a))), entries(cofactors(rows(b))));
    let cubic =
        [dot(of_a, a) * (1.0 / 3.0), dot(of_a, b), dot(of_b, a), dot(of_b, b) * (1.0 / 3.0)];
    // det(a + t b) is the cubic. Its larger end leads, so that no root is at infinity.
    let swap = cubic[3].abs().below(cubic[0].abs());
    let cubic = choose(swap, array![i in 0..4 => cubic[3 - i]], cubic);
    let (a, b) = (choose(swap, b, a), choose(swap, a, b));
    let roots = cubic_roots(cubic);
    (array![i in 0..3 => plus_scaled(a, roots[i], b)], b)
}

/// The unit vector `fraction` of the way between two axes, whose signs mean nothing.
pub fn turned_towards<const D: usize>(from: [f64; D], to: [f64; D], fraction: f64) -> [f64; D] {
    unit(plus_scaled(scaled(from, 1.0 - fraction), fraction.copysign(dot(from, to)), to))
}

/// The axis with the sign that makes its largest entry positive.
pub fn upright<const D: usize>(axis: [f64; D]) -> [f64; D] {
    let largest = axis.into_iter().fold(0.0, |a: f64, b| if b.abs() > a.abs() { b } else { a });
    scaled(axis, largest.signum())
}

/// The rotation followed by a turn about `axis`, whose length is the angle.
pub fn rotated(rotation: Matrix<f64>, axis: [f64; 3]) -> Matrix<f64> {
    product(nalgebra::Rotation3::new(axis.into()).into_inner().transpose().into(), rotation)
}

/// Plain numbers, the same in every lane.
#[inline(always)]
pub fn constants<V: Lanes, const D: usize>(like: V, values: [f64; D]) -> [V; D] {
    array![i in 0..D => like.constant(values[i])]
}

/// The eigenvalues of `[[p, s], [s, q]]`, larger first, and the larger one's unit eigenvector.
#[inline(always)]
pub fn eigen_2x2<V: Lanes>(p: V, q: V, s: V) -> ([V; 2], [V; 2]) {
    let (mean, half) = ((p + q) * 0.5, (p - q) * 0.5);
    let gap = norm_squared([half, s]).sqrt() + 1e-100;
    ([mean + gap, mean - gap], unit(choose(half.above(0.0), [gap + half, s], [s, gap - half])))
}
