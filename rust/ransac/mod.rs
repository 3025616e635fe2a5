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
pub use callbacks::{Callbacks, Traits, Verdicts, ransac_callbacks};
pub use data::Data;
pub use geometry::Parameters;
pub use kernels::Kernels;
pub use search::{Attempt, Options, Outcome};
pub use stopping::ransac_trials;
pub use whole::{least_squares, residuals};

pub fn knob(index: usize, default: f64) -> f64 {
    static K: std::sync::LazyLock<Vec<Option<f64>>> = std::sync::LazyLock::new(|| {
        (0..32).map(|i| std::env::var(format!("K{i}")).ok().map(|v| v.parse().unwrap())).collect()
    });
    K[index].unwrap_or(default)
}
