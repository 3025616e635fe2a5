//! A closed polygon, measured by arc length from a start that its form alone decides.

use nalgebra::Complex;

use crate::similarity::is_spread;
use crate::{Result, ensure};

/// `x + iy`
pub type Point = Complex<f64>;

pub struct Outline {
    /// With a positive area, and the first again at the end.
    corners: Vec<Point>,
    /// The share of the perimeter before each corner.
    shares: Vec<f64>,
}

/// Each corner with the next.
pub fn sides<T: Copy>(corners: &[T]) -> impl Iterator<Item = (T, T)> + Clone {
    corners.iter().copied().zip(corners.iter().copied().cycle().skip(1))
}

/// Positive for a polygon that turns from the x axis towards the y axis.
pub fn signed_area(corners: &[Point]) -> f64 {
    sides(corners).map(|(a, b)| ((a - corners[0]).conj() * (b - a)).im).sum::<f64>() / 2.0
}

pub fn length(vector: Point) -> f64 {
    vector.norm_sqr().sqrt()
}

impl Outline {
    /// It starts at the corner farthest from the middle of the curve.
    pub fn new(mut corners: Vec<Point>) -> Result<Self> {
        ensure!(
            corners.iter().all(|corner| corner.is_finite()),
            "the contour holds NaN or infinity; leave such points out"
        );
        let perimeter: f64 = sides(&corners).map(|(a, b)| length(b - a)).sum();
        let area = signed_area(&corners);
        ensure!(
            is_spread(perimeter * perimeter) && area.abs() > 1e-12 * perimeter * perimeter,
            "the contour encloses nothing, or its size is outside 1e-140 to 1e140; give 3 or \
             more points round an area"
        );
        if area < 0.0 {
            corners.reverse();
        }
        let pull = |(a, b): (Point, Point)| (a + b) * (0.5 * length(b - a) / perimeter);
        let middle: Point = sides(&corners).map(pull).sum();
        let reach = |&index: &usize| (corners[index] - middle).norm_sqr();
        let farthest = (0..corners.len()).max_by(|a, b| reach(a).total_cmp(&reach(b)));
        corners.rotate_left(farthest.expect("3 or more"));
        let mut shares = vec![0.0];
        for (a, b) in sides(&corners) {
            shares.push(shares[shares.len() - 1] + length(b - a) / perimeter);
        }
        corners.push(corners[0]);
        Ok(Self { corners, shares })
    }

    /// The point after that share of the perimeter, which may be below 0 or above 1.
    pub fn at(&self, share: f64) -> Point {
        let share = (share - share.floor()) * self.shares[self.shares.len() - 1];
        let next =
            self.shares.partition_point(|&before| before <= share).min(self.shares.len() - 1);
        let (from, to) = (self.shares[next - 1], self.shares[next]);
        let along = if to > from { (share - from) / (to - from) } else { 0.0 };
        self.corners[next - 1] + (self.corners[next] - self.corners[next - 1]) * along
    }
}
