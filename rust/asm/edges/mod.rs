//! The classic active shape model: each landmark moves to the strongest edge along its normal.

mod lines;

use std::collections::VecDeque;

use super::{Fit, Neighbours, Point, PoseBounds, Step, check_start};
use crate::image::Image;
use crate::shape::model::ShapeModel;
use crate::shape::nearest::Search;
use crate::shape::placement::Placement;
use crate::shape::set::centroid;
use crate::similarity::Similarity;
use crate::{Result, Runtime, ensure, invalid};

const MAX_WIDTH: usize = 10_000;
/// In one round, which cannot be interrupted.
const MAX_SAMPLES: usize = 20_000_000;
/// The longest cycle of shapes that is recognised as one.
const MAX_PERIOD: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How far a landmark looks each way, in pixels.
    pub width: usize,
    pub tolerance: f64,
    pub max_iter: usize,
    /// In standard deviations of each parameter.
    pub limit: f64,
    pub bounds: PoseBounds,
    pub history: bool,
}

fn to_point([x, y]: [f64; 2]) -> Point {
    Point::new(x, y)
}

pub(super) fn to_points(shape: &[[f64; 2]]) -> Vec<Point> {
    shape.iter().copied().map(to_point).collect()
}

/// The allowed pose of the model's shape `own` that is nearest to `pose`.
pub(super) fn bounded(bounds: &PoseBounds, pose: Similarity<2>, own: &[[f64; 2]]) -> Similarity<2> {
    if *bounds == PoseBounds::default() {
        return pose;
    }
    bounds.limit(pose, to_point(centroid(own).into()))
}

/// The placement within `limit` that is nearest to a start.
pub(super) fn place_start(
    model: &ShapeModel<2>,
    start: &[[f64; 2]],
    limit: f64,
    runtime: &Runtime,
) -> Result<Placement<2>> {
    check_start(&to_points(start))?;
    (Search::new(model, limit)?.nearest(start, runtime)?).ok_or_else(|| {
        invalid!("start has nothing in common with the model's mean; check its order")
    })
}

/// Fits the model to a map of edge strength, from the landmarks `start`.
pub fn fit(
    model: &ShapeModel<2>,
    edges: Image,
    start: &[[f64; 2]],
    neighbours: &Neighbours,
    options: &Options,
    runtime: &Runtime,
) -> Result<Fit> {
    let Options { width, tolerance, limit, bounds, .. } = *options;
    let widest = MAX_WIDTH.min(MAX_SAMPLES / (2 * start.len()).max(1));
    ensure!(width <= widest, "width is {width}; give at most {widest} pixels");
    ensure!(tolerance >= 0.0, "tol is {tolerance}; give a distance in pixels of 0 or more");

    let Placement { pose: free, mut parameters } = place_start(model, start, limit, runtime)?;
    let mut own = model.shape(&parameters);
    let mut pose = bounded(&bounds, free, &own);
    let mut shape = to_points(&if pose == free { start.to_vec() } else { pose.place(&own) });

    let (mut n_iter, mut converged, mut history) = (0, false, Vec::new());
    let mut lines = lines::lines(edges, width)?;
    let (mut trail, mut found, mut proposals) =
        (Trail::default(), vec![None; own.len()], own.clone());
    while n_iter < options.max_iter {
        runtime.check()?;
        let normals = neighbours.normals(&shape);
        lines.strongest(&shape, &normals, &mut found)?;
        if found.iter().all(Option::is_none) {
            break;
        }
        n_iter += 1;
        for ((proposal, edge), at) in proposals.iter_mut().zip(&found).zip(&shape) {
            let Point { re, im } = edge.unwrap_or(*at);
            *proposal = [re, im];
        }
        if options.history {
            let reach = normals.iter().map(|normal| normal * width as f64).collect();
            history.push(Step { shape: shape.clone(), proposals: to_points(&proposals), reach });
        }

        let Some(aligned) = model.pose_between(&own, &proposals, None) else { break };
        pose = bounded(&bounds, aligned, &own);
        let back = pose.inverse();
        proposals.iter_mut().for_each(|point| *point = back.apply(*point));
        model.project(&mut proposals, &mut parameters);
        model.limit(&mut parameters, limit);
        model.write_shape(&parameters, &mut own);
        pose = bounded(&bounds, pose, &own);

        let moved = own.iter().map(|&point| to_point(pose.apply(point))).collect();
        let last = std::mem::replace(&mut shape, moved);
        let step = greatest_move(&shape, &last);
        converged = step < tolerance || step == 0.0;
        if converged || trail.has_come_round(last, step, &shape) {
            break;
        }
    }

    // A landmark is trusted as far as the model has let it follow its edge.
    let slack = (0.25 * width as f64).max(1.0);
    let trust = |(edge, at): (&Option<Point>, &Point)| {
        edge.map_or(0.0, |edge| 1.0 / (1.0 + ((edge - at) / slack).norm_sqr()))
    };
    let confidence: Vec<_> = found.iter().zip(&shape).map(trust).collect();
    let ok = confidence.iter().sum::<f64>() >= 0.55 * shape.len() as f64;
    Ok(Fit { shape, pose, parameters, n_iter, converged, ok, confidence, history })
}

/// The greatest change of a coordinate.
fn greatest_move(shape: &[Point], other: &[Point]) -> f64 {
    let moves = shape.iter().zip(other).flat_map(|(p, q)| [p.re - q.re, p.im - q.im]);
    moves.fold(0.0, |most, change| if change.abs() > most { change.abs() } else { most })
}

/// The last shapes of a search, each with the length of the way that has led on from it.
#[derive(Default)]
struct Trail(VecDeque<(Vec<Point>, f64)>);

impl Trail {
    /// Takes the `step` from `last` to `shape`, and tells whether the search only oscillates: it is
    /// back at an earlier shape, but for a twentieth of the way that it went.
    ///
    /// Proposals jump by whole pixels, so an oscillation seldom repeats itself exactly.
    fn has_come_round(&mut self, last: Vec<Point>, step: f64, shape: &[Point]) -> bool {
        self.0.truncate(MAX_PERIOD);
        self.0.push_front((last, 0.0));
        self.0.iter_mut().for_each(|(_, way)| *way += step);
        self.0.iter().any(|(old, way)| {
            let is_near = |gap: Point| gap.re.abs().max(gap.im.abs()) < way / 20.0;
            shape.iter().zip(old).all(|(p, q)| is_near(p - q))
        })
    }
}
