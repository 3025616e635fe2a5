//! Bilinear sampling along 16 lines at once.
//!
//! The learned searches give each landmark a lane of a vector. Everything after the sampling is
//! then plain arithmetic on whole vectors, with no shuffles.

use fearless_simd::{f32x16, u32x16};

use super::{Layer, Point};
use crate::simd::*;

pub const LANES: usize = 16;
/// The most samples on one line.
const MAX_LINE: usize = 19;

/// One number for each of 16 landmarks.
pub type Lanes = [f32; LANES];

/// The x and the y of up to 16 points. Unused lanes are zero.
#[inline(always)]
fn lanes_of<S: Simd>(simd: S, points: impl Iterator<Item = Point>) -> [f32x16<S>; 2] {
    let (mut x, mut y) = ([0.0; LANES], [0.0; LANES]);
    for ((x, y), point) in x.iter_mut().zip(&mut y).zip(points) {
        (*x, *y) = (point.re as f32, point.im as f32);
    }
    [f32x16::load_array(simd, x), f32x16::load_array(simd, y)]
}

/// Reads one layer, whose border is repeated for ever.
pub struct Sampler<'a, S: Simd> {
    simd: S,
    layer: &'a Layer,
    indices: [[u32; LANES]; MAX_LINE],
    fractions: [[f32x16<S>; 2]; MAX_LINE],
    /// For the row above and the row below, each lane's pair of neighbouring values.
    pairs: [[[[f32; 2]; LANES]; 2]; MAX_LINE],
}

impl<'a, S: Simd> Sampler<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, layer: &'a Layer) -> Self {
        Self {
            simd,
            layer,
            indices: [[0; LANES]; MAX_LINE],
            fractions: [[f32x16::splat(simd, 0.0); 2]; MAX_LINE],
            pairs: [[[[0.0; 2]; LANES]; 2]; MAX_LINE],
        }
    }

    /// Image positions in the layer's coordinates.
    #[inline(always)]
    pub fn positions(&self, points: impl Iterator<Item = Point>) -> [f32x16<S>; 2] {
        self.moves(points.map(|point| point - self.layer.origin))
    }

    /// Displacements in the layer's coordinates.
    #[inline(always)]
    pub fn moves(&self, points: impl Iterator<Item = Point>) -> [f32x16<S>; 2] {
        let scale = self.layer.step.recip();
        lanes_of(self.simd, points.map(|point| point * scale))
    }

    /// `out[i]` becomes the value at `start + i * step`, in at least the first `lanes` lanes.
    ///
    /// Addresses, loads and mixing are three passes, so that no load waits for a recent store.
    /// Scalar loads of pairs beat the processors' gather instructions.
    #[inline(always)]
    pub fn line(
        &mut self,
        start: [f32x16<S>; 2],
        step: [f32x16<S>; 2],
        lanes: usize,
        out: &mut [f32x16<S>],
    ) {
        let (simd, Layer { pixels, width, height, .. }) = (self.simd, self.layer);
        let count = out.len();
        for (i, (index, fraction)) in
            self.indices[..count].iter_mut().zip(&mut self.fractions).enumerate()
        {
            let (column, across) = split(step[0].mul_add(i as f32, start[0]), *width);
            let (row, down) = split(step[1].mul_add(i as f32, start[1]), *height);
            *index = (row * *width as u32 + column).to_array();
            *fraction = [across, down];
        }
        let below = &pixels[*width..];
        let above = &pixels[..below.len()];
        for (indices, [upper, lower]) in self.indices[..count].iter().zip(&mut self.pairs) {
            for lane in 0..LANES {
                if lane % 4 == 0 && lane >= lanes {
                    break;
                }
                let index = indices[lane] as usize;
                upper[lane].copy_from_slice(&above[index..index + 2]);
                lower[lane].copy_from_slice(&below[index..index + 2]);
            }
        }
        for ((out, [upper, lower]), &[across, down]) in
            out.iter_mut().zip(&self.pairs).zip(&self.fractions)
        {
            let (upper, lower) = (mix(simd, upper, across), mix(simd, lower, across));
            *out = (lower - upper).mul_add(down, upper);
        }
    }
}

/// The cell of `0..length` in which a coordinate lies, and how far into it.
#[inline(always)]
fn split<S: Simd>(coordinate: f32x16<S>, length: usize) -> (u32x16<S>, f32x16<S>) {
    let inside = coordinate.max(0.0).min((length - 1) as f32);
    let cell = inside.to_int::<fearless_simd::i32x16<S>>().cast_unsigned().min(length as u32 - 2);
    (cell, inside - cell.cast_signed().to_float::<f32x16<S>>())
}

#[inline(always)]
fn mix<S: Simd>(simd: S, pairs: &[[f32; 2]; LANES], share: f32x16<S>) -> f32x16<S> {
    let (low, high) = pairs.as_flattened().split_at(LANES);
    let (left, right) = f32x16::from_slice(simd, low).deinterleave(f32x16::from_slice(simd, high));
    (right - left).mul_add(share, left)
}
