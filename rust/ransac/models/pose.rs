//! The pose of a calibrated camera from world points and their pixels.

use super::camera::{Camera, DISTINCT_ANGLE};
use super::prelude::*;
use crate::Result;
use crate::ransac::builtin::Builtin;
use crate::ransac::geometry::Review;
use crate::ransac::problem::Scored;

/// `X_camera = R X_world + t`. Parameters: `R` by rows, then `t`.
#[derive(Clone)]
pub struct AbsolutePose(pub Camera);

/// The two real lines that make up a singular conic, and the point where they meet.
#[inline(always)]
fn split<V: Lanes>(conic: [V; 9]) -> ([[V; 3]; 2], [V; 3]) {
    // The cofactors of l mᵀ + m lᵀ are -p pᵀ for p = l × m, and adding [p]× leaves one of its terms.
    let minors = cofactors(rows(conic));
    let point =
        scaled(unit(longest(minors)), (-(minors[0][0] + minors[1][1] + minors[2][2])).sqrt());
    let outer = rows(minus(conic, entries(skew(point))));
    ([longest(outer), longest(transposed(outer))], point)
}

/// The four candidate depths along three unit rays, up to scale, at which the points are as far
/// apart as the squared `sides` say (Persson and Nordberg, 2018). Complex ones are NaN.
///
/// Ratios of the laws of cosines are two conics in the depths. A singular combination of them is a
/// pair of lines, and each line meets a conic twice.
#[inline(always)]
fn depths<V: Lanes>(rays: Matrix<V>, sides: [V; 3]) -> [[V; 3]; 4] {
    let (zero, [a, b, c]) = (sides[0].constant(0.0), unit(sides));
    let [p, q, r] = array![i in 0..3 => dot(rays[(i + 1) % 3], rays[(i + 2) % 3])];
    let first = [a, -a * r, zero, -a * r, a - c, c * p, zero, c * p, -c];
    let second = [a, zero, -a * q, zero, -b, b * p, -a * q, b * p, a - b];
    let ([singular, ..], other) = singular_combinations(first, second);
    let (lines, point) = split(singular);
    let mut depths = [point; 4];
    for i in 0..2 {
        let along = cross(unit(lines[i]), point);
        let image = apply(rows(other), point);
        let (square, mixed, constant) =
            (dot(point, image), dot(along, image), dot(along, apply(rows(other), along)));
        let root = -mixed - (mixed * mixed - square * constant).sqrt().copysign(mixed);
        depths[2 * i] = plus_scaled(scaled(point, root), square, along);
        depths[2 * i + 1] = plus_scaled(scaled(point, constant), root, along);
    }
    depths
}

#[inline(always)]
fn squared_sides<V: Lanes>(corners: Matrix<V>) -> [V; 3] {
    array![i in 0..3 => norm_squared(minus(corners[(i + 1) % 3], corners[(i + 2) % 3]))]
}

#[inline(always)]
fn in_camera<V: Lanes>(model: Broadcast<V>, row: Row<V>) -> [V; 3] {
    array![i in 0..3 => dot_plus(&model.array::<3>(3 * i), &row.array::<3>(0), model.at(9 + i))]
}

impl Geometry for AbsolutePose {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [3, 2],
            units: Units::PerSide,
            sample_size: 3,
            parameters: 12,
            codimension: 2,
            terms: (2, 7),
            convex: false,
            cost: 90.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        let world = array![i in 0..3 => sample.array(5 * i)];
        let rays = array![i in 0..3 => unit(self.0.ray(sample.array(5 * i + 3)))];
        let ((from, proper), sides, [a, b, c]) =
            (triangle_axes(world), squared_sides(world), squared_sides(rays));
        let sound = proper & a.min(b).min(c).above(1e-20);
        for depths in depths(rays, sides) {
            let corners = array![i in 0..3 => scaled(rays[i], depths[i].abs())];
            let (rotation, found) =
                (product(transposed(triangle_axes(corners).0), from), squared_sides(corners));
            let scale =
                ((sides[0] + sides[1] + sides[2]) / (found[0] + found[1] + found[2])).sqrt();
            let shift = minus(scaled(corners[0], scale), apply(rotation, world[0]));
            let in_front = (depths[0] * depths[1]).min(depths[0] * depths[2]).above(0.0);
            solutions.push(&[&entries(rotation), &shift], sound & in_front);
        }
        sound
    }

    /// A point behind the camera is infinitely far off.
    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        let point = in_camera(model, row);
        let numerator = norm_squared(plus_scaled(self.0.project(point), -point[2], row.array(3)));
        Squared { numerator, denominator: (point[2] * point[2]).or_zero(point[2].above(0.0)) }
    }

    /// The unknowns are a turn about the world's origin and a shift.
    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        let point = in_camera(model, row);
        let (lever, nearness) = (minus(point, model.array(9)), point[2].recip());
        let pixel = scaled(self.0.project(point), nearness);
        for i in 0..2 {
            let [x, y, z] = constants(nearness, self.0.matrix[i]);
            let slope = scaled([x, y, z - pixel[i]], nearness);
            terms.put(i, 0, &cross(lever, slope));
            terms.put(i, 3, &slope);
            terms.put(i, 6, &[pixel[i] - row.at(3 + i)]);
        }
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let step = gram.step(fraction)?;
        let rotation = rotated(rows(part(model, 0)), part(&step, 0));
        Some(
            [&entries(rotation)[..], &plus_scaled::<f64, 3>(part(model, 9), 1.0, part(&step, 3))]
                .concat(),
        )
    }

    fn in_frame(&self, frame: &Frame) -> Self {
        Self(self.0.in_frame(frame, 3))
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        let centre =
            plus_scaled(apply(rows(part(model, 0)), part(&frame.centre, 0)), 1.0, part(model, 9));
        [&model[..9], &scaled(centre, frame.scale[0])].concat()
    }

    /// A distant flat target looks almost the same when it is tilted the other way.
    fn review(&self, problem: &Builtin, best: &Scored<Parameters>) -> Result<Review> {
        let differ = |a: &[f64], b: &[f64]| {
            dot::<f64, 9>(part(a, 0), part(b, 0)) < 1.0 + 2.0 * DISTINCT_ANGLE.cos()
        };
        let twin =
            problem.twin(best, differ)?.filter(|twin| twin.support.score > best.support.score);
        Ok(Review { better: twin.map(|twin| twin.model), doubt: None })
    }
}
