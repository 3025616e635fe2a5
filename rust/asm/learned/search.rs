//! The state of one search, which both kinds move forward step by step.

use std::collections::VecDeque;

use ndarray::Array1;

use super::prior::{Prior, Proposal};
use super::scene::View;
use crate::asm::{Frame, Point, PoseBounds, Step};

/// Steps whose proposals are held against the result.
const MEMORY: usize = 4;

pub struct Search<'a> {
    pub view: View<'a>,
    pub prior: &'a Prior,
    /// From the model's frame, in which the mean has a diagonal of 1, to the image.
    pub frame: Frame,
    /// In the model's frame.
    pub shape: Vec<Point>,
    /// The turn that counts as the object's usual one, as a unit complex number.
    pub upright: Point,
    /// The proposals of the last few steps, in the image.
    recent: VecDeque<Vec<Point>>,
    pub rounds: usize,
    /// The mean distance moved in the last step, as a share of the diagonal.
    pub last_move: f64,
    pub bounds: PoseBounds,
    pub history: Option<Vec<Step>>,
}

impl<'a> Search<'a> {
    /// A search from `shape`, a shape of the model's frame, placed by `frame`.
    pub fn new(view: View<'a>, prior: &'a Prior, frame: Frame, shape: Vec<Point>) -> Self {
        Self {
            view,
            prior,
            frame,
            recent: VecDeque::new(),
            shape,
            upright: Point::ONE,
            rounds: 0,
            last_move: 0.0,
            bounds: PoseBounds::default(),
            history: None,
        }
    }

    /// Moves to the likeliest shape given the proposals. `reach` is for the history alone.
    pub fn follow(
        &mut self,
        proposals: &[Proposal],
        reach: impl IntoIterator<Item = Point>,
        modes: usize,
        steps: usize,
    ) {
        let shape = self.prior.settle(&self.shape, proposals, modes, steps);
        self.record(proposals.iter().map(|proposal| proposal.point), reach);
        self.move_to(shape);
    }

    /// Moves along the prior's leading modes.
    pub fn deform(&mut self, coefficients: &[f32]) {
        let shape = self.prior.deform(&self.shape, coefficients);
        self.record(shape.iter().copied(), []);
        self.move_to(shape);
    }

    /// How far the recent proposals lie from each landmark on average, as a share of the diagonal.
    pub fn disputes(&self) -> Array1<f32> {
        let unit = self.recent.len().max(1) as f64 * self.frame.scale();
        let dispute = |(k, point): (usize, Point)| {
            let distances = self.recent.iter().map(|said| (said[k] - point).norm_sqr().sqrt());
            (distances.sum::<f64>() / unit) as f32
        };
        self.frame.place(&self.shape).into_iter().enumerate().map(dispute).collect()
    }

    fn record(
        &mut self,
        proposals: impl Iterator<Item = Point>,
        reach: impl IntoIterator<Item = Point>,
    ) {
        let frame = self.frame;
        let proposals: Vec<_> = proposals.map(|point| frame.apply(point)).collect();
        if let Some(history) = &mut self.history {
            let reach = reach.into_iter().map(|line| frame.factor * line).collect();
            history.push(Step {
                shape: frame.place(&self.shape),
                proposals: proposals.clone(),
                reach,
            });
        }
        self.recent.truncate(MEMORY - 1);
        self.recent.push_front(proposals);
    }

    /// Takes on a new shape, and hands its shift, turn and growth to the frame.
    fn move_to(&mut self, shape: Vec<Point>) {
        self.rounds += 1;
        let change = Frame::of(&shape, &self.prior.mean);
        if !(0.25..4.0).contains(&change.scale()) {
            self.last_move = f64::INFINITY;
            return;
        }
        let moves = shape.iter().zip(&self.shape).map(|(new, old)| (new - old).norm_sqr().sqrt());
        self.last_move = moves.sum::<f64>() / shape.len() as f64;
        self.shape = change.inverse().place(&shape);
        self.frame = self.frame.after(&change);
        if self.bounds != PoseBounds::default() {
            self.frame = self.bounds.limit_frame(self.frame, Point::ZERO);
        }
    }
}
