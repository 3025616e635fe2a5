//! Cylinders, from points with normals. The normals serve the minimal fit only.

use super::RadiusRange;
use super::prelude::*;

/// Parameters: a point of the axis, its unit direction, the radius.
#[derive(Clone, Default)]
pub struct Cylinder(pub RadiusRange);

impl Geometry for Cylinder {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [3, 3],
            units: Units::PointsAndDirections,
            sample_size: 2,
            parameters: 7,
            codimension: 1,
            terms: (1, 8),
            convex: false,
            cost: 50.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        // Both normals meet the axis at a right angle, so it is their common perpendicular.
        let (first, second) = (sample.array::<3>(0), sample.array::<3>(6));
        let (n, m) = (unit(sample.array(3)), unit(sample.array(9)));
        let (axis, chord) = (cross(n, m), minus(second, first));
        let sine_squared = norm_squared(axis);
        let [along_n, along_m] =
            [dot(cross(chord, m), axis) / sine_squared, dot(cross(chord, n), axis) / sine_squared];
        let radius = (along_n.abs() + along_m.abs()) * 0.5;
        let sound = sine_squared.above(DEGENERATE * DEGENERATE) & radius.above(1e-10);
        solutions
            .push(&[&plus_scaled(first, along_n, n), &unit(axis), &[self.0.clamp(radius)]], sound);
        sound
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        let sideways = cross(minus(row.array(0), model.array(0)), model.array(3));
        Squared::of(norm_squared(sideways).sqrt() - model.at(6))
    }

    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        let (offset, direction) = (minus(row.array::<3>(0), model.array(0)), model.array(3));
        let height = dot(offset, direction);
        let spoke = plus_scaled(offset, -height, direction);
        let distance = norm_squared(spoke).sqrt();
        let inwards = scaled(spoke, -(distance + 1e-100).recip());
        terms.put(0, 0, &inwards);
        terms.put(0, 3, &scaled(inwards, height));
        terms.put(0, 6, &[distance.constant(-1.0), distance - model.at(6)]);
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let (step, radius) = self.0.step(model[6], gram, fraction)?;
        let direction = part(model, 3);
        // A move along the axis changes nothing, so that part of the step is only rounding.
        let stepped = |start| {
            let step: [f64; 3] = part(&step, start);
            plus_scaled(
                part(model, start),
                1.0,
                plus_scaled(step, -dot(step, direction), direction),
            )
        };
        Some([&stepped(0)[..], &unit(stepped(3)), &[radius]].concat())
    }

    /// Estimated normals are noisy, and two that are close give an axis far off.
    fn usable_share(&self) -> f64 {
        0.1
    }

    fn in_frame(&self, frame: &Frame) -> Self {
        Self(self.0.in_frame(frame))
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        let direction = upright::<3>(unit(part(model, 3)));
        [&frame.point::<3>(0, part(model, 0))[..], &direction, &[self.0.moved(model[6], frame)]]
            .concat()
    }
}
