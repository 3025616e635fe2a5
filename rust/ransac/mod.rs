//! Robust fitting by random sample consensus.
//!
//! [`search`] is the one loop. It runs a [`search::Problem`]: either a built-in model, whose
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
pub mod models;
mod refine;
mod rejection;
mod roots;
mod sampling;
mod search;
mod stopping;
mod table;
mod whole;

pub use builtin::{Validator, ransac, ransac_batch};
pub use callbacks::{Callbacks, Receiver, Traits, Verdicts, ransac_callbacks};
pub use data::Data;
pub use geometry::Parameters;
pub use kernels::Kernels;
pub use search::{Attempt, Options, Outcome};
pub use stopping::ransac_trials;
pub use whole::{least_squares, residuals};
