//! Images: borrowed views of any pixel type, pyramids of a region, and the edge map.

mod edges;
mod levels;
mod pyramid;
mod sampler;
mod view;

pub use edges::{Edges, edge_map};
pub use levels::{BRIGHTNESS, Levels, Mix};
pub use pyramid::{Layer, Pyramid};
pub use sampler::{LANES, Lanes, Sampler};
pub use view::{Image, Region};

/// A position `x + iy`, with pixel centres at integers. Multiplying by one turns and scales.
pub type Point = nalgebra::Complex<f64>;
