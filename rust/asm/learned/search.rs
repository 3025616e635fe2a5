//! The state of one search, which both kinds move forward step by step.

use super::prior::{Prior, Proposal};
use super::scene::View;
use crate::asm::{Frame, Point, PoseBounds, Step};

pub struct Search<'a> {
    pub view: View<'a>,
    pub prior: &'a Prior,
    /// From the model's frame, in which the mean has a diagonal of 1, to the image.
    pub frame: Frame,
    /// In the model's frame.
    pub shape: Vec<Point>,
    /// The turn that counts as the object's usual one, as a unit complex number.
    pub upright: Point,
    /// What the image said in the last step. Only their distances from `shape` keep a meaning.
    pub misses: Vec<f64>,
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
            misses: vec![0.0; shape.len()],
            shape,
            upright: Point::ONE,
            rounds: 0,
            last_move: 0.0,
            bounds: PoseBounds::default(),
            history: None,
        }
    }

    /// Moves to the likeliest shape given the proposals. `reach` is for the history alone.
    pub fn follow(&mut self, proposals: &[Proposal], reach: &[Point], modes: usize, steps: usize) {
        let shape = self.prior.settle(&self.shape, proposals, modes, steps);
        for ((miss, point), proposal) in self.misses.iter_mut().zip(&shape).zip(proposals) {
            *miss = (proposal.point - point).norm_sqr().sqrt();
        }
        self.record(proposals.iter().map(|proposal| proposal.point), reach);
        self.move_to(shape);
    }

    /// Moves along the prior's leading modes.
    pub fn deform(&mut self, coefficients: &[f32]) {
        let shape = self.prior.deform(&self.shape, coefficients);
        self.record(shape.iter().copied(), &[]);
        self.move_to(shape);
    }

    fn record(&mut self, proposals: impl Iterator<Item = Point>, reach: &[Point]) {
        let frame = self.frame;
        if let Some(history) = &mut self.history {
            history.push(Step {
                shape: frame.place(&self.shape),
                proposals: proposals.map(|point| frame.apply(point)).collect(),
                reach: reach.iter().map(|line| frame.factor * line).collect(),
            });
        }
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
