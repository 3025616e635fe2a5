//! Gaussian mixtures, fitted by expectation maximisation (EM).
//!
//! One pass over the rows (`pass`) gives [`Statistics`] that add up across blocks, threads and
//! machines, and `maximize` turns them into the next [`Mixture`]. `climb` repeats that step,
//! `search` chooses where to climb from, and `fit` chooses the number of components.

mod accelerate;
mod centres;
mod climb;
mod effort;
mod fit;
mod flaws;
mod floor;
mod maximize;
mod model;
mod pass;
mod ridge;
mod rows;
mod sample;
mod scales;
mod search;
mod start;
mod strip;
mod survey;
mod triangle;

pub use climb::Stopping;
pub use fit::{Candidate, Counts, Criterion, Fit, Options, fit, score};
pub use floor::Floor;
pub use maximize::{Fixed, absorb};
pub use model::{Covariance, Mixture};
pub use pass::{Statistics, Wanted, draw, impute, labels, log_densities, responsibilities};
pub use rows::{Rows, Source, Table};
pub use sample::Sample;
pub use start::{Given, Method};
pub use strip::Strip;
pub use survey::Survey;
