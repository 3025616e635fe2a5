//! Lower triangular matrices, stored square and row by row.
//!
//! An EM step needs a few of these operations for each component, mostly on matrices so small that
//! a library's set-up would cost more than the arithmetic. Large ones go to the library.

use ndarray::{Array2, ArrayView2};

use crate::{dispatch, linalg};

/// Above this many rows the library is quicker.
const LARGE: usize = 96;

fn square(matrix: &[f64], dim: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((dim, dim), matrix).expect("a square matrix")
}

fn flat(matrix: Array2<f64>) -> Vec<f64> {
    matrix.into_flat().into_raw_vec_and_offset().0
}

/// `target += factor * source`, as far as the shorter of the two reaches.
#[inline(always)]
pub fn add_multiple(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// The dot product, as far as the shorter of the two reaches.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<4>(), b[..length].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        (0..4).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest
}

#[inline(always)]
fn row(matrix: &[f64], dim: usize, index: usize) -> &[f64] {
    &matrix[index * dim..][..=index]
}

fn transposed(matrix: &[f64], dim: usize) -> Vec<f64> {
    let mut result = vec![0.0; dim * dim];
    for (i, line) in result.chunks_exact_mut(dim).enumerate() {
        line.iter_mut().enumerate().for_each(|(j, entry)| *entry = matrix[j * dim + i]);
    }
    result
}

/// `L` with `L Lᵀ = matrix`, of which the lower half is read, if that is positive definite.
pub fn cholesky(matrix: &[f64], dim: usize) -> Option<Vec<f64>> {
    if dim > LARGE {
        return linalg::cholesky(square(matrix, dim)).map(flat);
    }
    let mut upper = transposed(matrix, dim);
    dispatch!(_ => for j in 0..dim {
        let (done, rest) = upper.split_at_mut(j * dim);
        let (zeros, line) = rest[..dim].split_at_mut(j);
        for above in done.chunks_exact(dim) {
            add_multiple(line, -above[j], &above[j..]);
        }
        let root = line[0].sqrt();
        line.iter_mut().for_each(|entry| *entry /= root);
        line[0] = root;
        zeros.fill(0.0);
    });
    upper.iter().step_by(dim + 1).all(|root| *root > 0.0).then(|| transposed(&upper, dim))
}

pub fn is_lower(matrix: &[f64], dim: usize) -> bool {
    let mut above = matrix.chunks_exact(dim).enumerate().map(|(i, line)| &line[i + 1..]);
    above.all(|line| line.iter().fold(true, |all, entry| all & (*entry == 0.0)))
}

/// Makes any square matrix lower triangular, by rotations of its rows. Its `gram` stays the same.
pub fn triangulate(matrix: &mut [f64], dim: usize) {
    dispatch!(_ => for j in (0..dim).rev() {
        let (before, rest) = matrix.split_at_mut(j * dim);
        let pivot = &mut rest[..=j];
        for line in before.chunks_exact_mut(dim).filter(|line| line[j] != 0.0) {
            let length = line[j].hypot(pivot[j]);
            let (sine, cosine) = (line[j] / length, pivot[j] / length);
            for (a, b) in pivot.iter_mut().zip(&mut *line) {
                (*a, *b) = (cosine * *a + sine * *b, cosine * *b - sine * *a);
            }
            line[j] = 0.0;
        }
        if pivot[j] < 0.0 {
            pivot.iter_mut().for_each(|entry| *entry = -*entry);
        }
    });
}

/// `a b`.
pub fn product(a: &[f64], b: &[f64], dim: usize) -> Vec<f64> {
    if dim > LARGE {
        return flat(linalg::product(square(a, dim), square(b, dim)));
    }
    let mut result = vec![0.0; dim * dim];
    dispatch!(_ => for (i, line) in result.chunks_exact_mut(dim).enumerate() {
        for j in 0..=i {
            add_multiple(line, a[i * dim + j], row(b, dim, j));
        }
    });
    result
}

/// `matrixᵀ matrix`, both halves of it.
pub fn gram(matrix: &[f64], dim: usize) -> Vec<f64> {
    if dim > LARGE {
        return flat(linalg::product(square(matrix, dim).t(), square(matrix, dim)));
    }
    let mut result = vec![0.0; dim * dim];
    dispatch!(_ => for (i, line) in result.chunks_exact_mut(dim).enumerate() {
        for j in i..dim {
            add_multiple(line, matrix[j * dim + i], row(matrix, dim, j));
        }
    });
    result
}

/// `matrix matrixᵀ`, both halves of it.
pub fn outer_gram(matrix: &[f64], dim: usize) -> Vec<f64> {
    // Mirrored in the other diagonal, the matrix is still lower triangular, and this is its `gram`.
    let mut mirrored = transposed(matrix, dim);
    mirrored.reverse();
    let mut result = gram(&mirrored, dim);
    result.reverse();
    result
}

/// `a b⁻¹`.
pub fn quotient(mut a: Vec<f64>, b: &[f64], dim: usize) -> Vec<f64> {
    if dim > LARGE {
        return product(&a, &inverse(b, dim), dim);
    }
    dispatch!(_ => for (i, line) in a.chunks_exact_mut(dim).enumerate() {
        for j in (0..=i).rev() {
            let entry = line[j] / b[j * dim + j];
            line[j] = entry;
            add_multiple(&mut line[..j], -entry, row(b, dim, j));
        }
    });
    a
}

pub fn inverse(matrix: &[f64], dim: usize) -> Vec<f64> {
    if dim > LARGE {
        return flat(linalg::invert_lower(square(matrix, dim)));
    }
    let mut identity = vec![0.0; dim * dim];
    identity.iter_mut().step_by(dim + 1).for_each(|entry| *entry = 1.0);
    quotient(identity, matrix, dim)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FACTOR: [f64; 9] = [2.0, 0.0, 0.0, 1.0, 4.0, 0.0, -3.0, 2.0, 0.5];

    #[test]
    fn the_factor_is_found_from_the_lower_half() {
        let matrix = [4.0, 99.0, 99.0, 2.0, 17.0, 99.0, -6.0, 5.0, 13.25];
        assert_eq!(cholesky(&matrix, 3).unwrap(), FACTOR);
    }

    #[test]
    fn a_singular_matrix_has_no_factor() {
        assert_eq!(cholesky(&[1.0, 1.0, 1.0, 1.0], 2), None);
    }

    #[test]
    fn rotations_keep_the_gram_matrix() {
        let mut matrix = [0.0, 2.0, 0.0, -3.0, 0.0, 0.0, 0.0, 0.0, -1.0];
        triangulate(&mut matrix, 3);
        assert_eq!(matrix, [3.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn the_inverse_undoes_the_product() {
        let square = product(&FACTOR, &FACTOR, 3);
        assert_eq!(product(&square, &inverse(&FACTOR, 3), 3), FACTOR);
    }
}
