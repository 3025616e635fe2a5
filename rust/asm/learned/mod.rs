//! The searches that learn from annotated images.
//!
//! A [`Trainer`] takes the images and gives a [`Locator`], which has four parts:
//!
//! - the `prior` says which shapes are likely;
//! - the `cascade` or the `profile` search moves a start onto the object;
//! - the `judge` says how far to trust the result;
//! - the `finder` proposes starts where there is none, or where a search got lost.
//!
//! Lengths are shares of the shape's diagonal, so one setting serves objects of every size.

mod cascade;
mod cell_map;
mod descriptor;
mod examples;
mod finder;
mod judge;
mod local_stage;
mod locator;
mod matrix;
mod prior;
mod profile;
mod query;
mod record;
mod ridge;
mod scene;
mod scope;
mod search;
mod trainer;
mod whitening;
mod whole_stage;
mod window;

pub use locator::{Locator, Options};
pub use record::{Record, Recorded};
pub use trainer::{Kind, Trainer};
