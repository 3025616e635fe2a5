//! The epipolar geometry of two uncalibrated views.

use super::Homography;
use super::prelude::*;
use crate::Result;
use crate::ransac::builtin::Builtin;
use crate::ransac::geometry::Review;
use crate::ransac::outcome::Options;
use crate::ransac::problem::{Problem, Scored};

/// `x2ᵀ F x1 = 0`. Parameters: the matrix of rank 2 and unit norm, by rows.
#[derive(Clone, Default)]
pub struct Fundamental {
    /// The homography of a plane in the scene. Two more matches then fix the matrix.
    plane: Option<Matrix<f64>>,
}

/// The coefficients of a matrix's entries in the epipolar equation of each match of a sample.
#[inline(always)]
pub(super) fn epipolar_equations<V: Lanes, const N: usize>(
    matches: &[[[V; 3]; 2]; N],
) -> [[V; 9]; N] {
    array![i in 0..N => entries(array![j in 0..3 => scaled(matches[i][0], matches[i][1][j])])]
}

/// Whether all matches lie on the same side of the epipole, as points in front of both cameras do
/// (Chum, Werner and Matas, 2004).
#[inline(always)]
pub(super) fn is_oriented<V: Lanes>(matrix: [V; 9], matches: &[[[V; 3]; 2]]) -> V::Mask {
    let epipole = longest(transposed(cofactors(rows(matrix))));
    let form = product(skew(epipole), rows(matrix));
    let (mut least, mut most) =
        (matrix[0].constant(f64::INFINITY), matrix[0].constant(f64::NEG_INFINITY));
    for &[first, second] in matches {
        let side = dot(second, apply(form, first));
        (least, most) = (least.min(side), most.max(side));
    }
    (least * most).above(0.0)
}

/// The epipolar equation's value, and its gradient by the four coordinates of the match.
#[inline(always)]
fn violation<V: Lanes>(model: Broadcast<V>, row: Row<V>) -> (V, [V; 4]) {
    let (matrix, second) = (rows(model.array(0)), row.array::<2>(2));
    let (line, back) =
        (apply_to_point(matrix, row.array(0)), apply_to_point(transposed(matrix), second));
    (dot_plus(&second, &line, line[2]), [back[0], back[1], line[0], line[1]])
}

#[inline(always)]
pub(super) fn sampson_error<V: Lanes>(model: Broadcast<V>, row: Row<V>) -> Squared<V> {
    let (value, gradient) = violation(model, row);
    Squared { numerator: value * value, denominator: norm_squared(gradient) }
}

/// The derivatives of the Sampson distance by the nine entries, then the distance.
#[inline(always)]
pub(super) fn sampson_terms<V: Lanes<Scalar = f64>>(
    model: Broadcast<V>,
    row: Row<V>,
    terms: &mut Terms<V>,
) {
    let (value, gradient) = violation(model, row);
    let inverse = norm_squared(gradient).sqrt().recip();
    let (first, second) = (homogeneous(row.array(0)), homogeneous(row.array(2)));
    let ([a, b, c, d], zero) = (scaled(gradient, -value * inverse * inverse), value.constant(0.0));
    let corrected = [second[0] + c, second[1] + d, second[2]];
    for i in 0..3 {
        terms.put(
            0,
            3 * i,
            &scaled(plus_scaled(scaled(first, corrected[i]), second[i], [a, b, zero]), inverse),
        );
    }
    terms.put(0, 9, &[value * inverse]);
}

impl Geometry for Fundamental {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [2, 2],
            units: Units::Shared,
            sample_size: if self.plane.is_some() { 2 } else { 7 },
            parameters: 9,
            codimension: 1,
            terms: (1, 10),
            convex: false,
            cost: 80.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        if let Some(plane) = self.plane {
            // The parallax of each match against the plane points at the epipole.
            let plane = rows(constants(sample.at(0), entries(plane)));
            let [a, b] = array![i in 0..2 => cross(apply_to_point(plane, sample.array(4 * i)), homogeneous(sample.array(4 * i + 2)))];
            let matrix = unit(entries(product(skew(cross(a, b)), plane)));
            solutions.push(&[&matrix], matrix[0].is_number());
            return matrix[0].is_number();
        }
        let matches = array![i in 0..7 => array![side in 0..2 => homogeneous(sample.array(4 * i + 2 * side))]];
        let ([a, b], sound) = null_space::<V, 7, 9, 2>(epipolar_equations(&matches));
        for matrix in singular_combinations(a, b).0 {
            let exists =
                solutions.wanted::<V>(sound & matrix[0].is_number(), is_oriented(matrix, &matches));
            solutions.push(&[&unit(matrix)], exists);
        }
        sound
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        sampson_error(model, row)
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

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        if self.plane.is_some() {
            return None;
        }
        // Seven directions change neither the norm nor, to first order, the determinant.
        let slope = |matrix| entries(cofactors(rows(matrix)));
        let mut matrix = part(model, 0);
        let (directions, _) = null_space::<f64, 2, 9, 7>([matrix, slope(matrix)]);
        for (direction, &length) in
            directions.into_iter().zip(&gram.along(directions).step(fraction)?)
        {
            matrix = plus_scaled(matrix, length, direction);
        }
        for _ in 0..6 {
            let slope = slope(matrix);
            matrix = plus_scaled(matrix, -dot(slope, matrix) / (3.0 * norm_squared(slope)), slope);
        }
        Some(unit(matrix).to_vec())
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        let inverse = frame.inverse();
        let matrix = entries(product(
            product(transposed(inverse.matrix(2)), rows(part(model, 0))),
            inverse.matrix(0),
        ));
        let largest = matrix.into_iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
        upright(unit(scaled(matrix, largest.recip()))).to_vec()
    }

    /// Matches on one plane fit a whole family of matrices, so a wrong one can win the search. If a
    /// plane holds most inliers, look for the epipole among the other rows (Chum et al., 2005).
    fn review(&self, problem: &Builtin, best: &Scored<Parameters>) -> Result<Review> {
        let options =
            |threshold, max_trials| Options { max_trials, ..Options::new(threshold, problem.seed) };
        let some = problem.table.filter(&best.support.inliers, 96);
        let most = (7 * some.rows).div_ceil(10);
        let plane =
            problem.search_among(some, &Homography, options(2.0 * problem.threshold, 16))?;
        let Some(plane) = plane.filter(|plane| plane.support.count >= most) else {
            return Ok(Review::default());
        };
        let on_plane = crate::ransac::Kernels::support(
            &Homography,
            &plane.model,
            &problem.table,
            4.0 * problem.threshold,
        )
        .inliers;
        let off_plane_rows = problem.table.rows - on_plane.count();
        let others = problem.table.filter(&on_plane.complement(), off_plane_rows);
        let parallax = Self { plane: Some(rows(part(&plane.model, 0))) };
        let mut better = None;
        if let Some(found) =
            problem.search_among(others, &parallax, options(problem.threshold, 4096))?
            && problem.allows(&found.model)?
        {
            better = Some(problem.optimize(problem.scored(found.model))?)
                .filter(|new| new.support.score > best.support.score);
        }
        let support = &better.as_ref().unwrap_or(best).support;
        let (off_plane, by_chance) = (
            support.count - support.inliers.shared(&on_plane),
            off_plane_rows as f64 * problem.threshold,
        );
        let needed = (by_chance + 5.0 * by_chance.sqrt() + 3.0).min(0.1 * support.count as f64);
        let doubt = ((off_plane as f64) < needed).then_some(
            "one homography explains the matches, as for a flat scene or a camera that only turned, \
             so they do not fix the fundamental matrix; fit Homography",
        );
        Ok(Review { better: better.map(|better| better.model), doubt })
    }
}
