//! The pose and parameters whose interior disagrees with a binary mask on the fewest pixels.
//!
//! That count is close to the integral, round the polygon, of the gap to the mask's border. So
//! reweighted least squares on the gaps finds the way down, the count itself chooses among several
//! such descents, and a pattern search on the count takes the last pixels.

mod overlap;
mod starts;

use ndarray::{Array1, Array2};

use self::overlap::{Overlap, Probe, probes};
use super::edges::{bounded, place_start, to_points};
use super::{Contour, Fit, Frame, Neighbours, Point, PoseBounds, Step, centroid, diagonal};
use crate::shape::mask::Mask;
use crate::shape::model::ShapeModel;
use crate::shape::outline::signed_area;
use crate::shape::placement::{Equations, Placement};
use crate::similarity::Similarity;
use crate::{Result, Runtime, ensure};

/// How many of the angles, and how many of the first modes, get descents of their own.
const ANGLES: usize = 4;
const RESTARTED_MODES: usize = 4;
/// Fewer pixels than this show no shape: any model fits them.
const LEAST_PIXELS: usize = 30;
const MAX_SWEEPS: usize = 500;
/// The entries of a step that follow the two shifts.
const TURN: usize = 2;
const GROWTH: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// In standard deviations of each parameter.
    pub limit: f64,
    pub bounds: PoseBounds,
    pub history: bool,
}

/// A placement, and the ones that led to it.
#[derive(Clone)]
struct Path {
    end: Placement<2>,
    before: Vec<Placement<2>>,
    /// The pixels on which the end and the mask disagree.
    cost: usize,
}

struct Problem<'a> {
    model: &'a ShapeModel<'a, 2>,
    mask: &'a Mask<'a>,
    contours: &'a [Contour],
    options: Options,
    runtime: &'a Runtime<'a>,
}

/// Fits the model to the mask: near the landmarks `start`, or else anywhere.
pub fn fit(
    model: &ShapeModel<2>,
    mask: &Mask,
    start: Option<&[[f64; 2]]>,
    contours: &[Contour],
    options: Options,
    runtime: &Runtime,
) -> Result<Fit> {
    let contours = &enclosing(contours, &to_points(model.mean))?;
    let problem = Problem { model, mask, contours, options, runtime };
    let free = match start {
        Some(start) => place_start(model, start, options.limit, runtime)?,
        None => problem.at_rest(Similarity::identity()),
    };
    let given = problem.allowed(free.clone());
    if mask.is_blank() || (start.is_some() && problem.overlap(&given, 1).shared == 0) {
        let unmoved = start.filter(|_| given.pose == free.pose).map(to_points);
        return Ok(problem.unsupported(given, unmoved));
    }
    let mut best = problem.search(start.map(|_| given))?;
    let converged = problem.polish(&mut best)?;
    Ok(problem.result(best, converged))
}

/// The contours that have an interior.
fn enclosing(contours: &[Contour], mean: &[Point]) -> Result<Vec<Contour>> {
    Neighbours::new(contours, mean.len())?;
    let least = 1e-9 * diagonal(mean).powi(2);
    let encloses = |contour: &&Contour| signed_area(&polygon(mean, contour)).abs() > least;
    let kept: Vec<_> = contours.iter().filter(encloses).cloned().collect();
    ensure!(!kept.is_empty(), "contours enclose nothing; give 3 or more landmarks round an area");
    Ok(kept)
}

fn polygon(shape: &[Point], contour: &Contour) -> Vec<Point> {
    contour.indices.iter().map(|&landmark| shape[landmark]).collect()
}

impl Problem<'_> {
    fn shape(&self, placement: &Placement<2>) -> Vec<Point> {
        to_points(&self.model.place(placement))
    }

    fn overlap(&self, placement: &Placement<2>, stride: usize) -> Overlap {
        Overlap::of(self.mask, &self.shape(placement), self.contours, stride)
    }

    fn allowed(&self, Placement { pose, parameters }: Placement<2>) -> Placement<2> {
        if self.options.bounds == PoseBounds::default() {
            return Placement { pose, parameters };
        }
        Placement {
            pose: bounded(&self.options.bounds, pose, &self.model.shape(&parameters)),
            parameters,
        }
    }

    fn moved(&self, placement: &Placement<2>, step: &[f64]) -> Placement<2> {
        self.allowed(self.model.moved(placement, step, self.options.limit))
    }

    /// Moved by a step with one entry.
    fn pushed(&self, placement: &Placement<2>, entry: usize, length: f64) -> Placement<2> {
        let mut step = vec![0.0; self.model.pose_entries() + self.model.n_modes()];
        step[entry] = length;
        self.moved(placement, &step)
    }

    /// The root mean square distance of the landmarks from their centre, in pixels.
    fn radius(&self, placement: &Placement<2>) -> f64 {
        placement.pose.scale * self.model.size / (self.model.mean.len() as f64).sqrt()
    }

    fn at_rest(&self, pose: Similarity<2>) -> Placement<2> {
        Placement { pose, parameters: vec![0.0; self.model.n_modes()] }
    }

    fn own_starts(&self) -> Result<Vec<Placement<2>>> {
        let lists =
            starts::poses(self.mask, &to_points(self.model.mean), self.contours, self.runtime)?;
        let placed = |frame: Frame| self.allowed(self.at_rest(frame.into()));
        let best = |frames: Vec<Frame>| self.best_angles(frames.into_iter().map(placed).collect());
        Ok(lists.into_iter().flat_map(best).collect())
    }

    /// The start turned each way, and those of [`Self::own_starts`] that are like it.
    fn starts_like(&self, start: &Placement<2>) -> Result<Vec<Placement<2>>> {
        let centre = |placement: &Placement<2>| centroid(&self.shape(placement));
        let is_like = |other: &Placement<2>| {
            let turn = Frame::from(other.pose).factor / Frame::from(start.pose).factor;
            turn.arg().abs() < 1.0
                && (centre(other) - centre(start)).norm() < 1.5 * self.radius(start)
        };
        let turned = [-0.3, 0.3].map(|angle| self.pushed(start, TURN, angle * self.model.size));
        Ok(self.own_starts()?.into_iter().filter(is_like).chain(turned).collect())
    }

    /// The best descent from the start or else from anywhere, and then from restarts.
    fn search(&self, start: Option<Placement<2>>) -> Result<Path> {
        let from =
            |starts: Vec<_>| self.best_descent(starts.into_iter().map(Path::at).collect(), 0);
        let mut best =
            from(start.clone().map_or_else(|| self.own_starts(), |start| Ok(vec![start]))?)?;
        if let Some(start) = start {
            best.yield_to(from(self.starts_like(&start)?)?);
        }
        for _ in 0..3 {
            if !best.yield_to(self.best_descent(self.restarts(&best), 1)?) {
                break;
            }
        }
        Ok(best)
    }

    /// Of placements at angles all round, the best that beat their neighbours.
    fn best_angles(&self, turns: Vec<Placement<2>>) -> Vec<Placement<2>> {
        let stride = 1 + (self.radius(&turns[0]) / 25.0) as usize;
        let costs: Vec<_> =
            turns.iter().map(|turn| self.overlap(turn, stride).cost(self.mask)).collect();
        let cost = |index: usize| costs[index % costs.len()];
        let is_dip =
            |&index: &usize| cost(index) <= cost(index + 1).min(cost(index + costs.len() - 1));
        let mut dips: Vec<_> = (0..costs.len()).filter(is_dip).collect();
        dips.sort_by_key(|&index| cost(index));
        dips.iter().take(ANGLES).map(|&index| turns[index].clone()).collect()
    }

    /// The path's end, pushed each way along the turn and each of the first modes.
    ///
    /// A finger that lies on its neighbour gets free no other way.
    fn restarts(&self, path: &Path) -> Vec<Path> {
        let entries = self.model.pose_entries();
        let modes = (entries..).zip(&self.model.deviations).take(RESTARTED_MODES);
        let pushes = modes
            .map(|(entry, deviation)| (entry, 2.0 * deviation))
            .chain([(TURN, 0.25 * self.model.size)]);
        let pushed = |(entry, length)| {
            let mut path = path.clone();
            path.advance(self.pushed(&path.end, entry, length));
            path
        };
        pushes.flat_map(|(entry, length)| [(entry, length), (entry, -length)]).map(pushed).collect()
    }

    fn best_descent(&self, paths: Vec<Path>, first_stage: usize) -> Result<Path> {
        let paths = self.runtime.map(paths, 300e3, |path| self.descend(path, first_stage))?;
        Ok(paths.into_iter().min_by_key(|path| path.cost).expect("one or more"))
    }

    /// Follows the gaps, at first with a stiff model and by their squares, at last by their sizes.
    fn descend(&self, mut path: Path, first_stage: usize) -> Result<Path> {
        // Gaps under this share of the radius count by their squares.
        const SOFTNESS: [f64; 4] = [0.15, 0.05, 0.015, 0.0];
        for softness in &SOFTNESS[first_stage..] {
            for _ in 0..8 {
                self.runtime.check()?;
                let softness = (softness * self.radius(&path.end)).max(0.3);
                let Some(step) = self.step(&path.end, softness) else { break };
                let travel = step.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
                path.advance(self.moved(&path.end, &step));
                if travel / self.model.size * self.radius(&path.end) < 0.1 * softness {
                    break;
                }
            }
        }
        path.cost = self.overlap(&path.end, 1).cost(self.mask);
        Ok(path)
    }

    fn probes(&self, placement: &Placement<2>) -> Vec<Probe> {
        let radius = self.radius(placement);
        probes(
            self.mask,
            &self.shape(placement),
            self.contours,
            (radius / 8.0).max(1.0),
            0.6 * radius,
        )
    }

    /// One step of reweighted least squares on the gaps.
    fn step(&self, placement: &Placement<2>, softness: f64) -> Option<Vec<f64>> {
        let (probes, Placement { pose, parameters }) = (self.probes(placement), placement);
        let landmarks = self.model.jacobian(parameters);
        // The weights add up to the number of landmarks at most, as in a fit to landmarks.
        let share =
            self.model.mean.len() as f64 / probes.iter().map(|probe| probe.span).sum::<f64>();
        let back = Frame::from(*pose).factor.conj() / pose.scale;
        let mut jacobian = Array2::zeros((probes.len(), landmarks.nrows()));
        let mut gaps = Array1::zeros(probes.len());
        for ((probe, mut row), gap) in probes.iter().zip(jacobian.rows_mut()).zip(&mut gaps) {
            let root = (share * probe.span * softness / (softness + probe.gap.abs())).sqrt();
            *gap = root * probe.gap / pose.scale;
            let (normal, [from, to]) = (back * probe.normal * root, probe.ends);
            for (entry, moves) in
                row.iter_mut().zip(landmarks.as_slice()?.chunks(landmarks.ncols()))
            {
                let across = |k: usize| normal.re * moves[2 * k] + normal.im * moves[2 * k + 1];
                *entry = (1.0 - probe.along) * across(from) + probe.along * across(to);
            }
        }
        let stiffness = if softness > 0.3 { (softness / pose.scale).powi(2) } else { 0.0 };
        let mut equations =
            Equations::new(self.model, parameters, (jacobian.t(), gaps.view()), stiffness);
        equations.hold_at(self.model, parameters, self.options.limit);
        let step = equations.step(1e-3)?;
        if self.options.bounds == PoseBounds::default() {
            return Some(step);
        }
        // A turn or a growth that the bounds undo is held, so that the rest makes up for it.
        let free = self.model.moved(placement, &step, self.options.limit);
        let kept =
            Frame::from(self.allowed(free.clone()).pose).factor / Frame::from(free.pose).factor;
        for (entry, change) in [(TURN, kept.arg()), (GROWTH, kept.norm().ln())] {
            if change.abs() > 1e-9 && (change * self.model.size).abs() > 0.9 * step[entry].abs() {
                equations.hold(entry);
            }
        }
        equations.step(1e-3)
    }

    /// Tries each entry each way, by ever smaller moves. Returns whether none is left that helps.
    fn polish(&self, path: &mut Path) -> Result<bool> {
        let entries = self.model.pose_entries() + self.model.n_modes();
        let radius = self.radius(&path.end);
        // In a large mask, a gain of a pixel or two in thousands is not worth a sweep.
        let worthwhile = (path.cost / 2000).max(1);
        let mut pixels = (0.005 * radius).max(0.4);
        for _ in 0..MAX_SWEEPS {
            let (mut end, cost_before) = (path.end.clone(), path.cost);
            for (entry, sign) in (0..entries).flat_map(|entry| [(entry, 1.0), (entry, -1.0)]) {
                self.runtime.check()?;
                let moved = self.pushed(&end, entry, sign * pixels * self.model.size / radius);
                let cost = self.overlap(&moved, 1).cost(self.mask);
                if cost < path.cost {
                    (end, path.cost) = (moved, cost);
                }
            }
            if path.cost < cost_before {
                path.advance(end);
            }
            if cost_before - path.cost < worthwhile {
                pixels /= 2.0;
                if pixels < 0.04 {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn unsupported(&self, placement: Placement<2>, shape: Option<Vec<Point>>) -> Fit {
        Fit {
            shape: shape.unwrap_or_else(|| self.shape(&placement)),
            pose: placement.pose,
            parameters: placement.parameters,
            n_iter: 0,
            converged: false,
            ok: false,
            confidence: vec![0.0; self.model.mean.len()],
            history: Vec::new(),
        }
    }

    fn result(&self, Path { end, before, .. }: Path, converged: bool) -> Fit {
        // A landmark is trusted as far as the sides beside it follow the mask's border.
        let slack = (0.05 * self.radius(&end)).max(1.0);
        let mut trust = vec![(0.0, 0.0); self.model.mean.len()];
        for probe in self.probes(&end) {
            for (landmark, share) in probe.ends.into_iter().zip([1.0 - probe.along, probe.along]) {
                trust[landmark].0 += share / (1.0 + (probe.gap / slack).powi(2));
                trust[landmark].1 += share;
            }
        }
        let (agreed, probed) =
            trust.iter().fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        let Overlap { inside, shared } = self.overlap(&end, 1);
        let ok =
            agreed > 0.7 * probed && shared as f64 > 0.85 * inside as f64 && shared >= LEAST_PIXELS;
        let confidence =
            trust.iter().map(|(agreed, probed)| agreed / f64::max(*probed, 1e-9)).collect();
        let kept = if self.options.history { &before[..] } else { &[] };
        let step = |(from, to)| Step {
            shape: self.shape(from),
            proposals: self.shape(to),
            reach: Vec::new(),
        };
        let history = kept.iter().zip(kept.iter().skip(1).chain([&end])).map(step).collect();
        Fit {
            n_iter: before.len(),
            converged,
            ok,
            confidence,
            history,
            ..self.unsupported(end, None)
        }
    }
}

impl Path {
    fn at(end: Placement<2>) -> Self {
        Self { end, before: Vec::new(), cost: usize::MAX }
    }

    /// Becomes `other` if that is clearly better: on a round object, any turn may gain a pixel.
    fn yield_to(&mut self, other: Self) -> bool {
        let better = other.cost + other.cost / 20 + 5 < self.cost;
        if better {
            *self = other;
        }
        better
    }

    fn advance(&mut self, to: Placement<2>) {
        self.before.push(std::mem::replace(&mut self.end, to));
    }
}
