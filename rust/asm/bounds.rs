//! Limits on where a fitted shape may lie.

use std::f64::consts::{PI, TAU};

use super::{Frame, Point};
use crate::similarity::Similarity;
use crate::{Result, ensure};

/// Ranges `[low, high]` for the shape's centre, and for the scale and angle of its pose.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PoseBounds {
    pub x: Option<[f64; 2]>,
    pub y: Option<[f64; 2]>,
    pub scale: Option<[f64; 2]>,
    /// May pass ±π: `[3.0, 3.3]` is a narrow range.
    pub angle: Option<[f64; 2]>,
}

impl PoseBounds {
    pub fn check(&self) -> Result<()> {
        let ranges = [("x", self.x), ("y", self.y), ("scale", self.scale), ("angle", self.angle)];
        for (name, [low, high]) in ranges.into_iter().filter_map(|(name, r)| Some((name, r?))) {
            let least = if name == "scale" { 1e-9 } else { -1e9 };
            ensure!(
                low <= high && low < 1e9 && high > least,
                "bounds.{name} is ({low}, {high}); give (low, high) with low <= high, that \
                 includes a value between {least:e} and 1e9"
            );
        }
        Ok(())
    }

    /// The nearest allowed pose, for a shape whose centre in the model's frame is `centre`.
    pub fn limit(&self, pose: Similarity<2>, centre: Point) -> Similarity<2> {
        if *self == Self::default() { pose } else { self.limit_frame(pose.into(), centre).into() }
    }

    /// [`Self::limit`] for a frame.
    pub fn limit_frame(&self, frame: Frame, centre: Point) -> Frame {
        let clamp = |value: f64, range: Option<[f64; 2]>| {
            range.map_or(value, |[low, high]| value.clamp(low, high))
        };
        let (scale, mut angle) = frame.factor.to_polar();
        if let Some([low, high]) = self.angle.filter(|[low, high]| high - low < TAU) {
            let middle = low.midpoint(high);
            angle = (middle + (angle - middle + PI).rem_euclid(TAU) - PI).clamp(low, high);
        }
        let factor = Point::from_polar(clamp(scale, self.scale), angle);
        let place = frame.apply(centre);
        let place = Point::new(clamp(place.re, self.x), clamp(place.im, self.y));
        Frame { factor, origin: place - factor * centre }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn angles_wrap_and_the_shape_turns_about_its_centre() {
        let bounds = PoseBounds { angle: Some([3.0, 3.3]), ..PoseBounds::default() };
        let centre = Point::new(5.0, 1.0);
        for (angle, limited) in [(-3.1, -3.1), (-2.0, 3.3 - TAU), (1.0, 3.0)] {
            let frame = Frame { factor: Point::from_polar(2.0, angle), origin: Point::ONE };
            let found = bounds.limit_frame(frame, centre);
            assert!((found.factor.arg() - limited).abs() < 1e-12);
            assert!((found.apply(centre) - frame.apply(centre)).norm() < 1e-12);
        }
    }
}
