//! Dense algebra on ndarray types. Only this file names faer, whose generics are slow to compile.

use faer::linalg::solvers::Solve;
use faer::traits::RealField;
use faer::{Accum, MatMut, MatRef, Par, Side};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, CowArray, Ix2};

use crate::{Result, invalid};

/// `f32` or `f64`.
pub trait Real: RealField + ndarray::NdFloat {}
impl Real for f32 {}
impl Real for f64 {}

/// The matrix itself if it is contiguous by rows or by columns, else a copy that is.
fn contiguous<T: Real>(matrix: ArrayView2<'_, T>) -> CowArray<'_, T, Ix2> {
    if matrix.is_standard_layout() || matrix.t().is_standard_layout() {
        matrix.into()
    } else {
        matrix.as_standard_layout().into_owned().into()
    }
}

fn as_faer<'a, T: Real>(matrix: &'a CowArray<'_, T, Ix2>) -> MatRef<'a, T> {
    let (rows, columns) = matrix.dim();
    let values = matrix.as_slice_memory_order().expect("contiguous");
    if matrix.is_standard_layout() {
        MatRef::from_row_major_slice(values, rows, columns)
    } else {
        MatRef::from_column_major_slice(values, rows, columns)
    }
}

fn from_faer<T: Real>(matrix: MatRef<'_, T>) -> Array2<T> {
    Array2::from_shape_fn(matrix.shape(), |index| matrix[index])
}

/// `out += a b`, for `out` in row-major order.
pub fn add_product<T: Real>(mut out: ArrayViewMut2<T>, a: ArrayView2<T>, b: ArrayView2<T>) {
    let (rows, columns) = out.dim();
    let out =
        MatMut::from_row_major_slice_mut(out.as_slice_mut().expect("row-major"), rows, columns);
    let (a, b) = (contiguous(a), contiguous(b));
    faer::linalg::matmul::matmul(out, Accum::Add, as_faer(&a), as_faer(&b), T::one(), Par::Seq);
}

/// `a b`.
pub fn product<T: Real>(a: ArrayView2<T>, b: ArrayView2<T>) -> Array2<T> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    add_product(out.view_mut(), a, b);
    out
}

/// Adds the lower triangle of `rows rowsᵀ` to that of `out`, which is in row-major order.
pub fn add_lower_gram(mut out: ArrayViewMut2<f64>, rows: ArrayView2<f64>) {
    use faer::linalg::matmul::triangular::{BlockStructure::*, matmul};
    let side = out.nrows();
    let out =
        MatMut::from_column_major_slice_mut(out.as_slice_mut().expect("row-major"), side, side);
    let rows = contiguous(rows);
    let (left, right) = (as_faer(&rows), as_faer(&rows).transpose());
    matmul(out, TriangularUpper, Accum::Add, left, Rectangular, right, Rectangular, 1.0, Par::Seq);
}

/// The eigenvalues of a symmetric matrix, largest first, and its eigenvectors as rows.
pub fn symmetric_eigen(matrix: ArrayView2<f64>) -> Result<(Array1<f64>, Array2<f64>)> {
    let eigen = as_faer(&contiguous(matrix)).self_adjoint_eigen(Side::Lower).map_err(|_| {
        invalid!("the data's values are too large or too small to analyse; rescale them")
    })?;
    let values = eigen.S().column_vector().iter().rev().copied().collect();
    Ok((values, from_faer(eigen.U().reverse_cols().transpose())))
}

/// `x` with `a x = b`, or `None` unless the symmetric `a` is positive definite.
pub fn solve_positive(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Option<Array2<f64>> {
    let factor = as_faer(&contiguous(a)).llt(Side::Lower).ok()?;
    Some(from_faer(factor.solve(as_faer(&contiguous(b))).as_ref()))
}

/// `L` with `L Lᵀ = matrix`, of which the lower half is read, if that is positive definite.
pub fn cholesky(matrix: ArrayView2<f64>) -> Option<Array2<f64>> {
    Some(from_faer(as_faer(&contiguous(matrix)).llt(Side::Lower).ok()?.L()))
}

/// The inverse of a lower triangular matrix.
pub fn invert_lower(matrix: ArrayView2<f64>) -> Array2<f64> {
    let (size, mut inverse) = (matrix.nrows(), Array2::zeros(matrix.dim()));
    let out = MatMut::from_row_major_slice_mut(inverse.as_slice_mut().expect("new"), size, size);
    faer::linalg::triangular_inverse::invert_lower_triangular(
        out,
        as_faer(&contiguous(matrix)),
        Par::Seq,
    );
    inverse
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{array, s};

    #[test]
    fn products_accept_every_layout() {
        let a = Array2::from_shape_fn((4, 6), |(i, j)| (i * 7 + j * j) as f64);
        let strided = a.slice(s![..;-1, ..;2]);
        assert_eq!(product(a.t(), strided), a.t().dot(&strided));
    }

    #[test]
    fn eigenvectors_are_rows_with_the_largest_first() {
        let (values, vectors) = symmetric_eigen(array![[1.0, 0.0], [0.0, 3.0]].view()).unwrap();
        assert_eq!(values, array![3.0, 1.0]);
        assert_eq!(vectors.mapv(f64::abs), array![[0.0, 1.0], [1.0, 0.0]]);
    }

    #[test]
    fn only_positive_systems_are_solved() {
        let b = array![[4.0], [18.0]];
        let x = solve_positive(array![[4.0, 0.0], [0.0, 9.0]].view(), b.view()).unwrap();
        assert!((x - array![[1.0], [2.0]]).iter().all(|gap| gap.abs() < 1e-15));
        assert!(solve_positive(array![[1.0, 2.0], [2.0, 1.0]].view(), b.view()).is_none());
    }
}
