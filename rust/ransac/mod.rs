//! Robust fitting by random sample consensus.
//!
//! [`search`] is the one loop. It runs a [`problem::Problem`]: either a built-in model, whose
//! [`geometry::Geometry`] is compiled into SIMD [`Kernels`], or the caller's own [`Callbacks`].

mod algebra;
mod builtin;
mod callbacks;
mod chance;
mod data;
mod geometry;
mod gram;
mod inliers;
mod kernels;
mod lanes;
mod least_squares;
pub mod models;
mod outcome;
mod polish;
mod problem;
mod refine;
mod rejection;
mod roots;
mod sampling;
mod search;
mod solutions;
mod stopping;
mod table;
mod whole;

pub use builtin::{Validator, ransac, ransac_batch};
pub use callbacks::{Callbacks, Receiver, Traits, Verdicts, ransac_callbacks};
pub use data::Data;
pub use geometry::Parameters;
pub use kernels::Kernels;
pub use least_squares::least_squares;
pub use outcome::{Attempt, Options, Outcome};
pub use stopping::ransac_trials;
pub use whole::residuals;
