//! The result of every fitter.

use super::Point;
use crate::similarity::Similarity;

#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub shape: Vec<Point>,
    /// From the shape model's frame to the image.
    pub pose: Similarity<2>,
    pub parameters: Vec<f64>,
    pub n_iter: usize,
    pub converged: bool,
    /// Whether the image supports the fit.
    pub ok: bool,
    /// A number in `[0, 1]` per landmark.
    pub confidence: Vec<f64>,
    /// Empty unless asked for.
    pub history: Vec<Step>,
}

/// One round of a search, in image coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The shape before the round.
    pub shape: Vec<Point>,
    /// Where the image would have each landmark.
    pub proposals: Vec<Point>,
    /// From each landmark to one end of the line searched; empty if the search has no lines.
    pub reach: Vec<Point>,
}
