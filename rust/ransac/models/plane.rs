//! Planes, free or with the normal kept near a given one.

use std::f64::consts::{FRAC_PI_2, TAU};

use nalgebra::{Matrix3, Vector3};

use super::prelude::*;
use crate::{Result, ensure};

/// `normal · x + offset = 0`. Parameters: the unit normal, then the offset.
#[derive(Clone, Default)]
pub struct Plane {
    cone: Option<Cone>,
}

/// The directions within an angle of an axis.
#[derive(Clone, Copy)]
struct Cone {
    axis: [f64; 3],
    cosine: f64,
    sine: f64,
}

impl Plane {
    pub fn facing(normal: [f64; 3], max_angle: f64) -> Result<Self> {
        let axis = unit(normal);
        ensure!(
            (norm_squared(axis) - 1.0).abs() < 1e-9,
            "normal is {normal:?}; give a finite direction that is not zero"
        );
        ensure!(
            (0.0..=FRAC_PI_2).contains(&max_angle),
            "max_angle is {max_angle}; give radians from 0 to pi/2"
        );
        // Rounding must not carry a normal on the rim over it.
        let (sine, cosine) = (max_angle * (1.0 - 1e-9)).sin_cos();
        Ok(Self { cone: Some(Cone { axis, cosine, sine }) })
    }
}

impl Cone {
    /// The nearest direction in the cone, for either sign of `normal`.
    #[inline(always)]
    fn nearest<V: Lanes>(&self, normal: [V; 3]) -> [V; 3] {
        let axis = constants(normal[0], self.axis);
        let normal = scaled(normal, normal[0].constant(1.0).copysign(dot(normal, axis)));
        let sideways = plus_scaled(normal, -dot(normal, axis), axis);
        let sine = norm_squared(sideways).sqrt();
        let rim = plus_scaled(
            scaled(axis, sine.constant(self.cosine)),
            sine.constant(self.sine) / sine,
            sideways,
        );
        choose(sine.above(self.sine), rim, normal)
    }

    /// The direction in the cone with the least scatter, given the best of all directions.
    fn flattest(&self, scatter: Matrix3<f64>, free: [f64; 3]) -> [f64; 3] {
        if norm_squared(cross(free, self.axis)).sqrt() <= self.sine {
            return free;
        }
        let first = unit(longest(skew(self.axis)));
        let second = cross(self.axis, first);
        let on_rim = |angle: f64| {
            let sideways = plus_scaled(scaled(first, angle.cos()), angle.sin(), second);
            plus_scaled(scaled(self.axis, self.cosine), self.sine, sideways)
        };
        let cost =
            |angle| Vector3::from(on_rim(angle)).dot(&(scatter * Vector3::from(on_rim(angle))));
        let (mut best, mut step) = (0.0, TAU / 16.0);
        for reach in [8, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2] {
            let angles = (-reach..=reach).map(|i| best + f64::from(i) * step);
            best = angles
                .map(|angle| (cost(angle), angle))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(best, |least| least.1);
            step /= 4.0;
        }
        on_rim(best)
    }
}

impl Geometry for Plane {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [3, 0],
            units: Units::Shared,
            sample_size: 3,
            parameters: 4,
            codimension: 1,
            terms: (1, 4),
            convex: true,
            cost: 30.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        let corners = rows(sample.array(0));
        let ([_, _, free], proper) = triangle_axes(corners);
        let (normal, sound) = match &self.cone {
            None => (free, proper),
            Some(cone) if cone.sine > 0.0 => (cone.nearest(free), proper),
            Some(cone) => (constants(free[0], cone.axis), proper | !proper),
        };
        let [a, b, c] = apply(corners, normal);
        solutions.push(&[&normal, &[(a + b + c) * (-1.0 / 3.0)]], sound);
        sound
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        Squared::of(dot_plus(&model.array::<3>(0), &row.array::<3>(0), model.at(3)))
    }

    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        let [x, y, z] = plus_scaled(row.array(0), model.at(3), model.array(0));
        terms.put(0, 0, &[x.constant(1.0), x, y, z]);
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let (old, [least, _]) = (part(model, 0), gram.extreme_axes::<3>()?);
        let normal = match &self.cone {
            Some(cone) => cone.nearest(turned_towards(
                old,
                cone.flattest(gram.scatter(1, 1), least),
                fraction,
            )),
            None => turned_towards(old, least, fraction),
        };
        let mean: [f64; 3] = gram.mean::<3>(1).into();
        let pivot = plus_scaled(mean, -model[3] - (1.0 - fraction) * dot(mean, old), old);
        Some([&normal[..], &[-dot(normal, pivot)]].concat())
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        let normal: [f64; 3] = part(model, 0);
        let offset = dot_plus(&normal, &frame.centre, model[3]) * frame.scale[0];
        let front = self.cone.map_or(upright(normal), |cone| cone.axis);
        let factor = norm_squared(normal).sqrt().recip().copysign(dot(normal, front));
        scaled([normal[0], normal[1], normal[2], offset], factor).to_vec()
    }
}
