//! The least-squares similarity between two point sets, for RANSAC, Procrustes and the fitters.

use nalgebra::{ArrayStorage, Matrix3, SMatrix, SVector, Vector3};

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

/// The moments, and with them all that the error of a fit needs.
#[derive(Clone, Copy, Debug)]
pub struct Comparison<const D: usize> {
    pub moments: Moments<D>,
    /// `Σ w |q - q̄|²`
    pub target_spread: f64,
}

/// The weighted pairs `(w, p, q)` that count: a NaN marks a missing point.
#[inline(always)]
pub fn pairs<'a, const D: usize>(
    source: &'a [[f64; D]],
    target: &'a [[f64; D]],
    weights: Option<&'a [f64]>,
) -> impl Iterator<Item = (f64, SVector<f64, D>, SVector<f64, D>)> + Clone + 'a {
    source.iter().zip(target).enumerate().filter_map(move |(index, (&p, &q))| {
        let weight = weights.map_or(1.0, |weights| weights[index]);
        let missing = (0..D).fold(false, |any, axis| any | p[axis].is_nan() | q[axis].is_nan());
        (weight > 0.0 && !missing).then(|| (weight, p.into(), q.into()))
    })
}

impl<const D: usize> Moments<D> {
    /// `s R` of the best pose. In 2-D, with a scale and no mirror, it needs no square root.
    #[inline(always)]
    pub fn best_linear(&self, scale: bool, reflection: bool) -> SMatrix<f64, D, D> {
        if D == 2 && scale && !reflection {
            let (cross, gain) = (&self.cross, self.source_spread.recip());
            let (cosine, sine) = ((cross[0] + cross[3]) * gain, (cross[1] - cross[2]) * gain);
            return SMatrix::from_column_slice(&[cosine, sine, -sine, cosine]);
        }
        let pose = Similarity::from_moments(self, scale, reflection);
        pose.scale * pose.rotation
    }
}

impl<const D: usize> Comparison<D> {
    /// `None` unless both sides have a size, and one whose square is a number.
    pub fn of(source: &[[f64; D]], target: &[[f64; D]], weights: Option<&[f64]>) -> Option<Self> {
        let pairs = pairs(source, target, weights);
        // Sums about the first pair stay small far from the origin, and zero for equal points.
        let (_, p0, q0) = pairs.clone().next()?;
        let (mut total, mut p_sum, mut q_sum) = (0.0, SVector::zeros(), SVector::zeros());
        for (w, p, q) in pairs.clone() {
            total += w;
            p_sum += w * (p - p0);
            q_sum += w * (q - q0);
        }
        let (source_mean, target_mean) = (p0 + p_sum / total, q0 + q_sum / total);
        let (mut cross, mut source_spread, mut target_spread) = (SMatrix::zeros(), 0.0, 0.0);
        for (w, p, q) in pairs {
            let (p, q) = (p - source_mean, q - target_mean);
            cross += SMatrix::<f64, D, D>::from_fn(|row, column| w * q[row] * p[column]);
            source_spread += w * p.dot(&p);
            target_spread += w * q.dot(&q);
        }
        let moments = Moments { source_mean, target_mean, cross, source_spread };
        (is_spread(source_spread) && is_spread(target_spread))
            .then_some(Self { moments, target_spread })
    }

    /// The cosine of the Procrustes distance between the two shapes, after that rotation.
    pub fn cosine(&self, rotation: &SMatrix<f64, D, D>) -> f64 {
        let sizes = self.moments.source_spread.sqrt() * self.target_spread.sqrt();
        rotation.dot(&self.moments.cross) / sizes
    }

    /// `Σ w |pose(p) - q|²` for a pose that maps mean to mean, to 1e-15 of the target's spread.
    pub fn squared_error(&self, pose: &Similarity<D>) -> f64 {
        let Moments { cross, source_spread, .. } = &self.moments;
        let gain = pose.scale * (2.0 * pose.rotation.dot(cross) - pose.scale * source_spread);
        (self.target_spread - gain).max(0.0)
    }
}

/// Whether a sum of squares leaves room to compute with.
pub fn is_spread(spread: f64) -> bool {
    (1e-280..1e280).contains(&spread)
}

impl<const D: usize> Similarity<D> {
    pub fn identity() -> Self {
        Self { scale: 1.0, rotation: SMatrix::identity(), translation: SVector::zeros() }
    }

    /// Minimises `Σ w |s R p + t - q|²` in closed form (Umeyama, 1991).
    #[inline]
    pub fn from_moments(moments: &Moments<D>, scale: bool, reflection: bool) -> Self {
        let rotation = nearest_rotation(&moments.cross, reflection);
        let scale = if scale { rotation.dot(&moments.cross) / moments.source_spread } else { 1.0 };
        Self::through(moments.source_mean, moments.target_mean, scale, rotation)
    }

    /// The map of that scale and rotation which takes `source` to `target`.
    #[inline]
    pub fn through(
        source: SVector<f64, D>,
        target: SVector<f64, D>,
        scale: f64,
        rotation: SMatrix<f64, D, D>,
    ) -> Self {
        Self { scale, rotation, translation: target - scale * rotation * source }
    }

    /// The least-squares map without a mirror, or `None` if the points fix none.
    pub fn between(
        source: &[[f64; D]],
        target: &[[f64; D]],
        weights: Option<&[f64]>,
    ) -> Option<Self> {
        let comparison = Comparison::of(source, target, weights)?;
        Some(Self::from_moments(&comparison.moments, true, false)).filter(|pose| pose.scale > 0.0)
    }

    #[inline(always)]
    pub fn apply(&self, point: [f64; D]) -> [f64; D] {
        std::array::from_fn(|row| {
            let term = |column| self.scale * self.rotation[(row, column)] * point[column];
            (0..D).map(term).sum::<f64>() + self.translation[row]
        })
    }

    pub fn place(&self, points: &[[f64; D]]) -> Vec<[f64; D]> {
        points.iter().map(|&point| self.apply(point)).collect()
    }

    pub fn inverse(&self) -> Self {
        let rotation = self.rotation.transpose();
        Self::through(self.translation, SVector::zeros(), self.scale.recip(), rotation)
    }

    /// This map applied to the result of `first`.
    pub fn after(&self, first: &Self) -> Self {
        Self {
            scale: self.scale * first.scale,
            rotation: self.rotation * first.rotation,
            translation: self.apply(first.translation.into()).into(),
        }
    }
}

/// Whether the matrix turns a right hand into a left one.
#[inline]
pub fn mirrors<const D: usize>(matrix: &SMatrix<f64, D, D>) -> bool {
    let determinant = |m: &SMatrix<f64, D, D>| match D {
        2 => m[0] * m[3] - m[1] * m[2],
        _ => Matrix3::from_column_slice(m.as_slice()).determinant(),
    };
    match determinant(matrix) {
        plain if plain.is_normal() => plain < 0.0,
        _ => determinant(&(matrix / matrix.amax())) < 0.0,
    }
}

/// The rotation `R` that maximises `trace(Rᵀ cross)`; with `reflection`, a mirror if that is better.
///
/// It is the identity if `cross` is zero or not finite.
#[inline]
pub fn nearest_rotation<const D: usize>(
    cross: &SMatrix<f64, D, D>,
    reflection: bool,
) -> SMatrix<f64, D, D> {
    let side = if reflection && mirrors(cross) { -1.0 } else { 1.0 };
    let unit = cross * cross.amax().recip();
    let rotation: SMatrix<f64, D, D> = if D == 2 {
        let (cosine, sine) = (side * unit[0] + unit[3], side * unit[1] - unit[2]);
        let length = (cosine * cosine + sine * sine).sqrt();
        let (cosine, sine) = (cosine / length, sine / length);
        SMatrix::from_column_slice(&[side * cosine, side * sine, -sine, cosine])
    } else {
        let proper = nearest_rotation_3d(side * Matrix3::from_column_slice(unit.as_slice()));
        SMatrix::from_column_slice((side * proper).as_slice())
    };
    if rotation.sum().is_finite() { rotation } else { SMatrix::identity() }
}

/// Newton's iteration for the polar factor, with the cofactors in place of the inverse.
///
/// Write `x = U diag(a, b, c) Vᵀ` with proper rotations, so that only the least of `a, b, c` can be
/// negative; the answer is `U Vᵀ`. A step keeps `U` and `V`, and multiplies `b + c` by `1 + a` and
/// `b - c` by `1 - a`, and so on round. With a mean square of 1, all three therefore go to 1, also
/// from a flat or mirroring `x`, and quadratically in the end.
fn nearest_rotation_3d(mut x: Matrix3<f64>) -> Matrix3<f64> {
    for step in 0..120 {
        // The cofactors do not wait for the root, which is the slowest link.
        let [a, b, c] = x.data.0.map(Vector3::from);
        let square = 3.0 / (a.dot(&a) + b.dot(&b) + c.dot(&c));
        let cofactors = Matrix3::from_data(ArrayStorage(
            [b.cross(&c), c.cross(&a), a.cross(&b)].map(Into::into),
        ));
        // A full step would cancel an `x` that is a pure mirror.
        let share = if a.dot(&b.cross(&c)) < 0.0 { 0.5 } else { 1.0 };
        let (own, other) = (x * square.sqrt(), cofactors * (share * square));
        x = own + other;
        let gap = own - other;
        if gap.dot(&gap) < 1e-16 || square.is_nan() {
            break;
        }
        if step == 50 {
            // `b + c` is zero and many rotations are equally good. Any nudge picks one.
            x += 1e-13 * Matrix3::new(1.0, 0.31, 0.17, -0.23, 1.1, 0.41, 0.07, -0.29, 1.3);
        }
    }
    0.5 * x
}

#[cfg(test)]
mod tests {
    use super::*;
    use nalgebra::Rotation3;
    use proptest::prelude::*;

    fn turn() -> impl Strategy<Value = Matrix3<f64>> {
        prop::array::uniform3(-3.0..3.0).prop_map(|axis| *Rotation3::new(axis.into()).matrix())
    }

    fn assert_best(cross: Matrix3<f64>, best_trace: f64) {
        let rotation = nearest_rotation(&cross, false);
        assert!((rotation.transpose() * rotation - Matrix3::identity()).norm() < 1e-13);
        assert!(!mirrors(&rotation));
        assert!((rotation.dot(&cross) - best_trace).abs() < 1e-9);
    }

    proptest! {
        #[test]
        fn the_rotation_is_the_best_for_flat_and_mirroring_matrices(
            u in turn(), v in turn(), b in 0.0..1.0f64, share in -1.0..1.0f64,
        ) {
            for (b, c) in [(b, share * b), (b, 0.0), (b, -b), (0.0, 0.0), (1.0, -1.0)] {
                assert_best(u * Matrix3::from_diagonal(&Vector3::new(1.0, b, c)) * v, 1.0 + b + c);
            }
        }

        #[test]
        fn a_map_is_found_from_its_points_and_undone(rotation in turn(), scale in 1e-3..1e3f64) {
            let pose = Similarity { scale, rotation, translation: [1.0, 2.0, 3.0].into() };
            let source = [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0], [f64::NAN; 3]];
            let found = Similarity::between(&source, &pose.place(&source), None).unwrap();
            let rest = found.inverse().after(&pose);
            prop_assert!((rest.scale * rest.rotation - Matrix3::identity()).norm() < 1e-10);
            prop_assert!(rest.translation.norm() < 1e-9);
        }
    }

    #[test]
    fn exact_ties_and_nan_give_a_rotation() {
        for diagonal in [[1.0, 0.0, 0.0], [-1.0, 0.0, 0.0], [1.0, 1.0, -1.0], [-1.0; 3]] {
            assert_best(Matrix3::from_diagonal(&diagonal.into()), 1.0);
        }
        assert_eq!(nearest_rotation(&Matrix3::repeat(f64::NAN), true), Matrix3::identity());
    }
}
