//! The least-squares similarity between two point sets, for RANSAC, Procrustes and the fitters.

use nalgebra::{Matrix3, SMatrix, SVector};

/// The map `p -> scale * rotation * p + translation` in `D` = 2 or 3 dimensions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Similarity<const D: usize> {
    pub scale: f64,
    /// Orthogonal; its determinant is -1 only where mirrors were allowed.
    pub rotation: SMatrix<f64, D, D>,
    pub translation: SVector<f64, D>,
}

/// All that the fit needs of weighted pairs `(p, q)` of source and target points.
#[derive(Clone, Copy, Debug)]
pub struct Moments<const D: usize> {
    pub source_mean: SVector<f64, D>,
    pub target_mean: SVector<f64, D>,
    /// `Σ w (q - q̄)(p - p̄)ᵀ`
    pub cross: SMatrix<f64, D, D>,
    /// `Σ w |p - p̄|²`
    pub source_spread: f64,
}

impl<const D: usize> Similarity<D> {
    /// Minimises `Σ w |s R p + t - q|²` in closed form (Umeyama, 1991).
    pub fn from_moments(moments: &Moments<D>, scale: bool, reflection: bool) -> Self {
        let rotation = nearest_rotation(&moments.cross, reflection);
        let scale = if scale { rotation.dot(&moments.cross) / moments.source_spread } else { 1.0 };
        Self {
            scale,
            rotation,
            translation: moments.target_mean - scale * rotation * moments.source_mean,
        }
    }
}

/// The rotation `R` that maximises `trace(Rᵀ cross)`; with `reflection`, a mirror if that is better.
pub fn nearest_rotation<const D: usize>(
    cross: &SMatrix<f64, D, D>,
    reflection: bool,
) -> SMatrix<f64, D, D> {
    if D == 2 {
        let [a, b, c, d] = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|index| cross[index]);
        let side = if reflection && a * d < b * c { -1.0 } else { 1.0 };
        let (cosine, sine) = (side * a + d, side * c - b);
        let length = cosine.hypot(sine);
        let (cosine, sine) =
            if length > 0.0 { (cosine / length, sine / length) } else { (1.0, 0.0) };
        return SMatrix::from_column_slice(&[side * cosine, side * sine, -sine, cosine]);
    }
    let svd = Matrix3::from_column_slice(cross.as_slice()).svd(true, true);
    let (mut u, v_t) = (svd.u.expect("asked for"), svd.v_t.expect("asked for"));
    if !reflection && (u * v_t).determinant() < 0.0 {
        u.column_mut(2).neg_mut();
    }
    SMatrix::from_column_slice((u * v_t).as_slice())
}
