//! A pose and parameters, and the damped Gauss-Newton step that moves both at once.

use nalgebra::SMatrix;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use super::model::ShapeModel;
use crate::linalg::{add_lower_gram, solve_positive};
use crate::similarity::{Comparison, Similarity, nearest_rotation};

/// The shape `pose(model.shape(parameters))`.
#[derive(Clone, Debug)]
pub struct Placement<const D: usize> {
    pub pose: Similarity<D>,
    pub parameters: Vec<f64>,
}

/// The pairs of axes in whose planes a shape can turn.
fn planes<const D: usize>() -> impl Iterator<Item = (usize, usize)> {
    (0..D).flat_map(|second| (0..second).map(move |first| (first, second)))
}

impl<const D: usize> ShapeModel<'_, D> {
    /// A step has these entries for the pose, and then one for each mode.
    pub fn pose_entries(&self) -> usize {
        D + planes::<D>().count() + usize::from(self.scale)
    }

    pub fn place(&self, placement: &Placement<D>) -> Vec<[f64; D]> {
        placement.pose.place(&self.shape(&placement.parameters))
    }

    /// The pose that takes `shape` nearest to `target`, or `None` if they fix none.
    pub fn pose_between(
        &self,
        shape: &[[f64; D]],
        target: &[[f64; D]],
        weights: Option<&[f64]>,
    ) -> Option<Similarity<D>> {
        let comparison = Comparison::of(shape, target, weights)?;
        let pose = Similarity::from_moments(&comparison.moments, self.scale, false);
        (pose.scale > 0.0).then_some(pose)
    }

    /// How each entry of a step moves each coordinate, in the model's frame.
    ///
    /// The rows are shifts, turns, growth and modes. All have a length near 1.
    pub fn jacobian(&self, parameters: &[f64]) -> Array2<f64> {
        let shape = self.shape(parameters);
        let entries = self.pose_entries() + self.n_modes();
        let mut rows = Vec::with_capacity(entries * shape.len() * D);
        let mut push = |movement: &dyn Fn([f64; D], usize) -> f64| {
            for point in &shape {
                let arm = std::array::from_fn(|axis| (point[axis] - self.centre[axis]) / self.size);
                rows.extend((0..D).map(|axis| movement(arm, axis)));
            }
        };
        for along in 0..D {
            push(&|_, axis| if axis == along { self.shift_unit() } else { 0.0 });
        }
        for (first, second) in planes::<D>() {
            push(&|arm, axis| match axis {
                _ if axis == first => -arm[second],
                _ if axis == second => arm[first],
                _ => 0.0,
            });
        }
        if self.scale {
            push(&|arm, axis| arm[axis]);
        }
        self.push_derivatives(parameters, &mut rows);
        Array2::from_shape_vec((entries, shape.len() * D), rows).expect("a row an entry")
    }

    fn shift_unit(&self) -> f64 {
        (self.mean.len() as f64).sqrt().recip()
    }

    /// The placement after a step, with its parameters within `limit` standard deviations.
    pub fn moved(&self, placement: &Placement<D>, step: &[f64], limit: f64) -> Placement<D> {
        let (pose_step, mode_step) = step.split_at(self.pose_entries());
        let mut turn = SMatrix::<f64, D, D>::identity();
        for ((first, second), entry) in planes::<D>().zip(&pose_step[D..]) {
            (turn[(second, first)], turn[(first, second)]) =
                (entry / self.size, -entry / self.size);
        }
        let growth = if self.scale { pose_step[pose_step.len() - 1] / self.size } else { 0.0 };
        let centre =
            self.centre.map_with_location(|axis, _, at| at + self.shift_unit() * step[axis]);
        let rotation = nearest_rotation(&turn, false);
        let change =
            Similarity::through(self.centre, centre, growth.clamp(-1.0, 1.0).exp(), rotation);
        let mut parameters: Vec<_> =
            placement.parameters.iter().zip(mode_step).map(|(b, step)| b + step).collect();
        self.limit(&mut parameters, limit);
        Placement { pose: placement.pose.after(&change), parameters }
    }
}

/// The normal equations of `|residuals - stepᵀ jacobian|² + stiffness Σ (b_i / σ_i)²`.
pub struct Equations {
    /// Its lower triangle.
    matrix: Array2<f64>,
    gradient: Array1<f64>,
}

impl Equations {
    pub fn new<const D: usize>(
        model: &ShapeModel<D>,
        parameters: &[f64],
        (jacobian, residuals): (ArrayView2<f64>, ArrayView1<f64>),
        stiffness: f64,
    ) -> Self {
        let mut matrix = Array2::zeros((jacobian.nrows(), jacobian.nrows()));
        add_lower_gram(matrix.view_mut(), jacobian);
        let mut gradient = jacobian.dot(&residuals);
        let modes = (model.pose_entries()..).zip(parameters).zip(&model.deviations);
        for ((entry, parameter), deviation) in modes {
            matrix[[entry, entry]] += stiffness / deviation / deviation;
            gradient[entry] -= stiffness / deviation * (parameter / deviation);
        }
        Self { matrix, gradient }
    }

    /// Holds still the parameters that are at `limit` and would go beyond it.
    pub fn hold_at<const D: usize>(
        &mut self,
        model: &ShapeModel<D>,
        parameters: &[f64],
        limit: f64,
    ) {
        let modes = (model.pose_entries()..).zip(parameters).zip(&model.deviations);
        for ((entry, parameter), deviation) in modes {
            if parameter.abs() >= limit * deviation && parameter * self.gradient[entry] >= 0.0 {
                self.hold(entry);
            }
        }
    }

    /// Holds one entry of the step at zero.
    pub fn hold(&mut self, entry: usize) {
        self.matrix.row_mut(entry).fill(0.0);
        self.matrix.column_mut(entry).fill(0.0);
        (self.matrix[[entry, entry]], self.gradient[entry]) = (1.0, 0.0);
    }

    /// `(matrix + damping I)⁻¹ right`
    pub fn solve(&self, right: ArrayView2<f64>, damping: f64) -> Option<Array2<f64>> {
        let mut damped = self.matrix.clone();
        damped.diag_mut().mapv_inplace(|entry| entry + damping);
        solve_positive(damped.view(), right)
    }

    pub fn step(&self, damping: f64) -> Option<Vec<f64>> {
        let step = self.solve(self.gradient.view().insert_axis(Axis(1)), damping)?;
        step.iter().map(|&entry| entry.is_finite().then_some(entry)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shape::model::Parts;

    fn assert_jacobian_predicts_steps<const D: usize>(links: &[[usize; 3]]) {
        let values =
            |phase: f64| (0..4 * D).map(|k| (phase * (k * k + 1) as f64).sin()).collect::<Vec<_>>();
        let (mean, modes, bends) = (values(1.0), values(2.0), values(3.0));
        let parts = Parts {
            mean: &mean,
            modes: &modes,
            variances: &[0.1],
            bending: 1,
            exponents: &[2],
            bends: &bends,
            links,
            middles: &vec![0.0; links.len()],
            scale: true,
        };
        let model = ShapeModel::<D>::new(parts).unwrap();
        let placement = Placement { pose: Similarity::identity(), parameters: vec![0.1] };
        let (before, jacobian) = (model.place(&placement), model.jacobian(&placement.parameters));
        for (entry, row) in jacobian.rows().into_iter().enumerate() {
            let mut step = vec![0.0; jacobian.nrows()];
            step[entry] = 1e-7;
            let after = model.place(&model.moved(&placement, &step, 3.0));
            for ((after, before), slope) in
                after.as_flattened().iter().zip(before.as_flattened()).zip(row)
            {
                assert!(((after - before) / 1e-7 - slope).abs() < 1e-4);
            }
        }
    }

    #[test]
    fn the_jacobian_predicts_small_steps() {
        assert_jacobian_predicts_steps::<2>(&[[3, 1, 0]]);
        assert_jacobian_predicts_steps::<3>(&[]);
    }
}
