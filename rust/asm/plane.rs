//! Shapes and poses in the image plane, as complex numbers.

use nalgebra::{Matrix2, Vector2};
use ndarray::{Array2, ArrayView2};

use super::Point;
use crate::similarity::Similarity;
use crate::{Result, ensure};

/// No image has a pixel this far from its corner.
const MAX_COORDINATE: f64 = 1e9;

/// The similarity `p -> factor * p + origin`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub factor: Point,
    pub origin: Point,
}

impl Frame {
    /// The frame in which `shape` lies in the tangent space at the centred `mean`.
    pub fn of(shape: &[Point], mean: &[Point]) -> Self {
        let origin = centroid(shape);
        let cross: Point = shape.iter().zip(mean).map(|(p, m)| (p - origin) * m.conj()).sum();
        Self { factor: cross / mean.iter().map(Point::norm_sqr).sum::<f64>(), origin }
    }

    pub fn scale(&self) -> f64 {
        self.factor.norm_sqr().sqrt()
    }

    #[inline]
    pub fn apply(&self, point: Point) -> Point {
        self.factor * point + self.origin
    }

    pub fn place(&self, shape: &[Point]) -> Vec<Point> {
        shape.iter().map(|&point| self.apply(point)).collect()
    }

    pub fn inverse(&self) -> Self {
        let factor = self.factor.inv();
        Self { factor, origin: -factor * self.origin }
    }

    /// This map applied to the result of `first`.
    pub fn after(&self, first: &Self) -> Self {
        Self { factor: self.factor * first.factor, origin: self.apply(first.origin) }
    }
}

impl From<Similarity<2>> for Frame {
    fn from(Similarity { scale, rotation, translation }: Similarity<2>) -> Self {
        let factor = scale * Point::new(rotation[(0, 0)], rotation[(1, 0)]);
        Self { factor, origin: Point::new(translation.x, translation.y) }
    }
}

impl From<Frame> for Similarity<2> {
    fn from(frame: Frame) -> Self {
        let turn = frame.factor / frame.scale();
        Self {
            scale: frame.scale(),
            rotation: Matrix2::new(turn.re, -turn.im, turn.im, turn.re),
            translation: Vector2::new(frame.origin.re, frame.origin.im),
        }
    }
}

/// The rows of an `(N, 2)` array.
pub fn to_points(shape: ArrayView2<f64>) -> Vec<Point> {
    (0..shape.nrows()).map(|row| Point::new(shape[[row, 0]], shape[[row, 1]])).collect()
}

pub fn to_array(shape: &[Point]) -> Array2<f64> {
    shape.iter().map(|point| [point.re, point.im]).collect::<Vec<_>>().into()
}

pub fn centroid(shape: &[Point]) -> Point {
    shape.iter().sum::<Point>() / shape.len() as f64
}

/// The least and the greatest corner of the bounding box.
pub fn corners(shape: &[Point]) -> [Point; 2] {
    let far = Point::new(f64::INFINITY, f64::INFINITY);
    shape.iter().fold([far, -far], |[low, high], p| {
        [
            Point::new(low.re.min(p.re), low.im.min(p.im)),
            Point::new(high.re.max(p.re), high.im.max(p.im)),
        ]
    })
}

/// The length of the bounding box's diagonal.
pub fn diagonal(shape: &[Point]) -> f64 {
    let [low, high] = corners(shape);
    (high - low).norm()
}

/// Refuses a start from which no search can set out.
pub fn check_start(start: &[Point]) -> Result<()> {
    ensure!(
        start.iter().all(|point| point.l1_norm() < MAX_COORDINATE),
        "start holds NaN, infinity or a coordinate beyond {MAX_COORDINATE:e}; give pixel positions"
    );
    ensure!(diagonal(start) > 1e-6, "start has all its landmarks at one point; give it a size");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn the_frame_of_a_placed_mean_is_that_placement(
            scale in 1e-3..1e3, angle in -3.0..3.0, x in -1e3..1e3,
        ) {
            let mean = [Point::new(-100.0, -50.0), Point::new(200.0, 0.0), Point::new(-100.0, 50.0)];
            let frame = Frame { factor: Point::from_polar(scale, angle), origin: Point::new(x, 7.0) };
            let found = Frame::from(Similarity::from(Frame::of(&frame.place(&mean), &mean)));
            let rest = found.inverse().after(&frame);
            prop_assert!((rest.factor - 1.0).norm() < 1e-9 && rest.origin.norm() < 1e-6);
        }
    }
}
