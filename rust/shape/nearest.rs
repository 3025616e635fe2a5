//! The model's shape nearest to given landmarks: within limits, or by the posterior.

use nalgebra::SMatrix;
use ndarray::{Array1, ArrayView3, ArrayViewMut3, Axis};

use super::alternation::Alternation;
use super::model::ShapeModel;
use super::placement::{Equations, Placement};
use super::set::{Shapes, fill_rows, is_present, values_mut};
use crate::similarity::pairs;
use crate::{Result, Runtime, dispatch, ensure};

const LEAST_DAMPING: f64 = 1e-12;

/// What holds the parameters back.
#[derive(Clone, Copy, Debug)]
struct Prior {
    /// No parameter goes beyond this many standard deviations.
    limit: f64,
    /// The variance of a coordinate about the model's shape. At 0, only the limit holds.
    noise: f64,
}

/// Finds the nearest placements whose parameters are within a limit.
pub struct Search<'a, const D: usize> {
    model: &'a ShapeModel<'a, D>,
    limit: f64,
    shortcut: Option<Alternation<'a, D>>,
}

impl<'a, const D: usize> Search<'a, D> {
    pub fn new(model: &'a ShapeModel<D>, limit: f64) -> Result<Self> {
        ensure!(limit >= 0.0, "limit is {limit}; give 0 or more standard deviations");
        Ok(Self { model, limit, shortcut: model.is_linear().then(|| Alternation::new(model)) })
    }

    /// `None` if the target fixes no pose.
    pub fn nearest(&self, target: &[[f64; D]], runtime: &Runtime) -> Result<Option<Placement<D>>> {
        match self.shortcut.as_ref().and_then(|shortcut| shortcut.nearest(target, self.limit)) {
            None => self.model.nearest(target, Prior { limit: self.limit, noise: 0.0 }, runtime),
            found => Ok(found),
        }
    }
}

impl<const D: usize> ShapeModel<'_, D> {
    /// The placement that minimises the distance to the landmarks that `target` has.
    ///
    /// `None` if they fix no pose.
    fn nearest(
        &self,
        target: &[[f64; D]],
        prior: Prior,
        runtime: &Runtime,
    ) -> Result<Option<Placement<D>>> {
        let start = self.first_guess(target, prior);
        start.map(|start| self.refine(start, target, prior, runtime)).transpose()
    }

    fn first_guess(&self, target: &[[f64; D]], prior: Prior) -> Option<Placement<D>> {
        let mut weights = vec![1.0; target.len()];
        // The members of joints decide the pose only where the others leave it open.
        self.joints.members().for_each(|member| weights[member] = 1e-6);
        let pose = self.pose_between(self.mean, target, Some(&weights))?;
        let mut shape = pose.inverse().place(target);
        self.joints.fill(&mut shape, self.mean);
        let mut parameters = vec![0.0; self.n_modes()];
        self.project(&mut shape, &mut parameters);
        for (parameter, deviation) in parameters.iter_mut().zip(&self.deviations) {
            *parameter /= 1.0 + prior.noise / deviation / deviation;
        }
        self.limit(&mut parameters, prior.limit);
        Some(Placement { pose, parameters })
    }

    /// Levenberg-Marquardt on the pose and the parameters together.
    fn refine(
        &self,
        mut best: Placement<D>,
        target: &[[f64; D]],
        prior: Prior,
        runtime: &Runtime,
    ) -> Result<Placement<D>> {
        let (mut damping, mut bar, unit) = (LEAST_DAMPING, 0.0, best.pose.scale);
        for round in 0..200 {
            runtime.check()?;
            let cost = |placement: &Placement<D>| {
                let shape = self.place(placement);
                let gaps = pairs(&shape, target, None).map(|(_, p, q)| (p - q).norm_squared());
                let modes = placement.parameters.iter().zip(&self.deviations);
                gaps.sum::<f64>() / (unit * unit)
                    + prior.noise * modes.map(|(b, deviation)| (b / deviation).powi(2)).sum::<f64>()
            };
            let stiffness = prior.noise * (unit / best.pose.scale).powi(2);
            let mut equations = self.linearise(&best, target, stiffness);
            equations.hold_at(self, &best.parameters, prior.limit);
            // The first steps need only beat the start: they may cut across a narrow valley.
            if !(1..4).contains(&round) {
                bar = cost(&best);
            }
            loop {
                if let Some(step) = equations.step(damping) {
                    let moved = self.moved(&best, &step, prior.limit);
                    // The cost cannot tell steps apart that are under the root of its rounding.
                    if step.iter().all(|entry| entry.abs() < 1e-8 * self.size) {
                        return Ok(moved);
                    }
                    if cost(&moved) < bar {
                        (best, damping) = (moved, LEAST_DAMPING.max(damping / 10.0));
                        break;
                    }
                }
                if damping > 1e9 {
                    return Ok(best);
                }
                damping = (damping * 10.0).max(1e-4);
            }
        }
        Ok(best)
    }

    /// The equations on the landmarks that `target` has.
    fn linearise(&self, placement: &Placement<D>, target: &[[f64; D]], noise: f64) -> Equations {
        let parameters = &placement.parameters;
        let (seen, shape) = (placement.pose.inverse().place(target), self.shape(parameters));
        let gaps = seen.as_flattened().iter().zip(shape.as_flattened()).map(|(q, p)| q - p);
        let (mut residuals, mut jacobian) = (Array1::from_iter(gaps), self.jacobian(parameters));
        for column in (0..residuals.len()).filter(|&column| !is_present(&target[column / D])) {
            residuals[column] = 0.0;
            jacobian.column_mut(column).fill(0.0);
        }
        Equations::new(self, parameters, (jacobian.view(), residuals.view()), noise)
    }

    /// Nanoseconds for one [`Self::nearest`].
    fn search_time(&self) -> f64 {
        10e3 + 4.0 * self.n_modes() as f64 * self.pass_time()
    }

    /// Writes the nearest shape within `limit` to `out`, in each shape's own frame.
    pub fn reconstruct(
        &self,
        shapes: ArrayView3<f64>,
        limit: f64,
        out: ArrayViewMut3<f64>,
        runtime: &Runtime,
    ) -> Result<()> {
        let shapes = Shapes::<D>::new(shapes, "shapes")?;
        shapes.check_landmarks(self.mean.len(), "the model")?;
        let search = Search::new(self, limit)?;
        let time = if self.is_linear() { 8.0 * self.pass_time() } else { self.search_time() };
        fill_rows(values_mut(out), shapes.count(), time, runtime, |index, out| {
            let (target, out) = (shapes.get(index), out.as_chunks_mut().0);
            let placement = search.nearest(target, runtime)?;
            let Placement { pose, parameters } = placement.ok_or_else(|| shapes.flaw(index))?;
            self.write_shape(&parameters, out);
            dispatch!(_ => out.iter_mut().for_each(|point| *point = pose.apply(*point)));
            Ok(())
        })
        .map(drop)
    }

    /// Writes the shapes to `out`, with their gaps filled by the posterior's mode.
    ///
    /// With `uncertainty`, gives the covariance of each filled landmark, in their order.
    pub fn complete(
        &self,
        shapes: ArrayView3<f64>,
        noise: f64,
        uncertainty: bool,
        out: ArrayViewMut3<f64>,
        runtime: &Runtime,
    ) -> Result<Vec<SMatrix<f64, D, D>>> {
        let shapes = Shapes::<D>::new(shapes, "partial")?;
        shapes.check_landmarks(self.mean.len(), "the model")?;
        let (prior, time) = (Prior { limit: f64::INFINITY, noise }, self.search_time());
        let covariances =
            fill_rows(values_mut(out), shapes.count(), time, runtime, |index, out| {
                let (target, out) = (shapes.get(index), out.as_chunks_mut().0);
                shapes.check_no_infinity(index)?;
                out.copy_from_slice(target);
                let gaps: Vec<_> = (0..target.len()).filter(|&k| !is_present(&target[k])).collect();
                if gaps.is_empty() {
                    return Ok(Vec::new());
                }
                let present = target.len() - gaps.len();
                ensure!(
                    present >= D,
                    "{} has {present} landmarks that are not NaN; give {D} or more",
                    shapes.label(index)
                );
                let placement =
                    self.nearest(target, prior, runtime)?.ok_or_else(|| shapes.flaw(index))?;
                let shape = self.place(&placement);
                gaps.iter().for_each(|&gap| out[gap] = shape[gap]);
                if !uncertainty {
                    return Ok(Vec::new());
                }
                self.covariances(&placement, target, &gaps, noise).ok_or_else(|| shapes.flaw(index))
            })?;
        Ok(covariances.concat())
    }

    /// Laplace's approximation, over the pose as well as the parameters.
    fn covariances(
        &self,
        placement: &Placement<D>,
        target: &[[f64; D]],
        gaps: &[usize],
        noise: f64,
    ) -> Option<Vec<SMatrix<f64, D, D>>> {
        let equations = self.linearise(placement, target, noise);
        let columns: Vec<_> = gaps.iter().flat_map(|gap| gap * D..(gap + 1) * D).collect();
        let hidden = self.jacobian(&placement.parameters).select(Axis(1), &columns);
        let solved = equations.solve(hidden.view(), LEAST_DAMPING)?;
        let to_target = noise.sqrt() * placement.pose.scale * placement.pose.rotation;
        let covariance = |first: usize| {
            let entry =
                |i: usize, j: usize| hidden.column(first + i).dot(&solved.column(first + j));
            let own = SMatrix::<f64, D, D>::from_fn(entry) + SMatrix::identity();
            to_target * own * to_target.transpose()
        };
        Some((0..columns.len()).step_by(D).map(covariance).collect())
    }
}
