//! The relative pose of two calibrated views.

use nalgebra::{Matrix3, Vector3};

use super::camera::{Camera, DISTINCT_ANGLE};
use super::five_point::FivePoint;
use super::fundamental::{epipolar_equations, is_oriented, sampson_error, sampson_terms};
use super::prelude::*;
use crate::Result;
use crate::ransac::builtin::Builtin;
use crate::ransac::geometry::Review;
use crate::ransac::problem::Scored;
use crate::similarity::nearest_rotation;

/// `X2 = R X1 + t`. Parameters: the fundamental matrix that the rest implies, `R` by rows, the unit `t`.
#[derive(Clone)]
pub struct Essential(pub Camera, pub Camera);

impl Essential {
    #[inline(always)]
    fn rays<V: Lanes>(&self, row: Row<V>, start: usize) -> [[V; 3]; 2] {
        [self.0.ray(row.array(start)), self.1.ray(row.array(start + 2))]
    }

    /// The fundamental matrix of an essential one.
    #[inline(always)]
    fn in_pixels<V: Lanes>(&self, essential: Matrix<V>) -> [V; 9] {
        let like = essential[0][0];
        let (first, second) =
            (constants(like, entries(self.0.inverse)), constants(like, entries(self.1.inverse)));
        entries(product(product(transposed(rows(second)), essential), rows(first)))
    }

    fn assemble(&self, rotation: Matrix<f64>, baseline: [f64; 3]) -> Parameters {
        [&self.in_pixels(product(skew(baseline), rotation))[..], &entries(rotation), &baseline]
            .concat()
    }

    /// Positive for a match whose point lies behind a camera. Divided by the second value's root, it
    /// is the angle of the parallax.
    #[inline(always)]
    fn behind<V: Lanes>(&self, rotation: Matrix<V>, baseline: [V; 3], row: Row<V>) -> (V, V) {
        let [first, second] = self.rays(row, 0);
        let first = apply(rotation, first);
        let lever = cross(cross(first, second), baseline);
        (dot(lever, first).max(dot(lever, second)), norm_squared(cross(baseline, second)))
    }

    /// Whether a turn of the camera alone explains nearly all inliers.
    fn lacks_parallax(&self, problem: &Builtin, best: &Scored<Parameters>) -> bool {
        let rays = |row| self.rays(problem.table.row(row), 0).map(|ray| Vector3::from(unit(ray)));
        let matches: Vec<_> = best.support.inliers.rows(64).into_iter().map(rays).collect();
        let noise = problem.threshold * self.1.inverse[0][0].abs();
        let close = |turn: Matrix3<f64>, reach: f64| {
            matches.iter().filter(move |[a, b]| (turn * a - b).norm() < reach * noise)
        };
        let pairs = close(Matrix3::from_row_slice(&best.model[9..18]), 30.0)
            .map(|[a, b]| b * a.transpose());
        10 * close(nearest_rotation(&pairs.sum(), false), 2.0).count() > 9 * matches.len()
    }
}

impl Geometry for Essential {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [2, 2],
            units: Units::Shared,
            sample_size: 5,
            parameters: 21,
            codimension: 1,
            terms: (1, 10),
            convex: false,
            cost: 600.0,
        }
    }

    /// A solution is the fundamental matrix, then the essential one.
    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        let matches = array![i in 0..5 => self.rays(sample, 4 * i)];
        let (basis, sound) = null_space::<V, 5, 9, 4>(epipolar_equations(&matches));
        let problem = FivePoint::new(basis);
        for outer in [false, true] {
            let (roots, count) = problem.roots(outer);
            for &root in &roots[..count] {
                let essential = problem.matrix(root, outer);
                let exists = sound & root.below(root.constant(1.0)) & essential[0].is_number();
                let exists = solutions.wanted::<V>(exists, is_oriented(essential, &matches));
                solutions.push(&[&unit(self.in_pixels(rows(essential))), &essential], exists);
            }
        }
        sound
    }

    /// Of the four poses with this essential matrix, the one that has the sample in front of it.
    fn complete(&self, solution: &[f64], sample: &[Row<f64>]) -> Option<Parameters> {
        let essential = rows(scaled(part(solution, 9), 2f64.sqrt()));
        let minors = cofactors(essential);
        let baseline = unit(longest(transposed(minors)));
        let twist = entries(product(skew(baseline), essential));
        let poses = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)].map(|(turn, side)| {
            (rows(plus_scaled(entries(minors), turn, twist)), scaled(baseline, side))
        });
        let fault = |&(rotation, baseline): &_| {
            sample.iter().map(|&row| self.behind(rotation, baseline, row).0.max(0.0)).sum::<f64>()
        };
        let ([x, y, _], baseline) = poses
            .map(|pose| (fault(&pose), pose))
            .into_iter()
            .min_by(|a, b| a.0.total_cmp(&b.0))?
            .1;
        Some(self.assemble(triangle_axes([[0.0; 3], x, y]).0, baseline))
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        sampson_error(model, row)
    }

    /// A flat scene fits two poses, and only this tells them apart. Noise may put a far point
    /// slightly behind.
    #[inline(always)]
    fn admits<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>, reach: V) -> V::Mask {
        let (behind, scale) = self.behind(rows(model.array(9)), model.array(18), row);
        behind.at_most(scale.sqrt() * reach * self.1.inverse[0][0].abs())
    }

    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        sampson_terms(model, row, terms);
    }

    /// The unknowns are three turns and two moves across the baseline.
    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let (rotation, baseline) = (rows(part(model, 9)), part(model, 18));
        let (across, _) = null_space::<f64, 1, 3, 2>([baseline]);
        let turn =
            |axis: usize| product(skew(baseline), skew(array![i in 0..3 => f64::from(i == axis)]));
        let changes = [turn(0), turn(1), turn(2), skew(across[0]), skew(across[1])];
        let step = gram
            .along(changes.map(|change| self.in_pixels(product(change, rotation))))
            .step(fraction)?;
        let baseline = plus_scaled(plus_scaled(baseline, step[3], across[0]), step[4], across[1]);
        Some(self.assemble(rotated(rotation, part(&step, 0)), unit(baseline)))
    }

    fn in_frame(&self, frame: &Frame) -> Self {
        Self(self.0.in_frame(frame, 0), self.1.in_frame(frame, 2))
    }

    fn moved(&self, model: &[f64], _frame: &Frame) -> Parameters {
        self.assemble(rows(part(model, 9)), part(model, 18))
    }

    /// At a small baseline the rotation can take up all the parallax, so a descent may cross over.
    fn reversed(&self, model: &[f64]) -> Option<Parameters> {
        Some(self.assemble(rows(part(model, 9)), scaled(part(model, 18), -1.0)))
    }

    fn review(&self, problem: &Builtin, best: &Scored<Parameters>) -> Result<Review> {
        if self.lacks_parallax(problem, best) {
            let doubt = "a turn of the camera alone explains the matches, so they do not fix the \
                         translation; use views that are further apart";
            return Ok(Review { better: None, doubt: Some(doubt) });
        }
        let differ =
            |a: &[f64], b: &[f64]| dot::<f64, 3>(part(a, 18), part(b, 18)) < DISTINCT_ANGLE.cos();
        let Some(twin) = problem.twin(best, differ)? else { return Ok(Review::default()) };
        let lead = twin.support.score - best.support.score;
        let doubt = (lead.abs() < 1.0 + 0.005 * best.support.score).then_some(
            "two poses explain the matches equally well, as for a flat scene, so they do not fix \
             the pose; add matches at other depths",
        );
        Ok(Review { better: (lead > 0.0).then_some(twin.model), doubt })
    }
}
