//! A pinhole camera's intrinsics.

use super::prelude::*;
use crate::{Result, ensure};

/// Poses that are further apart than this, in radians, are different solutions.
pub(super) const DISTINCT_ANGLE: f64 = 0.15;

#[derive(Clone, Copy)]
pub struct Camera {
    pub(super) matrix: Matrix<f64>,
    pub(super) inverse: Matrix<f64>,
}

impl Camera {
    /// `name` is the argument's, for the error.
    pub fn new(matrix: [[f64; 3]; 3], name: &str) -> Result<Self> {
        let scaled = scaled(entries(matrix), matrix[2][2].recip());
        let is_triangular = [scaled[3], scaled[6], scaled[7]] == [0.0; 3];
        ensure!(
            scaled.iter().all(|entry| entry.is_finite())
                && is_triangular
                && scaled[0] * scaled[4] != 0.0,
            "{name} is {matrix:?}; give the intrinsics as [[fx, s, cx], [0, fy, cy], [0, 0, 1]]"
        );
        Ok(Self::of(rows(scaled)))
    }

    fn of(matrix: Matrix<f64>) -> Self {
        let inverse =
            scaled(entries(transposed(cofactors(matrix))), (matrix[0][0] * matrix[1][1]).recip());
        Self { matrix, inverse: rows(inverse) }
    }

    /// The camera whose pixels, in the columns from `start`, are mapped by `frame`.
    pub(super) fn in_frame(&self, frame: &Frame, start: usize) -> Self {
        Self::of(product(frame.matrix(start), self.matrix))
    }

    /// The point at depth 1 that is seen at a pixel.
    #[inline(always)]
    pub(super) fn ray<V: Lanes>(&self, [x, y]: [V; 2]) -> [V; 3] {
        let [first, second] = array![i in 0..2 => constants(x, self.inverse[i])];
        homogeneous([dot_plus(&[x, y], &first, first[2]), y.mul_add(second[1], second[2])])
    }

    /// The pixel of a point, times its depth.
    #[inline(always)]
    pub(super) fn project<V: Lanes>(&self, point: [V; 3]) -> [V; 2] {
        let [first, second] = array![i in 0..2 => constants(point[0], self.matrix[i])];
        [dot(first, point), dot([second[1], second[2]], [point[1], point[2]])]
    }
}
